//! The name table: a module's symbols, inlined functions, files and lines, in sorted arrays that are searched
//! in place. Its bytes are the same in memory and in the cache: an rkyv archive, [`FORMAT`], and a CRC-32 of both.

#![allow(unsafe_code)]

use super::elf::string_at;
use super::frame::SourceFrame;
use rkyv::rancor::Failure;
use rkyv::util::AlignedVec;
use rkyv::{Archive, Serialize};
use std::ops::{Deref, Range};

/// Raise the number when the layout changes, or when the same file would get different names.
pub const FORMAT: &str = "trace-names-2";
const CHECKSUM_BYTES: usize = 4;
pub const NO_SCOPE: u32 = u32::MAX;
pub const ALL_ADDRESSES: Range<u64> = 0..u64::MAX;

#[derive(Archive, Serialize)]
pub struct SymbolRange {
    pub start: u64,
    pub size: u32,
    pub name: u32,
}

/// A function's code from one source file. If it was inlined, `caller` is an earlier scope.
#[derive(Archive, Serialize, Clone, Copy, PartialEq, Eq, Hash)]
pub struct InlineScope {
    pub function: u32,
    pub file: u32,
    pub caller: u32,
    pub call_line: u32,
}

/// It lasts until the start of the next row.
#[derive(Archive, Serialize)]
pub struct LineRow {
    pub start: u64,
    pub scope: u32,
    pub line: u32,
}

/// Names and files are offsets into `strings`. Names are stored mangled, since few are ever looked up.
#[derive(Archive, Serialize, Default)]
pub struct TableContents {
    /// The cache key, which identifies the files that it was made from.
    pub key: String,
    /// The address ranges for which this table is complete, in rising order.
    pub covered: Vec<Range<u64>>,
    /// By rising start.
    pub symbols: Vec<SymbolRange>,
    /// By rising start.
    pub rows: Vec<LineRow>,
    pub scopes: Vec<InlineScope>,
    strings: Vec<u8>,
}

impl TableContents {
    pub fn add_string(&mut self, string: &[u8]) -> u32 {
        let offset = self.strings.len() as u32;
        self.strings.extend_from_slice(string);
        self.strings.push(0);
        offset
    }
}

pub enum Bytes {
    Mapped(memmap2::Mmap),
    Owned(AlignedVec),
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(bytes) => bytes,
            Self::Owned(bytes) => bytes,
        }
    }
}

/// Always holds a valid archive.
pub struct SymbolTable(Bytes);

impl SymbolTable {
    /// `None` when it is too large for the archive's 32-bit offsets.
    pub fn new(contents: &TableContents) -> Option<Self> {
        i32::try_from(contents.strings.len()).ok()?;
        let mut bytes = rkyv::to_bytes::<Failure>(contents).ok()?;
        bytes.extend_from_slice(FORMAT.as_bytes());
        bytes.extend_from_slice(&crc32fast::hash(&bytes).to_le_bytes());
        Some(Self(Bytes::Owned(bytes)))
    }

    /// `None` when the bytes are damaged, of another format, or made from something other than `key`.
    pub fn check(bytes: Bytes, key: &str) -> Option<Self> {
        let (checked, checksum) = bytes.split_last_chunk::<CHECKSUM_BYTES>()?;
        let archive = checked.strip_suffix(FORMAT.as_bytes())?;
        let is_valid = crc32fast::hash(checked) == u32::from_le_bytes(*checksum)
            && rkyv::access::<ArchivedTableContents, Failure>(archive)
                .is_ok_and(|contents| contents.key == key);
        is_valid.then_some(Self(bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn contents(&self) -> &ArchivedTableContents {
        let archive = &self.0[..self.0.len() - FORMAT.len() - CHECKSUM_BYTES];
        // SAFETY: `new` wrote this archive or `check` validated it, and the bytes do not change.
        unsafe { rkyv::access_unchecked(archive) }
    }

    pub fn covers(&self, address: u64) -> bool {
        let covered = &self.contents().covered;
        let before = covered.partition_point(|range| range.start <= address);
        covered[..before].last().is_some_and(|range| range.end > address)
    }

    pub fn covers_all(&self) -> bool {
        let covered = self.contents().covered.first();
        covered.is_some_and(|range| (range.start.to_native()..range.end.to_native()) == ALL_ADDRESSES)
    }

    pub fn has_lines(&self) -> bool {
        !self.contents().rows.is_empty()
    }

    pub fn symbol_at(&self, address: u64) -> Option<&[u8]> {
        let ArchivedTableContents { symbols, strings, .. } = self.contents();
        let symbol = symbols[..symbols.partition_point(|symbol| symbol.start <= address)].last()?;
        let is_inside = address - symbol.start.to_native() < symbol.size.to_native().into();
        is_inside.then(|| string_at(strings, symbol.name.into()))
    }

    /// What the DWARF said, the innermost inlined function first.
    pub fn functions_at(&self, address: u64) -> Vec<SourceFrame> {
        let ArchivedTableContents { rows, scopes, strings, .. } = self.contents();
        let mut functions = Vec::new();
        let Some(row) = rows[..rows.partition_point(|row| row.start <= address)].last() else {
            return functions;
        };
        let (mut index, mut line) = (row.scope.to_native() as usize, row.line);
        // Only earlier scopes are followed, so that no table can make this loop for ever.
        let mut earlier = scopes.as_slice();
        while let Some(scope) = earlier.get(index) {
            let [name, file] = [scope.function, scope.file].map(|offset| string_at(strings, offset.into()));
            functions.push(SourceFrame::from_raw(name, file, line.into()));
            earlier = &earlier[..index];
            (index, line) = (scope.caller.to_native() as usize, scope.call_line);
        }
        functions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(bytes: &[u8], key: &str) -> Option<SymbolTable> {
        let mut aligned = AlignedVec::new();
        aligned.extend_from_slice(bytes);
        SymbolTable::check(Bytes::Owned(aligned), key)
    }

    #[test]
    fn a_table_that_is_damaged_anywhere_or_has_another_key_is_refused() {
        let mut contents = TableContents { key: "key".into(), ..TableContents::default() };
        let name = contents.add_string(b"main");
        contents.symbols.push(SymbolRange { start: 16, size: 8, name });
        let mut bytes = SymbolTable::new(&contents).unwrap().bytes().to_vec();
        let table = check(&bytes, "key").unwrap();
        assert_eq!([15, 16, 23, 24].map(|at| table.symbol_at(at).is_some()), [false, true, true, false]);
        assert!(check(&bytes, "other").is_none());
        for at in 0..bytes.len() {
            assert!(check(&bytes[..at], "key").is_none());
            bytes[at] ^= 1;
            assert!(check(&bytes, "key").is_none());
            bytes[at] ^= 1;
        }
    }
}
