//! Inlined functions, files and lines, from DWARF.

use super::elf::{ElfFile, ParsedElf};
use super::frame::SourceFrame;
use gimli::{EndianRcSlice, NativeEndian, SectionId};
use object::{Object, ObjectSection};
use std::sync::Arc;

/// A file with more than this is named from its symbol table alone.
const MAX_BYTES: u64 = 1 << 30;

pub type Section = EndianRcSlice<NativeEndian>;

/// A [`SourceFrame`] as the DWARF has it.
#[derive(PartialEq)]
pub struct DwarfFrame<'a> {
    name: Option<Section>,
    pub file: &'a str,
    pub line: u32,
}

impl DwarfFrame<'_> {
    /// Mangled, or empty when the DWARF does not give it.
    pub fn name(&self) -> &[u8] {
        self.name.as_deref().unwrap_or_default()
    }
}

pub struct Dwarf {
    sections: Arc<gimli::Dwarf<Section>>,
    context: addr2line::Context<Section>,
}

fn read_sections(elf: &ParsedElf) -> Option<gimli::Dwarf<Section>> {
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugTypes};
    let is_needed = |id| !matches!(id, DebugLoc | DebugLocLists | DebugMacro | DebugMacinfo | DebugTypes);
    let mut left = MAX_BYTES;
    let load = |id: SectionId| {
        let Some(section) = elf.section_by_name(id.name()).filter(|_| is_needed(id)) else {
            return Ok(Section::new([].into(), NativeEndian));
        };
        left = left.checked_sub(section.compressed_file_range().map_err(drop)?.uncompressed_size).ok_or(())?;
        Ok::<_, ()>(Section::new(section.uncompressed_data().map_err(drop)?.into(), NativeEndian))
    };
    gimli::Dwarf::load(load).ok()
}

impl Dwarf {
    /// `shared` holds what `dwz` moved out of several debug files.
    #[expect(clippy::arc_with_non_send_sync, reason = "addr2line takes an Arc")]
    pub fn read(file: &ElfFile, shared: Option<&ElfFile>) -> Option<Self> {
        let mut sections = file.parse(read_sections)?;
        if let Some(shared) = shared.and_then(|shared| shared.parse(read_sections)) {
            sections.set_sup(shared);
        }
        let sections = Arc::new(sections);
        Some(Self { context: addr2line::Context::from_arc_dwarf(sections.clone()).ok()?, sections })
    }

    pub fn sections(&self) -> &gimli::Dwarf<Section> {
        &self.sections
    }

    /// The innermost first.
    pub fn frames_at(&self, address: u64) -> impl Iterator<Item = DwarfFrame<'_>> {
        // addr2line adds one to the address.
        let address = address.min(u64::MAX - 1);
        let mut frames = self.context.find_frames(address).skip_all_loads().ok();
        std::iter::from_fn(move || {
            let frame = frames.as_mut()?.next().ok()??;
            let (file, line) = frame.location.map_or((None, None), |location| (location.file, location.line));
            let name = frame.function.map(|function| function.name);
            Some(DwarfFrame { name, file: file.unwrap_or_default(), line: line.unwrap_or(0) })
        })
    }

    pub fn functions_at(&self, address: u64) -> Vec<SourceFrame> {
        let frames = self.frames_at(address);
        frames.map(|frame| SourceFrame::from_raw(frame.name(), frame.file.as_bytes(), frame.line)).collect()
    }
}
