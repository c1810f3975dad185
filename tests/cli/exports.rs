//! Exports for other tools, read back with those tools' own code.

use crate::support::*;

/// Both have every event but the counters' readings, to the nanosecond, and an arrow for each piece of GPU work.
fn check(scratch: &Scratch, recording: &Recording) {
    for format in ["perfetto", "chrome"] {
        recording.export(&["--format", format, "-f", "-o", format]);
    }
    let events = recording.events();
    let name = |event: &Event| match (&*event.kind, event.args["domain"].as_str()) {
        ("sample", _) => event.stack[0].as_str().unwrap().into(),
        (_, Some(domain)) => format!("{domain}:{}", event.name),
        _ => event.name.clone(),
    };
    let mut expected: Vec<_> = events
        .iter()
        .filter(|event| event.kind != "counter")
        .map(|event| (event.start, event.end, name(event)))
        .collect();
    expected.sort();
    let output = succeed(scratch.command(python()).args([&program("read_exports.py"), "perfetto", "chrome"]));
    let lines: Vec<_> = output.lines().collect();
    for &[arrows, slices] in lines.as_array::<4>().unwrap().as_chunks().0 {
        let mut found: Vec<(u64, u64, String)> = serde_json::from_str(slices).unwrap();
        found.sort();
        assert!(found == expected, "{} for {}", found.len(), expected.len());
        assert_eq!(arrows, events.iter().filter(|event| event.kind == "gpu").count().to_string());
    }
}

#[test]
fn perfetto_and_chrome_have_every_event_and_launch_arrow() {
    let scratch = Scratch::new();
    check(&scratch, &scratch.record(&[&python(), &program("pyopencl_steps.py")]));
}

#[test]
fn crossing_ranges_get_lanes_and_awkward_names_stay_text() {
    let scratch = Scratch::new();
    let ranges = scratch.build("ranges.c", &[]);
    check(&scratch, &scratch.record(&["sh", "-c", "$0 crossing 100; exec $0 names 2", &ranges]));
    let refused = scratch.trace(&["export", "out.trace", "--format", "chrome", "-o", "perfetto"]);
    assert!(refused.status.code() == Some(2) && text(&refused.stderr).contains("--force-overwrite"));
}
