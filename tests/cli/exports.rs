//! The Perfetto and Chrome exports, opened in Perfetto's own trace processor.

use crate::support::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const ERRORS: &str = "SELECT name, value FROM stats WHERE severity != 'info' AND value > 0";
const SLICES: &str = "SELECT ts, dur, category, name FROM slice";
const FLOWS: &str = "SELECT launch.ts AS a, launch.name AS b, work.ts AS c, work.name AS d FROM flow \
    JOIN slice AS launch ON launch.id = slice_out JOIN slice AS work ON work.id = slice_in";
/// Perfetto names a Chrome counter after its event and its argument. It makes a counter of its own for stack samples.
const COUNTERS: &str = "SELECT coalesce(pid, 0), replace(track.name, ' value', '') AS name, ts, value FROM counter \
    JOIN counter_track AS track ON track.id = track_id \
    LEFT JOIN process_counter_track AS own ON own.id = track_id LEFT JOIN process USING (upid) \
    WHERE track.type != 'perf_cpu_counter'";

fn slice_name(event: &Event) -> String {
    match (&*event.kind, event.args["domain"].as_str()) {
        ("sample", _) => event.stack[0].as_str().unwrap().into(),
        (_, Some(domain)) => format!("{domain}:{}", event.name),
        _ => event.name.clone(),
    }
}

/// The rows that [`SLICES`], [`FLOWS`] and [`COUNTERS`] should give.
fn expected_rows(events: &[Event]) -> [Vec<Value>; 3] {
    let calls = events.iter().filter(|event| event.kind == "call");
    let launches: BTreeMap<_, _> =
        calls.filter_map(|call| Some(((call.pid, call.correlation?), call))).collect();
    let [mut slices, mut flows, mut counters] = [Vec::new(), Vec::new(), Vec::new()];
    for event in events {
        if event.kind == "counter" {
            counters.push(json!([event.pid, event.name, event.start, event.args["value"].as_f64().unwrap()]));
        } else {
            slices.push(json!([event.start, event.end - event.start, event.source, slice_name(event)]));
        }
        if event.kind == "gpu" {
            let launch = launches[&(event.pid, event.correlation.unwrap())];
            flows.push(json!([launch.start, launch.name, event.start, event.name]));
        }
    }
    [slices, flows, counters]
}

/// Checks that Perfetto finds every event of both exports, to the nanosecond, and reports no error.
/// Returns how many slices, flows and counter values there are.
fn check(scratch: &Scratch, recording: &Recording) -> [usize; 3] {
    let lines = |rows: &[Value]| rows.iter().map(Value::to_string).collect::<Vec<_>>();
    let sorted = |mut lines: Vec<String>| {
        lines.sort();
        lines
    };
    let expected = expected_rows(&recording.events());
    for format in ["perfetto", "chrome"] {
        recording.export(&["--format", format, "-f", "-o", format]);
        let results = scratch.query_perfetto(format, &[ERRORS, SLICES, FLOWS, COUNTERS]);
        assert_eq!((results.len(), &results[0]), (4, &json!([])), "{format}");
        for (found, expected) in results[1..].iter().zip(&expected) {
            let (mut found, expected) = (lines(found.as_array().unwrap()), lines(expected));
            if format == "chrome" {
                // Perfetto's JSON importer keeps the `\u` escape of a control character as six characters of text,
                // and gives a name to a slice that has none.
                found = found
                    .iter()
                    .map(|line| line.replace(r"\\u00", r"\u00").replace("[No name]", ""))
                    .collect();
            }
            let (found, expected) = (sorted(found), sorted(expected));
            let first_difference = found.iter().zip(&expected).find(|(found, expected)| found != expected);
            assert_eq!((found.len(), first_difference), (expected.len(), None), "{format}");
        }
    }
    expected.map(|rows| rows.len())
}

#[test]
fn perfetto_finds_every_slice_flow_and_counter_value() {
    let scratch = Scratch::new();
    let [slices, flows, counters] =
        check(&scratch, &scratch.record(&[&python(), &program("pyopencl_steps.py")]));
    assert!(slices > 400 && flows == 102 && counters >= 2, "{slices} {flows} {counters}");
}

#[test]
fn crossing_ranges_get_lanes_and_awkward_names_stay_text() {
    let scratch = Scratch::new();
    let ranges = scratch.build("ranges.c", &[]);
    let recording = scratch.record(&["sh", "-c", "$0 crossing 100; exec $0 names 2", &ranges]);
    let [slices, ..] = check(&scratch, &recording);
    assert!(slices > 100);
    let chrome: Value = std::fs::read_to_string(scratch.path("chrome")).unwrap().parse().unwrap();
    assert!(chrome["traceEvents"].as_array().unwrap().iter().any(|event| event["name"] == "\x1b[2Jescape"));
    let refused = scratch.trace(&["export", "out.trace", "--format", "chrome", "-o", "perfetto"]);
    assert!(refused.status.code() == Some(2) && text(&refused.stderr).contains("--force-overwrite"));
}

#[test]
fn perfetto_finds_each_samples_thread_and_stack_in_a_small_file() {
    const STACKS: &str = "WITH RECURSIVE path(id, names) AS (\
            SELECT site.id, name FROM stack_profile_callsite AS site JOIN stack_profile_frame AS frame ON frame.id = frame_id \
                WHERE parent_id IS NULL \
            UNION ALL SELECT site.id, name || ';' || names FROM path JOIN stack_profile_callsite AS site ON parent_id = path.id \
                JOIN stack_profile_frame AS frame ON frame.id = frame_id) \
        SELECT ts, tid, names FROM perf_sample JOIN thread USING (utid) JOIN path ON path.id = callsite_id ORDER BY ts, tid";
    let scratch = Scratch::new();
    let recording = scratch.record(&[
        "--python",
        "false",
        &python(),
        "-c",
        "import json\nfor _ in range(150): json.dumps([[1.5]] * 9000)",
    ]);
    recording.export(&["--format", "perfetto", "-o", "perfetto"]);
    let mut samples: Vec<_> = recording.events().into_iter().filter(|event| event.kind == "sample").collect();
    samples.sort_by_key(|sample| (sample.start, sample.tid));
    let row = |sample: &Event| {
        json!([
            sample.start,
            sample.tid,
            sample
                .stack
                .as_array()
                .unwrap()
                .iter()
                .map(|name| name.as_str().unwrap())
                .collect::<Vec<_>>()
                .join(";")
        ])
    };
    assert!(samples.len() > 100);
    assert_eq!(scratch.query_perfetto("perfetto", &[STACKS])[0], samples.iter().map(row).collect::<Value>());
    let size = |name| scratch.path(name).metadata().unwrap().len();
    assert!(size("perfetto") < 5 * size("out.trace"), "{} {}", size("perfetto"), size("out.trace"));
}
