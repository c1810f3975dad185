//! Describes and opens one perf event.

#![allow(unsafe_code)]

use super::tracepoint::Tracepoint;
use crate::options::Backtrace;
use crate::registers;
use perf_event_open_sys::{bindings as abi, ioctls};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

/// The task and the time, a word each, which begin a sample and end every other record.
const SAMPLE_ID: u32 = abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME;

/// Which tasks an event monitors.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// Every program that the calling thread launches, from its exec onwards. The recorder itself is never included.
    Children,
    /// A running thread, and all that it goes on to start.
    Thread(u32),
    /// Everything that runs on a CPU, once it is enabled.
    Cpu,
}

#[derive(Clone, Copy)]
pub struct Sampling {
    /// The CPU time between two samples.
    pub period_ns: u64,
    /// The CPU's frequency in hertz, if samples are taken by hardware cycles. `None` if they are taken by the CPU
    /// clock.
    pub cycle_rate: Option<u64>,
    pub backtrace: Backtrace,
    /// How much of the stack is copied, for unwinding.
    pub stack_bytes: usize,
    /// Whether time in the kernel is sampled too, which takes privileges.
    pub sees_kernel: bool,
    /// Whether each CPU is sampled rather than each thread, which takes privileges too. That spares the program
    /// the setting of a timer at every context switch.
    pub by_cpu: bool,
}

impl Sampling {
    pub(super) fn copied_bytes(&self) -> usize {
        if matches!(self.backtrace, Backtrace::Auto | Backtrace::Dwarf) { self.stack_bytes } else { 0 }
    }

    /// The CPU time of a sample whose record gives `period`.
    pub(super) fn weight_ns(&self, period: u64) -> u64 {
        self.cycle_rate.map_or(period, |rate| (u128::from(period) * 1_000_000_000 / u128::from(rate)) as u64)
    }

    /// For `-v`, `trace doctor` and the trace's facts.
    pub fn summary(&self) -> String {
        let trigger = if self.cycle_rate.is_some() { "hardware cycles" } else { "the CPU clock" };
        let scope = if self.sees_kernel { "user and kernel code" } else { "user code" };
        let stacks = match self.backtrace {
            Backtrace::None => "no stacks".into(),
            Backtrace::FramePointers => "stacks by frame pointer".into(),
            _ => format!("stacks unwound from {} KiB", self.stack_bytes >> 10),
        };
        format!("{scope} by {trigger}, with {stacks}")
    }

    fn describe(&self, attr: &mut abi::perf_event_attr) {
        // The kernel can keep to a frequency instead of a period, but it begins each new thread with a burst of
        // samples that would count as time.
        let (kind, config, period) = match self.cycle_rate {
            Some(rate) => {
                let cycles = u128::from(rate) * u128::from(self.period_ns) / 1_000_000_000;
                (abi::PERF_TYPE_HARDWARE, abi::PERF_COUNT_HW_CPU_CYCLES, cycles as u64)
            }
            None => (abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_CPU_CLOCK, self.period_ns),
        };
        (attr.type_, attr.config, attr.__bindgen_anon_1.sample_period) = (kind, config.into(), period);
        attr.sample_type |= u64::from(abi::PERF_SAMPLE_PERIOD | abi::PERF_SAMPLE_CALLCHAIN);
        attr.set_exclude_kernel((!self.sees_kernel).into());
        attr.set_exclude_callchain_kernel((!self.sees_kernel).into());
        // Not every CPU's counters can leave the idle task out.
        attr.set_exclude_idle((self.by_cpu && self.cycle_rate.is_none()).into());
        match self.backtrace {
            Backtrace::None | Backtrace::FramePointers => {}
            Backtrace::Auto | Backtrace::Dwarf => {
                attr.sample_type |= u64::from(abi::PERF_SAMPLE_REGS_USER | abi::PERF_SAMPLE_STACK_USER);
                (attr.sample_regs_user, attr.sample_stack_user) =
                    (registers::PERF_MASK, self.stack_bytes as u32);
                attr.set_exclude_callchain_user(1);
            }
        }
    }
}

/// What one event reports. It may do several jobs, since each event that follows a thread costs that thread a little
/// at every context switch.
#[derive(Clone, Copy)]
pub struct Event {
    pub target: Target,
    /// Forks, execs, exits and mappings.
    pub task_records: bool,
    pub switches: bool,
    pub sampling: Option<Sampling>,
    pub wakeups: Option<Tracepoint>,
    /// It samples each thread as that leaves its CPU, with these settings.
    pub leaving: Option<Sampling>,
    /// It is opened disabled, and is enabled only if sampling is slowed.
    pub is_standby: bool,
    /// It wakes a poll at every record, reports forks, and is not inherited.
    pub is_prompt: bool,
}

impl Event {
    /// It reports nothing yet.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            task_records: false,
            switches: false,
            sampling: None,
            wakeups: None,
            leaving: None,
            is_standby: false,
            is_prompt: false,
        }
    }

    /// It wakes a poll when a quarter of `buffer_bytes` is waiting, or half of a large buffer.
    pub fn open(self, cpu: u32, buffer_bytes: usize) -> io::Result<File> {
        let mut attr = self.attributes(buffer_bytes);
        // From Linux 6.0, reading an event gives its count of lost records. An older kernel rejects the flag.
        attr.read_format = abi::PERF_FORMAT_LOST.into();
        // From 4.8, the kernel can be spared a walk of callers that are not wanted.
        attr.sample_max_stack =
            self.sampling.is_some_and(|sampling| sampling.backtrace == Backtrace::None).into();
        match self.open_with(attr, cpu) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EINVAL | libc::E2BIG)) => {
                self.open_with(self.attributes(buffer_bytes), cpu)
            }
            result => result,
        }
    }

    fn attributes(self, buffer_bytes: usize) -> abi::perf_event_attr {
        let mut attr = abi::perf_event_attr {
            size: size_of::<abi::perf_event_attr>() as u32,
            type_: abi::PERF_TYPE_SOFTWARE,
            config: abi::PERF_COUNT_SW_DUMMY.into(),
            sample_type: SAMPLE_ID.into(),
            clockid: libc::CLOCK_MONOTONIC,
            ..Default::default()
        };
        attr.__bindgen_anon_2.wakeup_watermark =
            (buffer_bytes / if buffer_bytes >= 8 << 20 { 2 } else { 4 }) as u32;
        attr.set_watermark(1);
        attr.set_use_clockid(1);
        attr.set_sample_id_all(1);
        attr.set_disabled(1);
        attr.set_inherit((self.target != Target::Cpu).into());
        attr.set_enable_on_exec((self.target == Target::Children && !self.is_standby).into());
        if self.is_prompt {
            attr.__bindgen_anon_2.wakeup_watermark = 1;
            attr.set_inherit(0);
            attr.set_task(1);
        }
        if let Some(tracepoint) = self.wakeups {
            (attr.type_, attr.config) = (abi::PERF_TYPE_TRACEPOINT, tracepoint.id);
            attr.sample_type |= u64::from(abi::PERF_SAMPLE_RAW);
            attr.__bindgen_anon_1.sample_period = 1;
            return attr;
        }
        attr.set_exclude_kernel(1);
        attr.set_exclude_hv(1);
        attr.set_context_switch(self.switches.into());
        if self.task_records {
            attr.set_task(1);
            attr.set_comm(1);
            attr.set_comm_exec(1);
            attr.set_mmap(1);
            attr.set_mmap2(1);
        }
        if let Some(sampling) = self.sampling {
            sampling.describe(&mut attr);
        }
        if let Some(sampling) = self.leaving {
            sampling.describe(&mut attr);
            (attr.type_, attr.config) = (abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_CONTEXT_SWITCHES.into());
            attr.__bindgen_anon_1.sample_period = 1;
            // The kernel's frames are much the same for every wait.
            attr.set_exclude_callchain_kernel(1);
        }
        attr
    }

    fn open_with(self, mut attr: abi::perf_event_attr, cpu: u32) -> io::Result<File> {
        let task = match self.target {
            Target::Children => 0,
            Target::Thread(tid) => tid as i32,
            Target::Cpu => -1,
        };
        let flags = abi::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: `attr` is initialised and states its size, and a new descriptor has no other owner.
        unsafe {
            match perf_event_open_sys::perf_event_open(&mut attr, task, cpu as i32, -1, flags) {
                ..0 => Err(io::Error::last_os_error()),
                file => Ok(File::from_raw_fd(file)),
            }
        }
    }
}

fn check(status: i32) -> io::Result<()> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Sends an event's records to the buffer of `owner`.
pub fn set_output(event: &File, owner: &File) -> io::Result<()> {
    // SAFETY: the request takes only numbers.
    check(unsafe { ioctls::SET_OUTPUT(event.as_raw_fd(), owner.as_raw_fd()) })
}

/// Starts or stops an event, and every copy that has been inherited from it.
pub fn set_enabled(event: &File, is_on: bool) -> io::Result<()> {
    let request = if is_on { ioctls::ENABLE } else { ioctls::DISABLE };
    // SAFETY: both requests take only numbers.
    check(unsafe { request(event.as_raw_fd(), 0) })
}

/// Changes the period of an event that is not inherited, and starts a new one.
pub fn set_period(event: &File, period: u64) -> io::Result<()> {
    // SAFETY: the request takes the address of a 64-bit number, and only reads it.
    check(unsafe { libc::ioctl(event.as_raw_fd(), abi::PERIOD as _, &raw const period) })
}

/// What an event has counted so far: nanoseconds or cycles.
pub fn count(mut event: &File) -> u64 {
    let mut words = [[0; 8]; 2];
    io::Read::read(&mut event, words.as_flattened_mut()).map_or(0, |_| u64::from_ne_bytes(words[0]))
}

/// How many records an event has lost in all, where the kernel can say.
pub fn lost(mut event: &File) -> Option<u64> {
    let mut words = [[0; 8]; 2];
    (io::Read::read(&mut event, words.as_flattened_mut()).ok()? == 16).then(|| u64::from_ne_bytes(words[1]))
}
