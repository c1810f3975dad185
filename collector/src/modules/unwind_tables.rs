//! A file's `.eh_frame` and `.debug_frame`: where each function starts, and how to find its caller from any instruction.
//!
//! This uses gimli directly rather than the `framehop` crate. This code and framehop 0.16 were run on the same samples,
//! each behind the cache of stacks:
//!
//! | Program | Stacks that only this code unwound to the end | This code, a stack | framehop |
//! |---|---|---|---|
//! | `openssl speed rsa2048` | 839 of 1,794 | 0.8 µs | 0.6 µs |
//! | A quarter of its time in a signal handler | 150 of 602 | 0.4 µs | 0.3 µs |
//! | `qsort` | 0 of 739 | 1.6 µs | 1.1 µs |
//! | Python encoding JSON | 0 of 1,312 | 1.4 µs | 1.3 µs |
//! | GCC's `cc1` | 0 of 458 | 1.8 µs | 4.8 µs |
//!
//! framehop restores three registers and cannot read the stack to find a frame's address. That stops it in signal
//! frames and in hand-written assembly. It also does not say where a function starts or whether it guessed a caller.
//! So every address would still be looked up here, and using it for the easy frames would remove none of this code.

use crate::registers::{FP, IS_ARM, LINK, PC, Registers, SP, StackReader};
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, DebugFrameOffset, EhFrame, EhFrameHdr, EhFrameOffset,
    EndianSlice, EvaluationResult, NativeEndian, RegisterRule, UnwindContext, UnwindExpression,
    UnwindSection,
};
use memmap2::{MmapMut, MmapOptions};
use object::elf::{FileHeader64, PT_LOAD};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, Object, ObjectSection, ReadCache};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// The most steps that a DWARF expression may take. No real one needs more, and a corrupt one could loop for ever.
const MAX_OPERATIONS: u32 = 256;
const MAX_DEBUG_FRAME_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct UnwindTables {
    /// Each loadable segment: its offsets in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    /// The addresses of the PLT. On Arm it has no unwind information.
    stubs: Range<u64>,
    /// The addresses of CPython's loop, if this is its file.
    pub interpreter_loop: Range<u64>,
    section: Option<MmapMut>,
    section_address: u64,
    bases: BaseAddresses,
    /// The file's `.eh_frame_hdr`, which the linker has sorted by address.
    index: Option<MmapMut>,
    /// For a file with no such index: each function's address and its entry, by rising address.
    entries: Vec<(u64, EhFrameOffset)>,
    /// Code that is built with `-g` but no unwind tables is described here instead. It has no index.
    debug_section: Vec<u8>,
    debug_entries: Vec<(u64, DebugFrameOffset)>,
}

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// Each function's address and its entry, by rising address.
fn list<'a, S: UnwindSection<Bytes<'a>>>(parser: &S, bases: &BaseAddresses) -> Vec<(u64, S::Offset)> {
    let (mut all, mut entries) = (parser.entries(bases), Vec::new());
    while let Ok(Some(entry)) = all.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(entry) = partial.parse(S::cie_from_offset)
        {
            entries.push((entry.initial_address(), entry.offset().into()));
        }
    }
    entries.sort_unstable_by_key(|&(address, _)| address);
    entries
}

/// The entry of the last function in such a list that starts at or before `address`.
fn listed_before<Offset: Copy>(entries: &[(u64, Offset)], address: u64) -> Option<Offset> {
    Some(entries[..entries.partition_point(|entry| entry.0 <= address)].last()?.1)
}

fn read_debug_frame(file: &File) -> Option<Vec<u8>> {
    let data = &ReadCache::new(file);
    let elf = ElfFile64::<Endianness, _>::parse(data).ok()?;
    let packed = elf.section_by_name(".debug_frame")?.compressed_data().ok()?;
    if packed.uncompressed_size > MAX_DEBUG_FRAME_BYTES {
        return None;
    }
    packed.decompress().ok().map(Vec::from)
}

/// How to get from the registers at one instruction to those of its caller.
pub struct UnwindRule {
    /// The address of the function that it is in.
    pub function: u64,
    /// It is a signal trampoline, so the next frame was interrupted rather than making a call.
    pub is_signal_frame: bool,
    /// Its expressions are in `.debug_frame`.
    is_from_debug_section: bool,
    frame_address: CfaRule<usize>,
    saved: Vec<(usize, RegisterRule<usize>)>,
    return_register: usize,
    /// It is a thread's first function, and has no caller.
    pub is_outermost: bool,
}

impl UnwindRule {
    /// The stack pointer, given that the frame pointer points to where this function saved its caller's.
    pub fn stack_pointer(&self, own: &mut Registers, stack: &mut StackReader) -> Option<u64> {
        match (&self.frame_address, self.saved.iter().find(|(number, _)| *number == FP)?) {
            (CfaRule::RegisterAndOffset { register, offset }, (_, RegisterRule::Offset(saved)))
                if usize::from(register.0) == SP =>
            {
                Some(own.get(FP, stack)?.wrapping_add_signed(saved.wrapping_add(*offset).wrapping_neg()))
            }
            _ => None,
        }
    }
}

impl UnwindTables {
    /// `debug_file` is asked for if the file has no `.debug_frame` of its own.
    pub fn read(file: File, debug_file: impl FnOnce() -> Option<File>) -> Option<Self> {
        // Only the headers are parsed, since a large library's symbols take megabytes to read.
        let data = &ReadCache::new(&file);
        let header = FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let segments = header.program_headers(endian, data).ok()?.iter();
        let segments = segments.filter(|segment| segment.p_type(endian) == PT_LOAD).map(|segment| {
            let (offset, size) = segment.file_range(endian);
            (offset..offset.saturating_add(size), segment.p_vaddr(endian))
        });
        let mut frames = Self { segments: segments.collect(), ..Self::default() };
        let sections = header.sections(endian, data).ok()?;
        let section = |name: &str| Some(sections.section_by_name(endian, name.as_bytes())?.1);
        if let Some(stubs) = section(".plt").filter(|_| IS_ARM) {
            frames.stubs = stubs.sh_addr(endian)..stubs.sh_addr(endian).saturating_add(stubs.sh_size(endian));
        }
        let length = file.metadata().ok()?.len();
        // Sections are read straight into an anonymous mapping, whose pages are all faulted in with one call.
        let read = |name| {
            let section = section(name)?;
            let (offset, size) = section.file_range(endian).filter(|&(_, size)| size <= length)?;
            let mut bytes = MmapOptions::new().len(size as usize).populate().map_anon().ok()?;
            file.read_exact_at(&mut bytes, offset).ok().map(|()| (Some(bytes), section.sh_addr(endian)))
        };
        (frames.section, frames.section_address) = read(".eh_frame").unwrap_or_default();
        let (index, index_address) = read(".eh_frame_hdr").unwrap_or_default();
        frames.bases =
            BaseAddresses::default().set_eh_frame(frames.section_address).set_eh_frame_hdr(index_address);
        if EhFrameHdr::new(index.as_deref().unwrap_or_default(), NativeEndian)
            .parse(&frames.bases, 8)
            .is_ok_and(|index| index.table().is_some())
        {
            frames.index = index;
        } else {
            frames.entries = list(&frames.parser(), &frames.bases);
        }
        // Go's stacks are followed by their frame pointers, which stay right where its runtime switches stacks.
        if section(".go.buildinfo").is_none() {
            let bytes = match section(".debug_frame") {
                Some(_) => read_debug_frame(&file),
                None => debug_file().and_then(|other| read_debug_frame(&other)),
            };
            frames.debug_section = bytes.unwrap_or_default();
            frames.debug_entries = list(&frames.debug_parser(), &frames.bases);
        }
        Some(frames)
    }

    /// The entry of the last function that starts at or before `address`.
    fn entry_before(&self, address: u64) -> Option<EhFrameOffset> {
        let Some(index) = &self.index else {
            return listed_before(&self.entries, address);
        };
        let index = EhFrameHdr::new(index, NativeEndian).parse(&self.bases, 8).ok()?;
        let entry = index.table()?.lookup(address, &self.bases).ok()?.direct().ok()?;
        Some(EhFrameOffset(entry.checked_sub(self.section_address)? as usize))
    }

    fn parser(&self) -> EhFrame<Bytes<'_>> {
        let mut parser = EhFrame::new(self.section.as_deref().unwrap_or_default(), NativeEndian);
        if cfg!(target_arch = "aarch64") {
            parser.set_vendor(gimli::Vendor::AArch64);
        }
        parser
    }

    fn debug_parser(&self) -> DebugFrame<Bytes<'_>> {
        let mut parser = DebugFrame::new(&self.debug_section, NativeEndian);
        if cfg!(target_arch = "aarch64") {
            parser.set_vendor(gimli::Vendor::AArch64);
        }
        parser
    }

    /// The address that the file's own tables use for an offset in it.
    pub fn address_of(&self, offset: u64) -> u64 {
        let segment = self.segments.iter().find(|(offsets, _)| offsets.contains(&offset));
        segment.map_or(offset, |(offsets, address)| address.wrapping_add(offset - offsets.start))
    }

    pub fn rule(&self, address: u64, context: &mut UnwindContext<usize>) -> Option<UnwindRule> {
        if self.stubs.contains(&address) {
            let frame_address =
                CfaRule::RegisterAndOffset { register: gimli::Register(SP as u16), offset: 0 };
            return Some(UnwindRule {
                function: address,
                is_signal_frame: false,
                is_from_debug_section: false,
                frame_address,
                saved: Vec::new(),
                return_register: LINK,
                is_outermost: false,
            });
        }
        let usual = self
            .entry_before(address)
            .and_then(|entry| self.rule_in(&self.parser(), entry, address, context));
        usual.or_else(|| {
            let entry = listed_before(&self.debug_entries, address)?;
            let rule = self.rule_in(&self.debug_parser(), entry, address, context)?;
            Some(UnwindRule { is_from_debug_section: true, ..rule })
        })
    }

    fn rule_in<'a, S: UnwindSection<Bytes<'a>>>(
        &self,
        parser: &S,
        entry: S::Offset,
        address: u64,
        context: &mut UnwindContext<usize>,
    ) -> Option<UnwindRule> {
        let entry = parser.fde_from_offset(&self.bases, entry, S::cie_from_offset).ok()?;
        let row = entry.unwind_info_for_address(parser, &self.bases, context, address).ok()?;
        let saved: Vec<_> =
            row.registers().map(|(register, rule)| (register.0.into(), rule.clone())).collect();
        let return_register = entry.cie().return_address_register().0.into();
        Some(UnwindRule {
            function: entry.initial_address(),
            is_signal_frame: entry.is_signal_trampoline(),
            is_from_debug_section: false,
            frame_address: row.cfa().clone(),
            is_outermost: saved.contains(&(return_register, RegisterRule::Undefined)),
            saved,
            return_register,
        })
    }

    /// The caller's registers.
    #[inline]
    pub fn apply(
        &self,
        rule: &UnwindRule,
        own: &mut Registers,
        stack: &mut StackReader,
    ) -> Option<Registers> {
        let frame = match &rule.frame_address {
            CfaRule::RegisterAndOffset { register, offset } => {
                own.get(register.0.into(), stack)?.wrapping_add_signed(*offset)
            }
            CfaRule::Expression(expression) => self.evaluate(rule, expression, None, own, stack)?,
        };
        let mut caller = own.with(SP, Some(frame));
        for &(number, ref how) in &rule.saved {
            match how {
                RegisterRule::SameValue => {}
                // A compiler may describe a register as saved even after it has been popped. That slot is below the
                // stack pointer and was not copied, so the register keeps its value.
                RegisterRule::Offset(offset) if Some(frame.wrapping_add_signed(*offset)) < own.value(SP) => {}
                RegisterRule::Offset(offset) => {
                    caller.set_saved_at(number, frame.wrapping_add_signed(*offset))
                }
                RegisterRule::ValOffset(offset) => {
                    caller.set(number, Some(frame.wrapping_add_signed(*offset)))
                }
                RegisterRule::Register(other) => caller.set(number, own.get(other.0.into(), stack)),
                RegisterRule::Expression(place) => {
                    match self.evaluate(rule, place, Some(frame), own, stack) {
                        Some(address) => caller.set_saved_at(number, address),
                        None => caller.set(number, None),
                    }
                }
                RegisterRule::ValExpression(value) => {
                    caller.set(number, self.evaluate(rule, value, Some(frame), own, stack))
                }
                _ => caller.set(number, None),
            }
        }
        let (sp, pc) = (caller.get(SP, stack), caller.get(rule.return_register, stack));
        caller.set(SP, sp);
        caller.set(PC, pc);
        Some(caller)
    }

    fn evaluate(
        &self,
        rule: &UnwindRule,
        expression: &UnwindExpression<usize>,
        frame: Option<u64>,
        own: &mut Registers,
        stack: &mut StackReader,
    ) -> Option<u64> {
        let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
        let code = if rule.is_from_debug_section {
            expression.get(&self.debug_parser())
        } else {
            expression.get(&self.parser())
        };
        let mut evaluation = code.ok()?.evaluation(encoding);
        evaluation.set_max_iterations(MAX_OPERATIONS);
        if let Some(frame) = frame {
            evaluation.set_initial_value(frame);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(gimli::Value::Generic(own.get(register.0.into(), stack)?))
                }
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(gimli::Value::Generic(stack.read(address)?))
                }
                _ => return None,
            };
        }
    }
}
