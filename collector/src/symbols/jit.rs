//! The names of generated code, from the `/tmp/perf-PID.map` that a runtime appends to.

use crate::procfs;
use rustix::fs::{Mode, OFlags};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Take};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

const MAX_BYTES: u64 = 1 << 30;
const MAX_LINE_BYTES: u64 = 64 << 10;

pub struct PerfMap {
    /// The process's own /tmp. It is held open, since in a container there may be no path to it once the process has
    /// exited.
    folder: Option<File>,
    name: String,
    user: u32,
    /// When the process started. An older map file was left by an earlier process with the same pid.
    started: SystemTime,
    reader: Option<Take<BufReader<File>>>,
    /// The start of a line whose end has not been written yet.
    line: Vec<u8>,
    /// By start: the end and the name. A later line replaces an earlier.
    functions: BTreeMap<u64, (u64, String)>,
}

impl PerfMap {
    /// The file need not exist yet.
    pub fn of(pid: u32) -> Self {
        let folder = File::open(format!("/proc/{pid}/root/tmp/")).or_else(|_| File::open("/tmp/")).ok();
        let user = std::fs::metadata(format!("/proc/{pid}"))
            .map_or(rustix::process::getuid().as_raw(), |found| found.uid());
        let started = SystemTime::now() - procfs::age(pid).unwrap_or_default() - Duration::from_secs(2);
        let name = format!("perf-{}.map", procfs::status(pid, pid, "NSpid").unwrap_or(pid));
        Self { folder, name, user, started, reader: None, line: Vec::new(), functions: BTreeMap::new() }
    }

    /// Anyone can make a file of that name, so it must be the process's user's.
    fn open(&self) -> Option<File> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let file =
            File::from(rustix::fs::openat(self.folder.as_ref()?, &self.name, flags, Mode::empty()).ok()?);
        let found = file.metadata().ok()?;
        (found.is_file() && [0, self.user].contains(&found.uid()) && found.modified().ok()? >= self.started)
            .then_some(file)
    }

    pub fn read_new_lines(&mut self) {
        if self.reader.is_none() {
            self.reader = self.open().map(|file| BufReader::new(file).take(MAX_BYTES));
        }
        let Some(reader) = &mut self.reader else { return };
        while let Ok(1..) = reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line) {
            if !self.line.ends_with(b"\n") && (self.line.len() as u64) < MAX_LINE_BYTES {
                continue;
            }
            if let Some((start, (end, name))) = parse(&String::from_utf8_lossy(&self.line)) {
                self.functions.extract_if(start..end, |_, _| true).for_each(drop);
                self.functions.insert(start, (end, name));
            }
            self.line.clear();
        }
    }

    pub fn function_at(&self, address: u64) -> Option<&str> {
        let (_, (end, name)) = self.functions.range(..=address).next_back()?;
        (address < *end).then_some(name)
    }
}

/// `START SIZE name`, in hexadecimal.
fn parse(line: &str) -> Option<(u64, (u64, String))> {
    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim().split_once(' ')?;
    let (size, name) = rest.trim_start().split_once(' ')?;
    Some((hex(start)?, (hex(start)?.checked_add(hex(size)?)?, name.trim_start().into())))
}
