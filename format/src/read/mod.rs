//! Opens a trace and reads it a frame at a time.

mod apis;
mod attributes;
pub(crate) mod catalog;
mod decoder;
mod durations;
mod error;
mod items;
mod locate;
mod mapping;
mod merge;
mod names;
mod segment;
mod short_paths;
pub(crate) mod summary;
pub(crate) mod trace;
mod unpack;

pub use catalog::{Catalog, SAMPLE_WEIGHT};
pub use decoder::{Decoded, Decoder};
pub use durations::Durations;
pub use error::OpenError;
pub use merge::{Merge, Order};
pub use segment::{Event, Segment};
pub use summary::{Cell, Summary};
pub use trace::{Damaged, Part, Trace};
