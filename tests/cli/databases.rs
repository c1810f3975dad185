//! The SQLite and Parquet exports, read back by sqlite3 and DuckDB, and imports of Nsight's schema.

use crate::support::*;
use serde_json::{Value, json};

fn count(events: &[Event], kind: &str, source: &str) -> Value {
    let durations = || {
        events
            .iter()
            .filter(|event| event.kind == kind && event.source == source)
            .map(|event| event.end - event.start)
    };
    assert!(durations().count() > 0, "no {source} {kind}");
    json!([[durations().count(), durations().sum::<u64>()]])
}

fn assert_round_trip(scratch: &Scratch, recording: &Recording, reports: &[&str]) {
    succeed(scratch.command(TRACE).args(["import", "db", "-o", "again"]));
    let again = scratch.open("again.trace");
    for report in reports {
        assert!(
            !recording.report(report).is_empty() && recording.report(report) == again.report(report),
            "{report}"
        );
    }
}

#[test]
fn both_have_every_event_of_an_opencl_program_and_sqlite_imports_again() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&python(), &program("pyopencl_steps.py")]);
    let events = recording.events();
    recording.export(&["--format", "sqlite", "-o", "db"]);
    recording.export(&["--format", "parquet", "-o", "tables"]);
    for (kind, source, table) in [
        ("range", "nvtx", "NVTX_EVENTS WHERE eventType IN (59, 60)"),
        ("call", "opencl", "OPENCL_API"),
        ("call", "osrt", "OSRT_API"),
        ("gpu", "opencl", "OPENCL_WORKLOAD"),
    ] {
        let sql = format!("SELECT count(*), sum(end - start) FROM {table}");
        let parquet = format!(
            "SELECT count(*), sum(duration_ns) FROM 'tables/{kind}.parquet' WHERE source = '{source}'"
        );
        assert_eq!(
            [scratch.query("db", &[&sql]), scratch.query("duckdb", &[&parquet])].concat(),
            vec![count(&events, kind, source); 2]
        );
    }
    let all = "SELECT count(source) FROM read_parquet('tables/*.parquet', union_by_name = true)";
    assert_eq!(scratch.query("duckdb", &[all])[0], json!([[events.len()]]));
    assert_round_trip(
        &scratch,
        &recording,
        &["nvtx_sum", "osrt_sum", "gpu_sum", "kern_exec_sum", "nvtx_gpu_proj_sum", "cpu_sum"],
    );

    let middle = events[events.len() / 2].end;
    recording.export(&["--format", "parquet", "-o", "tables/", "-f", "--from", &format!("{middle}ns")]);
    assert_eq!(
        scratch.query("duckdb", &[all])[0],
        json!([[events.iter().filter(|event| event.end >= middle).count()]])
    );
}

#[test]
fn cuda_is_in_nsights_own_tables() {
    let scratch = Scratch::new();
    let recording = scratch.record(&["--cupti", "lib", &cuda::build(&scratch, 13), "all"]);
    recording.export(&["--format", "sqlite", "-o", "db"]);
    let rows = scratch.query("db", &[
        "SELECT value, count(*), sum(k.end - k.start), gridX FROM CUPTI_ACTIVITY_KIND_KERNEL k JOIN StringIds ON id = shortName
         JOIN CUPTI_ACTIVITY_KIND_RUNTIME r USING (correlationId) WHERE globalTid >> 24 = globalPid >> 24 GROUP BY 1 ORDER BY 2 DESC LIMIT 1",
        "SELECT copyKind, srcKind, dstKind, bytes FROM CUPTI_ACTIVITY_KIND_MEMCPY ORDER BY 1",
    ]);
    assert_eq!(
        rows,
        [
            json!([["scale", 100, 100_000, 80]]),
            json!([[1, 0, 2, 4_000_000], [2, 2, 1, 500], [10, 2, 2, 600]])
        ]
    );
    assert_round_trip(
        &scratch,
        &recording,
        &["cuda_api_sum", "cuda_gpu_trace", "cuda_kern_exec_sum", "nvtx_gpu_proj_sum"],
    );
}

#[test]
fn an_older_export_with_few_columns_and_rows_in_any_order_is_imported() {
    let scratch = Scratch::new();
    let thread = (1_i64 << 48) + (7 << 24) + 8;
    scratch.query("old.sqlite", &[
        "CREATE TABLE StringIds (id, value)",
        "INSERT INTO StringIds VALUES (1, 'k'), (2, 'cudaLaunchKernel_v7000'), (3, '=registered')",
        "CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, shortName, globalPid, correlationId)",
        &format!("INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (900, 950, 1, {0}, 6), (500, 600, 1, {0}, 5), (NULL, 3, 1, 0, 0)", thread - 8),
        "CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, nameId, globalTid, correlationId)",
        &format!("INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (410, 420, 2, {thread}, 5)"),
        "CREATE TABLE CUBLAS_EVENTS AS SELECT 1 start, 2 end",
        "CREATE TABLE NVTX_EVENTS (start, end, eventType, text, textId, globalTid, domainId)",
        &format!(
            "INSERT INTO NVTX_EVENTS VALUES (405, 430, 59, NULL, 3, {thread}, 0), (400, NULL, 59, 'unended', NULL, {thread}, 0),
             (440, 450, 60, 'a', NULL, {thread}, 2), (440, NULL, 75, 'named', NULL, {thread}, 2)"
        ),
    ]);
    succeed(scratch.command(TRACE).args(["import", "old.sqlite"]));
    let imported = scratch.open("old.trace");
    assert!(imported.stats(&[]).contains("1 of CUPTI_ACTIVITY_KIND_KERNEL, 1 of CUBLAS_EVENTS"));
    assert_eq!(imported.ranges(), counts(&[("=registered", 1), ("named:a", 1)]));
    assert_eq!(imported.column("cuda_gpu_kern_sum", "Name", "Total Time (ns)"), counts(&[("k", 150)]));
    assert_eq!(
        imported.column("cuda_kern_exec_sum", "API Name", "QMax (ns)"),
        counts(&[("cudaLaunchKernel", 80)])
    );
    assert_eq!(
        (imported.warnings(), &imported.summary()["duration_ns"]),
        (vec!["not-imported".into()], &json!(550))
    );
    assert!(
        only(&imported.events(), "unended").open
            && imported.stats(&["-r", "nvtx_sum", "-f", "csv"]).contains(",'=registered")
    );
}

#[test]
fn what_is_no_export_is_refused_by_name_and_nothing_is_replaced_or_left_behind() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("ranges.c", &[]), "plain", "100000"]);
    scratch.query("shop.db", &["CREATE TABLE orders (id)"]);
    recording.export(&["--format", "sqlite", "-o", "db"]);
    std::fs::write(scratch.path("cut.sqlite"), &std::fs::read(scratch.path("db")).unwrap()[..100_000])
        .unwrap();
    std::os::unix::fs::symlink("/proc/self/fd/1", scratch.path("stdout")).unwrap();
    let listing = || succeed(scratch.command("ls").args(["-lA", "--full-time"]));
    let before = listing();
    for (command, expected) in [
        ("import shop.db", "shop.db: it is not an Nsight Systems export"),
        ("import out.trace -o other", "not an SQLite database"),
        ("import cut.sqlite", "export it again"),
        ("import db -o out", "--force-overwrite"),
        ("export out.trace --format jsonl -f -o stdout", "not a regular file"),
        ("merge out.trace -f -o out", "the input itself"),
        ("export out.trace --format sqlite", "with -o"),
        ("export out.trace --format sqlite -o db", "--force-overwrite"),
        ("export out.trace --format parquet -f -o .", "not the folder of an earlier export"),
    ] {
        let refused = scratch.trace(&command.split(' ').collect::<Vec<_>>());
        assert!(
            refused.status.code() == Some(2) && text(&refused.stderr).contains(expected),
            "{command}: {}",
            text(&refused.stderr)
        );
    }
    for format in ["sqlite", "parquet", "perfetto"] {
        let script = "trap '' XFSZ; ulimit -f 8; exec $0 export out.trace --format $1 -o full";
        assert_eq!(
            scratch.command("sh").args(["-c", script, TRACE, format]).output().unwrap().status.code(),
            Some(2)
        );
    }
    assert_eq!(listing(), before);
}

#[test]
fn markers_and_polls_are_no_events_graphics_work_is_gpu_time_and_diagnostics_are_kept() {
    let scratch = Scratch::new();
    let thread = (1_i64 << 48) + (7 << 24) + 8;
    scratch.query("gl.sqlite", &[
        "CREATE TABLE StringIds (id, value)",
        "INSERT INTO StringIds VALUES (1, 'glFinish'), (2, 'shadows'), (3, 'read'), (4, 'cudaEventQuery_v3020'), (5, 'marker')",
        &format!("CREATE TABLE OPENGL_API AS SELECT 100 start, 110 end, 1 nameId, {thread} globalTid, 9 correlationId"),
        &format!("CREATE TABLE OPENGL_WORKLOAD AS SELECT 120 start, 150 end, 1 nameId, {thread} globalTid, 3 contextId, 9 correlationId"),
        "CREATE TABLE KHR_DEBUG_EVENTS (start, end, eventClass, textId, globalTid)",
        &format!("INSERT INTO KHR_DEBUG_EVENTS VALUES (90, 115, 62, 2, {thread}), (120, 160, 63, 2, {thread})"),
        "CREATE TABLE OSRT_API (start, end, eventClass, nameId, globalTid)",
        &format!("INSERT INTO OSRT_API VALUES (10, 10, 31, 5, {thread}), (20, 30, 27, 3, {thread}), (300, 300, 32, 5, {thread})"),
        &format!("CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT 200 start, 210 end, 4 nameId, {thread} globalTid, 1 correlationId"),
        &format!(
            "CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION AS SELECT 201 start, 209 end, 1 syncType, {} globalPid, 1 correlationId",
            thread - 8
        ),
        "CREATE TABLE PROFILER_OVERHEAD AS SELECT 1 start, 2 end",
        "CREATE TABLE DIAGNOSTIC_EVENT (timestamp, severity, text)",
        "INSERT INTO DIAGNOSTIC_EVENT VALUES (1, 1, 'Profiling has started.'), (2, 2, 'Not all events were collected.')",
    ]);
    succeed(scratch.command(TRACE).args(["import", "gl.sqlite"]));
    let imported = scratch.open("gl.trace");
    let events = imported.events();
    let seen: Vec<_> = events.iter().map(|event| (&*event.kind, &*event.name, event.pid)).collect();
    let expected = [
        ("call", "read"),
        ("call", "glFinish"),
        ("range", "shadows"),
        ("gpu", "glFinish"),
        ("gpu", "shadows"),
        ("call", "cudaEventQuery"),
    ];
    assert_eq!(seen, expected.map(|(kind, name)| (kind, name, 7)));
    assert_eq!(json!([events[3].tid, events[3].args["queue"]]), json!([8, 3]));
    let summary = imported.summary();
    assert_eq!(imported.warnings(), ["imported-warning"]);
    assert!(summary["warnings"].to_string().contains("Not all events were collected."));
    assert_eq!(summary["recordings"][0]["diagnostic.1"], "Profiling has started.");
}
