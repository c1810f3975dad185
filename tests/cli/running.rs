//! Recording what is running already: one process, or all of them. The assertions are about our own only.

use crate::support::*;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

struct Server(Child, BufReader<ChildStdout>);

impl Server {
    fn start(scratch: &Scratch) -> Self {
        let mut command = scratch.command(scratch.build("stacks.c", &[]));
        let mut child = command.arg("server").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        output.read_line(&mut String::new()).unwrap();
        Self(child, output)
    }

    /// It runs a new thread to its end.
    fn ask(&mut self) {
        self.0.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
    }

    /// Records one question, then interrupts the recorder.
    fn record<'a>(&mut self, scratch: &'a Scratch, flags: &[&str]) -> Recording<'a> {
        let recorder = scratch.start_recording(flags);
        self.ask();
        signal(recorder.id(), rustix::process::Signal::INT);
        let recording = scratch.recording(recorder.wait_with_output().unwrap());
        assert!(
            recording.status == Some(0) && recording.stderr.contains("CPU stacks and scheduling only"),
            "{}",
            recording.stderr
        );
        self.ask();
        recording
    }

    fn check(&self, recording: &Recording) {
        let samples: Vec<_> =
            recording.samples().into_iter().filter(|sample| sample.pid == u64::from(self.0.id())).collect();
        let count = |caller| {
            samples.iter().filter(|sample| sample.stack[0] == "burn" && sample.has_caller(caller)).count()
        };
        assert!(
            count("old_thread") > 5 && (100..300).contains(&count("new_thread")),
            "{} {}",
            count("old_thread"),
            count("new_thread")
        );
        let rows: Vec<serde_json::Value> = serde_json::from_str(&recording.stats(&[
            "-r",
            "thread_sum",
            "-f",
            "json",
            "--pid",
            &self.0.id().to_string(),
        ]))
        .unwrap();
        let mut names: Vec<_> = rows.iter().map(|row| row["Name"].as_str().unwrap()).collect();
        names.sort_unstable();
        assert_eq!(names, ["new", "old", "stacks"]);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn an_attached_process_is_recorded_with_its_old_and_new_threads_and_left_running() {
    let scratch = Scratch::new().unprivileged();
    let mut server = Server::start(&scratch);
    let pid = server.0.id().to_string();
    let recording = server.record(&scratch, &["--pid", &pid]);
    server.check(&recording);
    assert_eq!(recording.summary()["processes"].as_array().unwrap().len(), 1);

    scratch.record(&["--pid", &pid, "-d", "100ms"]);
    server.ask();
    let recorder = scratch.start_recording(&["--pid", &pid]);
    drop(server.0.stdin.take());
    assert!(recorder.wait_with_output().unwrap().status.success());
}

#[test]
fn every_process_is_recorded_with_or_without_a_program() {
    require_root();
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch);
    let recording = server.record(&scratch, &["-a"]);
    server.check(&recording);

    let recording = scratch.record(&["-a", &scratch.build("ranges.c", &[]), "input"]);
    assert_eq!(recording.ranges()["plain"], 1000);
    let recording = scratch.record(&["--cpuctxsw", "system-wide", "./stacks", "burn"]);
    let is_servers = |event: &Event| event.pid == u64::from(server.0.id());
    assert!(recording.events().iter().any(|event| is_servers(event) && event.kind == "switch"));
    assert!(recording.samples().len() > 100 && !recording.samples().iter().any(is_servers));
}

#[test]
fn what_cannot_be_recorded_gets_the_reason_and_the_fix() {
    require_root();
    let scratch = Scratch::new().unprivileged();
    let own = std::process::id().to_string();
    for (flags, words) in [
        (&["--pid", "2147483647"][..], "no such process"),
        (&["--pid", &own], "another user"),
        (&["-a"], "perf_event_paranoid"),
        (&[], "nothing to record"),
        (&["-a", "-s", "none", "--cpuctxsw", "none"], "turn on --sample or --cpuctxsw"),
    ] {
        let recording = scratch.try_record(&[&["-d", "1"], flags].concat());
        assert!(recording.status == Some(125) && recording.stderr.contains(words), "{}", recording.stderr);
        assert!(!scratch.path("out.trace").exists());
    }
}
