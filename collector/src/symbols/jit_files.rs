//! The two kinds of file in which a runtime lists its generated functions, read as they grow.
//!
//! A **perf map** is text, with a line for each function. A **jitdump** is binary, and is specified in Linux's
//! `tools/perf/Documentation/jitdump-specification.txt`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Take};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::SystemTime;

const MAX_MAP_BYTES: u64 = 1 << 30;
const MAX_NAME_BYTES: u64 = 64 << 10;

const DUMP_MAGIC: u32 = 0x4a69_5444;
const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;
/// Where a load record's name begins. A move record has one more word before its end.
const NAME_OFFSET: usize = 56;

/// A function that is now at `start..end`.
pub struct Listed {
    pub start: u64,
    pub end: u64,
    pub origin: Origin,
}

pub enum Origin {
    Compiled { name: String },
    Moved { from: u64 },
}

pub enum FunctionList {
    /// `line` is the start of a line whose end has not been written yet.
    PerfMap { reader: Take<BufReader<File>>, line: Vec<u8> },
    /// `offset` is that of the next record, or 0 before the header has been read.
    Dump { file: File, offset: u64 },
}

/// A runtime announces its jitdump by mapping it as code.
pub fn is_jitdump(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str());
    name.and_then(|name| name.strip_prefix("jit-")?.strip_suffix(".dump")?.parse::<u32>().ok()).is_some()
}

impl FunctionList {
    pub fn perf_map(file: File) -> Self {
        Self::PerfMap { reader: BufReader::new(file).take(MAX_MAP_BYTES), line: Vec::new() }
    }

    pub fn dump(file: File) -> Self {
        Self::Dump { file, offset: 0 }
    }

    pub fn modified(&self) -> Option<SystemTime> {
        let file = match self {
            Self::PerfMap { reader, .. } => reader.get_ref().get_ref(),
            Self::Dump { file, .. } => file,
        };
        file.metadata().ok()?.modified().ok()
    }

    /// The next entry that has been written whole.
    pub fn next(&mut self) -> Option<Listed> {
        match self {
            Self::PerfMap { reader, line } => next_line(reader, line),
            Self::Dump { file, offset } => next_record(file, offset),
        }
    }
}

fn next_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> Option<Listed> {
    while let Ok(1..) = reader.by_ref().take(MAX_NAME_BYTES).read_until(b'\n', line) {
        if line.ends_with(b"\n") || line.len() as u64 >= MAX_NAME_BYTES {
            let parsed = parse_line(&String::from_utf8_lossy(&std::mem::take(line)));
            if parsed.is_some() {
                return parsed;
            }
        }
    }
    None
}

/// `START SIZE name`, in hexadecimal.
fn parse_line(line: &str) -> Option<Listed> {
    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim().split_once(' ')?;
    let (size, name) = rest.trim_start().split_once(' ')?;
    let (start, origin) = (hex(start)?, Origin::Compiled { name: name.trim_start().into() });
    Some(Listed { start, end: start.checked_add(hex(size)?)?, origin })
}

fn next_record(file: &File, offset: &mut u64) -> Option<Listed> {
    let half_words_at = |offset| {
        let mut head = [[0; 4]; 3];
        file.read_exact_at(head.as_flattened_mut(), offset).ok().map(|()| head.map(u32::from_ne_bytes))
    };
    if *offset == 0 {
        let [_, _version, header_bytes] = half_words_at(0).filter(|header| header[0] == DUMP_MAGIC)?;
        *offset = header_bytes.into();
    }
    loop {
        let (start, [kind, bytes, _]) = (*offset, half_words_at(*offset)?);
        let bytes = u64::from(bytes);
        if bytes < 16 || start + bytes > file.metadata().ok()?.len() {
            return None;
        }
        *offset += bytes;
        if matches!(kind, CODE_LOAD | CODE_MOVE) {
            let mut record = vec![0; bytes.min(MAX_NAME_BYTES) as usize];
            file.read_exact_at(&mut record, start).ok()?;
            if let Some(listed) = parse_record(kind, &record) {
                return Some(listed);
            }
        }
    }
}

fn parse_record(kind: u32, record: &[u8]) -> Option<Listed> {
    let word = |index: usize| Some(u64::from_ne_bytes(*record.as_chunks().0.get(index)?));
    let (start, size, origin) = if kind == CODE_LOAD {
        let name = record.get(NAME_OFFSET..)?.split(|&byte| byte == 0).next()?;
        (word(4)?, word(5)?, Origin::Compiled { name: String::from_utf8_lossy(name).into() })
    } else {
        (word(5)?, word(6)?, Origin::Moved { from: word(4)? })
    };
    Some(Listed { start, end: start.checked_add(size)?, origin })
}
