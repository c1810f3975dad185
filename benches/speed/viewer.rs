//! The viewer's server, over HTTP, on real recordings of the nested workload and of short threads.

use crate::figures::{Bench, Figure, PEAK_MB};
use crate::recording::build;
use crate::support::viewer::Viewer;
use crate::support::{Scratch, TRACE, succeed};
use crate::timing::seconds_of;
use serde_json::{Value, json};
use std::cell::LazyCell;
use std::time::Instant;

const PIXELS: u64 = 1600;
const STRIPS: usize = 40;
const VIEWS: u64 = 200;
const FIGURES: [Figure; 4] = [
    Figure::Cost("ms at the 95th percentile"),
    Figure::Cost("s to the first picture"),
    Figure::Cost("of a stats pass"),
    PEAK_MB,
];

/// Asks what the page does before its first picture. Gives the trace's duration, and the strips of a screen.
fn first_picture(viewer: &Viewer) -> (u64, Value) {
    let outline: Value = serde_json::from_str(&viewer.ask("outline", &json!({}))).unwrap();
    let list = |value: &Value, key: &str| value[key].as_array().unwrap().clone();
    let rows = list(&outline, "groups").into_iter().flat_map(|group| list(&group, "rows"));
    let strips: Value =
        rows.flat_map(|row| list(&row, "strips")).map(|strip| strip["id"].clone()).take(STRIPS).collect();
    let duration = outline["duration"].as_u64().unwrap();
    viewer.ask("tile", &json!({"strips": strips, "from": 0, "to": duration, "pixels": PIXELS}));
    (duration, strips)
}

pub fn run(bench: &mut Bench) {
    let workloads = [
        ("viewport, 10M", "nested.c", "10000000"),
        ("viewport, 100M", "nested.c", "100000000"),
        ("viewport, 1,000M", "nested.c", "1000000000"),
        ("viewport, 400,000 threads", "short_threads.c", "400000"),
    ];
    for (name, source, count) in workloads {
        let scratch = Scratch::new();
        let recorded = LazyCell::new(|| {
            drop(scratch.record(&["--strict", "--when-full", "wait", &build(&scratch, source, &[]), count]))
        });
        bench.measure(name, FIGURES, || {
            LazyCell::force(&recorded);
            let stats = seconds_of(|| drop(succeed(scratch.command(TRACE).args(["stats", "out.trace"]))));
            let start = Instant::now();
            let viewer = Viewer::start(&scratch);
            let ((duration, strips), first) = (first_picture(&viewer), start.elapsed().as_secs_f64());

            // Every scale from the whole down to a millionth of it, each at another place.
            let mut times = Vec::new();
            for view in 0..VIEWS {
                let length = (duration as f64 * 1e-6_f64.powf(view as f64 / VIEWS as f64)) as u64;
                let (from, start) = ((duration - length) / VIEWS * (view * 73 % VIEWS), Instant::now());
                viewer.ask(
                    "tile",
                    &json!({"strips": strips, "from": from, "to": from + length, "pixels": PIXELS}),
                );
                times.push(start.elapsed().as_secs_f64() * 1e3);
            }
            times.sort_by(f64::total_cmp);
            let status = std::fs::read_to_string(format!("/proc/{}/status", viewer.server.id())).unwrap();
            let peak_kb: f64 =
                status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
            [times[times.len() * 95 / 100], first, first / stats, peak_kb / 1024.0]
        });
    }
}
