//! Carries events from one trace into another, with only the definitions that they use.

use crate::*;
use rustc_hash::FxHashMap;

/// What the ids of one trace have become in another.
pub struct Transcriber<'a> {
    source: &'a Catalog,
    /// Where a moment of the source is in the new trace.
    place: Box<dyn Fn(Nanos) -> Nanos + 'a>,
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
    pub fn new(source: &'a Catalog, place: impl Fn(Nanos) -> Nanos + 'a) -> Self {
        Self {
            source,
            place: Box::new(place),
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
        }
    }

    /// Makes every sample state its weight, for a new trace whose `sampling_hz` is not the source's.
    pub fn state_sample_weights(&mut self) {
        self.states_weights = true;
    }

    fn text(&mut self, id: TextId, out: &mut CatalogWriter) -> TextId {
        once!(self.texts, id, out.text(&self.source[id]))
    }

    /// It keeps its parent if that has been carried over already.
    pub fn process(&mut self, id: ProcessId, out: &mut CatalogWriter) -> ProcessId {
        once!(self.processes, id, {
            let old = &self.source[id];
            let [name, path, host, rank, untraced] =
                [old.name, old.path, old.host, old.rank, old.untraced].map(|text| self.text(text, out));
            let end = if old.end == Nanos(0) { old.end } else { (self.place)(old.end) };
            let parent = self.processes.get(&old.parent).copied().unwrap_or_default();
            let start = (self.place)(old.start);
            out.add_process(Process { start, end, pid: old.pid, parent, name, path, host, rank, untraced })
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
                out.device(number, &self.source[name], &self.source[uuid])
            });
            let out = &mut out.writer.catalog;
            let (process, thread) = (self.process(process, out), self.thread(thread, out));
            let (source, name) = (self.text(source, out), self.text(name, out));
            out.add_track(Track { number, process, thread, device, source, name, kind })
        })
    }

    fn label(&mut self, id: LabelId, out: &mut CatalogWriter) -> LabelId {
        once!(self.labels, id, {
            let Label { name, domain, args, class } = &self.source[id];
            let values = args.iter().filter(|arg| arg.value().is_some());
            let args: Vec<_> = values.map(|&arg| self.arg(arg, out)).collect();
            out.label(&self.source[*name], &self.source[*domain], *class, &args)
        })
    }

    fn weighted_label(&mut self, id: LabelId, out: &mut CatalogWriter) -> LabelId {
        once!(self.weighted_labels, id, {
            let Label { name, domain, args, class } = &self.source[id];
            let mut carried =
                vec![Arg::new(out.text(SAMPLE_WEIGHT), Value::Unsigned(self.source.sample_weight(id)))];
            for &arg in args {
                if arg.value().is_some() && &self.source[arg.key] != SAMPLE_WEIGHT {
                    carried.push(self.arg(arg, out));
                }
            }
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
            out.add_location(location)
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
        carried.extend(args.into_iter().map(|&arg| self.arg(arg, &mut out.writer.catalog)).chain(more));
        let track = self.track(span.track, out);
        let label = if self.states_weights && self.source[span.track].kind == Kind::SAMPLE {
            self.weighted_label(span.label, &mut out.writer.catalog)
        } else {
            self.label(span.label, &mut out.writer.catalog)
        };
        let (start, end) = ((self.place)(span.start), (self.place)(span.end));
        out.add(Span { track, label, start, end, open: span.open }, &carried);
        self.args = carried;
    }
}
