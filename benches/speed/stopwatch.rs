//! Times a recording from outside, with `benches/programs/stopwatch.c`.

use crate::recording::build;
use crate::support::{Scratch, TRACE, succeed};

/// A folder that has the stopwatch and the pipe program in it.
pub fn scratch() -> Scratch {
    let scratch = Scratch::new();
    build(&scratch, "stopwatch.c", &[]);
    build(&scratch, "pipes.c", &[]);
    scratch
}

/// What one stopwatch wrote. Times are in seconds.
pub struct Stopwatch {
    pub start: f64,
    pub end: f64,
    pub cpu: f64,
    pub switches: f64,
    /// What the command printed.
    pub output: String,
}

impl Stopwatch {
    pub fn run(scratch: &Scratch, command: &[&str]) -> Self {
        let output = succeed(scratch.command("./stopwatch").arg("whole.json").args(command));
        Self { output, ..Self::read(scratch, "whole.json") }
    }

    fn read(scratch: &Scratch, file: &str) -> Self {
        let json: serde_json::Value = std::fs::read_to_string(scratch.path(file)).unwrap().parse().unwrap();
        let [start, end, cpu, switches] =
            ["start", "end", "cpu", "switches"].map(|key| json[key].as_f64().unwrap());
        Self { start, end, cpu, switches, output: String::new() }
    }
}

/// A recording into `out.trace`, with one stopwatch around the recorder and another around the program.
pub struct Recorded {
    pub whole: Stopwatch,
    pub program: Stopwatch,
}

impl Recorded {
    pub fn run(scratch: &Scratch, command: &[&str]) -> Self {
        Self::with(scratch, &[], &[], command)
    }

    /// `wrapper` is a command that runs the recorder.
    pub fn with(scratch: &Scratch, wrapper: &[&str], flags: &[&str], command: &[&str]) -> Self {
        let recorder = [TRACE, "record", "-f", "-o", "out"];
        let parts = [wrapper, &recorder, flags, &["./stopwatch", "program.json"], command];
        let whole = Stopwatch::run(scratch, &parts.concat());
        Self { whole, program: Stopwatch::read(scratch, "program.json") }
    }

    /// All the CPU time that is not the program's, in seconds.
    pub fn recorder_cpu(&self) -> f64 {
        self.whole.cpu - self.program.cpu
    }

    /// That, as a percentage of the program's.
    pub fn share(&self) -> f64 {
        100.0 * self.recorder_cpu() / self.program.cpu
    }

    pub fn ms_to_prompt(&self) -> f64 {
        1e3 * (self.whole.end - self.program.end)
    }
}
