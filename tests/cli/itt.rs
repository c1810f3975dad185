//! ITT tasks, through Intel's `ittapi` package. No reader has any code for them.

use crate::support::viewer::Viewer;
use crate::support::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;

fn record<'a>(scratch: &'a Scratch, flags: &[&str], step_ms: &str) -> Recording<'a> {
    scratch.record(&[flags, &[&python(), &program("itt_tasks.py"), step_ms]].concat())
}

fn tasks(recording: &Recording) -> BTreeMap<String, u64> {
    recording.column("itt_sum", "Range", "Instances")
}

fn expected() -> BTreeMap<String, u64> {
    let requests = [("solver:request 0", 1), ("solver:request 1", 1), ("solver:request 2", 1)];
    let nested = [("solver:step", 10), ("io:inner <b>", 10), ("ittapi:finishing", 1), ("ittapi:child", 1)];
    counts(&[&requests[..], &nested].concat())
}

#[test]
fn tasks_are_recorded_apart_from_nvtx_ranges_of_the_same_name() {
    let scratch = Scratch::new();
    let recording = record(&scratch, &[], "2");
    recording.assert_clean();
    assert_eq!((tasks(&recording), recording.ranges()), (expected(), counts(&[("solver:step", 10)])));
    assert_eq!((&*recording.stdout, &recording.summary()["events"]["itt"]), ("done\n", &json!(25)));

    let events = recording.events_of("itt");
    let (request, finishing, child) =
        (only(&events, "request 1"), only(&events, "finishing"), only(&events, "child"));
    assert!(request.tid != finishing.tid && finishing.start < request.end && request.end < finishing.end);
    assert!(child.pid != request.pid && events.iter().all(|event| !event.open));
    assert!(
        events
            .iter()
            .filter(|event| event.name == "inner <b>")
            .all(|event| event.end - event.start >= 2_000_000)
    );
    assert!(recording.stats(&["-r", "thread_sum"]).contains("finisher"));
}

#[test]
fn tasks_appear_in_every_export_a_diff_and_the_viewer() {
    let scratch = Scratch::new();
    record(&scratch, &[], "1");
    std::fs::rename(scratch.path("out.trace"), scratch.path("before.trace")).unwrap();
    let recording = record(&scratch, &[], "100");
    let diff = succeed(scratch.command(TRACE).args(["diff", "before.trace", "out.trace"]));
    assert!(diff.contains("inner <b>"), "{diff}");

    for format in ["perfetto", "chrome", "sqlite", "parquet"] {
        recording.export(&["--format", format, "-o", format]);
    }
    for format in ["perfetto", "chrome"] {
        let query = "select count(*) from slice where name = 'io:inner <b>' and category = 'itt'";
        assert_eq!(scratch.query_perfetto(format, &[query]), [json!([[10]])], "{format}");
    }
    let query = "select count(*) from 'parquet/range.parquet' where source = 'itt'";
    assert_eq!(scratch.query("duckdb", &[query]), [json!([[25]])]);
    succeed(scratch.command(TRACE).args(["import", "sqlite", "-o", "again.trace"]));
    assert_eq!(tasks(&scratch.open("again.trace")), expected());

    let layout: Value = Viewer::start(&scratch).ask("outline", &json!({})).parse().unwrap();
    assert!(layout.to_string().contains("ITT solver"), "{layout}");
}

#[test]
fn it_can_be_chosen_left_out_or_open_a_capture_window() {
    let scratch = Scratch::new();
    let alone = record(&scratch, &["-t", "itt"], "1");
    assert_eq!((tasks(&alone), alone.ranges()), (expected(), counts(&[])));
    let without = record(&scratch, &["-t", "nvtx"], "1");
    assert_eq!((&*without.stdout, tasks(&without)), ("done\n", counts(&[])));
    for range in ["inner <b>@io", "io:inner <b>"] {
        let window = record(&scratch, &["-t", "itt", "-p", range, "--capture-range-end", "stop"], "1");
        assert_eq!(tasks(&window), counts(&[("io:inner <b>", 1)]));
    }
    let unused = scratch.try_record(&["-t", "itt", "true"]);
    assert_eq!(unused.warnings(), ["api-not-loaded", "no-events"]);
    let taken = Scratch::new().with("INTEL_LIBITTNOTIFY64", "/another/tool.so");
    assert_eq!(taken.try_record(&["-t", "itt", "true"]).warnings(), ["api-not-hooked", "no-events"]);
}

#[test]
fn a_c_programs_markers_and_other_forms_of_task_are_recorded_or_warned_of() {
    let scratch = Scratch::new();
    let program = itt::build(&scratch, "itt_forms.c");
    // The program is loaded at a different address each time, but the task has the one that nm gives.
    let symbols = succeed(scratch.command("nm").arg(&program));
    let address = symbols.lines().find_map(|line| line.strip_suffix(" t work")).unwrap();
    let function = format!("forms:[function at 0x{}]", address.trim_start_matches('0'));
    let expected = counts(&[("forms:outer", 1), (&function, 3), ("forms:overlapped", 1)]);
    for (arguments, warnings) in [(&[][..], &[][..]), (&["timed"], &["api-not-hooked"])] {
        let recording = scratch.record(&[&[program.as_str()], arguments].concat());
        assert_eq!((&*recording.stdout, tasks(&recording)), ("1\n", expected.clone()));
        assert_eq!(recording.warnings(), warnings);
        let events = recording.events_of("itt");
        assert!(
            events.iter().all(|event| !event.open)
                && only(&events, "marker").end <= only(&events, "outer").end
        );
    }
}

#[test]
fn a_program_that_cannot_load_the_agent_is_not_told_to() {
    let scratch = Scratch::new();
    std::fs::write(
        scratch.path("show.c"),
        "#include <stdlib.h>\nint main(void) { return getenv(\"INTEL_LIBITTNOTIFY64\") ? 7 : 0; }",
    )
    .unwrap();
    succeed(scratch.command("musl-gcc").args(["-o", "on_musl", "show.c"]));
    succeed(scratch.command("cc").args(["-o", "on_glibc", "show.c"]));
    for (command, status) in [(&["./on_glibc"][..], 7), (&["./on_musl"], 0), (&["sh", "-c", "./on_musl"], 0)]
    {
        assert_eq!(scratch.try_record(command).status, Some(status), "{command:?}");
    }
}
