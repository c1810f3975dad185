//! Turns what was captured of a thread into the instructions on its stack.

use super::frames::Rule;
use super::registers::{FP, IS_ARM, LINK, PC, Registers, SP, without_signature};
use super::space::AddressSpace;
use crate::symbols::Code;
use perf_event_open_sys::bindings as abi;
use rustc_hash::FxHashMap;
use trace_format::{ModuleId, limits};

/// The cache of rules starts again at this size.
const MOST_RULES: usize = 200_000;
/// Leaves room for the kernel's frames and a marker.
const MOST_FRAMES: usize = limits::STACK_DEPTH - 256;

#[derive(Default, Clone)]
pub struct Capture {
    /// What the kernel walked, leaf first, with its markers for where the addresses change to user space.
    pub chain: Vec<u64>,
    /// The user's registers, to unwind from.
    pub registers: Option<Box<Registers>>,
    /// From the stack pointer upwards.
    pub stack: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    /// The addresses are those of the module's own tables. `function` is `address` when its start is not known.
    Code {
        module: ModuleId,
        address: u64,
        function: u64,
    },
    Kernel(u64),
    /// In no mapping that we know of.
    Nowhere,
    /// Stands for callers that could not be found.
    Truncated,
}

#[derive(Default)]
pub struct Unwinder {
    /// By module and offset in its file.
    rules: FxHashMap<(ModuleId, u64), (Place, Option<Rule>)>,
    context: gimli::UnwindContext<usize>,
}

/// Python names each of its functions with a stub that calls back into the interpreter. On x86-64 that takes one word
/// of stack, and may keep no frame pointer.
fn past_trampoline(
    callee: &Code,
    own: &Registers,
    space: &AddressSpace,
    read: &impl Fn(u64) -> Option<u64>,
) -> Option<Registers> {
    let is_python = callee.path.file_name()?.to_str()?.contains("python");
    let (sp, fp) = (own.get(SP).filter(|_| is_python)?, own.get(FP));
    let caller = read(sp.wrapping_add(8))
        .filter(|&caller| space.find(caller).is_some_and(|(code, _)| code.id == callee.id));
    Some(
        own.with(PC, Some(caller?))
            .with(SP, Some(sp.wrapping_add(16)))
            .with(FP, if fp == Some(sp) { read(sp) } else { fp }),
    )
}

/// An Arm function with no tables may have made no frame yet, or ever, as in the vDSO. Its caller is then in the link
/// register alone. A link that is left over from a call of its own would lead back into its own module.
fn past_frameless_leaf(
    code: &Code,
    own: &Registers,
    space: &AddressSpace,
    read: &impl Fn(u64) -> Option<u64>,
) -> Option<Registers> {
    let link = without_signature(own.get(LINK)?);
    let saved = own.get(FP).and_then(|frame| read(frame.wrapping_add(8))).map(without_signature);
    (saved != Some(link) && space.find(link)?.0.id != code.id).then(|| own.with(PC, Some(link)))
}

impl Unwinder {
    fn look_up(&mut self, code: &Code, offset: u64) -> &(Place, Option<Rule>) {
        self.rules.entry((code.id, offset)).or_insert_with(|| {
            let address = code.frames().address_of(offset);
            let rule = code.frames().rule(address, &mut self.context);
            let function = rule.as_ref().map_or(address, |rule| rule.function);
            (Place::Code { module: code.id, address, function }, rule)
        })
    }

    /// Leaf first. Frames of the agent are left out, but for those in which a sample caught the thread.
    pub fn unwind(&mut self, capture: &Capture, space: &AddressSpace, is_sample: bool) -> Vec<Place> {
        if self.rules.len() > MOST_RULES {
            self.rules.clear();
        }
        let (mut places, mut in_leaf) = (Vec::with_capacity(32), is_sample);
        let mut add = |place, is_agent: bool| {
            in_leaf &= is_agent;
            places.extend((in_leaf || !is_agent).then_some(place));
        };
        let (mut in_kernel, mut is_return) = (false, false);
        for &address in &capture.chain {
            if address >= abi::PERF_CONTEXT_MAX {
                (in_kernel, is_return) = (address == abi::PERF_CONTEXT_KERNEL, false);
                continue;
            }
            // A return address may be in the next function, so we take one that is inside the call.
            let address = address.wrapping_sub(is_return.into());
            match space.find(address) {
                _ if in_kernel => add(Place::Kernel(address), false),
                Some((code, offset)) => add(self.look_up(code, offset).0, code.is_agent),
                // A frame pointer that was really something else. Nothing further up can be believed.
                None if is_return => break,
                None => add(Place::Nowhere, false),
            }
            is_return = true;
        }
        if capture.chain.iter().filter(|&&address| address < abi::PERF_CONTEXT_MAX).count()
            >= abi::PERF_MAX_STACK_DEPTH as usize
        {
            add(Place::Truncated, false);
        }
        if let Some(registers) = &capture.registers
            && self.walk(**registers, &capture.stack, space, &mut add).is_none()
        {
            add(Place::Truncated, false);
        }
        places
    }

    /// `None` unless it reaches the start of the thread.
    fn walk(
        &mut self,
        mut own: Registers,
        stack: &[u64],
        space: &AddressSpace,
        add: &mut impl FnMut(Place, bool),
    ) -> Option<()> {
        let bottom = own.get(SP)?;
        let read = |address: u64| {
            stack.get(address.checked_sub(bottom).filter(|at| at % 8 == 0)? as usize / 8).copied()
        };
        let (mut is_return, mut callee, mut by_pointer) = (false, None::<&Code>, false);
        for depth in 0..MOST_FRAMES {
            let address = without_signature(own.get(PC)?);
            let Some((code, offset)) = space.find(address.wrapping_sub(is_return.into())) else {
                if depth == 0 {
                    add(Place::Nowhere, false);
                }
                return (address == 0).then_some(());
            };
            let (place, rule) = self.look_up(code, offset);
            add(*place, code.is_agent);
            // An Arm function may keep its frame pointer at the bottom of its frame, so the stack pointer was a guess.
            if let Some(sp) =
                rule.as_ref().filter(|_| IS_ARM && by_pointer).and_then(|rule| rule.stack_pointer(&own))
            {
                own.set(SP, Some(sp));
            }
            // Arm's vDSO has no tables. It calls nothing outside itself, so a return into it is from a signal handler.
            let is_vdso = |code: &Code| code.path.as_os_str() == "[vdso]";
            let ends_signal = IS_ARM && is_return && is_vdso(code) && !callee.is_some_and(is_vdso);
            let caller = match rule {
                _ if ends_signal => Registers::of_arm_signal(own.get(SP)?, &read),
                Some(rule) if rule.is_outermost() => return Some(()),
                Some(rule) => code.frames().apply(rule, &own, &read)?,
                None => {
                    let special = match IS_ARM {
                        true => past_frameless_leaf(code, &own, space, &read).filter(|_| !is_return),
                        false => callee.and_then(|callee| past_trampoline(callee, &own, space, &read)),
                    };
                    match (special, own.get(FP)) {
                        (Some(caller), _) => caller,
                        (_, None) => return None,
                        (_, Some(0)) => return (depth > 0).then_some(()),
                        // Generated code and Go have no such tables, and do keep frame pointers.
                        (_, Some(frame)) => Registers::UNKNOWN
                            .with(FP, read(frame))
                            .with(PC, read(frame.wrapping_add(8)))
                            .with(SP, frame.checked_add(16)),
                    }
                }
            };
            // On Arm, a leaf may use no stack at all.
            if caller.get(SP) < own.get(SP) || (caller.get(SP), caller.get(PC)) == (own.get(SP), own.get(PC))
            {
                return None;
            }
            (callee, by_pointer) =
                (Some(&**code), rule.is_none() && !ends_signal && caller.get(SP) != own.get(SP));
            (own, is_return) =
                (caller, !ends_signal && !rule.as_ref().is_some_and(|rule| rule.is_signal_frame));
        }
        None
    }
}
