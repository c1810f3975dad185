//! The recorder's own CPU time on whole programs.

use crate::figures::{Bench, Figure};
use crate::stopwatch::{self, Recorded, Stopwatch};
use crate::support::{TRACE, repository, succeed};
use std::cell::LazyCell;

const SHARE: Figure = Figure::Cost("% recorder's share");
const TO_PROMPT: Figure = Figure::Cost("ms to the prompt");

pub fn run(bench: &mut Bench) {
    let scratch = LazyCell::new(stopwatch::scratch);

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
