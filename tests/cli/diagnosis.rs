//! A recording that lacks something says why.

use crate::support::*;
use serde_json::json;

#[test]
fn an_api_that_was_never_loaded_or_never_called_is_named() {
    let scratch = Scratch::new();
    let recording = scratch.record(&["-t", "opencl", "true"]);
    assert_eq!(recording.warnings(), ["api-not-loaded", "no-events"]);
    assert!(
        ["no events", "no process loaded libOpenCL", "leave out -t"]
            .iter()
            .all(|words| recording.stderr.contains(words))
    );
    assert!(recording.stats(&[]).contains("warning[no-events]"));

    let recording =
        scratch.try_record(&["--strict", "-t", "opencl", &scratch.build("opencl.c", &["-lOpenCL"]), "idle"]);
    assert_eq!(
        (recording.status, recording.warnings()),
        (Some(125), vec!["api-not-called".into(), "no-events".into()])
    );
    assert!(recording.stderr.contains("OpenCL loaded but never called"));
}

#[test]
fn an_api_that_was_left_out_gives_no_events_and_no_warning() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&["-t", "nvtx"], &[&python(), &program("pyopencl_steps.py")]);
    let events = recording.summary()["events"].take();
    assert_eq!(json!([events["nvtx"], events["opencl"], events["gpu"]]), json!([102, null, null]));
}

#[test]
fn a_library_that_escaped_the_agent_is_named() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("opencl_loaded.c", &[]), "dlmopen"]);
    assert_eq!(recording.warnings(), ["api-not-hooked"]);
    assert!(recording.stderr.contains("libOpenCL.so") && recording.stderr.contains("dlmopen"));
}

#[test]
fn a_missing_driver_is_named() {
    let scratch = Scratch::new().with("OCL_ICD_VENDORS", "/nonexistent");
    assert_eq!(scratch.try_record(&["clpeak", "--kernel-latency"]).warnings(), ["gpu-init-failed"]);
}

#[test]
fn a_static_program_is_named_and_still_sampled() {
    let scratch = Scratch::new();
    let program = scratch.build("busy.c", &["-static"]);
    let recording = scratch.record(&[&program]);
    assert_eq!(
        (recording.warnings(), &recording.summary()["processes"][0]["traced"]),
        (vec!["static-binary".into()], &json!(false))
    );
    assert!(recording.column("cpu_sum", "Function", "Self Samples")["hot_function"] > 100);

    let (program, script) = (scratch.build("count_signals.c", &["-static-pie"]), "$0 && env $0");
    for flags in [&[][..], &["-s", "none", "--cpuctxsw", "none"]] {
        let recording = scratch.record(&[flags, &["sh", "-c", script, &program]].concat());
        assert_eq!(recording.warnings()[0], "static-binary");
        assert!(
            recording.stderr.contains("count_signals (pid") && recording.stderr.contains("1 more like it"),
            "{}",
            recording.stderr
        );
    }
}

#[test]
fn api_tracing_carries_on_when_perf_events_are_refused() {
    let scratch = Scratch::new();
    let (filter, program) = (scratch.build("without_perf.c", &[]), scratch.build("ranges.c", &[]));
    let recording = scratch.recording(
        scratch.command(filter).args([TRACE, "record", "-o", "out", &program, "children"]).output().unwrap(),
    );
    assert_eq!(
        (recording.warnings(), recording.ranges()),
        (vec!["perf-denied".into()], counts(&[("plain", 130)]))
    );
    assert!(recording.stderr.contains("seccomp") && recording.stderr.contains("--cap-add PERFMON"));
}

#[test]
fn a_users_variables_are_extended_or_left_alone() {
    let scratch =
        Scratch::new().with("LD_PRELOAD", "libm.so.6").with("NVTX_INJECTION64_PATH", "/other/tool.so");
    let recording = scratch.record(&["-v", "printenv", "LD_PRELOAD", "NVTX_INJECTION64_PATH"]);
    assert!(
        recording.stdout.starts_with("libm.so.6:/") && recording.stdout.ends_with(".so\n/other/tool.so\n")
    );
    assert!(recording.stderr.contains("set LD_PRELOAD=libm.so.6:/"));
    assert_eq!(recording.warnings(), ["api-not-hooked"]);
}

#[test]
fn the_manual_explains_every_warning_code() {
    let page = std::fs::read_to_string(repository("docs/troubleshooting.md")).unwrap();
    for code in trace_vocabulary::WarningCode::ALL {
        assert!(page.contains(&format!("| `{code}` |")), "{code}");
    }
}
