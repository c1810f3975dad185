//! A training script on conda-forge's PyTorch, as an ordinary user.

use crate::support::*;
use serde_json::Value;
use std::collections::BTreeMap;

const SCRIPT: &str = "train.py";

fn scratch() -> Scratch {
    let scratch = Scratch::new().unprivileged();
    std::fs::copy(program(SCRIPT), scratch.path(SCRIPT)).unwrap();
    let home = scratch.path("").display().to_string();
    scratch.with("HOME", &home).with("TMPDIR", &home)
}

fn train<'a>(scratch: &'a Scratch, flags: &[&str], args: &[&str]) -> Recording<'a> {
    scratch.record(&[flags, &[&conda_python("3.12"), SCRIPT], args].concat())
}

#[test]
fn the_first_screen_has_the_line_of_a_slow_transform_in_a_worker() {
    let scratch = scratch();
    let recording = train(&scratch, &[], &["40", "workers"]);
    let first_screen = recording.stats(&[]).lines().take(24).collect::<Vec<_>>().join("\n");
    let line = format!("slow_transform (train.py:{})", line_of(SCRIPT, "the slow line"));
    assert!(first_screen.contains(&line), "{first_screen}");
    assert_eq!(recording.stderr.matches("--pytorch").count(), 1, "{}", recording.stderr);
    assert!(recording.events_of("pytorch").is_empty());
}

#[test]
fn operators_have_the_profilers_counts_and_their_modules_shapes_and_lines() {
    let scratch = scratch();
    let recording = train(&scratch, &["--pytorch=autograd-shapes-nvtx"], &["5", "profile"]);
    assert!(
        !recording.stderr.contains("--pytorch") && recording.summary()["lost"] == 0,
        "{}",
        recording.stderr
    );

    // Outside these steps, the script also builds its model.
    let events = recording.events_of("pytorch");
    let steps = only(&events, "all steps");
    let [from, to] = [steps.start + 1, steps.end - 1].map(|time| format!("{time}ns"));
    let rows: Vec<Value> = serde_json::from_str(&recording.stats(&[
        "-r",
        "torch_op_sum",
        "-f",
        "json",
        "--from",
        &from,
        "--to",
        &to,
    ]))
    .unwrap();
    let ours: BTreeMap<_, _> =
        rows.iter().map(|row| (row["Name"].as_str().unwrap().to_owned(), row["Instances"].clone())).collect();
    let output: Value = recording.stdout.parse().unwrap();
    let theirs: BTreeMap<String, Value> = serde_json::from_value(output["counts"].clone()).unwrap();
    assert!(theirs.len() > 40);
    assert_eq!(ours, theirs);

    let modules = recording.column("torch_module_sum", "Name", "Instances");
    assert_eq!(modules, counts(&[("Sequential", 5), ("Block", 10), ("Linear", 15), ("LayerNorm", 10)]));
    assert!(
        recording.column("torch_module_sum", "Name", "Backward Time (ns)").values().all(|&time| time > 0)
    );
    let relu = events.iter().find(|event| event.name == "aten::relu").unwrap();
    assert_eq!(relu.python[0], ("Block.forward".into(), line_of(SCRIPT, "torch.relu")));
    assert_eq!(relu.args["shapes"], "[[16, 256]]");
}

#[test]
fn the_profiler_and_the_compiler_behave_as_they_do_untraced() {
    let (scratch, args) = (scratch(), ["3", "profile", "compile"]);
    let untraced: Value =
        succeed(scratch.command(conda_python("3.12")).arg(SCRIPT).args(args)).parse().unwrap();
    assert_eq!(untraced["graphs"].as_array().unwrap().len(), 1);
    let recording = train(&scratch, &["--pytorch"], &args);
    assert_eq!(recording.stdout.parse::<Value>().unwrap(), untraced);
    // The compiler has a class with a method `_call_impl`, as a module does.
    assert!(!recording.column("torch_module_sum", "Name", "Instances").contains_key("VariableBuilder"));
}

#[test]
fn a_record_function_range_opens_a_capture_window() {
    let scratch = scratch();
    let recording =
        train(&scratch, &["--pytorch", "operators", "-p", "step", "--capture-range-end", "stop"], &["5"]);
    let operators = recording.column("torch_op_sum", "Name", "Instances");
    assert_eq!([operators["step"], operators["aten::linear"]], [1, 3]);
}
