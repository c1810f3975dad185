//! `--pid`: the agent in a process that is already running, and blocked stacks without it.

use crate::support::*;
use rustix::process::Signal;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// A process of ours, which is killed if a test fails.
struct Running(Child);

impl Running {
    fn start(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    fn own(scratch: &Scratch, mode: &str, flags: &[&str]) -> Self {
        let mut running = Self::start(scratch.command(scratch.build("attached.c", flags)).arg(mode));
        BufReader::new(running.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        running
    }

    fn record<'a>(&self, scratch: &'a Scratch, flags: &str) -> Recording<'a> {
        let pid = self.0.id().to_string();
        scratch.record(&["--pid", &pid].into_iter().chain(flags.split(' ')).collect::<Vec<_>>())
    }

    fn proc(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.0.id())).unwrap()
    }

    fn descriptors(&self) -> usize {
        std::thread::sleep(std::time::Duration::from_micros(500));
        std::fs::read_dir(format!("/proc/{}/fd", self.0.id())).unwrap().count()
    }

    /// What the process could tell has changed.
    fn state(&self) -> (usize, Vec<String>) {
        let status = self.proc("status");
        let is_kept = |line: &&str| {
            ["Threads", "SigBlk", "SigIgn", "SigCgt", "TracerPid"].iter().any(|key| line.starts_with(key))
        };
        (
            // The program may itself be opening a library just now.
            (0..200).map(|_| self.descriptors()).min().unwrap(),
            status.lines().filter(is_kept).map(Into::into).collect(),
        )
    }

    #[track_caller]
    fn finish(mut self) {
        drop(self.0.stdin.take());
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn a_process_is_attached_to_again_and_again_whatever_it_is_doing() {
    for (scratch, mode, call) in [
        (Scratch::new(), "waits", "epoll_wait"),
        (Scratch::new().unprivileged(), "waits", "nanosleep"),
        (Scratch::new(), "computes", "usleep"),
        (Scratch::new(), "allocates", "usleep"),
    ] {
        let running = Running::own(&scratch, mode, &[]);
        let before = running.state();
        running.record(&scratch, "-d 0.05");
        assert!(!running.proc("maps").contains("libtrace-agent"));
        for _ in 0..4 {
            let recording = running.record(&scratch, "-t osrt -d 0.5");
            assert!(
                recording.calls("osrt").contains_key(call) && recording.untraced().is_empty(),
                "{mode}: {}",
                recording.stderr
            );
        }
        assert_eq!(running.state(), before);
        let size: u64 = running.proc("statm").split(' ').next().unwrap().parse().unwrap();
        assert!(size * 4096 < 3 << 29, "each arena is unmapped when the next is made");
        running.finish();
    }
}

#[test]
fn root_attaches_to_another_users_process_and_its_children() {
    require_root();
    let (theirs, ours) = (Scratch::new().unprivileged(), Scratch::new());
    let running = Running::own(&theirs, "parent", &[]);
    for (flags, processes) in [("-t osrt -d 0.3", 1), ("-t osrt -d 0.3 --children", 2)] {
        let calls = running.record(&ours, flags).events_of("osrt");
        let waits = calls.iter().filter(|call| call.has_caller("wait_for_work"));
        assert_eq!(waits.map(|call| call.pid).collect::<std::collections::BTreeSet<_>>().len(), processes);
    }
    running.finish();
}

#[test]
fn one_recorder_has_the_agent_at_a_time_and_a_killed_one_leaves_it_for_the_next() {
    let (scratch, other) = (Scratch::new(), Scratch::new());
    let running = Running::own(&scratch, "waits", &[]);
    let mut first = other.start_recording(&["--pid", &running.0.id().to_string(), "-t", "osrt"]);
    eventually(|| other.open("out.trace").calls("osrt").contains_key("epoll_wait"));
    assert!(running.record(&scratch, "-t osrt -d 0.1").stderr.contains("another trace is recording"));
    signal(first.id(), Signal::KILL);
    first.wait().unwrap();
    assert!(running.record(&scratch, "-t osrt -d 0.3").calls("osrt").contains_key("epoll_wait"));
    running.finish();
}

#[test]
fn what_cannot_be_had_late_is_explained_and_the_process_is_left_alone() {
    let scratch = Scratch::new();
    for (mode, flags, apis, words) in [
        ("loader", &[][..], "osrt", "no thread came to a safe point"),
        ("waits", &["-static", "-Wl,--no-fatal-warnings"], "osrt", "static"),
        ("waits", &[], "vulkan", "a layer can join an instance only as that is created"),
    ] {
        let running = Running::own(&scratch, mode, flags);
        let recording = running.record(&scratch, &format!("-d 0.1 -t {apis}"));
        assert!(
            recording.stderr.contains(words) && !running.proc("maps").contains("libtrace-agent"),
            "{}",
            recording.stderr
        );
        running.finish();
    }
}

#[test]
fn a_static_program_gives_the_stacks_at_which_it_blocked_even_before_the_recording() {
    require_root();
    let scratch = Scratch::new();
    for (mode, function) in [("waits", "wait_for_work"), ("hangs", "main")] {
        let running = Running::own(&scratch, mode, &["-static", "-g"]);
        let recording = running.record(&scratch, "-d 0.5");
        let folded = recording.export(&["--format", "folded", "--blocked"]);
        let time = |line: &str| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
        let inside: f64 = folded.lines().filter(|line| line.contains(function)).map(time).sum();
        assert!(inside > 0.9 * folded.lines().map(time).sum::<f64>(), "{folded}");
        assert_eq!(recording.report("blocked_api_sum").len(), usize::from(mode == "waits"));
        let overview = succeed(scratch.command(TRACE).args(["analyze", "out.trace"]));
        assert!(overview.lines().nth(1).unwrap().contains(&format!("called from {function}")), "{overview}");
        running.finish();
    }
}

#[test]
fn a_deadlock_from_before_the_recording_is_found_with_or_without_the_agent() {
    require_root();
    let scratch = Scratch::new();
    let running = Running::own(&scratch, "deadlocks", &[]);
    for flags in ["-d 0.5", "-d 0.5 -t osrt"] {
        let found = running.record(&scratch, flags).findings("blocked-at-end")[0].to_string();
        assert!(
            found.contains("pthread_mutex_lock, called from take_both") && found.contains("deadlock"),
            "{found}"
        );
    }
}

#[test]
fn a_running_glxgears_gives_its_calls_and_frames_and_then_only_what_is_asked_for() {
    let (_display, scratch) = display::Display::start();
    let mut gears = Running::start(&mut scratch.command("glxgears"));
    eventually(|| gears.proc("maps").contains("swrast") || gears.proc("maps").contains("gallium"));
    eventually(|| !gears.record(&scratch, "-t opengl -d 0.5").report("frame_sum").is_empty());
    let recording = gears.record(&scratch, "-t opengl,osrt -d 1");
    let (calls, frames) =
        (recording.calls("opengl"), recording.report("frame_sum")[0]["Frames"].as_u64().unwrap());
    assert!(
        calls["glXSwapBuffers"].abs_diff(frames) <= 2 && calls["glCallList"].abs_diff(3 * frames) <= 9,
        "{calls:?}"
    );
    assert!(!recording.warnings().iter().any(|code| code.starts_with("api-")), "{}", recording.stderr);
    for _ in 0..10 {
        let recording = gears.record(&scratch, "-t opengl,osrt -d 0.05");
        assert_eq!(recording.summary()["lost"], 0, "{}", recording.stderr);
    }
    let recording = gears.record(&scratch, "-t osrt -d 0.3");
    assert!(recording.calls("opengl").is_empty() && !recording.calls("osrt").is_empty());
    assert!(gears.0.try_wait().unwrap().is_none());
}

#[test]
fn a_sleep_in_a_running_redis_shows_with_its_stack() {
    let scratch = Scratch::new();
    let server = Running::start(
        scratch
            .command("redis-server")
            .args("--port 0 --unixsocket socket --enable-debug-command yes".split(' ')),
    );
    let ask = |words: &str| {
        text(
            &scratch
                .command("redis-cli")
                .args(["-s", "socket"])
                .args(words.split(' '))
                .output()
                .unwrap()
                .stdout,
        )
    };
    eventually(|| ask("PING") == "PONG\n");
    let recorder = scratch.start_recording(&["--pid", &server.0.id().to_string(), "-t", "osrt"]);
    eventually(|| scratch.open("out.trace").calls("osrt").contains_key("epoll_wait"));
    assert_eq!(ask("DEBUG SLEEP 0.3"), "OK\n");
    signal(recorder.id(), Signal::INT);
    let calls = scratch.recording(recorder.wait_with_output().unwrap()).events_of("osrt");
    let sleep =
        calls.iter().find(|call| call.name == "nanosleep" && call.has_caller("debugCommand")).unwrap();
    assert!(sleep.end - sleep.start >= 300_000_000 && ask("PING") == "PONG\n");
}
