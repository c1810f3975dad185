//! A program with one fault gets it as its first finding, with the culprit named. Its fixed twin does not get it.

use crate::support::*;
use crate::{findings, take_turn};
use serde_json::Value;

/// The first of `words` is in the cause, and the rest are anywhere in the finding.
#[track_caller]
fn compare(faulty: Vec<Value>, fixed: Vec<Value>, rule: &str, words: &[&str]) {
    let is_it =
        |finding: &Value| finding["rule"] == rule && finding["cause"].as_str().unwrap().contains(words[0]);
    let has_words = |finding: &Value| words.iter().all(|word| finding.to_string().contains(word));
    assert!(
        faulty.first().is_some_and(|first| is_it(first) && has_words(first)),
        "{rule} {words:?}: {:#}",
        Value::from(faulty)
    );
    assert!(!fixed.iter().any(is_it), "the twin of {rule}: {:#}", Value::from(fixed));
}

#[track_caller]
fn check(scratch: &Scratch, command: &[&str], rule: &str, words: &[&str]) {
    let [faulty, fixed] = [&[][..], &["fixed"]].map(|twin| {
        scratch.record(&[command, twin].concat());
        findings(scratch, &["out.trace"])
    });
    compare(faulty, fixed, rule, words);
}

#[test]
fn an_idle_gpu_is_put_down_to_what_its_thread_was_doing() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    require_root();
    let program = scratch.build("planted.c", &["-lOpenCL"]);
    check(&scratch, &[&program, "running"], "gpu-idle", &["running prepare_batch", "NVTX range prepare"]);
    check(&scratch, &[&program, "sleep"], "gpu-idle", &["blocked in usleep, called from poll_for_input"]);
    check(
        &scratch,
        &[&program, "loader"],
        "gpu-idle",
        &["blocked in sem_wait, called from take_batch", "woken by loader"],
    );

    let recording = scratch.record(&["-s", "none", &program, "running"]);
    assert!(
        findings(&scratch, &["out.trace"])[0]["evidence"].to_string().contains("-s process-tree"),
        "{}",
        recording.stderr
    );
    scratch.record(&[&scratch.build("planted.c", &["-g", "-lOpenCL"]), "running"]);
    viewer::Viewer::start(&scratch).drive("findings");
}

#[test]
fn each_way_of_misusing_a_queue_is_named_and_so_is_a_long_start() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    let program = scratch.build("planted.c", &["-lOpenCL"]);
    for (fault, rule, words) in [
        ("tiny", "launch-bound", &["clEnqueueNDRangeKernel"][..]),
        ("sync", "sync", &["clFinish", "wait once"]),
        ("small", "small-copies", &["clEnqueueWriteBuffer", "256 B"]),
        ("copy", "unoverlapped-copies", &["Host-to-Device] from clEnqueueWriteBuffer"]),
        ("compile", "compile", &["clBuildProgram"]),
        ("startup", "startup", &["usleep, called from wait_for_data"]),
        ("kernel", "one-kernel", &["advect", "Nsight Compute"]),
    ] {
        check(&scratch, &[&program, fault], rule, words);
    }
}

/// Only CUDA has pageable memory, so this runs on the stand-in.
#[test]
fn pageable_copies_are_named() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    let program = cuda::build(&scratch, 13);
    check(
        &scratch,
        &["--cupti", "lib", &program, "pageable", "3"],
        "pageable-copies",
        &["cudaMemcpyAsync", "pinned"],
    );
}

#[test]
fn hitches_are_cpu_bound_or_gpu_bound_or_compilation() {
    let (_turn, scratch) = (take_turn(), Scratch::new().with("LIBGL_ALWAYS_SOFTWARE", "1"));
    let program = scratch.build("planted_frames.c", &["-lEGL", "-lGLESv2"]);
    check(
        &scratch,
        &[&program, "cpu"],
        "hitch",
        &["CPU-bound: the presenting thread was running load_level", "3 frames", "normal frame"],
    );
    check(&scratch, &[&program, "gpu"], "hitch", &["GPU-bound, by explosion", "3 frames"]);
    check(&scratch, &[&program, "compile"], "compile", &["with gl", "glLinkProgram"]);
}

#[test]
fn locks_crowds_and_deadlocks_are_named() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    let program = scratch.build("planted.c", &["-lOpenCL"]);
    check(
        &scratch,
        &[&program, "lock"],
        "lock-contention",
        &["pthread_mutex_lock, called from update_ledger"],
    );
    check(&scratch, &[&program, "crowd"], "oversubscribed", &["1 core, mostly to run crunch"]);
    check(
        &scratch,
        &["-d", "1", &program, "deadlock"],
        "blocked-at-end",
        &["pthread_mutex_lock, called from transfer", "deadlock"],
    );
    scratch.record(&[&program, "lock", "fixed"]);
    let healthy = succeed(scratch.command(TRACE).args(["analyze", "out.trace"]));
    assert!(
        healthy.starts_with("Where the time went") && healthy.contains("stands out. It was checked for"),
        "{healthy}"
    );
}

#[test]
fn a_straggling_rank_is_named() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    let program = mpi::build(&scratch);
    let [faulty, fixed] = ["1", "-1"].map(|slow| {
        succeed(mpi::run(&scratch).args([
            TRACE,
            "record",
            "-f",
            "-o",
            "r%q{OMPI_COMM_WORLD_RANK}",
            &program,
            slow,
        ]));
        findings(&scratch, &["r0.trace", "r1.trace"])
    });
    compare(faulty, fixed, "straggler", &["rank 1", "most of all in load"]);
}
