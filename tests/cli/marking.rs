//! The programs of the guide on marking code, as they stand there, and the other forms of NVTX's counters.

use crate::support::*;
use serde_json::json;

fn listing(language: &str) -> String {
    let page = std::fs::read_to_string(repository("docs/guides/marking.md")).unwrap();
    page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap().into()
}

#[test]
fn each_program_of_the_guide_gives_its_ranges_its_counter_and_its_mark() {
    let scratch = Scratch::new();
    let [c, cpp, script] = [("c", "a.c"), ("cpp", "b.cpp"), ("python", "c.py")].map(|(language, name)| {
        std::fs::write(scratch.path(name), listing(language)).unwrap();
        scratch.path(name).display().to_string()
    });
    assert_eq!(listing("rust"), std::fs::read_to_string(repository("examples/marked.rs")).unwrap());
    let rust = std::path::Path::new(TRACE).with_file_name("examples/marked").display().to_string();
    assert!(std::path::Path::new(&rust).exists(), "run `cargo build --example marked` first");
    for command in
        [vec![scratch.build(&c, &[])], vec![scratch.build(&cpp, &[])], vec![python(), script], vec![rust]]
    {
        let command: Vec<_> = command.iter().map(String::as_str).collect();
        let recording = scratch.record_cleanly(&["-s", "none"], &command);
        let events = recording.events_of("nvtx");
        let of_kind = |kind: &'static str| events.iter().filter(move |event| event.kind == kind);
        let samples: Vec<_> = of_kind("counter")
            .filter(|sample| sample.name.ends_with("queued"))
            .map(|sample| &sample.args["value"])
            .collect();
        assert_eq!(
            (recording.ranges(), json!(samples)),
            (counts(&[("load", 3)]), json!([0, 10, 20])),
            "{command:?}"
        );
        assert_eq!(of_kind("mark").map(|mark| &*mark.name).collect::<Vec<_>>(), ["done"]);
    }
    let last =
        scratch.open("out.trace").events_of("nvtx").into_iter().rfind(|event| event.name == "load").unwrap();
    assert_eq!([&last.args["batch"], &last.args["file"]], [&json!(2), &json!("a.csv")]);
}

#[test]
fn a_group_of_counters_has_one_for_each_field_and_a_unit_is_kept() {
    let scratch = Scratch::new();
    let script = "import numpy, nvtx\n\
        domain = nvtx.get_domain('app')\n\
        kind = numpy.dtype([('hits', 'u4'), ('rate', 'f8')], align=True)\n\
        domain.get_counter('cache', kind).sample(numpy.array((7, 0.5), kind))\n\
        domain.get_counter('heat', float, semantics=nvtx.CounterSemantics(unit='celsius')).sample(-1.5)";
    let rows = scratch.record(&[&python(), "-c", script]).report("counter_sum");
    let own = rows.iter().filter(|row| row["Name"].as_str().unwrap().starts_with("app:"));
    let mut own: Vec<_> = own
        .map(|row| format!("{} {} {}", row["Name"], row["Avg"], row["Unit"].as_str().unwrap_or("")))
        .collect();
    own.sort();
    assert_eq!(own, [r#""app:cache.hits" 7.0 "#, r#""app:cache.rate" 0.5 "#, r#""app:heat" -1.5 celsius"#]);
}
