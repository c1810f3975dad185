//! `trace import` on the JSON of torch.profiler, and on other Chrome traces.

use crate::support::*;
use serde_json::{Value, json};

/// Imports `json` as `NAME.trace`.
#[track_caller]
fn import<'a>(scratch: &'a Scratch, name: &str, json: &str) -> Recording<'a> {
    let file = format!("{name}.json");
    std::fs::write(scratch.path(&file), json).unwrap();
    let output = scratch.trace(&["import", "-f", &file]);
    assert!(output.status.success(), "{json}: {output:?}");
    let mut imported = scratch.open(&format!("{name}.trace"));
    imported.stderr = text(&output.stderr);
    imported
}

/// A complete event of process 10.
fn span(cat: &str, name: &str, tid: u32, (ts, dur): (u32, u32), args: Value) -> Value {
    json!({"ph": "X", "cat": cat, "name": name, "pid": 10, "tid": tid, "ts": ts, "dur": dur, "args": args})
}

fn times(events: &[Event], name: &str) -> (u64, u64) {
    let event = only(events, name);
    (event.start, event.end)
}

/// As in a real file, the work may come before its launch. No double can hold these times.
const CUDA: &str = r#"{"distributedInfo": {"rank": 3}, "host_name": "node7", "traceEvents": [
{"ph":"X","cat":"kernel","name":"gemm","pid":1,"tid":7,"ts":1700000000000020.003,"dur":5.001,"args":{"device":1,
 "context":1,"stream":7,"correlation":41,"registers per thread":32,"grid":[8,2,1],"block":[128,1,1],"External id":2}},
{"ph":"X","cat":"gpu_user_annotation","name":"step","pid":1,"tid":7,"ts":1700000000000020,"dur":20},
{"ph":"X","cat":"gpu_memcpy","name":"Memcpy HtoD (Pageable -> Device)","pid":1,"tid":7,"ts":1700000000000030,"dur":2,
 "args":{"device":1,"stream":7,"correlation":42,"bytes":4096}},
{"ph":"X","cat":"gpu_memset","name":"Memset (Device)","pid":1,"tid":7,"ts":1700000000000035,"dur":1,
 "args":{"device":1,"stream":7,"correlation":99,"bytes":64}},
{"ph":"X","cat":"cuda_sync","name":"Stream Sync","pid":1,"tid":7,"ts":1700000000000041,"dur":1,
 "args":{"device":1,"stream":7,"correlation":43}},
{"ph":"X","cat":"cuda_driver","name":"cuLaunchKernel","pid":10,"tid":11,"ts":1700000000000010.001,"dur":3,"args":{"correlation":41}},
{"ph":"X","cat":"cuda_runtime","name":"cudaMemcpyAsync","pid":10,"tid":10,"ts":1700000000000015,"dur":3,"args":{"correlation":42}},
{"ph":"X","cat":"cuda_runtime","name":"cudaStreamSynchronize","pid":10,"tid":11,"ts":1700000000000040,"dur":3,"args":{"correlation":43}},
{"ph":"s","cat":"ac2g","name":"ac2g","id":41,"pid":10,"tid":11,"ts":1700000000000010.001},
{"ph":"X","cat":"Trace","name":"PyTorch Profiler (0)","pid":"Spans","tid":"PyTorch Profiler","ts":1700000000000000,"dur":99}
], "deviceProperties": [{"id": 1, "name": "Test GPU", "numSms": 108, "totalGlobalMem": 4096}]}"#;

#[test]
fn gpu_work_keeps_its_nanoseconds_its_launch_and_its_device() {
    let scratch = Scratch::new();
    let imported = import(&scratch, "a", CUDA);
    imported.assert_clean();
    let events = imported.events();
    let kernel = only(&events, "gemm");
    assert_eq!((kernel.start, kernel.end, kernel.pid, kernel.tid), (10_002, 15_003, 10, 11));
    assert_eq!((kernel.correlation, only(&events, "cuLaunchKernel").correlation), (Some(41), Some(41)));
    assert_eq!(
        kernel.args,
        json!({"work": "kernel", "queue": 7, "device": 1, "device_name": "Test GPU", "context": 1, "registers": 32,
               "grid": [8, 2, 1], "block": [128, 1, 1]})
    );
    let copy = &only(&events, "[CUDA memcpy Host-to-Device]").args;
    assert_eq!(
        json!([copy["bytes"], copy["source_memory"], copy["destination_memory"]]),
        json!([4096, "Pageable", "Device"])
    );
    assert_eq!((only(&events, "[CUDA memset]").pid, only(&events, "[CUDA stream sync]").tid), (10, 11));
    assert_eq!(imported.column("gpu_kern_sum", "Name", "Total Time (ns)"), counts(&[("gemm", 5001)]));
    assert_eq!(imported.calls("cuda").len(), 3);

    let trace = trace_format::Trace::open(scratch.path("a.trace")).unwrap();
    let catalog = trace.catalog();
    let processes: Vec<_> =
        catalog.processes().map(|(_, it)| (it.pid, &catalog[it.rank], &catalog[it.host])).collect();
    assert_eq!(processes, [(10, "3", "node7")]);
    let device = trace_format::Entity::Device(trace_format::DeviceId(1));
    assert_eq!(
        catalog.value(catalog.attributes(device), "compute_units"),
        Some(trace_format::Value::Unsigned(108))
    );
}

#[test]
fn a_whole_number_may_have_a_point_or_quotes() {
    let scratch = Scratch::new();
    let lines = |json: &str| import(&scratch, "a", json).export(&["--format", "jsonl"]);
    let expected = lines(CUDA);
    for (before, after) in [("", ".0"), ("\"", "\"")] {
        let mut json = CUDA.to_owned();
        for (key, number) in
            [("pid\":", 10), ("tid\":", 11), ("correlation\":", 41), ("id\": ", 1), ("grid\":[", 8)]
        {
            json = json.replace(&format!("{key}{number}"), &format!("{key}{before}{number}{after}"));
        }
        assert_eq!(lines(&json), expected, "{json}");
    }
}

#[test]
fn amd_calls_and_work_have_a_source_of_their_own() {
    let scratch = Scratch::new();
    let events = json!([
        span("cuda_runtime", "hipMemcpyWithStream", 10, (0, 5), json!({"correlation": 1, "size": "2560"})),
        span("gpu_memcpy", "Memcpy HtoD (Host -> Device)", 0, (2, 2), json!({"correlation": 1, "device": 2})),
    ]);
    let imported = import(&scratch, "a", &events.to_string());
    assert_eq!(imported.calls("hip"), counts(&[("hipMemcpyWithStream", 1)]));
    assert_eq!(only(&imported.events_of("hip"), "[HIP memcpy Host-to-Device]").args["bytes"], 2560);
}

#[test]
fn ranks_line_up_by_their_base_times() {
    let scratch = Scratch::new();
    for (rank, base) in [(0, 1_700_000_000_000_000_000_u64), (1, 1_700_000_000_000_000_007)] {
        let events = [span("cpu_op", &format!("op{rank}"), 10, (100 + rank, 1), json!({}))];
        let file =
            json!({"traceEvents": events, "distributedInfo": {"rank": rank}, "baseTimeNanoseconds": base});
        import(&scratch, &format!("r{rank}"), &file.to_string());
    }
    succeed(scratch.command(TRACE).args(["merge", "r0.trace", "r1.trace", "-o", "both.trace"]));
    let events = scratch.open("both.trace").events();
    assert_eq!(only(&events, "op1").start - only(&events, "op0").start, 1007);
}

#[test]
fn operators_have_their_kinds_shapes_and_modules() {
    let scratch = Scratch::new();
    let none = || json!({});
    let events = json!([
        span(
            "cpu_op",
            "addmm",
            10,
            (10, 4),
            json!({"Input Dims": [[32, 64], [64], []], "Ev Idx": 4, "dtype": "Float"})
        ),
        span("cpu_op", "linear", 10, (10, 5), none()),
        span("cpu_op", "scale", 10, (16, 1), none()),
        span("cpu_op", "relu", 10, (21, 1), none()),
        span("cpu_op", "all_reduce", 10, (50, 10), none()),
        span("user_annotation", "nccl:all_reduce", 10, (51, 2), none()),
        span("user_annotation", "gloo:all_reduce", 10, (55, 20), none()),
        span("user_annotation", "ProfilerStep#12", 10, (0, 70), none()),
        span("python_function", "nn.Module: My_Net_0", 10, (5, 30), none()),
        span("python_function", "nn.Module: Linear_12", 10, (10, 8), none()),
        span("python_function", "nn.Module: ReLU_0", 10, (20, 3), none()),
    ]);
    let imported = import(&scratch, "a", &events.to_string());
    assert_eq!(imported.events_of("python-function").len(), 3);
    let events = imported.events_of("pytorch");
    assert_eq!(
        only(&events, "addmm").args,
        json!({"style": "PushPop", "range_kind": "operator", "shapes": "[[32, 64], [64], []]", "dtype": "Float"})
    );
    let pair = |name, keys: [&str; 2]| json!(keys.map(|key| &only(&events, name).args[key]));
    let modules = |name| pair(name, ["module", "modules_entered"]);
    assert_eq!(modules("linear"), json!([["My_Net", "Linear"], 2]));
    assert_eq!(modules("scale"), json!([["My_Net", "Linear"], 0]));
    assert_eq!(modules("relu"), json!([["My_Net", "ReLU"], 1]));
    assert_eq!(modules("all_reduce"), json!([null, null]));
    for (name, kind) in
        [("ProfilerStep#12", "region"), ("nccl:all_reduce", "region"), ("gloo:all_reduce", "background")]
    {
        assert_eq!(pair(name, ["style", "range_kind"]), json!(["StartEnd", kind]));
    }
}

#[test]
fn a_backward_operator_is_linked_to_the_forward_one_of_the_right_thread() {
    let scratch = Scratch::new();
    let operator = |name, tid, ts, forward: u32| {
        span("cpu_op", name, tid, (ts, 1), json!({"Sequence number": 7, "Fwd thread id": forward}))
    };
    let flow =
        |ph, id, tid, ts| json!({"ph": ph, "cat": "fwdbwd", "id": id, "pid": 10, "tid": tid, "ts": ts});
    let events = json!([
        operator("mul", 10, 0, 0),
        operator("add", 11, 2, 0),
        operator("no arrow", 12, 4, 0),
        operator("MulBackward0", 20, 10, 1),
        operator("AddBackward0", 20, 12, 2),
        operator("NoArrowBackward0", 20, 14, 3),
        span("cpu_op", "empty", 10, (20, 1), json!({"Sequence number": -1})),
        flow("f", 1, 20, 10),
        flow("s", 1, 10, 0),
        flow("s", 2, 11, 2),
        flow("f", 2, 20, 12),
    ]);
    let events = import(&scratch, "a", &events.to_string()).events();
    for (forward, backward, thread) in
        [("mul", "MulBackward0", 1_u64), ("add", "AddBackward0", 2), ("no arrow", "NoArrowBackward0", 0)]
    {
        for (name, end) in [(forward, "out"), (backward, "in")] {
            let link = json!({"kind": "autograd", "id": thread << 40 | 7, "end": end, "scope": "process"});
            assert_eq!(only(&events, name).args["links"], json!([link]), "{name}");
        }
    }
    assert_eq!(only(&events, "empty").args["links"], Value::Null);
}

const OTHER: &str = r#"[
{"ph":"E","pid":"web","tid":"main","ts":110,"args":{"ok":true}},
{"ph":"B","name":"outer","cat":"kernel","pid":"web","tid":"main","ts":100,"args":{"url":"'); --"}},
{"ph":"B","name":"inner","pid":"web","tid":"main","ts":101},
{"ph":"E","pid":"web","tid":"main","ts":"102.5"},
{"ph":"X","name":"crossing","cat":"kernel","pid":"web","tid":"main","ts":105,"dur":1e1},
{"ph":"b","name":"fetch","cat":"net","id":"0x1","pid":5,"tid":6,"ts":103},
{"ph":"b","name":"fetch","cat":"net","id":"0x2","pid":5,"tid":6,"ts":104},
{"ph":"e","name":"fetch","cat":"net","id":"0x1","pid":5,"tid":7,"ts":106},
{"ph":"e","name":"fetch","cat":"net","id":"0x2","pid":5,"tid":6,"ts":108},
{"ph":"B","name":"unfinished","pid":5,"tid":6,"ts":109},
{"ph":"i","name":"tick","pid":5,"tid":6,"ts":120},
{"ph":"C","name":"heap","pid":5,"ts":100,"args":{"used":3}},
{"ph":"C","name":"heap","pid":5,"ts":104,"args":{"used":4.5}},
{"ph":"M","name":"process_name","pid":5,"args":{"name":"server"}}"#;

#[test]
fn any_chrome_trace_becomes_ranges_marks_and_counters() {
    let scratch = Scratch::new();
    let imported = import(&scratch, "a", &format!("{OTHER}]"));
    imported.assert_clean();
    let events = imported.events_of("chrome");
    assert_eq!(
        only(&events, "outer").args,
        json!({"style": "PushPop", "category_name": "kernel", "url": "'); --", "ok": "true"})
    );
    assert_eq!(
        ["outer", "inner", "crossing"].map(|name| times(&events, name)),
        [(0, 10_000), (1000, 2500), (5000, 15_000)]
    );
    assert_eq!(only(&events, "crossing").args["style"], "StartEnd");
    let all = |name| {
        json!(Vec::from_iter(events.iter().filter(|it| it.name == name).map(|it| (
            it.start,
            it.end,
            &it.args["value"]
        ))))
    };
    assert_eq!(all("fetch"), json!([[3000, 6000, null], [4000, 8000, null]]));
    assert_eq!(all("heap used"), json!([[0, 4000, 3], [4000, 20_000, 4.5]]));
    assert!(only(&events, "unfinished").open && only(&events, "tick").kind == "mark");
    let summary = imported.summary();
    let mut names: Vec<_> =
        summary["processes"].as_array().unwrap().iter().map(|it| it["name"].as_str()).collect();
    names.sort();
    assert_eq!(names, [Some("server"), Some("web")]);
}

#[test]
fn every_form_of_the_file_gives_the_same_events() {
    let scratch = Scratch::new();
    let lines = |json: &str| {
        let imported = import(&scratch, "a", json);
        imported.assert_clean();
        imported.export(&["--format", "jsonl"])
    };
    let expected = lines(&format!("{OTHER}]"));
    for form in [
        OTHER.into(),
        format!("{OTHER},\n"),
        format!("\u{feff}\r\n {OTHER},{{}}]"),
        format!("{}{{\"otherData\": {{}}, \"traceEvents\": {OTHER}]}}", " ".repeat(600)),
    ] {
        assert_eq!(lines(&form), expected, "{form}");
    }
    succeed(scratch.command("sh").args(["-c", "gzip <a.json | \"$0\" import -", TRACE]));
    assert_eq!(scratch.open("imported.trace").export(&["--format", "jsonl"]), expected);
}

#[test]
fn our_own_export_comes_back_with_its_times() {
    let scratch = Scratch::new();
    let spans = |imported: &Recording| {
        let mut all: Vec<_> = imported.events().into_iter().map(|it| (it.start, it.end, it.name)).collect();
        all.sort();
        all
    };
    let first = import(&scratch, "a", CUDA);
    let second = import(&scratch, "b", &first.export(&["--format", "chrome"]));
    assert_eq!(spans(&second), spans(&first));
}

#[test]
fn what_is_left_out_is_counted() {
    let scratch = Scratch::new();
    let json = r#"[{"ph":"X","name":"kept","ts":1,"dur":1}, 7, {"ph":"X","ts":"soon"}, {"ph":"X","ts":1e300},
        {"ph":"X","ts":1,"dur":-1}, {"ph":"E","ts":1}, {"ph":"s","ts":1}, {"ph":"?","ts":1}, {"ph":"X","na"#;
    let imported = import(&scratch, "a", json);
    assert_eq!((imported.events().len(), imported.warnings()), (1, vec!["not-imported".into()]));
    for words in [
        "1 that are not",
        "2 whose `ts`",
        "1 whose `dur`",
        "1 that end",
        "1 of flows",
        "1 with a `ph`",
        "1 cut short",
    ] {
        assert!(imported.stderr.contains(words), "{words}: {}", imported.stderr);
    }
    assert_eq!(import(&scratch, "b", "[]").warnings(), ["no-events"]);
}

#[test]
fn json_that_cannot_be_imported_is_refused_with_the_cause() {
    let scratch = Scratch::new();
    for (json, words) in [
        (&CUDA.as_bytes()[..400], "cut short, at line 4"),
        (br#"{"name": "a package"}"#, "not a Chrome trace"),
        (br#"[{"name": "a row"}]"#, "not a Chrome trace"),
        (br#"{"traceEvents": 3}"#, "expected an array of events"),
        (b"[\n{\"ph\": X}]", "at line 2"),
        (b"[]\n[]", "a file of its own"),
        (b"\xff\xfe[\0]\0", "iconv"),
    ] {
        std::fs::write(scratch.path("bad.json"), json).unwrap();
        let output = scratch.trace(&["import", "bad.json"]);
        assert!(
            output.status.code() == Some(2) && text(&output.stderr).contains(words),
            "{words}: {output:?}"
        );
        assert!(!scratch.path("bad.trace").exists());
    }
}
