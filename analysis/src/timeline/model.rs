//! What the viewer keeps of its traces between requests.

use super::functions::Functions;
use super::ids::{Place, Shows, StripId, label_number};
use super::index::Index;
use super::layout::{Layout, Row, RowKind};
use super::line_up::{is_one_job, line_up};
use super::matches::LastSearch;
use super::series::SeriesCache;
use super::titles::{api_title, queue_name};
use crate::input::Input;
use crate::names::name_for_people;
use crate::parallel;
use serde_json::{Value, json};
use std::borrow::Cow;
use std::sync::OnceLock;
use trace_format::{Catalog, LabelId, ThreadId, Trace, TrackId, Window};

/// Some traces, ready to be asked about from any number of threads.
pub struct Timeline {
    pub(super) inputs: Vec<Input>,
    /// By input.
    kept: Vec<Kept>,
    /// How the traces were lined up. It is empty if there is one.
    pub(super) lined_up: String,
    /// Whether they hold several ranks of one run.
    pub(super) is_job: bool,
    pub(super) last_search: LastSearch,
}

struct Kept {
    index: Index,
    layout: Layout,
    series: SeriesCache,
    functions: OnceLock<Functions>,
}

/// One of a timeline's traces.
#[derive(Clone, Copy)]
pub(super) struct OneTrace<'a> {
    pub number: usize,
    pub input: &'a Input,
    pub trace: &'a Trace,
    pub catalog: &'a Catalog,
    pub index: &'a Index,
    pub layout: &'a Layout,
    pub series: &'a SeriesCache,
    functions: &'a OnceLock<Functions>,
}

impl Timeline {
    pub fn new(mut inputs: Vec<Input>) -> Self {
        let lined_up = line_up(&mut inputs);
        let kept = parallel::map(&inputs, |Input { trace, .. }| {
            let index = Index::read(trace);
            let layout = Layout::new(trace.catalog(), &index);
            Kept { index, layout, series: SeriesCache::default(), functions: OnceLock::new() }
        });
        Self { is_job: is_one_job(&inputs), inputs, kept, lined_up, last_search: LastSearch::default() }
    }

    /// Does the slow work that the first picture does not need. Tiles say `pending` until it has returned.
    pub fn prepare(&self) {
        for one in self.traces() {
            one.series.project(one.trace, self.inputs.len());
        }
    }

    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    pub(super) fn trace(&self, number: usize) -> OneTrace<'_> {
        let (input, Kept { index, layout, series, functions }) = (&self.inputs[number], &self.kept[number]);
        OneTrace {
            number,
            input,
            trace: &input.trace,
            catalog: input.trace.catalog(),
            index,
            layout,
            series,
            functions,
        }
    }

    pub(super) fn traces(&self) -> impl Iterator<Item = OneTrace<'_>> {
        (0..self.inputs.len()).map(|number| self.trace(number))
    }

    /// The time that all the traces cover.
    pub(super) fn span(&self) -> Window {
        let spans = self.inputs.iter().map(|input| input.trace.span());
        spans.reduce(|a, b| Window { from: a.from.min(b.from), to: a.to.max(b.to) }).unwrap_or_default()
    }

    /// Tells the page where to find something.
    pub(super) fn describe_place(&self, place: Place) -> Value {
        let Place { strip, label, start, end } = place;
        let one = self.trace(strip.trace);
        let name = match one.layout.row_of(strip.track).filter(|_| label == LabelId::NONE) {
            Some(row) => one.row_name(row).0.into(),
            None => one.name(label),
        };
        let label = label_number(strip.trace, label);
        json!({"strip": strip.number(), "label": label, "start": start.0, "end": end.0, "name": name})
    }
}

impl<'a> OneTrace<'a> {
    pub fn functions(&self) -> &'a Functions {
        self.functions.get_or_init(|| Functions::of(self.catalog))
    }

    /// Of an event's label, or of a function's.
    pub fn name(&self, label: LabelId) -> Cow<'a, str> {
        if Functions::is_function(label) {
            return self.functions().get(label).map_or("", |function| &function.name).into();
        }
        name_for_people(self.catalog, &self.catalog[label])
    }

    pub fn is_main(&self, thread: ThreadId) -> bool {
        self.catalog[thread].tid == self.catalog[self.catalog[thread].process].pid
    }

    /// The strip that has a track's events.
    pub fn strip_of(&self, track: TrackId) -> Option<StripId> {
        Some(StripId {
            trace: self.number,
            track: *self.layout.strip_with(track).first()?,
            shows: Shows::Events,
        })
    }

    /// The first of a row's strips of events. The page takes it to mean the row.
    pub fn first_strip(&self, row: &Row) -> StripId {
        StripId { trace: self.number, track: self.layout.tracks(row)[0], shows: Shows::Events }
    }

    pub fn code_strip(&self, row: &Row) -> Option<StripId> {
        let track = *self.layout.tracks_with_stacks(self.catalog, row).first()?;
        Some(StripId { trace: self.number, track, shows: Shows::Code })
    }

    /// A whole row. A main thread's lasts as long as its process.
    pub fn place_of_row(&self, row: &Row) -> Place {
        let process = self.catalog[self.layout.tracks(row)[0]].process;
        let Window { from, to } = match row.kind {
            RowKind::Thread(thread) if self.is_main(thread) => Window {
                from: self.catalog[process].start.max(self.trace.span().from),
                to: self.trace.end_of(process),
            },
            _ => self.index.extent(self.layout.tracks(row)),
        };
        Place { strip: self.first_strip(row), label: LabelId::NONE, start: from, end: to.max(from) }
    }

    /// A row's name, and a note to go beside it.
    pub fn row_name(&self, row: &Row) -> (String, String) {
        let catalog = self.catalog;
        match row.kind {
            RowKind::Losses => ("Lost events".into(), String::new()),
            RowKind::Process => ("Whole process".into(), String::new()),
            RowKind::Frames(track) => ("Frames".into(), api_title(catalog, catalog[track].source).into()),
            RowKind::Queue(track) => {
                (queue_name(catalog, &catalog[track]), catalog[catalog[catalog[track].device].name].into())
            }
            RowKind::Thread(thread) => {
                (catalog[catalog[thread].name].into(), format!("tid {}", catalog[thread].tid))
            }
            RowKind::Counters => ("Counters".into(), String::new()),
            RowKind::Cpu(number) => (format!("CPU {number}"), String::new()),
        }
    }
}
