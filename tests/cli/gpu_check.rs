//! The script that checks a real GPU, so that a slip in it cannot waste one. Here it runs on the stand-in driver.

use crate::support::*;
use serde_json::{Value, json};
use std::path::PathBuf;

fn pack(scratch: &Scratch) {
    succeed(scratch.command(repository("tests/gpu/pack")).args(["packed", TRACE]));
}

/// The exit status, and each check's result.
fn run(scratch: &Scratch, python: &str, args: &[&str]) -> (Option<i32>, serde_json::Map<String, Value>) {
    let output =
        scratch.command("packed/run").env("PYTHON", python).env_remove("OUT").args(args).output().unwrap();
    let results = std::fs::read(scratch.path("gpu-results/results.json"))
        .unwrap_or_else(|_| panic!("{}", text(&output.stderr)));
    let results: Value = serde_json::from_slice(&results).unwrap();
    (output.status.code(), results["checks"].as_object().unwrap().clone())
}

fn assert_replays(scratch: &Scratch, saved: PathBuf) {
    let recording = scratch.record(&["--cupti", "lib", "./program", "replay", saved.to_str().unwrap()]);
    recording.assert_clean();
    let work = [
        ("void scale<float>(float*)", 1000),
        ("spin(long long)", 2),
        ("[CUDA graph]", 5),
        ("[CUDA memset]", 1),
        ("[CUDA memcpy Host-to-Device]", 1),
        ("[CUDA memcpy Device-to-Host]", 1),
    ];
    assert_eq!(recording.column("gpu_sum", "Operation", "Instances"), counts(&work), "{saved:?}");
    assert_eq!(recording.calls("cuda")["cuEventQuery"], 10);
    assert!(!recording.events().iter().any(|event| event.name == "[CUDA event sync]"), "a poll is no wait");
}

#[test]
fn every_check_passes_on_the_stand_in_and_saved_records_replay() {
    let scratch = Scratch::new();
    cuda::build(&scratch, 11);
    cuda::build_nvml(&scratch);
    pack(&scratch);
    let (status, checks) = run(&scratch, &conda_python("3.12"), &["--stand-in", "."]);
    let failed: Vec<_> = checks.iter().filter(|(_, check)| check["result"] != "ok").collect();
    assert!(status == Some(0) && failed.is_empty() && checks.len() > 20, "{failed:#?}");

    let kept = std::fs::read_dir(repository("tests/gpu/saved")).unwrap().map(|entry| entry.unwrap().path());
    let kept = kept.filter(|path| path.extension().is_some_and(|ending| ending == "cupti"));
    kept.chain([scratch.path("gpu-results/workload.cupti")])
        .for_each(|saved| assert_replays(&scratch, saved));
}

#[test]
fn with_the_real_driver_and_no_device_the_chosen_checks_say_why_they_cannot_run() {
    let scratch = Scratch::new();
    pack(&scratch);
    let scratch = scratch.unprivileged().with("LD_LIBRARY_PATH", &tool("driver/cuda-compat"));
    let (status, checks) = run(&scratch, &conda_python("3.9"), &["kernels", "cupy"]);
    let not_run = json!({"result": "not run", "detail": "cuInit failed with error 100: no device"});
    assert_eq!((status, json!(checks)), (Some(1), json!({"kernels": not_run, "cupy": not_run})));
}
