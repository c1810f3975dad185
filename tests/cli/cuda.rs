//! CUDA, through the real agent, with a stand-in for the driver and for CUPTI.

use crate::support::cuda::{RELEASES, build, compiler_flags};
use crate::support::*;
use serde_json::{Value, json};
use std::fs;
use std::process::Stdio;

const SCALE: &str = "void scale<float>(float*, int)";

fn kernels(recording: &Recording) -> u64 {
    recording.column("cuda_gpu_kern_sum", "Name", "Instances").values().sum()
}

fn for_each_release(check: impl Fn(&Scratch, &str)) {
    for release in RELEASES {
        println!("with the headers of CUDA {release}");
        let scratch = Scratch::new();
        check(&scratch, &build(&scratch, release));
    }
}

#[test]
fn every_field_and_constant_that_the_agent_uses_is_the_same_in_each_set_of_headers() {
    let source = |name| fs::read_to_string(repository(&format!("agent/src/apis/cuda/{name}.rs"))).unwrap();
    let (bindings, records) = (source("generated"), source("records").replace('\n', " "));
    let mut conditions = Vec::new();
    for constant in bindings.split("pub const ").skip(1) {
        let (name, rest) = constant.split_once(':').unwrap();
        let value = rest.split(['=', ';']).nth(1).unwrap().trim();
        // CUDA 11 lacks these, and there it does no harm to ask for them.
        let is_newer =
            name.contains("_STATE") && !name.contains("Ctx") || name.ends_with("cuKernelGetAttribute");
        let name = if is_newer { format!("SINCE_12({name}, {value})") } else { name.into() };
        conditions.push(format!("(uint32_t){name} == {value}"));
    }
    for alias in records.split(" type ").skip(1) {
        let (name, old) = alias.split_once(';').unwrap().0.split_once(" = ").unwrap();
        let mut fields = Vec::new();
        for rest in records.split(&format!("record as {name}")).skip(1) {
            match rest.split_once(')').unwrap().0.strip_prefix(':') {
                Some(list) => fields.extend(list.split(',').map(|field| field.trim().trim_end_matches('_'))),
                None => fields.extend(["start", "end", "deviceId", "contextId", "streamId", "correlationId"]),
            }
        }
        assert!(fields.len() >= 3, "{name}");
        conditions.extend(fields.iter().map(|field| format!("SAME_FIELD({old}, {name}, {field})")));
    }
    assert!(conditions.len() > 100, "{conditions:?}");
    let assertions: String =
        conditions.iter().map(|condition| format!("_Static_assert({condition}, {condition:?});\n")).collect();
    let scratch = Scratch::new();
    fs::write(scratch.path("abi.c"), format!("#include \"records.h\"\n{assertions}")).unwrap();
    for release in RELEASES {
        succeed(scratch.command("cc").args(compiler_flags(release)).args(["-fsyntax-only", "abi.c"]));
    }
}

fn check_everything(recording: &Recording) {
    let expected = [
        ("cuMemAlloc_v2", 1),
        ("cudaLaunchKernel", 10_002),
        ("cudaMemcpyAsync", 3),
        ("cudaMemsetAsync", 1),
        ("cudaGraphLaunch", 1),
        ("cudaStreamSynchronize", 1),
    ];
    assert_eq!(recording.calls("cuda"), counts(&expected));
    let durations = recording.column("cuda_gpu_kern_sum", "Name", "Total Time (ns)");
    assert_eq!(durations, counts(&[(SCALE, 10_000_000), ("early", 700), ("ncclDevKernel_AllReduce", 9000)]));
    let events = recording.events();
    assert_between_launch_and_wait(&events, &["cudaStreamSynchronize"]);
    let (step, early, sync) =
        (only(&events, "step"), only(&events, "early"), only(&events, "[CUDA stream sync]"));
    assert!(early.start + 20_000 >= step.start && early.start <= step.end + 20_000 && early.tid == step.tid);
    assert_eq!((sync.tid, &sync.args["queue"]), (step.tid, &json!(7)));
    assert_eq!(only(&events, "[CUDA graph]").args["graph"], 5);

    let listing = recording.report("cuda_gpu_trace");
    let row = |name: &str, columns: &[&str]| -> Value {
        let row = listing.iter().find(|row| row["Name"] == name).unwrap();
        columns.iter().map(|&column| row[column].clone()).collect()
    };
    let shape = [
        "GrdX",
        "GrdY",
        "GrdZ",
        "BlkX",
        "BlkY",
        "BlkZ",
        "Reg/Trd",
        "StcSMem (MB)",
        "DymSMem (MB)",
        "Device",
        "Ctx",
        "Strm",
    ];
    assert_eq!(
        row("ncclDevKernel_AllReduce", &shape),
        json!([80, 2, 1, 128, 1, 3, 32, 0.001, 0.002, "Stand-in GPU (1)", 2, 20])
    );
    let memory = ["Bytes (MB)", "Throughput (MB/s)", "SrcMemKd", "DstMemKd"];
    assert_eq!(row("[CUDA memcpy Host-to-Device]", &memory), json!([4.0, 2_000_000.0, "Pageable", "Device"]));
    assert_eq!(row("[CUDA memcpy Device-to-Host]", &memory), json!([0.0005, 250.0, "Device", "Pinned"]));
    assert_eq!(row("[CUDA memcpy Peer-to-Peer]", &memory), json!([0.0006, 300.0, "Device", "Device"]));
    assert_eq!(row("[CUDA memset]", &memory), json!([0.0007, 350.0, null, "Device"]));
    let second = recording.summary()["devices"]
        .as_array()
        .unwrap()
        .iter()
        .find(|device| device["id"] == 1)
        .unwrap()
        .clone();
    assert_eq!(json!([second["compute_ns"], second["communication_ns"]]), json!([0, 9000]));
}

#[test]
fn calls_kernels_copies_graphs_and_waits_are_recorded() {
    for_each_release(|scratch, program| {
        let recording = scratch.record_cleanly(&["--cupti", "lib"], &[program, "all", "10000"]);
        check_everything(&recording);
        assert_eq!(recording.column("nvtx_gpu_proj_sum", "Range", "Total GPU Ops"), counts(&[("step", 7)]));
        let by_node =
            scratch.record_cleanly(&["--cupti", "lib", "--cuda-graph-trace=node"], &[program, "all"]);
        assert_eq!(by_node.column("kern_exec_sum", "API Name", "Count")["cudaGraphLaunch"], 3);
    });
}

#[test]
fn dropped_unfinished_and_unknown_records_are_counted() {
    for_each_release(|scratch, program| {
        let recording = scratch.record(&["--cupti", "lib", program, "oddities"]);
        assert_eq!(json!([kernels(&recording), recording.summary()["lost"]]), json!([101, 6]));
        assert_eq!(recording.warnings(), ["events-lost", "events-lost", "unknown-records"]);
    });
}

#[test]
fn workers_share_devices_and_a_forked_child_leaves_cupti_alone() {
    for_each_release(|scratch, program| {
        let recording = scratch.record_cleanly(&["--cupti", "lib"], &[program, "workers"]);
        assert_eq!((kernels(&recording), recording.summary()["devices"].as_array().unwrap().len()), (400, 1));
        assert_eq!(kernels(&scratch.record_cleanly(&["--cupti", "lib"], &[program, "fork"])), 100);
    });
}

#[test]
fn a_killed_program_keeps_what_was_flushed_and_the_tail_is_flagged() {
    for_each_release(|scratch, program| {
        let mut command = scratch.command(TRACE);
        command.args(["record", "-o", "out", "--cupti", "lib", program, "kill"]);
        let child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually(|| {
            text(&scratch.trace(&["stats", "out.trace", "-r", "gpu_kern_sum", "-f", "csv"]).stdout)
                .contains(",100000,100,")
        });
        let recording = scratch.recording(child.wait_with_output().unwrap());
        assert_eq!(
            (recording.status, kernels(&recording), recording.warnings()),
            (Some(137), 100, vec!["tail-missing".into()])
        );
    });
}

#[test]
fn exit_and_a_device_reset_force_a_flush() {
    let scratch = Scratch::new().with("STANDIN_HOLD", "1");
    let program = build(&scratch, 13);
    for scenario in ["plain", "reset"] {
        assert_eq!(kernels(&scratch.record(&["--cupti", "lib", &program, scenario])), 100);
    }
}

#[test]
fn the_programs_own_profiler_gets_cupti() {
    for_each_release(|scratch, program| {
        for (scenario, kept) in [("profile-later", 100), ("profile-first", 0)] {
            let recording = scratch.record(&["--cupti", "lib", program, scenario]);
            assert_eq!(
                (recording.stdout.as_str(), kernels(&recording)),
                ("subscribed with 0, real time 1\n", kept)
            );
            assert_eq!(recording.warnings(), ["cupti-busy"]);
        }
    });
}

#[test]
fn a_refusal_is_explained_and_the_rest_is_recorded() {
    for release in RELEASES {
        let mut scratch = Scratch::new();
        let program = build(&scratch, release);
        for (result, code, words) in [
            ("15", "cupti-missing", "suit the driver"),
            ("999", "cupti-missing", "error 999\n"),
            ("39", "cupti-busy", "another profiler"),
        ] {
            scratch = scratch.with("STANDIN_REFUSE", result);
            let recording = scratch.record(&["--cupti", "lib", &program, "all"]);
            assert_eq!(
                (recording.warnings(), recording.ranges()),
                (vec![code.into()], counts(&[("step", 1)]))
            );
            assert!(recording.stderr.contains(words), "{}", recording.stderr);
        }
    }
}

#[test]
fn nvidias_own_cupti_is_loaded_and_its_refusal_of_the_stand_in_driver_is_explained() {
    let scratch = Scratch::new();
    let program = build(&scratch, 12);
    for folder in ["cuda11/nvidia/cuda_cupti/lib", "cuda12/nvidia/cuda_cupti/lib", "cuda13/nvidia/cu13/lib"] {
        let recording = scratch.record(&["--cupti", &tool(folder), &program, "all"]);
        assert_eq!(
            (recording.warnings(), recording.ranges()),
            (vec!["cupti-missing".into()], counts(&[("step", 1)]))
        );
        assert!(recording.stderr.contains("refused"), "{}", recording.stderr);
    }
}

#[test]
fn cupti_is_found_wherever_it_usually_is() {
    let scratch = Scratch::new();
    let program = build(&scratch, 12);
    let recording = scratch.record(&["--cupti", ".", &program, "plain"]);
    assert!(
        recording.warnings() == ["cupti-missing"]
            && recording.stderr.contains("no usable libcupti in /")
            && recording.stderr.contains("pip install")
    );

    let place = |path: &str, file: &str| {
        fs::create_dir_all(scratch.path(path).parent().unwrap()).unwrap();
        fs::copy(scratch.path(file), scratch.path(path)).unwrap();
        scratch.path(path).display().to_string()
    };
    scratch.build_as("empty.so", "count_signals.c", &["-shared", "-fPIC"]);
    let runtime = place("nvidia/cuda_runtime/lib/libcudart.so.12", "empty.so");
    for (variable, value, found) in [
        (
            "LD_PRELOAD",
            scratch.path("own/libcupti-1a2b.so.12").display().to_string(),
            "own/libcupti-1a2b.so.12",
        ),
        ("LD_PRELOAD", runtime, "nvidia/cuda_cupti/lib/libcupti.so.12"),
        (
            "CUDA_HOME",
            scratch.path("toolkit").display().to_string(),
            "toolkit/extras/CUPTI/lib64/libcupti.so.12",
        ),
        ("LD_LIBRARY_PATH", scratch.path("linker").display().to_string(), "linker/libcupti.so.12"),
    ] {
        place(found, "lib/libcupti.so");
        let recording = scratch.record(&["-vv", "env", &format!("{variable}={value}"), &program, "plain"]);
        assert!(
            kernels(&recording) == 100 && recording.stderr.contains(found.trim_start_matches("linker/")),
            "{}",
            recording.stderr
        );
        fs::remove_file(scratch.path(found)).unwrap();
    }
}

#[test]
fn a_cupti_that_dies_is_reported() {
    let scratch = Scratch::new();
    let recording = scratch.record(&["--cupti", "lib", &build(&scratch, 13), "fatal"]);
    assert!(
        recording.warnings() == ["cupti-missing"] && recording.stderr.contains("fatal error"),
        "{}",
        recording.stderr
    );
}

#[test]
fn work_that_is_moved_to_its_launch_keeps_its_order_and_says_so() {
    let scratch = Scratch::new();
    let events = scratch.record_cleanly(&["--cupti", "lib"], &[&build(&scratch, 13), "early", "0"]).events();
    let (first, second) = (only(&events, "first"), only(&events, "second"));
    assert_eq!((&first.args["shifted_ns"], first.end - first.start), (&json!(90_000), 30_000));
    assert!(first.end <= second.start);
}

#[test]
fn a_capture_range_says_when_its_last_launch_has_no_work() {
    let scratch = Scratch::new();
    let program = build(&scratch, RELEASES[0]);
    let recording = scratch.record(&[
        "--cupti",
        "lib",
        "-c",
        "cudaProfilerApi",
        "--capture-range-end",
        "stop",
        &program,
        "endless",
    ]);
    assert_eq!((kernels(&recording), recording.warnings()), (3, vec!["tail-missing".into()]));
    assert!(recording.stderr.contains("the last 1 CUDA launches"), "{}", recording.stderr);
}

#[test]
fn the_kernel_table_says_when_it_leaves_out_whole_graphs() {
    let scratch = Scratch::new();
    let recording = scratch.record(&["--cupti", "lib", &build(&scratch, 13), "graphs", "1"]);
    let table = recording.stats(&["-r", "cuda_gpu_kern_sum"]);
    assert!(
        table.contains("inside graphs, which took 90.0 µs") && table.contains("--cuda-graph-trace node"),
        "{table}"
    );
    assert!(text(&scratch.trace(&["analyze", "out.trace"]).stdout).contains("--cuda-graph-trace node"));
}
