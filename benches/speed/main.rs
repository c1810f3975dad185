//! The speed figures of `docs/performance.md`. Run `tests/install` once, then `cargo bench [-- FILTER]`.
//!
//! Criterion reports times. Each run is also divided by the cost of a bare read of the CPU's counter, taken
//! beside it, and the medians of those ratios are printed at the end.

mod figures;
mod files;
mod graphics;
mod reading;
mod recording;
mod ring;
mod sampling;
#[path = "../../tests/support/mod.rs"]
mod support;
mod viewer;

use criterion::Criterion;
use std::time::Duration;

fn main() {
    let criterion = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(1));
    let mut bench =
        figures::Bench::new(criterion.measurement_time(Duration::from_secs(2)).configure_from_args());
    ring::run(&mut bench);
    recording::run(&mut bench);
    files::run(&mut bench);
    reading::run(&mut bench);
    sampling::run(&mut bench);
    viewer::run(&mut bench);
    graphics::run(&mut bench);
    bench.print();
}
