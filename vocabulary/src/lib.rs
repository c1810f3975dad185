//! The names that the agent, the collector and the readers share. Each is defined here, once.
//!
//! * [`Api`] is the table of the APIs that can be traced.
//! * [`Source`], [`ArgKey`], [`FactKey`], [`WarningCode`], [`LossCause`] and the others are names that go into a trace.
//!   Scripts depend on them, so a name may be added but never changed or removed.
//!
//! A trace from a later version may hold names that are not here. So `from_name` gives an `Option`, and a reader must
//! keep or skip such a name rather than fail.
//!
//! The crate has no dependencies and nothing that is particular to Linux. It is not a stable Rust API.

#![forbid(unsafe_code)]

#[macro_use]
mod named;

mod apis;
mod args;
mod attributes;
mod counters;
mod facts;
mod losses;
mod ranges;
mod sources;
mod transfers;
mod warnings;

pub use apis::{
    Advice, Api, ApiKind, Apis, CallId, Description, Drivers, ProfilingLibrary, ReportNames, Role, Row,
    Setting, Signature, VULKAN_LAYER_SWITCH, library_stem,
};
pub use args::{ArgKey, CopyDirection, MemoryKind};
pub use attributes::{AttributeKey, CounterScope, Unit};
pub use counters::CounterName;
pub use facts::{FactKey, FactPrefix};
pub use losses::LossCause;
pub use ranges::{GARBAGE_COLLECTION, Language, LinkKind, RangeKind};
pub use sources::Source;
pub use transfers::Transfer;
pub use warnings::{UntracedReason, WarningCode};
