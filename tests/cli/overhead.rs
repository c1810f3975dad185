//! What a recording says that it cost, and `--max-overhead`.

use crate::support::*;

#[test]
fn the_recorder_tells_its_own_cpu_time_and_the_programs() {
    let scratch = Scratch::new();
    let mut command = scratch.command("time");
    command.args(["-o", "times", "-f", "%U %S", TRACE, "record", "-o", "out", &scratch.build("busy.c", &[])]);
    let recording = scratch.recording(command.output().unwrap());
    let times = std::fs::read_to_string(scratch.path("times")).unwrap();
    let all_ns = 1e9 * times.split_whitespace().map(|seconds| seconds.parse::<f64>().unwrap()).sum::<f64>();

    let overhead = recording.summary()["overhead"].take();
    let [recorder, program] =
        ["recorder_cpu_ns", "program_cpu_ns"].map(|key| overhead[key].as_f64().unwrap());
    assert!(recorder > 1e6 && (590e6..700e6).contains(&program), "{overhead}");
    assert!((recorder + program - all_ns).abs() < 50e6, "{overhead} of {all_ns}");
    assert!((1.0..recorder).contains(&overhead["competing_cpu_ns"].as_f64().unwrap()), "{overhead}");
    let sources: Vec<_> = overhead["added_ns"].as_object().unwrap().keys().collect();
    assert_eq!(sources, ["osrt", "samples", "startup", "switches"]);
    let cost = |text: &str| {
        text.lines().find_map(|line| line.strip_prefix("  recorder ")).unwrap().trim().to_owned()
    };
    assert_eq!(cost(&recording.stderr), cost(&recording.stats(&["-r", "summary"])));
    assert!(recording.stderr.contains("  added     about "), "{}", recording.stderr);
}

#[test]
fn a_limit_sheds_what_costs_most_and_says_when() {
    for scratch in [Scratch::new(), Scratch::new().unprivileged()] {
        let recording =
            scratch.record(&["--max-overhead", "1%", &scratch.build("load.c", &[]), "pipes", "200000"]);
        let summary = recording.summary();
        let shed_at = |what: &str| {
            summary["overhead"]["shed_at_ns"][what].as_u64().unwrap_or_else(|| panic!("{summary}"))
        };
        assert!(recording.stderr.contains("into the run, context switches and wake-ups were not recorded"));
        assert!(
            recording.warnings().contains(&"detail-shed".into())
                && summary["overhead"]["shed_at_ns"]["nvtx"].is_null()
        );
        // A call that had begun by then is still left out, so one second is ample for the agent to notice.
        for (what, kind, slack) in [("switches", "switch", 0), ("osrt", "call", 1_000_000_000)] {
            let from = format!("{}ns", shed_at(what) + slack);
            assert!(
                !recording
                    .export(&["--format", "jsonl", "--from", &from])
                    .contains(&format!("\"kind\":\"{kind}\""))
            );
        }
        let switches: u64 = recording.column("thread_sum", "Name", "Switches").values().sum();
        assert!((1000..400_000).contains(&switches), "{switches}");
    }
}

#[test]
fn looking_names_up_for_the_first_time_is_told_apart() {
    let scratch = Scratch::new();
    let cache = scratch.path("cache").display().to_string();
    let scratch = scratch.with("XDG_CACHE_HOME", &cache);
    let recording = scratch.record(&["--max-overhead", "20%", &scratch.build("stacks.c", &[]), "burn"]);
    assert!(recording.stderr.contains("a first run looks up function names"), "{}", recording.stderr);
}

#[test]
fn reports_and_comparisons_do_not_take_what_was_shed_for_a_change_in_the_program() {
    let scratch = Scratch::new();
    let program = scratch.build("load.c", &[]);
    scratch.record(&["--when-full", "wait", &program, "pipes", "400000"]);
    std::fs::rename(scratch.path("out.trace"), scratch.path("whole.trace")).unwrap();
    let shed = scratch.record(&["--max-overhead", "1%", &program, "pipes", "400000"]);

    let shed_at = shed.summary()["overhead"]["shed_at_ns"]["switches"].as_f64().unwrap();
    let core = shed.report("core_sum").swap_remove(0);
    let [percent, busy] = ["Busy (%)", "Busy (ns)"].map(|column| core[column].as_f64().unwrap());
    assert!((percent - 100.0 * busy / shed_at).abs() < 0.01, "{core} until {shed_at}");
    for report in ["thread_sum", "core_sum", "osrt_sum"] {
        assert!(shed.stats(&["-r", report]).contains("this is complete only up to "), "{report}");
    }
    assert!(!shed.stats(&["-r", "cpu_sum"]).contains("complete only"));
    assert!(text(&scratch.trace(&["analyze", "out.trace"]).stdout).contains("out.trace shed detail"));

    assert!(scratch.trace(&["merge", "out.trace", "-o", "merged.trace"]).status.success());
    assert_eq!(scratch.open("merged.trace").summary()["overhead"], shed.summary()["overhead"]);
    let compared = scratch.trace(&["diff", "-f", "csv", "out.trace", "whole.trace"]);
    assert!(text(&compared.stderr).contains("out.trace shed some of these"), "{compared:?}");
    let rows = text(&compared.stdout);
    assert!(rows.contains(",blocking,read") && !rows.contains(",count,"), "{rows}");
}

#[test]
fn a_window_dates_what_was_shed_by_its_own_clock() {
    let scratch = Scratch::new();
    let flags = ["--max-overhead", "1%", "--delay", "2", "-d", "0.2"];
    let recording =
        scratch.record(&[&flags[..], &[&scratch.build("load.c", &[]), "pipes", "1000000000"]].concat());
    assert_eq!(recording.summary()["overhead"]["shed_at_ns"]["switches"], 0);
}

#[test]
fn a_killed_recorders_trace_says_what_was_shed_and_gives_no_stale_cost() {
    let scratch = Scratch::new();
    let script = format!("{} pipes 400000; read line", scratch.build("load.c", &[]));
    let mut recorder = scratch.start_recording(&["--max-overhead", "1%", "sh", "-c", &script]);
    let stats = || text(&scratch.trace(&["stats", "-r", "summary", "-f", "json", "out.trace"]).stdout);
    eventually(|| stats().contains("shed_at_ns.switches"));
    recorder.kill().and_then(|()| recorder.wait()).unwrap();
    let overhead = scratch.open("out.trace").summary()["overhead"].take();
    assert!(
        overhead["shed_at_ns"]["switches"].is_u64() && overhead["recorder_cpu_ns"].is_null(),
        "{overhead}"
    );
}

#[test]
fn what_is_shed_is_not_lost() {
    let scratch = Scratch::new();
    let flags =
        ["--max-overhead", "1%", "--strict", "--when-full", "wait", "-s", "none", "--cpuctxsw", "none"];
    let recording =
        scratch.record(&[&flags[..], &[&scratch.build("load.c", &[]), "pipes", "200000"]].concat());
    let summary = recording.summary();
    assert!(summary["overhead"]["shed_at_ns"]["osrt"].is_u64() && summary["lost"] == 0, "{summary}");
}

#[test]
fn samples_still_add_up_to_the_cpu_time_when_their_rate_is_lowered() {
    for scratch in [Scratch::new(), Scratch::new().unprivileged()] {
        // The later programs start after the change.
        let script = format!("for i in 1 2 3 4 5 6; do {} burn; done", scratch.build("stacks.c", &[]));
        let recording =
            scratch.record(&["--max-overhead", "2%", "--sampling-frequency", "10000", "sh", "-c", &script]);
        assert!(recording.stderr.contains("sampled at 1000 Hz and not 10000"), "{}", recording.stderr);
        let weights: Vec<_> =
            recording.samples().iter().map(|sample| sample.args["weight_ns"].as_u64().unwrap()).collect();
        assert_eq!((weights[0] / 10_000 >= 9, weights[weights.len() - 1] / weights[0]), (true, 10));
        let (sampled, used) = (
            weights.iter().sum::<u64>() as f64,
            recording.summary()["overhead"]["program_cpu_ns"].as_f64().unwrap(),
        );
        assert!((0.7..1.3).contains(&(sampled / used)), "{sampled} of {used}");
    }
}

#[test]
fn a_limit_that_is_kept_sheds_nothing_and_one_without_its_sign_is_refused() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&["--max-overhead", "50%"], &[&scratch.build("busy.c", &[])]);
    assert_eq!(recording.summary()["overhead"]["shed_at_ns"], serde_json::json!({}));
    let refused = scratch.try_record(&["--max-overhead", "0.03", "true"]);
    assert!(refused.status == Some(125) && refused.stderr.contains("such as 3%"), "{}", refused.stderr);
}
