//! The second pass: gives each event its track, its label and its arguments, in order of time.

use super::arguments::{Arguments, text_arg};
use super::autograd::Autograd;
use super::category::Category;
use super::definitions::{Definitions, Owner};
use super::gpu;
use super::nesting::{Modules, Nest};
use super::skipped::Skipped;
use super::sources::{CHROME, PYTHON_FUNCTIONS, Source};
use super::spool::{Spool, Spooled};
use crate::imported::json::value_of;
use rustc_hash::FxHashMap;
use serde_json::Value as Json;
use std::collections::BTreeMap;
use trace_format::*;
use trace_vocabulary::{Api, ArgKey, RangeKind};

/// The name of a thread's track for ranges that need not nest.
const START_END: &str = "start/end";
/// The starts of the names that `torch.distributed` gives to collectives.
const COLLECTIVES: [&str; 5] = ["gloo:", "nccl:", "mpi:", "ucc:", "xccl:"];

#[derive(Default)]
struct ThreadState {
    operators: Nest,
    functions: Nest,
    ranges: Nest,
    modules: Modules,
}

struct Emitter<'a, S: Sink> {
    spool: &'a Spool,
    definitions: Definitions<'a>,
    autograd: Autograd<'a>,
    states: FxHashMap<u32, ThreadState>,
    /// Each counter's latest reading, which lasts until its next.
    readings: BTreeMap<TrackId, (LabelId, Nanos, Arg)>,
    skipped: &'a mut Skipped,
    out: &'a mut Sequencer<S>,
}

/// Returns how many events there were. `progress` hears how many are done.
pub fn write_all<S: Sink>(
    spool: &Spool,
    definitions: Definitions,
    skipped: &mut Skipped,
    out: &mut Sequencer<S>,
    progress: &dyn Fn(u64),
) -> rusqlite::Result<u64> {
    let autograd = Autograd::new(definitions.threads, &spool.forward_threads()?);
    let (states, readings) = Default::default();
    let mut emitter = Emitter { spool, definitions, autograd, states, readings, skipped, out };
    let mut count = 0_u64;
    spool.each_event(|event| {
        count += 1;
        if count.is_multiple_of(4096) {
            progress(count);
        }
        emitter.event(event)
    })?;
    for (track, (label, since, value)) in emitter.readings {
        emitter.out.writer.span(track, label, since, emitter.definitions.end, false, &[value]);
    }
    Ok(count)
}

impl<S: Sink> Emitter<'_, S> {
    fn event(&mut self, event: &Spooled) -> rusqlite::Result<()> {
        let start = self.definitions.time(event.start);
        let end = event.end.map_or(self.definitions.end, |end| self.definitions.time(end));
        let (mut args, thread) = (Arguments::of(event), Owner::Thread(event.thread));
        let catalog = &mut self.out.writer.catalog;
        let (track, label) = match event.category {
            Category::Counter => {
                self.counter(event, start, &args);
                return Ok(());
            }
            Category::Operator => {
                self.autograd.link(event.thread, &mut args, catalog);
                self.operator(event, start, end)
            }
            Category::Annotation => self.annotation(event, start, end),
            Category::PythonFunction => {
                let state = self.states.entry(event.thread).or_default();
                state.modules.note_function(event.name, start, end);
                let nests = state.functions.try_push(start, end);
                self.range(event, PYTHON_FUNCTIONS, nests, &[])
            }
            Category::Call => {
                let correlation = args.take_number("correlation");
                args.args.extend(correlation.map(Arg::correlation));
                let track = self.definitions.track(thread, Kind::CALL, self.definitions.gpu_api, "", catalog);
                (track, catalog.label(event.name, "", Class::PLAIN, &[]))
            }
            Category::Sync => {
                match gpu::wait(self.spool, event, &mut args, &mut self.definitions, catalog)? {
                    Some(wait) => wait,
                    None => return Ok(()),
                }
            }
            Category::Kernel | Category::Copy | Category::Fill | Category::GpuAnnotation => {
                gpu::work(self.spool, event, &mut args, &mut self.definitions, self.out)?
            }
            Category::Range | Category::AsyncRange => {
                let nests = event.category == Category::Range
                    && self.states.entry(event.thread).or_default().ranges.try_push(start, end);
                let category = category_arg(event, catalog);
                self.range(event, CHROME, nests, category.as_slice())
            }
            Category::Instant => {
                let category = category_arg(event, catalog);
                let track = self.definitions.track(thread, Kind::MARK, CHROME, "", catalog);
                (track, catalog.label(event.name, "", Class::PLAIN, category.as_slice()))
            }
        };
        match event.category {
            Category::Range | Category::AsyncRange | Category::Instant => {
                args.add_rest(&mut self.out.writer.catalog)
            }
            _ => {
                if event.name.starts_with("nccl:") || event.name.starts_with("gloo:") {
                    args.add_number(ArgKey::Bytes, args.input_bytes(), &mut self.out.writer.catalog);
                }
                args.add_kinetos_rest(&mut self.out.writer.catalog)
            }
        }
        self.skipped.add("`args` that are not an object or hold over 1,024 values", args.is_partial.into());
        self.out.add(Span { track, label, start, end, open: event.end.is_none() }, &args.args);
        Ok(())
    }

    fn range(
        &mut self,
        event: &Spooled,
        source: Source,
        nests: bool,
        label_args: &[Arg],
    ) -> (TrackId, LabelId) {
        let (class, name) = if nests { (Class::PUSH_POP, "") } else { (Class::START_END, START_END) };
        let catalog = &mut self.out.writer.catalog;
        let track = self.definitions.track(Owner::Thread(event.thread), Kind::RANGE, source, name, catalog);
        (track, catalog.label(event.name, "", class, label_args))
    }

    fn operator(&mut self, event: &Spooled, start: Nanos, end: Nanos) -> (TrackId, LabelId) {
        let (state, catalog) = (self.states.entry(event.thread).or_default(), &mut self.out.writer.catalog);
        let mut label_args = vec![text_arg(ArgKey::RangeKind, RangeKind::Operator.name(), catalog)];
        if state.operators.is_outermost(start, end) {
            label_args.extend(state.modules.label_args(start, end, catalog));
        }
        let nests = state.operators.try_push(start, end);
        self.range(event, Api::Pytorch.description(), nests, &label_args)
    }

    fn annotation(&mut self, event: &Spooled, start: Nanos, end: Nanos) -> (TrackId, LabelId) {
        let operators = &mut self.states.entry(event.thread).or_default().operators;
        // A collective that is not within the operator that began it ran on after that, or on another thread.
        let is_background = COLLECTIVES.iter().any(|backend| event.name.starts_with(backend))
            && operators.end_around(start).is_none_or(|outer| outer < end);
        let kind = if is_background { RangeKind::Background } else { RangeKind::Region };
        let kind = text_arg(ArgKey::RangeKind, kind.name(), &mut self.out.writer.catalog);
        self.range(event, Api::Pytorch.description(), false, &[kind])
    }

    /// Each argument is a series of its own.
    fn counter(&mut self, event: &Spooled, at: Nanos, args: &Arguments) {
        let (writer, mut is_whole) = (&mut self.out.writer, !args.fields.is_empty());
        let owner = Owner::Process(self.definitions.threads.process_of(event.thread));
        for (series, json) in &args.fields {
            let quoted = json.as_str().and_then(|text| text.parse::<Json>().ok());
            let number = Some(quoted.as_ref().unwrap_or(json)).filter(|json| json.is_number());
            let Some(value) = number.and_then(|number| value_of(number, &mut writer.catalog)) else {
                is_whole = false;
                continue;
            };
            let is_plain = series == counters::VALUE || series == event.name;
            let name = if is_plain { event.name.into() } else { format!("{} {series}", event.name) };
            let track = self.definitions.track(owner, Kind::COUNTER, CHROME, &name, &mut writer.catalog);
            let label = writer.catalog.label(&name, "", Class::PLAIN, &[]);
            let value = Arg::new(writer.catalog.text(counters::VALUE), value);
            if let Some((label, since, value)) = self.readings.insert(track, (label, at, value)) {
                writer.span(track, label, since, at, false, &[value]);
            }
        }
        self.skipped.add("of counters, with a value that is not a number", u64::from(!is_whole));
    }
}

fn category_arg(event: &Spooled, out: &mut CatalogWriter) -> Option<Arg> {
    (!event.cat.is_empty()).then(|| text_arg(ArgKey::CategoryName, event.cat, out))
}
