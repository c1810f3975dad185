//! The names of a Go program's functions, from the table that its runtime keeps for stack traces. Stripping leaves it in.
//!
//! This reads the layout of Go 1.18 and later, which `pcHeader` in Go's `runtime/symtab.go` describes.

use super::elf::{ParsedElf, string_at};
use object::{Object, ObjectSection};
use std::ops::Range;

/// Every Go program has this section.
const MARKER: &str = ".go.buildinfo";
/// Where the table may be. The system's linker merges it into the last of these, with other data.
const SECTIONS: [&str; 3] = [".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"];
/// Go 1.18 and 1.19; Go 1.20 and later.
const MAGIC_NUMBERS: [u32; 2] = [0xffff_fff0, 0xffff_fff1];

// The offsets of the header's 64-bit fields.
const FUNCTION_COUNT: usize = 8;
const TEXT_START: usize = 24;
const NAMES_OFFSET: usize = 32;
const FUNCTIONS_OFFSET: usize = 64;

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn find_table<'a>(elf: &ParsedElf<'a>) -> Option<&'a [u8]> {
    elf.section_by_name(MARKER)?;
    let section = SECTIONS.iter().find_map(|name| elf.section_by_name(name))?.data().ok()?;
    // After the magic number come two zeros, the size of an instruction and the size of a pointer.
    let is_header = |word: &[u8]| {
        matches!(word, [_, _, _, _, 0, 0, 1 | 4, 8])
            && u32_at(word, 0).is_some_and(|magic| MAGIC_NUMBERS.contains(&magic))
    };
    Some(&section[8 * section.chunks(8).position(is_header)?..])
}

/// Visits each function, until the table turns out to be malformed.
pub fn each_function(elf: &ParsedElf, mut visit: impl FnMut(Range<u64>, &[u8])) -> Option<()> {
    let table = find_table(elf)?;
    let field = |offset: usize| Some(u64::from_ne_bytes(*table.get(offset..)?.first_chunk()?));
    let part = |offset| table.get(field(offset)? as usize..);
    let (names, functions) = (part(NAMES_OFFSET)?, part(FUNCTIONS_OFFSET)?);
    // The field is 0 where the loader fills it in.
    let text = match field(TEXT_START)? {
        0 => elf.section_by_name(".text")?.address(),
        start => start,
    };
    // Each entry is a function's offset in the text, and that of its record, whose second field is its name.
    for entry in (0..field(FUNCTION_COUNT)? as usize).map(|index| 8 * index) {
        let address = |entry| text.checked_add(u32_at(functions, entry)?.into());
        let record = u32_at(functions, entry + 4)? as usize;
        visit(address(entry)?..address(entry + 8)?, string_at(names, u32_at(functions, record + 4)?));
    }
    Some(())
}
