//! Samples that stand for different amounts of CPU time, in made-up traces.

use crate::support::viewer::Viewer;
use crate::support::*;
use serde_json::{Value, json};
use trace_format::{
    Anchor, Arg, Class, Compression, FileSink, Kind, Location, Nanos, Process, SAMPLE_WEIGHT, StackId,
    Symbol, Thread, Track, Writer,
};

const MS: u64 = 1_000_000;
const LENGTH: u64 = 1000 * MS;

/// A function, its number of samples, and the weight that their label states.
type Samples = (&'static str, u64, Option<u64>);

/// The function with fewer samples has 70% of the time.
const TWO_WEIGHTS: [Samples; 2] = [("parse", 300, Some(MS)), ("MPI_Wait", 175, Some(4 * MS))];

/// One second of a main thread that is sampled, while three others wait for its CPU.
fn write(scratch: &Scratch, file: &str, sampling_hz: u64, samples: &[Samples]) {
    let file = std::fs::File::create(scratch.path(file)).unwrap();
    let mut writer = Writer::new(FileSink::new(file, Compression::Zstd).unwrap());
    writer.catalog.add_fact("sampling_hz", &sampling_hz.to_string());
    writer.catalog.add_anchor(Anchor { at: Nanos(0), monotonic_ns: 1, utc_ns: 1 });
    let [name, source, key] = ["app", "cpu", SAMPLE_WEIGHT].map(|text| writer.catalog.text(text));
    let process = writer.catalog.add_process(Process { pid: 1, name, ..Process::default() });
    let threads = [1, 2, 3, 4].map(|tid| writer.catalog.add_thread(Thread { process, tid, name }));
    let track_of = |thread, kind| Track { process, thread, kind, source, ..Track::default() };
    for thread in threads {
        let class = if thread == threads[0] { Class::RUNNING } else { Class::PREEMPTED };
        let track = writer.catalog.add_track(track_of(thread, Kind::SWITCH));
        let label = writer.catalog.label(class.name(), "", class, &[]);
        writer.span(track, label, Nanos(0), Nanos(LENGTH), false, &[]);
    }
    let track = writer.catalog.add_track(track_of(threads[0], Kind::SAMPLE));
    let mut now = 0;
    for &(function, count, weight) in samples {
        let symbols = vec![Symbol { function: writer.catalog.text(function), ..Symbol::default() }];
        let location = writer.catalog.add_location(Location { symbols, ..Location::default() });
        let stack = writer.catalog.stack(StackId::NONE, location);
        let arg = weight.map(|weight| Arg::new(key, trace_format::Value::Unsigned(weight)));
        let label = writer.catalog.label("sample", "", Class::PLAIN, arg.as_slice());
        for _ in 0..count {
            writer.instant(track, label, Nanos(now), &[Arg::stack(stack)]);
            now += MS;
        }
    }
    writer.finish(Nanos(LENGTH)).close().unwrap();
}

fn run(scratch: &Scratch, args: &[&str]) -> String {
    succeed(scratch.command(TRACE).args(args))
}

fn columns(rows: &Value, keys: &[&str]) -> Value {
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| keys.iter().map(|&key| row[key].clone()).collect::<Value>()).collect()
}

/// Asserts that a report over `files` has the shares, order and counts of [`TWO_WEIGHTS`].
#[track_caller]
fn assert_two_weights(scratch: &Scratch, files: &[&str], report: &str) {
    let rows = run(scratch, &[&["stats", "-f", "json", "-r", report], files].concat()).parse().unwrap();
    assert_eq!(
        columns(&rows, &["Function", "Self (%)", "Self Samples", "Total (%)", "Total Samples"]),
        json!([["MPI_Wait", 70.0, 175, 70.0, 175], ["parse", 30.0, 300, 30.0, 300]]),
        "{report} of {files:?}"
    );
}

#[test]
fn reports_and_findings_go_by_weight_and_still_count_samples() {
    let scratch = Scratch::new();
    write(&scratch, "out.trace", 1000, &TWO_WEIGHTS);
    for report in ["cpu_sum", "cpu_top_down", "cpu_bottom_up"] {
        assert_two_weights(&scratch, &["out.trace"], report);
    }
    let ranks = run(&scratch, &["stats", "out.trace", "out.trace", "-r", "rank_sum", "-f", "json"]);
    assert_eq!(ranks.parse::<Value>().unwrap()[0]["Waiting (ns)"], 700 * MS);

    let findings = run(&scratch, &["analyze", "out.trace", "-f", "json"]);
    assert!(findings.contains("mostly to run MPI_Wait"), "{findings}");
    assert!(findings.contains("of all samples: MPI_Wait 70%, parse 30%"), "{findings}");
}

#[test]
fn flame_graphs_are_drawn_by_weight() {
    let scratch = Scratch::new();
    write(&scratch, "out.trace", 1000, &TWO_WEIGHTS);
    let svg = scratch.open("out.trace").export(&["--format", "flamegraph", "-o", "-"]);
    assert!(
        svg.contains("MPI_Wait (700 samples, 70.00%)") && svg.contains("Time on a CPU: 475 samples"),
        "{svg}"
    );

    let flame = Viewer::start(&scratch).ask("flame", &json!({"from": 0, "to": LENGTH}));
    assert_eq!(
        columns(&flame.parse::<Value>().unwrap()["boxes"], &["name", "left", "weight", "total"]),
        json!([
            ["app", 0, 1000 * MS, 475],
            ["MPI_Wait", 0, 700 * MS, 175],
            ["parse", 700 * MS, 300 * MS, 300]
        ])
    );
}

#[test]
fn folded_stacks_count_in_units_of_the_lightest_sample() {
    let scratch = Scratch::new();
    let folded = |samples: &[Samples]| {
        write(&scratch, "out.trace", 1000, samples);
        scratch.open("out.trace").export(&["--format", "folded", "-o", "-"])
    };
    assert_eq!(folded(&TWO_WEIGHTS), "app;MPI_Wait 700\napp;parse 300\n");
    assert_eq!(folded(&[("a", 7, Some(4 * MS)), ("b", 3, Some(4 * MS))]), "app;a 7\napp;b 3\n");
    // Two samples of one and a half units make three between them.
    let uneven = [("a", 1, Some(3 * MS)), ("b", 1, Some(3 * MS)), ("c", 1, Some(2 * MS))];
    assert_eq!(folded(&uneven), "app;a 1\napp;b 2\napp;c 1\n");
    // A weight of 0 is taken as none, which leaves the sampling period.
    assert_eq!(folded(&[("a", 2, Some(2 * MS)), ("b", 1, Some(0))]), "app;a 4\napp;b 1\n");
}

#[test]
fn a_lower_sampling_rate_is_no_change_in_a_diff() {
    let scratch = Scratch::new();
    write(&scratch, "old.trace", 1000, &[("parse", 300, None), ("MPI_Wait", 700, None)]);
    write(
        &scratch,
        "new.trace",
        1000,
        &[("parse", 300, Some(MS)), ("parse", 25, Some(4 * MS)), TWO_WEIGHTS[1]],
    );
    let changes = run(&scratch, &["diff", "old.trace", "new.trace", "-f", "json"]).parse().unwrap();
    let changes = columns(&changes, &["Name", "Effect (ns)", "Old Count", "New Count"]);
    for expected in [json!(["MPI_Wait", 0, 700, 175]), json!(["parse", 100 * MS, 300, 325])] {
        assert!(changes.as_array().unwrap().contains(&expected), "{expected} is not in {changes}");
    }
}

#[test]
fn traces_of_different_rates_keep_their_weights_when_merged() {
    let scratch = Scratch::new();
    write(&scratch, "fast.trace", 1000, &[("parse", 300, None)]);
    write(&scratch, "slow.trace", 250, &[("MPI_Wait", 175, None)]);
    for files in [["fast.trace", "slow.trace"], ["slow.trace", "fast.trace"]] {
        assert_two_weights(&scratch, &files, "cpu_sum");
        run(&scratch, &["merge", files[0], files[1], "-f", "-o", "both.trace"]);
        assert_two_weights(&scratch, &["both.trace"], "cpu_sum");
    }
}

#[test]
fn exports_carry_each_samples_weight() {
    let scratch = Scratch::new();
    write(&scratch, "out.trace", 1000, &TWO_WEIGHTS);
    let recording = scratch.open("out.trace");
    let weights = recording.samples().into_iter().map(|sample| sample.args[SAMPLE_WEIGHT].as_u64().unwrap());
    assert_eq!(weights.sum::<u64>(), LENGTH);

    recording.export(&["--format", "parquet", "-o", "tables"]);
    let query = "SELECT name, sum(weight_ns) FROM 'tables/sample.parquet' GROUP BY name ORDER BY 2";
    assert_eq!(scratch.query("duckdb", &[query])[0], json!([["parse", 300 * MS], ["MPI_Wait", 700 * MS]]));

    recording.export(&["--format", "sqlite", "-o", "out.sqlite"]);
    run(&scratch, &["import", "out.sqlite", "-o", "imported.trace"]);
    assert_two_weights(&scratch, &["imported.trace"], "cpu_sum");
}

#[test]
fn a_merge_of_different_rates_is_no_change_in_a_diff() {
    let scratch = Scratch::new();
    write(&scratch, "parse.trace", 1000, &[("parse", 300, None)]);
    write(&scratch, "fast.trace", 1000, &[("MPI_Wait", 700, None)]);
    write(&scratch, "slow.trace", 250, &[("MPI_Wait", 175, None)]);
    run(&scratch, &["merge", "parse.trace", "fast.trace", "-o", "even.trace"]);
    for [first, second] in [["parse.trace", "slow.trace"], ["slow.trace", "parse.trace"]] {
        run(&scratch, &["merge", first, second, "-f", "-o", "mixed.trace"]);
        for [old, new] in [["even.trace", "mixed.trace"], ["mixed.trace", "even.trace"]] {
            let changes = run(&scratch, &["diff", old, new, "-f", "json", "--fail-over", "1%"]);
            let changes = columns(&changes.parse().unwrap(), &["Name", "Effect (ns)"]);
            for expected in [json!(["MPI_Wait", 0]), json!(["parse", 0])] {
                assert!(changes.as_array().unwrap().contains(&expected), "{expected} is not in {changes}");
            }
        }
    }
}
