//! The kernel's function names, from `/proc/kallsyms`.
//!
//! The kernel takes tens of milliseconds to print that list, so it is cached for as long as the boot and the
//! loaded modules stay the same. It gives no sizes, and BPF programs and trampolines come and go in the gaps
//! between modules. So a cached table covers only the kernel's own text and its modules'. Any other address is
//! looked up in the list as it is now.

use super::cache::SymbolCache;
use super::frame::SourceFrame;
use super::symtab::SymbolList;
use super::table::{SymbolTable, TableContents};
use crate::procfs;
use rustc_hash::FxHashMap;
use std::fmt::Write;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

/// A module's text is made of whole pages, of at least this size.
const PAGE_BYTES: u64 = 4096;

pub fn boot_id() -> Option<String> {
    Some(procfs::text("/proc/sys/kernel/random/boot_id")?.trim().into())
}

struct KernelModule {
    name: String,
    /// Its text starts here. The length counts its data too, which may lie elsewhere.
    addresses: Range<u64>,
}

/// Each line is a name, a size, a count of users, their names, a state and an address.
fn live_modules(list: &str) -> Vec<KernelModule> {
    let parse = |line: &str| {
        let [name, size, _, _, "Live", start, ..] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let start = u64::from_str_radix(start.strip_prefix("0x")?, 16).ok()?;
        Some(KernelModule { name: name.into(), addresses: start..start.checked_add(size.parse().ok()?)? })
    };
    list.lines().filter_map(parse).collect()
}

fn cache_key(modules: &[KernelModule]) -> Option<String> {
    let mut key = format!("kernel {}", boot_id()?);
    for KernelModule { name, addresses } in modules {
        // A rebuilt module may be loaded at the same address, but its folder in /sys then has a new inode.
        let inode = std::fs::metadata(format!("/sys/module/{name}")).map_or(0, |found| found.ino());
        write!(key, " {name}:{addresses:x?}:{inode}").ok()?;
    }
    Some(key)
}

/// A function's address, name and module. A line is 16 hex digits, a letter for the type and a name, with spaces
/// between. A tab and a module in brackets may follow.
fn parse_symbol(line: &str) -> Option<(u64, &str, Option<&str>)> {
    let (address, rest) = line.trim_end_matches('\n').split_at_checked(16)?;
    let (" t " | " T " | " w " | " W ", rest) = rest.split_at_checked(3)? else { return None };
    let (name, module) = match rest.split_once('\t') {
        Some((name, module)) => (name, Some(module.trim_matches(['[', ']']))),
        None => (rest, None),
    };
    // On Arm, `$x` and `$d` mark where a module's code and data begin.
    if name.starts_with('$') { None } else { Some((u64::from_str_radix(address, 16).ok()?, name, module)) }
}

/// `None` for a reader without the privilege, who sees every address as 0.
fn read_list(mut list: impl BufRead, modules: &[KernelModule], key: &str) -> Option<TableContents> {
    let (mut symbols, mut line) = (SymbolList::default(), String::new());
    let (mut text_start, mut covered) = (None, Vec::new());
    // The lowest and highest function of each module.
    let mut extents = vec![None::<(u64, u64)>; modules.len()];
    let indices: FxHashMap<&str, usize> = modules.iter().map(|module| &*module.name).zip(0..).collect();
    while list.read_line(&mut line).ok()? > 0 {
        if let Some((address, name, module)) = parse_symbol(&line) {
            if address != 0 {
                symbols.add(address..u64::MAX, name.as_bytes());
            }
            if (name, module) == ("_stext", None) {
                if address == 0 {
                    return None;
                }
                text_start = Some(address);
            }
            if let Some(&index) = module.and_then(|module| indices.get(module))
                && modules[index].addresses.contains(&address)
            {
                let (lowest, highest) = extents[index].unwrap_or((address, address));
                extents[index] = Some((lowest.min(address), highest.max(address)));
            }
        }
        // Its type is not that of a function on every architecture.
        if let Some(start) = text_start.filter(|_| line.ends_with(" _etext\n")) {
            covered.push(start..u64::from_str_radix(line.get(..16)?, 16).ok()?);
        }
        line.clear();
    }
    for (lowest, highest) in extents.into_iter().flatten() {
        covered.push(lowest..(highest | (PAGE_BYTES - 1)).saturating_add(1));
    }
    covered.sort_by_key(|range| range.start);
    let mut contents = symbols.into_contents(key);
    contents.covered = covered;
    if contents.symbols.is_empty() { None } else { Some(contents) }
}

fn read_table(modules: &[KernelModule], key: &str) -> Option<SymbolTable> {
    let list = BufReader::with_capacity(1 << 16, File::open("/proc/kallsyms").ok()?);
    SymbolTable::new(&read_list(list, modules, key)?)
}

pub struct KernelSymbols {
    table: SymbolTable,
    is_from_cache: bool,
}

impl KernelSymbols {
    pub fn new(cache: &SymbolCache) -> Option<Self> {
        let list_modules = || live_modules(&procfs::text("/proc/modules").unwrap_or_default());
        let modules = list_modules();
        let key = cache_key(&modules);
        if let Some(table) = key.as_ref().and_then(|key| cache.load(key)) {
            return Some(Self { table, is_from_cache: true });
        }
        let table = read_table(&modules, key.as_deref().unwrap_or_default())?;
        // A module that came or went meanwhile may have made the kernel skip some lines.
        if let Some(key) = key.filter(|key| cache_key(&list_modules()).as_ref() == Some(key)) {
            cache.store(&key, &table);
        }
        Some(Self { table, is_from_cache: false })
    }

    /// For an address that was sampled just now.
    pub fn functions_at(&mut self, address: u64) -> Vec<SourceFrame> {
        if self.is_from_cache && !self.table.covers(address) {
            let Some(table) = read_table(&[], "") else { return Vec::new() };
            *self = Self { table, is_from_cache: false };
        }
        self.look_up(address)
    }

    /// For an address that was sampled earlier in this boot, when other dynamic code may have been loaded.
    pub fn static_functions_at(&self, address: u64) -> Vec<SourceFrame> {
        if self.table.covers(address) { self.look_up(address) } else { Vec::new() }
    }

    fn look_up(&self, address: u64) -> Vec<SourceFrame> {
        self.table.symbol_at(address).map(|name| SourceFrame::from_raw(name, b"", 0)).into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULES: &str =
        "disk 65536 1 - Live 0xffffffffc0000000 (O)\nnew 4096 0 - Loading 0xffffffffc0020000\n";
    const LIST: &str = "ffffffff81000000 T _stext
ffffffff81000100 T schedule
ffffffff81000200 D _etext
ffffffffc0001040 t disk_write\t[disk]
ffffffffc0000000 t disk_read\t[disk]
ffffffffc0090000 t disk_init\t[disk]
ffffffffc0020000 t new_init\t[new]
ffffffffc0004000 t bpf_prog_1\t[bpf]
";

    #[test]
    fn only_the_text_of_the_kernel_and_of_live_modules_is_covered() {
        let table =
            SymbolTable::new(&read_list(LIST.as_bytes(), &live_modules(MODULES), "").unwrap()).unwrap();
        let names = KernelSymbols { table, is_from_cache: true };
        let name =
            |address: u64| names.static_functions_at(0xffff_ffff << 32 | address).pop().map(|f| f.name);
        let named = [0x8100_01ff, 0xc000_0010, 0xc000_1fff].map(|address| name(address).unwrap());
        assert_eq!(named, ["schedule", "disk_read", "disk_write"]);
        for address in [0x8100_0200, 0xc000_2000, 0xc000_4010, 0xc002_0010, 0xc009_0010] {
            assert_eq!(name(address), None, "{address:x}");
        }
    }

    #[test]
    fn a_cached_table_gives_no_neighbours_name_to_dynamic_code() {
        let table =
            SymbolTable::new(&read_list(LIST.as_bytes(), &live_modules(MODULES), "").unwrap()).unwrap();
        let functions = KernelSymbols { table, is_from_cache: true }.functions_at(0xffff_ffff_c000_5000);
        assert_ne!(functions, [SourceFrame::named("bpf_prog_1")]);
    }

    #[test]
    fn a_list_of_zeros_gives_no_table() {
        let zeros: String = LIST.lines().map(|line| format!("{:016}{}\n", 0, &line[16..])).collect();
        assert!(read_list(zeros.as_bytes(), &[], "").is_none());
    }
}
