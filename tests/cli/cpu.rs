//! Samples and scheduling.

use crate::support::*;
use std::os::unix::process::CommandExt;

fn check(recording: &Recording) {
    let own = recording.column("cpu_sum", "Function", "Self Samples");
    assert!(own["hot_function"] > 2 * own["warm_function"] && own["warm_function"] > 50, "{own:?}");
    assert!(
        recording.column("cpu_sum", "Function", "Total Samples")["main"]
            >= own["hot_function"] + own["warm_function"]
    );
    let sample = recording.events().into_iter().find(|event| event.stack[0] == "hot_function").unwrap();
    assert_eq!(sample.stack[1], "main");

    let [running, blocked, switches] =
        ["Running (ns)", "Blocked (ns)", "Switches"].map(|key| recording.column("thread_sum", "Name", key));
    assert!(running["busy"] >= 590_000_000 && running["sleeper"] < running["busy"], "{running:?}");
    assert!(blocked["sleeper"] >= 100_000_000 && switches["sleeper"] >= 10, "{blocked:?} {switches:?}");
}

#[test]
fn functions_have_names_after_the_program_is_deleted_and_threads_have_times() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("busy.c", &["-fno-omit-frame-pointer"])]);
    std::fs::remove_file(scratch.path("busy")).unwrap();
    check(&recording);
}

#[test]
fn an_ordinary_user_gets_the_same() {
    let scratch = Scratch::new();
    let program = scratch.build("busy.c", &["-fno-omit-frame-pointer"]);
    std::fs::copy(TRACE, scratch.path("trace")).unwrap();
    let mut command = scratch.command("sh");
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(scratch.path(""), Some(65534), Some(65534)).unwrap();
        command.uid(65534).gid(65534);
    }
    // Another test's fork may still hold the copy open for writing, so the shell runs a copy of the copy.
    let script = format!("cp trace ready && exec ./ready record -o out {program}");
    let recording = scratch.recording(command.args(["-c", &script]).output().unwrap());
    recording.assert_clean();
    check(&recording);
}

#[test]
fn each_cpu_source_can_be_switched_off() {
    let scratch = Scratch::new();
    let program = scratch.build("busy.c", &[]);
    let events = scratch.record(&["-s", "none", &program]).summary()["events"].take();
    assert!(events["samples"].is_null() && events["switches"].as_u64() > Some(20));
    let events = scratch
        .record(&["--cpuctxsw", "none", "--sampling-frequency", "100", "-t", "none", &program])
        .summary()["events"]
        .take();
    assert!(
        events["switches"].is_null() && (30..300).contains(&events["samples"].as_u64().unwrap()),
        "{events}"
    );
}
