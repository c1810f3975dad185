//! Exact costs on a known timeline, and traces that lack something.

use crate::findings;
use crate::support::*;
use serde_json::json;
use trace_format::*;

const MS: u64 = 1_000_000;

/// Every two seconds: 1.2 s asleep, 0.5 s preempted, 0.1 s in a call, and then a kernel of 0.2 s.
fn write_trace(scratch: &Scratch, loses: bool, ends: bool) {
    let mut writer = Writer::new(
        FileSink::new(std::fs::File::create(scratch.path("out.trace")).unwrap(), Compression::Zstd).unwrap(),
    );
    let catalog = &mut writer.catalog;
    let process = catalog.add_process(Process { pid: 7, ..Process::default() });
    let name = catalog.text("\x1b[2Jmain");
    let thread = catalog.add_thread(Thread { process, tid: 7, name });
    let kinds = [
        (Kind::GPU, "opencl"),
        (Kind::CALL, "opencl"),
        (Kind::CALL, "osrt"),
        (Kind::SWITCH, "cpu"),
        (Kind::GAP, "opencl"),
    ];
    let [queue, calls, blocking, states, gaps] = kinds.map(|(kind, source)| {
        let source = catalog.text(source);
        catalog.add_track(Track { process, thread, kind, source, ..Track::default() })
    });
    let names = [
        ("k", Class::KERNEL),
        ("launch", Class::PLAIN),
        ("sleep", Class::PLAIN),
        ("preempted", Class::PREEMPTED),
        ("ring full", Class::PLAIN),
    ];
    let [kernel, launch, sleep, preempted, full] =
        names.map(|(name, class)| catalog.label(name, "", class, &[]));
    let lost = Arg::new(catalog.text("lost"), Value::Unsigned(9));
    for step in 0..6 {
        let at = |milliseconds: u64| Nanos((2000 * step + milliseconds) * MS);
        writer.span(blocking, sleep, at(0), at(1200), false, &[]);
        writer.span(states, preempted, at(1200), at(1700), false, &[]);
        writer.span(calls, launch, at(1700), at(1800), false, &[]);
        let link = Launch::new(thread, launch, at(1700), at(1800));
        writer.span(queue, kernel, at(1800), at(2000), false, &link.args(at(1800)));
        if loses && step == 3 {
            writer.span(gaps, full, at(1000), at(1100), false, &[lost]);
        }
    }
    writer.flush(Nanos(12_000 * MS));
    if ends {
        writer.finish(Nanos(12_000 * MS)).close().unwrap();
    }
}

#[test]
fn steady_gaps_are_split_exactly_and_one_with_lost_work_is_not_idleness() {
    let scratch = Scratch::new();
    // The first two gaps are start-up.
    for (loses, ends, gaps, note) in
        [(false, true, 4, ""), (true, true, 3, "lost 9 events"), (false, false, 4, "has no end")]
    {
        write_trace(&scratch, loses, ends);
        let found: Vec<_> = findings(&scratch, &["out.trace"])
            .iter()
            .map(|finding| json!([finding["rule"], finding["cost_ns"]]))
            .collect();
        assert_eq!(found, [json!(["gpu-idle", gaps * 1200 * MS]), json!(["gpu-idle", gaps * 500 * MS])]);
        let readable = succeed(scratch.command(TRACE).args(["analyze", "out.trace"]));
        for words in [
            note,
            "blocked in sleep",
            "waiting for a CPU",
            "after 3.80 s of start-up",
            "-s process-tree",
            r"\u{1b}[2Jmain",
        ] {
            assert!(readable.contains(words), "{words}: {readable}");
        }
    }
}

#[test]
fn an_empty_trace_says_so() {
    let scratch = Scratch::new();
    scratch.record(&["-s", "none", "--cpuctxsw", "none", "true"]);
    assert_eq!(
        succeed(scratch.command(TRACE).args(["analyze", "out.trace"])),
        "There are no events to analyze.\n"
    );
    assert!(
        succeed(scratch.command(TRACE).args(["diff", "out.trace", "out.trace"])).contains("has no events")
    );
}

/// Writes `count` ranges called `step`, one after another, of which the first takes `first` ms and the rest 10.
fn write_steps(scratch: &Scratch, name: &str, count: u64, first: u64, ends: bool) {
    let file = std::fs::File::create(scratch.path(name)).unwrap();
    let mut writer = Writer::new(FileSink::new(file, Compression::Zstd).unwrap());
    let source = writer.catalog.text("nvtx");
    let track = writer.catalog.add_track(Track { kind: Kind::RANGE, source, ..Track::default() });
    let (step, mut now) = (writer.catalog.label("step", "", Class::PUSH_POP, &[]), Nanos(0));
    for number in 0..count {
        let end = Nanos(now.0 + if number == 0 { first } else { 10 } * MS);
        writer.span(track, step, std::mem::replace(&mut now, end), end, false, &[]);
    }
    writer.flush(now);
    if ends {
        writer.finish(now).close().unwrap();
    }
}

#[test]
fn a_gate_is_not_failed_by_what_the_old_run_lacks_nor_passed_by_one_huge_instance() {
    let scratch = Scratch::new();
    for (old_count, old_ends, new_first, status, words) in [
        (100, true, 10, 0, ""),
        (30, true, 10, 1, "count"),
        (30, false, 10, 0, "lacks some of its events"),
        (0, false, 10, 0, "has no events"),
        (100, true, 3000, 1, "cost"),
    ] {
        write_steps(&scratch, "old.trace", old_count, 10, old_ends);
        write_steps(&scratch, "new.trace", 100, new_first, true);
        let output = scratch.trace(&["diff", "old.trace", "new.trace", "--fail-over", "25%"]);
        let shown = text(&output.stdout);
        assert!(
            output.status.code() == Some(status) && shown.contains(words),
            "{old_count} {old_ends}: {shown}"
        );
    }
}

#[test]
fn a_longer_run_fails_the_gate_only_if_its_samples_explain_it() {
    let scratch = Scratch::new();
    let write = |name: &str, samples: u64, length: u64| {
        let file = std::fs::File::create(scratch.path(name)).unwrap();
        let mut writer = Writer::new(FileSink::new(file, Compression::Zstd).unwrap());
        let catalog = &mut writer.catalog;
        let source = catalog.text("cpu");
        let track = catalog.add_track(Track { kind: Kind::SAMPLE, source, ..Track::default() });
        let location = catalog.add_location(Location { address: 16, function: 16, ..Location::default() });
        let (stack, label) =
            (catalog.stack(StackId::NONE, location), catalog.label("sample", "", Class::PLAIN, &[]));
        (0..samples)
            .for_each(|number| writer.instant(track, label, Nanos(number * MS), &[Arg::stack(stack)]));
        writer.finish(Nanos(length * MS)).close().unwrap();
    };
    write("old.trace", 400, 400);
    for (samples, status) in [(400, 0), (800, 1)] {
        write("new.trace", samples, 800);
        let output = scratch.trace(&["diff", "old.trace", "new.trace", "--fail-over", "25%"]);
        assert_eq!(output.status.code(), Some(status), "{}", text(&output.stdout));
    }
}
