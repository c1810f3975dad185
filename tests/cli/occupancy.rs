//! What limits a kernel, and the findings about that.

use crate::support::*;
use serde_json::{Value, json};

fn import<'a>(scratch: &'a Scratch, json: &str) -> Recording<'a> {
    std::fs::write(scratch.path("in.json"), json).unwrap();
    succeed(scratch.command(TRACE).args(["import", "-f", "in.json"]));
    scratch.open("in.trace")
}

#[test]
fn occupancy_and_its_limits_are_those_of_nvidias_own_calculator() {
    let (scratch, flags) = (Scratch::new(), cuda::compiler_flags(13));
    let program = scratch.build("cuda/occupancy.c", &flags.iter().map(String::as_str).collect::<Vec<_>>());
    let rows = import(&scratch, &succeed(&mut scratch.command(program))).report("gpu_occupancy_sum");
    assert_eq!(rows.len(), 6000);
    for row in rows {
        let theirs: Vec<f64> =
            row["Name"].as_str().unwrap().split(' ').map(|word| word.parse().unwrap()).collect();
        let limits = ["registers", "shared memory", "block size"].into_iter().zip(&theirs[2..]);
        let limits: Vec<_> =
            limits.filter(|(_, is)| **is == 1.0 && theirs[1] < 100.0).map(|(name, _)| name).collect();
        assert!((row["Occupancy (%)"].as_f64().unwrap() - theirs[1]).abs() <= 0.001, "{row}");
        assert_eq!(
            json!([row["Limited By"], row["Grid Fill (%)"]]),
            json!([limits.join(", "), 25.0]),
            "{row}"
        );
    }
}

/// 100 kernels of 1 ms on each stream of an A100, each with that many blocks.
fn launches(blocks: u32, streams: u32) -> String {
    let events = (0..100 * streams).flat_map(|id| {
        let start = 1000 * (id / streams);
        let args = json!({"device": 0, "stream": id % streams, "correlation": id, "registers per thread": 32,
                          "shared memory": 0, "grid": [blocks, 1, 1], "block": [256, 1, 1]});
        [
            json!({"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": 1, "ts": id, "dur": 1,
                   "args": {"correlation": id}}),
            json!({"ph": "X", "cat": "kernel", "name": "scan", "pid": 0, "tid": 7, "ts": 500 + start, "dur": 1000, "args": args}),
        ]
    });
    let gpu = json!({"id": 0, "name": "A100", "computeMajor": 8, "computeMinor": 0, "maxThreadsPerMultiprocessor": 2048,
                     "warpSize": 32, "regsPerMultiprocessor": 65536, "sharedMemPerMultiprocessor": 167_936, "numSms": 108});
    json!({"deviceProperties": [gpu], "traceEvents": events.collect::<Value>()}).to_string()
}

#[test]
fn a_costly_kernel_with_a_small_grid_is_a_finding_unless_others_run_beside_it() {
    let scratch = Scratch::new();
    let found = import(&scratch, &launches(27, 1)).findings("small-grid");
    assert_eq!(
        json!([found[0]["cause"], found[0]["evidence"][0]]),
        json!([
            "scan cannot fill GPU 0: its grid can use only 25% of it",
            "27 blocks of 256 threads on 108 multiprocessors"
        ])
    );
    for (blocks, streams) in [(108, 1), (27, 4)] {
        assert_eq!(import(&scratch, &launches(blocks, streams)).findings("small-grid"), [] as [Value; 0]);
    }
}

#[test]
fn a_recorded_kernel_has_its_occupancy_and_one_that_dominates_has_a_command_for_nsight_compute() {
    let scratch = Scratch::new();
    let recording = scratch.record(&["--cupti", "lib", &cuda::build(&scratch, 13), "dominant", "100", "a b"]);
    // Five blocks of 12 warps fit among 64, and the grid has 160 of the 660 that the GPU could hold.
    let row = &recording.report("gpu_occupancy_sum")[0];
    assert_eq!(
        json!([row["Occupancy (%)"], row["Limited By"], row["Grid Fill (%)"]]),
        json!([93.75, "registers, block size", 24.242])
    );
    let found = recording.findings("one-kernel");
    let advice = found[0]["advice"].as_str().unwrap();
    assert!(
        advice.contains("ncu --kernel-name scale --launch-skip 100 ")
            && advice.ends_with(".ratio ./program dominant 100 'a b'"),
        "{advice}"
    );
}
