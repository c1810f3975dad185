//! The recorder's own CPU time on whole programs, measured from outside by `benches/programs/stopwatch.c`.

use crate::figures::{Bench, Figure};
use crate::recording::build;
use crate::support::{Scratch, TRACE, repository, succeed};
use std::cell::LazyCell;

const SHARE: Figure = Figure::Cost("% recorder's share");
const TO_PROMPT: Figure = Figure::Cost("ms to the prompt");

/// What one stopwatch wrote. Times are in seconds.
struct Stopwatch {
    start: f64,
    end: f64,
    cpu: f64,
    switches: f64,
}

impl Stopwatch {
    fn run(scratch: &Scratch, command: &[&str]) -> Self {
        succeed(scratch.command("./stopwatch").arg("whole.json").args(command));
        Self::read(scratch, "whole.json")
    }

    fn read(scratch: &Scratch, file: &str) -> Self {
        let json: serde_json::Value = std::fs::read_to_string(scratch.path(file)).unwrap().parse().unwrap();
        let [start, end, cpu, switches] =
            ["start", "end", "cpu", "switches"].map(|key| json[key].as_f64().unwrap());
        Self { start, end, cpu, switches }
    }
}

/// A recording, with one stopwatch around the recorder and another around the program.
struct Recorded {
    whole: Stopwatch,
    program: Stopwatch,
}

impl Recorded {
    fn run(scratch: &Scratch, command: &[&str]) -> Self {
        let recorder = [TRACE, "record", "-f", "-o", "out", "./stopwatch", "program.json"];
        let whole = Stopwatch::run(scratch, &[&recorder, command].concat());
        Self { whole, program: Stopwatch::read(scratch, "program.json") }
    }

    /// All the CPU time that is not the program's, as a percentage of the program's.
    fn share(&self) -> f64 {
        100.0 * (self.whole.cpu - self.program.cpu) / self.program.cpu
    }

    fn ms_to_prompt(&self) -> f64 {
        1e3 * (self.whole.end - self.program.end)
    }
}

pub fn run(bench: &mut Bench) {
    let scratch = LazyCell::new(|| {
        let scratch = Scratch::new();
        build(&scratch, "stopwatch.c", &[]);
        build(&scratch, "pipes.c", &[]);
        scratch
    });

    // The python3 on PATH may be a shim, such as pyenv's, that runs many processes before the interpreter.
    let python = LazyCell::new(|| {
        succeed(scratch.command("python3").args(["-c", "import sys; print(sys.executable)"]))
    });
    let script = repository("benches/programs/encode_json.py");
    bench.measure("program, python", [SHARE, TO_PROMPT], || {
        let recorded = Recorded::run(&scratch, &[python.trim(), script.to_str().unwrap()]);
        [recorded.share(), recorded.ms_to_prompt()]
    });

    bench.measure("program, pipes", [SHARE, TO_PROMPT, Figure::Cost("ns added to a switch")], || {
        let command = ["./pipes", "200000"];
        let untraced = Stopwatch::run(&scratch, &command);
        let recorded = Recorded::run(&scratch, &command);
        let added = 1e9 * (recorded.program.cpu - untraced.cpu) / untraced.switches;
        [recorded.share(), recorded.ms_to_prompt(), added]
    });

    bench.measure("program, true", [Figure::Cost("ms of CPU"), Figure::Cost("ms in all")], || {
        let whole = Stopwatch::run(&scratch, &[TRACE, "record", "-f", "-o", "out", "true"]);
        [1e3 * whole.cpu, 1e3 * (whole.end - whole.start)]
    });
}
