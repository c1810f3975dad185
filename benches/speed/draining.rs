//! How draining scales with threads, on recorded rings and with no program running.

use crate::figures::{Bench, Figure};
use crate::recording::build;
use crate::support::{AGENT, Scratch};
use std::cell::LazyCell;
use std::time::Instant;
use trace_collector::RecordedRings;

/// Shared among eight threads, so that each ring holds its part without being drained.
const RANGES: u64 = 24_000_000;

pub fn run(bench: &mut Bench) {
    let scratch = Scratch::new();
    let rings = LazyCell::new(|| {
        let program = scratch.path(&build(&scratch, "flat.c", &[]));
        RecordedRings::record(AGENT, &[program.to_str().unwrap(), "plain", &RANGES.to_string(), "8"]).unwrap()
    });
    let rate = |threads| {
        let (rings, file) = (&*rings, std::fs::File::create(scratch.path("out.trace")).unwrap());
        let start = Instant::now();
        let (events, _) = rings.replay(threads, file).unwrap();
        assert!(events >= RANGES);
        RANGES as f64 / 1e6 / start.elapsed().as_secs_f64()
    };
    let figures = [Figure::Speed("M ranges a second on one thread"), Figure::Speed("times as many on two")];
    bench.measure("draining", figures, || {
        let (one, two) = (rate(1), rate(2));
        [one, two / one]
    });
}
