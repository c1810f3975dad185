//! What the program inherits from the recorder, and how the two stop and end.

use crate::support::*;
use rustix::process::{Pid, Signal, kill_process_group};
use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

/// The exit status of a bash script in which `$0` is `trace`.
fn status_of(scratch: &Scratch, script: &str) -> Option<i32> {
    scratch.command("bash").args(["-o", "pipefail", "-c", script, TRACE]).output().unwrap().status.code()
}

#[test]
fn ctrl_c_ends_a_shell_loop_and_the_trace_is_complete() {
    let scratch = Scratch::new();
    let script = "for i in 1 2; do $0 record -f -o out sh -c \"echo $i; exec sleep 20\"; done";
    // Tests that run as a background job inherit SIGINT ignored.
    let mut command = scratch.command("env");
    command.args(["--default-signal=INT", "bash", "-c", script, TRACE]).process_group(0);
    let mut shell = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(shell.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "1");
    kill_process_group(Pid::from_child(&shell), Signal::INT).unwrap();
    assert_eq!(lines.next(), None);
    let output = shell.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(Signal::INT.as_raw()));
    assert_eq!(scratch.recording(output).summary()["complete"], true);
}

#[test]
fn the_programs_status_survives_whatever_happens_to_the_recorders_output() {
    let scratch = Scratch::new();
    for script in [
        "$0 record -f -o out sh -c 'sleep 0.3; exit 3' 2>&1 | true",
        "$0 record -f -o out --stats sh -c 'sleep 0.3; exit 3' 2>&1 | true",
        "$0 record -f -o out sh -c 'exit 3' 2>/dev/full",
        "$0 record -f -o out sh -c 'exit 3' 2>&-",
    ] {
        assert_eq!(status_of(&scratch, script), Some(3), "{script}");
    }
}

#[test]
fn a_standard_descriptor_that_was_closed_stays_closed() {
    let scratch = Scratch::new();
    for descriptor in 0..3 {
        let script = format!("$0 record -f -o out test -e /proc/self/fd/{descriptor}");
        assert_eq!(status_of(&scratch, &format!("{script} </dev/null")), Some(0));
        assert_eq!(status_of(&scratch, &format!("{script} {descriptor}>&-")), Some(1));
    }
}

#[test]
fn a_duration_signals_each_process_once_whether_or_not_its_parent_passes_signals_on() {
    let scratch = Scratch::new();
    let counter = "n=0; trap 'n=$((n+1))' TERM; while [ $n = 0 ]; do sleep 0.05; done; \
                   for i in 1 2 3 4; do sleep 0.1; done; echo $n";
    let launchers = [
        ("counter", counter),
        ("forwards", "bash counter & trap 'sleep 0.1; kill $!; wait $!' TERM; wait"),
        ("forwards-and-leaves", "bash counter & trap 'kill $!; exit' TERM; wait"),
        ("dies", "bash counter; true"),
        ("dies-over-one-that-forwards", "bash forwards; true"),
        ("handles-it-later", "trap : TERM; bash counter; true"),
    ];
    for (name, script) in launchers {
        std::fs::write(scratch.path(name), script).unwrap();
        let recording = scratch.record(&["-d", "1", "bash", name]);
        assert_eq!(recording.stdout, "1\n", "{name}: {}", recording.stderr);
        assert!(!recording.stderr.contains("still running"));
    }
}

#[test]
fn the_recorder_resumes_when_only_its_program_is_continued() {
    let scratch = Scratch::new();
    let mut command = scratch.command(TRACE);
    command.args(["record", "-o", "out", "sh", "-c", "echo $$; read line; exit 3"]).process_group(0);
    let mut recorder =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let program = BufReader::new(recorder.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let status = format!("/proc/{}/status", recorder.id());
    let is_stopped = || std::fs::read_to_string(&status).unwrap().contains("(stopped)");
    signal(recorder.id(), Signal::TSTP);
    eventually(is_stopped);
    signal(program.parse().unwrap(), Signal::CONT);
    eventually(|| !is_stopped());
    assert_eq!(scratch.recording(recorder.wait_with_output().unwrap()).status, Some(3));
}
