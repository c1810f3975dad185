//! A catalog's strings and labels, which traces that are open together can share.
//!
//! The ranks of a job have nearly the same names, each under ids of its own. With one copy of the names, a further
//! trace costs four bytes for each of its ids.

use super::items::Items;
use crate::model::{Label, LabelId, TextId};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::sync::Arc;

/// Stands in for a string whose definition was in a damaged frame.
const MISSING: &str = "[unknown]";

/// Strings and labels by their places. Place 0 is for whatever is not defined.
#[derive(Clone, Default)]
pub struct Store {
    pub text: String,
    /// The start and end in `text`.
    pub texts: Items<(u32, u32)>,
    pub labels: Items<Label>,
}

impl Store {
    fn text_at(&self, place: u32) -> Option<&str> {
        match *self.texts.get(place) {
            (_, 0) => None,
            (start, end) => Some(&self.text[start as usize..end as usize]),
        }
    }
}

/// The place of each id in a store that is shared.
struct Places {
    texts: Vec<u32>,
    labels: Vec<u32>,
}

/// One trace's strings and labels, by its own ids.
#[derive(Default)]
pub struct Names {
    store: Arc<Store>,
    /// `None` while the store is its own, when an id is its own place.
    places: Option<Places>,
}

#[inline]
fn place_of(id: u32, places: Option<&Vec<u32>>) -> u32 {
    places.map_or(id, |places| places.get(id as usize).copied().unwrap_or(0))
}

impl Names {
    /// For loading, which comes before any sharing.
    pub fn store_mut(&mut self) -> &mut Store {
        Arc::make_mut(&mut self.store)
    }

    pub fn text(&self, id: TextId) -> &str {
        let place = place_of(id.0, self.places.as_ref().map(|places| &places.texts));
        self.store.text_at(place).unwrap_or(if id == TextId::NONE { "" } else { MISSING })
    }

    #[inline]
    pub fn label(&self, id: LabelId) -> &Label {
        self.store.labels.get(place_of(id.0, self.places.as_ref().map(|places| &places.labels)))
    }

    /// One more than the highest id.
    pub fn text_count(&self) -> usize {
        self.places.as_ref().map_or(self.store.texts.0.len(), |places| places.texts.len())
    }

    /// One more than the highest id.
    pub fn label_count(&self) -> usize {
        self.places.as_ref().map_or(self.store.labels.0.len(), |places| places.labels.len())
    }
}

/// Gathers the names of several traces into one store.
#[derive(Default)]
pub struct Pool {
    store: Store,
    /// Places by hash. Of two items with the same hash, the second is stored each time that it comes.
    texts: FxHashMap<u64, u32>,
    labels: FxHashMap<u64, u32>,
}

impl Pool {
    /// Takes a trace's names, unless the pool is full. They cannot be used again until [`Self::share_among`].
    pub fn take(&mut self, names: &mut Names) {
        let (own, shared) = (&*names.store, &self.store);
        let sizes = [
            own.text.len() + shared.text.len() + 1,
            own.texts.0.len() + shared.texts.0.len(),
            own.labels.0.len() + shared.labels.0.len(),
        ];
        if names.places.is_some() || sizes.iter().any(|&size| size > u32::MAX as usize) {
            return;
        }
        let texts =
            (0..own.texts.0.len() as u32).map(|id| own.text_at(id).map_or(0, |text| self.add_text(text)));
        let texts = texts.collect();
        let labels = own.labels.0.iter().map(|label| self.add_label(label)).collect();
        *names = Names { store: Arc::default(), places: Some(Places { texts, labels }) };
    }

    fn add_text(&mut self, text: &str) -> u32 {
        let store = &mut self.store;
        let new = store.texts.0.len() as u32;
        let known = *self.texts.entry(FxBuildHasher.hash_one(text)).or_insert(new);
        if known != new && store.text_at(known) == Some(text) {
            return known;
        }
        // An end of 0 would mean that it is not defined, so an empty string cannot come first.
        if store.text.is_empty() {
            store.text.push(' ');
        }
        store.texts.0.push((store.text.len() as u32, (store.text.len() + text.len()) as u32));
        store.text.push_str(text);
        new
    }

    /// A label holds its own trace's ids. So it is shared with any that has the same numbers, whatever they mean there.
    fn add_label(&mut self, label: &Label) -> u32 {
        let args = label.args.iter().fold(0, |hash, arg| FxBuildHasher.hash_one((hash, arg.key, arg.bits)));
        let hash = FxBuildHasher.hash_one((label.name, label.domain, label.class.0, args));
        let labels = &mut self.store.labels.0;
        let new = labels.len() as u32;
        let known = *self.labels.entry(hash).or_insert(new);
        if labels.get(known as usize) == Some(label) {
            return known;
        }
        labels.push(label.clone());
        new
    }

    /// Gives the store to all those whose names were taken.
    pub fn share_among<'a>(self, all: impl Iterator<Item = &'a mut Names>) {
        let store = Arc::new(self.store);
        for names in all.filter(|names| names.places.is_some()) {
            names.store = Arc::clone(&store);
        }
    }
}
