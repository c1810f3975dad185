//! One parallel pass over the traces, for all that does not depend on the order of events.
//!
//! The pass knows nothing of reports. It decodes each segment once, and hands it to every [`Accumulator`] that wants it.

use crate::distribution::Budget;
use crate::input::Input;
use crate::parallel;
use crate::selection::Selection;
use std::any::{Any, TypeId};
use trace_format::{
    Catalog, Decoded, Decoder, Durations, Event, Kind, Part, Segment, Track, TrackId, Window,
};

/// How much an accumulator needs to know of the events of one kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Nothing,
    /// Each span's label and duration are enough. They are several times quicker to decode than whole events.
    Durations,
    Events,
}

/// What an accumulator is given with each segment.
pub struct Context<'a> {
    pub inputs: &'a [Input],
    /// The index of the segment's trace, whose catalog this is.
    pub input: usize,
    pub catalog: &'a Catalog,
    pub track: &'a Track,
    /// An event may reach outside it.
    pub window: Window,
    pub budget: &'a Budget,
}

/// Adds up events, which come in any order. Each thread of the pass makes one for each trace that it reads from,
/// or else one for them all.
pub trait Accumulator: Any + Send + Sync {
    fn wants(&self, kind: Kind) -> Detail;

    /// `events` are those of the segment that are selected.
    fn add(&mut self, context: &Context, segment: &Segment, events: &[Event]);

    /// May be called in place of `add`, for a kind for which [`Detail::Durations`] is enough.
    fn add_durations(&mut self, _context: &Context, _spans: &Durations) {}

    /// Whether one takes the events of all traces, a trace at a time. Then it must note which trace an id belongs to.
    fn spans_traces(&self) -> bool {
        false
    }

    /// Nothing more will be added, so it can free its buffers.
    fn finish(&mut self) {}
}

pub type NewAccumulator = fn() -> Box<dyn Accumulator>;

pub fn new_accumulator<A: Accumulator + Default>() -> Box<dyn Accumulator> {
    Box::new(A::default())
}

/// What one thread found in one trace.
struct Partial {
    input: usize,
    accumulators: Vec<Box<dyn Accumulator>>,
}

/// What a pass found.
pub struct Scan<'a> {
    inputs: &'a [Input],
    /// The type of each of a partial result's accumulators.
    types: Vec<TypeId>,
    partials: Vec<Partial>,
}

/// One thread of the pass.
#[derive(Default)]
struct Worker<'a> {
    current: Option<(Partial, Decoder<'a>)>,
    finished: Vec<Partial>,
    selected: Vec<Event>,
}

impl Worker<'_> {
    fn finish_input(&mut self, inputs: &[Input]) {
        if let Some((mut partial, _)) = self.current.take() {
            for accumulator in &mut partial.accumulators {
                accumulator.finish();
            }
            inputs[partial.input].trace.release_pages();
            self.finished.push(partial);
        }
    }
}

/// What the threads of a pass share.
struct SharedPass<'a, 's> {
    inputs: &'a [Input],
    selection: &'s Selection,
    constructors: Vec<NewAccumulator>,
    /// By the code of a kind: the most that any accumulator wants.
    details: [Detail; 256],
    budget: Budget,
}

impl<'a> SharedPass<'a, '_> {
    fn detail(&self, kind: Kind) -> Detail {
        self.details[usize::from(kind.0)]
    }

    fn read(&self, worker: &mut Worker<'a>, input: usize, part: Part) {
        let trace = &self.inputs[input].trace;
        let (catalog, selection) = (trace.catalog(), self.selection);
        if worker.current.as_ref().is_none_or(|(partial, _)| partial.input != input) {
            let mut accumulators: Vec<_> = self.constructors.iter().map(|new| new()).collect();
            if let Some((last, _)) = &mut worker.current {
                for (new, old) in accumulators.iter_mut().zip(&mut last.accumulators) {
                    if old.spans_traces() {
                        std::mem::swap(new, old);
                    }
                }
            }
            worker.finish_input(self.inputs);
            worker.current = Some((Partial { input, accumulators }, Decoder::new(trace)));
        }
        let Some((partial, decoder)) = &mut worker.current else { return };
        let is_wanted = |id: TrackId| {
            self.detail(catalog[id].kind) != Detail::Nothing && selection.has_track(catalog, &catalog[id])
        };
        let durations_will_do = |id: TrackId| {
            selection.keeps_whole_tracks() && self.detail(catalog[id].kind) == Detail::Durations
        };
        decoder.skim(part, &is_wanted, &durations_will_do, &mut |decoded| {
            let (id, events) = match decoded {
                Decoded::Events(segment) => {
                    (segment.track, selection.events_of(catalog, segment, &mut worker.selected))
                }
                Decoded::Durations(spans) => (spans.track, &[][..]),
            };
            let context = Context {
                inputs: self.inputs,
                input,
                catalog,
                track: &catalog[id],
                window: selection.window,
                budget: &self.budget,
            };
            for accumulator in &mut partial.accumulators {
                if accumulator.wants(context.track.kind) == Detail::Nothing {
                    continue;
                }
                match decoded {
                    Decoded::Events(segment) => accumulator.add(&context, segment, events),
                    Decoded::Durations(spans) => accumulator.add_durations(&context, spans),
                }
            }
        });
    }
}

impl<'a> Scan<'a> {
    /// Reads the selected events into the `wanted` accumulators. One that is asked for several times runs once.
    pub fn run(
        inputs: &'a [Input],
        selection: &Selection,
        wanted: impl IntoIterator<Item = NewAccumulator>,
    ) -> Self {
        let (mut types, mut constructors, mut details) = (Vec::new(), Vec::new(), [Detail::Nothing; 256]);
        for new in wanted {
            let example = new();
            let its_type = (&*example as &dyn Any).type_id();
            if !types.contains(&its_type) {
                types.push(its_type);
                constructors.push(new);
                for (code, detail) in (0..=u8::MAX).zip(&mut details) {
                    *detail = example.wants(Kind(code)).max(*detail);
                }
            }
        }
        let pass = SharedPass { inputs, selection, constructors, details, budget: Budget::default() };
        let mut parts = Vec::new();
        for (number, input) in inputs.iter().enumerate() {
            let its_parts = input.trace.parts(selection.window, |kind| pass.detail(kind) != Detail::Nothing);
            parts.extend(its_parts.into_iter().map(|part| (number, part)));
        }
        let workers =
            parallel::fold(&parts, Worker::default, |worker, &(input, part)| pass.read(worker, input, part));
        let mut partials = Vec::new();
        for mut worker in workers {
            worker.finish_input(inputs);
            partials.append(&mut worker.finished);
        }
        Self { inputs, types, partials }
    }

    pub fn catalog(&self, input: usize) -> &'a Catalog {
        self.inputs[input].trace.catalog()
    }

    /// Every accumulator of one type, with the index and the catalog of its trace. A trace may have several, or none.
    pub fn results<A: Accumulator>(&self) -> impl Iterator<Item = (usize, &'a Catalog, &A)> {
        let index = self.types.iter().position(|known| *known == TypeId::of::<A>());
        let index = index.expect("the pass was asked for this accumulator");
        self.partials.iter().filter_map(move |partial| {
            let accumulator = (&*partial.accumulators[index] as &dyn Any).downcast_ref()?;
            Some((partial.input, self.catalog(partial.input), accumulator))
        })
    }
}
