//! Recording as root, beside other users.

use crate::support::*;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

fn open_scratch() -> Scratch {
    require_root();
    let scratch = Scratch::new();
    std::fs::set_permissions(scratch.path(""), std::fs::Permissions::from_mode(0o755)).unwrap();
    scratch
}

#[test]
fn a_child_that_drops_privileges_is_still_traced_and_its_children_are_named() {
    let scratch = open_scratch();
    let recording = scratch.record(&[&scratch.build("habits.c", &[]), "drop"]);
    assert!(
        recording.stdout == "from a shell\n" && recording.stderr.starts_with("trace: wrote"),
        "{}",
        recording.stderr
    );
    assert_eq!(
        (recording.ranges(), recording.untraced()),
        (counts(&[("dropped", 10)]), vec![("sh".into(), "agent-out-of-reach".into())])
    );

    let recording = scratch.record(&["setpriv", "--reuid=65534", "./habits", "exit"]);
    assert!(
        recording.stderr.starts_with("trace: wrote") && recording.stderr.contains("--run-as"),
        "{}",
        recording.stderr
    );
}

#[test]
fn run_as_traces_an_unprivileged_program_and_the_trace_is_the_invoking_users() {
    let scratch = open_scratch().with("SUDO_UID", "1234").with("SUDO_GID", "1235");
    let script = format!("id -un; id -G; echo $USER; {} exit", scratch.build("habits.c", &[]));
    let recording = scratch.record(&["--run-as", "nobody", "sh", "-c", &script]);
    assert_eq!((&*recording.stdout, recording.ranges()["atexit"]), ("nobody\n65534\nnobody\n", 10));
    recording.assert_clean();
    let file = scratch.path("out.trace").metadata().unwrap();
    assert_eq!((file.uid(), file.gid(), file.mode() & 0o777), (1234, 1235, 0o600));

    assert!(scratch.try_record(&["--run-as", "no-such-user", "true"]).stderr.contains("no such user"));
    assert!(
        Scratch::new().unprivileged().try_record(&["--run-as", "root", "true"]).stderr.contains("only root")
    );
}

#[test]
fn another_user_can_reach_neither_the_socket_nor_the_agent() {
    let scratch = open_scratch();
    for flags in [&[][..], &["--run-as", "nobody"]] {
        let mut recorder = scratch
            .start_recording(&[flags, &["sh", "-c", "echo $LD_PRELOAD ${TRACE_SESSION##*,}; cat"]].concat());
        let mut line = String::new();
        std::io::BufRead::read_line(
            &mut std::io::BufReader::new(recorder.stdout.as_mut().unwrap()),
            &mut line,
        )
        .unwrap();
        let (agent, socket) = line.trim().split_once(' ').unwrap();
        let can_write = |user, path: &str| {
            scratch.command("test").args(["-w", path]).uid(user).gid(user).status().unwrap().success()
        };
        assert_eq!(
            [can_write(0, socket), can_write(NOBODY, socket), can_write(1234, socket)],
            [true, !flags.is_empty(), false]
        );
        for path in [agent, agent.rsplit_once('/').unwrap().0, socket.rsplit_once('/').unwrap().0] {
            assert!(!can_write(NOBODY, path), "{path}");
        }
        assert!(recorder.wait_with_output().unwrap().status.success());
    }
}

#[test]
fn a_folder_that_another_user_could_change_is_passed_over() {
    let scratch = open_scratch();
    let layout = "mkdir -m 777 open; mkdir -p theirs/ours; chown 65534 theirs";
    succeed(scratch.command("sh").args(["-ec", layout]));
    for place in ["open", "theirs/ours"] {
        let mut command = scratch.command(TRACE);
        let agent = succeed(command.env("XDG_RUNTIME_DIR", scratch.path(place)).args([
            "record",
            "-f",
            "-o",
            "out",
            "printenv",
            "LD_PRELOAD",
        ]));
        assert!(agent.contains("libtrace-agent") && !agent.contains(place), "{agent}");
    }
}

#[test]
fn the_output_never_follows_a_symbolic_link() {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("precious"), "kept").unwrap();
    std::os::unix::fs::symlink("precious", scratch.path("out.trace")).unwrap();
    std::os::unix::fs::symlink("absent", scratch.path("report1.trace")).unwrap();
    assert_eq!(scratch.trace(&["record", "-o", "out", "true"]).status.code(), Some(125));
    scratch.record(&["true"]);
    scratch.trace(&["record", "true"]);
    assert_eq!(std::fs::read_to_string(scratch.path("precious")).unwrap(), "kept");
    assert!(
        !scratch.path("out.trace").is_symlink()
            && !scratch.path("absent").exists()
            && scratch.path("report2.trace").exists()
    );
}
