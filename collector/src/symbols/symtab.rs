//! Gathers function symbols, and chooses one name for each address.

use super::elf::{ParsedElf, string_at};
use super::table::{SymbolRange, TableContents};
use super::{go, plt};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, ReadRef, SymbolKind};
use std::ops::Range;

/// The most that a `.gnu_debugdata` may unpack to.
const MAX_MINI_BYTES: usize = 64 << 20;

struct Entry {
    addresses: Range<u64>,
    name: Range<usize>,
}

#[derive(Default)]
pub struct SymbolList {
    entries: Vec<Entry>,
    names: Vec<u8>,
}

impl SymbolList {
    pub fn add(&mut self, addresses: Range<u64>, name: &[u8]) {
        self.entries.push(Entry { addresses, name: self.names.len()..self.names.len() + name.len() });
        self.names.extend_from_slice(name);
    }

    /// Returns whether all of the file's symbols could be read.
    pub fn add_file(&mut self, elf: &ParsedElf) -> bool {
        let is_complete = self.add_tables(elf);
        plt::each_stub(elf, |addresses, name| self.add(addresses, name));
        if elf.elf_symbol_table().is_empty() {
            go::each_function(elf, |addresses, name| self.add(addresses, name));
        }
        // MiniDebugInfo: the symbols that `.dynsym` lacks, as an ELF file in xz.
        let Some(section) = elf.section_by_name(".gnu_debugdata") else { return is_complete };
        let (mut packed, mut room) = (section.data().unwrap_or_default(), vec![0; MAX_MINI_BYTES]);
        if lzma_rs::xz_decompress(&mut packed, &mut &mut room[..]).is_err() {
            return false;
        }
        let Ok(mini) = ElfFile64::parse(&room[..]) else { return false };
        self.add_tables(&mini) && is_complete
    }

    fn add_tables<'a>(&mut self, elf: &ElfFile64<'a, Endianness, impl ReadRef<'a>>) -> bool {
        let mut is_complete = true;
        for (symbols, table, has_every_function) in [
            (elf.symbols(), elf.elf_symbol_table(), true),
            (elf.dynamic_symbols(), elf.elf_dynamic_symbol_table(), false),
        ] {
            // One read for all the names, rather than one for each.
            let Ok(strings) = elf.section_by_index(table.string_section()).and_then(|section| section.data())
            else {
                is_complete &= table.is_empty();
                continue;
            };
            for symbol in symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
            {
                let name = string_at(strings, symbol.elf_symbol().st_name.get(elf.endian()));
                let name = name.split(|&byte| byte == b'@').next().unwrap_or_default();
                let end = match symbol.size() {
                    // Symbols from assembly often have no size. In a full symbol table, such a function is taken to run
                    // up to the next symbol. In `.dynsym` the next one may be missing, so it is skipped.
                    0 if has_every_function => {
                        let section =
                            symbol.section_index().and_then(|index| elf.section_by_index(index).ok());
                        section.map(|section| section.address().saturating_add(section.size()))
                    }
                    0 => None,
                    size => Some(symbol.address().saturating_add(size)),
                };
                if let Some(end) = end.filter(|_| !name.is_empty()) {
                    self.add(symbol.address()..end, name);
                }
            }
        }
        is_complete
    }

    /// A table's contents, with just these symbols so far.
    pub fn into_contents(self, key: &str) -> TableContents {
        let Self { mut entries, names } = self;
        // Of several names for one function, the plainest is kept: `read`, not `__libc_read`.
        let place = |entry: &Entry| (entry.addresses.start, entry.addresses.end);
        let underscores =
            |entry: &Entry| names[entry.name.clone()].iter().take_while(|&&byte| byte == b'_').count();
        let ornament = |entry: &Entry| (underscores(entry), entry.name.len());
        entries.sort_by(|a, b| place(a).cmp(&place(b)).then_with(|| ornament(a).cmp(&ornament(b))));
        entries.dedup_by_key(|entry| entry.addresses.start);

        let mut contents = TableContents::default();
        contents.key = key.into();
        for Entry { addresses, name } in entries {
            let size = addresses.end.saturating_sub(addresses.start).try_into().unwrap_or(u32::MAX);
            let name = contents.add_string(&names[name]);
            contents.symbols.push(SymbolRange { start: addresses.start, size, name });
        }
        contents
    }
}
