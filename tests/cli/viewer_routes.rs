//! The answers of the viewer's server, with no browser.

use crate::support::viewer::Viewer;
use crate::support::*;
use crate::viewer_trace::{self, MS, Plan, USUAL};
use serde_json::{Value, json};
use std::fs::File;
use trace_format::{Class, Compression, FileSink, Kind, Nanos, Process, Thread, ThreadId, Track, Writer};

fn view(scratch: &Scratch, plan: &Plan) -> Viewer {
    viewer_trace::write(scratch, "out.trace", plan);
    Viewer::start(scratch)
}

fn new_writer(scratch: &Scratch) -> Writer<FileSink<File>> {
    Writer::new(FileSink::new(File::create(scratch.path("out.trace")).unwrap(), Compression::Zstd).unwrap())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn rows_of(outline: &Value) -> impl Iterator<Item = &Value> {
    items(&outline["groups"]).flat_map(|group| items(&group["rows"]))
}

fn detail_of(viewer: &Viewer, place: &Value) -> Value {
    viewer.json(
        "event",
        json!({"strip": place["strip"], "label": place["label"], "from": place["start"], "to": place["end"]}),
    )
}

/// Each lane's blocks, as a start, a length, a name and a count.
fn lanes_of(viewer: &Viewer, strip: &Value, from: u64, to: u64) -> Vec<Vec<(u64, u64, String, u64)>> {
    let tile = viewer.json("tile", json!({"strips": [strip], "from": from, "to": to, "pixels": 1500}));
    let block = |numbers: &[Value]| {
        let [start, length, count] = [0, 1, 3].map(|place| numbers[place].as_u64().unwrap());
        (start, length, tile["labels"][numbers[2].to_string()]["name"].as_str().unwrap().into(), count)
    };
    items(&tile["strips"][strip.to_string()])
        .map(|lane| lane.as_array().unwrap().chunks(6).map(block).collect())
        .collect()
}

#[test]
fn each_gpu_has_its_own_busy_share_and_work_inside_work_counts_once() {
    let overview = view(&Scratch::new(), &USUAL).json("overview", json!({}));
    let percent =
        |shares: &Value| (items(shares).map(|share| share.as_f64().unwrap()).sum::<f64>() / 6.0).round();
    assert_eq!(
        [&overview["gpus"][0]["busy"], &overview["gpus"][1]["busy"], &overview["gpu"]].map(percent),
        [45.0, 5.0, 25.0]
    );
}

#[test]
fn a_flame_chart_has_each_function_for_the_time_that_its_samples_stand_for() {
    let viewer = view(&Scratch::new(), &USUAL);
    let outline = viewer.json("outline", json!({}));
    let code = rows_of(&outline)
        .flat_map(|row| items(&row["strips"]))
        .find(|strip| strip["kind"] == "code")
        .unwrap();
    let lanes = lanes_of(&viewer, &code["id"], 40 * MS + 1, 120 * MS - 1);
    let block = |start, length, name: &str| (start * MS, length * MS, name.to_owned(), length);
    let leaves =
        [block(40, 30, "solve"), block(70, 10, "parse"), block(80, 30, "solve"), block(110, 10, "parse")];
    assert_eq!(lanes, [&[block(40, 80, "main")][..], &leaves]);
    let parse = viewer.json("instances", json!({"name": "parse", "from": 0, "to": 10_000 * MS}));
    assert_eq!((&parse["count"], &parse["total"]), (&json!(250), &json!(2500 * MS)));
}

#[test]
fn work_whose_launch_was_before_the_recording_says_so() {
    let viewer = view(&Scratch::new(), &USUAL);
    let [early, linked] = [0, MS]
        .map(|at| detail_of(&viewer, &viewer.json("search", json!({"text": "gemm", "at": at}))["place"]));
    assert_eq!(early["note"], "Its launch was before the recording began.");
    assert_eq!(
        (&linked["note"], &linked["links"][0]["place"]["name"]),
        (&Value::Null, &json!("cudaLaunchKernel"))
    );
}

#[test]
fn of_very_many_threads_the_busiest_are_described_and_any_other_is_found_by_its_id() {
    let viewer = view(&Scratch::new(), &Plan { idle_threads: 50_000, ..USUAL });
    let first = viewer.json("outline", json!({}));
    let (shown, more) = (rows_of(&first).count(), first["groups"][0]["more"].as_u64().unwrap() as usize);
    assert!(shown < 4100 && shown + more == 50_045 && first.to_string().len() < 1_000_000, "{shown} {more}");
    let place = &viewer.json("search", json!({"text": "50999", "at": 0}))["place"];
    let has_it = |outline: &Value| rows_of(outline).any(|row| row["note"] == "tid 50999");
    assert!(!has_it(&first) && has_it(&viewer.json("outline", json!({"wanted": [place["strip"]]}))));
    assert_eq!(rows_of(&viewer.json("outline", json!({"rows": 60_000}))).count(), 50_045);
}

#[test]
fn every_level_of_summary_counts_the_same_events_in_blocks_too_small_to_see() {
    const SEGMENTS: u64 = 2500;
    const EACH: u64 = 1200;
    let scratch = Scratch::new();
    let mut writer = new_writer(&scratch);
    let source = writer.catalog.text("nvtx");
    let track = writer.catalog.add_track(Track { kind: Kind::RANGE, source, ..Track::default() });
    let label = writer.catalog.label("tick", "", Class::PUSH_POP, &[]);
    for number in 0..SEGMENTS * EACH {
        writer.span(track, label, Nanos(number * 1000), Nanos(number * 1000 + 500), false, &[]);
        if number % EACH == EACH - 1 {
            writer.flush(Nanos(number * 1000 + 500));
        }
    }
    writer.finish(Nanos(SEGMENTS * EACH * 1000)).close().unwrap();
    let viewer = Viewer::start(&scratch);
    // The cells in memory are enough for the first, the file's summaries for the second, and only events for the third.
    for segments in [SEGMENTS, 200, 3] {
        let length = segments * EACH * 1000;
        let blocks = lanes_of(&viewer, &json!(0), 0, length - 1).concat();
        assert_eq!(blocks.iter().map(|block| block.3).sum::<u64>(), segments * EACH);
        assert!(blocks.iter().all(|block| block.1 <= length / 500), "{segments}");
    }
    let found = viewer.json("search", json!({"text": "tick", "at": 1_234_567_000}));
    assert_eq!((&found["number"], &found["count"]), (&json!(1_234_568), &json!(SEGMENTS * EACH)));
}

#[test]
fn traces_that_were_recorded_together_share_a_clock_in_tiles_and_reports() {
    let scratch = Scratch::new();
    viewer_trace::write(&scratch, "early.trace", &USUAL);
    viewer_trace::write(&scratch, "late.trace", &Plan { recorded_at_s: 4, ..USUAL });
    let viewer = Viewer::start_with(&scratch, &["late.trace", "early.trace"]);
    assert_eq!(viewer.json("outline", json!({}))["duration"], 13_000 * MS);
    let found = viewer.json("instances", json!({"name": "uneven", "from": 0, "to": 13_000 * MS}));
    assert_eq!([0, 1].map(|place| found["longest"][place]["start"].as_u64().unwrap() / MS), [6931, 9931]);
    let late = &found["longest"][1];
    assert_eq!(
        lanes_of(&viewer, &late["strip"], 9930 * MS, 10_025 * MS)[0],
        [(9931 * MS, 90 * MS, "uneven".into(), 1)]
    );
    // Only the early trace has anything in the first three seconds.
    let table =
        viewer.json("table", json!({"report": "nvtx_sum", "filter": "rare 499", "from": 0, "to": 2999 * MS}));
    assert_eq!(table["rows"][0][2], "1");
}

#[test]
fn a_slow_launch_is_put_down_to_a_command_on_the_gpu_but_not_to_the_frame_that_it_is_part_of() {
    for (class, words) in [(Class::DRAW, "running work"), (Class::FRAME, "inside glDrawArrays")] {
        let scratch = Scratch::new();
        let mut writer = new_writer(&scratch);
        let (source, process) = (
            writer.catalog.text("opengl"),
            writer.catalog.add_process(Process { pid: 1, ..Process::default() }),
        );
        let thread = writer.catalog.add_thread(Thread { process, tid: 1, ..Thread::default() });
        for (kind, thread, name, class) in
            [(Kind::CALL, thread, "glDrawArrays", Class::PLAIN), (Kind::GPU, ThreadId::NONE, "work", class)]
        {
            let track = writer.catalog.add_track(Track { kind, process, thread, source, ..Track::default() });
            let label = writer.catalog.label(name, "", class, &[]);
            writer.span(track, label, Nanos(0), Nanos(30 * MS), false, &[]);
        }
        writer.finish(Nanos(30 * MS)).close().unwrap();
        let path = Viewer::start(&scratch).json("path", json!({"from": 0, "to": 30 * MS}));
        assert_eq!(items(&path["pieces"]).map(|piece| &piece["words"]).collect::<Vec<_>>(), [words]);
    }
}
