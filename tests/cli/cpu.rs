//! Samples and scheduling.

use crate::support::*;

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
    let recording = scratch.record_cleanly(&[], &[&scratch.build("busy.c", &[])]);
    std::fs::remove_file(scratch.path("busy")).unwrap();
    check(&recording);
}

#[test]
fn an_ordinary_user_gets_the_same() {
    let scratch = Scratch::new().unprivileged();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("busy.c", &[])]);
    check(&recording);

    let running: u64 = recording.column("thread_sum", "Name", "Running (ns)").values().sum();
    assert_eq!(
        recording.report("core_sum").iter().map(|cpu| cpu["Busy (ns)"].as_u64().unwrap()).sum::<u64>(),
        running
    );
    let events = recording.events();
    let readings = |name: &'static str| {
        events
            .iter()
            .filter(move |event| event.name == name)
            .map(|event| (event.args["value"].as_u64().unwrap(), event.end - event.start))
    };
    let counted: u64 = readings("cpu_percent").map(|(percent, length)| percent * length / 100).sum();
    assert!((400_000_000..700_000_000).contains(&counted), "{counted}");
    assert!(
        readings("resident_bytes").count() > 2
            && readings("resident_bytes").all(|(bytes, _)| (100_000..20_000_000).contains(&bytes))
    );
}

#[test]
fn root_sees_who_woke_whom() {
    require_root();
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("blocking.cpp", &[]), "each"]);
    let events = recording.events();
    let lock = only(&events, "pthread_mutex_lock");
    let waits = |tid| events.iter().filter(move |event| event.name == "blocked" && event.tid == tid);
    assert!(
        waits(lock.tid).any(|wait| wait.args["waker_tid"] == lock.pid
            && lock.start <= wait.start
            && wait.end <= lock.end),
        "{}",
        recording.stats(&["-r", "wakeup_sum"])
    );
    assert!(
        recording
            .report("wakeup_sum")
            .iter()
            .any(|row| row["TID"] == lock.tid && row["Waker TID"] == lock.pid)
    );
}

#[test]
fn threads_have_times_where_perf_events_are_refused() {
    let scratch = Scratch::new();
    let mut command = scratch.command(scratch.build("without_perf.c", &[]));
    let recording = scratch.recording(
        command.args([TRACE, "record", "-o", "out", &scratch.build("busy.c", &[])]).output().unwrap(),
    );
    assert_eq!(recording.warnings(), ["perf-denied"]);
    let [running, blocked] =
        ["Running (ns)", "Blocked (ns)"].map(|key| recording.column("thread_sum", "Name", key));
    assert!(
        (590_000_000..700_000_000).contains(&running["busy"]) && blocked["sleeper"] > 20_000_000,
        "{running:?} {blocked:?}"
    );
    assert!(recording.events().iter().any(|event| event.name == "usleep" && event.stack[0] == "sleeper"));
}

#[test]
fn what_the_kernel_drops_while_the_recorder_is_stopped_is_counted() {
    let scratch = Scratch::new();
    let script = format!("read line; {} burn; touch done", scratch.build("stacks.c", &[]));
    let mut recorder = scratch.start_recording(&[
        "--sampling-frequency",
        "10000",
        "--cpuctxsw",
        "none",
        "-t",
        "none",
        "sh",
        "-c",
        &script,
    ]);
    signal(recorder.id(), rustix::process::Signal::STOP);
    drop(recorder.stdin.take());
    eventually(|| scratch.path("done").exists());
    signal(recorder.id(), rustix::process::Signal::CONT);
    let summary = scratch.recording(recorder.wait_with_output().unwrap()).summary();
    let [kept, lost] = [&summary["events"]["samples"], &summary["lost"]].map(|count| count.as_u64().unwrap());
    assert!(lost > 0 && kept + lost > 1800, "{summary}");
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
