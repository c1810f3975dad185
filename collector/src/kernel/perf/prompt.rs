//! Sampling that wakes a reader at every sample, for state that must be read before the thread runs on.
//!
//! Each CPU has a small buffer of its own for it. A thread's timers are not inherited, so only the chosen threads pay.

use super::buffer::Buffer;
use super::choice;
use super::event::{self, Event, Sampling, Target};
use super::parse::SampleLayout;
use crate::kernel::record::{BufferContents, Visitor};
use crate::kernel::stream::RecordStream;
use crate::options::Options;
use crate::procfs;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};

/// The sizes to try for each buffer, which is locked memory. It is emptied at every sample.
const BUFFER_BYTES: [usize; 3] = [256 << 10, 128 << 10, 32 << 10];
const MIN_SAMPLES: usize = 4;

pub struct PromptSampling {
    sampling: Sampling,
    /// Each CPU's number, and the event that owns its buffer.
    owners: Vec<(u32, File)>,
}

pub struct PromptBuffer(Buffer);

/// One thread's timers, one for each CPU.
pub struct ThreadTimers(Vec<Timer>);

struct Timer {
    cpu: u32,
    event: File,
    period_ns: u64,
}

impl PromptSampling {
    /// The buffers work for as long as the calling thread lives.
    pub fn open(options: &Options) -> io::Result<(Self, Vec<PromptBuffer>)> {
        let cpus = procfs::online_cpus();
        // A second hardware counter could have to take turns with the first.
        let best =
            Sampling { cycle_rate: None, by_cpu: false, ..choice::best_sampling(options, false, cpus[0])? };
        let mut result = Err(ErrorKind::OutOfMemory.into());
        for bytes in BUFFER_BYTES {
            let sampling = Sampling { stack_bytes: best.stack_bytes.min(bytes / MIN_SAMPLES), ..best };
            result = Self::open_buffers(sampling, &cpus, bytes);
            if !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory) {
                break;
            }
        }
        result
    }

    fn open_buffers(sampling: Sampling, cpus: &[u32], bytes: usize) -> io::Result<(Self, Vec<PromptBuffer>)> {
        const CALLING_THREAD: Target = Target::Thread(0);
        let (mut owners, mut buffers) = (Vec::new(), Vec::new());
        for &cpu in cpus {
            let owner = Event { is_prompt: true, ..Event::new(CALLING_THREAD) }.open(cpu, bytes)?;
            owners.push((cpu, owner.try_clone()?));
            let layout = SampleLayout::Stacks(Some(sampling));
            buffers.push(PromptBuffer(Buffer::new(owner, cpu, bytes, layout, BufferContents::default())?));
        }
        Ok((Self { sampling, owners }, buffers))
    }

    /// The timers start disabled. They also report the threads and processes that this thread starts.
    ///
    /// Each CPU's timer runs only while the thread is there, and what is left on it at the end is never sampled. So
    /// it first fires after half a period, which makes up for that on average.
    pub fn timers_for(&self, tid: u32, period_ns: u64) -> io::Result<ThreadTimers> {
        let period_ns = period_ns / 2;
        let sampling = Some(Sampling { period_ns, ..self.sampling });
        let open = |&(cpu, ref owner): &(u32, File)| {
            let event =
                Event { sampling, is_prompt: true, ..Event::new(Target::Thread(tid)) }.open(cpu, 0)?;
            event::set_output(&event, owner)?;
            Ok(Timer { cpu, event, period_ns })
        };
        self.owners.iter().map(open).collect::<io::Result<_>>().map(ThreadTimers)
    }
}

impl ThreadTimers {
    pub fn set_enabled(&self, is_on: bool) {
        for timer in &self.0 {
            let _ = event::set_enabled(&timer.event, is_on);
        }
    }

    /// Call it after each sample, with the period to use from now on. Returns the CPU time that the sample stands for.
    pub fn after_sample(&mut self, cpu: u32, period_ns: u64) -> u64 {
        let Ok(place) = self.0.binary_search_by_key(&cpu, |timer| timer.cpu) else { return period_ns };
        let timer = &mut self.0[place];
        let previous = std::mem::replace(&mut timer.period_ns, period_ns);
        if previous != period_ns {
            let _ = event::set_period(&timer.event, period_ns);
        }
        if previous == period_ns / 2 { period_ns } else { previous }
    }
}

impl PromptBuffer {
    pub fn cpu(&self) -> u32 {
        self.0.cpu
    }

    /// It is readable when there is a record.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.event.as_fd()
    }

    pub fn drain(&mut self, visitor: &mut impl Visitor) {
        self.0.refresh();
        self.0.visit(u64::MAX, visitor);
        self.0.release();
    }
}
