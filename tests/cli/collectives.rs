//! The collectives of NCCL and Gloo, recorded and imported.

use crate::support::*;
use serde_json::{Value, json};

fn cells(row: &Value, columns: &str) -> Value {
    columns.split(',').map(|column| row[column].clone()).collect()
}

#[test]
fn the_real_nccls_ranges_give_a_stand_in_kernel_its_operation_and_bytes() {
    let scratch = Scratch::new();
    let nccl = tool("nccl/nvidia/nccl/lib/libnccl.so.2");
    let recording = scratch.record(&["--cupti", "lib", &cuda::build(&scratch, 13), "nccl", "1", &nccl]);
    let rows = recording.report("collective_sum");
    assert_eq!(
        rows.iter()
            .map(|row| cells(row, "Source,Operation,Instances,Avg Bytes,Total Time (ns)"))
            .collect::<Value>(),
        json!([["nccl", "all_reduce", 3, 4000, 27000]])
    );
}

#[test]
fn gloos_collectives_are_matched_between_ranks() {
    let scratch = Scratch::new();
    let rank = format!("{} {}", conda_python("3.12"), program("gloo_ranks.py"));
    let recording =
        scratch.record(&["--pytorch", "sh", "-c", &format!("RANK=0 {rank} & RANK=1 {rank}; wait")]);
    let rows = recording.report("collective_sum");
    let row = rows.iter().find(|row| row["Operation"] == "all_reduce").expect(&recording.stderr);
    assert_eq!(cells(row, "Source,Instances,Ranks,Last Rank"), json!(["gloo", 5, 2, 1]));
    assert!(row["Waiting (ns)"].as_u64().unwrap() > 700_000_000, "{row}");
}

#[test]
fn imported_ranks_are_matched_by_time_even_if_one_began_a_collective_later() {
    let scratch = Scratch::new();
    // Each is the start and the end of a kernel, in microseconds. Rank 1's trace lacks the first.
    for (rank, kernels) in [(0, &[(0, 50), (100, 200), (300, 400)][..]), (1, &[(180, 200), (390, 400)])] {
        let events = kernels.iter().flat_map(|&(from, to)| {
            let span = |category, name, tid, length, args| {
                json!({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": tid, "ts": 1_700_000_000_000_000_u64 + from, "dur": length, "args": args})
            };
            let on_gpu = json!({"device": 0, "stream": 7, "correlation": from + 1});
            [
                span("user_annotation", "nccl:all_reduce", 1, 5, json!({"Input Dims": [[10, 100]], "Input type": ["c10::Half"]})),
                span("cuda_runtime", "cudaLaunchKernel", 1, 1, json!({"correlation": from + 1})),
                span("kernel", "ncclKernel_SendRecv_RING(ncclDevComm*)", 7, to - from, on_gpu),
                span("gpu_user_annotation", "nccl:all_reduce", 7, to - from, json!({})),
            ]
        });
        let file = json!({"distributedInfo": {"rank": rank}, "traceEvents": events.collect::<Value>()});
        std::fs::write(scratch.path("in.json"), file.to_string()).unwrap();
        succeed(scratch.command(TRACE).args(["import", "in.json", "-o", &format!("r{rank}")]));
    }
    let rows: Value =
        succeed(scratch.command(TRACE).args("stats r0.trace r1.trace -r collective_sum -f json".split(' ')))
            .parse()
            .unwrap();
    assert_eq!(
        cells(&rows[0], "Operation,Instances,Total Time (ns),Waiting (ns),Moving (ns),Avg Bytes,Last Rank"),
        json!(["all_reduce", 3, 280_000, 170_000, 60_000, 2000, 1]),
        "{rows}"
    );
}
