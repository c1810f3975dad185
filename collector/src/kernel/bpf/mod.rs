//! Context switches and wake-ups by way of BPF programs, for a recorder with privileges.
//!
//! A perf record takes the kernel several hundred nanoseconds to write, and a context switch with its wake-up needs
//! three. These programs store three words for each instead, at a fraction of that. They also keep the set of the
//! recording's processes, so that no other process pays for a record or a sample, or fills a buffer.
//!
//! Where anything here is refused or is not as expected, perf events do the same job.

mod assembler;
mod btf;
mod programs;
mod ring;
mod syscall;

use crate::options::{Options, Scope};
use crate::procfs;
use programs::{MAX_PIDS, Programs};
use ring::{Ring, layout};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use syscall::{Doorbell, SharedArray};

/// A ring holds 60 ms of a CPU that does nothing but switch. On a large machine each gets less.
const MAX_RING_RECORDS: usize = 1 << 16;
const MIN_RING_RECORDS: usize = 1 << 14;
const RECORDS_IN_ALL: usize = 1 << 21;

pub struct Bpf {
    /// By CPU. There are none when context switches are not wanted.
    pub rings: Vec<Ring>,
    /// A bit for each pid.
    followed: SharedArray,
    doorbell: Doorbell,
    /// `None` when every process is sampled.
    sample_filter: Option<OwnedFd>,
    /// Each keeps a program attached.
    _forks: OwnedFd,
    switches: Option<OwnedFd>,
    wakeups: Option<OwnedFd>,
}

impl Bpf {
    pub fn open(options: &Options) -> io::Result<Self> {
        if !cfg!(target_arch = "x86_64") || !procfs::is_in_first_pid_namespace() {
            return Err(ErrorKind::Unsupported.into());
        }
        // This fails for an ordinary user, so it comes first, before any costly work.
        let followed = SharedArray::new(1, MAX_PIDS as usize / 8)?;
        let types = syscall::with_kernel_btf(btf::find)?.ok_or(ErrorKind::Unsupported)?;
        let cpus = procfs::online_cpus();
        let cpu_slots = cpus.iter().max().map_or(1, |&last| last as usize + 1);
        let ring_records = match options.switches {
            Some(_) => 1 << (RECORDS_IN_ALL / cpu_slots).clamp(MIN_RING_RECORDS, MAX_RING_RECORDS).ilog2(),
            None => 1,
        };
        let rings = Rc::new(SharedArray::new(cpu_slots, Ring::bytes(ring_records))?);
        let doorbell = Doorbell::new()?;
        let records_all = options.switches == Some(Scope::SystemWide);
        let programs = Programs {
            types,
            followed: followed.as_fd(),
            rings: rings.as_fd(),
            doorbell: doorbell.as_fd(),
            ring_records,
            records_all,
        };
        let attach = |code: &[_], tracepoint| syscall::attach(&syscall::load(code, Some(tracepoint))?);

        let filters_samples = options.samples == Some(Scope::ProcessTree);
        let sample_filter =
            filters_samples.then(|| syscall::load(&programs.sample_filter(), None)).transpose()?;
        let _forks = attach(&programs.fork(), types.sched_process_fork)?;
        let (switches, wakeups) = match options.switches {
            Some(_) => (
                Some(attach(&programs.switch(), types.sched_switch)?),
                Some(attach(&programs.wake(), types.sched_waking)?),
            ),
            None => (None, None),
        };
        let mut bpf =
            Self { rings: Vec::new(), followed, doorbell, sample_filter, _forks, switches, wakeups };
        if bpf.wakeups.is_some() {
            bpf.rings = cpus.iter().map(|&cpu| Ring::new(rings.clone(), cpu, ring_records)).collect();
            let bits = bpf.find_interrupt_bits().ok_or(ErrorKind::Unsupported)?;
            for ring in &mut bpf.rings {
                ring.interrupt_bits = bits;
            }
        }
        Ok(bpf)
    }

    /// Finds the bits of the kernel's preemption count that show a wake-up to come from an interrupt. The count's
    /// layout is private and has changed between versions. So this thread sleeps briefly, and examines the count that
    /// was recorded when the timer interrupt woke it.
    fn find_interrupt_bits(&mut self) -> Option<u32> {
        const IN_SOFT_INTERRUPT: u32 = 1 << 8;
        /// It is a request to reschedule, and no part of the count.
        const NEED_RESCHED: u32 = 1 << 31;
        let tid = rustix::thread::gettid().as_raw_pid() as u32;
        self.set_followed(std::process::id(), true);
        let count = (1..=5).find_map(|attempt| {
            for ring in &mut self.rings {
                ring.take_all();
            }
            std::thread::sleep(attempt * Duration::from_micros(50));
            let mut records = self.rings.iter_mut().flat_map(Ring::take_all);
            let wake = records.find(|record| record.flags == layout::IS_WAKE && record.other_tid == tid)?;
            // One hard interrupt shows in bit 16 or, in newer kernels, bit 24. The lowest byte counts the locks held.
            let count = wake.extra & !NEED_RESCHED;
            ((count >> 16 == 1 || count >> 24 == 1) && (1..16).contains(&(count & 0xff))).then_some(count)
        });
        self.set_followed(std::process::id(), false);
        // The highest bit is the lowest of the count of hard interrupts.
        Some(IN_SOFT_INTERRUPT | !NEED_RESCHED & u32::MAX << count?.ilog2())
    }

    /// From now on, the children that `pid` starts are followed if it is.
    pub fn set_followed(&self, pid: u32, is_followed: bool) {
        let (word, bit) = (&self.followed.words()[(pid % MAX_PIDS / 64) as usize], 1 << (pid % 64));
        if is_followed {
            word.fetch_or(bit, Relaxed);
        } else {
            word.fetch_and(!bit, Relaxed);
        }
    }

    /// Has an event that samples a whole CPU skip the processes that are not followed.
    pub fn filter_samples(&self, event: &File) -> io::Result<()> {
        match &self.sample_filter {
            Some(filter) => syscall::attach_to_perf_event(filter, event),
            None => Ok(()),
        }
    }

    /// It is readable when a ring has become a quarter full.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.doorbell.as_fd()
    }

    pub fn clear_doorbell(&self) {
        self.doorbell.clear();
    }

    pub fn sees_wakeups(&self) -> bool {
        self.wakeups.is_some()
    }

    pub fn stop_switches(&mut self) {
        (self.switches, self.wakeups) = (None, None);
    }
}
