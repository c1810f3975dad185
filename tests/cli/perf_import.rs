//! `trace import` on real recordings of perf, and on reports of Nsight Systems.

use crate::support::*;
use std::collections::BTreeMap;

fn scratch() -> Scratch {
    require_root();
    let scratch = Scratch::new();
    let home = scratch.path("").display().to_string();
    scratch.with("HOME", &home)
}

fn import<'a>(scratch: &'a Scratch, script: &str) -> Recording<'a> {
    succeed(scratch.command("sh").args(["-c", script]));
    succeed(scratch.command(TRACE).args(["import", "-f", "perf.data", "-o", "out"]));
    scratch.open("out.trace")
}

#[test]
fn the_top_functions_are_those_of_perf_report_however_it_recorded() {
    let scratch = scratch();
    scratch.build("stacks.c", &["-fno-omit-frame-pointer"]);
    for (flags, has_callers) in [
        ("-e cpu-clock", false),
        ("-g -F 999", true),
        ("-e cpu-clock --call-graph dwarf -F 200 -z", true),
        ("-e cpu-clock -g -o - >perf.data", true),
    ] {
        let recording = import(
            &scratch,
            &format!(
                "perf record -q -o perf.data {flags} sh -c './stacks mixed >/dev/null; dd if=/dev/zero of=/dev/null bs=1M count=3000 2>/dev/null'"
            ),
        );
        let report = succeed(scratch.command("perf").args(
            "report -f --stdio --no-children -g none --no-inline -F overhead,sym -q -i perf.data".split(' '),
        ));
        let mut ours = BTreeMap::<String, f64>::new();
        for row in recording.report("cpu_sum") {
            // Each of the vDSO's functions has two names, and perf gives the longer.
            let prefix = if row["Module"] == "[vdso]" { "__vdso_" } else { "" };
            *ours.entry(format!("{prefix}{}", row["Function"].as_str().unwrap())).or_default() +=
                row["Self (%)"].as_f64().unwrap();
        }
        let rows = report
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>())
            .filter(|words| words.len() >= 3);
        let top: Vec<_> = rows
            .map(|words| (words[2].to_owned(), words[0].trim_end_matches('%').parse::<f64>().unwrap()))
            .take(3)
            .collect();
        assert!(
            top.len() == 3
                && top.iter().all(|(name, share)| *share < 3.0
                    || ours.get(name).is_some_and(|own| (own - share).abs() < 1.0)),
            "{flags}: {top:?} {ours:?}"
        );
        assert_eq!(
            recording
                .samples()
                .iter()
                .any(|sample| sample.stack.as_array().unwrap().len() > 1 && sample.has_caller("main")),
            has_callers,
            "{flags}"
        );
    }
}

#[test]
fn switches_become_states_and_a_file_that_cannot_be_used_says_why() {
    let scratch = scratch();
    let recording = import(&scratch, "perf record -q -o perf.data -e cpu-clock --switch-events sleep 0.3");
    let blocked = recording.column("thread_sum", "Name", "Blocked (ns)")["sleep"];
    assert!((290_000_000..5_000_000_000).contains(&blocked), "{blocked}");
    let whole = std::fs::read(scratch.path("perf.data")).unwrap();
    succeed(scratch.command("perf").args("record -q -o faults -e page-faults -c 1 true".split(' ')));
    let faults = std::fs::read(scratch.path("faults")).unwrap();
    for (bytes, words) in [
        (&faults[..], "says nothing of time"),
        (&whole[..200], "record or copy it again"),
        (b"# ========\n# captured on    : today", "the perf.data that it came from"),
        (b"\x17\x08\x44tracing6", "KernelShark"),
        (b"NVIDIA Tegra Profiler Report 1", "there is no `nsys` on PATH"),
    ] {
        std::fs::write(scratch.path("other"), bytes).unwrap();
        let output = scratch.command(TRACE).args(["import", "other"]).env("PATH", "").output().unwrap();
        assert!(
            output.status.code() == Some(2) && text(&output.stderr).contains(words),
            "{}",
            text(&output.stderr)
        );
        assert!(!scratch.path("other.trace").exists());
    }
}
