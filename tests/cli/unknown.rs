//! Every command passes over, or carries, what a later version may write, and never takes it for something that it knows.

use crate::invented::*;
use crate::support::viewer::Viewer;
use crate::support::*;
use serde_json::{Value, json};
use trace_format::{Arg, ArgType, Class, Entity, Kind, Merge, Nanos, Order, ThreadId, Trace, Window};

const KIND: Kind = Kind(40);
const CLASS: Class = Class(99);

/// The offset, the kind and the padded length of each frame.
fn frames(bytes: &[u8]) -> Vec<(usize, u8, usize)> {
    let (mut at, mut frames) = (16, Vec::new());
    while at < bytes.len() {
        let stored = u32::from_le_bytes(*bytes[at + 20..].first_chunk().unwrap()) as usize;
        frames.push((at, bytes[at + 8], 64 + stored.next_multiple_of(16)));
        at += 64 + stored.next_multiple_of(16);
    }
    frames
}

fn fix_checksums(frame: &mut [u8]) {
    let payload = crc32fast::hash(&frame[64..]);
    frame[28..32].copy_from_slice(&payload.to_le_bytes());
    let header = crc32fast::hash(&frame[..60]);
    frame[60..64].copy_from_slice(&header.to_le_bytes());
}

/// Changes the `nth` attributes frame from the end of a plain file, and keeps the file and its index sound.
fn edit_attributes_frame(bytes: &mut [u8], nth: usize, edit: impl FnOnce(&mut [u8])) {
    let all = frames(bytes);
    let &(at, _, length) = all.iter().filter(|frame| frame.1 == 6).nth_back(nth).unwrap();
    let old_header = bytes[at..at + 64].to_vec();
    edit(&mut bytes[at..at + length]);
    fix_checksums(&mut bytes[at..at + length]);
    let copy = (at + length..bytes.len()).find(|&start| bytes[start..].starts_with(&old_header)).unwrap();
    bytes.copy_within(at..at + 64, copy);
    let &(index, _, length) = all.iter().rfind(|frame| frame.0 < copy).unwrap();
    fix_checksums(&mut bytes[index..index + length]);
}

/// The invented trace, with a thread that runs for 110 ms and is blocked for 50.
fn known_part() -> Invented {
    let mut trace = Invented::with_kernels_of(20 * MS);
    let states = trace.track(Kind::SWITCH, "cpu", "", trace.worker);
    trace.span(states, "running", Class::RUNNING, [0, 100 * MS], &[]);
    trace.span(states, "blocked", Class::BLOCKED, [500 * MS, 550 * MS], &[]);
    trace.span(states, "running", Class::RUNNING, [550 * MS, 560 * MS], &[]);
    trace
}

/// Writes `known.trace`, and `out.trace`, which also has one of everything that is unknown.
fn write_both(scratch: &Scratch) -> [Recording<'_>; 2] {
    std::fs::write(scratch.path("known.trace"), known_part().into_bytes()).unwrap();
    let mut trace = known_part();
    let future = trace.track(KIND, "acme", "", trace.main);
    trace.span(future, "of an unknown kind", Class::PLAIN, [0, 900 * MS], &[]);
    let states = trace.track(Kind::SWITCH, "cpu", "", trace.worker);
    trace.span(states, "frozen", CLASS, [100 * MS, 500 * MS], &[]);
    // It covers the gap between the third kernel and the fourth.
    let queue = trace.track(Kind::GPU, "acme", "", ThreadId::NONE);
    trace.span(queue, "mystery", CLASS, [223 * MS, 303 * MS], &[]);
    // These have keys that mean something, and bits that would pass for a size or for the id of a string.
    let [bytes, value] = ["bytes", "value"].map(|key| Arg {
        bits: 5,
        key: trace.writer.catalog.text(key),
        kind: ArgType(200),
        item: 0,
    });
    trace.span(queue, "copy", Class::COPY, [4 * MS, 5 * MS], &[bytes]);
    let counter = trace.track(Kind::COUNTER, "sensors", "opaque", trace.main);
    trace.span(counter, "opaque", Class::PLAIN, [0, MS], &[value]);
    trace.writer.catalog.add_warning("from-the-future", "something new happened", trace.process);
    trace.writer.catalog.add_fact("future_fact", "yes");
    trace.attribute(Entity::Device(trace.device), "flux", "high");
    // Each of these ends up alone in a frame, which is then made unknown.
    for key in ["in an unknown table", "in an unknown frame"] {
        trace.writer.flush(Nanos(1000 * MS));
        trace.attribute(Entity::Process(trace.process), key, "x");
    }
    let mut bytes = trace.into_bytes();
    edit_attributes_frame(&mut bytes, 1, |frame| {
        // The one entry is just before the root, which is 8 bytes. Its table is 12 bytes into its 16.
        let stored = u32::from_le_bytes(*frame[20..].first_chunk().unwrap()) as usize;
        frame[64 + stored - 8 - 4] = 77;
    });
    edit_attributes_frame(&mut bytes, 0, |frame| frame[8] = 99);
    std::fs::write(scratch.path("out.trace"), bytes).unwrap();
    [scratch.open("known.trace"), scratch.open("out.trace")]
}

#[test]
fn the_reader_skips_an_unknown_frame_and_table_without_calling_them_damage() {
    let scratch = Scratch::new();
    write_both(&scratch);
    let trace = Trace::open(scratch.path("out.trace")).unwrap();
    assert!(
        trace.damage().is_empty() && !trace.is_truncated() && trace.catalog().has_unknown_attribute_tables()
    );
    assert_eq!(trace.unknown_frames(), 1);
    let (process, _) = trace.catalog().processes().next().unwrap();
    assert_eq!(trace.catalog().attributes(Entity::Process(process)).len(), 1);
}

#[test]
fn reports_count_an_unknown_class_as_neither_blocked_time_nor_compute() {
    let scratch = Scratch::new();
    let [known, unknown] = write_both(&scratch);
    let [before, after] =
        [&known, &unknown].map(|recording| recording.stats(&["-f", "json"]).parse::<Value>().unwrap());
    let with_new_rows = ["summary", "gpu_sum", "gpu_mem_time_sum", "gpu_trace"];
    for (name, rows) in after.as_object().unwrap() {
        assert!(
            with_new_rows.contains(&name.trim_start_matches("acme_")) || *rows == before[name],
            "{name}: {rows}"
        );
    }
    assert_eq!(after["thread_sum"][0]["Blocked (ns)"], 50 * MS);
    assert_eq!(unknown.column("gpu_sum", "Category", "Instances")["ACME_UNKNOWN"], 1);
    assert!(after["gpu_trace"].as_array().unwrap().iter().all(|row| row["Bytes (MB)"].is_null()));
    let summary = &after["summary"];
    assert_eq!(
        json!([summary["complete"], summary["events"]["acme"], summary["lost"]]),
        json!([true, 20, 0])
    );
    let device = &summary["devices"][0];
    assert_eq!(
        json!([device["compute_ns"], device["busy_ns"], device["attributes"]["flux"]]),
        json!([200 * MS, 200 * MS, "high"])
    );
    assert!(unknown.stats(&[]).contains("warning[from-the-future]: something new happened"));
}

#[test]
fn analyze_calls_unknown_work_neither_busy_nor_idle_and_diff_does_not_call_it_a_kernel() {
    let scratch = Scratch::new();
    write_both(&scratch);
    let run = |args: &[&str]| succeed(scratch.command(TRACE).args(args));
    let idle = |file| {
        run(&["analyze", file, "-f", "json"]).parse::<Value>().unwrap()[0]["cost_ns"].as_u64().unwrap()
    };
    assert_eq!([idle("known.trace"), idle("out.trace")], [8 * 60 * MS, 7 * 60 * MS]);
    let overview = run(&["analyze", "out.trace"]);
    assert!(
        overview.contains("not counting 80.0 ms") && overview.contains("of an unknown class"),
        "{overview}"
    );

    let changes: Value = run(&["diff", "known.trace", "out.trace", "-f", "json"]).parse().unwrap();
    let changed = changes.as_array().unwrap().iter().filter(|row| row["Change"] != "noise");
    let changed: Value = changed.map(|row| json!([row["Kind"], row["Name"]])).collect();
    assert_eq!(changed, json!([["gpu", "mystery"], ["gpu", "copy"]]));
}

#[test]
fn exports_skip_an_unknown_kind_and_argument_and_mark_an_unknown_class() {
    let scratch = Scratch::new();
    let [known, unknown] = write_both(&scratch);
    let events = unknown.events();
    assert_eq!(events.len(), known.events().len() + 4);
    assert_eq!(only(&events, "mystery").args["work"], "unknown");
    assert!(only(&events, "copy").args["bytes"].is_null() && only(&events, "opaque").args == json!({}));

    for format in ["perfetto", "chrome", "sqlite", "parquet"] {
        unknown.export(&["--format", format, "-o", format]);
    }
    let readings = json!(POWER.map(|reading| [reading]));
    for format in ["perfetto", "chrome"] {
        let found = scratch.query_perfetto(
            format,
            &[
                "SELECT name FROM stats WHERE severity != 'info' AND value > 0",
                "SELECT name FROM slice WHERE name IN ('of an unknown kind', 'mystery', 'frozen') ORDER BY 1",
                "SELECT value FROM counter ORDER BY ts",
            ],
        );
        assert_eq!(Value::from(found), json!([[], [["frozen"], ["mystery"]], readings]), "{format}");
    }
    let found = scratch.query(
        "sqlite",
        &["SELECT value FROM COUNTERS ORDER BY start", "SELECT count(bytes) FROM OTHER_API_WORKLOAD"],
    );
    assert_eq!(Value::from(found), json!([readings, [[0]]]));
    let found = scratch.query(
        "duckdb",
        &["SELECT count(source), count(bytes), count(value), count(float_value) \
             FROM read_parquet('parquet/*.parquet', union_by_name = true)"],
    );
    assert_eq!(found[0], json!([[events.len(), 0, 0, POWER.len()]]));
    for format in ["folded", "flamegraph"] {
        let flags = ["--format", format, "--blocked"];
        assert_eq!(unknown.export(&flags), known.export(&flags));
    }

    succeed(scratch.command(TRACE).args(["import", "sqlite", "-o", "again"]));
    let again = scratch.open("again.trace");
    assert_eq!(again.report("gpu_sum"), unknown.report("gpu_sum"));
    assert_eq!(again.report("thread_sum")[0]["Running (ns)"], 110 * MS);
    assert_eq!(
        json!([
            again.report("thread_sum")[0]["Blocked (ns)"],
            again.report("thread_sum")[0]["Preempted (ns)"]
        ]),
        json!([0, 0])
    );
}

#[test]
fn work_of_an_unknown_class_stays_out_of_nsights_table_of_kernels() {
    let (scratch, mut trace) = (Scratch::new(), Invented::empty());
    let queue = trace.track(Kind::GPU, "cuda", "", ThreadId::NONE);
    trace.span(queue, "kernel", Class::KERNEL, [0, 10], &[]);
    trace.span(queue, "mystery", CLASS, [20, 30], &[]);
    std::fs::write(scratch.path("out.trace"), trace.into_bytes()).unwrap();
    scratch.open("out.trace").export(&["--format", "sqlite", "-o", "db"]);
    let found = scratch.query(
        "db",
        &["SELECT start FROM CUPTI_ACTIVITY_KIND_KERNEL", "SELECT start, classCode FROM OTHER_API_WORKLOAD"],
    );
    assert_eq!(Value::from(found), json!([[[0]], [[20, CLASS.0]]]));
}

#[test]
fn merge_carries_what_it_can_and_says_what_it_cannot() {
    let scratch = Scratch::new();
    let [_, unknown] = write_both(&scratch);
    let merging = scratch.trace(&["merge", "out.trace"]);
    let said = "warning[not-merged]: in out.trace: the merge left out 1 frame(s) of an unknown kind, \
                and 2 argument(s) of an unknown type, and the attributes of an unknown table";
    assert!(merging.status.success() && text(&merging.stderr).contains(said), "{merging:?}");
    let merged = scratch.open("merged.trace");
    assert_eq!(merged.warnings(), ["from-the-future", "not-merged"]);
    assert_eq!(merged.summary()["devices"], unknown.summary()["devices"]);
    assert_eq!(merged.summary()["recordings"][0]["future_fact"], "yes");

    let trace = Trace::open(scratch.path("merged.trace")).unwrap();
    let (mut events, mut codes) =
        (Merge::new(&trace, Order::Start, Window::ALL, |_| true, |_| true), Vec::new());
    while let Some((segment, event)) = events.next_event() {
        assert!(segment.args(&event).iter().all(|arg| arg.kind.is_known()));
        codes.push((trace.catalog()[segment.track].kind, trace.catalog()[event.label].class));
    }
    codes.retain(|(kind, class)| !kind.is_known() || !class.is_known());
    assert_eq!(codes, [(KIND, Class::PLAIN), (Kind::SWITCH, CLASS), (Kind::GPU, CLASS)]);
}

#[test]
fn the_viewers_routes_leave_out_an_unknown_kind_and_give_an_unknown_class_no_meaning() {
    let scratch = Scratch::new();
    write_both(&scratch);
    let viewer = Viewer::start(&scratch);
    let ask = |route, fields: Value| viewer.ask(route, &fields).parse::<Value>().unwrap();
    let outline = ask("outline", json!({}));
    assert_eq!(outline["warnings"][0]["code"], "from-the-future");
    let rows = outline["groups"][0]["rows"].as_array().unwrap();
    let strips: Vec<_> = rows.iter().flat_map(|row| row["strips"].as_array().unwrap()).collect();
    assert!(strips.iter().all(|strip| strip["kind"] != "unknown"));

    // Each block is six numbers, of which the fifth is its amount.
    let amounts = |name: &str| {
        let id = &strips.iter().find(|strip| strip["name"] == name).unwrap()["id"];
        let tile = ask("tile", json!({"strips": [id], "from": 0, "to": 1000 * MS, "pixels": 1000}));
        let numbers = tile["strips"][id.to_string()]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|lane| lane.as_array().unwrap());
        numbers.skip(4).step_by(6).map(|amount| amount.as_f64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(amounts("state"), [100e6, 0.0, 0.0, 10e6]);
    assert_eq!((amounts("GPU 0 power"), amounts("opaque")), (POWER.to_vec(), Vec::new()));
    // The overview has 600 stretches, and the unknown work covers those from 134 to 181.
    assert_eq!(ask("overview", json!({}))["gpu"][160], 0.0);

    assert_eq!(ask("search", json!({"text": "unknown kind", "at": 0}))["count"], 0);
    let copy = &ask("search", json!({"text": "copy", "at": 0}))["place"];
    let detail = ask(
        "event",
        json!({"strip": copy["strip"], "label": copy["label"], "from": copy["start"], "to": copy["end"]}),
    );
    assert!(detail["args"]["bytes"].is_null() && detail["attributes"]["device flux"] == "high", "{detail}");
    let whole = json!({"from": 0, "to": 1000 * MS, "blocked": true});
    assert_eq!(ask("flame", whole.clone())["total"], 900 * MS);
    let reports = ask("reports", whole);
    let threads = reports.as_array().unwrap().iter().find(|report| report["name"] == "thread_sum").unwrap();
    assert_eq!(threads["rows"][0][4], "50.0 ms");
    assert_eq!(ask("findings", json!({}))["findings"][0]["cost_ns"], 7 * 60 * MS);
}
