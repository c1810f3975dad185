//! The speed figures of `docs/performance.md`. Run `tests/install` once, then `cargo bench [-- FILTER]`.
//!
//! Criterion measures the figures themselves, although its output calls each one a time. To look for a regression:
//!
//! ```sh
//! cargo bench --bench speed -- --save-baseline before
//! cargo bench --bench speed -- --baseline before
//! ```
//!
//! To add a benchmark, call [`figures::Bench::measure`] with its name, its figures, and a closure that does one run.

mod draining;
mod figures;
mod files;
mod graphics;
mod programs;
mod python;
mod reading;
mod recording;
mod ring;
mod sampling;
mod sources;
mod stopwatch;
#[path = "../../tests/support/mod.rs"]
mod support;
mod timing;
mod viewer;

fn main() {
    let mut bench = figures::Bench::from_args();
    programs::run(&mut bench);
    sources::run(&mut bench);
    python::run(&mut bench);
    ring::run(&mut bench);
    recording::run(&mut bench);
    draining::run(&mut bench);
    files::run(&mut bench);
    reading::run(&mut bench);
    sampling::run(&mut bench);
    viewer::run(&mut bench);
    graphics::run(&mut bench);
    bench.print();
}
