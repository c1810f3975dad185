//! Every command works on APIs that it has never heard of, from the descriptions in the file.

use crate::invented::*;
use crate::support::viewer::Viewer;
use crate::support::*;
use serde_json::{Value, json};
use trace_format::{Class, Kind, Launch, Nanos, Shed, ThreadId};
use trace_vocabulary::{ApiKind, Description, ReportNames};

fn write<'a>(scratch: &'a Scratch, name: &str, trace: Invented) -> Recording<'a> {
    std::fs::write(scratch.path(name), trace.into_bytes()).unwrap();
    scratch.open(name)
}

fn usual(scratch: &Scratch) -> Recording<'_> {
    write(scratch, "out.trace", Invented::with_kernels_of(20 * MS))
}

fn json_of(scratch: &Scratch, args: &[&str]) -> Value {
    succeed(scratch.command(TRACE).args(args).args(["-f", "json"])).parse().unwrap()
}

#[test]
fn each_has_reports_under_names_that_only_the_file_knows() {
    let scratch = Scratch::new();
    let recording = usual(&scratch);
    let totals = |report, key| recording.column(report, key, "Total Time (ns)");
    assert_eq!(
        totals("tags_sum", "Range"),
        counts(&[("job", 1000 * MS), ("solver:prepare", 620 * MS), ("solver:step", 950 * MS)])
    );
    assert_eq!(totals("waits_api_sum", "Name"), counts(&[("grab", 300 * MS), ("nap", 600 * MS)]));
    assert_eq!(
        totals("comms_api_sum", "Name"),
        counts(&[("comms_send", 10 * MS), ("grab_message", 60 * MS)])
    );
    assert_eq!(totals("acme_api_sum", "Name"), counts(&[("acmeLaunch", 10 * MS)]));
    assert_eq!(totals("acme_sum", "Range"), counts(&[("submit", 20 * MS)]));
    for report in ["gpu_kern_sum", "acme_gpu_kern_sum"] {
        assert_eq!(totals(report, "Name"), counts(&[("advance", 200 * MS)]));
    }
    for report in ["tags_gpu_proj_sum", "acme_tags_gpu_proj_sum"] {
        assert_eq!(
            recording.column(report, "Range", "Total Proj Time (ns)"),
            counts(&[("solver:step", 200 * MS)])
        );
    }
    assert!(recording.report("nvtx_sum").is_empty() && recording.report("cuda_gpu_kern_sum").is_empty());

    let overview = recording.stats(&["-r", "all"]);
    for heading in
        ["Tags ranges (tags_sum)", "Acme zones, in CPU time (acme_sum)", "Comms calls (comms_api_sum)"]
    {
        assert!(overview.contains(heading), "{overview}");
    }
    assert!(!overview.contains("acme_gpu_kern_sum"), "a table that repeats another is left out: {overview}");
    let summary = recording.summary();
    assert_eq!(
        summary["events"],
        json!({"acme": 20, "comms": 20, "counters": 3, "gpu": 10, "tags": 22, "waits": 20})
    );
    assert_eq!(
        summary["devices"][0]["attributes"],
        json!({"pci_address": "0000:3b:00.0", "compute_units": 12})
    );
    assert_eq!(summary["processes"][0]["attributes"], json!({"container": "job-1"}));
    let refused = scratch.trace(&["stats", "out.trace", "-r", "tag_sum"]);
    assert!(refused.status.code() == Some(2) && text(&refused.stderr).contains("did you mean 'tags_sum'?"));
}

#[test]
fn a_files_names_cannot_take_a_built_in_report_or_leave_the_output_folder() {
    let (scratch, mut trace) = (Scratch::new(), Invented::empty());
    for (name, ranges) in [("thread", ""), ("odd", "/../x\"")] {
        let reports = ReportNames { ranges, ..Description::DEFAULT.reports };
        let api = Description {
            name,
            title: "\x1b[2J",
            kind: ApiKind::Annotations,
            reports,
            ..Description::DEFAULT
        };
        trace.writer.catalog.describe_api(&api);
        let track = trace.track(Kind::RANGE, name, "", trace.main);
        trace.span(track, name, Class::PUSH_POP, [0, 5], &[]);
    }
    let recording = write(&scratch, "out.trace", trace);
    assert!(recording.report("thread_sum").is_empty() && !recording.stats(&[]).contains('\x1b'));
    assert_eq!(recording.column("thread_sum_2", "Range", "Instances"), counts(&[("thread", 1)]));
    recording.stats(&["-o", "base"]);
    assert!(scratch.path("base_____x_.csv").is_file());
}

#[test]
fn a_source_with_no_description_gets_reports_from_its_tracks() {
    let (scratch, mut trace) = (Scratch::new(), Invented::empty());
    for (kind, source, class) in
        [(Kind::RANGE, "labels", Class::PUSH_POP), (Kind::CALL, "solver", Class::PLAIN)]
    {
        let track = trace.track(kind, source, "", trace.main);
        trace.span(track, "work", class, [0, 5], &[]);
    }
    let recording = write(&scratch, "out.trace", trace);
    assert_eq!(recording.column("labels_sum", "Range", "Instances"), counts(&[("work", 1)]));
    assert_eq!(recording.column("solver_api_sum", "Name", "Num Calls"), counts(&[("work", 1)]));
}

#[test]
fn shedding_is_noted_by_the_kind_of_api() {
    let (scratch, mut trace) = (Scratch::new(), Invented::with_kernels_of(20 * MS));
    Shed::Ranges.store(Nanos(500 * MS), &mut trace.writer.catalog);
    let recording = write(&scratch, "out.trace", trace);
    let is_noted = |report| recording.stats(&["-r", report]).contains("complete only up to 500 ms");
    assert_eq!(["tags_sum", "acme_sum", "waits_api_sum"].map(is_noted), [true, false, false]);
}

#[test]
fn findings_use_their_roles_and_their_titles() {
    let scratch = Scratch::new();
    usual(&scratch);
    let findings = json_of(&scratch, &["analyze", "out.trace"]);
    let causes: Vec<_> =
        findings.as_array().unwrap().iter().map(|finding| finding["cause"].as_str().unwrap()).collect();
    assert_eq!(
        causes[0],
        "GPU 0 was idle while main (tid 7) was blocked in nap, called from load_batch (app.py)"
    );
    assert!(
        findings[0]["evidence"].to_string().contains("inside the Tags range solver:prepare 100%"),
        "{findings:#}"
    );
    assert!(findings[0]["advice"].as_str().unwrap().starts_with("take the sleep out"));
    let locks: Vec<_> = causes.into_iter().filter(|cause| cause.starts_with("threads waited")).collect();
    assert_eq!(locks, ["threads waited for each other in grab, called from update (app.py)"]);
    let notes = succeed(scratch.command(TRACE).args(["analyze", "out.trace"]));
    assert!(!notes.contains("no blocking calls") && !notes.contains("no GPU API"), "{notes}");
}

#[test]
fn advice_is_in_the_apis_own_words() {
    let advice = |class, length_ns: u64, gap_ns: u64| {
        let (scratch, mut trace) = (Scratch::new(), Invented::empty());
        trace.writer.catalog.describe_api(&ACME);
        let calls = trace.track(Kind::CALL, "acme", "", trace.main);
        let queue = trace.track(Kind::GPU, "acme", "", ThreadId::NONE);
        let copy = [("direction", "Host-to-Device"), ("source_memory", "Pageable")].map(|(key, text)| {
            let value = trace.text(text);
            trace.arg(key, value)
        });
        for start in (1..1000).map(|step| step * (length_ns + gap_ns)) {
            let call = trace.span(calls, "acmeLaunch", Class::PLAIN, [start - gap_ns, start], &[]);
            let launch =
                Launch::new(trace.main, call, Nanos(start - gap_ns), Nanos(start)).args(Nanos(start));
            trace.span(queue, "work", class, [start, start + length_ns], &[&launch[..], &copy].concat());
        }
        write(&scratch, "out.trace", trace);
        json_of(&scratch, &["analyze", "out.trace"])[0]["advice"].as_str().unwrap().to_owned()
    };
    assert!(
        advice(Class::KERNEL, 2_000, 30_000)
            .ends_with("record them once, as an Acme recipe, and replay that")
    );
    assert_eq!(advice(Class::COPY, 900_000, 1_000), "copy from pinned memory (acmePin), asynchronously");
}

#[test]
fn diff_compares_each_kind() {
    let scratch = Scratch::new();
    usual(&scratch);
    write(&scratch, "new.trace", Invented::with_kernels_of(40 * MS));
    let changes = json_of(&scratch, &["diff", "out.trace", "new.trace"]);
    let rows: Vec<_> = changes
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["Kind"], row["Name"], row["Change"]]))
        .collect();
    for expected in [
        ["kernel", "advance", "slower"],
        ["range", "solver:step", "noise"],
        ["blocking", "nap", "noise"],
        ["call", "comms_send", "noise"],
        ["call", "acmeLaunch", "noise"],
    ] {
        assert!(rows.contains(&json!(expected)), "{expected:?} is not in {rows:?}");
    }
}

#[test]
fn sqlite_has_every_event_and_an_import_brings_them_back() {
    let scratch = Scratch::new();
    let recording = usual(&scratch);
    recording.export(&["--format", "sqlite", "-o", "db"]);
    let by_source =
        |table| format!("SELECT value, count(*) FROM {table} JOIN StringIds ON id = sourceId GROUP BY 1");
    let found = scratch.query(
        "db",
        &[
            &by_source("OTHER_API_CALLS"),
            &by_source("OTHER_API_RANGES"),
            &by_source("OTHER_API_WORKLOAD"),
            "SELECT c.value, s.value FROM COUNTERS c JOIN StringIds s ON id = unitId ORDER BY start",
            "SELECT busLocation, smCount FROM TARGET_INFO_GPU",
        ],
    );
    let expected = json!([
        [["acme", 10], ["comms", 20], ["waits", 20]],
        [["acme", 10], ["tags", 22]],
        [["acme", 10]],
        POWER.map(|reading| json!([reading, "W"])),
        [["0000:3b:00.0", 12]],
    ]);
    assert_eq!(Value::from(found), expected);

    succeed(scratch.command(TRACE).args(["import", "db", "-o", "again"]));
    let again = scratch.open("again.trace");
    let events = |recording: &Recording| {
        let events = recording.events().into_iter().filter(|event| event.kind != "counter");
        let mut lines: Vec<_> = events.map(|event| format!("{event:?}")).collect();
        lines.sort();
        lines
    };
    assert_eq!(events(&again), events(&recording));
    for report in ["tags_sum", "acme_kern_exec_sum", "tags_gpu_proj_sum"] {
        assert_eq!(again.stats(&["-r", report]), recording.stats(&["-r", report]));
    }
    assert_eq!(json_of(&scratch, &["analyze", "again.trace"]), json_of(&scratch, &["analyze", "out.trace"]));
    assert_eq!(again.summary()["devices"][0]["attributes"], recording.summary()["devices"][0]["attributes"]);
}

#[test]
fn perfetto_and_chrome_have_their_slices_links_and_float_counter() {
    let scratch = Scratch::new();
    let recording = usual(&scratch);
    for format in ["perfetto", "chrome"] {
        recording.export(&["--format", format, "-o", format]);
        let found = scratch.query_perfetto(
            format,
            &[
                "SELECT name FROM stats WHERE severity != 'info' AND value > 0",
                "SELECT category, count(*) FROM slice GROUP BY 1",
                "SELECT a.name AS a, b.name AS b, b.ts - a.ts AS c, count(*) FROM flow \
             JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in GROUP BY 1, 2, 3",
                "SELECT value FROM counter ORDER BY ts",
            ],
        );
        let expected = json!([
            [],
            [["acme", 30], ["comms", 20], ["tags", 22], ["waits", 20]],
            [["acmeLaunch", "advance", 2 * MS, STEPS], ["comms_send", "grab_message", 2 * MS, STEPS]],
            POWER.map(|reading| [reading]),
        ]);
        assert_eq!(Value::from(found), expected, "{format}");
    }
    let labels = "SELECT string_value FROM args JOIN process USING (arg_set_id) WHERE key LIKE 'chrome.process_label%'";
    let found = scratch.query_perfetto("perfetto", &["SELECT name, unit FROM counter_track", labels]);
    assert_eq!(Value::from(found), json!([[["GPU 0 (Acme One): power", "W"]], [["container=job-1"]]]));
    // Chrome's own viewer shows a process's labels, but Perfetto's importer of this format does not read them.
    assert!(recording.export(&["--format", "chrome"]).contains(r#""args":{"labels":"container=job-1"}"#));
}

#[test]
fn jsonl_parquet_and_folded_stacks_have_them() {
    let scratch = Scratch::new();
    let recording = usual(&scratch);
    let events = recording.events();
    let send = events.iter().find(|event| event.name == "comms_send").unwrap();
    assert_eq!(
        send.args,
        json!({"links": [{"kind": "message", "id": 0, "end": "out", "scope": "process"}], "bytes": 64})
    );
    let readings: Vec<_> =
        recording.events_of("sensors").iter().map(|event| event.args["value"].as_f64().unwrap()).collect();
    assert_eq!(readings, POWER);
    assert!(recording.export(&["--format", "jsonl"]).contains(r#""track":{"unit":"W","scope":"device"}"#));

    recording.export(&["--format", "parquet", "-o", "tables"]);
    let found = scratch.query(
        "duckdb",
        &[
            "SELECT count(source) FROM read_parquet('tables/*.parquet', union_by_name = true)",
            "SELECT value, float_value, unit, device FROM 'tables/counter.parquet' ORDER BY start_ns",
            "SELECT count(*) FROM 'tables/call.parquet' WHERE args LIKE '%message%'",
        ],
    );
    let expected =
        json!([[[events.len()]], POWER.map(|reading| json!([null, reading, "W", 0])), [[2 * STEPS]]]);
    assert_eq!(Value::from(found), expected);
    assert_eq!(
        recording.export(&["--format", "folded", "--blocked"]),
        "app;load_batch (app.py);nap 600000\napp;update (app.py);grab 300000\n"
    );
}

#[test]
fn a_merge_keeps_descriptions_and_attributes_and_does_not_join_the_links_of_two_processes() {
    let scratch = Scratch::new();
    usual(&scratch);
    let mut other = Invented::with_kernels_of(20 * MS);
    other.writer.catalog.update_process(other.process, |process| process.pid = 9);
    write(&scratch, "other.trace", other);
    succeed(scratch.command(TRACE).args(["merge", "out.trace", "other.trace"]));
    let merged = scratch.open("merged.trace");
    assert!(merged.stats(&["-r", "all"]).contains("Acme zones, in CPU time (acme_sum)"));
    assert_eq!(merged.summary()["processes"][1]["attributes"], json!({"container": "job-1"}));
    merged.export(&["--format", "perfetto", "-o", "perfetto"]);
    let arrows = "SELECT count(*) FROM flow JOIN slice ON slice.id = slice_in WHERE category = 'comms'";
    assert_eq!(scratch.query_perfetto("perfetto", &[arrows])[0], json!([[2 * STEPS]]));
}

#[test]
fn the_viewer_names_them_follows_a_link_and_draws_a_float_counter() {
    let scratch = Scratch::new();
    usual(&scratch);
    Viewer::start(&scratch).drive("invented");
}
