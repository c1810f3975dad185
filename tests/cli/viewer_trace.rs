//! A made-up trace for the viewer's tests, with more rows than fit on a screen and figures that are easy to check.

use crate::support::Scratch;
use trace_format::*;

pub const MS: u64 = 1_000_000;

pub struct Plan {
    /// How many times the main thread has `outer`, `middle` and `inner`, one inside another, in ten seconds.
    pub nested_ranges: u64,
    /// The milliseconds that it spends in `solve` and then in `parse`, in each of 250 rounds.
    pub solve_and_parse: [u64; 2],
    pub idle_threads: u32,
    pub recorded_at_s: u64,
}

pub const USUAL: Plan =
    Plan { nested_ranges: 20_000, solve_and_parse: [30, 10], idle_threads: 0, recorded_at_s: 1 };

struct Maker {
    writer: Writer<FileSink<std::fs::File>>,
    process: ProcessId,
}

impl Maker {
    fn thread(&mut self, tid: u32, name: &str) -> ThreadId {
        let name = self.writer.catalog.text(name);
        self.writer.catalog.add_thread(Thread { process: self.process, tid, name })
    }

    fn track(&mut self, kind: Kind, source: &str, track: Track) -> TrackId {
        let source = self.writer.catalog.text(source);
        self.writer.catalog.add_track(Track { process: self.process, kind, source, ..track })
    }

    fn span(
        &mut self,
        track: TrackId,
        (name, class): (&str, Class),
        (start, length): (u64, u64),
        args: &[Arg],
    ) {
        let label = self.writer.catalog.label(name, "", class, &[]);
        self.writer.span(track, label, Nanos(start), Nanos(start + length), false, args);
    }

    fn add_nested(&mut self, thread: ThreadId, count: u64) {
        let track = self.track(Kind::RANGE, "nvtx", Track { thread, ..Track::default() });
        let labels = ["outer", "middle", "inner"]
            .map(|name| self.writer.catalog.label(name, "", Class::PUSH_POP, &[]));
        let (step, mut random) = (10_000 * MS / count, 1_u64);
        for start in (0..count).map(|number| number * step) {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let length = step / 2 + (random >> 33) % (step / 4);
            for (depth, label) in (0..).zip(labels) {
                self.writer.begin(track, label, Nanos(start + depth * step / 16), &[]);
            }
            for depth in (0..3).rev() {
                self.writer.end(track, Nanos(start + length - depth * step / 16), &[]);
            }
        }
    }

    /// Gives the time of the last.
    fn add_samples(&mut self, thread: ThreadId, [solve, parse]: [u64; 2]) -> u64 {
        let track = self.track(Kind::SAMPLE, "cpu", Track { thread, ..Track::default() });
        let catalog = &mut self.writer.catalog;
        let path = catalog.text("/home/user/app");
        let module = catalog.add_module(Module { path, ..Module::default() });
        let [main, solving, parsing] = ["main", "solve", "parse"].map(|name| {
            let symbols = vec![Symbol { function: catalog.text(name), ..Symbol::default() }];
            catalog.add_location(Location { module, symbols, ..Location::default() })
        });
        let (root, label) =
            (catalog.stack(StackId::NONE, main), catalog.label("sample", "", Class::PLAIN, &[]));
        let stacks = [solving, parsing].map(|leaf| catalog.stack(root, leaf));
        let count = 250 * (solve + parse);
        for number in 0..count {
            let stack = stacks[usize::from(number % (solve + parse) >= solve)];
            self.writer.instant(track, label, Nanos((number + 1) * MS), &[Arg::stack(stack)]);
        }
        count * MS
    }

    /// GPU 0 is busy for 45% of the time, with a pass inside each submit, and GPU 1 for 5%.
    fn add_gpus(&mut self, thread: ThreadId) {
        let [drawing, computing] = [(0, "vulkan"), (1, "cuda")].map(|(number, source)| {
            let device = self.writer.catalog.add_device(Device { number, ..Device::default() });
            self.track(Kind::GPU, source, Track { device, ..Track::default() })
        });
        for start in (0..100).map(|number| number * 100 * MS) {
            self.span(drawing, ("submit", Class::SUBMIT), (start, 45 * MS), &[]);
            self.span(drawing, ("pass", Class::PASS), (start + MS, 40 * MS), &[]);
        }
        let tiles: Vec<_> = (0..20).map(|number| format!("library::Tile<{number}>")).collect();
        let kernel = format!("void library::gemm<{}>(float*)", tiles.join(", "));
        // The first kernel's launch was before the recording, and the second's is the only call.
        let calls = self.track(Kind::CALL, "cuda", Track { thread, ..Track::default() });
        self.span(calls, ("cudaLaunchKernel", Class::PLAIN), (4000 * MS, MS), &[Arg::correlation(9)]);
        let launch = self.writer.catalog.label("cudaLaunchKernel", "", Class::PLAIN, &[]);
        let launch = Launch::new(thread, launch, Nanos(4000 * MS), Nanos(4001 * MS)).args(Nanos(5000 * MS));
        self.span(computing, (&kernel, Class::KERNEL), (0, 250 * MS), &[Arg::correlation(8)]);
        self.span(
            computing,
            (&kernel, Class::KERNEL),
            (5000 * MS, 250 * MS),
            &[&[Arg::correlation(9)], &launch[..]].concat(),
        );
    }

    /// Each has eight ranges of its own name. The last also has 500 names, and ranges of uneven lengths.
    fn add_workers(&mut self) {
        for number in 1..=40 {
            let thread = self.thread(100 + number, &format!("worker {number}"));
            for source in ["nvtx", "opencl"] {
                let kind = if source == "nvtx" { Kind::RANGE } else { Kind::CALL };
                let track = self.track(kind, source, Track { thread, ..Track::default() });
                let name = if source == "nvtx" { format!("task {number}") } else { "clFinish".into() };
                for start in (0..8).map(|step| step * 1250 * MS + u64::from(number)) {
                    self.span(track, (&name, Class::PUSH_POP), (start, 700 * MS), &[]);
                }
            }
        }
        let thread = self.thread(200, "loader");
        let track = self.track(Kind::RANGE, "nvtx", Track { thread, ..Track::default() });
        for number in 0..500 {
            self.span(track, (&format!("rare {number}"), Class::PUSH_POP), (number * 1000, 500), &[]);
        }
        for number in 0..100 {
            let length =
                [(31, 24), (70, 90)].iter().find(|(at, _)| *at == number).map_or(2, |(_, length)| *length);
            self.span(track, ("uneven", Class::PUSH_POP), (number * 99 * MS + MS, length * MS), &[]);
        }
    }
}

pub fn write(scratch: &Scratch, file: &str, plan: &Plan) {
    let mut writer = Writer::new(
        FileSink::new(std::fs::File::create(scratch.path(file)).unwrap(), Compression::Zstd).unwrap(),
    );
    let moment = plan.recorded_at_s * 1000 * MS;
    writer.catalog.add_anchor(Anchor { at: Nanos(0), monotonic_ns: moment, utc_ns: moment });
    writer.catalog.add_fact("sampling_hz", "1000");
    let name = writer.catalog.text("app");
    let mut maker =
        Maker { process: writer.catalog.add_process(Process { pid: 7, name, ..Process::default() }), writer };
    let main = maker.thread(7, "main thread");
    maker.add_nested(main, plan.nested_ranges);
    maker.add_gpus(main);
    maker.add_workers();
    let end = maker.add_samples(main, plan.solve_and_parse);
    for tid in (1000..).take(plan.idle_threads as usize) {
        let thread = maker.thread(tid, "idle");
        let track = maker.track(Kind::SWITCH, "cpu", Track { thread, ..Track::default() });
        maker.span(track, ("running", Class::RUNNING), (u64::from(tid) * 1000, 500), &[]);
    }
    let (name, key) = (maker.writer.catalog.text("resident_bytes"), maker.writer.catalog.text("value"));
    let counter = maker.track(Kind::COUNTER, "cpu", Track { name, ..Track::default() });
    maker.span(
        counter,
        ("resident_bytes", Class::PLAIN),
        (0, end),
        &[Arg::new(key, Value::Unsigned(221_265_920))],
    );
    maker.writer.finish(Nanos(end)).close().unwrap();
}
