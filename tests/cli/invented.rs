//! A trace of four APIs that `trace` has never heard of, one of each kind. It has attributes, links and a float counter.

use trace_format::*;
use trace_vocabulary::{ApiKind, Description, Role};

pub const MS: u64 = 1_000_000;
pub const STEPS: u64 = 10;
/// The readings of the counter `power`, one every 100 ms.
pub const POWER: [f64; 3] = [0.5, -2.25, 71.5];

pub const ACME: Description = Description {
    name: "acme",
    title: "Acme",
    kind: ApiKind::Gpu,
    queue_word: "lane",
    ranges_word: "zones",
    roles: &[(Role::Launch, "acmeLaunch"), (Role::Sync, "acmeWait")],
    own_gpu_reports: true,
    pinned_memory: "acmePin",
    replayable_work: "an Acme recipe",
    ..Description::DEFAULT
};
const TAGS: Description =
    Description { name: "tags", title: "Tags", kind: ApiKind::Annotations, ..Description::DEFAULT };
const WAITS: Description = Description {
    name: "waits",
    title: "Waits",
    kind: ApiKind::Blocking,
    roles: &[(Role::Lock, "grab"), (Role::Sleep, "nap")],
    ..Description::DEFAULT
};
const COMMS: Description =
    Description { name: "comms", title: "Comms", kind: ApiKind::Library, ..Description::DEFAULT };

pub struct Invented {
    pub writer: Writer<FileSink<Vec<u8>>>,
    pub process: ProcessId,
    pub device: DeviceId,
    pub main: ThreadId,
    pub worker: ThreadId,
}

impl Invented {
    /// A process with two threads and a GPU, and no events.
    pub fn empty() -> Self {
        let mut writer = Writer::new(FileSink::new(Vec::new(), Compression::None).unwrap());
        let catalog = &mut writer.catalog;
        catalog.add_anchor(Anchor { at: Nanos(0), monotonic_ns: 1, utc_ns: 1_000_000 });
        let [app, main, worker, gpu] = ["app", "main", "worker", "Acme One"].map(|text| catalog.text(text));
        let process = catalog.add_process(Process { pid: 7, name: app, ..Process::default() });
        let [main, worker] =
            [(7, main), (8, worker)].map(|(tid, name)| catalog.add_thread(Thread { process, tid, name }));
        let device = catalog.add_device(Device { name: gpu, ..Device::default() });
        Self { writer, process, device, main, worker }
    }

    pub fn text(&mut self, text: &str) -> Value {
        Value::Text(self.writer.catalog.text(text))
    }

    pub fn arg(&mut self, key: &str, value: Value) -> Arg {
        Arg::new(self.writer.catalog.text(key), value)
    }

    pub fn attribute(&mut self, entity: Entity, key: &str, text: &str) {
        let value = self.text(text);
        self.writer.catalog.set_attribute(entity, key, value);
    }

    /// A track with no thread is the GPU's.
    pub fn track(&mut self, kind: Kind, source: &str, name: &str, thread: ThreadId) -> TrackId {
        let [source, name] = [source, name].map(|text| self.writer.catalog.text(text));
        let device = if thread == ThreadId::NONE { self.device } else { DeviceId::NONE };
        self.writer.catalog.add_track(Track {
            number: 3,
            process: self.process,
            thread,
            device,
            source,
            name,
            kind,
        })
    }

    /// `name` may be `domain:name`.
    pub fn span(
        &mut self,
        track: TrackId,
        name: &str,
        class: Class,
        [start, end]: [u64; 2],
        args: &[Arg],
    ) -> LabelId {
        let (domain, name) = name.split_once(':').unwrap_or(("", name));
        let label = self.writer.catalog.label(name, domain, class, &[]);
        self.writer.span(track, label, Nanos(start), Nanos(end), false, args);
        label
    }

    /// Ten steps of 100 ms. In each, the main thread launches a kernel, naps for 60 ms and sends the worker a message.
    pub fn with_kernels_of(kernel_ns: u64) -> Self {
        let mut this = Self::empty();
        for api in [ACME, TAGS, WAITS, COMMS] {
            this.writer.catalog.describe_api(&api);
        }
        this.attribute(Entity::Process(this.process), "container", "job-1");
        this.attribute(Entity::Device(this.device), "pci_address", "0000:3b:00.0");
        this.writer.catalog.set_attribute(Entity::Device(this.device), "compute_units", Value::Unsigned(12));
        this.add_steps(kernel_ns);

        let jobs = this.track(Kind::RANGE, "tags", "start/end", this.worker);
        this.span(jobs, "job", Class::START_END, [0, 1000 * MS], &[]);
        let marks = this.track(Kind::MARK, "tags", "", this.main);
        let (tick, loss) = (
            this.writer.catalog.label("tick", "solver", Class::PLAIN, &[]),
            this.arg("loss", Value::Float(0.25)),
        );
        this.writer.instant(marks, tick, Nanos(96 * MS), &[loss]);
        let power = this.track(Kind::COUNTER, "sensors", "power", ThreadId::NONE);
        this.attribute(Entity::Track(power), "unit", "W");
        this.attribute(Entity::Track(power), "scope", "device");
        for (start, reading) in (0..).map(|step| step * 100 * MS).zip(POWER) {
            let value = this.arg("value", Value::Float(reading));
            this.span(power, "power", Class::PLAIN, [start, start + 100 * MS], &[value]);
        }
        this
    }

    fn python_stack(&mut self, function: &str) -> Arg {
        let [function, path] = [function, "/home/app.py"].map(|text| self.writer.catalog.text(text));
        let module = self.writer.catalog.add_module(Module { path, ..Module::default() });
        let symbols = vec![Symbol { function, ..Symbol::default() }];
        let location = self.writer.catalog.add_location(Location { module, symbols, ..Location::default() });
        self.attribute(Entity::Location(location), "language", "python");
        Arg::stack(self.writer.catalog.stack(StackId::NONE, location))
    }

    fn add_steps(&mut self, kernel_ns: u64) {
        let (main, worker) = (self.main, self.worker);
        let ranges = self.track(Kind::RANGE, "tags", "solver", main);
        let zones = self.track(Kind::RANGE, "acme", "", main);
        let queue = self.track(Kind::GPU, "acme", "", ThreadId::NONE);
        let [launches, naps, sends, grabs, receives] =
            [("acme", main), ("waits", main), ("comms", main), ("waits", worker), ("comms", worker)]
                .map(|(source, thread)| self.track(Kind::CALL, source, "", thread));
        let (in_load, in_update) = (self.python_stack("load_batch"), self.python_stack("update"));
        let (step_label, message) = (
            self.writer.catalog.label("step", "solver", Class::PUSH_POP, &[]),
            self.writer.catalog.text("message"),
        );
        for step in 0..STEPS {
            let at = |milliseconds: u64| (100 * step + milliseconds) * MS;
            let number = self.arg("payload", Value::Unsigned(step));
            self.writer.begin(ranges, step_label, Nanos(at(0)), &[number]);
            self.span(zones, "submit", Class::PUSH_POP, [at(1), at(3)], &[]);
            let correlation = Arg::correlation(1 << 50 | step);
            let call = self.span(launches, "acmeLaunch", Class::PLAIN, [at(1), at(2)], &[correlation]);
            let mut args = Launch::new(main, call, Nanos(at(1)), Nanos(at(2))).args(Nanos(at(3))).to_vec();
            args.push(correlation);
            self.span(queue, "advance", Class::KERNEL, [at(3), at(3) + kernel_ns], &args);
            self.span(ranges, "solver:prepare", Class::PUSH_POP, [at(29), at(91)], &[]);
            self.span(naps, "nap", Class::PLAIN, [at(30), at(90)], &[in_load]);
            self.span(grabs, "grab", Class::PLAIN, [at(10), at(40)], &[in_update]);
            let link = |end| Link { kind: message, id: step, end, scope: LinkScope::Process }.arg();
            let bytes = self.arg("bytes", Value::Unsigned(64));
            self.span(sends, "comms_send", Class::PLAIN, [at(91), at(92)], &[link(LinkEnd::Out), bytes]);
            // This starts as the names of locks in `waits` do, but is no lock, since it belongs to another API.
            self.span(receives, "grab_message", Class::PLAIN, [at(93), at(99)], &[link(LinkEnd::In)]);
            self.writer.end(ranges, Nanos(at(95)), &[]);
        }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.writer.finish(Nanos(1000 * MS)).close().unwrap()
    }
}
