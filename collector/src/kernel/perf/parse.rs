//! Parses the kernel's perf records, which are laid out as `perf_event.h` says. Each is a whole number of 64-bit words.
//!
//! The `linux-perf-event-reader` crate parses forks, exits, names and mappings. Context switches and samples are read
//! here, because there are so many and the crate is six times slower for them. On recorded buffers it took 47 ns for a
//! switch against 7 ns, and 424 ns for a sample against 67 ns. The recorder spends about 240 ns on a switch record in all.

use super::event::Sampling;
use super::tracepoint::Tracepoint;
use crate::kernel::record::{Loss, Sample, Task, TaskRecord, ThreadState, Visitor};
use crate::options::Backtrace;
use crate::procfs::Mapping;
use crate::registers::{PC, PERF_ORDER, Registers};
use byteorder::NativeEndian;
use linux_perf_event_reader::{CommOrExecRecord, ForkOrExitRecord, Mmap2FileId, Mmap2Record, RawData};
use perf_event_open_sys::bindings as abi;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// The bits of a tracepoint's flags that put it in a hard or a soft interrupt.
const IN_INTERRUPT: u8 = 0x08 | 0x10;

/// What the sample records of a buffer hold.
#[derive(Clone, Copy)]
pub enum SampleLayout {
    Stacks(Option<Sampling>),
    Wakeups(Tracepoint),
    /// The stacks of threads that leave their CPUs.
    Leaving(Sampling),
}

impl SampleLayout {
    pub fn largest_record_words(&self) -> u64 {
        const PATH_AND_MORE: usize = 4352;
        let bytes = match self {
            Self::Stacks(sampling) => PATH_AND_MORE + sampling.map_or(0, |sampling| sampling.copied_bytes()),
            Self::Leaving(sampling) => PATH_AND_MORE + sampling.copied_bytes(),
            Self::Wakeups(_) => 128,
        };
        bytes as u64 / 8
    }
}

/// Two 32-bit fields that share a word.
fn halves(word: u64) -> (u32, u32) {
    let [a, b, c, d, e, f, g, h] = word.to_ne_bytes();
    (u32::from_ne_bytes([a, b, c, d]), u32::from_ne_bytes([e, f, g, h]))
}

fn task(word: u64) -> Task {
    let (pid, tid) = halves(word);
    Task { pid, tid }
}

/// A header's kind, its flags, and the record's length in words.
fn header(word: u64) -> (u32, u32, u64) {
    let [a, b, c, d, e, f, g, h] = word.to_ne_bytes();
    let [misc, bytes] = [[e, f], [g, h]].map(u16::from_ne_bytes);
    (u32::from_ne_bytes([a, b, c, d]), misc.into(), u64::from(bytes / 8).max(1))
}

/// From a record's first word: its length, and which of its words is its time.
pub fn length_and_time_index(word: u64) -> (u64, u64) {
    let (kind, _, length) = header(word);
    (length, if kind == abi::PERF_RECORD_SAMPLE { 2.min(length - 1) } else { length - 1 })
}

/// From a record's first words: the thread that it says was started.
pub fn forked_tid([first, _, tids]: [u64; 3]) -> Option<u32> {
    (header(first).0 == abi::PERF_RECORD_FORK).then(|| halves(tids).0)
}

fn byte_at(words: &[u64], offset: usize) -> Option<u8> {
    Some(words.get(offset / 8)?.to_ne_bytes()[offset % 8])
}

/// Passes one record to `visitor`. For a `PERF_RECORD_LOST`, it returns the number of lost records.
#[inline]
pub fn visit(
    record: &[u64],
    time: u64,
    cpu: u32,
    layout: &SampleLayout,
    visitor: &mut impl Visitor,
) -> Option<u64> {
    let (&first, body) = record.split_first()?;
    let (kind, misc, _) = header(first);
    if kind == abi::PERF_RECORD_SAMPLE {
        let (&[ids, _time], fields) = body.split_first_chunk()?;
        match layout {
            SampleLayout::Stacks(sampling) => sample(task(ids), fields, sampling.as_ref()?, |sample| {
                visitor.sample(time, cpu, sample);
            })?,
            SampleLayout::Leaving(sampling) => {
                sample(task(ids), fields, sampling, |sample| visitor.leaving(time, sample))?
            }
            SampleLayout::Wakeups(tracepoint) => {
                // The tracepoint's own record comes after its 32-bit length.
                let flags = byte_at(fields, 4 + tracepoint.flags_at)?;
                let byte = |index| byte_at(fields, 4 + tracepoint.tid_at + index);
                let tid = u32::from_ne_bytes([byte(0)?, byte(1)?, byte(2)?, byte(3)?]);
                visitor.wake(time, tid, (flags & IN_INTERRUPT == 0).then_some(task(ids)));
            }
        }
        return None;
    }
    let (fields, &[ids, _time]) = body.split_last_chunk()?;
    match (kind, fields) {
        (abi::PERF_RECORD_SWITCH | abi::PERF_RECORD_SWITCH_CPU_WIDE, _) => {
            let to = match (
                misc & abi::PERF_RECORD_MISC_SWITCH_OUT,
                misc & abi::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
            ) {
                (0, _) => ThreadState::Running,
                (_, 0) => ThreadState::Blocked,
                _ => ThreadState::Preempted,
            };
            visitor.switch(time, cpu, task(ids), to);
        }
        (abi::PERF_RECORD_THROTTLE, _) => visitor.loss(time, Loss::Throttled),
        (abi::PERF_RECORD_LOST, &[_id, count]) => {
            let has_events = !matches!(layout, SampleLayout::Leaving(_));
            visitor.loss(time, if has_events { Loss::Dropped(count) } else { Loss::DroppedStacks(count) });
            return Some(count);
        }
        _ => visitor.task(time, cpu, task(ids), task_record(kind, misc, fields)?),
    }
    None
}

fn task_record(kind: u32, misc: u32, fields: &[u64]) -> Option<TaskRecord> {
    let bytes: Vec<_> = fields.iter().map(|word| word.to_ne_bytes()).collect();
    let data = RawData::Single(bytes.as_flattened());
    let task = |pid: i32, tid: i32| Task { pid: pid as u32, tid: tid as u32 };
    Some(match kind {
        abi::PERF_RECORD_FORK => {
            let fork = ForkOrExitRecord::parse::<NativeEndian>(data).ok()?;
            TaskRecord::Fork { task: task(fork.pid, fork.tid), parent: task(fork.ppid, fork.ptid) }
        }
        abi::PERF_RECORD_EXIT => {
            let exit = ForkOrExitRecord::parse::<NativeEndian>(data).ok()?;
            TaskRecord::Exit { task: task(exit.pid, exit.tid) }
        }
        abi::PERF_RECORD_COMM => {
            let comm = CommOrExecRecord::parse::<NativeEndian>(data, misc as u16).ok()?;
            let (task, name) =
                (task(comm.pid, comm.tid), String::from_utf8_lossy(&comm.name.as_slice()).into());
            if comm.is_execve { TaskRecord::Exec { task, name } } else { TaskRecord::Rename { task, name } }
        }
        abi::PERF_RECORD_MMAP2 => {
            // No flags are passed on. Our events never ask for build ids, so the record always holds an inode.
            let mmap = Mmap2Record::parse::<NativeEndian>(data, 0).ok()?;
            let Mmap2FileId::InodeAndVersion(file) = mmap.file_id else { return None };
            let mapped = Mapping {
                addresses: mmap.address..mmap.address.checked_add(mmap.length)?,
                offset: mmap.page_offset,
                inode: file.inode,
                path: OsString::from_vec(mmap.path.as_slice().into()).into(),
            };
            TaskRecord::Map { pid: mmap.pid as u32, mapped }
        }
        _ => return None,
    })
}

/// The fields are the period, the call chain and, if they were asked for and the thread has any, its registers and stack.
fn sample(task: Task, mut fields: &[u64], sampling: &Sampling, visit: impl FnOnce(Sample)) -> Option<()> {
    let &[period, depth] = fields.split_off(..2)?.as_array()?;
    let chain = fields.split_off(..depth as usize)?;
    // A marker and the leaf.
    let chain = if sampling.backtrace == Backtrace::None { &chain[..chain.len().min(2)] } else { chain };
    let sample = Sample { task, weight_ns: sampling.weight_ns(period), chain, registers: None, stack: &[] };
    let Some(&register_abi @ 1..) = fields.split_off_first() else {
        visit(sample);
        return Some(());
    };
    let registers = Registers::of_perf(fields.split_off(..PERF_ORDER.len())?.iter().copied());
    if register_abi != u64::from(abi::PERF_SAMPLE_REGS_ABI_64) {
        // A 32-bit program cannot be unwound, so it has only its leaf.
        visit(Sample { chain: &[chain, &[abi::PERF_CONTEXT_USER, registers.value(PC)?]].concat(), ..sample });
        return Some(());
    }
    let room = *fields.split_off_first()? as usize / 8;
    let stack = fields.split_off(..room)?;
    let used = fields.first().map_or(0, |&bytes| bytes as usize / 8).min(room);
    visit(Sample { registers: Some(&registers), stack: &stack[..used], ..sample });
    Some(())
}
