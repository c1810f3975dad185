//! Carries events from one trace into another, with only the definitions that they use.

use crate::entity::Entity;
use crate::model::{
    Arg, ArgType, Device, DeviceId, Kind, Label, LabelId, Location, LocationId, Module, ModuleId, Nanos,
    Process, ProcessId, StackId, Symbol, TextId, Thread, ThreadId, Track, TrackId, Value,
};
use crate::read::catalog::{Catalog, SAMPLE_WEIGHT};
use crate::write::batch::Sink;
use crate::write::catalog::CatalogWriter;
use crate::write::sequence::{Sequencer, Span};
use rustc_hash::FxHashMap;

/// What the ids of one trace have become in another.
pub struct Transcriber<'a> {
    source: &'a Catalog,
    /// Where a moment of the source is in the new trace.
    new_time: Box<dyn Fn(Nanos) -> Nanos + 'a>,
    texts: FxHashMap<TextId, TextId>,
    processes: FxHashMap<ProcessId, ProcessId>,
    threads: FxHashMap<ThreadId, ThreadId>,
    devices: FxHashMap<DeviceId, DeviceId>,
    tracks: FxHashMap<TrackId, TrackId>,
    labels: FxHashMap<LabelId, LabelId>,
    modules: FxHashMap<ModuleId, ModuleId>,
    locations: FxHashMap<LocationId, LocationId>,
    stacks: FxHashMap<StackId, StackId>,
    args: Vec<Arg>,
    /// Whether a sample whose label states no weight is given the one that it has in the source.
    states_weights: bool,
    weighted_labels: FxHashMap<LabelId, LabelId>,
    has_copied_sources: bool,
    skipped_args: u64,
}

/// Gives what `$id` has become, which `$make` works out the first time.
macro_rules! once {
    ($table:expr, $id:expr, $make:expr) => {
        match $table.get(&$id) {
            Some(&known) => known,
            None if $id == Default::default() => $id,
            None => {
                let made = $make;
                $table.insert($id, made);
                made
            }
        }
    };
}

impl<'a> Transcriber<'a> {
    pub fn new(source: &'a Catalog, new_time: impl Fn(Nanos) -> Nanos + 'a) -> Self {
        Self {
            source,
            new_time: Box::new(new_time),
            texts: FxHashMap::default(),
            processes: FxHashMap::default(),
            threads: FxHashMap::default(),
            devices: FxHashMap::default(),
            tracks: FxHashMap::default(),
            labels: FxHashMap::default(),
            modules: FxHashMap::default(),
            locations: FxHashMap::default(),
            stacks: FxHashMap::default(),
            args: Vec::new(),
            states_weights: false,
            weighted_labels: FxHashMap::default(),
            has_copied_sources: false,
            skipped_args: 0,
        }
    }

    /// Makes every sample state its weight, for a new trace whose `sampling_hz` is not the source's.
    pub fn state_sample_weights(&mut self) {
        self.states_weights = true;
    }

    fn text(&mut self, id: TextId, out: &mut CatalogWriter) -> TextId {
        once!(self.texts, id, out.text(&self.source[id]))
    }

    /// How many arguments and attributes were left out because their types are from a later version. Such a value may
    /// be an id, which would mean something else in the new trace.
    pub fn skipped_args(&self) -> u64 {
        self.skipped_args
    }

    /// Copies the named values of a label or of an entity's attributes.
    fn values(&mut self, args: &[Arg], out: &mut CatalogWriter) -> Vec<Arg> {
        let mut copies = Vec::new();
        for &arg in args {
            if arg.value().is_some() {
                copies.push(self.arg(arg, out));
            } else {
                self.skipped_args += 1;
            }
        }
        copies
    }

    fn attributes(&mut self, old: Entity, new: Entity, out: &mut CatalogWriter) {
        for arg in self.values(self.source.attributes(old), out) {
            out.set_attribute_arg(new, arg);
        }
    }

    /// Copies the attributes of every source, once. They say what was traced, even where it gave no events.
    pub fn sources(&mut self, out: &mut CatalogWriter) {
        if !std::mem::replace(&mut self.has_copied_sources, true) {
            for &old in self.source.sources_with_attributes() {
                let new = self.text(old, out);
                self.attributes(Entity::Source(old), Entity::Source(new), out);
            }
        }
    }

    /// Copies a process. It keeps its parent only if that has been copied already.
    pub fn process(&mut self, id: ProcessId, out: &mut CatalogWriter) -> ProcessId {
        self.sources(out);
        once!(self.processes, id, {
            let old = &self.source[id];
            let [name, path, host, rank, untraced] =
                [old.name, old.path, old.host, old.rank, old.untraced].map(|text| self.text(text, out));
            let end = if old.end == Nanos(0) { old.end } else { (self.new_time)(old.end) };
            let parent = self.processes.get(&old.parent).copied().unwrap_or_default();
            let start = (self.new_time)(old.start);
            let new = out.add_process(Process {
                start,
                end,
                pid: old.pid,
                parent,
                name,
                path,
                host,
                rank,
                untraced,
            });
            self.attributes(Entity::Process(id), Entity::Process(new), out);
            new
        })
    }

    fn thread(&mut self, id: ThreadId, out: &mut CatalogWriter) -> ThreadId {
        once!(self.threads, id, {
            let Thread { process, tid, name } = self.source[id];
            let thread = Thread { process: self.process(process, out), tid, name: self.text(name, out) };
            out.add_thread(thread)
        })
    }

    fn track<S: Sink>(&mut self, id: TrackId, out: &mut Sequencer<S>) -> TrackId {
        once!(self.tracks, id, {
            let Track { number, process, thread, device, source, name, kind } = self.source[id];
            let device = once!(self.devices, device, {
                let Device { number, name, uuid } = self.source[device];
                let new = out.device(number, &self.source[name], &self.source[uuid]);
                self.attributes(Entity::Device(device), Entity::Device(new), &mut out.writer.catalog);
                new
            });
            let out = &mut out.writer.catalog;
            let (process, thread) = (self.process(process, out), self.thread(thread, out));
            let (source, name) = (self.text(source, out), self.text(name, out));
            let new = out.add_or_share_track(Track { number, process, thread, device, source, name, kind });
            self.attributes(Entity::Track(id), Entity::Track(new), out);
            new
        })
    }

    fn label(&mut self, id: LabelId, out: &mut CatalogWriter) -> LabelId {
        once!(self.labels, id, {
            let Label { name, domain, args, class } = &self.source[id];
            let args = self.values(args, out);
            out.label(&self.source[*name], &self.source[*domain], *class, &args)
        })
    }

    fn weighted_label(&mut self, id: LabelId, out: &mut CatalogWriter) -> LabelId {
        once!(self.weighted_labels, id, {
            let Label { name, domain, args, class } = &self.source[id];
            let weight = Arg::new(out.text(SAMPLE_WEIGHT), Value::Unsigned(self.source.sample_weight(id)));
            let mut carried = vec![weight];
            carried.extend(self.values(args, out).into_iter().filter(|arg| arg.key != weight.key));
            out.label(&self.source[*name], &self.source[*domain], *class, &carried)
        })
    }

    fn location(&mut self, id: LocationId, out: &mut CatalogWriter) -> LocationId {
        once!(self.locations, id, {
            let &Location { address, function, module, ref symbols } = &self.source[id];
            let module = once!(self.modules, module, {
                let Module { path, build_id } = self.source[module];
                let module = Module { path: self.text(path, out), build_id: self.text(build_id, out) };
                out.add_module(module)
            });
            let symbols = symbols.iter().map(|&Symbol { function, file, line }| Symbol {
                function: self.text(function, out),
                file: self.text(file, out),
                line,
            });
            let location = Location { address, function, module, symbols: symbols.collect() };
            let new = out.add_location(location);
            self.attributes(Entity::Location(id), Entity::Location(new), out);
            new
        })
    }

    fn stack(&mut self, id: StackId, out: &mut CatalogWriter) -> StackId {
        once!(self.stacks, id, {
            let locations: Vec<_> =
                self.source.unwind(id).map(|location| self.location(location, out)).collect();
            locations.into_iter().rfold(StackId::NONE, |caller, location| out.stack(caller, location))
        })
    }

    fn arg(&mut self, arg: Arg, out: &mut CatalogWriter) -> Arg {
        let id = arg.bits as u32;
        let bits = match arg.kind {
            ArgType::TEXT => self.text(TextId(id), out).0.into(),
            ArgType::STACK => self.stack(StackId(id), out).0.into(),
            ArgType::LAUNCH_THREAD | ArgType::THREAD => self.thread(ThreadId(id), out).0.into(),
            ArgType::LAUNCH_LABEL => self.label(LabelId(id), out).0.into(),
            _ => arg.bits,
        };
        Arg { bits, key: self.text(arg.key, out), ..arg }
    }

    /// Writes an event. `span` and `args` have the source's ids and times, and `more` has the new trace's.
    pub fn copy<'e, S: Sink>(
        &mut self,
        span: Span,
        args: impl IntoIterator<Item = &'e Arg>,
        more: Option<Arg>,
        out: &mut Sequencer<S>,
    ) {
        let mut carried = std::mem::take(&mut self.args);
        carried.clear();
        for &arg in args {
            if arg.kind.is_known() {
                carried.push(self.arg(arg, &mut out.writer.catalog));
            } else {
                self.skipped_args += 1;
            }
        }
        carried.extend(more);
        let track = self.track(span.track, out);
        let label = if self.states_weights && self.source[span.track].kind == Kind::SAMPLE {
            self.weighted_label(span.label, &mut out.writer.catalog)
        } else {
            self.label(span.label, &mut out.writer.catalog)
        };
        let (start, end) = ((self.new_time)(span.start), (self.new_time)(span.end));
        out.add(Span { track, label, start, end, open: span.open }, &carried);
        self.args = carried;
    }
}
