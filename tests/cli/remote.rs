//! `--host`, through a real sshd on loopback.

use crate::support::*;
use rustix::process::Signal;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

/// A machine called `board`, whose files are in the folder of that name. Each connection gets an sshd of its own.
struct Board {
    scratch: Scratch,
    server: Child,
}

impl Board {
    fn start() -> Self {
        require_root();
        let scratch = Scratch::new();
        let here = scratch.path("").display().to_string();
        ["board", "bin", "local"]
            .into_iter()
            .for_each(|folder| std::fs::create_dir(scratch.path(folder)).unwrap());
        for key in ["host_key", "user_key"] {
            succeed(scratch.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", key]));
        }
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {here}host_key\nAuthorizedKeysFile {here}user_key.pub\nStrictModes no\nPidFile none\n\
             UsePAM yes\nPasswordAuthentication no\nSetEnv HOME={here}board XDG_CACHE_HOME={here}board TMPDIR={here}board\n"
        );
        let client = format!(
            "Host board\nHostName 127.0.0.1\nPort {port}\nIdentityFile {here}user_key\nUserKnownHostsFile {here}known\n\
             StrictHostKeyChecking accept-new\nLogLevel ERROR\nBatchMode yes\n"
        );
        // ssh finds its configuration through the password file, so this stands in for ~/.ssh/config.
        let wrapper =
            format!("#!/bin/sh\necho $$ >>{here}ssh.pids\nexec /usr/bin/ssh -F {here}ssh_config \"$@\"\n");
        for (name, text) in [("sshd_config", server), ("ssh_config", client), ("ssh.sh", wrapper)] {
            std::fs::write(scratch.path(name), text).unwrap();
        }
        succeed(scratch.command("install").args(["ssh.sh", "bin/ssh"]));
        std::fs::create_dir_all("/run/sshd").unwrap();
        let server = scratch.command("/usr/sbin/sshd").args(["-D", "-f", "sshd_config"]).spawn().unwrap();
        eventually(|| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self {
            scratch: scratch.with("PATH", &format!("{here}bin:{}", std::env::var("PATH").unwrap())),
            server,
        }
    }

    fn record(&self, args: &[&str]) -> Command {
        let mut command = self.scratch.command(TRACE);
        command.args(["record", "--host", "board", "-f", "-o", "out"]).args(args).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Gives the recorder's pid there too, once a trace has begun to arrive.
    fn start_script(&self, script: &str) -> (Child, String) {
        let _ = std::fs::remove_file(self.scratch.path("out.trace"));
        let (mut client, mut pid) =
            (self.record(&["sh", "-c", &format!("echo $PPID; {script}")]).spawn().unwrap(), String::new());
        BufReader::new(client.stdout.as_mut().unwrap()).read_line(&mut pid).unwrap();
        eventually(|| {
            text(&self.scratch.trace(&["stats", "out.trace", "-r", "thread_sum"]).stdout).contains("sleep")
        });
        (client, pid.trim().into())
    }

    fn has_relay_folder(&self) -> bool {
        std::fs::read_dir(self.scratch.path("board"))
            .unwrap()
            .any(|entry| entry.unwrap().file_name().to_string_lossy().starts_with("trace-relay"))
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        let _ = (self.server.kill(), self.server.wait());
    }
}

#[test]
fn input_output_and_status_pass_through_and_a_stripped_program_is_named_here() {
    let board = Board::start();
    let scratch = &board.scratch;
    let mut client = board
        .record(&["sh", "-c", r#"cat; printf '%s|' "$@"; echo oops >&2; exit 255"#, "sh", "a 'b' $c", ""])
        .spawn()
        .unwrap();
    client.stdin.take().unwrap().write_all(b"in\0\r\n~.").unwrap();
    let recording = scratch.recording(client.wait_with_output().unwrap());
    assert_eq!(
        (recording.status, &*recording.stdout),
        (Some(255), "in\0\r\n~.a 'b' $c||"),
        "{}",
        recording.stderr
    );
    assert!(
        ["copying trace to board", "oops\n", "wrote out.trace"]
            .iter()
            .all(|words| recording.stderr.contains(words)),
        "{}",
        recording.stderr
    );

    let missing = board.record(&["no-such-program"]).output().unwrap();
    assert!(
        missing.status.code() == Some(127)
            && !text(&missing.stderr).contains("copying")
            && recording.summary()["complete"] == true
    );

    scratch.build_as("local/stacks", "stacks.c", &["-g"]);
    succeed(scratch.command("strip").args(["-o", "board/stacks", "local/stacks"]));
    let program = scratch.path("board/stacks").display().to_string();
    for (flags, is_named) in [(&[][..], false), (&["--symbol-path", "local"], true)] {
        assert!(board.record(&[flags, &[&program, "burn"]].concat()).output().unwrap().status.success());
        assert_eq!(recording.samples().iter().any(|sample| sample.has_caller("main")), is_named);
    }
    eventually(|| !board.has_relay_folder());

    let unreachable = scratch.trace(&["record", "--host", "nobody@board", "-o", "other", "true"]);
    assert!(
        unreachable.status.code() == Some(125)
            && text(&unreachable.stderr).contains("cannot reach")
            && !scratch.path("other.trace").exists()
    );
}

#[test]
fn a_program_that_is_left_running_outlives_the_recording_and_keeps_its_output() {
    let board = Board::start();
    let script = "until [ -e $HOME/go ]; do sleep 0.05; done; echo late";
    let mut client = board.record(&["-d", "0.2", "--kill", "none", "sh", "-c", script]).spawn().unwrap();
    assert!(
        client.wait().unwrap().success() && board.scratch.open("out.trace").summary()["complete"] == true
    );
    std::fs::write(board.scratch.path("board/go"), "").unwrap();
    assert_eq!(std::io::read_to_string(client.stdout.take().unwrap()).unwrap(), "late\n");
}

#[test]
fn ctrl_c_reaches_the_program_and_a_lost_connection_leaves_a_trace_and_no_recorder() {
    let board = Board::start();
    let interrupt = |client: &Child| {
        rustix::process::kill_process_group(rustix::process::Pid::from_child(client), Signal::INT).unwrap()
    };
    for (script, code, signal) in [
        ("trap 'exit 7' INT; while :; do sleep 0.1; done", Some(7), None),
        ("while :; do sleep 0.1; done", None, Some(2)),
    ] {
        let (client, _) = board.start_script(script);
        interrupt(&client);
        let output = client.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), output.status.signal()),
            (code, signal),
            "{}",
            text(&output.stderr)
        );
        assert_eq!(board.scratch.open("out.trace").summary()["complete"], true);
    }
    // Each of the two connections is cut in turn, under a program that ignores the hang-up.
    for connection in [0, 1] {
        std::fs::remove_file(board.scratch.path("ssh.pids")).unwrap();
        let (client, recorder) = board.start_script("trap '' HUP; while :; do sleep 0.1; done");
        let pids = std::fs::read_to_string(board.scratch.path("ssh.pids")).unwrap();
        signal(pids.lines().nth(connection).unwrap().parse().unwrap(), Signal::KILL);
        let output = client.wait_with_output().unwrap();
        assert!(
            output.status.code() == Some(125) && text(&output.stderr).contains("was lost"),
            "{}",
            text(&output.stderr)
        );
        eventually(|| {
            std::fs::read_link(format!("/proc/{recorder}/exe")).is_err() && !board.has_relay_folder()
        });
        assert!(!board.scratch.open("out.trace").report("thread_sum").is_empty());
    }
}

#[test]
fn each_capture_window_arrives_as_a_trace_of_its_own() {
    let board = Board::start();
    let program = board.scratch.path(&board.scratch.build("phases.c", &[])).display().to_string();
    let mut client =
        board.record(&["-p", "step", "--capture-range-end", "repeat", &program]).spawn().unwrap();
    client
        .stdin
        .take()
        .unwrap()
        .write_all("push step\nsleep 50\npop\nsleep 300\n".repeat(2).as_bytes())
        .unwrap();
    let output = client.wait_with_output().unwrap();
    assert!(
        output.status.success() && text(&output.stderr).contains("wrote out.2.trace"),
        "{}",
        text(&output.stderr)
    );
    for name in ["out.1.trace", "out.2.trace"] {
        assert_eq!(board.scratch.open(name).ranges(), counts(&[("step", 1)]));
    }
}

#[test]
fn a_recording_there_is_viewed_here_as_it_grows() {
    let board = Board::start();
    let mut viewer =
        viewer::Viewer::of_recorder(&mut board.record(&["--view", "sh", "-c", "sleep 0.2; cat"]));
    let ask = |route, fields| viewer.json(route, fields);
    eventually(|| {
        ask("version", serde_json::json!({}))["isLive"] == true
            && ask("search", serde_json::json!({"text": "sleep", "at": 0}))["count"] != 0
    });
    drop(viewer.server.stdin.take());
    assert!(viewer.server.wait().unwrap().success());
    assert_eq!(viewer.json("version", serde_json::json!({}))["lacksEnd"], false);
}
