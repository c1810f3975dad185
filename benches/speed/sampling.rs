//! What sampling whole stacks at 1 kHz costs a program and a file, beside perf doing the same.

use crate::figures::Bench;
use crate::recording::{build, parse};
use crate::support::{Scratch, succeed};
use std::cell::LazyCell;

const ROUNDS: u64 = 60_000;

pub fn run(bench: &mut Bench) {
    let scratch = Scratch::new();
    let (program, rounds) = (LazyCell::new(|| build(&scratch, "sorting.c", &[])), ROUNDS.to_string());
    bench.measure("sampling", ROUNDS, || {
        let untraced = || parse(&succeed(scratch.command(&*program).arg(&rounds))).elapsed.as_secs_f64();
        let before = untraced();
        let recording = scratch.record(&["--strict", &program, &rounds]);
        let flags = [
            "record",
            "-q",
            "-N",
            "--no-bpf-event",
            "-F",
            "1000",
            "--call-graph",
            "dwarf",
            "-o",
            "perf.data",
        ];
        let under_perf = parse(&succeed(scratch.command("perf").args(flags).args([&program, &rounds])));
        let alone = before.midpoint(untraced());

        let listing = succeed(scratch.command("perf").args(["script", "-i", "perf.data", "-F", "tid"]));
        let each = |file, samples: f64| scratch.path(file).metadata().unwrap().len() as f64 / samples;
        let run = parse(&recording.stdout);
        let [ours, perfs] = [&run, &under_perf].map(|run| 100.0 * (run.elapsed.as_secs_f64() / alone - 1.0));
        run.with("% slower", ours)
            .with(
                "bytes a sample",
                each("out.trace", recording.summary()["events"]["samples"].as_f64().unwrap()),
            )
            .with("% slower under perf", perfs)
            .with("bytes in perf", each("perf.data", listing.split_whitespace().count() as f64))
    });
}
