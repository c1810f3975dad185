//! What the viewer keeps of a trace between requests.

use super::blocks::Block;
use super::index::Index;
use super::layout::Layout;
use super::matches::Matches;
use super::series::SeriesCache;
use crate::input::Input;
use crate::names::name_for_people;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};
use trace_format::{Catalog, LabelId, Nanos};

/// A trace, ready to be asked about from any number of threads.
pub struct Timeline<'a> {
    pub(super) input: &'a Input,
    pub(super) index: Index,
    pub(super) layout: Layout,
    series: SeriesCache,
    pub(super) last_search: Mutex<Option<Arc<Matches>>>,
}

impl<'a> Timeline<'a> {
    pub fn new(input: &'a Input) -> Self {
        let index = Index::read(&input.trace);
        let layout = Layout::new(input.trace.catalog(), &index);
        Self { input, index, layout, series: SeriesCache::default(), last_search: Mutex::new(None) }
    }

    /// Does the slow work that the first picture does not need. Tiles say `pending` until it has returned.
    pub fn prepare(&self) {
        self.series.project(&self.input.trace);
    }

    pub(super) fn catalog(&self) -> &'a Catalog {
        self.input.trace.catalog()
    }

    /// All the events of a strip that is kept in memory. `None` while they are still being worked out.
    pub(super) fn series(&self, strip: usize) -> Option<Arc<Vec<Block>>> {
        self.series.of(&self.input.trace, &self.index, strip, &self.layout.strips[strip])
    }

    /// Tells the page where to find an event.
    pub(super) fn event_ref(&self, strip: usize, label: LabelId, start: Nanos, end: Nanos) -> Value {
        let name = name_for_people(self.catalog(), &self.catalog()[label]);
        json!({"strip": strip, "label": label.0, "start": start.0, "end": end.0, "name": name})
    }
}
