//! `--top`, `--sort`, `--name` and `--within`, the default output, and `trace query`.

use crate::support::*;
use serde_json::{Value, json};
use trace_format::*;

const MS: u64 = 1_000_000;

/// A hundred steps of 1 to 100 ms, a second apart. Each runs `solve`, launches a kernel and has a `load`. So does the time
/// after it, with `idle` and another kernel.
fn write_trace(scratch: &Scratch) -> Recording<'_> {
    let file = std::fs::File::create(scratch.path("out.trace")).unwrap();
    let mut writer = Writer::new(FileSink::new(file, Compression::Zstd).unwrap());
    let catalog = &mut writer.catalog;
    let process = catalog.add_process(Process { pid: 7, ..Process::default() });
    let thread = catalog.add_thread(Thread { process, tid: 7, ..Thread::default() });
    let kinds = [(Kind::RANGE, "nvtx"), (Kind::SAMPLE, "cpu"), (Kind::SWITCH, "cpu"), (Kind::GPU, "cuda")];
    let [ranges, samples, states, queue] = kinds.map(|(kind, source)| {
        let source = catalog.text(source);
        catalog.add_track(Track { process, thread, kind, source, ..Track::default() })
    });
    let mut stack_of = |path: &str| {
        path.split(' ').fold(StackId::NONE, |caller, name| {
            let symbols = vec![Symbol { function: catalog.text(name), ..Symbol::default() }];
            let location =
                catalog.add_location(Location { address: name.len() as u64, symbols, ..Location::default() });
            catalog.stack(caller, location)
        })
    };
    let stacks = ["_start run_all one_step solve", "_start run_all idle"].map(&mut stack_of);
    let [step, load] = ["step", "=load('x')"].map(|name| catalog.label(name, "", Class::PUSH_POP, &[]));
    let kernels = ["inner", "outer"].map(|name| catalog.label(name, "", Class::KERNEL, &[]));
    let [plain, running] =
        [Class::PLAIN, Class::RUNNING].map(|class| catalog.label("running", "", class, &[]));
    for number in 0..100 {
        let at = |microseconds: u64| Nanos(1000 * MS * number + 1000 * microseconds);
        for (side, from) in [(0, 100), (1, 500_000)] {
            writer.span(ranges, load, at(from), at(from + 100), false, &[]);
            writer.instant(samples, plain, at(from), &[Arg::stack(stacks[side])]);
            let launch = Launch::new(thread, plain, at(from), at(from + 1));
            writer.span(
                queue,
                kernels[side],
                at(from + 200_000),
                at(from + 201_000),
                false,
                &launch.args(at(from + 200_000)),
            );
            if side == 0 {
                writer.span(ranges, step, at(0), at(1000 * (number + 1)), false, &[]);
            }
        }
        writer.span(states, running, at(0), at(1_000_000), false, &[]);
    }
    writer.finish(Nanos(100_000 * MS)).close().unwrap();
    scratch.open("out.trace")
}

/// Two columns of one report.
fn cells(recording: &Recording, flags: &str, columns: [&str; 2]) -> Value {
    let flags: Vec<_> = ["-f", "json", "-r"].into_iter().chain(flags.split(' ')).collect();
    let rows: Vec<Value> = serde_json::from_str(&recording.stats(&flags)).unwrap();
    rows.iter().map(|row| json!(columns.map(|column| &row[column]))).collect()
}

#[track_caller]
fn assert_refused(scratch: &Scratch, args: &[&str], words: &str) {
    let output = scratch.trace(args);
    assert!(
        output.status.code() == Some(2) && text(&output.stderr).contains(words),
        "{}",
        text(&output.stderr)
    );
    assert_eq!(text(&output.stdout), "");
}

#[test]
fn rows_are_filtered_then_sorted_then_cut() {
    let scratch = Scratch::new();
    let recording = write_trace(&scratch);
    let ranges = |flags: &str| cells(&recording, flags, ["Range", "Instances"]);
    let (step, load) = (json!(["step", 100]), json!(["=load('x')", 200]));
    assert_eq!(ranges("nvtx_sum --top 1"), json!([step]));
    assert_eq!(ranges("nvtx_sum --sort instances --top 1"), json!([load]));
    assert_eq!(ranges("nvtx_sum --sort total_time:asc"), json!([load, step]));
    assert_eq!(ranges("range_sum --sort Range"), json!([load, step]));
    assert_eq!(ranges("nvtx_sum --name (?i)LOAD --top 1"), json!([load]));
    assert_eq!(ranges("nvtx_sum --name PushPop"), json!([]));
    let percentiles = |columns| cells(&recording, "range_sum --top 1", columns);
    assert_eq!(percentiles(["P50 (ns)", "Max (ns)"]), json!([[50.5e6, 100 * MS]]));
    let [p90, p99] =
        [0, 1].map(|place| percentiles(["P90 (ns)", "P99 (ns)"])[0][place].as_f64().unwrap() / 1e6);
    assert!((90.0..=91.0).contains(&p90) && (99.0..=100.0).contains(&p99), "{p90} {p99}");
    for (flags, words) in [
        (["--sort", "speed"], "the columns are: Time (%)"),
        (["--name", "load("], "unclosed group"),
        (["--top", "0"], "from 1 up"),
        (["--within", "stop"], "no range called 'stop'"),
        (["--rank", "3"], "no process of rank 3"),
    ] {
        assert_refused(&scratch, &[&["stats", "out.trace", "-r", "nvtx_sum"][..], &flags].concat(), words);
    }
}

#[test]
fn within_keeps_what_a_range_held_and_the_work_that_it_launched() {
    let scratch = Scratch::new();
    let recording = write_trace(&scratch);
    let within = |report: &str, columns| cells(&recording, &format!("{report} --within step"), columns);
    assert_eq!(within("cpu_sum --top 1", ["Function", "Self (%)"]), json!([["solve", 100.0]]));
    assert_eq!(within("gpu_kern_sum", ["Name", "Instances"]), json!([["inner", 100]]));
    assert_eq!(within("nvtx_sum", ["Range", "Instances"]), json!([["step", 100], ["=load('x')", 100]]));
    assert_eq!(within("thread_sum", ["TID", "Running (ns)"]), json!([[7, 5050 * MS]]));
}

#[test]
fn the_default_output_is_short_and_people_get_folded_trees() {
    let scratch = Scratch::new();
    let recording = write_trace(&scratch);
    let (default, all) = (recording.stats(&[]), recording.stats(&["-r", "all"]));
    assert!(
        default.lines().count() < 60 && default.contains("(gpu_sum)") && !default.contains("(thread_sum)"),
        "{default}"
    );
    assert!(
        default.contains("thread_sum")
            && ["(thread_sum)", "(range_sum)", "(critical_path)"].iter().all(|name| all.contains(name))
    );
    assert!(recording.stats(&["-f", "csv"]).contains("# thread_sum"));
    let tree = recording.stats(&["-r", "cpu_top_down"]);
    assert!(tree.contains("_start > run_all") && tree.contains(" one_step > solve"), "{tree}");
    assert_eq!(recording.report("cpu_top_down").len(), 5);
    let matching = cells(&recording, "cpu_bottom_up --name ^idle --top 2", ["Function", "Total (%)"]);
    assert_eq!(matching, json!([["idle", 50.0], ["run_all", 50.0]]));
}

#[test]
fn a_query_has_the_rows_and_columns_of_the_parquet_export() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("planted.c", &["-lOpenCL"]), "running"]);
    recording.export(&["--format", "parquet", "-o", "tables"]);
    for table in ["range", "call", "gpu", "sample", "switch", "counter", "process"] {
        let sql = format!("SELECT * FROM {table} ORDER BY start_ns, end_ns, name, pid LIMIT 300");
        let ours: Vec<Value> = serde_json::from_str(&succeed(scratch.command(TRACE).args([
            "query",
            "out.trace",
            &sql,
            "-f",
            "json",
        ])))
        .unwrap();
        let theirs =
            scratch.query("duckdb", &[&sql.replace(table, &format!("'tables/{table}.parquet'"))]).remove(0);
        let plain =
            |value: &Value| value.as_bool().map_or(value.clone(), |flag| u8::from(flag).into()).to_string();
        let mut ours: Vec<Vec<_>> =
            ours.iter().map(|row| row.as_object().unwrap().values().map(plain).collect()).collect();
        let mut theirs: Vec<Vec<_>> = theirs
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row.as_array().unwrap().iter().map(plain).collect())
            .collect();
        ours.sort();
        theirs.sort();
        assert!(!ours.is_empty() && ours == theirs, "{table}");
    }
}

#[test]
fn a_query_adds_files_up_keeps_text_as_text_and_only_reads() {
    let scratch = Scratch::new();
    write_trace(&scratch);
    let query = |args: &[&str]| succeed(scratch.command(TRACE).args(["query", "out.trace"]).args(args));
    let counts = "SELECT name, count(*) AS n, -min(duration_ns) AS n FROM range GROUP BY 1 ORDER BY 1;";
    assert_eq!(
        query(&["out.trace", counts, "-f", "csv"]),
        "name,n,n_2\n'=load('x'),400,-100000\nstep,200,-1000000\n"
    );
    assert_eq!(
        query(&["SELECT count(*) AS n FROM gpu JOIN process USING (pid)", "--within", "step", "-f", "tsv"]),
        "n\n100\n"
    );
    assert!(query(&["SELECT char(27) || '[2J' AS \"\x1b\""]).chars().all(|letter| letter != '\x1b'));
    for (sql, words) in [
        ("SELECT * FROM ranges", "the tables are: range, mark"),
        ("SELECT length FROM range", "the columns of range are: host"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("DELETE FROM range RETURNING name", "only reads"),
        ("ATTACH 'new.db' AS other", "only reads"),
        ("SELECT abs(-9223372036854775807 - 1)", "overflow"),
        ("", "SQL is empty"),
        ("out.trace", "the SQL itself last"),
    ] {
        assert_refused(&scratch, &["query", "out.trace", sql], words);
    }
    assert!(!scratch.path("new.db").exists());
}

#[test]
fn the_manuals_queries_give_rows() {
    let scratch = Scratch::new();
    scratch.record(&[&scratch.build("planted.c", &["-lOpenCL"]), "running"]);
    let page = std::fs::read_to_string(repository("docs/query.md")).unwrap();
    for sql in page.split("```sql\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
        assert!(
            succeed(scratch.command(TRACE).args(["query", "out.trace", "-f", "csv", sql])).lines().count()
                > 1,
            "{sql}"
        );
    }
}
