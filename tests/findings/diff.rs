//! Comparing runs.

use crate::support::*;
use crate::{BusyMachine, take_turn};
use serde_json::{Value, json};

fn record(scratch: &Scratch, name: &str, flags: &[&str], script: &str) {
    std::fs::write(scratch.path("script"), script.replace("; ", "\n") + "\n").unwrap();
    let script = std::fs::File::open(scratch.path("script")).unwrap();
    succeed(
        scratch.command(TRACE).args(["record", "-f", "-o", name]).args(flags).arg("./phases").stdin(script),
    );
}

fn steps(name: &str, count: usize, body: &str) -> String {
    vec![format!("push {name}; {body}; pop"); count].join("; ")
}

fn diff(scratch: &Scratch, flags: &[&str]) -> (Option<i32>, String) {
    let output = scratch.trace(&[&["diff", "old.trace", "new.trace"], flags].concat());
    (output.status.code(), text(&output.stdout))
}

#[test]
fn an_unchanged_program_passes_the_gate_and_a_doubling_does_not() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    scratch.build("phases.c", &[]);
    let script = |milliseconds| {
        format!("{}; {}", steps("solve", 20, &format!("spin {milliseconds}")), steps("save", 20, "sleep 5"))
    };
    record(&scratch, "old", &[], &script(10));
    record(&scratch, "new", &[], &script(10));
    let (status, shown) = diff(&scratch, &["--fail-over", "25%"]);
    assert_eq!(status, Some(0), "{shown}");
    record(&scratch, "new", &[], &script(20));
    assert_eq!(
        [&["--fail-over", "25%"][..], &["--fail-over", "300"], &[]].map(|flags| diff(&scratch, flags).0),
        [Some(1), Some(0), Some(0)]
    );
    let rows: Vec<Value> =
        serde_json::from_str(&diff(&scratch, &["--fail-over", "25%", "-f", "json"]).1).unwrap();
    let regressed: Vec<_> = rows
        .iter()
        .filter(|row| row["Regression"] == true)
        .map(|row| row["Name"].as_str().unwrap())
        .collect();
    assert!(
        regressed.contains(&"solve") && regressed.contains(&"spin") && !regressed.contains(&"save"),
        "{rows:?}"
    );
    assert!(rows.is_sorted_by_key(|row| std::cmp::Reverse(row["Effect (ns)"].as_i64().unwrap().abs())));
}

#[test]
fn a_changed_count_is_told_from_a_changed_cost_and_names_stay_text() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    scratch.build("phases.c", &[]);
    let run = |name, parts: [(&str, usize, u32); 4]| {
        record(
            &scratch,
            name,
            &[],
            &parts.map(|(name, count, length)| steps(name, count, &format!("sleep {length}"))).join("; "),
        );
    };
    run("old", [("more", 10, 10), ("dearer", 10, 10), ("cheaper", 10, 30), ("dropped", 5, 10)]);
    run("new", [("more", 30, 10), ("dearer", 10, 30), ("cheaper", 10, 10), ("<b>|*added*", 5, 10)]);
    let rows: Vec<Value> = serde_json::from_str(&diff(&scratch, &["-f", "json"]).1).unwrap();
    let verdicts: Value = rows
        .iter()
        .filter(|row| row["Kind"] == "range")
        .map(|row| (row["Name"].as_str().unwrap(), json!([row["Change"], row["By"]])))
        .collect();
    let expected = json!({
        "more": ["slower", "count"], "dearer": ["slower", "cost"], "cheaper": ["faster", "cost"],
        "dropped": ["gone", null], "<b>|*added*": ["new", null],
    });
    assert_eq!(verdicts, expected);
    let markdown = diff(&scratch, &["-f", "markdown"]).1;
    assert!(
        markdown.contains(r"| range | \<b\>\|\*added\* |") && !markdown.contains("little in common"),
        "{markdown}"
    );
}

#[test]
fn unrelated_programs_and_sources_that_one_run_lacks_are_noted() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    scratch.build("phases.c", &[]);
    record(&scratch, "new", &[], &steps("solve", 2, "spin 100"));
    scratch.record(&["-o", "old", &scratch.build("busy.c", &[])]);
    assert!(diff(&scratch, &[]).1.contains("little in common"));
    record(&scratch, "old", &["-s", "none"], &steps("solve", 2, "spin 100"));
    let (status, shown) = diff(&scratch, &["--fail-over", "50%"]);
    assert!(status == Some(0) && shown.contains("not compared: samples"), "{shown}");
    assert_eq!(diff(&scratch, &["--fail-over", "much"]).0, Some(2));
}

#[test]
fn a_busy_machine_fails_no_unchanged_program_and_hides_no_extra_work() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    scratch.build("phases.c", &[]);
    let load = BusyMachine::start();
    for (name, milliseconds) in
        [("a", 20), ("b", 20), ("c", 20), ("d", 20), ("e", 20), ("f", 20), ("x", 24), ("y", 24), ("z", 24)]
    {
        record(&scratch, &format!("{name}.trace"), &[], &steps("step", 15, &format!("spin {milliseconds}")));
    }
    drop(load);
    for (files, status) in
        [("a d", 0), ("a x", 1), ("--old a b c --new d e f", 0), ("--old a b c --new x y z", 1)]
    {
        let files: Vec<_> = files
            .split(' ')
            .map(|word| if word.len() == 1 { format!("{word}.trace") } else { word.into() })
            .collect();
        for metric in ["wall", "cpu"] {
            let output = scratch
                .command(TRACE)
                .args(["diff", "--fail-over", "10%", "--metric", metric])
                .args(&files)
                .output()
                .unwrap();
            assert_eq!(output.status.code(), Some(status), "{files:?} {metric}: {}", text(&output.stdout));
        }
    }
}

#[test]
fn a_budget_holds_a_statistic_of_a_range_and_one_that_cannot_be_checked_is_an_error() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    scratch.build("phases.c", &[]);
    record(
        &scratch,
        "new",
        &[],
        &format!("{}; {}", steps("step", 9, "sleep 10"), steps("step", 1, "sleep 300")),
    );
    for (flags, status, words) in [
        (&["step<=100ms"][..], 0, "step is within its budget of 100 ms: its median is"),
        (&[" step <= 5 ms"], 1, "step is over its budget"),
        (&["max(step)<=100ms"], 1, "its maximum is"),
        (&["max(step)<=100ms", "--metric", "cpu"], 0, "within"),
        (&["stop<=1s"], 2, "no range called 'stop'"),
        (&["step<=20"], 2, "such as 20ms"),
        (&["step"], 2, "in quotes"),
    ] {
        let output = scratch.trace(&[&["diff", "new.trace", "--budget"], flags].concat());
        let said = text(&output.stdout) + &text(&output.stderr);
        assert!(output.status.code() == Some(status) && said.contains(words), "{flags:?}: {said}");
    }
    assert!(text(&scratch.trace(&["diff", "new.trace"]).stderr).contains("nothing to compare with"));
}

#[test]
fn a_gpu_that_became_less_busy_is_among_the_first_lines() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    let program = scratch.build("planted.c", &["-lOpenCL"]);
    for (name, twin) in [("old", &["fixed"][..]), ("new", &[])] {
        succeed(scratch.command(TRACE).args(["record", "-o", name, &program, "sleep"]).args(twin));
    }
    let shown = diff(&scratch, &[]).1;
    let line = shown.lines().nth(1).unwrap().strip_prefix("GPU 0 went from ").expect(&shown);
    let shares: Vec<u32> = line.split(['%', ' ']).filter_map(|word| word.parse().ok()).collect();
    assert!(shares[0] > 70 && shares[1] < 50, "{shown}");
}
