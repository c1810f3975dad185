//! What sampling whole stacks at 1 kHz costs a program and a file, beside perf doing the same.

use crate::figures::{Bench, Figure};
use crate::recording::build;
use crate::support::{Scratch, succeed};
use crate::timing::{Timing, number};
use std::cell::LazyCell;

/// This many rounds take a fifth of a second. The size benchmark runs ten times as many, so that samples outweigh names
/// in the file.
const ROUNDS: u64 = 6000;
/// A shared machine slows down for moments at a time, so each figure is of the best of this many turns.
const TURNS: usize = 7;
const PERF: [&str; 10] =
    ["record", "-q", "-N", "--no-bpf-event", "-F", "1000", "--call-graph", "dwarf", "-o", "perf.data"];

pub fn run(bench: &mut Bench) {
    let scratch = Scratch::new();
    let program = LazyCell::new(|| build(&scratch, "sorting.c", &[]));
    let traced = |rounds: u64| scratch.record(&["--strict", &program, &rounds.to_string()]);
    let under_perf =
        |rounds: u64| succeed(scratch.command("perf").args(PERF).args([&program, &rounds.to_string()]));
    let perf_size = LazyCell::new(|| {
        under_perf(10 * ROUNDS);
        let listing = succeed(scratch.command("perf").args(["script", "-i", "perf.data", "-F", "tid"]));
        scratch.path("perf.data").metadata().unwrap().len() as f64 / listing.split_whitespace().count() as f64
    });
    bench.measure("size, a sample", [Figure::Cost("bytes"), Figure::Reference("bytes in perf")], || {
        let samples = traced(10 * ROUNDS).summary()["events"]["samples"].as_f64().unwrap();
        [scratch.path("out.trace").metadata().unwrap().len() as f64 / samples, *perf_size]
    });
    bench.measure(
        "sampling",
        [Figure::SlowDown("% slower"), Figure::Reference("% slower under perf")],
        || {
            let turn = |_| {
                [
                    succeed(scratch.command(&*program).arg(ROUNDS.to_string())),
                    traced(ROUNDS).stdout,
                    under_perf(ROUNDS),
                ]
            };
            let turns: Vec<_> = (0..TURNS).map(turn).collect();
            let best = |way: usize| {
                turns.iter().map(|turn| Timing::parse(&turn[way]).seconds).fold(f64::INFINITY, f64::min)
            };
            [1, 2].map(|way| 100.0 * (best(way) / best(0) - 1.0))
        },
    );

    // This measure is far steadier than run time, but it misses the effect of sampling on the caches.
    let program = LazyCell::new(|| build(&scratch, "interrupted.c", &[]));
    let figures = [Figure::SlowDown("% more of its time"), Figure::Reference("% under perf")];
    bench.measure("interruptions", figures, || {
        let alone = number(&succeed(&mut scratch.command(&*program)), 0);
        let ours = number(&scratch.record(&["--strict", &program]).stdout, 0);
        let perfs = number(&succeed(scratch.command("perf").args(PERF).arg(&*program)), 0);
        [ours - alone, perfs - alone]
    });
}
