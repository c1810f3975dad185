//! The code that a running process has mapped: where its functions are, and how to unwind through it.

use crate::modules::UnwindTables;
use crate::procfs::{self, Mapping};
use object::{Object, ObjectSegment, ObjectSymbol, ReadCache};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::ops::Range;
use std::rc::Rc;

/// The functions that are looked for in every file.
pub const ALLOCATOR: [&str; 9] =
    ["malloc", "free", "calloc", "realloc", "memalign", "posix_memalign", "aligned_alloc", "valloc", "fork"];
const CALLED: [&str; 7] = [
    "mmap",
    "munmap",
    "__errno_location",
    "dlopen",
    "__libc_dlopen_mode",
    "dlerror",
    trace_protocol::ATTACH_FUNCTION,
];

struct Library {
    tables: Rc<UnwindTables>,
    /// By their offsets in the file.
    functions: Vec<(&'static str, Range<u64>)>,
}

pub struct Libraries {
    pid: u32,
    pub mappings: Vec<Mapping>,
    /// By inode.
    read: FxHashMap<u64, Option<Library>>,
}

pub fn file_name(mapped: &Mapping) -> &str {
    mapped.path.file_name().and_then(|name| name.to_str()).unwrap_or_default().trim_end_matches(" (deleted)")
}

pub fn is_libc(mapped: &Mapping) -> bool {
    ["libc.so", "libc-2.", "libpthread", "libdl"].iter().any(|start| file_name(mapped).starts_with(start))
}

fn exported_functions(file: &File) -> Option<Vec<(&'static str, Range<u64>)>> {
    let cache = ReadCache::new(file);
    let elf = object::read::elf::ElfFile64::<object::Endianness, _>::parse(&cache).ok()?;
    let found = elf.dynamic_symbols().filter(ObjectSymbol::is_definition).filter_map(|symbol| {
        let name = ALLOCATOR.into_iter().chain(CALLED).find(|&name| symbol.name() == Ok(name))?;
        let segment = elf
            .segments()
            .find(|segment| symbol.address().wrapping_sub(segment.address()) < segment.size())?;
        let offset = symbol.address() - segment.address() + segment.file_range().0;
        Some((name, offset..offset + symbol.size()))
    });
    Some(found.collect())
}

impl Libraries {
    pub fn of(pid: u32) -> Self {
        Self { pid, mappings: procfs::mappings(pid), read: FxHashMap::default() }
    }

    pub fn refresh(&mut self) {
        self.mappings = procfs::mappings(self.pid);
    }

    /// The index of the mapping that holds an address.
    pub fn find(&self, address: u64) -> Option<usize> {
        self.mappings.iter().position(|mapped| mapped.addresses.contains(&address))
    }

    /// Only root can open a file that has been deleted, as a library is when its package is upgraded.
    fn library(&mut self, index: usize) -> Option<&Library> {
        let (pid, Mapping { addresses, inode, path, .. }) = (self.pid, &self.mappings[index]);
        let read = || {
            let exact =
                File::open(format!("/proc/{pid}/map_files/{:x}-{:x}", addresses.start, addresses.end));
            let file = exact.or_else(|_| File::open(format!("/proc/{pid}/root{}", path.display()))).ok()?;
            Some(Library {
                functions: exported_functions(&file)?,
                tables: Rc::new(UnwindTables::read(file, || None)?),
            })
        };
        self.read.entry(*inode).or_insert_with(read).as_ref()
    }

    /// The tables of the file at an address, and the address's offset in that file.
    pub fn tables_at(&mut self, address: u64) -> Option<(Rc<UnwindTables>, u64)> {
        let index = self.find(address)?;
        let offset = address - self.mappings[index].addresses.start + self.mappings[index].offset;
        Some((self.library(index)?.tables.clone(), offset))
    }

    /// Where a mapping has those of the functions that are looked for.
    pub fn functions(&mut self, index: usize) -> Vec<(&'static str, Range<u64>)> {
        let (addresses, first) = (self.mappings[index].addresses.clone(), self.mappings[index].offset);
        let place = |offset: u64| offset.wrapping_sub(first).wrapping_add(addresses.start);
        let functions = self.library(index).into_iter().flat_map(|library| &library.functions);
        let placed = functions.map(|(name, offsets)| (*name, place(offsets.start)..place(offsets.end)));
        placed.filter(|(_, code)| addresses.contains(&code.start)).collect()
    }

    /// The address of a function in one of the files that pass `test`.
    pub fn function(&mut self, name: &str, test: impl Fn(&Mapping) -> bool) -> Option<u64> {
        let indexes: Vec<_> = (0..self.mappings.len()).filter(|&index| test(&self.mappings[index])).collect();
        indexes
            .into_iter()
            .flat_map(|index| self.functions(index))
            .find(|(found, _)| *found == name)
            .map(|(_, code)| code.start)
    }
}
