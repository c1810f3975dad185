//! The command line's contract: files, formats, statuses and messages.

use crate::support::*;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use trace_format::*;

#[track_caller]
fn assert_refused(scratch: &Scratch, args: &[&str], status: i32, words: &str) {
    let output = scratch.trace(args);
    assert!(
        output.status.code() == Some(status)
            && output.stdout.is_empty()
            && text(&output.stderr).contains(words),
        "{output:?}"
    );
}

#[test]
fn a_recording_that_cannot_start_says_why_and_harms_nothing() {
    let scratch = Scratch::new();
    fs::write(scratch.path("kept.trace"), "precious").unwrap();
    fs::write(scratch.path("run-me"), "#!/bin/sh\r\necho hello\r\n").unwrap();
    assert_refused(&scratch, &["record", "-f", "-o", "kept", "no-such-program"], 127, "not on PATH");
    assert_refused(&scratch, &["record", "run-me"], 127, "write ./run-me");
    assert_refused(&scratch, &["record", "./run-me"], 126, "chmod +x");
    succeed(scratch.command("sh").args(["-c", "cp run-me windows && chmod +x windows"]));
    assert_refused(&scratch, &["record", "./windows"], 126, "carriage return");
    assert_refused(&scratch, &["record", "-o", "kept.trace", "echo", "ran"], 125, "add --force-overwrite");
    assert_refused(
        &scratch,
        &["record", "-f", "false", "-o", "kept", "echo", "ran"],
        125,
        "add --force-overwrite",
    );
    assert_refused(&scratch, &["record", "-o", "missing/out", "echo", "ran"], 125, "folder does not exist");
    assert_refused(
        &scratch,
        &["record", "-o", "%q{UNSET_HERE}", "echo", "ran"],
        125,
        "UNSET_HERE is not set",
    );
    assert_refused(&scratch, &["record", "-t", "nvtx,opncl", "echo", "ran"], 125, "'opencl'");
    assert_refused(&scratch, &["record", "--buffer-size", "1K", "echo", "ran"], 125, "from 64K");
    assert_eq!(fs::read_to_string(scratch.path("kept.trace")).unwrap(), "precious");
    assert_eq!(
        fs::read_dir(scratch.path("")).unwrap().flatten().filter(|entry| entry.path().is_file()).count(),
        3
    );
}

#[test]
fn traces_get_the_names_asked_for() {
    let scratch = Scratch::new().with("RANK", "3");
    for args in [
        &["record", "true"][..],
        &["record", "-f", "true"],
        &["record", "-f", "true", "-o", "r%q{RANK}%%", "true"],
    ] {
        assert!(scratch.trace(args).status.success());
    }
    for name in ["report1.trace", "report2.trace", "r3%.trace"] {
        assert_eq!(scratch.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    let recording = scratch.record(&["--stats", "--meta", "run=7", "echo", "--stats"]);
    assert!(recording.stdout.starts_with("--stats\nout.trace: echo --stats\n"));
    assert_eq!(recording.summary()["recordings"][0]["meta.run"], "7");
}

#[test]
fn an_unreadable_input_gets_one_message_and_exits_2() {
    let scratch = Scratch::new();
    let newer = b"\x89TRACE\r\n\x02\0\0\0";
    let files = [
        ("empty", vec![]),
        ("text", b"not a trace".to_vec()),
        ("newer", [&newer[..], &crc32fast::hash(newer).to_le_bytes()].concat()),
    ];
    files.into_iter().for_each(|(name, bytes)| fs::write(scratch.path(name), bytes).unwrap());
    for (file, words) in [
        ("empty", "is empty"),
        ("text", "not a trace"),
        ("newer", "install a newer"),
        ("gone", "No such file"),
        (".", "not a regular"),
    ] {
        assert_refused(&scratch, &["stats", file], 2, words);
        assert_refused(&scratch, &["export", file, "--format", "jsonl"], 2, &format!("cannot read {file}"));
    }
    write_known_trace(&scratch);
    assert_refused(&scratch, &["stats", "out.trace", "-r", "nvtxsum"], 2, "'nvtx_sum'");
    assert_refused(&scratch, &["stats", "out.trace", "--from", "2", "--to", "1"], 2, "later than");
    assert_refused(
        &scratch,
        &["export", "out.trace", "--format", "jsonl", "-o", "text"],
        2,
        "add --force-overwrite",
    );
    assert_refused(
        &scratch,
        &["export", "out.trace", "--format", "jsonl", "-f", "-o", "out.trace"],
        2,
        "the input itself",
    );
}

/// Ranges of 100, 200 and 600 ns called "a", one of 100 ns called "b", and one that never ends.
fn write_known_trace(scratch: &Scratch) {
    let mut writer = Writer::new(
        FileSink::new(fs::File::create(scratch.path("out.trace")).unwrap(), Compression::Zstd).unwrap(),
    );
    let source = writer.catalog.text("nvtx");
    let track = writer.catalog.add_track(Track { kind: Kind::RANGE, source, ..Track::default() });
    let [a, b, whole] = ["a", "b", "whole"].map(|name| writer.catalog.label(name, "", Class::PUSH_POP, &[]));
    writer.begin(track, whole, Nanos(0), &[]);
    for (label, start, end) in [(a, 1000, 1100), (a, 2000, 2200), (b, 3000, 3100), (a, 4000, 4600)] {
        writer.span(track, label, Nanos(start), Nanos(end), false, &[]);
        writer.flush(Nanos(end));
    }
    writer.finish(Nanos(5000)).close().unwrap();
}

#[test]
fn a_report_has_the_same_figures_in_every_format() {
    let scratch = Scratch::new();
    write_known_trace(&scratch);
    let stats = |args: &[&str]| {
        succeed(scratch.command(TRACE).args(["stats", "out.trace", "-r", "nvtx_sum"]).args(args))
    };
    let csv = "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Style,Range\n\
               90.0,900,3,300.0,200.0,100,600,264.575,PushPop,a\n10.0,100,1,100.0,100.0,100,100,0.0,PushPop,b\n";
    assert_eq!((stats(&["-f", "csv"]), stats(&["-f", "tsv"])), (csv.into(), csv.replace(',', "\t")));
    let rows: Value = serde_json::from_str(&stats(&["-f", "json"])).unwrap();
    assert_eq!(json!([rows[0]["StdDev (ns)"], rows[1]["Range"]]), json!([264.575, "b"]));
    let table = stats(&[]);
    assert!(
        table.contains("90.0      900 ns          3  300 ns  200 ns  100 ns  600 ns  265 ns  PushPop  a\n"),
        "{table}"
    );
    assert!(table.contains("1 still open at the end: whole"));
    let refused = scratch.trace(&["stats", "out.trace", "--frame-budget", "16"]);
    assert!(refused.status.code() == Some(2) && text(&refused.stderr).contains("write 16ms"));
    assert!(
        text(&scratch.trace(&["stats", "out.trace", "-o", "base"]).stderr)
            .contains("1 still open at the end: whole")
    );
    assert!(stats(&["-f", "csv", "--from", "2.1us", "--to", "3000ns"]).contains("66.667,200,1,"));
    assert!(stats(&["-f", "csv", "out.trace"]).contains("90.0,1800,6,"));
    let both: Value = serde_json::from_str(&stats(&["-f", "json", "-r", "summary,cpu_sum"])).unwrap();
    assert_eq!(
        json!([both["summary"]["events"], both["summary"]["open"], both["cpu_sum"]]),
        json!([{"nvtx": 5}, 1, []])
    );
}

#[test]
fn totals_are_exact_with_few_names_or_many() {
    for names in [3, 200, 700] {
        let scratch = Scratch::new();
        let mut writer = Writer::new(
            FileSink::new(fs::File::create(scratch.path("out.trace")).unwrap(), Compression::Zstd).unwrap(),
        );
        let source = writer.catalog.text("nvtx");
        let track = writer.catalog.add_track(Track { kind: Kind::RANGE, source, ..Track::default() });
        let mut totals = std::collections::BTreeMap::<String, u64>::new();
        for number in 0..30_000 {
            let (name, length) = ((number * 11 % names).to_string(), number % 997);
            let label = writer.catalog.label(&name, "", Class::PUSH_POP, &[]);
            writer.span(track, label, Nanos(1000 * number), Nanos(1000 * number + length), false, &[]);
            *totals.entry(name).or_default() += length;
        }
        writer.finish(Nanos(30_000_000)).close().unwrap();
        assert_eq!(scratch.open("out.trace").column("nvtx_sum", "Range", "Total Time (ns)"), totals);
    }
}

#[test]
fn a_payloads_fields_do_not_replace_a_ranges_own() {
    let scratch = Scratch::new();
    let mut writer = Writer::new(
        FileSink::new(fs::File::create(scratch.path("out.trace")).unwrap(), Compression::Zstd).unwrap(),
    );
    let track = writer.catalog.add_track(Track { kind: Kind::RANGE, ..Track::default() });
    let args =
        ["domain", "style"].map(|key| Arg::new(writer.catalog.text(key), trace_format::Value::Signed(-1)));
    let label = writer.catalog.label("a", "mesh", Class::PUSH_POP, &[]);
    writer.span(track, label, Nanos(1), Nanos(2), false, &args);
    writer.finish(Nanos(3)).close().unwrap();
    assert_eq!(
        scratch.open("out.trace").events()[0].args,
        json!({"domain": "mesh", "style": "PushPop", "payload.domain": -1, "payload.style": -1})
    );
}

#[test]
fn a_cut_or_damaged_trace_is_read_with_a_warning() {
    let scratch = Scratch::new();
    write_known_trace(&scratch);
    let whole = fs::read(scratch.path("out.trace")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 4;
    for (bytes, code) in [(&whole[..whole.len() / 2], "warning[truncated]"), (&flipped, "warning[damaged]")] {
        fs::write(scratch.path("out.trace"), bytes).unwrap();
        for args in
            [&["stats", "out.trace", "-r", "nvtx_sum"][..], &["export", "out.trace", "--format", "jsonl"]]
        {
            let output = scratch.trace(args);
            assert!(
                output.status.success()
                    && text(&output.stdout).contains("PushPop")
                    && text(&output.stderr).contains(code),
                "{output:?}"
            );
        }
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let scratch = Scratch::new();
    write_known_trace(&scratch);
    for args in [
        &["export", "out.trace", "--format", "jsonl"][..],
        &["stats", "out.trace"],
        &["stats", "out.trace", "-r", "summary", "-f", "csv"],
    ] {
        let output = scratch.command(TRACE).args(args).stdout(std::io::pipe().unwrap().1).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn progress_goes_in_the_title_of_a_terminal_and_nowhere_else() {
    let scratch = Scratch::new().with("TERM", "xterm");
    let shown =
        succeed(scratch.command("script").args(["-qec", &format!("{TRACE} record sleep 1.5"), "/dev/null"]));
    assert!(shown.contains("\x1b[22;2t\x1b]2;trace: ") && shown.contains("\x1b[23;2t"), "{shown:?}");
    assert!(!scratch.record(&["sleep", "0.7"]).stderr.contains('\x1b'));
}

#[test]
fn a_reader_written_from_the_specification_agrees() {
    let scratch = Scratch::new();
    let ranges = scratch.build("ranges.c", &[]);
    let [plain_bytes, compressed_bytes] = ["none", "zstd"].map(|codec| {
        let recording =
            scratch.record(&["--compress", codec, "--cpuctxsw", "none", &ranges, "mixed", "30000"]);
        let mut expected: Vec<_> = recording
            .events()
            .iter()
            .map(|event| format!("{} {} {}", event.name, event.start, event.end))
            .collect();
        let output =
            succeed(scratch.command(python()).args([&program("read_by_specification.py"), "out.trace"]));
        let mut found: Vec<_> = output.lines().collect();
        expected.sort();
        found.sort();
        assert!(found.len() >= 120_000 && found == expected, "{codec}");
        scratch.path("out.trace").metadata().unwrap().len()
    });
    assert!(compressed_bytes < plain_bytes * 3 / 4, "{compressed_bytes} of {plain_bytes}");
}

#[test]
fn completions_and_manual_pages_know_every_command() {
    let scratch = Scratch::new();
    let script = "source <($0 completions bash); COMP_WORDS=(trace record --keep); COMP_CWORD=2; _trace trace --keep record; echo $COMPREPLY";
    assert_eq!(succeed(scratch.command("bash").args(["-c", script, TRACE])), "--keep-last\n");
    succeed(scratch.command(TRACE).args(["manuals", "."]));
    assert!(std::fs::read_to_string(scratch.path("trace-diff.1")).unwrap().contains(r"fail\-over"));
}
