//! The GPU reports, against plain arithmetic on the exported events of a real PoCL program.

use crate::support::*;
use serde_json::{Value, json};
use trace_format::{Class, Compression, Device, FileSink, Kind, Nanos, Track, Writer};

#[track_caller]
fn assert_spread(row: &Value, prefix: &str, mut values: Vec<u64>) {
    values.sort_unstable();
    let (count, mean) = (values.len(), values.iter().sum::<u64>() as f64 / values.len() as f64);
    let variance =
        values.iter().map(|&value| (value as f64 - mean).powi(2)).sum::<f64>() / (count - 1).max(1) as f64;
    let median = (values[(count - 1) / 2] + values[count / 2]) as f64 / 2.0;
    for (name, expected) in [
        ("Avg", mean),
        ("Med", median),
        ("Min", values[0] as f64),
        ("Max", values[count - 1] as f64),
        ("StdDev", variance.sqrt()),
    ] {
        let found = row[format!("{prefix}{name} (ns)")].as_f64().unwrap();
        assert!((found - expected).abs() < 0.002, "{prefix}{name} is {found}, not {expected}");
    }
}

#[test]
fn every_report_equals_the_arithmetic_on_the_events() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&python(), &program("pyopencl_steps.py")]);
    let events = recording.events();
    let launch_of = |work: &Event| {
        events.iter().find(|call| call.kind == "call" && call.correlation == work.correlation).unwrap()
    };
    let work: Vec<_> =
        events.iter().filter(|event| event.kind == "gpu").map(|work| (launch_of(work), work)).collect();
    let kernels = || work.iter().filter(|(_, work)| work.name == "add");
    let row = |report, key: &str, name: &str| {
        recording.report(report).into_iter().find(|row| row[key] == name).unwrap()
    };

    let sum = row("gpu_sum", "Operation", "add");
    assert_eq!(json!([sum["Category"], sum["Instances"]]), json!(["OPENCL_KERNEL", 100]));
    assert_spread(&sum, "", kernels().map(|(_, work)| work.end - work.start).collect());
    assert_eq!(row("gpu_sum", "Operation", "[OpenCL memcpy Host-to-Device]")["Category"], "MEMORY_OPER");
    let sizes = row("gpu_mem_size_sum", "Operation", "[OpenCL memcpy Device-to-Host]");
    assert_eq!(
        json!([sizes["Total (MB)"], sizes["Count"], sizes["Med (MB)"], sizes["StdDev (MB)"]]),
        json!([0.004, 1, 0.004, 0.0])
    );

    let execution = row("kern_exec_sum", "Kernel Name", "add");
    let queued: Vec<_> = kernels()
        .filter(|(call, work)| work.start > call.end)
        .map(|(call, work)| work.start - call.end)
        .collect();
    let expected = json!([work[0].0.pid, work[0].0.tid, 100, queued.len(), "clEnqueueNDRangeKernel"]);
    assert_eq!(json!(["PID", "TID", "Count", "QCount", "API Name"].map(|key| &execution[key])), expected);
    assert_spread(
        &execution,
        "T",
        kernels().map(|(call, work)| work.end.max(call.end) - call.start).collect(),
    );
    assert_spread(&execution, "A", kernels().map(|(call, _)| call.end - call.start).collect());
    assert_spread(&execution, "Q", queued);
    assert_spread(&execution, "K", kernels().map(|(_, work)| work.end - work.start).collect());

    for (name, shown, operations) in
        [("launch", "launch", 100), ("step", "step", 100), ("training", "model:training", 102)]
    {
        let ranges = || events.iter().filter(|event| event.name == name);
        let lengths = ranges().map(|range| {
            let inside =
                || work.iter().filter(|(call, _)| range.start <= call.start && call.end <= range.end);
            inside().map(|(_, work)| work.end).max().unwrap()
                - inside().map(|(_, work)| work.start).min().unwrap()
        });
        let projection = row("nvtx_gpu_proj_sum", "Range", shown);
        let expected = json!([
            lengths.clone().sum::<u64>(),
            ranges().map(|range| range.end - range.start).sum::<u64>(),
            ranges().count(),
            operations
        ]);
        assert_eq!(
            json!(
                ["Total Proj Time (ns)", "Total Range Time (ns)", "Range Instances", "Total GPU Ops"]
                    .map(|key| &projection[key])
            ),
            expected
        );
        assert_spread(&projection, "Proj ", lengths.collect());
    }

    let listing: Value = recording
        .report("gpu_trace")
        .iter()
        .map(|row| json!([row["Start (ns)"], row["Duration (ns)"], row["CorrId"]]))
        .collect();
    assert_eq!(
        listing,
        work.iter()
            .map(|(_, work)| json!([work.start, work.end - work.start, work.correlation]))
            .collect::<Value>()
    );
    assert_eq!(
        recording.summary()["devices"][0]["busy_ns"],
        work.iter().map(|(_, work)| work.end - work.start).sum::<u64>()
    );
    assert!(recording.report("cuda_gpu_sum").is_empty() && recording.report("cuda_kern_exec_sum").is_empty());
}

#[test]
fn overlapping_work_counts_once_as_the_most_useful_kind() {
    let scratch = Scratch::new();
    let mut writer = Writer::new(
        FileSink::new(std::fs::File::create(scratch.path("out.trace")).unwrap(), Compression::Zstd).unwrap(),
    );
    let device = writer.catalog.add_device(Device { number: 3, ..Device::default() });
    let work = [
        ("gemm", Class::KERNEL, 100, 300),
        ("gemm", Class::KERNEL, 200, 400),
        ("copy", Class::COPY, 350, 500),
        ("ncclKernel", Class::KERNEL, 0, 800),
    ];
    for (name, class, start, end) in work {
        let track = writer.catalog.add_track(Track { kind: Kind::GPU, device, ..Track::default() });
        let label = writer.catalog.label(name, "", class, &[]);
        writer.span(track, label, Nanos(start), Nanos(end), false, &[]);
    }
    writer.finish(Nanos(1000)).close().unwrap();
    let summary = succeed(scratch.command(TRACE).args(["stats", "out.trace", "-r", "summary"]));
    assert!(summary.contains("80.0% busy (30.0% compute, 10.0% copies, 40.0% communication)"), "{summary}");
}
