//! Commands on very large or very many traces, each as a multiple of `trace stats` in the same run.

use crate::figures::{Bench, Run};
use crate::recording::{build, with_peak_memory};
use crate::support::{Scratch, TRACE, succeed};
use std::cell::LazyCell;
use trace_format::*;

const RANKS: u64 = 256;
const RANGES_EACH: u64 = 20_000;

/// A made-up training loop. Each step has a range around a launch, its kernel, and a gap before the next.
fn write_launches(scratch: &Scratch, events: u64) {
    let file = std::io::BufWriter::new(std::fs::File::create(scratch.path("out.trace")).unwrap());
    let mut writer = Writer::new(FileSink::new(file, Compression::Zstd).unwrap());
    let catalog = &mut writer.catalog;
    let process = catalog.add_process(Process { pid: 1, ..Process::default() });
    let thread = catalog.add_thread(Thread { process, tid: 1, name: TextId::NONE });
    let [ranges, calls, queue] =
        [(Kind::RANGE, "nvtx"), (Kind::CALL, "cuda"), (Kind::GPU, "cuda")].map(|(kind, source)| {
            let source = catalog.text(source);
            catalog.add_track(Track { process, thread, kind, source, ..Track::default() })
        });
    let (range, call) = (
        catalog.label("op", "", Class::PUSH_POP, &[]),
        catalog.label("cudaLaunchKernel", "", Class::PLAIN, &[]),
    );
    let kernels: Vec<_> =
        (0..40).map(|number| catalog.label(&format!("k{number}"), "", Class::KERNEL, &[])).collect();
    let (mut now, mut noise) = (0, 1_u64);
    for step in 0..events / 3 {
        noise = noise.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let [start, launched, begun, end] =
            [500, 4000, 9000, 15_000].map(|offset| Nanos(now + offset + (noise >> 54)));
        let (launch, id) = (Launch::new(thread, call, start, launched), Arg::correlation(step));
        writer.span(ranges, range, Nanos(now), begun, false, &[]);
        writer.span(calls, call, start, launched, false, &[id]);
        writer.span(
            queue,
            kernels[(noise >> 32) as usize % 40],
            begun,
            end,
            false,
            &[&launch.args(begun)[..], &[id]].concat(),
        );
        now += 20_000;
    }
    writer.finish(Nanos(now)).close().unwrap();
}

fn analyze(bench: &mut Bench, name: &str, fill: impl FnOnce(&Scratch)) {
    let scratch = Scratch::new();
    let filled = LazyCell::new(|| fill(&scratch));
    bench.measure_whole(name, || {
        LazyCell::force(&filled);
        let mut peaks = [0.0; 2];
        let [stats, run] = [0, 1].map(|place| {
            Run::time(|| {
                peaks[place] = with_peak_memory(&scratch, &[], &[["stats", "analyze"][place], "out.trace"]).1
            })
        });
        let ratio = run.elapsed.div_duration_f64(stats.elapsed);
        run.with("times stats", ratio).with("MB peak", peaks[1]).with("MB for stats", peaks[0])
    });
}

pub fn run(bench: &mut Bench) {
    analyze(bench, "analyze, 100M ranges", |scratch| {
        scratch.record(&["--when-full", "wait", &build(scratch, "nested.c", &[]), "100000000"]);
    });
    analyze(bench, "analyze, 100M with launches", |scratch| write_launches(scratch, 100_000_000));
    analyze(bench, "analyze, clpeak", |scratch| drop(scratch.record(&["clpeak", "--kernel-latency"])));

    let scratch = Scratch::new();
    let files = LazyCell::new(|| {
        let program = build(&scratch, "nested.c", &[]);
        scratch.record(&[&program, &(RANKS * RANGES_EACH).to_string()]);
        let record = |rank: u64| {
            let (mut command, file) = (scratch.command(TRACE), format!("{rank}.trace"));
            succeed(command.env("RANK", rank.to_string()).args([
                "record",
                "-o",
                &file,
                &program,
                &RANGES_EACH.to_string(),
            ]));
            file
        };
        (0..RANKS).map(record).collect::<Vec<_>>()
    });
    bench.measure_whole("stats, 256 ranks", || {
        let command: Vec<_> = ["stats"].into_iter().chain(files.iter().map(String::as_str)).collect();
        let size = |file: &str| scratch.path(file).metadata().unwrap().len() as f64;
        let (one, mut peak) =
            (Run::time(|| drop(with_peak_memory(&scratch, &[], &["stats", "out.trace"]))), 0.0);
        let run = Run::time(|| peak = with_peak_memory(&scratch, &[], &command).1);
        let ratio = run.elapsed.div_duration_f64(one.elapsed) * size("out.trace")
            / files.iter().map(|file| size(file)).sum::<f64>();
        run.with("times one file's time for each byte", ratio).with("MB peak", peak)
    });
}
