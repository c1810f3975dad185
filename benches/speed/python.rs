//! What Python frames and PyTorch's operators cost, beside py-spy and `torch.profiler`, and how right the frames are.

use crate::figures::{Bench, Figure};
use crate::support::{Event, Scratch, conda_python, program, python, repository, succeed, tool};
use crate::timing::number;
use serde_json::Value;
use std::cell::LazyCell;

pub fn run(bench: &mut Bench) {
    let scratch = LazyCell::new(|| Scratch::new().unprivileged());
    let loops = repository("benches/programs/python_loops.py").display().to_string();
    let untraced = |command: &[&str]| number(&succeed(scratch.command(command[0]).args(&command[1..])), 0);
    let traced =
        |flags: &[&str], command: &[&str]| number(&scratch.record(&[flags, command].concat()).stdout, 0);

    let figures = [
        Figure::Cost("% added"),
        Figure::Reference("% with other threads at 1 kHz"),
        Figure::Reference("% with --python false"),
        Figure::Reference("% with py-spy"),
    ];
    bench.measure("python, sampling", figures, || {
        let command = [&conda_python("3.12"), &loops, "gaps"];
        // py-spy prints to the same stream, and its exit status is not reliable.
        let mut spy = scratch.command(tool("venv/bin/py-spy"));
        spy.args(["record", "-r", "200", "-f", "raw", "-o", "spy", "--"]).args(command);
        let spied = String::from_utf8(spy.output().unwrap().stdout).unwrap();
        let spied: f64 = spied.lines().find_map(|line| line.parse().ok()).expect(&spied);
        let plain = untraced(&command);
        let mixed = ["--sampling-frequency", "1000", "--python-sampling-frequency", "200"];
        let [usual, mixed, native] =
            [&[][..], &mixed, &["--python", "false"]].map(|flags| traced(flags, &command));
        [usual, mixed, native, spied].map(|lost| lost - plain)
    });

    bench.measure(
        "python, accuracy",
        [Figure::Speed("% of stacks right"), Figure::Cost("points of error")],
        || {
            let recording = scratch.record(&[&conda_python("3.12"), &program("python_shares.py"), "10"]);
            let is_in =
                |sample: &Event, end: &str| sample.python.iter().any(|(function, _)| function.ends_with(end));
            let mut samples = recording.samples();
            // Of the samples in the loop, a wrong one has no Python frames, or ones that its native frames contradict.
            samples.drain(..samples.iter().position(|sample| is_in(sample, "nested")).unwrap());
            samples.truncate(samples.iter().rposition(|sample| is_in(sample, "nested")).unwrap());
            let is_right = |sample: &&Event| {
                let is_sorting = sample.stack.to_string().contains("sort");
                let is_hashing = sample.stack.to_string().to_lowercase().contains("sha256");
                is_in(sample, "main")
                    && is_sorting == is_in(sample, "through_native")
                    && is_hashing == is_in(sample, "in_native")
            };
            let share = |function| samples.iter().filter(|sample| is_in(sample, function)).count() as f64;
            let known: Value = recording.stdout.parse().unwrap();
            let errors = ["__call__", "through_native", "in_native"].map(|function| {
                (100.0 * share(function) / share("nested") - known[function].as_f64().unwrap()).abs()
            });
            [
                100.0 * samples.iter().filter(is_right).count() as f64 / samples.len() as f64,
                errors.into_iter().fold(0.0, f64::max),
            ]
        },
    );

    bench.measure("python, frames at a call", [Figure::Cost("ns added")], || {
        // An ordinary user may be unable to run this Python.
        let (scratch, command) = (Scratch::new(), ["-t", "opencl", &python(), &loops, "calls"]);
        let time = |flag| number(&scratch.record(&[&[flag], &command[..]].concat()).stdout, 0);
        [time("--python-backtrace=all") - time("--python-backtrace=none")]
    });

    let figures = [
        Figure::Cost("ns an operator"),
        Figure::Reference("ns with an empty callback"),
        Figure::Reference("ns with torch.profiler"),
        Figure::Reference("ns more at its stop"),
        Figure::Reference("ns outside a window"),
    ];
    bench.measure("python, operators", figures, || {
        let python = conda_python("3.12");
        [
            traced(&["--pytorch"], &[&python, &loops, "traced"]),
            untraced(&[&python, &loops, "empty"]),
            untraced(&[&python, &loops, "profiler"]),
            untraced(&[&python, &loops, "stop"]),
            traced(&["--pytorch", "-p", "never"], &[&python, &loops, "traced"]),
        ]
    });
}
