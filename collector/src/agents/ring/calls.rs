//! Writes a ring's calls, with their stacks, whether they have returned or are still in progress.

use super::state::{BlockedCall, Ring, track};
use crate::agents::context::Context;
use crate::kernel::Task;
use crate::modules::AddressSpaceHistory;
use crate::procfs;
use crate::registers::Registers;
use crate::stacks::{InterpreterFrame, StackCapture, StackEvent};
use std::sync::Arc;
use trace_format::{Arg, Kind, Nanos, StackId};
use trace_ringbuf::{CallStart, Corrupt, STACK_WORDS, Site, Ticks};
use trace_vocabulary::Api;

/// How the agent gave a call's stack.
#[derive(Clone, Copy)]
pub enum CallStack<'w> {
    Copy(Site, &'w [u64]),
    Known(u32),
    /// Only one frame.
    Address(u64),
}

impl Ring {
    /// Writes a call that has a record in the ring, with the Python stack that was sent for it, if one was.
    #[inline]
    pub(super) fn write_returned_call(
        &mut self,
        call: CallStart,
        end: (Nanos, bool),
        stack: Option<CallStack>,
        now: Ticks,
        context: &mut Context,
    ) -> Result<(), Corrupt> {
        let (python, catalog, mut frames) = (&mut self.thread.python, &context.sink.catalog, Vec::new());
        match stack {
            _ if python.call.take() != Some(call) => {}
            Some(_) => frames = python.frames(catalog),
            None => self.args.push(Arg::stack(python.id(catalog))),
        }
        self.write_call(call, end, stack.map(|stack| (stack, &*frames)), now, context)?;
        self.thread.details.forget(call);
        Ok(())
    }

    /// The event is `open` when the call had not returned by `end`.
    #[inline]
    fn write_call(
        &mut self,
        call: CallStart,
        end: (Nanos, bool),
        mut stack: Option<(CallStack, &[InterpreterFrame])>,
        now: Ticks,
        context: &mut Context,
    ) -> Result<(), Corrupt> {
        let before = self.args.len();
        if !self.thread.details.is_empty() {
            let start = context.sink.clock.of_ticks(call.at().near(now));
            let address = self.thread.details.describe(call, start, context, &mut self.args);
            stack = address.map(|address| (CallStack::Address(address), &[][..])).or(stack);
        }
        let written = self.write_described_call(call, end, stack, now, context);
        self.args.truncate(before);
        written
    }

    /// Its arguments are in `self.args`.
    #[inline]
    pub(super) fn write_described_call(
        &mut self,
        call: CallStart,
        (end, open): (Nanos, bool),
        stack: Option<(CallStack, &[InterpreterFrame])>,
        now: Ticks,
        context: &mut Context,
    ) -> Result<(), Corrupt> {
        let (label, api) =
            context.call_label(call.call()).ok_or(Corrupt("a call is of no known function"))?;
        let (sink, owner) = (&mut context.sink, self.thread.owner);
        let track = track(&mut self.thread.calls[api as usize], || {
            // Other threads record some of this one's OpenMP calls.
            if api == Api::OpenMp {
                return self.agent.state().correlator.track(owner, Kind::CALL, api, sink);
            }
            sink.catalog.add_track(owner, Kind::CALL, api.into(), "")
        });
        let start = sink.clock.of_ticks(call.at().near(now));
        match stack {
            Some(stack) => self.write_with_stack(
                StackEvent { track, label, start, end: Some(end), open },
                stack,
                context,
            )?,
            None => sink.span(track, label, start, end, open, &self.args),
        }
        context.sink.tally.api[api as usize] += 1;
        self.last_call = Some(call);
        Ok(())
    }

    fn write_with_stack(
        &mut self,
        event: StackEvent,
        (stack, interpreter): (CallStack, &[InterpreterFrame]),
        context: &mut Context,
    ) -> Result<(), Corrupt> {
        let (agent, Context { sink, stacks, .. }) = (&*self.agent, context);
        let Some(resolver) = stacks else {
            event.write(None, &self.args, sink);
            return Ok(());
        };
        let spaces: &Arc<AddressSpaceHistory> = self.spaces.get_or_insert_with(|| agent.maps.latest());
        let (version, maps) = (spaces.at(event.start).version, (&**spaces, &agent.maps));
        // The same native frames may have other Python frames next time.
        let reusable = |stack| if interpreter.is_empty() { stack } else { StackId::NONE };
        match stack {
            CallStack::Address(address) => {
                resolver.add(
                    event,
                    &self.args,
                    StackCapture { chain: &[address], ..StackCapture::default() },
                    maps,
                    sink,
                );
            }
            CallStack::Copy(site, words) => {
                let registers = Registers::of_site(site);
                let capture =
                    StackCapture { registers: Some(&registers), stack: words, interpreter, chain: &[] };
                if let Some(resolved) = resolver.add(event, &self.args, capture, maps, sink)
                    && let Some(words) = resolved.words_for_agent
                {
                    agent.call_stacks().add(
                        &agent.memory.arena(),
                        site,
                        words,
                        reusable(resolved.stack),
                        version,
                    );
                }
            }
            CallStack::Known(id) => {
                let mut call_stacks = agent.call_stacks();
                let known = call_stacks.get(id)?;
                if known.version == version
                    && reusable(known.stack) != StackId::NONE
                    && resolver.is_settled(event.start)
                {
                    let stack = known.stack;
                    drop(call_stacks);
                    event.write(Some(stack), &self.args, sink);
                    return Ok(());
                }
                known.rebuild(&mut self.rebuilt_stack);
                let registers = Registers::of_site(known.site);
                let capture = StackCapture {
                    registers: Some(&registers),
                    stack: &self.rebuilt_stack,
                    interpreter,
                    chain: &[],
                };
                if let Some(resolved) = resolver.add(event, &self.args, capture, maps, sink) {
                    (known.stack, known.version) = (reusable(resolved.stack), version);
                }
            }
        }
        Ok(())
    }

    /// Copies the stack of a call that has been in progress since `before`, in case the process dies in it.
    pub fn copy_blocked_stack(
        &mut self,
        before: Nanos,
        room: &mut Vec<u64>,
        python_frames: &dyn Fn(Task) -> Vec<InterpreterFrame>,
        context: &mut Context,
    ) {
        let arena = self.agent.memory.arena();
        let innermost = || self.consumer.calls(&arena).last().map(CallStart);
        let call = innermost();
        self.blocked.take_if(|blocked| Some(blocked.call) != call);
        let Some(call) = call.filter(|_| self.blocked.is_none()) else { return };
        let (Some(site), clock) = (self.consumer.site(&arena, call), &mut context.sink.clock) else { return };
        if clock.of_ticks(call.at().near(clock.ticks())) <= before {
            let words = procfs::memory(self.agent.threads.pid, site.sp, STACK_WORDS, room);
            let python = python_frames(Task {
                pid: self.agent.threads.pid,
                tid: self.agent.threads.outer_tid(self.thread.tid),
            });
            self.blocked = (!words.is_empty() && innermost() == Some(call)).then_some(BlockedCall {
                call,
                site,
                words,
                python,
            });
        }
    }

    /// Writes the calls that are in progress, and that `is_wanted`, as open at `at`.
    pub(super) fn write_open_calls(
        &mut self,
        at: Nanos,
        context: &mut Context,
        is_wanted: impl Fn(CallStart, Nanos) -> bool,
    ) {
        if self.is_quarantined {
            return;
        }
        let (now, blocked, last_call) = (context.sink.clock.ticks(), self.blocked.take(), self.last_call);
        let _ = self.write_polls(None, context);
        let calls: Vec<_> = self.consumer.calls(&self.agent.memory.arena()).map(CallStart).collect();
        self.spaces = None;
        for call in calls {
            if is_wanted(call, context.sink.clock.of_ticks(call.at().near(now))) {
                let blocked = blocked.as_ref().filter(|blocked| blocked.call == call);
                let stack =
                    blocked.map(|blocked| (CallStack::Copy(blocked.site, &blocked.words), &*blocked.python));
                let _ = self.write_call(call, (at, true), stack, now, context);
            }
        }
        (self.blocked, self.last_call) = (blocked, last_call);
    }
}
