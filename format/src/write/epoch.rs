//! Decides when an epoch ends, and what it has yet to define.

use super::batch::{Batch, Contents};
use super::catalog::{CatalogWriter, References};
use crate::model::Nanos;

/// An epoch ends at the first flush this long after it began, or after this many frames.
const EPOCH_NS: u64 = 10_000_000_000;
const EPOCH_FRAMES: usize = 4096;

/// The present epoch of a file. Each method gives the batches that must be written next.
#[derive(Default)]
pub struct Epoch {
    now: Nanos,
    start: Nanos,
    frames: usize,
}

impl Epoch {
    /// What must come before a frame of events with these references.
    pub fn before_frame(&mut self, references: &References, catalog: &mut CatalogWriter) -> Vec<Batch> {
        let mut batches = if self.frames >= EPOCH_FRAMES { self.end(catalog) } else { Vec::new() };
        self.frames += 1;
        catalog.need(references);
        batches.extend(self.definitions(catalog));
        batches
    }

    /// Brings the definitions up to date. It is now `now`.
    pub fn flush(&mut self, now: Nanos, catalog: &mut CatalogWriter) -> Vec<Batch> {
        self.now = self.now.max(now);
        if self.now.since(self.start) >= EPOCH_NS { self.end(catalog) } else { self.definitions(catalog) }
    }

    pub fn end(&mut self, catalog: &mut CatalogWriter) -> Vec<Batch> {
        let mut batches = self.definitions(catalog);
        batches.push(Batch(Contents::EndOfEpoch(self.now)));
        catalog.start_epoch();
        (self.start, self.frames) = (self.now, 0);
        batches
    }

    pub fn end_file(&mut self, end: Nanos, catalog: &mut CatalogWriter) -> Vec<Batch> {
        self.now = self.now.max(end);
        let mut batches = self.definitions(catalog);
        batches.push(Batch(Contents::EndOfFile(end)));
        batches
    }

    fn definitions(&self, catalog: &mut CatalogWriter) -> Vec<Batch> {
        let (definitions, attributes) = catalog.take();
        let definitions =
            definitions.into_iter().map(|payload| Contents::Catalog(Box::new(payload), self.now));
        let attributes = attributes.into_iter().map(|payload| Contents::Attributes(payload, self.now));
        definitions.chain(attributes).map(Batch).collect()
    }
}
