//! The kernel's perf records, laid out as `perf_event.h` says.

use super::events::Event;
use crate::procfs::Mapped;
use crate::stacks::Capture;
use crate::stacks::registers::{PC, PERF_ORDER, Registers};
use perf_event_open_sys::bindings as abi;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

pub const IDENTITY: u32 = abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_CPU;
/// The bits of a tracepoint's flags that put it in a hard or a soft interrupt.
const IN_INTERRUPT: u8 = 0x08 | 0x10;
/// The pid, tid, time and CPU, which begin a sample and end every other record.
const IDENTITY_BYTES: usize = 24;

#[derive(Clone, Copy)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    Blocked,
    /// Woken, and not yet running.
    Runnable,
    Preempted,
}

pub enum Happening {
    Sample {
        task: Task,
        cpu: u32,
        capture: Capture,
    },
    /// `by` is `None` for an interrupt.
    Wake {
        tid: u32,
        by: Option<Task>,
    },
    Switch {
        task: Task,
        cpu: u32,
        to: State,
    },
    Fork {
        task: Task,
        parent: Task,
    },
    Exit {
        task: Task,
    },
    Name {
        task: Task,
        name: String,
        cpu: u32,
        is_exec: bool,
    },
    Map {
        pid: u32,
        mapped: Mapped,
    },
    /// A buffer filled up, and records may be missing from now until the next `Drained`.
    Full,
    Drained,
    /// The kernel left out at least one sample, to bound the time that it spends on them.
    Throttled,
    Lost {
        count: u64,
    },
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn u32(&mut self) -> Option<u32> {
        self.take().map(u32::from_ne_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.take().map(u64::from_ne_bytes)
    }

    fn task(&mut self) -> Option<Task> {
        Some(Task { pid: self.u32()?, tid: self.u32()? })
    }

    fn words(&mut self, count: u64) -> Option<impl ExactSizeIterator<Item = u64>> {
        let bytes = self.0.split_off(..(count as usize).checked_mul(8)?)?;
        Some(bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)))
    }

    /// The call chain and, if they were asked for and the thread has any, its registers and stack.
    fn capture(&mut self) -> Option<Capture> {
        let count = self.u64()?;
        let mut capture = Capture { chain: self.words(count)?.collect(), ..Capture::default() };
        let Some(kind @ 1..) = self.u64() else { return Some(capture) };
        let registers = Registers::of_perf(self.words(PERF_ORDER.len() as u64)?);
        if kind != u64::from(abi::PERF_SAMPLE_REGS_ABI_64) {
            capture.chain.extend([abi::PERF_CONTEXT_USER, registers.get(PC)?]);
            return Some(capture);
        }
        let room = self.u64()?;
        let mut stack = Fields(self.0.split_off(..room as usize)?);
        capture.stack = stack.words(self.u64().unwrap_or(0).min(room) / 8)?.collect();
        Some(Capture { registers: Some(Box::new(registers)), ..capture })
    }

    fn text(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

/// One record of `event`, with its time.
pub fn parse(record: &[u8], event: &Event) -> Option<(u64, Happening)> {
    let (&[a, b, c, d, e, f, _, _], body) = record.split_first_chunk()?;
    let (kind, misc) = (u32::from_ne_bytes([a, b, c, d]), u32::from(u16::from_ne_bytes([e, f])));
    let (identity, own) = if kind == abi::PERF_RECORD_SAMPLE {
        body.split_at_checked(IDENTITY_BYTES)?
    } else {
        let (own, identity) = body.split_at_checked(body.len().checked_sub(IDENTITY_BYTES)?)?;
        (identity, own)
    };
    let (mut identity, mut fields) = (Fields(identity), Fields(own));
    let (task, time, cpu) = (identity.task()?, identity.u64()?, identity.u32()?);
    let happening = match kind {
        abi::PERF_RECORD_SAMPLE => match event {
            Event::Main { .. } => Happening::Sample { task, cpu, capture: fields.capture()? },
            Event::Wakeups(tracepoint) => {
                let raw = fields.0.get(4..)?;
                let by = (raw.get(tracepoint.flags_at)? & IN_INTERRUPT == 0).then_some(task);
                Happening::Wake { tid: Fields(raw.get(tracepoint.tid_at..)?).u32()?, by }
            }
        },
        abi::PERF_RECORD_SWITCH | abi::PERF_RECORD_SWITCH_CPU_WIDE => {
            let to = match (
                misc & abi::PERF_RECORD_MISC_SWITCH_OUT,
                misc & abi::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
            ) {
                (0, _) => State::Running,
                (_, 0) => State::Blocked,
                _ => State::Preempted,
            };
            Happening::Switch { task, cpu, to }
        }
        abi::PERF_RECORD_FORK | abi::PERF_RECORD_EXIT => {
            let [pid, parent_pid, tid, parent_tid] =
                [fields.u32()?, fields.u32()?, fields.u32()?, fields.u32()?];
            let (task, parent) = (Task { pid, tid }, Task { pid: parent_pid, tid: parent_tid });
            if kind == abi::PERF_RECORD_FORK {
                Happening::Fork { task, parent }
            } else {
                Happening::Exit { task }
            }
        }
        abi::PERF_RECORD_COMM => Happening::Name {
            task: fields.task()?,
            cpu,
            name: String::from_utf8_lossy(fields.text()).into(),
            is_exec: misc & abi::PERF_RECORD_MISC_COMM_EXEC != 0,
        },
        abi::PERF_RECORD_MMAP2 => {
            let (pid, start, length, offset) =
                (fields.task()?.pid, fields.u64()?, fields.u64()?, fields.u64()?);
            let (_device, inode, _generation, _protection_and_flags) =
                (fields.u64()?, fields.u64()?, fields.u64()?, fields.u64()?);
            let path = OsStr::from_bytes(fields.text()).into();
            Happening::Map {
                pid,
                mapped: Mapped { addresses: start..start.checked_add(length)?, offset, inode, path },
            }
        }
        abi::PERF_RECORD_THROTTLE => Happening::Throttled,
        abi::PERF_RECORD_LOST => Happening::Lost { count: fields.u64().and_then(|_id| fields.u64())? },
        _ => return None,
    };
    Some((time, happening))
}
