//! The end of the pipeline: where events become segments, and segments a file.
//!
//! Every stage that makes events has an [`EventSink`] of its own, which builds and encodes that stage's segments.
//! The sinks share one [`Catalog`], which hands out ids, and send their frames to one [`TraceWriter`].

mod catalog;
mod devices;
mod python_locations;
mod sink;
mod subscriptions;
mod tally;
mod writer;

pub use catalog::{Catalog, Owner};
pub use sink::EventSink;
pub use subscriptions::{Notice, Subscription, SubscriptionMask, WatchId};
pub use tally::Tally;
pub use writer::TraceWriter;
