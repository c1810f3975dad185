//! Polled counters and the findings about throttling, with a stand-in for NVML and made-up files for a cgroup.

use crate::support::*;
use serde_json::{Value, json};

fn with_nvml() -> (Scratch, String) {
    let scratch = Scratch::new();
    let program = cuda::build(&scratch, 13);
    cuda::build_nvml(&scratch);
    let libraries = scratch.path("lib").display().to_string();
    (scratch.with("LD_LIBRARY_PATH", &libraries), program)
}

/// The highest reading and the unit of each counter of one owner.
fn highest(recording: &Recording, owner: &str) -> Value {
    let rows = recording.report("counter_sum").into_iter().filter(|row| row["Owner"] == owner);
    rows.map(|row| (row["Name"].as_str().unwrap().to_owned(), json!([row["Max"].as_f64(), row["Unit"]])))
        .collect()
}

#[test]
fn nvmls_readings_belong_to_the_gpu_that_cuda_names_and_have_units() {
    let (scratch, program) = with_nvml();
    let recording = scratch.record_cleanly(&[], &[&program, "dominant", "0"]);
    let expected = json!({
        "gpu_utilization": [100.0, "percent"], "gpu_memory_utilization": [40.0, "percent"],
        "gpu_clock": [1.98e9, "Hz"], "gpu_memory_clock": [2.619e9, "Hz"], "gpu_power": [650.5, "W"],
        "gpu_temperature": [61.0, "celsius"], "gpu_memory_used": [3e9, "bytes"],
        "gpu_throttled_by_power": [0.0, "percent"], "gpu_throttled_by_heat": [0.0, "percent"],
        "gpu_throttled_by_other": [0.0, "percent"],
    });
    assert_eq!(highest(&recording, "GPU 0 (Stand-in GPU)"), expected);
    assert!(recording.findings("gpu-throttled").is_empty());
    assert!(scratch.record(&["--counters", "false", &program, "dominant"]).report("counter_sum").is_empty());

    let scratch = scratch.with("STANDIN_OLD", "1");
    let old = scratch.record(&[&program, "dominant"]);
    assert_eq!(highest(&old, "GPU 0 (Stand-in GPU)")["gpu_power"][0], 300.0);
}

#[test]
fn throttling_is_a_finding_unless_the_user_set_the_clocks() {
    let (mut scratch, program) = with_nvml();
    for (reasons, cause) in [("0x4", Some("its power limit")), ("0x48", Some("heat")), ("0x2", None)] {
        scratch = scratch.with("STANDIN_REASONS", reasons);
        let found = scratch.record(&[&program, "dominant"]).findings("gpu-throttled");
        let causes: Vec<_> = found.iter().map(|finding| finding["cause"].as_str().unwrap()).collect();
        let expected = cause.map(|cause| format!("GPU 0 ran slowly, because {cause} held its clocks down"));
        assert_eq!(causes, Vec::from_iter(expected));
        assert!(found.iter().all(|finding| finding.to_string().contains("at 990 MHz, against 1.98 GHz")));
    }
}

#[test]
fn a_driver_that_does_not_answer_holds_nothing_up() {
    let (scratch, program) = with_nvml();
    let scratch = scratch.with("STANDIN_STUCK", "1");
    let recording = scratch.record_cleanly(&[], &[&program, "dominant", "0"]);
    assert_eq!(recording.column("gpu_kern_sum", "Name", "Instances").values().sum::<u64>(), 300);
    assert_eq!(highest(&recording, "GPU 0 (Stand-in GPU)"), json!({}));
}

#[test]
fn a_cpu_quota_that_holds_the_program_back_is_a_finding() {
    require_root();
    let scratch = Scratch::new();
    // In a mount namespace of its own, the program plays the kernel's part. It has one CPU, and wants two.
    let mount = "mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && echo 100000 100000 >cpu.max && \
                 echo throttled_usec 0 >cpu.stat && cd - >/dev/null && exec \"$@\"";
    let script = "import os, time\nos.chdir('/sys/fs/cgroup')\nstart = time.time()\n\
                  while (passed := time.time() - start) < 1.5:\n    \
                      with open('next', 'w') as file: print('throttled_usec', int(1e6 * passed), file=file)\n    \
                      os.rename('next', 'cpu.stat'); time.sleep(0.005)";
    let mut command = scratch.command("unshare");
    command.args([
        "-m",
        "sh",
        "-c",
        mount,
        "sh",
        TRACE,
        "record",
        "-o",
        "out",
        "/usr/bin/python3",
        "-c",
        script,
    ]);
    let recording = scratch.recording(command.output().unwrap());
    let rows = recording.report("counter_sum");
    let row = rows.iter().find(|row| row["Name"] == "cpu_throttled").expect(&recording.stderr);
    assert!(row["Owner"] == "cgroup" && (35.0..60.0).contains(&row["Avg"].as_f64().unwrap()), "{row}");
    assert_eq!(recording.findings("cpu-throttled").len(), 1);
}
