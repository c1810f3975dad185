//! Encoding, decoding and reporting, on a real recording of the nested workload.

use crate::figures::{Bench, Figure, PEAK_MB, TICKS_A_RANGE};
use crate::recording::{build, with_peak_memory};
use crate::support::Scratch;
use crate::timing::{Timing, seconds_of};
use std::cell::LazyCell;
use std::hint::black_box;
use trace_format::*;

const RANGES: u64 = 5_000_000;

/// The beginning of every range, with its label, and the end of every range, in order.
fn steps(trace: &Trace) -> Vec<(Nanos, Option<LabelId>)> {
    let mut ranges = Merge::new(trace, Order::Start, Window::ALL, |kind| kind == Kind::RANGE, |_| true);
    let (mut steps, mut ends) = (Vec::new(), Vec::new());
    while let Some((_, range)) = ranges.next_event() {
        steps.extend(ends.drain(ends.len().min(range.depth.into())..).rev());
        steps.push((range.start, Some(range.label)));
        ends.push((range.end, None));
    }
    steps
}

pub fn run(bench: &mut Bench) {
    let scratch = Scratch::new();
    let program = LazyCell::new(|| build(&scratch, "nested.c", &[]));
    let record = || scratch.record(&[&program, &RANGES.to_string()]).assert_clean();
    bench.measure("size, nested", [Figure::Cost("bytes a range")], || {
        record();
        [scratch.path("out.trace").metadata().unwrap().len() as f64 / RANGES as f64]
    });

    let trace = LazyCell::new(|| {
        record();
        Trace::open(scratch.path("out.trace")).unwrap()
    });
    let steps = LazyCell::new(|| steps(&trace));
    bench.measure("encode, a range", [TICKS_A_RANGE], || {
        let (steps, mut writer) =
            (&*steps, Writer::new(FileSink::new(std::io::sink(), Compression::Zstd).unwrap()));
        let track = writer.catalog.add_track(Track { kind: Kind::RANGE, ..Track::default() });
        // A domain of its own keeps each label's id, even where names repeat.
        for (id, label) in trace.catalog().labels() {
            writer.catalog.label(&trace.catalog()[label.name], &id.0.to_string(), label.class, &[]);
        }
        let timing = Timing::of(|| {
            let mut rest = &steps[..];
            while let Some(&(at, label)) = rest.first() {
                let (taken, _) =
                    writer.extend(track, 0, rest.as_chunks().0, |run: &[_; trace_format::Run::STEPS]| {
                        Some(trace_format::Run {
                            labels: run.map(|step| step.1.unwrap_or_default()),
                            times: run.map(|step| step.0),
                        })
                    });
                match label.filter(|_| taken == 0) {
                    Some(label) => writer.begin(track, label, at, &[]),
                    None => _ = taken == 0 && writer.end(track, at, &[]),
                }
                rest = &rest[(taken * trace_format::Run::STEPS).max(1)..];
            }
            writer.finish(trace.duration());
        });
        [timing.ticks_each(RANGES)]
    });
    bench.measure("decode, a range", [TICKS_A_RANGE], || {
        let (parts, mut decoder) = (trace.parts(Window::ALL, |_| true), Decoder::new(&trace));
        let timing = Timing::of(|| {
            for part in parts {
                decoder.read(part, |_| true, |segment| _ = black_box(segment));
            }
        });
        [timing.ticks_each(RANGES)]
    });
    for format in ["perfetto", "parquet", "sqlite"] {
        bench.measure(&format!("{format} export"), [Figure::Speed("M events a second"), PEAK_MB], || {
            LazyCell::force(&trace);
            let (mut peak, command) = (0.0, ["export", "out.trace", "--format", format, "-f", "-o", format]);
            let seconds = seconds_of(|| peak = with_peak_memory(&scratch, &[], &command).1);
            [RANGES as f64 / 1e6 / seconds, peak]
        });
    }
    for (name, prefix) in [("stats, all cores", &[][..]), ("stats, one core", &["taskset", "-c", "0"])] {
        bench.measure(name, [TICKS_A_RANGE, PEAK_MB], || {
            LazyCell::force(&trace);
            let mut peak = 0.0;
            let timing = Timing::of(|| peak = with_peak_memory(&scratch, prefix, &["stats", "out.trace"]).1);
            [timing.ticks_each(RANGES), peak]
        });
    }
}
