//! What a program pays, through the real agent, with the real recorder running at its default settings.

use crate::figures::{Bench, Run};
use crate::support::{Scratch, TRACE, repository, succeed};
use std::cell::LazyCell;
use std::time::Duration;

const COUNT: u64 = 10_000_000;

pub fn build(scratch: &Scratch, source: &str, flags: &[&str]) -> String {
    scratch.build(repository("benches/programs").join(source).to_str().unwrap(), flags)
}

/// Reads what a benchmark program prints.
pub fn parse(output: &str) -> Run {
    let [elapsed, tick] =
        [0, 1].map(|place| output.split_whitespace().nth(place).unwrap().parse::<f64>().unwrap());
    Run { elapsed: Duration::from_secs_f64(elapsed), tick, extras: Vec::new() }
}

/// Runs `trace`, and gives its output and its peak memory in MB.
pub fn with_peak_memory(scratch: &Scratch, prefix: &[&str], args: &[&str]) -> (String, f64) {
    let output =
        succeed(scratch.command("time").args(["-o", "peak", "-f", "%M"]).args(prefix).arg(TRACE).args(args));
    (output, std::fs::read_to_string(scratch.path("peak")).unwrap().trim().parse::<f64>().unwrap() / 1024.0)
}

fn recorded(scratch: &Scratch, source: &str, count: u64, command: &[&str]) -> Run {
    let (output, peak) = with_peak_memory(scratch, &[], &[&["record", "-f", "-o", "out"], command].concat());
    let summary = succeed(scratch.command(TRACE).args(["stats", "out.trace", "-r", "summary", "-f", "json"]));
    let summary: serde_json::Value = serde_json::from_str(&summary).unwrap();
    let lost = summary["lost"].as_u64().unwrap();
    assert!(summary["events"][source].as_u64().unwrap() + lost >= count);
    parse(&output).with("lost", lost as f64).with("MB peak", peak)
}

/// The cost of a call is what it takes recorded, less what it takes in a run of its own just before.
fn added(bench: &mut Bench, name: &str, source: &str, file: &str, flags: &[&str]) {
    let (scratch, count) = (Scratch::new(), COUNT.to_string());
    let program = LazyCell::new(|| build(&scratch, file, flags));
    bench.measure(name, COUNT, || {
        let untraced = parse(&succeed(scratch.command(&*program).arg(&count))).ticks_each(COUNT);
        let run = recorded(&scratch, source, COUNT, &[&program, &count]);
        let added = run.ticks_each(COUNT) - untraced;
        run.with("ticks added", added)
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
        bench.measure(name, count, || recorded(&scratch, "nvtx", count, &[&flat, form, &count.to_string()]));
    }
    let count = (4 * COUNT).to_string();
    bench.measure("nvtx, two threads", 4 * COUNT, || {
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
        Run::time(|| peak = with_peak_memory(&scratch, &[], &command).1).with("MB peak", peak)
    });
    for (name, flags) in [("nvtx, paused", ["--delay", "1000"]), ("nvtx, armed", ["-p", "never"])] {
        bench.measure(name, 4 * COUNT, || {
            parse(&scratch.record(&[flags[0], flags[1], &flat, "plain", &count]).stdout)
        });
    }
    added(bench, "opencl call", "opencl", "opencl_call.c", &["-lOpenCL"]);
    added(bench, "opengl call", "opengl", "opengl_call.c", &["-lEGL", "-lOpenGL"]);
    added(bench, "vulkan call", "vulkan", "vulkan_call.c", &["-lvulkan"]);

    let scratch = Scratch::new();
    let (program, count) = (LazyCell::new(|| build(&scratch, "libc_call.c", &[])), COUNT.to_string());
    for (name, form) in [("osrt, free lock", "lock"), ("osrt, quick call", "call")] {
        bench.measure(name, COUNT, || {
            let untraced = parse(&succeed(scratch.command(&*program).args([form, &count]))).ticks_each(COUNT);
            let run = parse(&scratch.record(&["--strict", &program, form, &count]).stdout);
            let added = run.ticks_each(COUNT) - untraced;
            run.with("ticks added", added)
        });
    }

    // The stand-in times our buffer callback alone. Each launch is two records.
    let scratch = Scratch::new();
    let program = LazyCell::new(|| crate::support::cuda::build(&scratch, 13));
    bench.measure("cupti, callback", 1_000_000, || {
        let output = scratch.record(&["--strict", "--cupti", "lib", &program, "bursts", "2500"]).stdout;
        let run = Run { elapsed: parse(&format!("{output} 0")).elapsed, ..Run::time(|| ()) };
        let rate = 1.0 / run.elapsed.as_secs_f64();
        run.with("M records a second", rate)
    });
    bench.measure("cupti, to the file", 4_000_000, || {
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
        let run = Run::time(|| peak = with_peak_memory(&scratch, &[], &command).1);
        let rate = 4.0 / run.elapsed.as_secs_f64();
        run.with("M records a second", rate).with("MB peak", peak)
    });
}
