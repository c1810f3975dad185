//! Parallel jobs: a trace for each rank, their combined reports, and one timeline for all of them.

use crate::support::*;
use serde_json::{Value, json};

#[test]
fn an_mpi_job_gives_a_file_for_each_rank_one_report_and_one_timeline() {
    let scratch = Scratch::new();
    let program = mpi::build(&scratch);
    succeed(mpi::run(&scratch).args([TRACE, "record", "-o", "r%q{OMPI_COMM_WORLD_RANK}", &program, "1"]));
    let report = |files: &[&str], name| -> Vec<Value> {
        serde_json::from_str(&succeed(
            scratch.command(TRACE).args(["stats", "-f", "json", "-r", name]).args(files),
        ))
        .unwrap()
    };
    let both = ["r0.trace", "r1.trace"];
    assert_eq!(report(&both, "nvtx_sum")[0]["Instances"], 20);
    let merging = scratch.trace(&["merge", both[0], both[1], "-o", "out"]);
    assert!(
        merging.status.success() && text(&merging.stderr).contains("line up exactly"),
        "{}",
        text(&merging.stderr)
    );
    for name in ["nvtx_sum", "osrt_sum", "cpu_sum", "cpu_line_sum"] {
        assert_eq!(report(&both, name), report(&["out.trace"], name));
    }
    for files in [&both[..], &["out.trace"], &[both, both].concat()] {
        let ranks = report(files, "rank_sum");
        let verdicts: Vec<_> = ranks
            .iter()
            .map(|rank| json!([rank["Rank"], rank["Straggler"], rank["Slowest Range"]]))
            .collect();
        assert_eq!(verdicts, [json!([1, true, "load"]), json!([0, false, null])], "{ranks:?}");
    }
    // Each barrier holds a rank's next range back until the other's last one has ended.
    let ranges = scratch.open("out.trace").events_of("nvtx");
    let first: Vec<_> = ranges.iter().filter(|range| range.pid == ranges[0].pid).collect();
    let second: Vec<_> = ranges.iter().filter(|range| range.pid != ranges[0].pid).collect();
    assert!(
        (1..10)
            .all(|step| first[step].start > second[step - 1].end && second[step].start > first[step - 1].end)
    );

    for rank in ["r0", "r1"] {
        succeed(scratch.command(TRACE).args([
            "export",
            &format!("{rank}.trace"),
            "--format",
            "parquet",
            "-o",
            &format!("{rank}.parquet"),
        ]));
    }
    check_the_documented_query(&scratch);
}

/// Runs the queries of `docs/clusters.md` on both engines, each with the views that the page defines for it.
fn check_the_documented_query(scratch: &Scratch) {
    let page = std::fs::read_to_string(repository("docs/clusters.md")).unwrap();
    let queries = page.split("```sql").skip(1).map(|rest| rest.split("```").next().unwrap());
    let code = |start: &str| page.split(['`', '\n']).find(|code| code.starts_with(start)).unwrap();
    let expected = [("range", json!(["load", 1, 10])), ("collective", json!(["MPI_Barrier", 0, 10]))];
    for (query, (table, first)) in queries.zip(expected) {
        let view = |start| code(start).replace("range", table);
        let duckdb = &scratch.query("duckdb", &[&view("CREATE VIEW ranges"), query])[1];
        assert_eq!(json!([duckdb[0][0], duckdb[0][1], duckdb[0][3]]), first);
        let mut spark = scratch.command(python());
        spark.args([&program("query_spark.py"), &view("spark.read"), query]).env("PYSPARK_PYTHON", python());
        assert_eq!(&succeed(&mut spark).parse::<Value>().unwrap(), duckdb);
    }
}

#[test]
fn a_launcher_under_the_recorder_gives_its_children_their_own_ranks() {
    let scratch = Scratch::new();
    let recording = scratch.record(&["sh", "-c", "RANK=0 sleep 0.2 & RANK=7 sleep 1.5 & wait"]);
    let ranks = recording.report("rank_sum");
    assert_eq!((ranks.len(), &ranks[0]["Rank"], &ranks[0]["Straggler"]), (2, &json!(7), &json!(true)));
}

#[test]
fn machines_line_up_by_utc_with_their_doubt_stated_and_equal_pids_stay_apart() {
    use trace_format::*;
    let scratch = Scratch::new();
    for (host, utc_ns, error) in [("a", 9_000, "1000"), ("b", 9_500, "2000"), ("c", 9_000, "unknown")] {
        let file = std::fs::File::create(scratch.path(host)).unwrap();
        let mut writer = Writer::new(FileSink::new(file, Compression::Zstd).unwrap());
        let catalog = &mut writer.catalog;
        [("boot", host), ("host", host), ("utc_error_ns", error)]
            .into_iter()
            .for_each(|(key, value)| catalog.add_fact(key, value));
        catalog.add_anchor(Anchor { at: Nanos(0), monotonic_ns: 77, utc_ns });
        let (name, source) = (catalog.text(host), catalog.text("nvtx"));
        let process = catalog.add_process(Process { pid: 1, host: name, ..Process::default() });
        let track = catalog.add_track(Track { process, source, kind: Kind::RANGE, ..Track::default() });
        let label = catalog.label(host, "", Class::PUSH_POP, &[]);
        writer.span(track, label, Nanos(10), Nanos(20), false, &[]);
        writer.finish(Nanos(30)).close().unwrap();
    }
    assert!(text(&scratch.trace(&["merge", "a", "c"]).stderr).contains("such as c"));
    assert!(text(&scratch.trace(&["merge", "a", "b", "-o", "out"]).stderr).contains("within 3.00 µs"));
    let merged = scratch.open("out.trace");
    assert_eq!(merged.events().iter().map(|event| event.start).collect::<Vec<_>>(), [10, 510]);
    merged.export(&["--format", "sqlite", "-o", "db"]);
    assert_eq!(scratch.query("db", &["SELECT count(DISTINCT globalTid) FROM NVTX_EVENTS"])[0], json!([[2]]));
}

#[test]
fn the_viewer_folds_a_jobs_files_with_the_slow_rank_first_and_links_their_barriers() {
    let scratch = Scratch::new();
    mpi::Mpi::Open.record(&scratch, 4, &[&mpi::build(&scratch), "2"]);
    for files in [&["r0.trace", "r1.trace", "r2.trace", "r3.trace"][..], &["out.trace"]] {
        viewer::Viewer::start_with(&scratch, files).drive("ranks");
    }
}
