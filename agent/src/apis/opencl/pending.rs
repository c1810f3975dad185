//! Commands that have been launched and not yet reported.
//!
//! Their events are polled from the program's own calls: after each wait, when a queue's list grows, and at
//! exit. Event callbacks would be simpler, but a driver may run them on a new thread, and late enough to
//! miss a program that exits straight after its wait.
//!
//! The driver is never called with the lock held, since it may call back into the program.

use super::driver::Driver;
use super::generated::*;
use super::in_callback;
use super::queues::Queue;
use crate::gpu::{self, Finished, Launch, Times};
use crate::hook::Invocation;
use crate::link::PerProcess;
use crate::{clock, link, sys};
use std::collections::BTreeMap;
use std::sync::{Arc, Once};
use trace_ringbuf::{Args, Ticks, Value, Work};
use trace_vocabulary::{Api, ArgKey, CopyDirection, LossCause};

const REFERENCE_COUNTS: [u32; 4] = [
    CL_CONTEXT_REFERENCE_COUNT,
    CL_MEM_REFERENCE_COUNT,
    CL_PROGRAM_REFERENCE_COUNT,
    CL_KERNEL_REFERENCE_COUNT,
];
/// A program that never waits has its finished commands collected once there are this many.
const BATCH: usize = 32;

/// One reference to an event, which is ours.
pub struct Event {
    pub handle: usize,
    pub driver: &'static Driver,
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: we hold a reference.
        unsafe { (self.driver.release_event)(self.handle) };
    }
}

pub struct Details {
    pub name: &'static [u8],
    pub direction: Option<CopyDirection>,
    pub bytes: Option<u64>,
    pub global: Option<[u64; 3]>,
    pub local: Option<[u64; 3]>,
}

pub struct Pending {
    pub event: Event,
    pub queue: Arc<Queue>,
    pub launch: Launch,
    pub work: Work,
    pub details: Details,
}

/// A queue's id, and a correlation id, which rises with each launch.
type CommandKey = (u64, u64);

#[derive(Default)]
struct Table {
    commands: BTreeMap<CommandKey, Arc<Pending>>,
    by_event: BTreeMap<usize, CommandKey>,
    /// How many commands there may be before the next sweep.
    sweep_at: usize,
    last_launch: u64,
}

static TABLE: PerProcess<Table> = PerProcess::new();

impl Pending {
    fn key(&self) -> CommandKey {
        (self.queue.id, self.launch.correlation)
    }

    /// False when it is still running. `by` is a moment by which it is known to have finished, if there is one.
    fn report_if_finished(&self, by: Option<Ticks>) -> bool {
        let Event { handle, driver } = self.event;
        // SAFETY: we hold a reference to the event.
        let (status, times) = unsafe {
            let status = driver.event.number(handle, CL_EVENT_COMMAND_EXECUTION_STATUS).unwrap_or(-1);
            if status > 0 {
                return false;
            }
            let stamps = [CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END];
            (status, stamps.map(|stamp| driver.profiling.number::<u64>(handle, stamp)))
        };
        let seen = by.unwrap_or_else(clock::now);
        // Reported under the lock, so that a thread whose wait returns meanwhile cannot exit before it is.
        let mut table = TABLE.lock();
        if table.commands.remove(&self.key()).is_none() {
            return true;
        }
        table.by_event.remove(&handle);
        match times {
            [Some(queued), Some(start), Some(end)] if status == 0 && start != 0 && start <= end => {
                self.report(
                    Times { queued: if queued == 0 { start } else { queued.min(start) }, start, end },
                    seen,
                );
            }
            _ => link::count_lost(LossCause::Driver, Api::OpenCl, 1),
        }
        gpu::add_in_flight(Api::OpenCl, -1);
        true
    }

    fn report(&self, times: Times, seen: Ticks) {
        let Details { name, direction, bytes, global, local } = self.details;
        let mut buffer = [0; 24];
        let mut args = self.launch.args(&mut buffer);
        if let Some(bytes) = bytes {
            args.put(ArgKey::Bytes, Value::Unsigned(bytes));
        }
        if let Some(direction) = direction {
            args.put(ArgKey::Direction, Value::Text(direction.name().as_bytes()));
        }
        args.put_list(ArgKey::GlobalSize, global.into_iter().flatten());
        args.put_list(ArgKey::LocalSize, local.into_iter().flatten());
        self.launch.report(Finished {
            queue: self.queue.description(),
            work: self.work,
            name,
            times,
            seen,
            args: args.finish(),
        });
    }
}

/// Reports those that have finished among the commands from `first` to `last`.
fn report_finished(mut first: CommandKey, last: CommandKey, by: Option<Ticks>) {
    while first <= last && in_callback::current().is_none() {
        let Some(command) =
            TABLE.lock().commands.range(first..=last).next().map(|(_, command)| command.clone())
        else {
            return;
        };
        let (queue, correlation) = command.key();
        // Nothing behind an unfinished command of an in-order queue is finished.
        first = if command.report_if_finished(by) || !command.queue.in_order {
            (queue, correlation + 1)
        } else {
            (queue + 1, 0)
        };
    }
}

/// Reports every command that has finished.
pub fn sweep() {
    report_finished((0, 0), (u64::MAX, 0), None);
    let mut table = TABLE.lock();
    table.sweep_at = BATCH.max(2 * table.commands.len());
}

/// A wait may have seen the end of commands on other queues too. With many pending, looking at them all
/// after each wait would take quadratic time.
fn sweep_after_wait() {
    if TABLE.lock().commands.len() <= BATCH {
        sweep();
    }
}

/// Reports a command that had finished by `by`, and all that must have finished before it.
fn report_up_to(event: usize, by: Ticks) {
    let command = {
        let table = TABLE.lock();
        table.by_event.get(&event).and_then(|key| table.commands.get(key)).cloned()
    };
    if let Some(command) = command {
        let last = command.key();
        report_finished(if command.queue.in_order { (last.0, 0) } else { last }, last, Some(by));
    }
}

/// Takes a command that has just been launched. It is `finished` when its call waited for it.
pub fn add(command: Pending, finished: bool) {
    static AT_EXIT: Once = Once::new();
    extern "C" fn at_exit() {
        // A signal handler may have called `exit` while this very thread held the lock.
        if TABLE.lock_within(10_000).is_some() {
            sweep();
        }
    }
    // Registered after the driver's own handlers, so it runs before them.
    AT_EXIT.call_once(|| _ = sys::atexit(at_exit));
    gpu::add_in_flight(Api::OpenCl, 1);
    let (event, returned) = (command.event.handle, command.launch.returned);
    let is_time_to_sweep = {
        let mut table = TABLE.lock();
        table.last_launch = table.last_launch.max(command.launch.correlation);
        table.by_event.insert(event, command.key());
        table.commands.insert(command.key(), Arc::new(command));
        table.commands.len() >= table.sweep_at
    };
    if finished {
        report_up_to(event, returned);
        sweep_after_wait();
    } else if is_time_to_sweep {
        sweep();
    }
}

pub unsafe fn finish(call: &mut Invocation) -> usize {
    let last_launch = TABLE.lock().last_launch;
    // SAFETY: the arguments are unchanged.
    let returned = unsafe { call.timed() };
    let (end, result) = (returned.end, returned.record(Args::default()));
    if let Some(queue) = super::queues::find(call.args[0]).filter(|_| result as i32 == 0) {
        report_finished((queue.id, 0), (queue.id, last_launch), Some(end));
    }
    sweep_after_wait();
    result
}

pub unsafe fn wait_for_events(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged.
    let returned = unsafe { call.timed() };
    let (end, result) = (returned.end, returned.record(Args::default()));
    if result as i32 == 0 && call.args[1] != 0 {
        // SAFETY: the driver has just read the same list.
        let events =
            unsafe { std::slice::from_raw_parts(call.args[1] as *const usize, call.args[0] as u32 as usize) };
        events.iter().for_each(|&event| report_up_to(event, end));
    }
    sweep_after_wait();
    result
}

pub unsafe fn get_event_info(call: &mut Invocation) -> usize {
    let [event, what, _, out, ..] = call.args;
    // Held across the call, so that our reference cannot go between the driver's count and ours.
    let mut held = None;
    if what as u32 == CL_EVENT_REFERENCE_COUNT {
        let table = TABLE.lock();
        held = table.by_event.get(&event).and_then(|key| table.commands.get(key)).cloned();
    }
    // SAFETY: the arguments are unchanged. After success, either of these queries has written 32 bits.
    unsafe {
        let returned = call.timed();
        let (end, result, out) = (returned.end, returned.record(Args::default()), out as *mut i32);
        match what as u32 {
            _ if result as i32 != 0 || out.is_null() => {}
            CL_EVENT_REFERENCE_COUNT if held.is_some() => out.write_unaligned(out.read_unaligned() - 1),
            CL_EVENT_COMMAND_EXECUTION_STATUS if out.read_unaligned() == 0 => report_up_to(event, end),
            _ => {}
        }
        result
    }
}

/// An event can hold references to other objects, so ours go before the program counts those.
pub unsafe fn get_object_info(call: &mut Invocation) -> usize {
    if REFERENCE_COUNTS.contains(&(call.args[1] as u32)) {
        sweep();
    }
    // SAFETY: the arguments are unchanged.
    unsafe { call.recorded() }
}

/// Our events must not keep a queue or a context alive.
pub unsafe fn release(call: &mut Invocation) -> usize {
    sweep();
    // SAFETY: the arguments are unchanged.
    unsafe { call.recorded() }
}
