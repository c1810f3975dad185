//! A finished recording, as the commands show it.

use super::{Scratch, TRACE, succeed};
use serde_json::Value;
use std::collections::BTreeMap;

pub struct Recording<'a> {
    pub(super) scratch: &'a Scratch,
    pub(super) file: String,
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A line of the `jsonl` export.
#[derive(Clone, Debug)]
pub struct Event {
    pub kind: String,
    pub source: String,
    pub name: String,
    pub start: u64,
    pub end: u64,
    pub pid: u64,
    pub tid: u64,
    pub open: bool,
    pub correlation: Option<u64>,
    pub stack: Value,
    /// The function and the line of each Python frame, innermost first.
    pub python: Vec<(String, u64)>,
    pub args: Value,
}

impl Event {
    pub fn has_caller(&self, name: &str) -> bool {
        self.stack.as_array().is_some_and(|stack| stack.iter().any(|function| function == name))
    }
}

impl Recording<'_> {
    #[track_caller]
    pub fn stats(&self, args: &[&str]) -> String {
        succeed(self.scratch.command(TRACE).args(["stats", &self.file]).args(args))
    }

    #[track_caller]
    pub fn export(&self, args: &[&str]) -> String {
        succeed(self.scratch.command(TRACE).args(["export", &self.file]).args(args))
    }

    pub fn summary(&self) -> Value {
        serde_json::from_str(&self.stats(&["-r", "summary", "-f", "json"])).unwrap()
    }

    pub fn report(&self, name: &str) -> Vec<Value> {
        let mut rows: Value = self.stats(&["-r", name, "-f", "json"]).parse().unwrap();
        std::mem::take(rows.as_array_mut().unwrap())
    }

    pub fn findings(&self, rule: &str) -> Vec<Value> {
        let all = succeed(self.scratch.command(TRACE).args(["analyze", &self.file, "-f", "json"]));
        let all: Vec<Value> = serde_json::from_str(&all).unwrap();
        all.into_iter().filter(|finding| finding["rule"] == rule).collect()
    }

    /// One column of a report, by another.
    pub fn column(&self, report: &str, key: &str, value: &str) -> BTreeMap<String, u64> {
        self.report(report)
            .iter()
            .map(|row| (row[key].as_str().unwrap().into(), row[value].as_u64().unwrap()))
            .collect()
    }

    pub fn ranges(&self) -> BTreeMap<String, u64> {
        self.column("nvtx_sum", "Range", "Instances")
    }

    pub fn calls(&self, api: &str) -> BTreeMap<String, u64> {
        self.column(&format!("{api}_api_sum").replace("osrt_api", "osrt"), "Name", "Num Calls")
    }

    /// The codes of the warnings, but for two that depend on the machine's speed and libraries.
    pub fn warnings(&self) -> Vec<String> {
        let summary = self.summary();
        let warnings = summary["warnings"].as_array().unwrap().iter();
        let said = warnings.filter(|warning| !warning["message"].as_str().unwrap().contains("too briefly"));
        said.map(|warning| warning["code"].as_str().unwrap().to_owned())
            .filter(|code| code != "no-symbols")
            .collect()
    }

    /// The name of each process that was not traced, and why.
    pub fn untraced(&self) -> Vec<(String, String)> {
        let summary = self.summary();
        let untraced =
            summary["processes"].as_array().unwrap().iter().filter(|process| process["traced"] == false);
        untraced
            .map(|process| ["name", "reason"].map(|key| process[key].as_str().unwrap().to_owned()).into())
            .collect()
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        let summary = self.summary();
        assert!(
            self.warnings().is_empty() && summary["lost"] == 0 && summary["complete"] == true,
            "{}",
            self.stderr
        );
    }

    pub fn events(&self) -> Vec<Event> {
        let lines = self.export(&["--format", "jsonl"]);
        let events = lines.lines().map(|line| {
            let mut event: Value = line.parse().unwrap();
            let [kind, source, name] =
                ["kind", "source", "name"].map(|key| event[key].as_str().unwrap().to_owned());
            let [start, end, pid, tid] =
                ["start_ns", "end_ns", "pid", "tid"].map(|key| event[key].as_u64().unwrap());
            let (open, correlation) = (event["open"] == true, event["correlation"].as_u64());
            Event {
                kind,
                source,
                name,
                start,
                end,
                pid,
                tid,
                open,
                correlation,
                python: event["python_stack"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|frame| {
                        (frame["function"].as_str().unwrap().into(), frame["line"].as_u64().unwrap())
                    })
                    .collect(),
                stack: event["stack"].take(),
                args: event["args"].take(),
            }
        });
        let events: Vec<_> = events.collect();
        assert!(events.is_sorted_by_key(|event| event.end));
        events
    }

    pub fn samples(&self) -> Vec<Event> {
        self.events().into_iter().filter(|event| event.kind == "sample").collect()
    }

    pub fn events_of(&self, source: &str) -> Vec<Event> {
        self.events().into_iter().filter(|event| event.source == source).collect()
    }
}

#[track_caller]
pub fn only<'a>(events: &'a [Event], name: &str) -> &'a Event {
    let found: Vec<_> = events.iter().filter(|event| event.name == name).collect();
    assert_eq!(found.len(), 1, "{name}: {found:?}");
    found[0]
}

pub fn counts(pairs: &[(&str, u64)]) -> BTreeMap<String, u64> {
    pairs.iter().map(|&(name, count)| (name.into(), count)).collect()
}

/// Checks that all GPU work starts after its launch does, and ends before the next of `waits` on that thread.
#[track_caller]
pub fn assert_between_launch_and_wait(events: &[Event], waits: &[&str]) {
    let calls = || events.iter().filter(|event| event.kind == "call");
    let launches: BTreeMap<_, _> =
        calls().filter_map(|call| Some(((call.pid, call.correlation?), call))).collect();
    let waits: BTreeMap<_, _> = calls()
        .filter(|call| waits.contains(&&*call.name))
        .map(|call| ((call.tid, call.start), call.end))
        .collect();
    assert!(events.iter().any(|event| event.kind == "gpu"));
    for work in events.iter().filter(|event| event.kind == "gpu") {
        let launch = launches[&(work.pid, work.correlation.unwrap())];
        let (_, &waited) =
            waits.range((launch.tid, launch.start)..(launch.tid + 1, 0)).next().expect("a wait");
        assert!(
            launch.start <= work.start && work.start <= work.end && work.end <= waited,
            "{launch:?} {work:?} {waited}"
        );
    }
}
