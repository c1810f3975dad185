//! The symbols and lines of one ELF module, from its own file and its debug files, or from their cached table.

use super::cache::SymbolCache;
use super::code::{Code, CodeSource};
use super::convert;
use super::dwarf::Dwarf;
use super::elf::ElfFile;
use super::frame::SourceFrame;
use super::search::{DebugFileSearch, ModuleIdentity};
use super::symtab::SymbolList;
use super::table::{ALL_ADDRESSES, SymbolTable};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A file's DWARF is converted into a cached table only once the file is this old. A newer one is likely to be rebuilt
/// before that work has paid off.
const MIN_AGE_TO_CONVERT: Duration = Duration::from_secs(600);
/// The most DWARF that is converted. libc has 7 MB and CPython up to 20 MB. More would delay the end of a first run by
/// over a second.
const MAX_BYTES_TO_CONVERT: u64 = 32 << 20;

/// Raise it when the same files would give other names, so that older cached tables are not used.
const TABLE_VERSION: u32 = 2;

/// How much is known of a file's functions.
pub enum SymbolDetail {
    Stripped,
    Functions,
    Lines,
}

pub fn symbol_detail_of(path: &Path) -> SymbolDetail {
    let Some(own) = path.canonicalize().ok().and_then(|path| ElfFile::open(&path)) else {
        return SymbolDetail::Stripped;
    };
    let has_lines = |file: &ElfFile| file.has_dwarf && Dwarf::read(file, None).is_some();
    if has_lines(&own) {
        return SymbolDetail::Lines;
    }
    let debug_files = find_debug_files(&own, None, &mut DebugFileSearch::new(Vec::new()));
    if debug_files.iter().any(has_lines) {
        SymbolDetail::Lines
    } else if own.has_all_symbols || debug_files.iter().any(|file| file.has_all_symbols) {
        SymbolDetail::Functions
    } else {
        SymbolDetail::Stripped
    }
}

fn identity_of(own: &ElfFile, pid: Option<u32>) -> ModuleIdentity<'_> {
    let link = own.debug_link.as_ref().map(|(name, checksum)| (name.as_path(), *checksum));
    ModuleIdentity { path: &own.path, build_id: &own.build_id, link, pid }
}

fn find_debug_files(own: &ElfFile, pid: Option<u32>, search: &mut DebugFileSearch) -> Vec<ElfFile> {
    search.find(identity_of(own, pid))
}

/// A separate debug file that has `.debug_frame`. Stacks wait for this, so it neither scans folders nor downloads.
pub fn debug_file_of(code: &Code, folders: &[PathBuf]) -> Option<File> {
    let CodeSource::File { pid, .. } = code.source else { return None };
    let own = code.elf().filter(|own| !own.has_dwarf)?;
    let search = DebugFileSearch::new(folders.into());
    let found = search.find_by_name(identity_of(&own, pid)).find(|file| file.has_debug_frame)?;
    File::open(found.path).ok()
}

/// A file to take names from.
struct Input {
    file: ElfFile,
    /// The supplementary file into which `dwz` moved part of its DWARF.
    shared: Option<ElfFile>,
}

impl Input {
    fn new(file: ElfFile, search: &mut DebugFileSearch) -> Self {
        let mut shared = None;
        if let Some((name, build_id)) = file.alt_link.as_ref().filter(|_| file.has_dwarf) {
            let path = file.path.with_file_name(name);
            let link = path.file_name().map(|name| (Path::new(name), 0));
            shared =
                search.find(ModuleIdentity { path: &path, build_id, link, pid: None }).into_iter().next();
        }
        Self { file, shared }
    }
}

/// The DWARF of the first input that has any that can be read.
fn read_dwarf(inputs: &[Input]) -> Option<Dwarf> {
    let mut with_dwarf = inputs.iter().filter(|input| input.file.has_dwarf);
    with_dwarf.find_map(|input| Dwarf::read(&input.file, input.shared.as_ref()))
}

/// The key includes each file's identity, because a build id is not enough. A stripped copy has the same build id, and
/// so can a build in which a function was only renamed. A debug file may also be installed later.
fn cache_key(build_id: &str, inputs: &[Input], is_converted: bool) -> Option<String> {
    let files = inputs.iter().flat_map(|input| std::iter::once(&input.file).chain(&input.shared));
    let identities: Vec<_> = files.map(ElfFile::identity).collect::<Option<_>>()?;
    let contents = if is_converted { "lines" } else { "symbols" };
    Some(format!("{build_id} {contents}{TABLE_VERSION} {}", identities.join(" ")))
}

pub struct FileSymbols {
    table: SymbolTable,
    /// Present when the DWARF was not converted into the table.
    dwarf: Option<Dwarf>,
}

impl FileSymbols {
    /// `pid` is a process that has mapped the file, and whose root may hold its debug file.
    pub fn of_file(
        own: ElfFile,
        pid: Option<u32>,
        search: &mut DebugFileSearch,
        cache: &SymbolCache,
    ) -> Option<Self> {
        let mut inputs = vec![Input::new(own, search)];
        if inputs[0].file.has_dwarf
            && let Some(names) = Self::of_inputs(&inputs, cache)
            && (names.dwarf.is_some() || names.table.has_lines())
        {
            return Some(names);
        }
        for file in find_debug_files(&inputs[0].file, pid, search) {
            inputs.push(Input::new(file, search));
        }
        Self::of_inputs(&inputs, cache)
    }

    /// For a module whose own file is not here.
    pub fn of_build(
        path: &Path,
        build_id: &str,
        search: &mut DebugFileSearch,
        cache: &SymbolCache,
    ) -> Option<Self> {
        let files = search.find(ModuleIdentity { path, build_id, link: None, pid: None });
        let inputs: Vec<_> = files.into_iter().map(|file| Input::new(file, search)).collect();
        Self::of_inputs(&inputs, cache)
    }

    fn of_inputs(inputs: &[Input], cache: &SymbolCache) -> Option<Self> {
        let build_id = &inputs.first()?.file.build_id;
        let mut is_storable = !build_id.is_empty();
        let dwarf_file = inputs.iter().map(|input| &input.file).find(|file| file.has_dwarf);
        let to_convert = dwarf_file.filter(|file| {
            file.version.age() >= MIN_AGE_TO_CONVERT && file.dwarf_bytes <= MAX_BYTES_TO_CONVERT
        });
        let key = cache_key(build_id, inputs, to_convert.is_some())?;
        if is_storable && let Some(table) = cache.load(&key) {
            let dwarf = if table.covers_all() { None } else { read_dwarf(inputs) };
            return Some(Self { table, dwarf });
        }

        let mut symbols = SymbolList::default();
        for Input { file, .. } in inputs {
            // A file that was overwritten while it was read gives no names at all.
            match file.parse(|elf| Some(symbols.add_file(elf))) {
                Some(is_complete) => is_storable &= is_complete,
                None if file.is_intact() => is_storable = false,
                None => return None,
            }
        }
        let mut contents = symbols.into_contents(&key);
        let mut dwarf = read_dwarf(inputs);
        if let Some(file) = to_convert {
            // A table is smaller than the DWARF that it was made from.
            is_storable = is_storable && dwarf.is_some() && cache.has_room_for(file.dwarf_bytes);
            if is_storable
                && let Some(whole) = &dwarf
                && convert::add_rows(whole, &mut contents).is_ok()
            {
                contents.covered.push(ALL_ADDRESSES);
                dwarf = None;
            }
        } else if dwarf_file.is_none() {
            contents.covered.push(ALL_ADDRESSES);
        }
        let table = SymbolTable::new(&contents)?;
        if is_storable {
            cache.store(&key, &table);
        }
        Some(Self { table, dwarf })
    }

    /// The innermost inlined function first. Empty when the address has no name.
    pub fn functions_at(&self, address: u64) -> Vec<SourceFrame> {
        let mut functions = match &self.dwarf {
            Some(dwarf) => dwarf.functions_at(address),
            None => self.table.functions_at(address),
        };
        // The symbol table's name wins, so that a function is called the same with and without DWARF.
        if let Some(name) = self.table.symbol_at(address) {
            let outermost = functions.pop().unwrap_or_default();
            functions.push(SourceFrame::from_raw(name, outermost.file.as_bytes(), outermost.line));
        }
        functions.retain(|function| !function.name.is_empty());
        functions
    }
}
