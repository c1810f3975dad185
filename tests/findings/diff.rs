//! Comparing runs.

use crate::support::*;
use crate::take_turn;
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
