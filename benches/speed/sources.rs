//! What one event of each source costs. These are the figures of `collector/src/overhead/costs.rs`.

use crate::figures::{Bench, Figure};
use crate::recording::build;
use crate::stopwatch::{self, Recorded, Stopwatch};
use crate::support::{Scratch, cuda};
use crate::timing::number;
use std::cell::LazyCell;

const FIGURES: [Figure; 2] = [Figure::Cost("ns in the program"), Figure::Cost("ns in the recorder")];
const PIPES: [&str; 2] = ["./pipes", "200000"];
const ONLY_SWITCHES: [&str; 4] = ["-t", "none", "-s", "none"];
const ONLY_SAMPLES: [&str; 4] = ["-t", "none", "--cpuctxsw", "none"];
const NO_CPU_EVENTS: [&str; 4] = ["-s", "none", "--cpuctxsw", "none"];

/// Records `command` with one source on. Gives the CPU time that this added to the program, and the recorder's beyond
/// what it takes to record `true`, in nanoseconds.
fn added(scratch: &Scratch, wrapper: &[&str], flags: &[&str], command: &[&str]) -> ([f64; 2], Recorded) {
    let untraced = Stopwatch::run(scratch, &[wrapper, command].concat());
    let fixed = Recorded::with(scratch, wrapper, flags, &["true"]).recorder_cpu();
    let recorded = Recorded::with(scratch, wrapper, flags, command);
    ([1e9 * (recorded.program.cpu - untraced.cpu), 1e9 * (recorded.recorder_cpu() - fixed)], recorded)
}

fn events(scratch: &Scratch, source: &str) -> f64 {
    scratch.open("out.trace").summary()["events"][source].as_f64().unwrap()
}

pub fn run(bench: &mut Bench) {
    let scratch = LazyCell::new(stopwatch::scratch);

    // In the pipe program, each switch comes with a wake-up.
    let switch = |wrapper: &[&str]| {
        let (costs, recorded) = added(&scratch, wrapper, &ONLY_SWITCHES, &PIPES);
        costs.map(|cost| cost / recorded.program.switches)
    };
    bench.measure("source, switch by BPF", FIGURES, || switch(&[]));
    let without_bpf = LazyCell::new(|| scratch.build("without_perf.c", &["-DREFUSED=SYS_bpf"]));
    bench.measure("source, switch by perf", FIGURES, || switch(&[&without_bpf]));

    // The program's CPU time is too unsteady to show 1%, so it adds up its own interruptions, as a percentage.
    let interrupted = LazyCell::new(|| build(&scratch, "interrupted.c", &[]));
    bench.measure("source, sample", FIGURES, || {
        let alone = number(&Stopwatch::run(&scratch, &[&interrupted]).output, 0);
        let ([_, in_recorder], recorded) = added(&scratch, &[], &ONLY_SAMPLES, &[&interrupted]);
        let in_program = 1e9 * recorded.program.cpu * (number(&recorded.whole.output, 0) - alone) / 100.0;
        [in_program, in_recorder].map(|cost| cost / events(&scratch, "samples"))
    });

    bench.measure("source, blocking call", FIGURES, || {
        let flags = [&["-t", "osrt"], &NO_CPU_EVENTS[..]].concat();
        let (costs, _) = added(&scratch, &[], &flags, &PIPES);
        let calls = events(&scratch, "osrt");
        costs.map(|cost| cost / calls)
    });

    let launches = LazyCell::new(|| build(&scratch, "opencl_launch.c", &["-lOpenCL"]));
    bench.measure("source, GPU work", FIGURES, || {
        let flags = [&["-t", "opencl"], &NO_CPU_EVENTS[..]].concat();
        let (costs, _) = added(&scratch, &[], &flags, &[&launches, "200000"]);
        costs.map(|cost| cost / 200_000.0)
    });

    // A second of polling two GPUs, through the stand-in for NVML.
    let polled = LazyCell::new(|| {
        let scratch = stopwatch::scratch();
        cuda::build_nvml(&scratch);
        let libraries = scratch.path("lib").display().to_string();
        scratch.with("LD_LIBRARY_PATH", &libraries)
    });
    bench.measure("source, counters", [FIGURES[1]], || {
        let [with, without] = ["--counters=true", "--counters=false"].map(|flag| {
            Recorded::with(&polled, &[], &[&[flag], &NO_CPU_EVENTS[..]].concat(), &["sleep", "4"])
                .recorder_cpu()
        });
        [1e9 * (with - without) / 4.0]
    });

    bench.measure("source, process", FIGURES, || {
        let command = ["sh", "-c", "for i in $(seq 500); do /bin/true; done"];
        let (costs, _) = added(&scratch, &[], &NO_CPU_EVENTS, &command);
        costs.map(|cost| cost / 500.0)
    });
}
