//! The pieces in which a file passes from a writer to its encoder.

use super::segments::{SealedSegment, Segments};
use crate::model::Nanos;
use crate::payload::{AttributesPayload, CatalogPayload};

/// Takes a writer's work, in file order.
pub trait Sink {
    fn submit(&mut self, batch: Batch);
}

/// Part of a file, not yet encoded.
pub struct Batch(pub(super) Contents);

pub(super) enum Contents {
    Catalog(Box<CatalogPayload>, Nanos),
    Attributes(AttributesPayload, Nanos),
    Segments(Vec<SealedSegment>),
    EndOfEpoch(Nanos),
    EndOfFile(Nanos),
}

impl From<Segments> for Batch {
    fn from(segments: Segments) -> Self {
        Self(Contents::Segments(segments.0))
    }
}
