//! What a program pays, through the real agent, with the real recorder running at its default settings.

use crate::figures::{Bench, Figure, PEAK_MB, TICKS_A_RANGE};
use crate::support::{Scratch, TRACE, itt, repository, succeed};
use crate::timing::{Timing, number, seconds_of};
use std::cell::LazyCell;

const COUNT: u64 = 10_000_000;
const TICKS_ADDED: Figure = Figure::Cost("ticks added");
const LOST: Figure = Figure::Cost("lost");
const RECORD_RATE: Figure = Figure::Speed("M records a second");

pub fn build(scratch: &Scratch, source: &str, flags: &[&str]) -> String {
    scratch.build(repository("benches/programs").join(source).to_str().unwrap(), flags)
}

/// Runs `trace`, and gives its output and its peak memory in MB.
pub fn with_peak_memory(scratch: &Scratch, prefix: &[&str], args: &[&str]) -> (String, f64) {
    let output =
        succeed(scratch.command("time").args(["-o", "peak", "-f", "%M"]).args(prefix).arg(TRACE).args(args));
    (output, std::fs::read_to_string(scratch.path("peak")).unwrap().trim().parse::<f64>().unwrap() / 1024.0)
}

/// Records a program that makes `count` events. Gives the ticks of each, the number lost, and the peak memory in MB.
fn recorded(scratch: &Scratch, source: &str, count: u64, command: &[&str]) -> [f64; 3] {
    let (output, peak) = with_peak_memory(scratch, &[], &[&["record", "-f", "-o", "out"], command].concat());
    let summary = succeed(scratch.command(TRACE).args(["stats", "out.trace", "-r", "summary", "-f", "json"]));
    let summary: serde_json::Value = serde_json::from_str(&summary).unwrap();
    let lost = summary["lost"].as_u64().unwrap();
    assert!(summary["events"][source].as_u64().unwrap() + lost >= count);
    [Timing::parse(&output).ticks_each(count), lost as f64, peak]
}

/// The cost of a call is what it takes recorded, less what it takes in a run of its own just before.
fn added(bench: &mut Bench, name: &str, source: &str, file: &str, flags: &[&str]) {
    let (scratch, count) = (Scratch::new(), COUNT.to_string());
    let program = LazyCell::new(|| build(&scratch, file, flags));
    bench.measure(name, [TICKS_ADDED, LOST, PEAK_MB], || {
        let untraced = Timing::parse(&succeed(scratch.command(&*program).arg(&count))).ticks_each(COUNT);
        let [traced, lost, peak] = recorded(&scratch, source, COUNT, &[&program, &count]);
        [traced - untraced, lost, peak]
    });
}

pub fn run(bench: &mut Bench) {
    let scratch = Scratch::new();
    let flat = LazyCell::new(|| build(&scratch, "flat.c", &[]));
    for (name, form, count) in [
        ("nvtx, registered", "registered", COUNT),
        ("nvtx, plain", "plain", COUNT),
        ("nvtx, 100M", "registered", 10 * COUNT),
    ] {
        bench.measure(name, [TICKS_A_RANGE, LOST, PEAK_MB], || {
            recorded(&scratch, "nvtx", count, &[&flat, form, &count.to_string()])
        });
    }
    let source = repository("benches/programs/itt_flat.c");
    let tasks = LazyCell::new(|| itt::build(&scratch, source.to_str().unwrap()));
    bench.measure("itt", [TICKS_A_RANGE, LOST, PEAK_MB], || {
        recorded(&scratch, "itt", COUNT, &[&tasks, &COUNT.to_string()])
    });
    let count = (4 * COUNT).to_string();
    bench.measure("nvtx, two threads", [TICKS_A_RANGE, PEAK_MB], || {
        // The time is the whole recording's, since the rings hold a good part of it when the threads end.
        let (command, mut peak) = (
            [
                "record",
                "-f",
                "--strict",
                "-o",
                "out",
                "--when-full",
                "wait",
                &flat,
                "registered",
                &count,
                "2",
            ],
            0.0,
        );
        let timing = Timing::of(|| peak = with_peak_memory(&scratch, &[], &command).1);
        [timing.ticks_each(4 * COUNT), peak]
    });
    for (name, flags) in [("nvtx, paused", ["--delay", "1000"]), ("nvtx, armed", ["-p", "never"])] {
        bench.measure(name, [TICKS_A_RANGE], || {
            let output = scratch.record(&[flags[0], flags[1], &flat, "plain", &count]).stdout;
            [Timing::parse(&output).ticks_each(4 * COUNT)]
        });
    }
    added(bench, "opencl call", "opencl", "opencl_call.c", &["-lOpenCL"]);
    added(bench, "opengl call", "opengl", "opengl_call.c", &["-lEGL", "-lOpenGL"]);
    added(bench, "vulkan call", "vulkan", "vulkan_call.c", &["-lvulkan"]);

    let scratch = Scratch::new();
    let (program, count) = (LazyCell::new(|| build(&scratch, "libc_call.c", &[])), COUNT.to_string());
    for (name, form) in [("osrt, free lock", "lock"), ("osrt, quick call", "call")] {
        bench.measure(name, [TICKS_ADDED], || {
            let untraced = Timing::parse(&succeed(scratch.command(&*program).args([form, &count])));
            let traced = Timing::parse(&scratch.record(&["--strict", &program, form, &count]).stdout);
            [traced.ticks_each(COUNT) - untraced.ticks_each(COUNT)]
        });
    }

    // The stand-in for CUPTI times only the agent's buffer callback. Each launch is two records.
    let scratch = Scratch::new();
    let program = LazyCell::new(|| crate::support::cuda::build(&scratch, 13));
    bench.measure("cupti, callback", [RECORD_RATE], || {
        let output = scratch.record(&["--strict", "--cupti", "lib", &program, "bursts", "2500"]).stdout;
        [1.0 / number(&output, 0)]
    });
    bench.measure("cupti, to the file", [RECORD_RATE, PEAK_MB], || {
        let (mut peak, program) = (0.0, &*program);
        let command = [
            "record",
            "-f",
            "--strict",
            "--when-full",
            "wait",
            "--cupti",
            "lib",
            "-o",
            "out",
            program,
            "plain",
            "2000000",
        ];
        let seconds = seconds_of(|| peak = with_peak_memory(&scratch, &[], &command).1);
        [4.0 / seconds, peak]
    });
}
