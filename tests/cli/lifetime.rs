//! Children, deaths and signals, of the program and of the recorder.

use crate::support::*;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Stdio};

/// Starts a recording in a process group of its own, and waits for the program's first line.
fn start(scratch: &Scratch, args: &[&str]) -> (Child, BufReader<ChildStdout>) {
    let mut command = scratch.command(TRACE);
    command.args(["record", "-f", "-o", "out"]).args(args).process_group(0);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    (child, output)
}

#[test]
fn forked_children_are_traced_however_they_were_made() {
    let scratch = Scratch::new();
    let program = scratch.build("ranges.c", &[]);
    for flags in [&[][..], &["-s", "none", "--cpuctxsw", "none"]] {
        let recording = scratch.record_cleanly(flags, &[&program, "forks", "100"]);
        assert_eq!(recording.ranges(), counts(&[("parent", 1), ("child", 400)]));
        let processes = recording.summary()["processes"].as_array().unwrap().clone();
        assert!(
            processes.len() == 5
                && processes.iter().all(|process| process["name"] == "ranges" && process["traced"] == true)
        );
    }
}

#[test]
fn children_with_an_empty_environment_are_traced_through_every_way_of_starting_one() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("ranges.c", &[]), "children"]);
    assert_eq!(recording.ranges(), counts(&[("plain", 130)]), "{}", recording.stderr);
    recording.assert_clean();
}

#[test]
fn a_daemon_is_followed_after_the_program_ends() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.record(&[&scratch.build("ranges.c", &[]), "daemon"]).ranges(),
        counts(&[("plain", 1000)])
    );
}

#[test]
fn the_program_has_its_own_threads_descriptors_and_signal_settings() {
    let scratch = Scratch::new();
    scratch.record_cleanly(&[], &[&scratch.build("ranges.c", &[]), "footprint"]);
}

#[test]
fn nothing_is_lost_however_the_program_dies() {
    let scratch = Scratch::new();
    let program = scratch.build("ranges.c", &[]);
    for (death, status) in [("_exit", 7), ("abort", 134), ("segfault", 139), ("kill", 137), ("exec", 9)] {
        let recording = scratch.try_record(&[&program, death]);
        assert_eq!(
            (recording.status, recording.ranges()),
            (Some(status), counts(&[("plain", 1000)])),
            "{death}"
        );
        assert!(only(&recording.events(), "unfinished").open, "{death}");
        recording.assert_clean();
    }
}

#[test]
fn a_duration_ends_the_program_and_exits_0() {
    let scratch = Scratch::new();
    let recording =
        scratch.record(&["-d", "2", "sh", "-c", &format!("{} hang; true", scratch.build("ranges.c", &[]))]);
    assert!(recording.stderr.contains("gets SIGTERM") && !recording.stderr.contains("still running"));
    assert!(
        only(&recording.events(), "unfinished").open
            && recording.summary()["duration_ns"].as_u64() >= Some(2_000_000_000)
    );
    recording.assert_clean();
}

#[test]
fn a_signal_reaches_the_program_once_whether_sent_to_the_recorder_or_the_group() {
    let scratch = Scratch::new();
    let (child, mut output) = start(&scratch, &[&scratch.build("count_signals.c", &[])]);
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::USR1, Signal::USR2] {
        for send in [kill_process, kill_process_group] {
            send(Pid::from_child(&child), signal).unwrap();
            output.read_line(&mut String::new()).unwrap();
            // The recorder handles signals in turn, so this one has been dealt with once it is no longer pending.
            let status = format!("/proc/{}/status", child.id());
            eventually(|| std::fs::read_to_string(&status).unwrap().contains("ShdPnd:\t0000000000000000"));
        }
    }
    let recording = scratch.recording(child.wait_with_output().unwrap());
    assert_eq!((recording.status, output.lines().last().unwrap().unwrap()), (Some(0), "2 2 2 2 2".into()));
    recording.assert_clean();
}

#[test]
fn the_program_outlives_a_killed_recorder_whose_file_opens() {
    let scratch = Scratch::new();
    let program = scratch.build("ranges.c", &[]);
    let leftovers = || {
        let home = std::fs::read_dir(scratch.path(""))
            .unwrap()
            .flatten()
            .find(|entry| entry.file_name().to_string_lossy().starts_with("trace-"));
        std::fs::read_dir(home.unwrap().path())
            .unwrap()
            .flatten()
            .filter(|entry| entry.path().is_dir())
            .count()
    };
    for mode in ["drop", "wait"] {
        let (mut child, mut output) =
            start(&scratch, &["--when-full", mode, "--buffer-size", "64K", &program, "input"]);
        eventually(|| {
            text(&scratch.trace(&["stats", "out.trace", "-r", "nvtx_sum"]).stdout).contains(" 1,000 ")
        });
        let mut input = child.stdin.take().unwrap();
        child.kill().unwrap();
        input.write_all(&[b'\n'; 100]).unwrap();
        drop(input);
        let mut rest = String::new();
        output.read_to_string(&mut rest).unwrap();
        let recording = scratch.recording(child.wait_with_output().unwrap());
        assert_eq!(
            (rest.as_str(), recording.warnings(), leftovers()),
            ("finished\n", vec!["truncated".into()], 1)
        );
        assert!(only(&recording.events(), "unfinished").open && recording.summary()["complete"] == false);
    }
    scratch.record(&["true"]);
    assert_eq!(leftovers(), 0);
}

#[test]
fn the_program_carries_on_when_the_file_cannot_grow() {
    let scratch = Scratch::new();
    let program = scratch.build("ranges.c", &[]);
    scratch.record(&["true"]);
    let script = format!(
        "ulimit -f 2048; exec {TRACE} record -f -o out --compress none --when-full wait {program} footprint 2000000"
    );
    let recording = scratch.recording(scratch.command("sh").args(["-c", &script]).output().unwrap());
    assert!(
        recording.stdout.contains("threads") && recording.stderr.contains("warning[disk-full]"),
        "{}",
        recording.stderr
    );
    assert_eq!((recording.status, recording.warnings()), (Some(125), vec!["truncated".into()]));
    assert!(recording.ranges()["plain"] > 0);
}

#[test]
fn a_ring_that_the_program_overwrites_is_set_aside_and_nobody_waits_for_it() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[
        "--when-full",
        "wait",
        "--buffer-size",
        "64K",
        &scratch.build("ranges.c", &[]),
        "scribble",
        "1000",
        &trace_ringbuf::HEADER_WORDS.to_string(),
    ]);
    assert_eq!(
        (recording.warnings(), recording.ranges()),
        (vec!["ring-corrupt".into()], counts(&[("worker", 1000)]))
    );
}

#[test]
fn the_recorder_is_not_held_or_ended_by_what_is_meant_for_a_parent() {
    let scratch = Scratch::new();
    let scripts = [
        "$0 record -f -o out echo done > >(cat)",
        "$0 record -f -o out sh -c 'kill -USR1 $PPID; sleep 0.2; echo done'",
        "setsid -w $0 record -f -o out bash -c 'trap : RTMIN XCPU; kill -RTMIN 0; kill -XCPU 0; sleep 0.2; echo done'",
        "script -qec \"$0 record -f -o out sh -c '(while sleep 0.2; kill -CONT \\$\\$; do :; done) & kill -STOP \\$\\$; kill \\$!; echo done' 2>/dev/null\" /dev/null",
    ];
    for script in scripts {
        let recording = scratch.recording(
            scratch.command("timeout").args(["60", "bash", "-c", script, TRACE]).output().unwrap(),
        );
        assert_eq!(
            (recording.status, recording.stdout.trim()),
            (Some(0), "done"),
            "{script}: {}",
            recording.stderr
        );
        assert_eq!(recording.summary()["complete"], true);
    }
}
