//! Runs a benchmark under criterion, and keeps its cost in ticks and its other figures.

use criterion::{Criterion, SamplingMode, Throughput};
use std::hint::black_box;
use std::time::{Duration, Instant};
use trace_ringbuf::Ticks;

/// One run of a benchmark.
pub struct Run {
    pub elapsed: Duration,
    /// The seconds of one bare counter read, at the time.
    pub tick: f64,
    pub extras: Vec<(&'static str, f64)>,
}

impl Run {
    pub fn time(work: impl FnOnce()) -> Self {
        const READS: u32 = 1_000_000;
        let start = Instant::now();
        (0..READS).for_each(|_| _ = black_box(Ticks::counter()));
        let (tick, start) = (start.elapsed().as_secs_f64() / f64::from(READS), Instant::now());
        work();
        Self { elapsed: start.elapsed(), tick, extras: Vec::new() }
    }

    pub fn ticks_each(&self, count: u64) -> f64 {
        self.elapsed.as_secs_f64() / self.tick / count as f64
    }

    pub fn with(mut self, name: &'static str, value: f64) -> Self {
        self.extras.push((name, value));
        self
    }
}

pub struct Bench {
    criterion: Criterion,
    lines: Vec<String>,
}

impl Bench {
    pub fn new(criterion: Criterion) -> Self {
        Self { criterion, lines: Vec::new() }
    }

    /// For a run whose cost in ticks means nothing.
    pub fn measure_whole(&mut self, name: &str, run: impl FnMut() -> Run) {
        self.measure(name, 1, run);
    }

    /// Each call of `run` handles `count` things.
    pub fn measure(&mut self, name: &str, count: u64, mut run: impl FnMut() -> Run) {
        let mut runs = Vec::new();
        let mut group = self.criterion.benchmark_group("speed");
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(count));
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|iterations| {
                runs.extend((0..iterations).map(|_| run()));
                runs.iter().rev().take(iterations as usize).map(|run| run.elapsed).sum()
            });
        });
        group.finish();
        let Some(first) = runs.first() else { return };
        let figure = |unit: &str, get: &dyn Fn(&Run) -> f64| {
            let mut values: Vec<_> = runs.iter().map(get).collect();
            values.sort_by(f64::total_cmp);
            format!(
                "{:.2} {unit} ({:.2} to {:.2})",
                values[values.len() / 2],
                values[0],
                values[values.len() - 1]
            )
        };
        let extras = first
            .extras
            .iter()
            .enumerate()
            .map(|(place, (unit, _))| figure(unit, &|run| run.extras[place].1));
        let figures: Vec<_> = (count > 1)
            .then(|| figure("ticks", &|run| run.ticks_each(count)))
            .into_iter()
            .chain(extras)
            .collect();
        let line = format!("{name:<20} {}", figures.join(", "));
        println!("{line}");
        self.lines.push(line);
    }

    pub fn print(&self) {
        println!("\nMedians, with the lowest and highest. A tick is one bare read of the CPU's counter.\n");
        self.lines.iter().for_each(|line| println!("{line}"));
    }
}
