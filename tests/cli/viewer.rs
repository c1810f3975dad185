//! `trace view`, in Chromium and Firefox. What is done in the page is in `tests/viewer`.

use crate::support::viewer::{BROWSERS, Viewer, drive};
use crate::support::*;
use crate::viewer_trace::{self, Plan, USUAL};
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use trace_format::*;

/// Ten seconds with one of everything that is hard to draw.
fn write_known_trace(scratch: &Scratch) {
    let mut writer = Writer::new(
        FileSink::new(std::fs::File::create(scratch.path("out.trace")).unwrap(), Compression::Zstd).unwrap(),
    );
    let name = writer.catalog.text("<b>app</b>");
    let process = writer.catalog.add_process(Process { pid: 7, name, ..Process::default() });
    writer.catalog.add_warning("events-lost", "<i>some</i> were lost\nand why", process);
    let mut track = |kind, source, thread: Option<(u32, &str)>| {
        let (source, name) = (writer.catalog.text(source), writer.catalog.text(thread.unwrap_or_default().1));
        let thread = thread
            .map_or(ThreadId::NONE, |(tid, _)| writer.catalog.add_thread(Thread { process, tid, name }));
        writer.catalog.add_track(Track { process, thread, kind, source, ..Track::default() })
    };
    let [nested, lonely, crossing] =
        [(7, "main"), (8, "lonely"), (9, "crossing")].map(|thread| track(Kind::RANGE, "nvtx", Some(thread)));
    let [queue, frames, gaps] = [Kind::GPU, Kind::FRAME, Kind::GAP].map(|kind| track(kind, "vulkan", None));
    let idle: Vec<_> = (1000..2000).map(|tid| track(Kind::SWITCH, "cpu", Some((tid, "worker")))).collect();

    let (lost, waiting) = (
        Arg::new(writer.catalog.text("lost"), Value::Unsigned(1234)),
        writer.catalog.label("waiting", "", Class::PUSH_POP, &[]),
    );
    let mut span = |track, name: &str, class, from: f64, to: f64, args: &[Arg]| {
        let label = writer.catalog.label(name, "", class, &[]);
        writer.span(track, label, Nanos((from * 1e9) as u64), Nanos((to * 1e9) as u64), false, args);
    };
    (0..200_000)
        .map(|step| f64::from(step) * 1e-5)
        .for_each(|at| span(nested, "tiny", Class::PUSH_POP, at, at + 5e-6, &[]));
    span(nested, r#"<img src=x onerror="alert(1)">"#, Class::PUSH_POP, 2.0, 5.0, &[]);
    [0.3, 7.5].into_iter().for_each(|at| span(lonely, "blink", Class::PUSH_POP, at, at + 1e-9, &[]));
    span(crossing, "early", Class::START_END, 1.0, 3.0, &[]);
    span(crossing, "late", Class::START_END, 2.0, 4.0, &[]);
    span(queue, "second", Class::KERNEL, 2.0, 3.0, &[]);
    span(queue, "first", Class::KERNEL, 1.0, 4.0, &[]);
    (0..90)
        .map(|frame| f64::from(frame) / 10.0)
        .for_each(|at| span(frames, "frame", Class::PLAIN, at, at + 0.1, &[]));
    span(frames, "frame", Class::PLAIN, 9.0, 10.0, &[]);
    span(gaps, "ring full", Class::PLAIN, 5.0, 7.0, &[lost]);
    idle.into_iter().for_each(|track| span(track, "blocked", Class::BLOCKED, 0.0, 10.0, &[]));
    writer.begin(nested, waiting, Nanos(6_000_000_000), &[]);
    writer.flush(Nanos(10_000_000_000));
    std::fs::copy(scratch.path("out.trace"), scratch.path("cut.trace")).unwrap();
    writer.finish(Nanos(10_000_000_000)).close().unwrap();
}

#[test]
fn a_launch_is_found_and_followed_to_its_kernel_and_a_selection_agrees_with_stats() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&python(), &program("pyopencl_steps.py")]);
    let shown = Viewer::start(&scratch).drive("gpu");
    let printed = recording.stats(&["-r", "gpu_kern_sum"]);
    assert!(
        shown.split_whitespace().eq(printed.lines().last().unwrap().split_whitespace()),
        "{shown}\n{printed}"
    );
}

#[test]
fn every_kind_of_track_is_drawn_as_text_and_answers_to_the_mouse_and_keys() {
    let scratch = Scratch::new();
    write_known_trace(&scratch);
    Viewer::start(&scratch).drive_both_browsers("known");
    std::fs::rename(scratch.path("cut.trace"), scratch.path("out.trace")).unwrap();
    Viewer::start(&scratch).drive("truncated");
}

#[test]
fn an_empty_trace_explains_itself() {
    let scratch = Scratch::new();
    scratch.record(&["-s", "none", "--cpuctxsw", "none", "true"]);
    Viewer::start(&scratch).drive("empty");
}

#[test]
fn a_busy_port_a_bad_token_a_foreign_host_and_an_absurd_question_are_refused() {
    let scratch = Scratch::new();
    write_known_trace(&scratch);
    let mut viewer = Viewer::start(&scratch);
    let said = BufReader::new(viewer.server.stderr.as_mut().unwrap()).lines().nth(1).unwrap().unwrap();
    let (address, token) = viewer.parts();
    let port = address.strip_prefix("127.0.0.1:").unwrap();
    assert!(said.contains(&format!("ssh -N -L {port}:{address} ")) && token.len() == 32, "{said}");
    let busy = scratch.trace(&["view", "out.trace", "--port", port]);
    assert!(busy.status.code() == Some(2) && text(&busy.stderr).contains("it is in use"));

    let [page, tile, outside] = ["", "tile", "../Cargo.toml"].map(|name| format!("/{token}/{name}"));
    let huge = " ".repeat(70_000);
    for (method, path, host, body, status, words) in [
        ("GET", &*page, "localhost:9000", "", 200, "<canvas"),
        ("GET", "/", address, "", 403, "token"),
        ("POST", &format!("/{}/outline", "0".repeat(32)), address, "{}", 403, "token"),
        ("GET", &page, "localhost.example", "", 403, "only to 127.0.0.1"),
        ("GET", &outside, address, "", 404, "no such page"),
        (
            "POST",
            &tile,
            address,
            r#"{"strips": [0], "from": 0, "to": 4611686018427387903, "pixels": 1}"#,
            200,
            "strips",
        ),
        (
            "POST",
            &tile,
            address,
            r#"{"strips": [0], "from": 0, "to": 9, "pixels": 1000000000}"#,
            400,
            "`pixels` must be",
        ),
        (
            "POST",
            &tile,
            address,
            r#"{"strips": [0], "from": 9, "to": 0, "pixels": 9}"#,
            400,
            "must not be after",
        ),
        (
            "POST",
            &tile,
            address,
            r#"{"strips": [99999], "from": 0, "to": 9, "pixels": 9}"#,
            400,
            "no strip 99999",
        ),
        ("POST", &tile, address, "{", 400, "not JSON"),
        ("POST", &tile, address, &huge, 413, "at most"),
    ] {
        let reply = viewer.request(method, path, host, body);
        assert!(
            reply.starts_with(&format!("HTTP/1.1 {status}")) && reply.contains(words),
            "{method} {path}: {reply:.400}"
        );
    }
}

fn view_usual_trace(scratch: &Scratch) -> Viewer {
    viewer_trace::write(scratch, "out.trace", &USUAL);
    Viewer::start(scratch)
}

#[test]
fn keys_the_wheel_and_the_scrollbar_scroll_and_an_address_gives_the_same_view_again() {
    let scratch = Scratch::new();
    let viewer = view_usual_trace(&scratch);
    viewer.drive_both_browsers("scrolling");
    viewer.drive_both_browsers("address");
}

#[test]
fn clicks_the_tip_the_overview_and_the_panel_answer_to_the_pointer() {
    view_usual_trace(&Scratch::new()).drive_both_browsers("pointer");
}

#[test]
fn rows_events_matches_and_flame_graphs_are_reached_by_keyboard() {
    view_usual_trace(&Scratch::new()).drive_both_browsers("keyboard");
}

#[test]
fn tables_sort_filter_and_scroll_and_their_rows_lead_to_events_longest_first() {
    view_usual_trace(&Scratch::new()).drive_both_browsers("tables");
}

#[test]
fn a_process_has_its_command_and_parent_and_a_wait_leads_to_the_child() {
    let scratch = Scratch::new();
    scratch.record(&["bash", "-c", "sleep 0.3; sleep 0.6; true"]);
    Viewer::start(&scratch).drive("processes");
}

#[test]
fn a_page_says_when_its_server_has_stopped_and_its_address_works_on_the_next() {
    let scratch = Scratch::new();
    viewer_trace::write(&scratch, "out.trace", &USUAL);
    // With a port of 0, any free one will do.
    let start = |file| Viewer::start_with(&scratch, &[file, "--port", "0"]);
    let mut viewer = start("out.trace");
    drive("stopped", &format!("{}?server={}", viewer.url, viewer.server.id()), "chromium");
    viewer.server.wait().unwrap();
    assert_eq!(start("out.trace").parts().1, viewer.parts().1);
    assert_ne!(Viewer::start(&scratch).parts().1, viewer.parts().1);
    std::fs::copy(scratch.path("out.trace"), scratch.path("other.trace")).unwrap();
    assert_ne!(start("other.trace").parts().1, viewer.parts().1);
}

#[test]
fn a_page_follows_its_file_when_that_is_replaced() {
    let scratch = Scratch::new();
    viewer_trace::write(
        &scratch,
        "next.trace",
        &Plan { solve_and_parse: [20, 30], recorded_at_s: 100, ..USUAL },
    );
    let viewer = view_usual_trace(&scratch);
    drive("replaced", &format!("{}?folder={}", viewer.url, scratch.path("").display()), "chromium");
}

#[test]
fn two_runs_are_compared_in_a_table_and_a_flame_graph() {
    let scratch = Scratch::new();
    viewer_trace::write(&scratch, "old.trace", &USUAL);
    viewer_trace::write(
        &scratch,
        "new.trace",
        &Plan { solve_and_parse: [20, 30], recorded_at_s: 100, ..USUAL },
    );
    Viewer::start_with(&scratch, &["old.trace", "new.trace"]).drive("compared");
}

#[test]
fn a_recording_is_shown_as_it_grows_and_ends_with_its_programs_status() {
    let scratch = Scratch::new();
    let script = format!("{}; exit 3", scratch.build("phases.c", &[]));
    let mut viewer = Viewer::of_recorder(
        scratch.command(TRACE).args(["record", "--view", "-o", "100%%", "sh", "-c", &script]),
    );
    let mut input = viewer.server.stdin.take().unwrap();
    input.write_all(b"push first\nspin 50\npop\n").unwrap();
    eventually(|| {
        viewer.ask("version", &json!({}));
        viewer.json("search", json!({"text": "first", "at": 0}))["place"]["name"] == "first"
    });
    viewer.drive("live");
    drop(input);
    assert_eq!(viewer.server.wait().unwrap().code(), Some(3));
    assert_eq!(viewer.json("version", json!({}))["lacksEnd"], false);
    assert!(scratch.path("100%.trace").exists());
}

#[test]
fn the_viewer_of_a_flight_recorder_shows_its_latest_snapshot() {
    let scratch = Scratch::new();
    let flags = ["record", "--view", "--keep-last", "60s", "--session-new", "viewed", "-o", "out"];
    let mut viewer =
        Viewer::of_recorder(scratch.command(TRACE).args(flags).arg(scratch.build("phases.c", &[])));
    let (mut input, mut echoes) =
        (viewer.server.stdin.take().unwrap(), BufReader::new(viewer.server.stdout.take().unwrap()).lines());
    let shows = |viewer: &Viewer, file: &str, count: u64| {
        viewer.ask("version", &json!({}));
        viewer.json("outline", json!({}))["file"] == file
            && viewer.json("search", json!({"text": "tick", "at": 0}))["count"] == count
    };
    input.write_all(b"emit tick 3\n").unwrap();
    echoes.next().unwrap().unwrap();
    succeed(scratch.command(TRACE).args(["snapshot", "--session", "viewed"]));
    eventually(|| shows(&viewer, "out.1.trace", 3));
    input.write_all(b"emit tick 2\n").unwrap();
    drop(input);
    assert!(viewer.server.wait().unwrap().success());
    eventually(|| shows(&viewer, "out.trace", 5));
}

fn export_page(scratch: &Scratch, flags: &[&str]) -> (String, String) {
    scratch.open("out.trace").export(&[&["--format", "html", "-o", "page.html"], flags].concat());
    let path = scratch.path("page.html");
    (format!("file://{}", path.display()), std::fs::read_to_string(path).unwrap())
}

#[test]
fn an_exported_page_opens_from_disk_and_keeps_a_traces_text_as_text() {
    let scratch = Scratch::new();
    write_known_trace(&scratch);
    let (url, page) = export_page(&scratch, &[]);
    assert!(!page.contains("onerror"));
    for browser in BROWSERS {
        drive("exported", &url, browser);
    }
    let refused = scratch.trace(&["export", "out.trace", "--format", "html", "--pid", "7"]);
    assert!(refused.status.code() == Some(2) && text(&refused.stderr).contains("--from and --to"));
}

#[test]
fn a_page_of_a_large_trace_is_folded_to_fit_and_says_so() {
    let scratch = Scratch::new();
    viewer_trace::write(&scratch, "out.trace", &Plan { nested_ranges: 1_500_000, ..USUAL });
    let (url, page) = export_page(&scratch, &["--from", "1", "--to", "9"]);
    assert!((2_000_000..20_000_000).contains(&page.len()), "{}", page.len());
    drive("folded", &url, "chromium");
}
