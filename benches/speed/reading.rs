//! Commands on very large or very many traces, each as a multiple of `trace stats` in the same run.

use crate::figures::{Bench, Figure, PEAK_MB};
use crate::recording::{build, with_peak_memory};
use crate::support::{Scratch, TRACE, succeed};
use crate::timing::seconds_of;
use std::cell::LazyCell;
use trace_format::*;

const RANKS: u64 = 256;
const JOB_RANKS: u64 = 1024;
const RANKS_OF_A_MACHINE: u64 = 64;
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

/// One rank of a made-up job. Each step sends to the next rank, receives from the last, and has an allreduce.
fn write_rank(scratch: &Scratch, name: &str, rank: u64, steps: u64) {
    let file = std::io::BufWriter::new(std::fs::File::create(scratch.path(name)).unwrap());
    let mut writer = Writer::new(FileSink::new(file, Compression::Zstd).unwrap());
    let catalog = &mut writer.catalog;
    catalog.add_anchor(Anchor { at: Nanos(0), monotonic_ns: 1, utc_ns: 1 });
    catalog.add_fact("boot", &(rank / RANKS_OF_A_MACHINE).to_string());
    let (number, source) = (catalog.text(&rank.to_string()), catalog.text("mpi"));
    let process = catalog.add_process(Process { pid: 1, rank: number, ..Process::default() });
    let thread = catalog.add_thread(Thread { process, tid: 1, name: TextId::NONE });
    let calls = catalog.add_track(Track { process, thread, kind: Kind::CALL, source, ..Track::default() });
    let labels =
        ["MPI_Send", "MPI_Recv", "MPI_Allreduce"].map(|name| catalog.label(name, "", Class::PLAIN, &[]));
    let [message, collective, bytes, ranks] =
        ["message", "collective", "bytes", "ranks"].map(|key| catalog.text(key));
    let link = |kind, id, end| Link { kind, id, end, scope: LinkScope::Job }.arg();
    let (size, mut noise) = (Arg::new(bytes, Value::Unsigned(4096)), rank);
    for step in 0..steps {
        let mut at = |micros: u64| {
            noise = noise.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            Nanos((step * 1000 + micros) * 1000 + (noise >> 51))
        };
        let of_rank = |rank: u64| (1 + rank % JOB_RANKS) << 32 | step;
        writer.span(
            calls,
            labels[0],
            at(0),
            at(10),
            false,
            &[link(message, of_rank(rank), LinkEnd::Out), size],
        );
        writer.span(
            calls,
            labels[1],
            at(20),
            at(30),
            false,
            &[link(message, of_rank(rank + JOB_RANKS - 1), LinkEnd::In), size],
        );
        let [entry, exit] = [LinkEnd::Out, LinkEnd::In].map(|end| link(collective, 1 + step, end));
        writer.span(
            calls,
            labels[2],
            at(800),
            at(900),
            false,
            &[entry, Arg::new(ranks, Value::Unsigned(JOB_RANKS)), exit, size],
        );
    }
    writer.finish(Nanos(steps * 1_000_000)).close().unwrap();
}

/// The one file holds the same events as all the ranks' files, as their merge.
fn many_ranks(bench: &mut Bench) {
    let scratch = Scratch::new();
    let files = LazyCell::new(|| {
        let files: Vec<_> = (0..JOB_RANKS).map(|rank| format!("{rank}.trace")).collect();
        (0..).zip(&files).for_each(|(rank, name)| write_rank(&scratch, name, rank, 3000));
        succeed(scratch.command(TRACE).args(["merge", "-o", "out"]).args(&files));
        files
    });
    for command in ["stats", "analyze"] {
        let figures = [Figure::Cost("times one file's time for each byte"), Figure::Cost("seconds"), PEAK_MB];
        bench.measure(&format!("{command}, 1,024 MPI ranks"), figures, || {
            let all: Vec<_> = [command].into_iter().chain(files.iter().map(String::as_str)).collect();
            let size = |file: &str| scratch.path(file).metadata().unwrap().len() as f64;
            let ((one, _), (seconds, peak)) =
                (time_and_memory(&scratch, &[command, "out.trace"]), time_and_memory(&scratch, &all));
            [
                seconds / files.iter().map(|file| size(file)).sum::<f64>() / (one / size("out.trace")),
                seconds,
                peak,
            ]
        });
    }
}

/// Runs `trace`, and gives its seconds and its peak memory in MB.
fn time_and_memory(scratch: &Scratch, args: &[&str]) -> (f64, f64) {
    let mut peak = 0.0;
    let seconds = seconds_of(|| peak = with_peak_memory(scratch, &[], args).1);
    (seconds, peak)
}

fn analyze(bench: &mut Bench, name: &str, fill: impl FnOnce(&Scratch)) {
    let scratch = Scratch::new();
    let filled = LazyCell::new(|| fill(&scratch));
    bench.measure(name, [Figure::Cost("times stats"), PEAK_MB, Figure::Cost("MB for stats")], || {
        LazyCell::force(&filled);
        let (stats_seconds, stats_peak) = time_and_memory(&scratch, &["stats", "out.trace"]);
        let (seconds, peak) = time_and_memory(&scratch, &["analyze", "out.trace"]);
        [seconds / stats_seconds, peak, stats_peak]
    });
}

pub fn run(bench: &mut Bench) {
    many_ranks(bench);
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
    bench.measure("stats, 256 ranks", [Figure::Cost("times one file's time for each byte"), PEAK_MB], || {
        let command: Vec<_> = ["stats"].into_iter().chain(files.iter().map(String::as_str)).collect();
        let size = |file: &str| scratch.path(file).metadata().unwrap().len() as f64;
        let (one_file_seconds, _) = time_and_memory(&scratch, &["stats", "out.trace"]);
        let (seconds, peak) = time_and_memory(&scratch, &command);
        let bytes: f64 = files.iter().map(|file| size(file)).sum();
        [seconds / bytes / (one_file_seconds / size("out.trace")), peak]
    });
}
