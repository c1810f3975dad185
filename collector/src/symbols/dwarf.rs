//! Inlined functions, files and lines, from DWARF. A build with `-gsplit-dwarf` keeps its functions in `.dwo` files, or
//! in one `.dwp` package, and those are read when an address first needs them.

use super::elf::{ElfFile, ParsedElf};
use super::frame::SourceFrame;
use addr2line::{LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{DwarfPackage, EndianRcSlice, NativeEndian, SectionId};
use object::{Object, ObjectSection};
use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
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
    /// Where the `.dwp` package would be.
    package_path: PathBuf,
    package: OnceCell<Option<Box<DwarfPackage<Section>>>>,
}

/// What a section is called in some kind of file, or `None` if it is not to be read.
type SectionName = fn(SectionId) -> Option<&'static str>;

/// Leaves out the large sections that lookups never read. A package's index would not allow that.
fn own_name(id: SectionId) -> Option<&'static str> {
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugTypes};
    if matches!(id, DebugLoc | DebugLocLists | DebugMacro | DebugMacinfo | DebugTypes) {
        None
    } else {
        Some(id.name())
    }
}

fn empty_section() -> Section {
    Section::new([].into(), NativeEndian)
}

/// Reads and decompresses sections, up to [`MAX_BYTES`] in all.
fn section_loader<'a>(
    elf: &'a ParsedElf,
    name: SectionName,
) -> impl FnMut(SectionId) -> gimli::Result<Section> + 'a {
    const UNREADABLE: gimli::Error = gimli::Error::Io;
    let mut left = MAX_BYTES;
    move |id| {
        let Some(section) = name(id).and_then(|name| elf.section_by_name(name)) else {
            return Ok(empty_section());
        };
        let bytes = section.compressed_file_range().or(Err(UNREADABLE))?.uncompressed_size;
        left = left.checked_sub(bytes).ok_or(UNREADABLE)?;
        Ok(Section::new(section.uncompressed_data().or(Err(UNREADABLE))?.into(), NativeEndian))
    }
}

fn read_sections(file: &ElfFile, name: SectionName) -> Option<gimli::Dwarf<Section>> {
    file.parse(|elf| gimli::Dwarf::load(section_loader(elf, name)).ok())
}

impl Dwarf {
    /// `shared` holds what `dwz` moved out of several debug files.
    #[expect(clippy::arc_with_non_send_sync, reason = "addr2line takes an Arc")]
    pub fn read(file: &ElfFile, shared: Option<&ElfFile>) -> Option<Self> {
        let mut sections = read_sections(file, own_name)?;
        if let Some(shared) = shared.and_then(|shared| read_sections(shared, own_name)) {
            sections.set_sup(shared);
        }
        let sections = Arc::new(sections);
        let context = addr2line::Context::from_arc_dwarf(sections.clone()).ok()?;
        let package_path = file.path.with_added_extension("dwp");
        Some(Self { context, sections, package_path, package: OnceCell::new() })
    }

    /// Finds the other half of a split unit: in the package if there is one, or else in the `.dwo` file that it names.
    fn load_split_unit(&self, load: &SplitDwarfLoad<Section>) -> Option<gimli::Dwarf<Section>> {
        let package = self.package.get_or_init(|| {
            ElfFile::open(&self.package_path)?.parse(|elf| {
                DwarfPackage::load(section_loader(elf, SectionId::dwo_name), empty_section())
                    .ok()
                    .map(Box::new)
            })
        });
        if let Some(package) = package
            && let Ok(Some(unit)) = package.find_cu(load.dwo_id, &load.parent)
        {
            return Some(unit);
        }
        let folder = Path::new(OsStr::from_bytes(load.comp_dir.as_deref().unwrap_or_default()));
        let file = ElfFile::open(&folder.join(OsStr::from_bytes(load.path.as_deref()?)))?;
        let mut split = read_sections(&file, SectionId::dwo_name)?;
        split.make_dwo(&load.parent);
        // The file may have been rebuilt since the program was linked.
        let id = split.unit(split.units().next().ok()??).ok()?.dwo_id;
        (id == Some(load.dwo_id)).then_some(split)
    }

    pub fn sections(&self) -> &gimli::Dwarf<Section> {
        &self.sections
    }

    /// The innermost first.
    pub fn frames_at(&self, address: u64) -> impl Iterator<Item = DwarfFrame<'_>> {
        // addr2line adds one to the address.
        let address = address.min(u64::MAX - 1);
        let mut lookup = self.context.find_frames(address);
        let mut frames = loop {
            match lookup {
                LookupResult::Output(frames) => break frames.ok(),
                LookupResult::Load { load, continuation } => {
                    lookup = continuation.resume(self.load_split_unit(&load).map(Arc::new));
                }
            }
        };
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
