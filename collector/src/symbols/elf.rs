//! What an ELF file's headers say it has. That takes a few small reads, and is enough to search for its debug
//! files and to find its table in the cache.

use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID, SectionHeader64};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader};
use object::{Endianness, ReadCache};
use rkyv::{Archive, Deserialize, Serialize};
use std::ffi::{CStr, OsStr};
use std::fmt;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// `.zdebug_` sections are taken to have been compressed by this much.
const USUAL_COMPRESSION: u64 = 4;

/// A file whose symbol tables have been read too.
pub type ParsedElf<'a> = object::read::elf::ElfFile64<'a, Endianness, &'a ReadCache<&'a File>>;

/// A file's size and modification time, which show whether it has been overwritten.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, PartialEq)]
pub struct FileVersion {
    size: u64,
    seconds: i64,
    nanoseconds: i64,
}

impl FileVersion {
    pub(super) fn of(file: &File) -> Option<Self> {
        let found = file.metadata().ok()?;
        Some(Self { size: found.size(), seconds: found.mtime(), nanoseconds: found.mtime_nsec() })
    }

    /// How far its time is from now. A file server's clock may be ahead of ours.
    pub(super) fn age(&self) -> Duration {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        Duration::from_secs(now.abs_diff(self.seconds))
    }
}

impl fmt::Display for FileVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}@{}.{:09}", self.size, self.seconds, self.nanoseconds)
    }
}

pub struct ElfFile {
    file: File,
    pub path: PathBuf,
    pub version: FileVersion,
    /// In hexadecimal, or empty.
    pub build_id: String,
    /// It has more symbols than those that it exports.
    pub has_all_symbols: bool,
    pub has_dwarf: bool,
    pub has_debug_frame: bool,
    /// It has `.debug_str`. A supplementary file made by `dwz` may have nothing else.
    pub has_dwarf_strings: bool,
    /// The size of `.debug_info` and `.debug_line` once decompressed.
    pub dwarf_bytes: u64,
    /// The name and checksum of its debug file.
    pub debug_link: Option<(PathBuf, u32)>,
    /// The name and build id of the file into which `dwz` moved part of its DWARF.
    pub alt_link: Option<(PathBuf, String)>,
}

impl ElfFile {
    /// `None` when it is no ELF file.
    pub fn open(path: &Path) -> Option<Self> {
        // Opening a named pipe could wait for ever.
        if path.is_file() { Self::read(File::open(path).ok()?, path) } else { None }
    }

    pub fn read(file: File, path: &Path) -> Option<Self> {
        let (version, data) = (FileVersion::of(&file)?, &ReadCache::new(&file));
        let header = FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.section_headers(endian, data).ok()?;
        let names = header.shstrndx(endian, data).ok().and_then(|index| sections.get(index as usize));
        let names = names.and_then(|names| names.data(endian, data).ok()).unwrap_or_default();
        let section = |name: &str| {
            sections.iter().find(|section| string_at(names, section.sh_name(endian)) == name.as_bytes())
        };
        let inflated_size = |section: &SectionHeader64<Endianness>| match section.compression(endian, data) {
            Ok(Some((compression, ..))) => compression.ch_size.get(endian),
            _ => section.sh_size(endian),
        };
        let dwarf_size = |name: &str| match section(&format!(".debug_{name}")) {
            Some(section) => Some(inflated_size(section)),
            None => {
                Some(section(&format!(".zdebug_{name}"))?.sh_size(endian).saturating_mul(USUAL_COMPRESSION))
            }
        };
        // Each link is a file name, a zero byte, and then something by which to know the file.
        let link = |name| {
            let bytes = section(name)?.data(endian, data).ok()?;
            let name = CStr::from_bytes_until_nul(bytes).ok()?.to_bytes();
            Some((PathBuf::from(OsStr::from_bytes(name)), bytes, name.len() + 1))
        };
        let debug_link = link(".gnu_debuglink").and_then(|(name, bytes, end)| {
            Some((name, u32::from_ne_bytes(*bytes.get(end.next_multiple_of(4)..)?.first_chunk()?)))
        });
        let alt_link = link(".gnu_debugaltlink").map(|(name, bytes, end)| (name, hex(&bytes[end..])));
        let build_id = if sections.is_empty() {
            let segments = header.program_headers(endian, data).ok()?.iter();
            build_id_in(segments.filter_map(|segment| segment.notes(endian, data).ok()?), endian)
        } else {
            build_id_in(sections.iter().filter_map(|section| section.notes(endian, data).ok()?), endian)
        };
        Some(Self {
            path: path.into(),
            version,
            build_id,
            has_all_symbols: [".symtab", ".gnu_debugdata", ".go.buildinfo"]
                .into_iter()
                .any(|name| section(name).is_some()),
            has_dwarf: dwarf_size("info").is_some(),
            has_debug_frame: section(".debug_frame").is_some(),
            has_dwarf_strings: dwarf_size("str").is_some(),
            dwarf_bytes: dwarf_size("info").unwrap_or(0).saturating_add(dwarf_size("line").unwrap_or(0)),
            debug_link,
            alt_link,
            file,
        })
    }

    /// Parses the whole file and passes it to `read`. `None` when it cannot be parsed, or has been modified since it
    /// was opened.
    pub fn parse<T>(&self, read: impl FnOnce(&ParsedElf) -> Option<T>) -> Option<T> {
        let data = ReadCache::new(&self.file);
        let result = read(&ParsedElf::parse(&data).ok()?);
        result.filter(|_| self.is_intact())
    }

    /// A string that identifies this file's contents on this machine. Size and modification time are not enough, since
    /// reproducible builds give every file the same time. So it adds the inode and its ctime, which no program can set.
    pub fn identity(&self) -> Option<String> {
        let found = self.file.metadata().ok()?;
        Some(format!("{}#{}@{}.{:09}", self.version, found.ino(), found.ctime(), found.ctime_nsec()))
    }

    pub fn is_intact(&self) -> bool {
        FileVersion::of(&self.file) == Some(self.version)
    }

    /// The CRC-32 of the whole file, which `.gnu_debuglink` uses to identify a debug file.
    pub fn checksum(&self) -> Option<u32> {
        let (mut hasher, mut piece, mut offset) = (crc32fast::Hasher::new(), vec![0; 1 << 16], 0);
        while let length @ 1.. = self.file.read_at(&mut piece, offset).ok()? {
            hasher.update(&piece[..length]);
            offset += length as u64;
        }
        Some(hasher.finalize())
    }
}

fn build_id_in<'a>(
    lists: impl Iterator<Item = NoteIterator<'a, FileHeader64<Endianness>>>,
    endian: Endianness,
) -> String {
    for mut notes in lists {
        while let Ok(Some(note)) = notes.next() {
            if note.name() == ELF_NOTE_GNU && note.n_type(endian) == NT_GNU_BUILD_ID {
                return hex(note.desc());
            }
        }
    }
    String::new()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// From a string table, in which each string ends with a zero byte. Empty when it is out of bounds.
pub fn string_at(strings: &[u8], offset: u32) -> &[u8] {
    let rest = strings.get(offset as usize..).unwrap_or_default();
    CStr::from_bytes_until_nul(rest).map_or(rest, CStr::to_bytes)
}
