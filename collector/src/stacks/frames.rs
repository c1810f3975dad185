//! A file's `.eh_frame`: where each function starts, and how to find its caller from any instruction.

use super::registers::{FP, IS_ARM, LINK, PC, Registers, SP};
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, EhFrameOffset, EndianSlice, EvaluationResult, NativeEndian,
    RegisterRule, UnwindContext, UnwindExpression, UnwindSection,
};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSegment, ReadCache};
use std::fs::File;
use std::ops::Range;

/// No real rule takes more steps, and a corrupt one may loop.
const MOST_OPERATIONS: u32 = 256;

#[derive(Default)]
pub struct CallFrames {
    /// Each loaded stretch of the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    /// The stubs through which it calls other files. On Arm they have no entries.
    stubs: Range<u64>,
    section: Vec<u8>,
    bases: BaseAddresses,
    /// Each function's address and its entry, by rising address.
    entries: Vec<(u64, EhFrameOffset)>,
}

/// How to get from the registers at one instruction to those of its caller.
pub struct Rule {
    /// The address of the function that it is in.
    pub function: u64,
    /// Its caller did not call it, but was interrupted.
    pub is_signal_frame: bool,
    frame_address: CfaRule<usize>,
    saved: Vec<(usize, RegisterRule<usize>)>,
    return_register: usize,
}

impl Rule {
    /// Whether it is where a thread begins.
    pub fn is_outermost(&self) -> bool {
        self.saved.contains(&(self.return_register, RegisterRule::Undefined))
    }

    /// The stack pointer, given that the frame pointer points to where this function saved its caller's.
    pub fn stack_pointer(&self, own: &Registers) -> Option<u64> {
        match (&self.frame_address, self.saved.iter().find(|(number, _)| *number == FP)?) {
            (CfaRule::RegisterAndOffset { register, offset }, (_, RegisterRule::Offset(saved)))
                if usize::from(register.0) == SP =>
            {
                Some(own.get(FP)?.wrapping_add_signed(saved.wrapping_add(*offset).wrapping_neg()))
            }
            _ => None,
        }
    }
}

impl CallFrames {
    pub fn read(file: File) -> Option<Self> {
        let data = ReadCache::new(file);
        let elf = ElfFile64::<object::Endianness, _>::parse(&data).ok()?;
        let segments = elf.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            (offset..offset.saturating_add(size), segment.address())
        });
        let mut frames = Self { segments: segments.collect(), ..Self::default() };
        if let Some(stubs) = elf.section_by_name(".plt").filter(|_| IS_ARM) {
            frames.stubs = stubs.address()..stubs.address().saturating_add(stubs.size());
        }
        if let Some(section) = elf.section_by_name(".eh_frame") {
            frames.section = section.data().unwrap_or_default().into();
            frames.bases = BaseAddresses::default().set_eh_frame(section.address());
            frames.entries = frames.list();
        }
        Some(frames)
    }

    fn parser(&self) -> EhFrame<EndianSlice<'_, NativeEndian>> {
        let mut parser = EhFrame::new(&self.section, NativeEndian);
        if cfg!(target_arch = "aarch64") {
            parser.set_vendor(gimli::Vendor::AArch64);
        }
        parser
    }

    fn list(&self) -> Vec<(u64, EhFrameOffset)> {
        let (parser, mut entries) = (self.parser(), Vec::new());
        let mut all = parser.entries(&self.bases);
        while let Ok(Some(entry)) = all.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(EhFrame::cie_from_offset)
            {
                entries.push((entry.initial_address(), EhFrameOffset(entry.offset())));
            }
        }
        entries.sort_unstable_by_key(|&(address, _)| address);
        entries
    }

    /// The address that the file's own tables use for an offset in it.
    pub fn address_of(&self, offset: u64) -> u64 {
        let segment = self.segments.iter().find(|(offsets, _)| offsets.contains(&offset));
        segment.map_or(offset, |(offsets, address)| address.wrapping_add(offset - offsets.start))
    }

    pub fn rule(&self, address: u64, context: &mut UnwindContext<usize>) -> Option<Rule> {
        if self.stubs.contains(&address) {
            let frame_address =
                CfaRule::RegisterAndOffset { register: gimli::Register(SP as u16), offset: 0 };
            return Some(Rule {
                function: address,
                is_signal_frame: false,
                frame_address,
                saved: Vec::new(),
                return_register: LINK,
            });
        }
        let &(function, offset) =
            self.entries[..self.entries.partition_point(|entry| entry.0 <= address)].last()?;
        let parser = self.parser();
        let entry = parser.fde_from_offset(&self.bases, offset, EhFrame::cie_from_offset).ok()?;
        let row = entry.unwind_info_for_address(&parser, &self.bases, context, address).ok()?;
        Some(Rule {
            function,
            is_signal_frame: entry.is_signal_trampoline(),
            frame_address: row.cfa().clone(),
            saved: row.registers().map(|(register, rule)| (register.0.into(), rule.clone())).collect(),
            return_register: entry.cie().return_address_register().0.into(),
        })
    }

    /// The caller's registers. `read` gives a word of the stack.
    pub fn apply(
        &self,
        rule: &Rule,
        own: &Registers,
        read: &impl Fn(u64) -> Option<u64>,
    ) -> Option<Registers> {
        let frame = match &rule.frame_address {
            CfaRule::RegisterAndOffset { register, offset } => {
                own.get(register.0.into())?.wrapping_add_signed(*offset)
            }
            CfaRule::Expression(expression) => self.evaluate(expression, None, own, read)?,
        };
        let mut caller = own.with(SP, Some(frame));
        for (number, how) in &rule.saved {
            let value = match how {
                RegisterRule::SameValue => continue,
                // Compilers go on describing a register as saved after popping it, and that part is not copied.
                RegisterRule::Offset(offset) if Some(frame.wrapping_add_signed(*offset)) < own.get(SP) => {
                    continue;
                }
                RegisterRule::Offset(offset) => read(frame.wrapping_add_signed(*offset)),
                RegisterRule::ValOffset(offset) => Some(frame.wrapping_add_signed(*offset)),
                RegisterRule::Register(other) => own.get(other.0.into()),
                RegisterRule::Expression(place) => {
                    self.evaluate(place, Some(frame), own, read).and_then(read)
                }
                RegisterRule::ValExpression(value) => self.evaluate(value, Some(frame), own, read),
                _ => None,
            };
            caller.set(*number, value);
        }
        Some(caller.with(PC, caller.get(rule.return_register)))
    }

    fn evaluate(
        &self,
        expression: &UnwindExpression<usize>,
        frame: Option<u64>,
        own: &Registers,
        read: &impl Fn(u64) -> Option<u64>,
    ) -> Option<u64> {
        let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
        let mut evaluation = expression.get(&self.parser()).ok()?.evaluation(encoding);
        evaluation.set_max_iterations(MOST_OPERATIONS);
        frame.inspect(|&frame| evaluation.set_initial_value(frame));
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(gimli::Value::Generic(own.get(register.0.into())?))
                }
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(gimli::Value::Generic(read(address)?))
                }
                _ => return None,
            };
        }
    }
}
