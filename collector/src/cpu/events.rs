//! Describes and opens one perf event.

#![allow(unsafe_code)]

use super::records;
use super::wakeups::Tracepoint;
use crate::Backtrace;
use crate::stacks::registers;
use perf_event_open_sys::bindings as abi;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

/// What makes a sample fall due.
#[derive(Clone, Copy, PartialEq)]
pub enum Trigger {
    /// So many of the CPU's cycles. The kernel can keep to a frequency instead, but it begins each new thread
    /// with a burst of samples that would count as time.
    Cycles(u64),
    /// So many nanoseconds on a CPU.
    Clock(u64),
}

#[derive(Clone, Copy)]
pub struct Sampling {
    pub trigger: Trigger,
    pub backtrace: Backtrace,
    /// How much of the stack is copied, for unwinding.
    pub stack_bytes: usize,
    /// Whether time in the kernel is sampled too, which takes privileges.
    pub sees_kernel: bool,
}

#[derive(Clone, Copy)]
pub enum Event {
    /// Tells of forks, execs, exits and mappings, whatever else it does.
    Main {
        sampling: Option<Sampling>,
        switches: bool,
    },
    Wakeups(Tracepoint),
}

/// Whom an event follows.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// Whatever this thread goes on to launch, from its first instruction, and never the recorder.
    Children,
    /// A running thread, and all that it goes on to start.
    Thread(u32),
    /// Everything, once it is enabled.
    System,
}

impl Event {
    /// It wakes a poll when a quarter of `buffer_bytes` is waiting.
    pub fn open(self, target: Target, cpu: i32, buffer_bytes: usize) -> io::Result<File> {
        // An event can say how much it has lost from Linux 6.0.
        match self.open_as(target, cpu, buffer_bytes, abi::PERF_FORMAT_LOST.into()) {
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                self.open_as(target, cpu, buffer_bytes, 0)
            }
            result => result,
        }
    }

    /// The most bytes in one of its records.
    pub fn largest_record(self) -> usize {
        const PATH_AND_MORE: usize = 4352;
        match self {
            Self::Main {
                sampling: Some(Sampling { backtrace: Backtrace::Auto | Backtrace::Dwarf, stack_bytes, .. }),
                ..
            } => PATH_AND_MORE + stack_bytes,
            _ => PATH_AND_MORE,
        }
    }

    fn open_as(self, target: Target, cpu: i32, buffer_bytes: usize, read_format: u64) -> io::Result<File> {
        let mut attr = abi::perf_event_attr {
            size: size_of::<abi::perf_event_attr>() as u32,
            type_: abi::PERF_TYPE_SOFTWARE,
            config: abi::PERF_COUNT_SW_DUMMY.into(),
            sample_type: records::IDENTITY.into(),
            clockid: libc::CLOCK_MONOTONIC,
            read_format,
            ..Default::default()
        };
        attr.__bindgen_anon_2.wakeup_watermark = (buffer_bytes / 4) as u32;
        attr.set_watermark(1);
        attr.set_use_clockid(1);
        attr.set_sample_id_all(1);
        attr.set_disabled(1);
        attr.set_inherit((target != Target::System).into());
        attr.set_enable_on_exec((target == Target::Children).into());
        match self {
            Self::Wakeups(tracepoint) => {
                (attr.type_, attr.config) = (abi::PERF_TYPE_TRACEPOINT, tracepoint.id);
                attr.sample_type |= u64::from(abi::PERF_SAMPLE_RAW);
                attr.__bindgen_anon_1.sample_period = 1;
            }
            Self::Main { sampling, switches } => {
                attr.set_exclude_kernel(1);
                attr.set_exclude_hv(1);
                attr.set_task(1);
                attr.set_comm(1);
                attr.set_comm_exec(1);
                attr.set_mmap(1);
                attr.set_mmap2(1);
                attr.set_context_switch(switches.into());
                sampling.inspect(|sampling| sampling.describe(&mut attr));
            }
        }
        let task = match target {
            Target::Children => 0,
            Target::Thread(tid) => tid as i32,
            Target::System => -1,
        };
        // SAFETY: `attr` is initialised and states its size, and a new descriptor has no other owner.
        unsafe {
            match perf_event_open_sys::perf_event_open(
                &mut attr,
                task,
                cpu,
                -1,
                abi::PERF_FLAG_FD_CLOEXEC.into(),
            ) {
                ..0 => Err(io::Error::last_os_error()),
                file => Ok(File::from_raw_fd(file)),
            }
        }
    }
}

impl Sampling {
    fn describe(&self, attr: &mut abi::perf_event_attr) {
        let (kind, config, period) = match self.trigger {
            Trigger::Cycles(period) => (abi::PERF_TYPE_HARDWARE, abi::PERF_COUNT_HW_CPU_CYCLES, period),
            Trigger::Clock(period) => (abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_CPU_CLOCK, period),
        };
        (attr.type_, attr.config, attr.__bindgen_anon_1.sample_period) = (kind, config.into(), period);
        attr.sample_type |= u64::from(abi::PERF_SAMPLE_CALLCHAIN);
        attr.set_exclude_kernel((!self.sees_kernel).into());
        attr.set_exclude_callchain_kernel((!self.sees_kernel).into());
        match self.backtrace {
            Backtrace::None => attr.sample_max_stack = 1,
            Backtrace::FramePointers => {}
            Backtrace::Auto | Backtrace::Dwarf => {
                attr.sample_type |= u64::from(abi::PERF_SAMPLE_REGS_USER | abi::PERF_SAMPLE_STACK_USER);
                (attr.sample_regs_user, attr.sample_stack_user) =
                    (registers::PERF_MASK, self.stack_bytes as u32);
                attr.set_exclude_callchain_user(1);
            }
        }
    }
}

/// Starts an event, with its records going to the buffer of `owner` if there is one.
pub fn enable(event: &File, owner: Option<&File>) -> io::Result<()> {
    use perf_event_open_sys::ioctls;
    // SAFETY: both requests take only numbers.
    let failed = unsafe {
        owner.is_some_and(|owner| ioctls::SET_OUTPUT(event.as_raw_fd(), owner.as_raw_fd()) < 0)
            || ioctls::ENABLE(event.as_raw_fd(), 0) < 0
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// How many records an event has lost in all, where the kernel can say.
pub fn lost(mut event: &File) -> Option<u64> {
    let mut words = [[0; 8]; 2];
    (io::Read::read(&mut event, words.as_flattened_mut()).ok()? == 16).then(|| u64::from_ne_bytes(words[1]))
}
