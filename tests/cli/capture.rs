//! Recording only part of a run: delays, capture ranges, domain filters, sessions and the flight recorder.

use crate::support::*;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};

/// `phases.c` under a recorder.
struct Driven<'a> {
    scratch: &'a Scratch,
    recorder: Child,
    output: BufReader<ChildStdout>,
}

impl<'a> Driven<'a> {
    fn start(scratch: &'a Scratch, flags: &str) -> Self {
        let program = scratch.build("phases.c", &[]);
        let mut recorder = scratch.start_recording(&[flags.split(' ').collect(), vec![&*program]].concat());
        Self { scratch, output: BufReader::new(recorder.stdout.take().unwrap()), recorder }
    }

    /// Gives the depths that its pushes and pops returned.
    fn run(&mut self, script: &str) -> Vec<i64> {
        writeln!(self.recorder.stdin.as_mut().unwrap(), "{}", script.replace("; ", "\n")).unwrap();
        let echoes = (&mut self.output).lines().take(script.split("; ").count()).map(Result::unwrap);
        echoes
            .filter_map(|line| line.strip_prefix("push ").or(line.strip_prefix("pop "))?.parse().ok())
            .collect()
    }

    fn finish(self) -> Recording<'a> {
        let recording = self.scratch.recording(self.recorder.wait_with_output().unwrap());
        assert_eq!(reels(self.scratch), 0, "{}", recording.stderr);
        recording
    }
}

fn reels(scratch: &Scratch) -> usize {
    std::fs::read_dir(scratch.path(""))
        .unwrap()
        .filter(|entry| entry.as_ref().unwrap().file_name().to_str().unwrap().contains(".reel"))
        .count()
}

fn ranges(scratch: &Scratch, file: &str) -> BTreeMap<String, u64> {
    let recording = scratch.open(file);
    recording.assert_clean();
    recording.ranges()
}

/// Tests run side by side, and a session's name is the user's, not the folder's.
fn session_name(scratch: &Scratch) -> String {
    scratch.path("").file_name().unwrap().to_str().unwrap().into()
}

#[test]
fn a_capture_range_holds_exactly_what_began_in_it_and_then_stops_the_program() {
    let scratch = Scratch::new();
    let mut driven = Driven::start(&scratch, "-c nvtx -p hot");
    let depths = driven.run(
        "push outer; emit before 50000; sleep 100; push middle; push hot; emit inside 70000; spin 80; pop",
    );
    assert_eq!(depths, [0, 1, 2, 2]);
    let _input = driven.recorder.stdin.take();
    let recording = driven.finish();
    assert_eq!(
        (recording.status, ranges(&scratch, "out.trace")),
        (Some(0), counts(&[("hot", 1), ("inside", 70000)]))
    );
    let (events, summary) = (recording.events(), recording.summary());
    assert_eq!(
        (only(&events, "hot").start, summary["duration_ns"].as_u64()),
        (0, Some(only(&events, "hot").end))
    );
    assert!(recording.samples().iter().any(|sample| sample.has_caller("spin")), "{}", recording.stderr);
}

#[test]
fn ranges_repeat_into_numbered_files_whatever_their_style_or_domain() {
    let scratch = Scratch::new();
    let mut driven = Driven::start(&scratch, "-p hot@* --capture-range-end repeat:3");
    driven.run("emit gap 9; push hot; emit a 1; pop; emit gap 9; start hot; emit b 2; end; sleep 60; emit gap 9; other hot");
    assert_eq!(driven.run("push hot; emit c 3; pop; pop"), [0, 0, -1]);
    assert_eq!(driven.finish().status, Some(0));
    assert_eq!(scratch.open("out.1.trace").ranges(), counts(&[("hot", 1), ("a", 1)]));
    assert_eq!(scratch.open("out.2.trace").ranges(), counts(&[("hot", 1), ("b", 2)]));
    assert_eq!(scratch.open("out.3.trace").ranges(), counts(&[("other:hot", 1)]));
    assert!(!scratch.path("out.4.trace").exists() && !scratch.path("out.trace").exists());

    let mut driven = Driven::start(&scratch, "-p hot --capture-range-end none");
    driven.run("other hot; emit before 9; sleep 60; emit hot 1; emit after 5000");
    driven.finish();
    assert_eq!(ranges(&scratch, "out.trace"), counts(&[("hot", 1), ("after", 5000)]));
}

#[test]
fn a_misspelt_range_is_explained_with_the_names_that_were_seen() {
    let scratch = Scratch::new();
    let mut driven = Driven::start(&scratch, "-t nvtx -c nvtx -p stpe");
    driven.run("sleep 100; emit step 3; other load");
    let recording = driven.finish();
    assert_eq!(recording.warnings(), ["trigger-never-fired"]);
    assert!(
        recording.stderr.contains("stpe never began") && recording.stderr.contains("load@other, step"),
        "{}",
        recording.stderr
    );
    for (flags, advice) in [
        ("-c nvtx", "-p NAME"),
        ("-t osrt --keep-last 1 --snapshot-on step>1s", "would never fire"),
        ("-p a -t cuda", "include nvtx"),
        ("--keep-last 1 --snapshot-on step", "quotes"),
    ] {
        let refused = scratch.try_record(&[flags.split(' ').collect(), vec!["true"]].concat());
        assert!(refused.status == Some(125) && refused.stderr.contains(advice), "{}", refused.stderr);
    }
}

#[test]
fn the_cuda_profiler_api_keeps_the_kernels_that_were_launched_between_its_calls() {
    let scratch = Scratch::new();
    let recording =
        scratch.record(&["-c", "cudaProfilerApi", "--cupti", "lib", &cuda::build(&scratch, 13), "capture"]);
    recording.assert_clean();
    let kernels = recording.column("cuda_gpu_kern_sum", "Name", "Instances");
    assert_eq!(kernels, counts(&[("late", 1), ("void scale<float>(float*, int)", 29)]));
    assert_eq!(recording.calls("cuda"), counts(&[("cudaLaunchKernel", 30)]));
}

#[test]
fn a_duration_counts_from_the_end_of_the_delay() {
    let scratch = Scratch::new();
    let recording = scratch.record(&["-y", "300ms", "-d", "0.5", "sh", "-c", "while :; do :; done"]);
    let summary = recording.summary();
    assert_eq!(
        (&summary["duration_ns"], &summary["recordings"][0]["window_start_ns"]),
        (&500_000_000.into(), &"300000000".into())
    );
    let times = &recording.report("thread_sum")[0];
    assert_eq!(
        ["Running (ns)", "Blocked (ns)", "Preempted (ns)"]
            .map(|key| times[key].as_u64().unwrap())
            .iter()
            .sum::<u64>(),
        500_000_000
    );
}

#[test]
fn domains_can_be_kept_or_left_out_and_depths_stay_right() {
    let scratch = Scratch::new();
    for (flags, kept, events) in [
        ("--nvtx-domain-include other,third", counts(&[("other:b", 2)]), 4),
        ("--nvtx-domain-exclude default", counts(&[("other:b", 2)]), 4),
        ("--nvtx-domain-exclude other", counts(&[("a", 2), ("c", 1)]), 3),
    ] {
        let mut driven = Driven::start(&scratch, flags);
        assert_eq!(driven.run("push a; other b; push a; other b; start c; end; pop; pop"), [0, 1, 1, 0]);
        assert_eq!(driven.finish().summary()["events"]["nvtx"], events);
        assert_eq!(ranges(&scratch, "out.trace"), kept);
    }
}

#[test]
fn a_session_is_started_and_stopped_while_its_program_carries_on() {
    let scratch = Scratch::new();
    let name = session_name(&scratch);
    let ask = |command: &str| scratch.trace(&[command, "--session", &name]);
    let state = || {
        let listing: Vec<serde_json::Value> =
            serde_json::from_slice(&scratch.trace(&["sessions", "-f", "json"]).stdout).unwrap();
        listing
            .iter()
            .find(|session| session["name"] == *name)
            .map(|session| session["state"].as_str().unwrap().to_owned())
    };
    let mut driven = Driven::start(&scratch, &format!("--start-later --session-new {name}"));
    driven.run("emit before 1000");
    assert_eq!((state().as_deref(), ask("stop").status.code()), (Some("stopped"), Some(2)));
    let taken = scratch.trace(&["record", "--session-new", &name, "true"]);
    assert!(taken.status.code() == Some(125) && text(&taken.stderr).contains("already"));
    for (file, count) in [("out.trace", 300), ("out.1.trace", 4000)] {
        assert!(
            ask("start").status.success()
                && !ask("start").status.success()
                && state().unwrap() == "recording"
        );
        driven.run(&format!("emit during {count}"));
        assert_eq!(text(&ask("stop").stdout).trim(), scratch.path(file).to_str().unwrap());
        assert_eq!(ranges(&scratch, file), counts(&[("during", count)]));
        driven.run("emit between 1000");
    }
    assert_eq!((driven.finish().status, state()), (Some(0), None));
    assert!(text(&ask("start").stderr).contains("no session called"));
}

#[test]
fn a_flight_recorder_keeps_the_last_window_in_few_files_and_writes_it_on_a_crash() {
    let scratch = Scratch::new();
    let name = session_name(&scratch);
    let mut driven = Driven::start(&scratch, &format!("--keep-last 4s --session-new {name}"));
    driven.run("push life; emit old 100000; spin 30");
    eventually(|| !scratch.path("out.trace.reel1").exists());
    driven.run("emit new 500; spin 30");
    for file in ["out.1.trace", "out.2.trace"] {
        succeed(scratch.command(TRACE).args(["snapshot", "--session", &name]));
        let (snapshot, events) = (scratch.open(file), scratch.open(file).events());
        assert_eq!(
            (snapshot.ranges(), &snapshot.summary()["duration_ns"]),
            (counts(&[("new", 500)]), &4_000_000_000_u64.into())
        );
        assert!(
            only(&events, "life").open && only(&events, "life").args["began_earlier_ns"].as_u64() > Some(0)
        );
        assert!(snapshot.samples().iter().any(|sample| sample.has_caller("spin")));
        assert_eq!(events.iter().filter(|event| event.kind == "switch" && event.open).count(), 1);
    }
    assert!(reels(&scratch) <= 8);
    driven.run("emit last 7");
    signal(
        scratch.open("out.1.trace").summary()["processes"][0]["pid"].as_u64().unwrap() as u32,
        rustix::process::Signal::SEGV,
    );
    let recording = driven.finish();
    assert_eq!(
        (recording.status, recording.ranges().get("last"), recording.ranges().get("old")),
        (Some(139), Some(&7), None)
    );
}

#[test]
fn a_range_that_runs_too_long_gets_a_snapshot_even_if_it_never_ends() {
    let scratch = Scratch::new();
    let mut driven = Driven::start(&scratch, "--keep-last 30 --snapshot-on step>1s --snapshot-on frmae>1s");
    driven.run("emit step 1000; start crossing; push step; hang");
    eventually(|| {
        trace_format::Trace::open(scratch.path("out.1.trace")).is_ok_and(|trace| !trace.is_truncated())
    });
    let events = scratch.open("out.1.trace").events();
    let open: Vec<_> = events.iter().filter(|event| event.open && event.kind != "switch").collect();
    assert_eq!(
        open.iter().map(|event| &*event.name).collect::<std::collections::BTreeSet<_>>(),
        ["crossing", "sleep", "step"].into()
    );
    assert!(open.len() == 3 && only(&events, "sleep").has_caller("hang"), "{open:?}");
    signal(driven.recorder.id(), rustix::process::Signal::TERM);
    let recording = driven.finish();
    assert!(
        recording.stderr.contains("step ran for over 1s") && recording.stderr.contains("never saw frmae"),
        "{}",
        recording.stderr
    );
    assert_eq!(recording.events().iter().filter(|event| event.open && event.kind != "switch").count(), 3);
}

#[test]
fn a_slow_frame_gets_a_snapshot_and_a_killed_recorder_leaves_spool_files_that_open() {
    let (_display, scratch) = display::Display::start();
    let mut recorder = scratch.start_recording(&[
        "--keep-last",
        "30",
        "--snapshot-on",
        "frame>1ns",
        "vkcube",
        "--c",
        "1000000",
    ]);
    eventually(|| {
        trace_format::Trace::open(scratch.path("out.1.trace")).is_ok_and(|trace| !trace.is_truncated())
    });
    let summary = scratch.open("out.1.trace").summary();
    recorder.kill().and_then(|()| recorder.wait()).unwrap();
    signal(summary["processes"][0]["pid"].as_u64().unwrap() as u32, rustix::process::Signal::KILL);
    assert!(summary["events"]["frames"].as_u64() > Some(0));
    assert!(scratch.open("out.trace").stats(&[]).contains("out.trace.reel*"));
    assert!(scratch.open("out.trace.reel1").summary()["events"]["vulkan"].as_u64() > Some(0));
}

#[test]
fn a_capture_range_waits_for_its_gpu_work_and_counts_what_never_comes() {
    let scratch = Scratch::new();
    let recording = scratch.record(&["-p", "hot", &scratch.build("opencl.c", &["-lOpenCL"]), "late"]);
    assert_eq!(recording.column("gpu_kern_sum", "Name", "Instances"), counts(&[("twice", 1)]));
    assert!(
        recording.warnings() == ["tail-missing"] && recording.stderr.contains("the last 1 pieces"),
        "{}",
        recording.stderr
    );
}

#[test]
fn a_stop_keeps_the_duration_and_a_file_that_took_the_traces_name() {
    let scratch = Scratch::new();
    let name = session_name(&scratch);
    let mut driven = Driven::start(&scratch, &format!("-d 8 --session-new {name}"));
    driven.run("emit kept 3");
    std::fs::rename(scratch.path("phases"), scratch.path("out.trace")).unwrap();
    succeed(scratch.command(TRACE).args(["stop", "--session", &name]));
    let _input = driven.recorder.stdin.take();
    assert_eq!(driven.finish().status, Some(0));
    assert_eq!(ranges(&scratch, "out.1.trace"), counts(&[("kept", 3)]));
    assert!(std::fs::read(scratch.path("out.trace")).unwrap().starts_with(b"\x7fELF"));
}

#[test]
fn an_alarm_sees_a_range_that_began_before_its_window() {
    let scratch = Scratch::new();
    let name = session_name(&scratch);
    let mut driven =
        Driven::start(&scratch, &format!("-Y --session-new {name} --keep-last 30 --snapshot-on step>2s"));
    driven.run("sleep 100; push step");
    succeed(scratch.command(TRACE).args(["start", "--session", &name]));
    eventually(|| scratch.path("out.1.trace").exists());
    driven.finish();
    assert!(only(&scratch.open("out.1.trace").events(), "step").open);
}

#[test]
fn a_flight_recorder_outlasts_a_full_disk_and_keeps_its_spool_files_when_a_snapshot_fails() {
    require_root();
    let scratch = Scratch::new();
    scratch.build("phases.c", &[]);
    let script = r#"
        mkdir small; mount -t tmpfs -o size=2m none small; mkfifo script
        $0 record -o small/out --keep-last 60 --session-new $1 ./phases <script >echoes 2>said & exec 3>script
        run() { echo $@ >&3; echo $1$2 >&3; until grep -q $1$2 echoes; do sleep 0.05; done; }
        run emit first_part 100; until $0 stats small/out.trace.reel1 | grep -q first_part; do sleep 0.05; done
        cat /dev/zero >small/filler; run emit missed 100000; $0 snapshot --session $1 2>refusal
        rm small/filler
        until $0 stats small/*.reel* 2>&1 | grep -q last_part; do echo emit last_part 1 >&3; sleep 0.2; find small -empty -name '*.reel*' -delete; done
        exec 3>&-; wait; cp small/out.trace ."#;
    succeed(scratch.command("timeout").args([
        "100",
        "unshare",
        "-m",
        "sh",
        "-c",
        script,
        TRACE,
        &session_name(&scratch),
    ]));
    let refusal = std::fs::read_to_string(scratch.path("refusal")).unwrap();
    assert!(
        refusal.contains("No space left") && refusal.contains("is in small/out.trace.reel1"),
        "{refusal}"
    );
    let recording = scratch.open("out.trace");
    assert_eq!(recording.warnings(), ["disk-full"]);
    assert!(recording.ranges()["first_part"] == 100 && recording.ranges()["last_part"] > 0);
}
