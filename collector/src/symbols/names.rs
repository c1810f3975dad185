//! All that can name the instructions of one module.

use super::dwarf::Dwarf;
use super::jit::JitNames;
use super::search::{self, Search, Wanted};
use super::table::SymbolTable;
use super::{Code, Elf, Function, Source, demangle};
use crate::timeline::hex;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ReadCache};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The most that a `.gnu_debugdata` may unpack to.
const MOST_MINI_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Names {
    pub build_id: String,
    table: SymbolTable,
    /// It has more symbols than those that it exports.
    has_full_table: bool,
    dwarf: Option<Dwarf>,
    pub generated: JitNames,
}

/// How much is known of a file's functions.
pub enum Naming {
    Stripped,
    Functions,
    Lines,
}

pub fn naming_of(path: &Path) -> Naming {
    let source = search::open(path).and_then(|file| Source::file(file, None)).unwrap_or(Source::Missing);
    let code = Code::new(trace_format::ModuleId::NONE, path.canonicalize().unwrap_or_default(), source);
    match Names::of(&code, &mut Search::new(Vec::new())) {
        Names { dwarf: Some(_), .. } => Naming::Lines,
        Names { has_full_table: true, .. } => Naming::Functions,
        _ => Naming::Stripped,
    }
}

fn path_of(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

impl Names {
    pub fn of(code: &Code, search: &mut Search) -> Self {
        let mut names = Self::default();
        let data = code.reopen().map(ReadCache::new);
        match (&code.source, data.as_ref().and_then(|data| Elf::parse(data).ok())) {
            (Source::Kernel, _) => names.table.add_kernel(),
            (&Source::File { pid, .. }, Some(elf)) => {
                let build_id = search::build_id(&elf);
                names.add(&elf, &code.path, search);
                if names.dwarf.is_none() {
                    let link = elf.gnu_debuglink().ok().flatten().map(|(name, sum)| (path_of(name), sum));
                    names
                        .add_debug_files(Wanted { path: &code.path, build_id: &build_id, link, pid }, search);
                }
                names.build_id = build_id;
            }
            _ => {}
        }
        names.table.sort();
        names
    }

    /// For a module whose own file is not here. `None` when no debug file is either.
    pub fn of_build(path: &Path, build_id: &str, search: &mut Search) -> Option<Self> {
        let mut names = Self::default();
        let found = names.add_debug_files(Wanted { path, build_id, link: None, pid: None }, search);
        names.table.sort();
        found.then_some(names)
    }

    fn add_debug_files(&mut self, wanted: Wanted, search: &mut Search) -> bool {
        let paths = search.find(wanted);
        for (path, data) in paths.iter().filter_map(|path| Some((path, ReadCache::new(search::open(path)?))))
        {
            Elf::parse(&data).into_iter().for_each(|elf| self.add(&elf, path, search));
        }
        !paths.is_empty()
    }

    fn add(&mut self, elf: &Elf, path: &Path, search: &mut Search) {
        self.table.add_elf(elf);
        self.has_full_table |=
            [".symtab", ".gnu_debugdata"].iter().any(|name| elf.section_by_name(name).is_some());
        // MiniDebugInfo: the symbols that `.dynsym` lacks, as an ELF file in xz.
        if let Some(mut packed) =
            elf.section_by_name(".gnu_debugdata").and_then(|section| section.data().ok())
        {
            let mut room = vec![0; MOST_MINI_BYTES];
            if lzma_rs::xz_decompress(&mut packed, &mut &mut room[..]).is_ok() {
                ElfFile64::parse(&room[..]).into_iter().for_each(|mini| self.table.add_elf(&mini));
            }
        }
        if self.dwarf.is_none() && elf.section_by_name(".debug_info").is_some() {
            let shared = elf.gnu_debugaltlink().ok().flatten().and_then(|(name, build_id)| {
                let (named, build_id) = (path.with_file_name(path_of(name)), hex(build_id));
                let link = Some((Path::new(named.file_name()?), 0));
                let found = search.find(Wanted { path: &named, build_id: &build_id, link, pid: None });
                search::open(found.first()?).map(ReadCache::new)
            });
            self.dwarf = Dwarf::read(elf, shared.as_ref().and_then(|data| Elf::parse(data).ok()).as_ref());
        }
    }

    /// The innermost inlined function first. Empty when the address has no name.
    pub fn functions_at(&self, address: u64) -> Vec<Function> {
        let mut functions = self.dwarf.as_ref().map_or(Vec::new(), |dwarf| dwarf.functions_at(address));
        // So that a function is called the same with and without DWARF.
        if let Some(name) = self.table.function_at(address).map(demangle) {
            let outermost = functions.pop().unwrap_or_default();
            functions.push(Function { name, ..outermost });
        }
        functions.retain(|function| !function.name.is_empty());
        functions
    }
}
