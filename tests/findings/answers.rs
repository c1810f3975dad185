//! Waits followed to their causes, steps, slow instances, and conclusions that other evidence rules out.

use crate::support::display::Display;
use crate::support::*;
use crate::{BusyMachine, analyze, findings, take_turn};
use serde_json::{Value, json};
use std::process::Stdio;

#[track_caller]
fn assert_has(text: &str, wanted: &[&str]) {
    assert!(wanted.iter().all(|words| text.contains(words)), "{wanted:?}: {text}");
}

#[test]
fn a_wait_is_followed_through_another_process_to_a_line_with_or_without_privileges() {
    let _turn = take_turn();
    for scratch in [Scratch::new(), Scratch::new().unprivileged()] {
        let recording = scratch.record(&[&scratch.build("stages.c", &["-g"])]);
        let rows = recording.report("critical_path");
        let first = ["Waited In", "Thread", "State", "File"].map(|column| &rows[0][column]);
        assert_eq!(json!(first), json!(["read", "decoder", "running", program("stages.c")]), "{rows:?}");
        let total: u64 = rows.iter().map(|row| row["Total Time (ns)"].as_u64().unwrap()).sum();
        let life = ["query", "out.trace", "SELECT max(end_ns - start_ns) AS life FROM process", "-f", "json"];
        let life: Value = succeed(scratch.command(TRACE).args(life)).parse().unwrap();
        assert_eq!(total, life[0]["life"]);
        assert_eq!(findings(&scratch, &["out.trace"])[0]["rule"], "waits-for-thread");
        assert_has(
            &analyze(&scratch, &["out.trace"]),
            &["A typical step (the range step)", "1 of warm-up", "within decode_frame"],
        );
        let inside = recording.stats(&["-r", "critical_path", "--within", "show"]);
        assert!(inside.contains("stages.c") && !inside.contains("decoder"), "{inside}");
    }
}

#[test]
fn each_slow_request_is_explained_and_an_idle_server_is_not_stuck() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    let server = scratch.build("server.c", &[]);
    scratch.record(&[&server, "ranges"]);
    let found = findings(&scratch, &["out.trace"]);
    assert_eq!(found.len(), 1, "{found:?}");
    assert_has(
        &found[0].to_string(),
        &["2 of the 500 instances of request", "running scan_all_keys", "usleep, called from ask_database"],
    );
    scratch.record(&["-d", "0.7", &server, "ranges", "fixed"]);
    assert_eq!(findings(&scratch, &["out.trace"]), [Value::Null; 0]);
}

#[test]
fn a_call_that_is_woken_twice_is_one_wait_and_a_run_of_waits_is_not_called_healthy() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    scratch.record(&[&scratch.build("tcp_client.c", &[]), "unix"]);
    let first = findings(&scratch, &["out.trace"]).remove(0);
    let waits = first["evidence"][0].as_str().unwrap().split(" waits").next().unwrap().rsplit(' ').next();
    assert!((35..=40).contains(&waits.unwrap().parse::<u32>().unwrap()), "{first}");
    scratch.record(&["sleep", "0.2"]);
    assert_has(&analyze(&scratch, &["out.trace"]), &["Most of the time went on the waits above"]);
}

#[test]
fn a_burst_in_a_server_that_was_attached_to_is_found() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    let mut server =
        scratch.command(scratch.build("server.c", &[])).arg("plain").stdin(Stdio::null()).spawn().unwrap();
    scratch.record(&["--pid", &server.id().to_string()]);
    server.wait().unwrap();
    let first = findings(&scratch, &["out.trace"]).remove(0);
    assert_has(&first.to_string(), &["long-burst", "usually idle", "running scan_all_keys"]);
}

#[test]
fn a_snapshot_begins_with_its_reason_and_shows_the_open_range() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    let server = scratch.build("server.c", &[]);
    let flags =
        ["record", "-o", "s", "--keep-last", "5s", "--snapshot-on", "request>100ms", &server, "ranges"];
    succeed(scratch.command(TRACE).args(flags));
    let files = std::fs::read_dir(scratch.path(""))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut readables =
        files.filter(|name| name.ends_with(".trace")).map(|name| (analyze(&scratch, &[&name]), name));
    let (readable, name) = readables.find(|(readable, _)| readable.contains("one took at least")).unwrap();
    assert!(readable.starts_with("This snapshot was taken because"), "{readable}");
    assert_has(readable.split("\n\n").next().unwrap(), &["request", "one took at least"]);
    let snapshot = scratch.open(&name);
    assert_has(&snapshot.stats(&["-r", "nvtx_sum"]), &["request (at least"]);
    assert!(snapshot.report("range_sum")[0]["Open Max (ns)"].as_u64().unwrap() >= 100_000_000);
}

#[test]
fn a_shell_is_woken_by_its_child() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    require_root();
    let recording = scratch.record(&["sh", "-c", "sleep 0.2; sleep 0.2; true"]);
    let rows = recording.report("wakeup_sum");
    let wakers: Vec<_> =
        rows.iter().filter(|row| row["Name"] == "sh").map(|row| &row["Waker"]).take(2).collect();
    assert_eq!(json!(wakers), json!(["sleep", "sleep"]), "{rows:?}");
    assert_has(&analyze(&scratch, &["out.trace"]), &["2 processes called sleep, which were blocked"]);
}

#[test]
fn ranks_are_judged_by_their_steady_state_and_a_preempted_wait_is_a_wait() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    let (program, load) = (mpi::build(&scratch), BusyMachine::start());
    let printed = succeed(mpi::run(&scratch).args([
        TRACE,
        "record",
        "-o",
        "r%q{OMPI_COMM_WORLD_RANK}",
        &program,
        "1",
        "5000",
    ]));
    drop(load);
    let measured: f64 = printed.lines().find_map(|line| line.strip_prefix("0 ")).unwrap().parse().unwrap();
    succeed(scratch.command(TRACE).args(["merge", "r0.trace", "r1.trace", "-o", "out"]));
    let ranks = scratch.open("out.trace").report("rank_sum");
    let waited = ranks[1]["Steady (ns)"].as_f64().unwrap() - ranks[1]["Steady Own (ns)"].as_f64().unwrap();
    assert!(ranks[0]["Rank"] == 1 && ranks[0]["Over Median (%)"].as_f64().unwrap() > 50.0, "{ranks:?}");
    assert!((0.75..1.5).contains(&(waited / measured)), "{waited} for {measured}");
    let found = findings(&scratch, &["out.trace"]);
    assert!(
        found[0]["rule"] == "straggler" && found.iter().all(|finding| finding["rule"] != "oversubscribed"),
        "{found:?}"
    );
    let command = found[0]["advice"].as_str().unwrap().split('`').nth(1).unwrap();
    let changes = succeed(scratch.command(TRACE).args(command.split(' ').skip(1)));
    assert!(changes.lines().any(|line| line.contains("slower") && line.ends_with("solve")), "{changes}");
}

/// llvmpipe's timestamps leave out most of a frame's work, so its frames look tiny and its swaps look like idle waits.
#[test]
fn frames_with_wrong_timestamps_lead_to_no_advice_on_launching_or_waiting() {
    let (_turn, (_display, scratch)) = (take_turn(), Display::start());
    scratch.record(&["glmark2", "-b", "build:duration=1.5", "-b", "texture:duration=1.5"]);
    let text = analyze(&scratch, &["out.trace"]);
    assert_has(&text, &["cannot be trusted"]);
    assert!(
        ["[sync]", "[launch-bound]", "keep more work"].iter().all(|words| !text.contains(words)),
        "{text}"
    );
}

/// lavapipe's timestamps leave the compute passes out once a submission has a render pass.
#[test]
fn a_software_drivers_wrong_timestamps_lead_to_no_advice_and_pipelines_have_names() {
    let (_turn, scratch) = (take_turn(), Scratch::new().with("WGPU_BACKEND_TYPE", "Vulkan"));
    scratch.record(&[&python(), &program("wgpu_passes.py")]);
    let found = findings(&scratch, &["out.trace"]);
    assert!(!Value::from(found).to_string().contains("keep more work queued"));
    assert_has(&analyze(&scratch, &["out.trace"]), &["cannot be trusted"]);
    for (names, wanted) in [("numbers", "[Vulkan dispatch of pipeline"), ("labels", "sharpen")] {
        let recording =
            scratch.record(&["--gpu-detail", "commands", &python(), &program("wgpu_passes.py"), names]);
        let mut kernels = recording.column("gpu_kern_sum", "Name", "Instances");
        kernels.retain(|_, count| *count == 15);
        assert!(kernels.len() == 2 && kernels.keys().any(|name| name.contains(wanted)), "{kernels:?}");
    }
}

/// Imports an export of Nsight Systems' that begins 155 s into its run. `copy` gives each of 20 copies on each of two GPUs.
fn import_copies(scratch: &Scratch, copy: &str) {
    let (process, at) = ("((1 << 48) | ((100 + gpu) << 24))", "155000000000 + step * 10000000");
    let steps = "FROM (SELECT value AS step FROM json_each('[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19]')), (SELECT 0 AS gpu UNION SELECT 1)";
    let tables = [
        "CREATE TABLE StringIds AS SELECT 1 AS id, 'cudaMemcpyAsync_v3020' AS value UNION SELECT 2, 'fill'"
            .to_owned(),
        format!(
            "CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT {at} AS start, {at} + 500 AS end, gpu AS deviceId, 1 AS contextId, 7 AS streamId, {process} AS globalPid, 2 AS demangledName {steps} WHERE step = 0"
        ),
        format!(
            "CREATE TABLE NVTX_EVENTS AS SELECT {at} AS start, {at} + 9000 AS end, 59 AS eventType, 'gather (layer.' || step || ')' AS text, {process} | (100 + gpu) AS globalTid {steps}"
        ),
        format!(
            "CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT {at} + 1000 AS start, {at} + 5000 AS end, {process} | (100 + gpu) AS globalTid, step + 1 AS correlationId, 1 AS nameId {steps}"
        ),
        format!(
            "CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY AS SELECT {at} + 6000 AS start, gpu AS deviceId, 1 AS contextId, 7 AS streamId, {process} AS globalPid, {} {steps}",
            copy.replace("AT", at)
        ),
    ];
    let script = "import sqlite3, sys; sqlite3.connect('in.sqlite').executescript(';'.join(sys.argv[1:]))";
    succeed(scratch.command(python()).args(["-c", script]).args(tables));
    succeed(scratch.command(TRACE).args(["import", "in.sqlite", "-o", "out"]));
}

#[test]
fn copies_are_put_down_to_their_range_with_true_sizes_and_two_gpus_are_one_finding() {
    let scratch = Scratch::new();
    import_copies(
        &scratch,
        "AT + 9900000 AS end, step + 1 AS correlationId, 1000000 * (step + 1) AS bytes, 1 AS copyKind, 1 AS srcKind, 2 AS dstKind",
    );
    let found = findings(&scratch, &["out.trace"]);
    assert_eq!((found.len(), &found[0]["cost_ns"]), (1, &json!(20 * 9_894_000)), "{found:?}");
    let wanted = [
        "launched inside gather; likewise GPU",
        "20 transfers of 1.00 MB to 20.0 MB, 210 MB in all",
        "20 of them",
        "what gather copies",
    ];
    assert_has(&found[0].to_string(), &wanted);
    assert!(!analyze(&scratch, &["out.trace"]).contains("start-up"));
}

#[test]
fn migrating_pages_have_no_launch_to_ask_for() {
    let scratch = Scratch::new();
    import_copies(
        &scratch,
        "AT + 15000 AS end, 0 AS correlationId, 65536 AS bytes, 12 AS copyKind, 7 AS srcKind, 7 AS dstKind",
    );
    assert_has(
        &findings(&scratch, &["out.trace"])[0].to_string(),
        &["pages of managed memory migrated", "cudaMemPrefetchAsync"],
    );
}
