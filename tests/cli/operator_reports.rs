//! The reports on PyTorch's operators and modules, and the ids in PyTorch's names.

use crate::invented::{ACME, Invented};
use crate::support::viewer::Viewer;
use crate::support::*;
use serde_json::{Value as Json, json};
use trace_format::*;
use trace_vocabulary::{Api, LinkKind};

const MAIN: usize = 0;
const AUTOGRAD: usize = 1;

/// A trace of two threads and a GPU. Ranges may be added in any order.
struct Training {
    trace: Invented,
    spans: Vec<(Span, Vec<Arg>)>,
    /// For each thread: operators, regions and NVTX ranges.
    tracks: [[TrackId; 3]; 2],
    queue: TrackId,
}

impl Training {
    fn new() -> Self {
        let mut trace = Invented::empty();
        for api in [&ACME, Api::Pytorch.description(), Api::Nvtx.description()] {
            trace.writer.catalog.describe_api(api);
        }
        let queue = trace.track(Kind::GPU, "acme", "", ThreadId::NONE);
        Self { trace, spans: Vec::new(), tracks: [[TrackId::NONE; 3]; 2], queue }
    }

    fn thread(&self, thread: usize) -> ThreadId {
        [self.trace.main, self.trace.worker][thread]
    }

    fn add(&mut self, thread: usize, place: usize, name: &str, [start, end]: [u64; 2], label_args: &[Arg]) {
        let (source, track_name, class) = [
            ("pytorch", "", Class::PUSH_POP),
            ("pytorch", "start/end", Class::START_END),
            ("nvtx", "", Class::PUSH_POP),
        ][place];
        if self.tracks[thread][place] == TrackId::NONE {
            self.tracks[thread][place] =
                self.trace.track(Kind::RANGE, source, track_name, self.thread(thread));
        }
        let (track, label) =
            (self.tracks[thread][place], self.trace.writer.catalog.label(name, "", class, label_args));
        self.spans
            .push((Span { track, label, start: Nanos(start), end: Nanos(end), open: false }, Vec::new()));
    }

    fn text_arg(&mut self, key: &str, text: &str) -> Arg {
        let value = self.trace.text(text);
        self.trace.arg(key, value)
    }

    /// `entered` is how many of `modules` are called anew for it.
    fn in_modules(
        &mut self,
        thread: usize,
        name: &str,
        times: [u64; 2],
        modules: &[&str],
        entered: u64,
    ) -> &mut Self {
        let mut args = vec![self.text_arg("range_kind", "operator")];
        for (item, class) in (1..).zip(modules) {
            args.push(Arg { item, ..self.text_arg("module", class) });
        }
        if !modules.is_empty() {
            args.push(self.trace.arg("modules_entered", Value::Unsigned(entered)));
        }
        self.add(thread, 0, name, times, &args);
        self
    }

    fn operator(&mut self, thread: usize, name: &str, times: [u64; 2]) -> &mut Self {
        self.in_modules(thread, name, times, &[], 0)
    }

    fn unnested(&mut self, kind: &str, name: &str, times: [u64; 2]) {
        let kind = self.text_arg("range_kind", kind);
        self.add(MAIN, 1, name, times, &[kind]);
    }

    fn nvtx(&mut self, thread: usize, name: &str, times: [u64; 2]) {
        self.add(thread, 2, name, times, &[]);
    }

    /// Gives the latest range an end of a link.
    fn link(&mut self, end: LinkEnd, id: u64) {
        let kind = self.trace.writer.catalog.text(LinkKind::Autograd.name());
        self.spans.last_mut().unwrap().1.push(Link { kind, id, end, scope: LinkScope::Process }.arg());
    }

    fn shapes(&mut self, shapes: &str) {
        let shapes = self.text_arg("shapes", shapes);
        self.spans.last_mut().unwrap().1.push(shapes);
    }

    /// The kernel runs long after every range has ended.
    fn launch(&mut self, thread: usize, at: u64, duration: u64) {
        let (thread, start, catalog) =
            (self.thread(thread), Nanos(100_000 * at), &mut self.trace.writer.catalog);
        let [call, label] = [("acmeLaunch", Class::PLAIN), ("kernel", Class::KERNEL)]
            .map(|(name, class)| catalog.label(name, "", class, &[]));
        let args = Launch::new(thread, call, Nanos(at), Nanos(at + 1)).args(start).to_vec();
        self.spans.push((
            Span { track: self.queue, label, start, end: Nanos(start.0 + duration), open: false },
            args,
        ));
    }

    fn save(mut self, scratch: &Scratch) -> Recording<'_> {
        self.spans.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
        let mut out = Sequencer::new(FileSink::new(Vec::new(), Compression::None).unwrap());
        out.writer = self.trace.writer;
        for (span, args) in self.spans {
            out.add(span, &args);
        }
        std::fs::write(scratch.path("out.trace"), out.finish(Nanos(1_000_000_000)).close().unwrap()).unwrap();
        scratch.open("out.trace")
    }
}

/// One step. As on a GPU, its backward pass runs on another thread.
fn one_step() -> Training {
    let mut it = Training::new();
    it.unnested("region", "ProfilerStep#12", [100, 1100]);
    it.unnested("region", "forward", [100, 400]);
    it.in_modules(MAIN, "aten::linear", [100, 200], &["Net", "Linear"], 2).link(LinkEnd::Out, 1);
    it.operator(MAIN, "aten::addmm", [120, 180]).link(LinkEnd::Out, 1);
    it.launch(MAIN, 130, 1000);
    // It has the next operator's number, but made no backward node.
    it.in_modules(MAIN, "aten::view", [210, 220], &["Net"], 0).link(LinkEnd::Out, 2);
    it.in_modules(MAIN, "aten::relu", [250, 300], &["Net", "ReLU"], 1).link(LinkEnd::Out, 2);
    it.launch(MAIN, 260, 200);
    it.unnested("region", "backward", [500, 900]);
    it.operator(AUTOGRAD, "ReluBackward0", [510, 550]).link(LinkEnd::In, 2);
    it.launch(AUTOGRAD, 520, 400);
    it.operator(AUTOGRAD, "AddmmBackward0", [600, 700]).link(LinkEnd::In, 1);
    it.operator(AUTOGRAD, "aten::mm", [610, 690]);
    it.launch(AUTOGRAD, 620, 3000);
    it.operator(AUTOGRAD, "LostBackward0", [750, 770]).link(LinkEnd::In, 77);
    it.launch(AUTOGRAD, 760, 50);
    it.unnested("background", "gloo:all_reduce", [800, 1050]);
    it.operator(MAIN, "aten::add_", [950, 980]);
    it.launch(MAIN, 960, 7);
    it
}

const COLUMNS: [&str; 6] = [
    "Instances",
    "Total Time (ns)",
    "Self Time (ns)",
    "GPU Time (ns)",
    "Self GPU Time (ns)",
    "Backward GPU Time (ns)",
];

/// Checks each row's name and its [`COLUMNS`], in order.
#[track_caller]
fn assert_rows(recording: &Recording, report: &str, flags: &[&str], expected: &[(&str, [u64; 6])]) {
    let rows: Json = recording.stats(&[flags, &["-r", report, "-f", "json"]].concat()).parse().unwrap();
    let rows = rows.as_array().unwrap().iter();
    let rows: Vec<_> = rows
        .map(|row| (row["Name"].as_str().unwrap(), COLUMNS.map(|column| row[column].as_u64().unwrap())))
        .collect();
    assert_eq!(rows, expected);
}

#[test]
fn backward_work_is_credited_to_the_step_and_the_modules_that_caused_it() {
    let scratch = Scratch::new();
    let step = one_step().save(&scratch);
    let operators = [
        ("ProfilerStep", [1, 1000, 270, 4657, 0, 3450]),
        ("backward", [1, 400, 400, 3450, 0, 3450]),
        ("forward", [1, 300, 140, 4600, 0, 3400]),
        ("gloo:all_reduce", [1, 250, 0, 0, 0, 0]),
        ("AddmmBackward0", [1, 100, 20, 3000, 0, 3000]),
        ("aten::linear", [1, 100, 40, 1000, 0, 0]),
        ("aten::mm", [1, 80, 80, 3000, 3000, 3000]),
        ("aten::addmm", [1, 60, 60, 1000, 1000, 0]),
        ("aten::relu", [1, 50, 50, 200, 200, 0]),
        ("ReluBackward0", [1, 40, 40, 400, 400, 400]),
        ("aten::add_", [1, 30, 30, 7, 7, 0]),
        ("LostBackward0", [1, 20, 20, 50, 50, 50]),
        ("aten::view", [1, 10, 10, 0, 0, 0]),
    ];
    assert_rows(&step, "torch_op_sum", &[], &operators);
    let modules = [
        ("Net", [1, 300, 10, 4600, 0, 3400]),
        ("Linear", [1, 200, 200, 4000, 4000, 3000]),
        ("ReLU", [1, 90, 90, 600, 600, 400]),
    ];
    assert_rows(&step, "torch_module_sum", &[], &modules);
    assert_eq!(
        step.column("torch_module_sum", "Name", "Backward Time (ns)"),
        counts(&[("Net", 140), ("Linear", 100), ("ReLU", 40)])
    );
    let table = step.stats(&["-r", "torch_module_sum"]);
    assert!(table.contains("(operators in no module took 50 ns, and launched 57 ns of GPU work)"), "{table}");

    let doubled = modules.map(|(name, figures)| (name, figures.map(|figure| 2 * figure)));
    std::fs::copy(scratch.path("out.trace"), scratch.path("other.trace")).unwrap();
    assert_rows(&step, "torch_module_sum", &["other.trace"], &doubled);
}

#[test]
fn a_selected_backward_operator_finds_a_forward_one_that_is_not_selected() {
    let scratch = Scratch::new();
    let step = one_step().save(&scratch);
    let window = ["--from", "600ns", "--to", "605ns"];
    let modules = [("Linear", [0, 100, 100, 3000, 3000, 3000]), ("Net", [0, 100, 0, 3000, 0, 3000])];
    assert_rows(&step, "torch_module_sum", &window, &modules);
    let operators = [
        ("ProfilerStep", [1, 1000, 270, 4207, 0, 3000]),
        ("backward", [1, 400, 400, 3000, 0, 3000]),
        ("AddmmBackward0", [1, 100, 20, 3000, 0, 3000]),
    ];
    assert_rows(&step, "torch_op_sum", &window, &operators);
    let modules = [
        ("Net", [0, 140, 0, 3400, 0, 3400]),
        ("Linear", [0, 100, 100, 3000, 3000, 3000]),
        ("ReLU", [0, 40, 40, 400, 400, 400]),
    ];
    assert_rows(&step, "torch_module_sum", &["--tid", "8"], &modules);
}

#[test]
fn recursion_adds_its_time_once_and_an_operator_that_only_calls_itself_is_one_instance() {
    let (scratch, mut it) = (Scratch::new(), Training::new());
    it.in_modules(MAIN, "aten::sum", [10, 110], &["Sequential", "Block", "Sequential"], 3);
    it.operator(MAIN, "aten::sum", [20, 100]);
    it.launch(MAIN, 30, 5);
    it.operator(MAIN, "aten::to", [200, 260]);
    it.operator(MAIN, "aten::to", [210, 220]);
    it.operator(MAIN, "aten::to", [230, 240]);
    let recording = it.save(&scratch);
    let operators = [("aten::sum", [1, 100, 100, 5, 5, 0]), ("aten::to", [3, 60, 60, 0, 0, 0])];
    assert_rows(&recording, "torch_op_sum", &[], &operators);
    let modules = [("Block", [1, 100, 0, 5, 0, 0]), ("Sequential", [2, 100, 100, 5, 5, 0])];
    assert_rows(&recording, "torch_module_sum", &[], &modules);
}

#[test]
fn regions_may_overlap_and_one_that_never_ended_is_left_out() {
    let (scratch, mut it) = (Scratch::new(), Training::new());
    it.unnested("region", "epoch", [0, 500]);
    it.spans[0].0.open = true;
    it.unnested("region", "first", [10, 110]);
    it.unnested("region", "second", [60, 180]);
    it.launch(MAIN, 70, 5);
    it.launch(MAIN, 120, 30);
    let recording = it.save(&scratch);
    let expected = [("second", [1, 120, 120, 35, 35, 0]), ("first", [1, 100, 50, 5, 0, 0])];
    assert_rows(&recording, "torch_op_sum", &[], &expected);
    assert!(recording.stats(&["-r", "torch_op_sum"]).contains("(not counted: 1 still open at the end)"));
}

#[test]
fn shapes_divide_an_operators_row() {
    let (scratch, mut it) = (Scratch::new(), Training::new());
    for (times, shapes) in [([0, 10], "[[2, 3]]"), ([20, 70], "[[9, 9]]"), ([80, 95], "[[2, 3]]")] {
        it.operator(MAIN, "aten::relu", times).shapes(shapes);
    }
    let recording = it.save(&scratch);
    assert_eq!(
        recording.column("torch_op_shape_sum", "Shapes", "Total Time (ns)"),
        counts(&[("[[2, 3]]", 25), ("[[9, 9]]", 50)])
    );
    assert_rows(&recording, "torch_op_sum", &[], &[("aten::relu", [3, 75, 75, 0, 0, 0])]);
}

#[test]
fn the_default_reports_have_operators_only_when_the_trace_does() {
    let scratch = Scratch::new();
    let defaults = |recording: &Recording| -> Vec<String> {
        let all: Json = recording.stats(&["-f", "json"]).parse().unwrap();
        all.as_object().unwrap().keys().filter(|name| name.contains("torch")).cloned().collect()
    };
    let step = one_step().save(&scratch);
    assert_eq!(defaults(&step), ["torch_op_sum", "torch_module_sum"]);
    assert_eq!(step.column("pytorch_sum", "Range", "Instances")["ProfilerStep#12"], 1);
    assert_eq!(step.report("python_gil_sum").len(), 0);
    let mut other = Training::new();
    other.nvtx(MAIN, "packet, seq = 3", [0, 10]);
    assert_eq!(defaults(&other.save(&scratch)), [""; 0]);
}

fn with_emit_nvtx() -> Training {
    let mut it = Training::new();
    it.nvtx(MAIN, "batch, size = 3", [0, 1000]);
    it.nvtx(MAIN, "forward, op_id = 1", [10, 300]);
    it.nvtx(MAIN, "aten::mm, seq = 3, op_id = 9, sizes = [[2, 3], [3, 4]]", [100, 150]);
    it.launch(MAIN, 110, 1000);
    it.nvtx(AUTOGRAD, "autograd::engine::evaluate_function: MmBackward0, seq = 3, op_id = 10", [500, 600]);
    it.nvtx(AUTOGRAD, "MmBackward0, seq = 3, op_id = 11", [510, 590]);
    it.nvtx(AUTOGRAD, "aten::mm, op_id = 12, sizes = [[2, 4], [4, 3]]", [520, 560]);
    it.launch(AUTOGRAD, 530, 2000);
    it
}

#[test]
fn the_ranges_of_emit_nvtx_are_operators_unless_they_were_recorded_too() {
    let scratch = Scratch::new();
    let recording = with_emit_nvtx().save(&scratch);
    let expected = [
        ("forward", [1, 290, 240, 3000, 0, 2000]),
        ("autograd::engine::evaluate_function: MmBackward0", [1, 100, 20, 2000, 0, 2000]),
        ("aten::mm", [2, 90, 90, 3000, 3000, 2000]),
        ("MmBackward0", [1, 80, 40, 2000, 0, 2000]),
    ];
    assert_rows(&recording, "torch_op_sum", &[], &expected);
    assert_eq!(recording.column("torch_op_shape_sum", "Shapes", "GPU Time (ns)")["[[2, 3], [3, 4]]"], 1000);

    let mut both = with_emit_nvtx();
    both.operator(MAIN, "aten::mm", [101, 149]);
    assert_rows(&both.save(&scratch), "torch_op_sum", &[], &[("aten::mm", [1, 48, 48, 1000, 1000, 0])]);
}

#[test]
fn people_get_names_without_ids_and_scripts_keep_their_rows() {
    let scratch = Scratch::new();
    let recording = with_emit_nvtx().save(&scratch);
    for report in ["nvtx_sum", "nvtx_gpu_proj_sum"] {
        let table = recording.stats(&["-r", report]);
        assert_eq!(table.matches("aten::mm").count(), 1, "{table}");
        assert!(table.contains("batch, size = 3") && !table.contains("op_id"), "{table}");
    }
    assert_eq!(recording.ranges().len(), 6);
    for format in ["csv", "tsv", "json"] {
        assert_eq!(recording.stats(&["-r", "nvtx_sum", "-f", format]).matches("op_id").count(), 5);
    }
}

fn ask(viewer: &Viewer, question: &str, fields: Json) -> Json {
    viewer.ask(question, &fields).parse().unwrap()
}

/// The detail of the first event that a search finds.
fn find(viewer: &Viewer, text: &str) -> Json {
    let place = &ask(viewer, "search", json!({"text": text, "at": 0}))["place"];
    let fields =
        json!({"strip": place["strip"], "label": place["label"], "from": place["start"], "to": place["end"]});
    ask(viewer, "event", fields)
}

#[test]
fn the_viewer_shows_ids_as_arguments() {
    let scratch = Scratch::new();
    with_emit_nvtx().save(&scratch);
    let viewer = Viewer::start(&scratch);
    let Json::Object(detail) = find(&viewer, "aten::mm") else { panic!() };
    assert_eq!(detail["place"]["name"], "aten::mm");
    assert_eq!(
        detail["args"],
        json!({"style": "PushPop", "seq": "3", "op_id": "9", "sizes": "[[2, 3], [3, 4]]"})
    );
    let fields = json!({"strips": [detail["place"]["strip"]], "from": 0, "to": 1000, "pixels": 1000});
    assert_eq!(
        ask(&viewer, "tile", fields)["labels"][detail["place"]["label"].to_string()]["name"],
        "aten::mm"
    );
    let count =
        |text: &str| ask(&viewer, "search", json!({"text": text, "at": 0}))["count"].as_u64().unwrap();
    assert_eq!(["aten::mm", "seq", "op_id = 9"].map(count), [2, 0, 1]);
}

#[test]
fn the_viewer_names_the_strips_and_leads_from_a_backward_operator_to_its_cause() {
    let scratch = Scratch::new();
    one_step().save(&scratch);
    let viewer = Viewer::start(&scratch);
    let values =
        |list: &Json, value: fn(&Json) -> Json| list.as_array().unwrap().iter().map(value).collect::<Json>();
    let rows = &ask(&viewer, "outline", json!({}))["groups"][0]["rows"];
    assert_eq!(
        values(rows, |row| row["strips"].as_array().unwrap().iter().map(|it| it["name"].clone()).collect()),
        json!([
            ["PyTorch, projected", "GPU work"],
            ["PyTorch regions", "PyTorch operators"],
            ["PyTorch operators"]
        ])
    );
    let links =
        |text| values(&find(&viewer, text)["links"], |link| json!([link["how"], link["place"]["name"]]));
    assert_eq!(links("ReluBackward0"), json!([["autograd from", "aten::relu"]]));
    assert_eq!(links("aten::relu"), json!([["autograd to", "ReluBackward0"]]));
    assert_eq!(find(&viewer, "ProfilerStep#12")["args"]["step"], "12");
    // The operator `aten::linear` and the `aten::addmm` inside it launched the very same work.
    let (id, mut tile) = (&rows[0]["strips"][0]["id"], json!({"pending": true}));
    eventually(|| {
        tile = ask(
            &viewer,
            "tile",
            json!({"strips": [id], "from": 13_000_000, "to": 13_002_000, "pixels": 16_000}),
        );
        tile["pending"] == false
    });
    let firsts = tile["strips"][id.to_string()]
        .as_array()
        .unwrap()
        .iter()
        .map(|lane| &tile["labels"][lane[2].to_string()]["name"]);
    assert_eq!(firsts.collect::<Vec<_>>(), ["ProfilerStep", "forward", "aten::linear", "aten::addmm"]);
    let whole = |key: &str, name: &Json| json!({key: name, "from": 0, "to": 1_000_000_000});
    let modules = ask(&viewer, "table", whole("report", &json!("torch_module_sum")));
    let row =
        modules["subjects"].as_array().unwrap().iter().find(|subject| *subject == "nn.Module ReLU").unwrap();
    assert_eq!(
        values(&ask(&viewer, "instances", whole("name", row))["longest"], |place| place["name"].clone()),
        json!(["aten::relu"])
    );
}

#[test]
fn gpu_sum_leaves_out_the_regions_that_torch_profiler_repeats_on_a_stream() {
    let scratch = Scratch::new();
    let events = json!([
        {"ph": "X", "cat": "gpu_user_annotation", "name": "step", "pid": 0, "tid": 7, "ts": 10, "dur": 90},
        {"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": 10, "dur": 5, "args": {"correlation": 1}},
    ]);
    std::fs::write(scratch.path("a.json"), events.to_string()).unwrap();
    assert!(scratch.trace(&["import", "a.json"]).status.success());
    let imported = scratch.open("a.trace");
    assert_eq!(imported.column("gpu_sum", "Operation", "Total Time (ns)"), counts(&[("gemm", 5000)]));
    assert_eq!(
        imported.column("cuda_gpu_range_sum", "Range", "Total Time (ns)"),
        counts(&[("step", 90_000)])
    );
}
