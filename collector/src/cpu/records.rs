//! The kernel's perf records, laid out as `perf_event.h` says.

use super::maps::Mapped;
use perf_event_open_sys::bindings as abi;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

pub const SAMPLE_TYPE: u64 =
    (abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_CPU | abi::PERF_SAMPLE_CALLCHAIN) as u64;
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
    Preempted,
}

pub enum Happening {
    /// The addresses are leaf first, with the kernel's markers for where they change to user space.
    Sample {
        task: Task,
        addresses: Vec<u64>,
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
        is_exec: bool,
    },
    Map {
        pid: u32,
        mapped: Mapped,
    },
    /// A buffer was found nearly full. The kernel reports a loss only with the next record that fits.
    Overflow,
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

    fn text(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

pub fn parse(mut bytes: &[u8], visit: &mut impl FnMut(u64, Happening)) {
    while let Some(&[a, b, c, d, e, f, g, h]) = bytes.first_chunk() {
        let (kind, misc, size) =
            (u32::from_ne_bytes([a, b, c, d]), u16::from_ne_bytes([e, f]), u16::from_ne_bytes([g, h]));
        let Some(body) = bytes.split_off(..usize::from(size)).and_then(|record| record.get(8..)) else {
            return;
        };
        if let Some((time, happening)) = parse_one(kind, misc.into(), body) {
            visit(time, happening);
        }
    }
}

fn parse_one(kind: u32, misc: u32, body: &[u8]) -> Option<(u64, Happening)> {
    let (identity, own) = if kind == abi::PERF_RECORD_SAMPLE {
        body.split_at_checked(IDENTITY_BYTES)?
    } else {
        let (own, identity) = body.split_at_checked(body.len().checked_sub(IDENTITY_BYTES)?)?;
        (identity, own)
    };
    let (mut identity, mut fields) = (Fields(identity), Fields(own));
    let (task, time, cpu) = (identity.task()?, identity.u64()?, identity.u32()?);
    let happening = match kind {
        abi::PERF_RECORD_SAMPLE => Happening::Sample {
            task,
            addresses: (0..fields.u64()?).map(|_| fields.u64()).collect::<Option<_>>()?,
        },
        abi::PERF_RECORD_SWITCH => {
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
            name: String::from_utf8_lossy(fields.text()).into(),
            is_exec: misc & abi::PERF_RECORD_MISC_COMM_EXEC != 0,
        },
        abi::PERF_RECORD_MMAP2 => {
            let (pid, start, length, offset) =
                (fields.task()?.pid, fields.u64()?, fields.u64()?, fields.u64()?);
            let (_device, inode, generation, _protection_and_flags) =
                (fields.u64()?, fields.u64()?, fields.u64()?, fields.u64()?);
            let path = OsStr::from_bytes(fields.text()).into();
            Happening::Map {
                pid,
                mapped: Mapped {
                    addresses: start..start.checked_add(length)?,
                    offset,
                    inode,
                    generation,
                    path,
                },
            }
        }
        abi::PERF_RECORD_THROTTLE => Happening::Throttled,
        abi::PERF_RECORD_LOST => Happening::Lost { count: fields.u64().and_then(|_id| fields.u64())? },
        _ => return None,
    };
    Some((time, happening))
}
