//! The function symbols of ELF files or of the kernel, by address.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, ReadRef, SymbolKind};
use std::ops::Range;

struct Function {
    addresses: Range<u64>,
    name: Range<usize>,
}

#[derive(Default)]
pub struct SymbolTable {
    /// By rising start, once sorted.
    functions: Vec<Function>,
    names: String,
}

impl SymbolTable {
    /// Call it after adding, and before looking up.
    pub fn sort(&mut self) {
        // Of several names for one function, the plainest: `read`, not `__libc_read`.
        let underscores = |function: &Function| {
            self.names[function.name.clone()].bytes().take_while(|&b| b == b'_').count()
        };
        let place = |function: &Function| (function.addresses.start, function.addresses.end);
        let ornament = |function: &Function| (underscores(function), function.name.len());
        self.functions.sort_by(|a, b| place(a).cmp(&place(b)).then_with(|| ornament(a).cmp(&ornament(b))));
        self.functions.dedup_by_key(|function| function.addresses.start);
    }

    fn add(&mut self, addresses: Range<u64>, name: &str) {
        self.functions.push(Function { addresses, name: self.names.len()..self.names.len() + name.len() });
        self.names.push_str(name);
    }

    pub fn add_elf<'a>(&mut self, elf: &ElfFile64<'a, Endianness, impl ReadRef<'a>>) {
        for (symbols, listing, is_whole) in [
            (elf.symbols(), elf.elf_symbol_table(), true),
            (elf.dynamic_symbols(), elf.elf_dynamic_symbol_table(), false),
        ] {
            // One read for all the names, rather than one for each.
            let strings = elf
                .section_by_index(listing.string_section())
                .and_then(|section| section.data())
                .unwrap_or_default();
            for symbol in symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
            {
                let name =
                    strings.get(symbol.elf_symbol().st_name.get(elf.endian()) as usize..).unwrap_or_default();
                let name = name.split(|&byte| byte == 0 || byte == b'@').next().unwrap_or_default();
                // Assembly often has no sizes. In a table with every function, one then runs until the next.
                let section = || {
                    symbol
                        .section_index()
                        .and_then(|index| elf.section_by_index(index).ok())
                        .filter(|_| is_whole)
                };
                let end = match symbol.size() {
                    0 => section().map(|section| section.address().saturating_add(section.size())),
                    size => Some(symbol.address().saturating_add(size)),
                };
                if let Some(end) = end.filter(|_| !name.is_empty()) {
                    self.add(symbol.address()..end, &String::from_utf8_lossy(name));
                }
            }
        }
        for stubs in [".plt", ".plt.sec", ".plt.got"].into_iter().filter_map(|name| elf.section_by_name(name))
        {
            self.add(stubs.address()..stubs.address().saturating_add(stubs.size()), "[plt]");
        }
    }

    /// A reader without the privilege sees every address as 0.
    pub fn add_kernel(&mut self) {
        for line in crate::procfs::text("/proc/kallsyms").unwrap_or_default().lines() {
            // 16 hex digits, a letter for the type and a name, with spaces between. A tab and a module may follow.
            if let Some((address, " t " | " T " | " w " | " W ")) =
                line.get(..19).and_then(|start| start.split_at_checked(16))
                && let Ok(address @ 1..) = u64::from_str_radix(address, 16)
                // On Arm, `$x` and `$d` mark where a module's code and data begin.
                && !line[19..].starts_with('$')
            {
                self.add(address..u64::MAX, line[19..].split('\t').next().unwrap_or_default());
            }
        }
    }

    pub fn function_at(&self, address: u64) -> Option<&str> {
        let before = self.functions.partition_point(|function| function.addresses.start <= address);
        let function =
            self.functions[..before].last().filter(|function| function.addresses.contains(&address))?;
        Some(&self.names[function.name.clone()])
    }
}
