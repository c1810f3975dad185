//! Small traces that could take a great deal of memory to read.

use crate::support::viewer::Viewer;
use crate::support::*;
use serde_json::{Value, json};
use std::fs::File;
use trace_format::{Arg, Location, StackId, Symbol};
use trace_format::{Class, Compression, FileSink, Kind, Nanos, Process, Thread, Track, TrackId, Writer};

/// A trace with one track, of one process.
fn begin(
    scratch: &Scratch,
    file: &str,
    rank: &str,
    kind: Kind,
    source: &str,
) -> (Writer<FileSink<File>>, TrackId) {
    let file = File::create(scratch.path(file)).unwrap();
    let mut writer = Writer::new(FileSink::new(file, Compression::Zstd).unwrap());
    let [name, rank, source] = ["app", rank, source].map(|text| writer.catalog.text(text));
    let process = writer.catalog.add_process(Process { pid: 1, name, rank, ..Process::default() });
    let thread = writer.catalog.add_thread(Thread { process, tid: 1, name });
    let track = writer.catalog.add_track(Track { process, thread, kind, source, ..Track::default() });
    (writer, track)
}

/// Runs `trace`, checks its peak memory, and gives its output.
#[track_caller]
fn run_within(scratch: &Scratch, megabytes: u64, args: &[&str]) -> String {
    let measure = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print()
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";
    // Each thread has totals of its own, so the figure is taken on one core.
    let pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])";
    let output =
        succeed(scratch.command(python()).args(["-c", &format!("{pin}\n{measure}"), TRACE]).args(args));
    let (output, peak) = output.trim_end().rsplit_once('\n').unwrap();
    assert!(peak.parse::<u64>().unwrap() < megabytes * 1000, "{} took {peak} kB", args[0]);
    output.into()
}

#[test]
fn deep_stacks_that_all_differ_take_little_memory() {
    const SAMPLES: u64 = 2048;
    const DEPTH: u64 = 600;
    let scratch = Scratch::new();
    let (mut writer, track) = begin(&scratch, "out.trace", "", Kind::SAMPLE, "cpu");
    let locations = ["left", "right"].map(|name| {
        let symbols = vec![Symbol { function: writer.catalog.text(name), ..Symbol::default() }];
        writer.catalog.add_location(Location { symbols, ..Location::default() })
    });
    let label = writer.catalog.label("sample", "", Class::PLAIN, &[]);
    for sample in 0..SAMPLES {
        // The stack spells out the sample's number again and again, so the tree forks evenly at its first 11 levels.
        let turns = (0..DEPTH).map(|depth| locations[(sample >> (depth % 11)) as usize & 1]);
        let stack = turns.fold(StackId::NONE, |caller, location| writer.catalog.stack(caller, location));
        writer.instant(track, label, Nanos(sample), &[Arg::stack(stack)]);
    }
    writer.finish(Nanos(SAMPLES)).close().unwrap();

    for report in ["cpu_top_down", "cpu_bottom_up"] {
        let rows = run_within(&scratch, 120, &["stats", "out.trace", "-r", report, "-f", "json"]);
        let rows: Vec<Value> = serde_json::from_str(&rows).unwrap();
        // Nine levels have branches of at least a thousandth.
        assert_eq!(rows.len(), 1022);
        assert!(rows.iter().all(|row| row["Total Samples"] == 1024 >> row["Depth"].as_u64().unwrap()));
    }
    let folded = run_within(&scratch, 120, &["export", "out.trace", "--format", "folded"]);
    assert_eq!(
        folded.lines().filter(|line| line.ends_with(" 1") && line.split(';').count() == 601).count(),
        2048
    );
    let svg = run_within(&scratch, 120, &["export", "out.trace", "--format", "flamegraph"]);
    for words in
        ["app (2,048 samples, 100.00%)", "left (1,024 samples, 50.00%)", "count towards their callers"]
    {
        assert!(svg.contains(words), "{words}");
    }
    let flame = Viewer::start(&scratch).ask("flame", &json!({"from": 0, "to": SAMPLES}));
    let flame: Value = flame.parse().unwrap();
    assert_eq!((&flame["total"], flame["boxes"].as_array().unwrap().len()), (&json!(SAMPLES), 2047));
}

#[test]
fn ranks_with_the_same_names_share_them() {
    const RANKS: u64 = 48;
    const NAMES: u64 = 20_000;
    const SLOW_NS: u64 = 50_000_000;
    let scratch = Scratch::new();
    let files: Vec<_> = (0..RANKS).map(|rank| format!("r{rank}.trace")).collect();
    for (rank, file) in (0..).zip(&files) {
        let (mut writer, track) = begin(&scratch, file, &rank.to_string(), Kind::RANGE, "nvtx");
        let mut now = 0;
        // Each rank meets the names in another order, and so gives them other ids.
        for number in (0..NAMES).map(|step| (step + rank * 101) % NAMES) {
            let label = writer.catalog.label(&format!("step {number}"), "job", Class::PUSH_POP, &[]);
            let length = number + 1 + if (rank, number) == (5, 77) { SLOW_NS } else { 0 };
            writer.span(track, label, Nanos(now), Nanos(now + length), false, &[]);
            now += length;
        }
        writer.finish(Nanos(now)).close().unwrap();
    }
    let mut args = vec!["stats", "-r", "nvtx_sum,rank_sum", "-f", "json"];
    args.extend(files.iter().map(String::as_str));
    let reports: Value = run_within(&scratch, 100, &args).parse().unwrap();
    let rows = reports["nvtx_sum"].as_array().unwrap();
    assert_eq!(rows.len() as u64, NAMES);
    for row in rows {
        let number: u64 = row["Range"].as_str().unwrap().strip_prefix("job:step ").unwrap().parse().unwrap();
        let total = RANKS * (number + 1) + if number == 77 { SLOW_NS } else { 0 };
        assert_eq!([&row["Instances"], &row["Total Time (ns)"]], [RANKS, total], "{row}");
    }
    let [first, second] = [0, 1].map(|place| &reports["rank_sum"][place]);
    assert_eq!(
        json!([first["Rank"], first["Slowest Range"], second["Slowest Range"]]),
        json!([5, "job:step 77", null])
    );
}
