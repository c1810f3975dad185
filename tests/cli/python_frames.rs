//! Python frames on samples and calls, and the GIL, in real interpreters and as an ordinary user.

use crate::support::*;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

const DEBIAN: &str = "/usr/bin/python3";
const CASES: &str = "python_cases.py";

/// Debian's is stripped, and is 3.11.
fn every_python() -> Vec<String> {
    ["3.9", "3.10", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
        .map(conda_python)
        .into_iter()
        .chain([DEBIAN.into()])
        .collect()
}

fn oldest_and_newest() -> [String; 3] {
    [conda_python("3.9"), DEBIAN.into(), conda_python("3.14")]
}

/// An ordinary user may be unable to read the checkout, so the program is copied.
fn scratch_with(name: &str) -> Scratch {
    let scratch = Scratch::new().unprivileged();
    std::fs::copy(program(name), scratch.path(name)).unwrap();
    scratch
}

fn is_in(event: &Event, function: &str) -> bool {
    event.python.iter().any(|(name, _)| name == function)
}

fn count_in(events: &[Event], function: &str) -> usize {
    events.iter().filter(|event| is_in(event, function)).count()
}

#[test]
fn samples_have_the_right_functions_and_lines_in_every_version() {
    let name = "python_shares.py";
    let scratch = scratch_with(name);
    for python in every_python() {
        let recording = scratch.record(&["--python-sampling-frequency", "1000", &python, name, "0.6"]);
        let samples: Vec<_> =
            recording.samples().into_iter().filter(|sample| is_in(sample, "nested")).collect();
        assert!(samples.len() > 200, "{python}: {} samples; {}", samples.len(), recording.stderr);

        // The native frames tell, apart from the Python ones, that a sample was taken while hashing.
        let is_hashing = |sample: &&Event| sample.stack.to_string().to_lowercase().contains("sha256");
        let hashing: Vec<_> = samples.iter().filter(is_hashing).collect();
        let right = hashing
            .iter()
            .filter(|sample| sample.python[0] == ("in_native".into(), line_of(name, "of in_native")));
        assert!(10 * right.count() >= 9 * hashing.len(), "{python}");

        let is_transform = |sample: &&Event| {
            sample.python[0] == ("spin".into(), line_of(name, "of spin"))
                && sample.python[1].0.ends_with("__call__")
        };
        let frames = &samples.iter().find(is_transform).expect(&python).python;
        let callers: Vec<_> = frames[2..].iter().map(|(function, _)| function.as_str()).collect();
        assert_eq!(frames[1].1, line_of(name, "of transform"), "{python}");
        assert_eq!(callers, [&["nested"; 21][..], &["main", "<module>"]].concat(), "{python}");

        // sorted() is native code between two Python frames.
        let key = samples
            .iter()
            .find(|sample| sample.python[0].0 == "spin" && is_in(sample, "through_native"))
            .expect(&python);
        let place = |end: &str| {
            key.stack.as_array().unwrap().iter().position(|name| name.as_str().unwrap().ends_with(end))
        };
        assert!(place("through_native").unwrap() > place("<lambda>").unwrap() + 2, "{python}: {}", key.stack);
    }
}

#[test]
fn threads_and_forked_and_spawned_workers_have_frames() {
    let scratch = scratch_with(CASES);
    for python in oldest_and_newest().into_iter().chain([conda_python("3.14t")]) {
        let samples = scratch.record(&[&python, CASES, "workers"]).samples();
        for worker in ["in_thread", "in_fork", "in_spawn"] {
            // It runs for 300 ms, and must not be counted by the ordinary samples as well.
            let tid = samples.iter().find(|sample| is_in(sample, worker)).expect(worker).tid;
            let milliseconds = |sample: &Event| sample.args["weight_ns"].as_f64().unwrap() / 1e6;
            let inside: f64 = samples.iter().filter(|sample| is_in(sample, worker)).map(milliseconds).sum();
            let own = samples.iter().filter(|sample| sample.tid == tid);
            let during: f64 = own.skip_while(|sample| !is_in(sample, worker)).map(milliseconds).sum();
            assert!(
                (150.0..=400.0).contains(&inside) && during < 550.0,
                "{python} {worker}: {inside} {during}"
            );
        }
    }
}

#[test]
fn only_a_program_that_is_known_to_be_python_is_sampled_less_often() {
    let scratch = scratch_with(CASES);
    let rate = |args: &[&str]| scratch.record(args).summary()["recordings"][0]["sampling_hz"].clone();
    let in_shell = format!("{DEBIAN} {CASES} nap");
    assert_eq!(rate(&[DEBIAN, CASES, "nap"]), "200");
    assert_eq!(rate(&["--sampling-frequency", "700", DEBIAN, CASES, "nap"]), "700");
    assert_eq!(rate(&["--python", "false", DEBIAN, CASES, "nap"]), "1000");
    assert_eq!(rate(&["sh", "-c", &in_shell]), "1000");
    assert_eq!(rate(&["--python", "true", "sh", "-c", &in_shell]), "200");
}

#[test]
fn a_process_that_is_attached_to_has_frames() {
    let scratch = scratch_with(CASES);
    let mut server = scratch.command(DEBIAN).args([CASES, "serve"]).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(server.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let recording = scratch.try_record(&["--pid", &server.id().to_string(), "-d", "1"]);
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(count_in(&recording.samples(), "serve") > 10, "{}", recording.stderr);
}

#[test]
fn an_unknown_version_gets_a_warning_and_native_stacks() {
    let scratch = scratch_with(CASES);
    let recording = scratch.record(&[&conda_python("3.8"), CASES, "hog"]);
    assert_eq!(recording.warnings(), ["no-python-frames"]);
    assert!(recording.stderr.contains("a Python older than 3.9"), "{}", recording.stderr);
    let samples = recording.samples();
    assert!(samples.len() > 30 && samples.iter().all(|sample| sample.python.is_empty()));
    scratch.record(&["--python", "false", &conda_python("3.8"), CASES, "nap"]).assert_clean();
}

#[test]
fn each_flag_turns_off_its_own_part() {
    let scratch = scratch_with(CASES);
    let parts = |flags: &[&str]| {
        let events = scratch.record(&[flags, &[DEBIAN, CASES, "contend"]].concat()).events();
        let has_frames = |kind| events.iter().any(|event| event.kind == kind && !event.python.is_empty());
        [has_frames("sample"), has_frames("call"), events.iter().any(|event| event.source == "python-gil")]
    };
    assert_eq!(parts(&["--python", "false"]), [false; 3]);
    assert_eq!(parts(&["-vb", "fp", "--python", "false"]), [false; 3]);
    assert_eq!(parts(&["--python-sampling=false"]), [false, true, true]);
    assert_eq!(parts(&["--python-backtrace", "none"]), [true, false, true]);
    assert_eq!(parts(&["-t", "osrt", "-b", "fp", "--python-backtrace=cuda"]), [true, true, false]);
    assert_eq!(parts(&["--python=false", "-t", "python-gil", "--strict"]), [false, false, true]);
}

#[test]
fn functions_of_one_name_in_imported_files_of_one_name_are_told_apart() {
    let scratch = Scratch::new();
    let source = "import time\ndef run(end):\n    while time.thread_time() < end: pass\nrun(time.thread_time() + 0.2)\n";
    for folder in ["a", "b"] {
        std::fs::create_dir(scratch.path(folder)).unwrap();
        std::fs::write(scratch.path(&format!("{folder}/utils.py")), source).unwrap();
    }
    // A cluster of letters must not hide the flag after it.
    let flags = ["record", "-fo", "out", "--python", "true", DEBIAN, "-c", "import a.utils, b.utils"];
    let recording = scratch.recording(scratch.trace(&flags));
    let summary = recording.stats(&["-r", "summary"]);
    assert!(summary.contains("run (a/utils.py:3)") && summary.contains("run (b/utils.py:3)"), "{summary}");
    let modules = recording.column("python_sum", "Module", "Total Samples");
    assert!(modules.contains_key("a/utils.py") && modules.contains_key("b/utils.py"), "{modules:?}");
    assert!(recording.stats(&["-r", "torch_op_sum"]).contains("recorded with --pytorch"));
}

#[test]
fn slow_calls_with_the_same_native_stack_have_their_own_lines() {
    let scratch = scratch_with(CASES);
    for python in every_python() {
        let calls = scratch.record(&[&python, CASES, "nap"]).events_of("osrt");
        let is_nap = |call: &&Event| is_in(call, "nap") && call.end - call.start >= 2_000_000;
        let lines: Vec<_> = calls.iter().filter(is_nap).map(|call| call.python[0].1).collect();
        let [first, second] = ["first nap", "second nap"].map(|text| line_of(CASES, text));
        assert_eq!(lines, [&[first; 5][..], &[second; 3]].concat(), "{python}");
    }
}

#[test]
fn a_call_that_never_returned_has_its_line() {
    let scratch = scratch_with(CASES);
    let calls = scratch.try_record(&[DEBIAN, CASES, "hang"]).events_of("osrt");
    let open: Vec<_> =
        calls.iter().filter(|call| call.open && is_in(call, "hang")).map(|call| call.python[0].1).collect();
    assert_eq!(open, [line_of(CASES, "of hang")]);
}

#[test]
fn a_pyopencl_kernel_leads_back_to_its_line() {
    let (scratch, name) = (Scratch::new(), "pyopencl_steps.py");
    let rows = scratch.record(&[&python(), &program(name)]).report("python_gpu_sum");
    let kernels = rows.iter().filter(|row| row["Operation"] == "add" && row["File"] == program(name));
    let mut kernels: Vec<_> =
        kernels.map(|row| ["Line", "Instances"].map(|key| row[key].as_u64().unwrap())).collect();
    kernels.sort_unstable();
    let range = line_of(name, "annotate(\"launch\")");
    assert_eq!(kernels, [[range + 1, 50], [range + 2, 50]]);
}

#[test]
fn a_kernel_of_the_stand_in_cuda_driver_leads_back_to_its_line() {
    let scratch = Scratch::new();
    cuda::build(&scratch, 12);
    let recording = scratch.record(&["--cupti", "lib", DEBIAN, &program(CASES), "launch"]);
    let [first, second] = ["first kernel", "second kernel"].map(|text| line_of(CASES, text));
    assert_eq!(
        recording.column("python_gpu_sum", "Operation", "Line"),
        counts(&[("first", first), ("second", second)])
    );
    assert_eq!(
        recording.column("python_gpu_sum", "Operation", "Instances"),
        counts(&[("first", 3), ("second", 1)])
    );
}

#[test]
fn two_threads_that_compete_for_the_gil_each_wait_for_the_other() {
    let scratch = scratch_with(CASES);
    for python in oldest_and_newest() {
        let recording = scratch.record(&[&python, CASES, "contend"]);
        let rows = recording.report("gil_sum");
        assert_eq!(
            [&rows[0]["Holder TID"], &rows[1]["Holder TID"]],
            [&rows[1]["TID"], &rows[0]["TID"]],
            "{python}"
        );
        // Each runs for 0.6 s, while the other can only wait.
        assert!(rows[..2].iter().all(|row| row["Waited (ns)"].as_u64() > Some(200_000_000)), "{python}");
        let findings = succeed(scratch.command(TRACE).args(["analyze", "out.trace", "-f", "json"]));
        assert!(findings.contains("gil-contention"), "{findings}");
    }
    let without_gil = scratch.record(&[&conda_python("3.14t"), CASES, "contend"]);
    assert_eq!(without_gil.report("gil_sum").len(), 0);
}

#[test]
fn a_garbage_collection_is_a_frame_inside_the_line_that_caused_it() {
    let scratch = scratch_with(CASES);
    for python in every_python() {
        let samples = scratch.record(&[&python, CASES, "collect"]).samples();
        let line = ("collect".into(), line_of(CASES, "of collect"));
        let inside: Vec<_> = samples.iter().filter(|sample| sample.python.contains(&line)).collect();
        let marked = inside.iter().filter(|sample| sample.python[0].0 == "[garbage collection]").count();
        assert!(marked > 20 && 10 * marked >= 9 * inside.len(), "{python}: {marked} of {}", inside.len());
    }
}

#[test]
fn a_stack_that_is_too_deep_keeps_its_innermost_frames_and_says_so() {
    let scratch = scratch_with(CASES);
    let samples = scratch.record(&[DEBIAN, CASES, "deep"]).samples();
    let frames = &samples.iter().find(|sample| is_in(sample, "work")).unwrap().python;
    assert_eq!((frames.len(), &*frames[255].0, &*frames[256].0), (257, "deep", "[truncated]"));
}

#[test]
fn the_readers_preemptions_are_left_out_of_a_threads_states() {
    let scratch = scratch_with(CASES);
    let events = scratch.record(&["--python-sampling-frequency", "1000", DEBIAN, CASES, "hog"]).events();
    let samples: Vec<_> =
        events.iter().filter(|event| event.kind == "sample" && is_in(event, "hog")).collect();
    let is_pause = |event: &Event, at: u64| {
        event.name == "preempted"
            && (at..at + 100_000).contains(&event.start)
            && event.end - event.start < 100_000
    };
    let paused =
        samples.iter().filter(|sample| events.iter().any(|event| is_pause(event, sample.start))).count();
    assert!(samples.len() > 200 && paused < samples.len() / 5, "{paused} of {}", samples.len());
}
