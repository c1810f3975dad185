//! Unwinds a thread's captured registers and stack into a list of frames.

use super::locations::{Locations, Marker};
use crate::modules::{AddressSpace, Loader, Module, NotReady, UnwindRule};
use crate::registers::{FP, IS_ARM, LINK, PC, Registers, SP, StackReader, without_signature};
use perf_event_open_sys::bindings as abi;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use trace_format::{LocationId, ModuleId, limits};

/// The cache of code addresses is cleared when it reaches this size.
const MAX_ADDRESSES: usize = 200_000;
/// Leaves room for the kernel's frames and a marker.
const MAX_FRAMES: usize = limits::STACK_DEPTH - 256;

#[derive(Clone, Copy)]
pub struct StackFrame {
    pub location: LocationId,
    /// Where the frame begins on the user's stack, or 0 when that is not known.
    pub sp: u64,
    /// It is a run of CPython's loop.
    pub is_interpreter_loop: bool,
}

impl StackFrame {
    pub fn at(location: LocationId, sp: u64) -> Self {
        Self { location, sp, is_interpreter_loop: false }
    }
}

/// The frames of one stack, leaf first. The agent's own frames are left out, unless a sample was taken inside the
/// agent. Then they are kept at the leaf, to show its overhead.
#[derive(Default)]
pub struct StackFrames {
    pub list: Vec<StackFrame>,
    /// It is a sample, and has had none but the agent's frames so far.
    pub keeps_agent_frames: bool,
    /// It came to an address where no code is known to be.
    pub hit_unmapped_address: bool,
    /// Some caller was found by a guess, and not from a table.
    pub has_guessed: bool,
    pub is_truncated: bool,
}

impl StackFrames {
    pub fn start(&mut self, is_sample: bool) {
        self.list.clear();
        *self =
            Self { list: std::mem::take(&mut self.list), keeps_agent_frames: is_sample, ..Self::default() };
    }

    #[inline]
    fn add(&mut self, location: LocationId, sp: u64, is_agent: bool) {
        self.keeps_agent_frames &= is_agent;
        if self.keeps_agent_frames || !is_agent {
            self.list.push(StackFrame::at(location, sp));
        }
    }
}

struct CodeAddress {
    location: LocationId,
    rule: Option<UnwindRule>,
    is_interpreter_loop: bool,
}

pub struct Unwinder {
    pub locations: Locations,
    pub loader: Loader,
    /// By module and offset in its file.
    addresses: FxHashMap<(ModuleId, u64), CodeAddress>,
    in_kernel: FxHashMap<u64, LocationId>,
    context: gimli::UnwindContext<usize>,
}

/// The module that holds an address, if it is mapped and ready.
fn module_at(space: &AddressSpace, address: u64) -> Result<Option<(&Arc<Module>, u64)>, NotReady> {
    space.find(address).map(|(file, offset)| Ok((file.module()?, offset))).transpose()
}

fn is_in(module: &Module, space: &AddressSpace, address: u64) -> Option<bool> {
    let (file, _) = space.find(address)?;
    Some(file.module().is_ok_and(|found| found.id() == module.id()))
}

/// With `-X perf`, Python runs each function through a generated trampoline that calls back into the interpreter. On
/// x86-64 the trampoline uses one word of stack, and may keep no frame pointer.
fn unwind_python_trampoline(
    callee: &Module,
    own: &mut Registers,
    space: &AddressSpace,
    stack: &mut StackReader,
) -> Option<Registers> {
    let is_python = callee.code.path.file_name()?.to_str()?.contains("python");
    let (sp, fp) = (own.value(SP).filter(|_| is_python)?, own.get(FP, stack));
    let caller =
        stack.read(sp.wrapping_add(8)).filter(|&caller| is_in(callee, space, caller) == Some(true))?;
    let fp = if fp == Some(sp) { stack.read(sp) } else { fp };
    Some(own.with(PC, Some(caller)).with(SP, Some(sp.wrapping_add(16))).with(FP, fp))
}

/// On Arm, a function with no unwind tables may not have pushed a frame record, as in the vDSO. Its return address is
/// then only in the link register. That register is ignored if it points into the same module, since it may be left
/// over from a call that the function made.
fn unwind_frameless_leaf(
    module: &Module,
    own: &mut Registers,
    space: &AddressSpace,
    stack: &mut StackReader,
) -> Option<Registers> {
    let link = without_signature(own.get(LINK, stack)?);
    let saved = own.get(FP, stack).and_then(|frame| stack.read(frame.wrapping_add(8))).map(without_signature);
    (saved != Some(link) && !is_in(module, space, link)?).then(|| own.with(PC, Some(link)))
}

impl Unwinder {
    pub fn new(locations: Locations, loader: Loader) -> Self {
        let (addresses, in_kernel, context) = Default::default();
        Self { locations, loader, addresses, in_kernel, context }
    }

    #[inline]
    fn address_info(&mut self, module: &Arc<Module>, offset: u64) -> Result<&CodeAddress, NotReady> {
        if self.addresses.len() > MAX_ADDRESSES {
            self.addresses.clear();
        }
        Ok(match self.addresses.entry((module.id(), offset)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let frames = self.loader.unwind_tables(module)?;
                let address = frames.address_of(offset);
                // If the parser panics on a table, only the stacks through this address are lost.
                let rule =
                    catch_unwind(AssertUnwindSafe(|| frames.rule(address, &mut self.context))).ok().flatten();
                let function = rule.as_ref().map_or(address, |rule| rule.function);
                place.insert(CodeAddress {
                    location: self.locations.in_module(module, address, function),
                    rule,
                    is_interpreter_loop: frames.interpreter_loop.contains(&address),
                })
            }
        })
    }

    /// Adds the frames that the kernel has walked.
    pub fn follow_chain(
        &mut self,
        chain: &[u64],
        space: &AddressSpace,
        frames: &mut StackFrames,
    ) -> Result<(), NotReady> {
        let (mut in_kernel, mut is_return) = (false, false);
        for &address in chain {
            if address >= abi::PERF_CONTEXT_MAX {
                (in_kernel, is_return) = (address == abi::PERF_CONTEXT_KERNEL, false);
                continue;
            }
            // A return address may be in the next function, so we take one that is inside the call.
            let address = address.wrapping_sub(is_return.into());
            if in_kernel {
                let location =
                    *self.in_kernel.entry(address).or_insert_with(|| self.locations.in_kernel(address));
                frames.add(location, 0, false);
            } else if let Some((module, offset)) = module_at(space, address)? {
                frames.add(self.address_info(module, offset)?.location, 0, module.is_agent);
            } else if is_return {
                // The frame pointer register held something else, so the rest of the chain is garbage.
                break;
            } else {
                frames.add(self.locations.marker(Marker::Unknown), 0, false);
            }
            is_return = true;
        }
        if chain.iter().filter(|&&address| address < abi::PERF_CONTEXT_MAX).count()
            >= abi::PERF_MAX_STACK_DEPTH as usize
        {
            frames.add(self.locations.marker(Marker::Truncated), 0, false);
        }
        Ok(())
    }

    /// Adds the frames of a copied stack, and a marker unless they reach the start of the thread.
    pub fn unwind(
        &mut self,
        registers: Registers,
        stack: &mut StackReader,
        space: &AddressSpace,
        frames: &mut StackFrames,
    ) -> Result<(), NotReady> {
        if !self.walk(registers, stack, space, frames)? {
            frames.is_truncated = true;
            let sp = frames.list.last().map_or(0, |outermost| outermost.sp);
            frames.add(self.locations.marker(Marker::Truncated), sp, false);
        }
        Ok(())
    }

    /// Adds frames until it can go no further. Returns whether it reached the thread's first function.
    fn walk(
        &mut self,
        mut own: Registers,
        stack: &mut StackReader,
        space: &AddressSpace,
        frames: &mut StackFrames,
    ) -> Result<bool, NotReady> {
        let (mut is_return, mut callee, mut by_pointer) = (false, None::<&Module>, false);
        for depth in 0..MAX_FRAMES {
            let (Some(pc), Some(sp)) = (own.value(PC), own.value(SP)) else { return Ok(false) };
            let address = without_signature(pc);
            let Some((module, offset)) = module_at(space, address.wrapping_sub(is_return.into()))? else {
                if depth == 0 {
                    frames.add(self.locations.marker(Marker::Unknown), sp, false);
                }
                // A return address of zero usually ends a stack. It counts as a guess, because a fiber may have none,
                // and the zero may then have been read from beyond its stack.
                (frames.hit_unmapped_address, frames.has_guessed) = (address != 0, true);
                return Ok(address == 0);
            };
            let tables = self.loader.unwind_tables(module)?;
            let CodeAddress { location, rule, is_interpreter_loop } = self.address_info(module, offset)?;
            frames.add(*location, sp, module.is_agent);
            if *is_interpreter_loop && let Some(frame) = frames.list.last_mut() {
                frame.is_interpreter_loop = true;
            }
            // An Arm function may keep its frame pointer at the bottom of its frame, so the stack pointer was a guess.
            if IS_ARM
                && by_pointer
                && let Some(sp) = rule.as_ref().and_then(|rule| rule.stack_pointer(&mut own, stack))
            {
                own.set(SP, Some(sp));
            }
            // Arm's vDSO has no tables. It calls nothing outside itself, so a return into it is from a signal handler.
            let ends_signal =
                IS_ARM && is_return && module.is_vdso && !callee.is_some_and(|callee| callee.is_vdso);
            frames.has_guessed |= rule.is_none();
            let caller = match rule {
                _ if ends_signal => Some(Registers::of_arm_signal(sp, stack)),
                Some(rule) if rule.is_outermost => return Ok(true),
                Some(rule) => tables.apply(rule, &mut own, stack),
                None => {
                    let special = if !IS_ARM {
                        callee.and_then(|callee| unwind_python_trampoline(callee, &mut own, space, stack))
                    } else if is_return {
                        None
                    } else {
                        unwind_frameless_leaf(module, &mut own, space, stack)
                    };
                    match (special, own.get(FP, stack)) {
                        (Some(caller), _) => Some(caller),
                        (None, Some(0)) => return Ok(depth > 0),
                        (None, frame) => frame.map(|frame| Registers::above_frame(frame, stack)),
                    }
                }
            };
            // On Arm, a leaf may use no stack at all.
            let is_further_up = |caller: &Registers| {
                caller.value(SP) > own.value(SP)
                    || (caller.value(SP) == own.value(SP) && caller.value(PC) != Some(pc))
            };
            let Some(caller) = caller.filter(is_further_up) else { return Ok(false) };
            by_pointer = rule.is_none() && !ends_signal && caller.value(SP) != own.value(SP);
            is_return = !ends_signal && !rule.as_ref().is_some_and(|rule| rule.is_signal_frame);
            (own, callee) = (caller, Some(&**module));
        }
        Ok(false)
    }
}
