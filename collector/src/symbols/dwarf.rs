//! Inlined functions, files and lines, from DWARF.

use super::{Elf, Function, demangle};
use gimli::{EndianArcSlice, NativeEndian, SectionId};
use object::{Object, ObjectSection};

/// A file with more than this is named from its symbol table alone.
const MOST_BYTES: u64 = 1 << 30;

type Section = EndianArcSlice<NativeEndian>;

pub struct Dwarf(addr2line::Context<Section>);

fn sections(elf: &Elf) -> Option<gimli::Dwarf<Section>> {
    let wanted = |id| {
        !matches!(
            id,
            SectionId::DebugLoc
                | SectionId::DebugLocLists
                | SectionId::DebugMacro
                | SectionId::DebugMacinfo
                | SectionId::DebugTypes
        )
    };
    let mut left = MOST_BYTES;
    let load = |id: SectionId| {
        let Some(section) = elf.section_by_name(id.name()).filter(|_| wanted(id)) else {
            return Ok(Section::new([].into(), NativeEndian));
        };
        left = left.checked_sub(section.compressed_file_range().map_err(drop)?.uncompressed_size).ok_or(())?;
        Ok::<_, ()>(Section::new(section.uncompressed_data().map_err(drop)?.into(), NativeEndian))
    };
    gimli::Dwarf::load(load).ok()
}

impl Dwarf {
    /// `shared` holds what `dwz` moved out of several debug files.
    pub fn read(elf: &Elf, shared: Option<&Elf>) -> Option<Self> {
        let mut dwarf = sections(elf)?;
        shared.and_then(sections).into_iter().for_each(|shared| dwarf.set_sup(shared));
        addr2line::Context::from_dwarf(dwarf).ok().map(Self)
    }

    /// The innermost first. A function that the DWARF does not name has an empty name.
    pub fn functions_at(&self, address: u64) -> Vec<Function> {
        let Ok(mut frames) = self.0.find_frames(address).skip_all_loads() else { return Vec::new() };
        let functions = std::iter::from_fn(|| frames.next().ok()?).map(|frame| {
            let name =
                frame.function.as_ref().and_then(|name| name.raw_name().ok()).map(|name| demangle(&name));
            let (file, line) = frame.location.map_or((None, None), |location| (location.file, location.line));
            Function {
                name: name.unwrap_or_default(),
                file: file.unwrap_or_default().into(),
                line: line.unwrap_or(0),
            }
        });
        functions.collect()
    }
}
