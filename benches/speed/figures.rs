//! Makes criterion measure a benchmark's own figures, such as ticks a range, in place of its wall time.
//!
//! Criterion saves and compares one number for each of its benchmarks. So each figure becomes one, called
//! `NAME/UNIT`, and the figures of one name share the same runs.

use criterion::measurement::{Measurement, ValueFormatter};
use criterion::{Criterion, SamplingMode, Throughput};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

/// Criterion cannot take zero or less, which a count of lost events or a noisy difference can be.
const MIN_VALUE: f64 = 0.001;

/// One number that a benchmark gives, by its unit.
///
/// Criterion needs a positive value that is worse when it is higher, so each kind says how it is turned into one.
/// Values are always shown in their own unit, but the change that criterion reports is of the value that it was given.
#[derive(Clone, Copy)]
pub enum Figure {
    /// Lower is better. Criterion is given the figure itself.
    Cost(&'static str),
    /// Higher is better, as for a rate or a speed-up. Criterion is given its reciprocal.
    Speed(&'static str),
    /// A percentage that noise can make negative. Criterion is given 100 more.
    SlowDown(&'static str),
    /// Printed for comparison, but not given to criterion, since it is not ours to improve.
    Reference(&'static str),
}

pub const TICKS_A_RANGE: Figure = Figure::Cost("ticks a range");
pub const PEAK_MB: Figure = Figure::Cost("MB peak");

impl Figure {
    fn unit(self) -> &'static str {
        match self {
            Self::Cost(unit) | Self::Speed(unit) | Self::SlowDown(unit) | Self::Reference(unit) => unit,
        }
    }

    fn encode(self, value: f64) -> f64 {
        match self {
            Self::Cost(_) | Self::Reference(_) => value.max(MIN_VALUE),
            Self::Speed(_) => 1.0 / value.max(MIN_VALUE),
            Self::SlowDown(_) => (100.0 + value).max(MIN_VALUE),
        }
    }

    fn decode(self, value: f64) -> f64 {
        match self {
            Self::Cost(_) | Self::Reference(_) => value,
            Self::Speed(_) => 1.0 / value,
            Self::SlowDown(_) => value - 100.0,
        }
    }
}

/// The figure that is being measured. Criterion has one measurement for all benchmarks, so ours changes its unit.
#[derive(Clone)]
struct CurrentFigure(Rc<Cell<Figure>>);

impl Measurement for CurrentFigure {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {}

    fn end(&self, (): ()) -> f64 {
        unreachable!("figures come from iter_custom, which never calls this")
    }

    fn add(&self, first: &f64, second: &f64) -> f64 {
        first + second
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for CurrentFigure {
    fn scale_values(&self, _typical: f64, values: &mut [f64]) -> &'static str {
        self.scale_for_machines(values)
    }

    fn scale_throughputs(&self, _typical: f64, _: &Throughput, values: &mut [f64]) -> &'static str {
        self.scale_for_machines(values)
    }

    fn scale_for_machines(&self, values: &mut [f64]) -> &'static str {
        let figure = self.0.get();
        for value in values {
            *value = figure.decode(*value);
        }
        figure.unit()
    }
}

pub struct Bench {
    criterion: Criterion<CurrentFigure>,
    current: CurrentFigure,
    lines: Vec<String>,
}

impl Bench {
    /// Takes criterion's options from the command line.
    pub fn from_args() -> Self {
        let current = CurrentFigure(Rc::new(Cell::new(PEAK_MB)));
        let criterion = Criterion::default().with_measurement(current.clone()).sample_size(10);
        Self { criterion: criterion.configure_from_args(), current, lines: Vec::new() }
    }

    /// Each call of `run` is one sample, and returns a value for each of `figures`. The first call only warms up.
    /// There is no call if the command line's filter leaves `name` out, so put any costly set-up in a `LazyCell`.
    pub fn measure<const N: usize>(
        &mut self,
        name: &str,
        figures: [Figure; N],
        mut run: impl FnMut() -> [f64; N],
    ) {
        let mut runs = Vec::new();
        let mut group = self.criterion.benchmark_group(name);
        // The shortest warm-up is exactly one call.
        group.sampling_mode(SamplingMode::Flat).warm_up_time(Duration::from_nanos(1));
        for (index, figure) in figures.into_iter().enumerate() {
            if matches!(figure, Figure::Reference(_)) {
                continue;
            }
            self.current.0.set(figure);
            let mut next_run = 0;
            group.bench_function(figure.unit(), |bencher| {
                bencher.iter_custom(|iterations| {
                    if next_run == runs.len() {
                        runs.push(run());
                    }
                    let value = figure.encode(runs[next_run][index]);
                    next_run += 1;
                    // Criterion divides by the number of iterations that it asked for.
                    value * iterations as f64
                });
            });
        }
        group.finish();

        if runs.len() > 1 {
            let mut medians = Vec::new();
            for (index, figure) in figures.into_iter().enumerate() {
                medians
                    .push(median_and_range(runs[1..].iter().map(|run| run[index]).collect(), figure.unit()));
            }
            self.lines.push(format!("{name:<20} {}", medians.join(", ")));
        }
    }

    pub fn print(&self) {
        if !self.lines.is_empty() {
            println!(
                "\nMedians, with the lowest and highest. A tick is one bare read of the CPU's counter.\n"
            );
            println!("{}", self.lines.join("\n"));
        }
    }
}

fn median_and_range(mut values: Vec<f64>, unit: &str) -> String {
    values.sort_by(f64::total_cmp);
    format!("{:.2} {unit} ({:.2} to {:.2})", values[values.len() / 2], values[0], values[values.len() - 1])
}
