//! Programs with one planted fault, which must be the first finding, and healthy ones, which must get none.
//!
//! With `--nocapture` it prints the rates. Set `TRACE_TEST_BUSY=1` to keep every CPU busy meanwhile.

use crate::support::*;
use crate::{BusyMachine, findings, take_turn};
use serde_json::Value;

/// A command, the rule that must come first, and words of its cause.
const FAULTS: &[(&str, &str, &str)] = &[
    ("./planted running", "gpu-idle", "running prepare_batch"),
    ("./planted sleep", "gpu-idle", "called from poll_for_input"),
    ("./planted loader", "gpu-idle", "waiting for loader"),
    ("./planted tiny", "launch-bound", "clEnqueueNDRangeKernel"),
    ("./planted sync", "sync", "clFinish"),
    ("./planted small", "small-copies", "clEnqueueWriteBuffer"),
    ("./planted copy", "unoverlapped-copies", "clEnqueueWriteBuffer"),
    ("./planted compile", "compile", "clBuildProgram"),
    ("./planted build", "compile", "inside clBuildProgram"),
    ("./planted sizes", "compile", "its driver was compiling"),
    ("./planted kernel", "one-kernel", "advect"),
    ("./planted lock", "lock-contention", "update_ledger"),
    ("./planted crowd", "oversubscribed", "crunch"),
    ("-d 1 ./planted deadlock", "blocked-at-end", "transfer"),
    ("./planted_frames cpu", "hitch", "running load_level"),
    ("./planted_frames compile", "compile", "with gl"),
    ("./stages", "waits-for-thread", "running decode_frame"),
    ("./server ranges", "slow-instances", "scan_all_keys"),
    ("./server plain", "long-burst", "running scan_all_keys"),
    ("PYTHON async_server.py", "long-burst", "running build_report (async_server.py:"),
    ("PYTHON async_server.py sleep", "stalled-loop", "called from build_report (async_server.py:"),
    ("./tcp_client", "waits-for-thread", "called from slow_backend"),
    ("PYTHON python_cases.py contend", "gil-contention", "python_cases.py"),
    ("TORCH train.py 150 workers", "waits-for-thread", "running slow_transform (train.py:"),
];

const HEALTHY: &[&str] = &[
    "./planted lock fixed",
    "./planted crowd fixed",
    "./planted running fixed",
    "./stages fixed",
    "./server ranges fixed",
    "./server plain fixed",
    "PYTHON async_server.py fixed",
    "PYTHON -m compileall -q -f -x bad json",
    "TORCH train.py 30",
    "xz -k -f -T1 -3 data",
    "xz -k -f -T2 -3 --block-size=500000 data",
    "sh pipeline.sh",
    "c++ -O2 -c -x c++ -include regex /dev/null",
    "git init -q repository",
    "javac -d classes Workers.java",
    "node -e for(let[i,s]=[0,0];i<3e8;i++)s+=i",
    "-d 1 sleep 5",
];

fn prepare() -> Scratch {
    let scratch = Scratch::new().with("LIBGL_ALWAYS_SOFTWARE", "1");
    scratch.build("planted.c", &["-lOpenCL"]);
    scratch.build("planted_frames.c", &["-lEGL", "-lGLESv2"]);
    ["stages.c", "server.c", "tcp_client.c"].into_iter().for_each(|source| drop(scratch.build(source, &[])));
    for name in ["async_server.py", "python_cases.py", "train.py", "Workers.java"] {
        std::fs::copy(program(name), scratch.path(name)).unwrap();
    }
    std::fs::write(scratch.path("pipeline.sh"), "sort -r --parallel=1 data | uniq | gzip | wc -c\n").unwrap();
    succeed(
        scratch
            .command("sh")
            .args(["-c", "seq 600000 > data; cp -r /usr/lib/python3*/json json; ./planted kernel fixed"]),
    );
    scratch
}

fn record(scratch: &Scratch, command: &str) -> Vec<Value> {
    let command = command.replace("PYTHON", &conda_python("3.13")).replace("TORCH", &conda_python("3.12"));
    scratch.record(&command.split(' ').collect::<Vec<_>>());
    findings(scratch, &["out.trace"])
}

#[test]
fn planted_causes_come_first_and_healthy_programs_get_no_finding() {
    let (_turn, scratch) = (take_turn(), prepare());
    let _load = std::env::var_os("TRACE_TEST_BUSY").map(|_| BusyMachine::start());
    let missed = FAULTS.iter().filter_map(|&(command, rule, words)| {
        let first = record(&scratch, command).into_iter().next().unwrap_or_default();
        let is_right = first["rule"] == rule && first["cause"].as_str().unwrap().contains(words);
        (!is_right).then(|| format!("missed: {command}: {first}"))
    });
    let missed: Vec<_> = missed.collect();
    let wrong = HEALTHY
        .iter()
        .filter_map(|command| Some(format!("false: {command}: {}", record(&scratch, command).first()?)));
    let wrong: Vec<_> = wrong.collect();
    let (faults, right) = (FAULTS.len(), FAULTS.len() - missed.len());
    println!(
        "{right} of {faults} causes came first; {} of {} healthy runs got a finding",
        wrong.len(),
        HEALTHY.len()
    );
    missed.iter().chain(&wrong).for_each(|line| println!("{line}"));
    assert!(100 * right >= 95 * faults && wrong.is_empty());
}
