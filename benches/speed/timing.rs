//! Times in ticks. A tick is one bare read of the CPU's counter, timed just before the work.

use std::hint::black_box;
use std::time::Instant;
use trace_ringbuf::Ticks;

pub struct Timing {
    pub seconds: f64,
    pub seconds_per_tick: f64,
}

impl Timing {
    pub fn of(work: impl FnOnce()) -> Self {
        let seconds_per_tick = seconds_per_tick();
        Self { seconds: seconds_of(work), seconds_per_tick }
    }

    /// Reads what a program prints through `benches/programs/timing.h`.
    pub fn parse(output: &str) -> Self {
        Self { seconds: number(output, 0), seconds_per_tick: number(output, 1) }
    }

    pub fn ticks_each(&self, count: u64) -> f64 {
        self.seconds / self.seconds_per_tick / count as f64
    }
}

/// The word at `index` in a program's output.
pub fn number(output: &str, index: usize) -> f64 {
    output.split_whitespace().nth(index).unwrap().parse().unwrap()
}

pub fn seconds_of(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// The median of many short tries, since one that was preempted would flatter every ratio.
fn seconds_per_tick() -> f64 {
    const READS: u32 = 30_000;
    let mut tries = [0.0; 31];
    for seconds in &mut tries {
        *seconds = seconds_of(|| {
            for _ in 0..READS {
                black_box(Ticks::counter());
            }
        });
    }
    tries.sort_by(f64::total_cmp);
    tries[tries.len() / 2] / f64::from(READS)
}
