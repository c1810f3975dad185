//! Converts all of a file's DWARF into the rows of a name table.
//!
//! A lookup only compares its address with the addresses that the DWARF mentions, so its result cannot change
//! between two of those. We list them and look each one up. The table then gives what a direct lookup gives,
//! even where units or functions overlap.

use super::dwarf::{Dwarf, DwarfFrame, Section};
use super::table::{InlineScope, LineRow, NO_SCOPE, TableContents};
use gimli::{AttributeValue, UnitRef};
use rustc_hash::FxHashMap;

/// Leaves `contents` as it was if the DWARF is malformed or split.
pub fn add_rows(dwarf: &Dwarf, contents: &mut TableContents) -> gimli::Result<()> {
    let boundaries = boundaries(dwarf.sections())?;
    let mut interner = Interner { contents, strings: FxHashMap::default(), scopes: FxHashMap::default() };
    // The outermost first. Neighbouring rows share most of their scopes, which spares interning them again.
    let mut chain = Vec::<(DwarfFrame, u32)>::new();
    let mut frames = Vec::new();
    for start in boundaries {
        frames.extend(dwarf.frames_at(start));
        let (mut scope, mut line, mut depth) = (NO_SCOPE, 0, 0);
        while let Some(frame) = frames.pop() {
            let call_line = std::mem::replace(&mut line, frame.line);
            match chain.get(depth) {
                Some((known, index)) if interner.is_same(*index, call_line, known, &frame) => scope = *index,
                _ => {
                    scope = interner.scope(&frame, scope, call_line);
                    chain.truncate(depth);
                    chain.push((frame, scope));
                }
            }
            depth += 1;
        }
        let rows = &mut interner.contents.rows;
        if rows.last().is_none_or(|last| (last.scope, last.line) != (scope, line)) {
            rows.push(LineRow { start, scope, line });
        }
    }
    Ok(())
}

/// Stores each string and each scope once.
struct Interner<'a> {
    contents: &'a mut TableContents,
    strings: FxHashMap<Box<[u8]>, u32>,
    scopes: FxHashMap<InlineScope, u32>,
}

impl Interner<'_> {
    fn string(&mut self, string: &[u8]) -> u32 {
        if let Some(&offset) = self.strings.get(string) {
            return offset;
        }
        let offset = self.contents.add_string(string);
        self.strings.insert(string.into(), offset);
        offset
    }

    fn scope(&mut self, frame: &DwarfFrame, caller: u32, call_line: u32) -> u32 {
        let (function, file) = (self.string(frame.name()), self.string(frame.file.as_bytes()));
        let scope = InlineScope { function, file, caller, call_line };
        *self.scopes.entry(scope).or_insert_with(|| {
            self.contents.scopes.push(scope);
            self.contents.scopes.len() as u32 - 1
        })
    }

    /// Whether the scope that was made for `known` also serves for `frame`, given the same caller.
    fn is_same(&self, scope: u32, call_line: u32, known: &DwarfFrame, frame: &DwarfFrame) -> bool {
        self.contents.scopes[scope as usize].call_line == call_line
            && known.name() == frame.name()
            && known.file == frame.file
    }
}

/// Every address at which a unit, a function, an inlined call or a line starts or ends, in rising order.
fn boundaries(sections: &gimli::Dwarf<Section>) -> gimli::Result<Vec<u64>> {
    let mut addresses = vec![0];
    let mut sets = sections.debug_aranges.headers();
    while let Some(set) = sets.next()? {
        let mut entries = set.entries();
        // A lookup skips a bad entry too.
        while let Some(entry) = entries.next().transpose() {
            if let Ok(entry) = entry {
                addresses.extend([entry.range().begin, entry.range().end]);
            }
        }
    }
    let mut headers = sections.units();
    while let Some(header) = headers.next()? {
        let mut unit = sections.unit(header)?;
        // Split DWARF is never put in a table, since its `.dwo` files can change without changing the cache's key.
        if unit.dwo_id.is_some() {
            return Err(gimli::Error::MissingSplitUnit);
        }
        add_entry_boundaries(unit.unit_ref(sections), &mut addresses)?;
        let Some(program) = unit.line_program.take() else { continue };
        let mut rows = program.rows();
        while let Some((_, row)) = rows.next_row()? {
            if addresses.last() != Some(&row.address()) {
                addresses.push(row.address());
            }
        }
    }
    addresses.sort_unstable();
    addresses.dedup();
    Ok(addresses)
}

fn add_entry_boundaries(unit: UnitRef<Section>, addresses: &mut Vec<u64>) -> gimli::Result<()> {
    let mut entries = unit.entries_raw(None)?;
    while !entries.is_empty() {
        let is_unit = entries.next_depth() == 0;
        let Some(entry) = entries.read_abbreviation()? else { continue };
        if !is_unit && !matches!(entry.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine) {
            entries.skip_attributes(entry.attributes())?;
            continue;
        }
        let (mut start, mut size) = (None, None);
        for &specification in entry.attributes() {
            let attribute = entries.read_attribute(specification)?;
            match attribute.name() {
                gimli::DW_AT_low_pc => start = unit.attr_address(attribute.value())?,
                gimli::DW_AT_high_pc => match attribute.value() {
                    AttributeValue::Udata(bytes) => size = Some(bytes),
                    end => addresses.extend(unit.attr_address(end)?),
                },
                gimli::DW_AT_ranges => {
                    let Some(mut ranges) = unit.attr_ranges(attribute.value())? else { continue };
                    while let Some(range) = ranges.next()? {
                        addresses.extend([range.begin, range.end]);
                    }
                }
                _ => {}
            }
        }
        if let Some(start) = start {
            addresses.extend([start, start.wrapping_add(size.unwrap_or(0))]);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::elf::ElfFile;
    use super::super::search::{DebugFileSearch, ModuleIdentity};
    use super::super::table::SymbolTable;
    use super::*;
    use object::{Object, ObjectSection};

    /// Compares every address of a stretch of the code, and a spread of all the others.
    fn assert_table_matches_direct_lookup(file: &ElfFile) {
        let (dwarf, mut contents) = (Dwarf::read(file, None).unwrap(), TableContents::default());
        add_rows(&dwarf, &mut contents).unwrap();
        let table = SymbolTable::new(&contents).unwrap();
        let text = file.parse(|elf| elf.section_by_name(".text").map(|text| (text.address(), text.size())));
        let (start, size) = text.unwrap();
        let spread = (0..start + size + 4096).step_by(size as usize / 50_000);
        let mut inlined = 0;
        for address in spread.chain(start + size / 2..start + size / 2 + 30_000).chain([u64::MAX]) {
            let expected = dwarf.functions_at(address);
            assert_eq!(table.functions_at(address), expected, "at {address:#x}");
            inlined += usize::from(expected.len() > 1);
        }
        assert!(inlined > 1000, "only {inlined} addresses were in inlined functions");
    }

    #[test]
    fn the_table_of_libc_gives_what_its_dwarf_gives() {
        let mut paths = crate::procfs::mappings(std::process::id()).into_iter().map(|mapped| mapped.path);
        let libc = ElfFile::open(&paths.find(|path| path.ends_with("libc.so.6")).unwrap()).unwrap();
        let wanted = ModuleIdentity { path: &libc.path, build_id: &libc.build_id, link: None, pid: None };
        let found = DebugFileSearch::new(Vec::new()).find(wanted);
        assert_table_matches_direct_lookup(found.first().expect("libc's debug file; run tests/install"));
    }
}
