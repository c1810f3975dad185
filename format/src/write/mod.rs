//! Cuts events into segments, frames and epochs.
//!
//! A [`Writer`] does it all on one thread. The recorder uses the same parts on several: each thread has a
//! [`SegmentWriter`] and an [`Encoder`], and one has the [`Epoch`] and the [`FileSink`].

mod args;
mod attributes;
pub(crate) mod batch;
mod buffer;
pub(crate) mod catalog;
pub(crate) mod definitions;
pub(crate) mod encode;
mod epoch;
pub(crate) mod file;
mod forget;
mod segments;
pub(crate) mod sequence;
mod summary;
mod table;
mod writer;

pub use batch::{Batch, Sink};
pub use buffer::Run;
pub use catalog::{CatalogWriter, References};
pub use table::Generation;
pub use writer::Writer;

pub use encode::{Compression, Encoded, Encoder};
pub use epoch::Epoch;
pub use file::FileSink;
pub use segments::{SegmentWriter, Segments};
pub use sequence::{Sequencer, Span};
