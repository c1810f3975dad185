//! Every trace that a release wrote opens whole, and gives the reports and events that it gave then.

use crate::support::*;
use serde_json::Value;
use std::collections::BTreeSet;

/// A later version may add reports, columns and keys, but keeps those that there were.
fn assert_keeps(old: &Value, new: &Value, path: &str) {
    match (old, new) {
        (Value::Object(old), _) => {
            old.iter().for_each(|(key, old)| assert_keeps(old, &new[key], &format!("{path}/{key}")))
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len())
                .for_each(|place| assert_keeps(&old[place], &new[place], &format!("{path}/{place}")));
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

#[test]
fn released_traces_read_as_they_did() {
    let (folder, mut kinds) = (repository("tests/golden"), BTreeSet::new());
    let run = |program: &str, args: &[&str]| -> Value {
        let output = succeed(std::process::Command::new(program).current_dir(&folder).args(args));
        serde_json::Deserializer::from_str(&output).into_iter::<Value>().map(Result::unwrap).collect()
    };
    let names =
        std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    for file in names.filter(|name| name.ends_with(".trace")) {
        let expected = |ending| run("xz", &["-dc", &file.replace(".trace", ending)]);
        let (reports, events) = (
            run(TRACE, &["stats", "-f", "json", &file]),
            run(TRACE, &["export", "--format", "jsonl", &file]),
        );
        assert_keeps(&expected(".json.xz"), &reports, &file);
        assert_keeps(&expected(".jsonl.xz"), &events, &file);
        assert_eq!(reports[0]["summary"]["complete"], true);
        kinds.extend(
            events
                .as_array()
                .unwrap()
                .iter()
                .map(|event| [&event["kind"], &event["source"]].map(|word| word.as_str().unwrap()).join(" ")),
        );
    }
    let every = "call cuda, call opencl, call opengl, call osrt, call vulkan, counter cpu, frame opengl, gap cuda, gpu cuda, gpu opencl, \
                 gpu opengl, gpu vulkan, mark nvtx, range cuda, range nvtx, range opengl, range vulkan, sample cpu, switch cpu, \
                 counter gpu, range pytorch, range python-gil";
    assert!(every.split(", ").all(|kind| kinds.contains(kind)), "{kinds:?}");
}
