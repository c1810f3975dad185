//! What a report is, and what it is made from.

use super::operator_times::Totals;
use super::steering::Steering;
use crate::input::Input;
use crate::job::Waits;
use crate::names::{full_name, name_for_people};
use crate::render::Format;
use crate::scan::{Accumulator, NewAccumulator, Scan, new_accumulator};
use crate::selection::Selection;
use crate::table::Table;
use crate::{recorded, text};
use rustc_hash::FxHashSet;
use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::OnceLock;
use trace_format::{ApiDescription, Catalog, Kind, Label};

/// An API that there can be reports on, and what the traces hold of it.
pub struct KnownApi {
    pub description: ApiDescription,
    pub track_kinds: FxHashSet<Kind>,
}

/// What a report is made from.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub inputs: &'a [Input],
    pub scan: &'a Scan<'a>,
    pub selection: &'a Selection,
    /// For a report that steers itself.
    pub steering: &'a Steering,
    /// How many rows will be shown.
    pub max_rows: usize,
    pub frame_budget_ns: Option<u64>,
    /// Whether the rows are for reading, and not for a script.
    pub is_for_people: bool,
    /// Filled by the first report that needs it.
    pub operator_times: &'a OnceLock<Totals>,
    /// Likewise. See [`Data::waits`].
    pub job_waits: &'a OnceLock<Waits<'a>>,
    /// The name of the API whose calls or ranges the report is about, if it is about one.
    pub api: Option<&'a str>,
    /// The name of the only API whose GPU work counts, or `None` if all of it does.
    pub gpu_api: Option<&'a str>,
}

impl<'a> Data<'a> {
    pub fn waits(&self) -> &'a Waits<'a> {
        self.job_waits.get_or_init(|| Waits::of(self.inputs, self.selection))
    }

    /// For people, ranges that differ only in PyTorch's ids share a row. Scripts get the names as the program gave them.
    pub fn row_name<'c>(&self, catalog: &'c Catalog, label: &Label) -> Cow<'c, str> {
        if self.is_for_people { name_for_people(catalog, label) } else { full_name(catalog, label) }
    }

    pub fn wants_gpu_work_of(&self, source: &str) -> bool {
        self.gpu_api.is_none_or(|wanted| wanted == source)
    }
}

pub type MakeTable = for<'a> fn(Data<'a>) -> Table<'a>;
pub type WriteDocument = fn(Data, Format, &mut dyn Write) -> io::Result<()>;

/// The places in the default output, in order. Where several reports claim `Code`, the first that has rows gets it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Headline {
    Summary,
    Ranks,
    Collectives,
    Regions,
    Frames,
    GpuWork,
    Ranges,
    Code,
    Operators,
    Calls,
    Waits,
}

#[derive(Clone)]
pub struct Report {
    pub name: String,
    pub title: String,
    pub make_table: MakeTable,
    /// What the shared pass must add up for it. A report that needs events in order reads them itself instead.
    pub accumulators: Vec<NewAccumulator>,
    pub api: Option<String>,
    pub gpu_api: Option<String>,
    /// The kind of its events, if `--max-overhead` can stop recording those.
    pub sheddable: Option<Kind>,
    /// Whether an API with `own_gpu_reports` gets a copy of it, for its own GPU work alone.
    pub has_copies_by_api: bool,
    /// Whether it is made when no report is named.
    pub is_default: bool,
    /// Its place in the tables that people get when they name no report.
    pub headline: Option<Headline>,
    /// Whether it applies `--name` and `--top` itself, and cannot be sorted.
    pub is_tree: bool,
    /// How to get rows, for when it was asked for by name and has none.
    pub when_empty: Option<&'static str>,
    /// For a report that is a table only in CSV and TSV: how to write it in the other formats.
    pub write_document: Option<WriteDocument>,
}

impl Report {
    pub fn new(name: impl Into<String>, title: impl Into<String>, make_table: MakeTable) -> Self {
        Self {
            name: name.into(),
            title: title.into(),
            make_table,
            accumulators: Vec::new(),
            api: None,
            gpu_api: None,
            sheddable: None,
            has_copies_by_api: false,
            is_default: true,
            headline: None,
            is_tree: false,
            when_empty: None,
            write_document: None,
        }
    }

    /// Has the shared pass run an accumulator. The table gets its results from `data.scan.results::<A>()`.
    pub fn accumulating<A: Accumulator + Default>(mut self) -> Self {
        self.accumulators.push(new_accumulator::<A>);
        self
    }

    pub fn of_api(self, api: &ApiDescription) -> Self {
        Self { api: Some(api.name.clone()), ..self }
    }

    pub fn headline(self, place: Headline) -> Self {
        Self { headline: Some(place), ..self }
    }

    pub fn sheddable(self, kind: Kind) -> Self {
        Self { sheddable: Some(kind), ..self }
    }

    pub fn when_empty(self, hint: &'static str) -> Self {
        Self { when_empty: Some(hint), ..self }
    }

    pub fn with_copies_by_api(self) -> Self {
        Self { has_copies_by_api: true, ..self }
    }

    pub fn table<'a>(&'a self, data: Data<'a>) -> Table<'a> {
        let table =
            (self.make_table)(Data { api: self.api.as_deref(), gpu_api: self.gpu_api.as_deref(), ..data });
        let notes = table.note.into_iter().chain(self.note_on_shedding(data));
        Table { note: notes.reduce(|first, second| format!("{first}; {second}")), ..table }
    }

    /// Says so if the events that it counts stop before the run does.
    fn note_on_shedding(&self, data: Data) -> Option<String> {
        let (kind, api) = (self.sheddable?, self.api.as_deref());
        let has_events = |catalog: &&Catalog| {
            catalog
                .tracks()
                .any(|(_, track)| track.kind == kind && api.is_none_or(|api| api == &catalog[track.source]))
        };
        let catalogs = data.inputs.iter().map(|input| input.trace.catalog()).filter(has_events);
        let from = catalogs
            .filter_map(|catalog| recorded::shed_from(catalog, kind, api.unwrap_or_default()))
            .min()?;
        let time = text::duration(from.0 as f64);
        (from < data.selection.window.to).then(|| {
            format!("this is complete only up to {time}, when --max-overhead stopped recording these events")
        })
    }

    /// Whether it is one API's copy of a report and says the same, because all the GPU work is that API's.
    pub fn is_repeat(&self, data: Data) -> bool {
        let Some(api) = &self.gpu_api else { return false };
        data.inputs.iter().map(|input| input.trace.catalog()).all(|catalog| {
            let mut tracks = catalog.tracks().map(|(_, track)| track);
            !tracks.any(|track| {
                track.kind == Kind::GPU
                    && &catalog[track.source] != api
                    && data.selection.has_track(catalog, track)
            })
        })
    }
}
