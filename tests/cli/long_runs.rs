//! A flight recorder's limits hold for what it keeps, and not for the whole run.

use crate::support::*;
use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

/// Checks that the requests are the last of `total`, in order, and that each other name is where it belongs.
fn assert_names_are_right(recording: &Recording, total: u64) {
    let events = recording.events_of("nvtx");
    let requests: Vec<u64> =
        events.iter().filter_map(|event| event.name.strip_prefix("request ")?.parse().ok()).collect();
    assert!(!requests.is_empty() && requests.iter().copied().eq(total - requests.len() as u64..total));
    let main = only(&events, "whole run");
    assert_eq!(only(&events, "outlives its thread").pid, main.pid);
    let threads = recording.report("thread_sum");
    // On a busy machine, two threads of one window can have had the same tid.
    let has_row = |tid: u64, name: &str| threads.iter().any(|row| row["TID"] == tid && row["Name"] == name);
    assert!(has_row(only(&events, "resident's mark").tid, "resident"), "{threads:?}");
    let visits: Vec<_> =
        events.iter().filter_map(|event| Some((event.name.split_once(" is ")?, event.tid))).collect();
    assert!(!visits.is_empty());
    for ((thread, tid), found) in visits {
        assert_eq!(tid.parse(), Ok(found));
        assert!(has_row(found, thread), "{thread} with tid {found} is not among {threads:?}");
    }
    let samples = recording.samples();
    let in_main = samples.iter().filter(|sample| sample.tid == main.tid && sample.has_caller("snprintf"));
    assert!(in_main.into_iter().all(|sample| sample.has_caller("main")));
}

#[test]
fn names_threads_and_processes_pass_through_a_flight_recorder_without_end() {
    let scratch = Scratch::new();
    let program = scratch.build("passing.c", &[]);
    let flags = ["--keep-last", "500ms", "--when-full", "wait", "--buffer-size", "1M"];
    let recorder = scratch.start_recording(&[&flags[..], &[&program, "1500000", "3000", "200000"]].concat());
    let recording = scratch.recording(recorder.wait_with_output().unwrap());
    recording.assert_clean();
    assert_names_are_right(&recording, 1_500_000);
}

#[test]
fn a_flight_recorder_that_had_too_many_names_has_room_again_once_they_have_gone() {
    let scratch = Scratch::new();
    let program = scratch.build("phases.c", &[]);
    let script =
        format!("{} 1100000 1 1000000000 </dev/null; exec {program}", scratch.build("passing.c", &[]));
    let flags = ["--keep-last", "4s", "--when-full", "wait", "--buffer-size", "1M", "-t", "nvtx"];
    let mut recorder = scratch.start_recording(&[&flags[..], &["sh", "-c", &script]].concat());
    BufReader::new(recorder.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let snapshot_has_overflowed = || {
        let path =
            succeed(scratch.command(TRACE).args(["snapshot", "--session", &recorder.id().to_string()]));
        std::thread::sleep(Duration::from_secs(1));
        scratch.open(path.trim()).warnings().contains(&"limit-reached".into())
    };
    std::thread::sleep(Duration::from_secs(5));
    eventually(|| !snapshot_has_overflowed());
    writeln!(recorder.stdin.as_mut().unwrap(), "emit late 3").unwrap();
    let recording = scratch.recording(recorder.wait_with_output().unwrap());
    recording.assert_clean();
    assert_eq!(recording.ranges(), counts(&[("late", 3)]));
}
