//! Inputs in the forms that people have them in: compressed, piped, read-only, or of the wrong type.

use crate::support::*;
use std::process::Output;
use trace_format::*;

const ROW: &str = "100.0,600,3,";
const REPORT: &str = "-r nvtx_sum -f csv";

/// Writes `a.trace` and `a.sqlite`, which have three ranges of 200 ns, a second apart from 155 s.
fn with_files(scratch: Scratch) -> Scratch {
    let file = std::fs::File::create(scratch.path("a.trace")).unwrap();
    let mut writer = Writer::new(FileSink::new(file, Compression::None).unwrap());
    writer.catalog.add_anchor(Anchor { at: Nanos(0), monotonic_ns: 1, utc_ns: 1 });
    let [name, source] = ["app", "nvtx"].map(|text| writer.catalog.text(text));
    let process = writer.catalog.add_process(Process { pid: 7, name, ..Process::default() });
    let thread = writer.catalog.add_thread(Thread { process, tid: 7, name });
    let track =
        writer.catalog.add_track(Track { process, thread, kind: Kind::RANGE, source, ..Track::default() });
    let label = writer.catalog.label("step", "", Class::PUSH_POP, &[]);
    for start in [155, 156, 157].map(|seconds| seconds * 1_000_000_000) {
        writer.span(track, label, Nanos(start), Nanos(start + 200), false, &[]);
    }
    writer.finish(Nanos(157_000_000_200)).close().unwrap();
    assert_prints(&scratch, "trace export a.trace --format sqlite -o a.sqlite", "");
    scratch
}

/// Runs a script, and checks that it leaves no temporary copy behind.
fn shell(scratch: &Scratch, script: &str) -> Output {
    let binary = if scratch.path("trace").exists() { scratch.path("trace") } else { TRACE.into() };
    let script =
        format!("set -e; mkdir -p tmp; export TMPDIR=$PWD/tmp; trace() {{ \"$0\" \"$@\"; }}; {script}");
    let output = scratch.command("bash").args(["-c", &script]).arg(binary).output().unwrap();
    assert_eq!(std::fs::read_dir(scratch.path("tmp")).unwrap().count(), 0, "{script}");
    output
}

/// Gives what it said on stderr.
#[track_caller]
fn assert_prints(scratch: &Scratch, script: &str, words: &str) -> String {
    let output = shell(scratch, script);
    assert!(output.status.success() && text(&output.stdout).contains(words), "{script}: {output:?}");
    text(&output.stderr)
}

#[track_caller]
fn assert_refused(scratch: &Scratch, script: &str, status: i32, words: &str) {
    let output = shell(scratch, script);
    assert!(
        output.status.code() == Some(status) && text(&output.stderr).contains(words),
        "{script}: {output:?}"
    );
}

#[test]
fn compressed_and_piped_inputs_read_as_the_plain_file_does() {
    let scratch = with_files(Scratch::new());
    assert_prints(&scratch, "gzip -k a.trace; gzip <a.sqlite >b.sqlite.gz", "");
    let plain = std::fs::read(scratch.path("a.trace")).unwrap();
    std::fs::write(scratch.path("unnamed"), zstd::encode_all(&plain[..], 0).unwrap()).unwrap();
    for script in [
        "trace stats a.trace.gz",
        "trace stats unnamed",
        "trace stats <(cat a.trace)",
        "trace stats - <a.trace",
        "gzip <unnamed | trace stats /dev/stdin",
        "(head -c 100 a.trace | gzip; tail -c +101 a.trace | gzip) | trace stats -",
        "trace merge a.trace.gz; trace stats merged.trace",
        "trace import b.sqlite.gz; trace stats b.trace",
        "trace import <(cat a.sqlite); trace stats imported.trace",
        "trace import - -o c <b.sqlite.gz; trace stats c.trace",
    ] {
        assert_prints(&scratch, &format!("{script} {REPORT}"), ROW);
    }
    assert_prints(&scratch, "trace diff a.trace.gz <(cat unnamed) -f csv --fail-over 1", "step");
    assert_prints(&scratch, "trace stats a.trace.gz -r nvtx_sum -o .; cat a_nvtx_sum.csv", ROW);
    let said = assert_prints(&scratch, &format!("head -c -20 a.trace.gz | trace stats - {REPORT}"), ROW);
    assert!(said.contains("warning[truncated]"), "{said}");
    assert_refused(&scratch, "head -c -20 b.sqlite.gz | trace import - -o cut", 2, "cut short");
    assert_refused(&scratch, "TMPDIR=gone trace stats a.trace.gz", 2, "set TMPDIR");
}

#[test]
fn another_type_of_file_is_refused_for_what_it_is() {
    let scratch = with_files(Scratch::new());
    for (make, words) in [
        (r"printf '\xfd7zXZ\0\0'", "`xz -d`"),
        ("printf BZh91AY", "`bzip2 -d`"),
        (r"printf 'PK\3\4'", "`unzip`"),
        ("tar -cz a.trace", "`tar -xf`"),
        ("echo NVIDIA Tegra Profiler Report", "`nsys export"),
        ("echo '{}' | gzip", "but JSON"),
        (r"printf '\x1f\x8b and then nonsense'", "cannot be decompressed"),
        ("true", "is empty"),
    ] {
        assert_prints(&scratch, &format!("{make} >file"), "");
        for command in ["stats", "import", "merge a.trace", "diff a.trace", "view --no-open", "analyze"] {
            assert_refused(&scratch, &format!("trace {command} file"), 2, words);
        }
    }
    assert_refused(&scratch, "gzip <a.sqlite | trace stats -", 2, "`trace import`");
    assert_refused(&scratch, "trace import a.trace -o b", 2, "a trace already");
    assert_refused(&scratch, "yes | trace stats -", 2, "not a trace");
}

#[test]
fn a_database_in_wal_mode_is_imported_from_a_read_only_folder() {
    let scratch = with_files(Scratch::new().unprivileged());
    // The second copy is made while the database is open, so its last change is only in the log.
    let change = "import os, shutil, sqlite3
os.mkdir('logged'); os.mkdir('clean #1?')
db = sqlite3.connect('a.sqlite', isolation_level=None); db.execute('PRAGMA journal_mode = WAL')
shutil.copy('a.sqlite', 'clean #1?')
db.execute('UPDATE NVTX_EVENTS SET end = end + 100')
shutil.copy('a.sqlite', 'logged'); shutil.copy('a.sqlite-wal', 'logged')";
    succeed(std::process::Command::new(python()).current_dir(scratch.path("")).args(["-c", change]));
    let chmod = |mode| {
        succeed(std::process::Command::new("chmod").current_dir(scratch.path("")).args([
            "-R",
            mode,
            "logged",
            "clean #1?",
        ]))
    };
    chmod("a+rX,a-w");
    for (folder, row) in [("clean #1?", ROW), ("logged", "100.0,900,3,")] {
        assert_prints(
            &scratch,
            &format!("trace import '{folder}/a.sqlite' -f -o b; trace stats b.trace {REPORT}"),
            row,
        );
    }
    chmod("u+w");
}

#[test]
fn lists_may_have_spaces_and_empty_items() {
    let scratch = with_files(Scratch::new());
    assert_prints(&scratch, "trace stats a.trace -r ' nvtx_sum, ,' --pid ',7 , 7' --tid '7,, 7' -f csv", ROW);
    assert_refused(&scratch, "trace stats a.trace --pid ' ,'", 2, "--pid is empty");
    assert_refused(&scratch, "trace record -t '' true", 125, "--trace is empty");
    assert_refused(&scratch, "trace record -t osrt, nvtx true", 125, "quote the list");

    let variables = ["-e", ",A=1, B=x,,y, z,,C=3,", "-e", "D=,"];
    let echo = ["sh", "-c", "echo \"$A|$B|$C|$D\""];
    let recording = scratch.record(&[&["-t", "osrt, NVTX,,"][..], &variables, &echo].concat());
    assert_eq!(recording.stdout, "1|x,,y, z|3|,\n");
    let summary = recording.summary();
    let mut apis: Vec<_> = summary["recordings"][0]["apis"].as_str().unwrap().split(',').collect();
    apis.sort_unstable();
    assert_eq!(apis, ["nvtx", "osrt"]);
}

#[test]
fn a_window_with_no_events_says_where_they_are() {
    let scratch = with_files(Scratch::new());
    assert_prints(&scratch, "trace import a.sqlite -o b", "");
    for command in ["stats", "analyze", "export --format jsonl"] {
        for window in ["--from 0 --to 0.5", "--from 155.2 --to 155.8", "--from 200"] {
            let said = assert_prints(&scratch, &format!("trace {command} b.trace {window}"), "");
            assert!(
                said.contains("warning[no-events]") && said.contains("from 155 s to 157.0000002 s"),
                "{said}"
            );
        }
    }
    let said =
        assert_prints(&scratch, &format!("trace stats b.trace --from 155 --to 155.5 {REPORT}"), ",200,1,");
    assert_eq!(said, "");
}
