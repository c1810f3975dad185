//! Names the stubs through which a module calls other modules' functions, as gdb does: `memcpy@plt`.
//!
//! A stub jumps through a slot in the GOT, and that slot's relocation names the function.

use super::elf::{ParsedElf, string_at};
use object::read::elf::SectionHeader;
use object::{Architecture, Object, ObjectSection, RelocationTarget};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub const SUFFIX: &str = "@plt";
const STUB_BYTES: u64 = 16;

/// The slot of an x86-64 stub's `jmp *slot(%rip)`.
fn x86_slot(stub: &[u8], address: u64) -> Option<u64> {
    // It may come after `endbr64` and a `bnd` prefix.
    let code = stub.strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa]).unwrap_or(stub);
    let operand = code.strip_prefix(&[0xf2]).unwrap_or(code).strip_prefix(&[0xff, 0x25])?;
    let next = address.wrapping_add((stub.len() - operand.len() + 4) as u64);
    Some(next.wrapping_add_signed(i32::from_le_bytes(*operand.first_chunk()?).into()))
}

/// The slot of an Arm stub's `adrp x16, page` and `ldr x17, [x16, offset]`.
fn arm_slot(stub: &[u8], address: u64) -> Option<u64> {
    let word = |offset: usize| Some(u32::from_le_bytes(*stub.get(offset..)?.first_chunk()?));
    let adrp = word(0).filter(|word| word & 0x9f00_001f == 0x9000_0010)?;
    let ldr = word(4).filter(|word| word & 0xffc0_03ff == 0xf940_0211)?;
    let pages = ((adrp >> 5 << 2 | adrp >> 29 & 3) << 11) as i32 >> 11;
    Some(
        (address & !0xfff)
            .wrapping_add_signed(i64::from(pages) << 12)
            .wrapping_add(8 * u64::from(ldr >> 10 & 0xfff)),
    )
}

/// The names of the functions that the loader puts in slots, by the slots' addresses.
fn names_by_slot<'a>(elf: &ParsedElf<'a>) -> Option<FxHashMap<u64, &'a [u8]>> {
    let symbols = elf.elf_dynamic_symbol_table();
    let strings = elf.section_by_index(symbols.string_section()).ok()?.data().ok()?;
    let named = elf.dynamic_relocations()?.filter_map(|(slot, relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        Some((slot, string_at(strings, symbols.symbol(index).ok()?.st_name.get(elf.endian()))))
    });
    Some(named.collect())
}

/// A stub with no name, such as the one that calls the loader, is `[plt]`.
pub fn each_stub(elf: &ParsedElf, mut visit: impl FnMut(Range<u64>, &[u8])) {
    let slot_of = if elf.architecture() == Architecture::Aarch64 { arm_slot } else { x86_slot };
    let names = names_by_slot(elf).unwrap_or_default();
    for section in [".plt", ".plt.sec", ".plt.got"].into_iter().filter_map(|name| elf.section_by_name(name)) {
        // Only those of `.plt.got` may be shorter.
        let bytes = if section.elf_section_header().sh_entsize(elf.endian()) == 8 { 8 } else { STUB_BYTES };
        for (index, stub) in (0..).zip(section.data().unwrap_or_default().chunks(bytes as usize)) {
            let address = section.address().saturating_add(index * bytes);
            let name = slot_of(stub, address).and_then(|slot| names.get(&slot));
            let name = name.map_or(b"[plt]".into(), |name| [name, SUFFIX.as_bytes()].concat());
            visit(address..address.saturating_add(stub.len() as u64), &name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{arm_slot, x86_slot};

    #[test]
    fn each_form_of_stub_gives_its_slot() {
        assert_eq!(x86_slot(&[0xff, 0x25, 0xca, 0x2f, 0, 0], 0x1030), Some(0x4000));
        assert_eq!(
            x86_slot(&[0xf3, 0x0f, 0x1e, 0xfa, 0xf2, 0xff, 0x25, 0xf0, 0xff, 0xff, 0xff], 0x1050),
            Some(0x104b)
        );
        assert_eq!(x86_slot(&[0xff, 0x35, 0xca, 0x2f, 0, 0], 0x1020), None);
        // adrp x16, 0x20000; ldr x17, [x16, #8]
        assert_eq!(arm_slot(&[0x10, 0x01, 0x00, 0x90, 0x11, 0x06, 0x40, 0xf9], 0x600), Some(0x20008));
    }
}
