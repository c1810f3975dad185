//! What sampling whole stacks at 1 kHz costs a program and a file, beside perf doing the same.

use crate::figures::{Bench, Run};
use crate::recording::{build, parse};
use crate::support::{Scratch, succeed};
use std::cell::LazyCell;

/// A fifth of a second, and ten times that for the sizes, so that the names weigh less than the samples.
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
    let sizes = LazyCell::new(|| {
        let each = |file, samples: f64| scratch.path(file).metadata().unwrap().len() as f64 / samples;
        let ours = each("out.trace", traced(10 * ROUNDS).summary()["events"]["samples"].as_f64().unwrap());
        under_perf(10 * ROUNDS);
        let listing = succeed(scratch.command("perf").args(["script", "-i", "perf.data", "-F", "tid"]));
        (ours, each("perf.data", listing.split_whitespace().count() as f64))
    });
    bench.measure_whole("sampling", || {
        let start = std::time::Instant::now();
        let turn = |_| {
            [
                succeed(scratch.command(&*program).arg(ROUNDS.to_string())),
                traced(ROUNDS).stdout,
                under_perf(ROUNDS),
            ]
        };
        let turns: Vec<_> = (0..TURNS).map(turn).collect();
        let best =
            |way: usize| turns.iter().map(|turn| parse(&turn[way])).min_by_key(|run| run.elapsed).unwrap();
        let slower = |way| 100.0 * (best(way).elapsed.div_duration_f64(best(0).elapsed) - 1.0);
        Run { elapsed: start.elapsed(), ..best(1) }
            .with("% slower", slower(1))
            .with("bytes a sample", sizes.0)
            .with("% slower under perf", slower(2))
            .with("bytes in perf", sizes.1)
    });

    // Far steadier, though blind to what sampling does to the caches.
    let program = LazyCell::new(|| build(&scratch, "interrupted.c", &[]));
    bench.measure_whole("interruptions", || {
        let share = |output: &str| output.split_whitespace().next().unwrap().parse::<f64>().unwrap();
        let (alone, mut ours) = (share(&succeed(&mut scratch.command(&*program))), 0.0);
        let run = Run::time(|| ours = share(&scratch.record(&["--strict", &program]).stdout));
        let perfs = share(&succeed(scratch.command("perf").args(PERF).arg(&*program)));
        run.with("% more of its time", ours - alone).with("% under perf", perfs - alone)
    });
}
