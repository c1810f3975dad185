//! How reports, findings and exports show Python frames and the GIL, in made-up traces.

use crate::invented::{ACME, Invented, MS};
use crate::support::*;
use serde_json::{Value, json};
use trace_format::{
    Arg, Class, Entity, Kind, Launch, Link, LinkEnd, LinkScope, Location, Module, Nanos, SAMPLE_WEIGHT,
    StackId, Symbol, Thread, ThreadId,
};
use trace_vocabulary::{Api, GARBAGE_COLLECTION};

#[derive(Clone, Copy)]
enum Frame {
    /// A function, its file and a line.
    Python(&'static str, &'static str, u32),
    /// A function, which is empty if it has no name, and its module.
    Native(&'static str, &'static str),
}
use Frame::{Native, Python};

const TRAIN: &str = "/home/a/train.py";
const NUMPY: &str = "/venv/lib/python3.11/site-packages/numpy/__init__.py";
const LIBC: &str = "/usr/lib/libc.so.6";
const INTERPRETER: &str = "/usr/lib/libpython3.11.so.1.0";

const START: Frame = Native("__libc_start_main", LIBC);
const STRIPPED: Frame = Native("", "/usr/bin/python3.11");
const EVAL: Frame = Native("_PyEval_EvalFrameDefault", INTERPRETER);
const SGEMM: Frame = Native("sgemm", "/opt/libblas.so");
const MAIN: Frame = Python("<module>", TRAIN, 30);
const DOT: Frame = Python("dot", NUMPY, 5);

const fn transform(line: u32) -> Frame {
    Python("transform", TRAIN, line)
}

impl Invented {
    /// The outermost frame comes first.
    fn stack_of(&mut self, frames: &[Frame]) -> Arg {
        let mut stack = StackId::NONE;
        for &frame in frames {
            let catalog = &mut self.writer.catalog;
            let (name, path, file, line) = match frame {
                Python(function, file, line) => (function, file, file, line),
                Native(function, module) => (function, module, "", 0),
            };
            let [function, path, file] = [name, path, file].map(|text| catalog.text(text));
            let module = catalog.add_module(Module { path, ..Module::default() });
            let symbols = if name.is_empty() { Vec::new() } else { vec![Symbol { function, file, line }] };
            let location = catalog.add_location(Location {
                address: line.into(),
                module,
                symbols,
                ..Location::default()
            });
            stack = catalog.stack(stack, location);
            if let Python(..) = frame {
                self.attribute(Entity::Location(location), "language", "python");
            }
        }
        Arg::stack(stack)
    }

    /// Runs of samples, one after another from time 0. Each run is a count and a stack.
    fn sample(&mut self, thread: ThreadId, weight: u64, runs: &[(u64, &[Frame])]) {
        let track = self.track(Kind::SAMPLE, "cpu", "", thread);
        let arg = self.arg(SAMPLE_WEIGHT, trace_format::Value::Unsigned(weight));
        let (label, mut now) = (self.writer.catalog.label("sample", "", Class::PLAIN, &[arg]), weight / 2);
        for &(count, frames) in runs {
            let stack = self.stack_of(frames);
            for _ in 0..count {
                self.writer.instant(track, label, Nanos(now), &[stack]);
                now += weight;
            }
        }
    }

    /// Each is a kind of range, with its start and end in milliseconds.
    fn gil_ranges(&mut self, thread: ThreadId, ranges: &[(&str, u64, u64)]) {
        self.writer.catalog.describe_api(Api::PythonGil.description());
        let track = self.track(Kind::RANGE, "python-gil", "", thread);
        for &(kind, start, end) in ranges {
            let value = self.text(kind);
            let arg = self.arg("range_kind", value);
            let label = self.writer.catalog.label(kind, "", Class::PUSH_POP, &[arg]);
            self.writer.span(track, label, Nanos(start * MS), Nanos(end * MS), false, &[]);
        }
    }

    fn save(self) -> Scratch {
        let scratch = Scratch::new();
        std::fs::write(scratch.path("out.trace"), self.into_bytes()).unwrap();
        scratch
    }
}

/// A second of Python on the main thread, and a quarter of a second of native code on the other.
fn training() -> Scratch {
    let mut trace = Invented::empty();
    let import = [
        Python("<module>", TRAIN, 1),
        Python("_find_and_load", "<frozen importlib._bootstrap>", 1176),
        Python("<module>", "/home/a/helpers.py", 3),
    ];
    let collection = Python(GARBAGE_COLLECTION, "", 0);
    trace.sample(
        trace.main,
        4 * MS,
        &[
            (50, &[START, EVAL, import[0], EVAL, import[1], import[2]]),
            (100, &[START, STRIPPED, EVAL, MAIN, transform(14)]),
            (50, &[START, EVAL, MAIN, EVAL, transform(14), DOT, STRIPPED, SGEMM]),
            (25, &[MAIN, transform(15), Native("[truncated]", ""), SGEMM]),
            (25, &[START, EVAL, MAIN, transform(14), collection, Native("gc_collect", INTERPRETER)]),
        ],
    );
    trace.sample(
        trace.worker,
        MS,
        &[(250, &[Native("start_thread", LIBC), Native("spin", "/opt/libomp.so")])],
    );
    trace.save()
}

fn run(scratch: &Scratch, command: &str) -> String {
    succeed(scratch.command(TRACE).args(command.split(' ')))
}

/// The rows of a report as CSV, under their heading.
fn csv(scratch: &Scratch, report_and_flags: &str) -> Vec<String> {
    run(scratch, &format!("stats out.trace -f csv -r {report_and_flags}")).lines().map(String::from).collect()
}

fn findings(scratch: &Scratch, rule: &str) -> Vec<Value> {
    let all: Vec<Value> = serde_json::from_str(&run(scratch, "analyze out.trace -f json")).unwrap();
    all.into_iter().filter(|finding| finding["rule"] == rule).collect()
}

#[test]
fn native_time_is_charged_to_the_innermost_python_frame() {
    let scratch = training();
    assert_eq!(
        csv(&scratch, "python_sum"),
        [
            "Self (%),Self Samples,Total (%),Total Samples,Function,Module",
            "50.0,125,80.0,200,transform,train.py",
            "20.0,50,20.0,50,<module>,helpers.py",
            "20.0,50,20.0,50,dot,numpy/__init__.py",
            "10.0,25,10.0,25,[garbage collection],",
            "0.0,0,100.0,250,<module>,train.py",
            "0.0,0,20.0,50,_find_and_load,<frozen importlib._bootstrap>",
        ]
    );
    assert_eq!(
        csv(&scratch, "python_line_sum")[..6],
        [
            "Self (%),Self Samples,Total (%),Total Samples,File,Line,Function",
            "40.0,100,70.0,175,/home/a/train.py,14,transform",
            "20.0,50,20.0,50,/home/a/helpers.py,3,<module>",
            &format!("20.0,50,20.0,50,{NUMPY},5,dot"),
            "10.0,25,10.0,25,,,[garbage collection]",
            "10.0,25,10.0,25,/home/a/train.py,15,transform",
        ]
    );
    let note =
        "(percentages are of the samples that have Python frames: 250 of 500, or 80.0% of the CPU time)";
    assert!(run(&scratch, "stats out.trace -r python_sum").contains(note));
    assert!(!run(&scratch, "stats out.trace -r python_sum --tid 7").contains("percentages"));
}

#[test]
fn the_cpu_reports_keep_their_native_leaves() {
    let scratch = training();
    assert_eq!(
        csv(&scratch, "cpu_sum")[1..5],
        [
            "48.0,150,72.0,225,_PyEval_EvalFrameDefault,libpython3.11.so.1.0",
            "24.0,75,24.0,75,sgemm,libblas.so",
            "20.0,250,20.0,250,spin,libomp.so",
            "8.0,25,8.0,25,gc_collect,libpython3.11.so.1.0",
        ]
    );
    assert_eq!(csv(&scratch, "cpu_module_sum")[1], "56.0,175,72.0,225,libpython3.11.so.1.0");
    assert_eq!(csv(&scratch, "cpu_line_sum").len(), 1);
}

#[test]
fn the_summary_names_the_hottest_own_lines() {
    let scratch = training();
    let expected = "  python     1.00 s of CPU time, of which
              60.0%  transform (train.py:14)
              20.0%  <module> (helpers.py:3)
              10.0%  transform (train.py:15)
              10.0%  garbage collection
";
    let overview = run(&scratch, "stats out.trace");
    assert!(overview.contains(expected), "{overview}");
    let summary: Value = run(&scratch, "stats out.trace -r summary -f json").parse().unwrap();
    let line =
        |line, time| json!({"function": "transform", "file": TRAIN, "line": line, "cpu_ns": time * MS});
    let imported =
        json!({"function": "<module>", "file": "/home/a/helpers.py", "line": 3, "cpu_ns": 200 * MS});
    assert_eq!(
        summary["python"],
        json!({
            "cpu_ns": 1000 * MS, "lines": [line(14, 600), imported, line(15, 100)],
            "imports_ns": 0, "garbage_collection_ns": 100 * MS,
        })
    );
}

#[test]
fn importing_an_installed_package_counts_as_imports() {
    let mut trace = Invented::empty();
    let import = Python("_find_and_load", "<frozen importlib._bootstrap>", 1176);
    trace.sample(trace.main, MS, &[(30, &[EVAL, MAIN, import, DOT]), (10, &[EVAL, MAIN, transform(14)])]);
    let summary = run(&trace.save(), "stats out.trace -r summary");
    assert!(summary.ends_with("25.0%  transform (train.py:14)\n              75.0%  imports\n"), "{summary}");
}

#[test]
fn a_program_with_no_own_code_is_summed_up_by_its_innermost_lines() {
    let mut trace = Invented::empty();
    trace.sample(trace.main, MS, &[(10, &[EVAL, Python("<module>", "<string>", 1), DOT])]);
    let summary = run(&trace.save(), "stats out.trace -r summary");
    assert!(summary.ends_with("100.0%  dot (numpy/__init__.py:5)\n"), "{summary}");
}

#[test]
fn a_trace_without_python_frames_has_no_python_reports() {
    let mut trace = Invented::empty();
    trace.sample(trace.main, MS, &[(10, &[START, EVAL])]);
    let scratch = trace.save();
    let reports: Value = run(&scratch, "stats out.trace -f json").parse().unwrap();
    let names: Vec<_> = reports.as_object().unwrap().keys().collect();
    assert!(!names.iter().any(|name| name.contains("python") || name.contains("gil")), "{names:?}");
    assert_eq!(reports["summary"].get("python"), None);
    let folded = run(&scratch, "export out.trace --format folded");
    assert_eq!(folded, "app;__libc_start_main;_PyEval_EvalFrameDefault 10\n");
}

#[test]
fn trees_hide_the_interpreter_unless_asked() {
    let scratch = training();
    assert_eq!(
        run(&scratch, "export out.trace --format folded").lines().collect::<Vec<_>>(),
        [
            "app;<module> (train.py);transform (train.py) 400",
            "app;<module> (train.py);transform (train.py);dot (numpy/__init__.py);sgemm 200",
            "app;<module> (train.py);transform (train.py);[garbage collection] 100",
            "app;<module> (train.py);transform (train.py);sgemm 100",
            "app;<module> (train.py);_find_and_load (<frozen importlib._bootstrap>);<module> (helpers.py) 200",
            "app;start_thread;spin 250",
        ]
    );
    let whole = run(&scratch, "export out.trace --format folded --interpreter-frames");
    for line in [
        "app;__libc_start_main;python3.11+0x0;_PyEval_EvalFrameDefault;<module> (train.py);transform (train.py) 400\n",
        "app;<module> (train.py);transform (train.py);[truncated];sgemm 100\n",
    ] {
        assert!(whole.contains(line), "{whole}");
    }
    let svg = run(&scratch, "export out.trace --format flamegraph");
    assert!(svg.contains("<title>transform (train.py) (800 samples, 64.00%)"), "{svg}");
    assert_eq!(csv(&scratch, "cpu_top_down")[1], "0.0,0,80.0,250,0,<module> (train.py),train.py");
    assert_eq!(
        csv(&scratch, "cpu_top_down --interpreter-frames")[1],
        "0.0,0,72.0,225,0,__libc_start_main,libc.so.6"
    );
}

#[test]
fn json_lines_give_each_python_frames_file_and_line() {
    let events = run(&training(), "export out.trace --format jsonl --from 0.2 --to 0.204");
    let events: Vec<Value> = events.lines().map(|line| line.parse().unwrap()).collect();
    let of_thread = |tid: u32| events.iter().find(|event| event["tid"] == tid).unwrap();
    assert_eq!(of_thread(7)["stack"][0], "transform");
    assert_eq!(
        of_thread(7)["python_stack"],
        json!([
            {"function": "transform", "file": TRAIN, "line": 14},
            {"function": "<module>", "file": TRAIN, "line": 30},
        ])
    );
    assert_eq!(of_thread(8).get("python_stack"), None);
}

#[test]
fn python_frames_survive_sqlite_and_a_merge() {
    let scratch = training();
    run(&scratch, "export out.trace --format sqlite -o db");
    run(&scratch, "import db -o imported.trace");
    std::fs::write(scratch.path("empty.trace"), Invented::empty().into_bytes()).unwrap();
    run(&scratch, "merge out.trace empty.trace -o merged.trace");
    let lines = |file| run(&scratch, &format!("stats {file} -f csv -r python_line_sum"));
    assert_eq!(lines("imported.trace"), lines("out.trace"));
    assert_eq!(lines("merged.trace"), lines("out.trace"));
}

#[test]
fn a_lock_is_blamed_on_the_own_line_that_waited_for_it() {
    let mut trace = Invented::with_kernels_of(MS);
    let calls = trace.track(Kind::CALL, "waits", "", trace.main);
    let wait = [Python("wait", "/usr/lib/python3.11/threading.py", 320), EVAL, Native("sem_wait", LIBC)];
    let own = trace.stack_of(&[&[EVAL, MAIN, transform(14)], &wait[..]].concat());
    let library = trace.stack_of(&wait);
    trace.span(calls, "grab", Class::PLAIN, [0, 400 * MS], &[own]);
    trace.span(calls, "grab", Class::PLAIN, [500 * MS, 1000 * MS], &[library]);
    let found = findings(&trace.save(), "lock-contention");
    assert_eq!(
        found.iter().map(|finding| finding["cause"].as_str().unwrap()).collect::<Vec<_>>(),
        [
            "threads waited for each other in grab, called from transform (train.py:14)",
            "threads waited for each other in grab, called from update (app.py)",
        ]
    );
}

#[test]
fn a_diff_matches_a_function_whose_lines_moved() {
    let scratch = Scratch::new();
    for (file, count, line) in [("old.trace", 100, 14), ("new.trace", 200, 19)] {
        let mut trace = Invented::empty();
        trace.sample(trace.main, 4 * MS, &[(count, &[EVAL, MAIN, transform(line), DOT, SGEMM])]);
        std::fs::write(scratch.path(file), trace.into_bytes()).unwrap();
    }
    for (flag, name) in [("", "transform (train.py)"), (" --interpreter-frames", "sgemm")] {
        let rows: Vec<Value> =
            serde_json::from_str(&run(&scratch, &format!("diff old.trace new.trace -f json{flag}"))).unwrap();
        let functions = rows.iter().filter(|row| row["Kind"] == "function");
        let effects: Value = functions.map(|row| json!([row["Name"], row["Effect (ns)"]])).collect();
        assert_eq!(effects, json!([[name, 400 * MS]]));
    }
}

#[test]
fn symbolize_has_nothing_to_look_up_for_python_files() {
    let mut trace = Invented::empty();
    trace.sample(
        trace.main,
        MS,
        &[(10, &[Python("<module>", TRAIN, 0), DOT, Python(GARBAGE_COLLECTION, "", 0)])],
    );
    let scratch = trace.save();
    let said = scratch.command(TRACE).args(["symbolize", "out.trace"]).output().unwrap().stderr;
    let said = String::from_utf8(said).unwrap();
    assert!(said.contains("every function in it has a name already") && !said.contains(".py"), "{said}");
}

#[test]
fn gpu_work_leads_back_to_the_line_that_launched_it() {
    let mut trace = Invented::empty();
    trace.writer.catalog.describe_api(&ACME);
    trace.writer.catalog.describe_api(Api::Pytorch.description());
    let (main, worker) = (trace.main, trace.worker);
    let queue = trace.track(Kind::GPU, "acme", "", ThreadId::NONE);
    let calls = [main, worker].map(|thread| trace.track(Kind::CALL, "acme", "", thread));
    let operators = [main, worker].map(|thread| trace.track(Kind::RANGE, "pytorch", "", thread));
    let [direct, outer, inner, library] =
        [&[MAIN, transform(14), DOT][..], &[MAIN], &[MAIN, Python("forward", TRAIN, 22)], &[DOT]]
            .map(|frames| trace.stack_of(frames));
    let kind = trace.writer.catalog.text("autograd");
    let link = |end| Link { kind, id: 9, end, scope: LinkScope::Process }.arg();
    trace.span(operators[0], "mm", Class::PUSH_POP, [200 * MS, 210 * MS], &[inner, link(LinkEnd::Out)]);
    trace.span(operators[0], "step", Class::PUSH_POP, [0, 400 * MS], &[outer]);
    trace.span(operators[1], "MmBackward", Class::PUSH_POP, [600 * MS, 610 * MS], &[link(LinkEnd::In)]);
    // When it is launched, by which thread and with what stack, and the kernel with its milliseconds.
    let launches = [
        (10, 0, Some(direct), "smooth", 30),
        (100, 0, Some(direct), "smooth", 50),
        (200, 0, None, "gemm", 60),
        (300, 0, None, "fill", 15),
        (410, 0, None, "stray", 7),
        (500, 0, Some(library), "dot", 5),
        (601, 1, None, "gemm_grad", 40),
    ];
    for (at, thread, stack, kernel, length) in launches {
        let [start, end] = [at * MS, (at + 1) * MS];
        let call = trace.span(calls[thread], "acmeLaunch", Class::PLAIN, [start, end], stack.as_slice());
        let launch = Launch::new([main, worker][thread], call, Nanos(start), Nanos(end));
        trace.span(queue, kernel, Class::KERNEL, [end, end + length * MS], &launch.args(Nanos(end)));
    }
    let scratch = trace.save();
    assert_eq!(
        csv(&scratch, "python_gpu_sum"),
        [
            "Time (%),Total Time (ns),Instances,Avg (ns),File,Line,Function,Operation",
            "40.0,80000000,2,40000000.0,/home/a/train.py,14,transform,smooth",
            "30.0,60000000,1,60000000.0,/home/a/train.py,22,forward,gemm",
            "20.0,40000000,1,40000000.0,/home/a/train.py,22,forward,gemm_grad",
            "7.5,15000000,1,15000000.0,/home/a/train.py,30,<module>,fill",
            &format!("2.5,5000000,1,5000000.0,{NUMPY},5,dot,dot"),
        ]
    );
    let table = run(&scratch, "stats out.trace -r python_gpu_sum");
    assert!(table.contains("not counted: 7.00 ms of GPU work whose launch has no Python frames"), "{table}");
    // This work was launched before the window, and the backward operator's line comes from another thread.
    for filter in ["--from 0.62", "--tid 8"] {
        assert_eq!(
            csv(&scratch, &format!("python_gpu_sum {filter}"))[1..],
            ["100.0,40000000,1,40000000.0,/home/a/train.py,22,forward,gemm_grad"]
        );
    }
}

/// The main thread waits 400 ms for the GIL, mostly while the worker runs `crunch`.
fn contended() -> Invented {
    let mut trace = Invented::empty();
    let name = trace.writer.catalog.text("logger");
    let logger = trace.writer.catalog.add_thread(Thread { process: trace.process, tid: 9, name });
    trace.gil_ranges(trace.main, &[("lock-wait", 0, 100), ("lock-hold", 100, 150), ("lock-wait", 200, 500)]);
    trace
        .gil_ranges(trace.worker, &[("lock-hold", 0, 100), ("lock-wait", 100, 200), ("lock-hold", 200, 400)]);
    trace.gil_ranges(logger, &[("lock-hold", 420, 500)]);
    let [first, second, parse] = [("crunch", 8), ("crunch", 9), ("parse", 3)]
        .map(|(function, line)| [EVAL, Python(function, "/home/a/work.py", line)]);
    // `parse` has the hottest line, and most samples overall, but few of those fall while others wait.
    trace.sample(trace.worker, 5 * MS, &[(20, &first), (20, &parse), (16, &second), (140, &parse)]);
    trace
}

#[test]
fn the_gil_report_says_who_waited_and_who_held_it() {
    let scratch = contended().save();
    assert_eq!(
        csv(&scratch, "gil_sum"),
        [
            "PID,TID,Name,Waited (ns),Waits,Max Wait (ns),Held (ns),Holder (%),Holder TID,Holder",
            "7,7,main,400000000,2,300000000,50000000,75.0,8,worker",
            "7,8,worker,100000000,1,100000000,300000000,50.0,7,main",
            "7,9,logger,0,0,0,80000000,,,",
        ]
    );
    assert_eq!(
        csv(&scratch, "gil_sum --tid 7 --from 0.38 --to 0.48")[1..],
        ["7,7,main,100000000,1,100000000,0,60.0,9,logger"]
    );
}

#[test]
fn a_finding_names_what_the_holder_of_the_gil_was_running() {
    let found = findings(&contended().save(), "gil-contention");
    assert_eq!(
        found,
        [json!({
            "rule": "gil-contention", "cost_ns": 500 * MS, "start_ns": 200 * MS, "end_ns": 500 * MS,
            "cause": "2 threads waited for Python's GIL, held most by worker (tid 8) in crunch (work.py)",
            "advice": "move the holder's work to another process, or into code that releases the GIL, as NumPy's does",
            "evidence": [
                "3 waits of up to 300 ms, which add up to 50% of the run",
                "waited for by main (tid 7) 80%, worker (tid 8) 20%",
                "held meanwhile by worker (tid 8) 60%, logger (tid 9) 16%, main (tid 7) 10%",
                "of the holder's 60 samples: parse (work.py:3) 40%, crunch (work.py:8) 33%, crunch (work.py:9) 27%",
            ],
        })]
    );
    let mut slight = Invented::empty();
    slight.gil_ranges(slight.main, &[("lock-wait", 0, 99)]);
    assert_eq!(findings(&slight.save(), "gil-contention"), [Value::Null; 0]);
}

#[test]
fn an_idle_gpu_is_blamed_on_a_python_line_or_on_the_gil() {
    let mut trace = Invented::with_kernels_of(MS);
    let waits: Vec<_> = (0..10).map(|step| ("lock-wait", 100 * step + 30, 100 * step + 90)).collect();
    trace.gil_ranges(trace.main, &waits);
    trace.sample(trace.main, 4 * MS, &[(250, &[EVAL, MAIN, transform(14), DOT, SGEMM])]);
    let found = findings(&trace.save(), "gpu-idle");
    assert_eq!(
        found.iter().map(|finding| finding["cause"].as_str().unwrap()).collect::<Vec<_>>(),
        [
            "GPU 0 was idle while main (tid 7) was waiting for Python's GIL",
            "GPU 0 was idle while main (tid 7) was running transform (train.py:14)",
        ]
    );
}
