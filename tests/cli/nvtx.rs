//! NVTX, and exact counts when rings fill.

use crate::support::*;
use serde_json::json;

#[test]
fn every_form_of_event_is_recorded_with_its_attributes() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("nvtx_forms.c", &[])]);
    recording.assert_clean();
    let long = ["a name that differs only at the end 1", "a name that differs only at the end 2"];
    let once = ["outer", "wide ✓", "io:registered", "crossing", "io:structured"].map(|name| (name, 1));
    assert_eq!(
        recording.ranges(),
        counts(&[&once[..], &[("reuse", 6), ("reused", 2), (long[0], 2), (long[1], 2)]].concat())
    );

    let events = recording.events_of("nvtx");
    let (outer, registered) = (only(&events, "outer"), only(&events, "registered"));
    assert!(registered.start <= outer.end && outer.end <= registered.end);
    assert_eq!(
        registered.args,
        json!({"domain": "io", "style": "PushPop", "category": 7, "category_name": "disk", "color": "#ff102030", "payload": 42})
    );
    assert_eq!(
        only(&events, "structured").args,
        json!({"domain": "io", "style": "PushPop", "layer": -3, "loss": 0.5, "shape": [2, 4, 8], "tag": "train"})
    );
    assert_eq!(
        (&only(&events, "crossing").args["style"], only(&events, "crossing").tid),
        (&json!("StartEnd"), outer.tid)
    );
    assert_eq!(only(&events, "mark").kind, "mark");
    let payloads: Vec<_> =
        events.iter().filter(|event| event.name == "number").map(|event| &event.args["payload"]).collect();
    assert_eq!(json!(payloads), json!([1_u64 << 63, -2, 0.25, 4_000_000_000_u32, -5, 1.5]));
    assert!(
        recording.report("thread_sum").iter().any(|thread| thread["Name"] == "worker with a long name ✓")
    );
}

#[test]
fn cpp_ranges_end_as_exceptions_pass() {
    let scratch = Scratch::new();
    let recording =
        scratch.record_cleanly(&["--compress", "none"], &[&scratch.build("nvtx_scoped.cpp", &[])]);
    assert_eq!(recording.ranges(), counts(&[("whole", 1), ("solver:iterate", 100), ("solver:inner", 100)]));
}

#[test]
fn threads_that_reuse_rings_keep_their_own_events() {
    let scratch = Scratch::new();
    let events =
        scratch.record_cleanly(&[], &[&scratch.build("ranges.c", &[]), "threads", "50"]).events_of("nvtx");
    let mut by_thread = std::collections::BTreeMap::<u64, u64>::new();
    events.iter().for_each(|event| *by_thread.entry(event.tid).or_default() += 1);
    assert_eq!(by_thread.into_values().collect::<Vec<_>>(), [50; 160]);
}

#[test]
fn recorded_plus_lost_equals_emitted_on_the_smallest_ring() {
    let scratch = Scratch::new();
    let recording = scratch.try_record(&[
        "--strict",
        "--buffer-size",
        "64K",
        &scratch.build("ranges.c", &[]),
        "mixed",
        "1000000",
    ]);
    let summary = recording.summary();
    assert_eq!(summary["events"]["nvtx"].as_u64().unwrap() + summary["lost"].as_u64().unwrap(), 4_000_000);
    assert_eq!(
        (recording.status, &summary["open"], recording.warnings()),
        (Some(125), &json!(0), vec!["events-lost".into()])
    );
    assert!(recording.stderr.contains("--when-full wait"));
}

#[test]
fn waiting_loses_nothing_on_the_smallest_ring() {
    let scratch = Scratch::new();
    let flags = ["--strict", "--buffer-size", "64K", "--when-full", "wait"];
    let recording = scratch.record_cleanly(&flags, &[&scratch.build("ranges.c", &[]), "mixed", "50000"]);
    assert_eq!(recording.ranges(), counts(&[("outer", 50_000), ("inner", 50_000), ("crossing", 50_000)]));
}

#[test]
fn ranges_past_the_depth_limit_and_a_spare_pop_are_counted() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("ranges.c", &[]), "deep", "100000"]);
    assert_eq!(recording.ranges(), counts(&[("deep", 4096), ("after", 100_000)]));
    assert_eq!(
        (&recording.summary()["lost"], recording.warnings()),
        (&json!(95_904), vec!["limit-reached".into(), "unmatched-end".into()])
    );
}

#[test]
fn ranges_from_a_signal_handler_are_recorded_or_counted() {
    let scratch = Scratch::new();
    let recording =
        scratch.record(&["--when-full", "wait", &scratch.build("ranges.c", &[]), "signals", "2000000"]);
    let (ranges, lost) = (recording.ranges(), recording.summary()["lost"].as_u64().unwrap());
    assert_eq!(ranges["plain"], 2_000_000);
    assert_eq!(ranges.get("handler").unwrap_or(&0) + lost, recording.stdout.trim().parse::<u64>().unwrap());
}

#[test]
fn awkward_names_stay_text_in_every_format() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("ranges.c", &[]), "names", "1"]);
    let names = [
        "quote\" comma, tab\t line\nbreak",
        "\x1b[2Jescape",
        "=1+1",
        "bad \u{fffd} byte",
        &"x".repeat(16_384),
        "",
    ];
    assert_eq!(recording.ranges(), counts(&names.map(|name| (name, 1))));
    assert_eq!(recording.events_of("nvtx").into_iter().map(|event| event.name).collect::<Vec<_>>(), names);
    assert_eq!(recording.warnings(), ["limit-reached"]);
    for (format, lines, formula) in [("table", 10, " =1+1"), ("csv", 7, ",'=1+1"), ("tsv", 7, "\t'=1+1")] {
        let output = recording.stats(&["-r", "nvtx_sum", "-f", format]);
        assert!(
            !output.contains('\x1b') && output.lines().count() == lines && output.contains(formula),
            "{output}"
        );
    }
}

#[test]
fn a_long_registered_string_is_sent_once_and_whole() {
    let scratch = Scratch::new();
    // A copy for each range would overflow this ring many times.
    let recording =
        scratch.record_cleanly(&["--buffer-size", "1M"], &[&scratch.build("nvtx_long_strings.c", &[])]);
    let events = recording.events_of("nvtx");
    assert_eq!(events.len(), 1000);
    assert!(events.iter().all(|event| event.name == "thunk" && event.args["module"] == "x".repeat(65_330)));
}
