//! Reads and writes `.trace` files. `docs/format.md` specifies them.
//!
//! * A file that is cut anywhere opens, and gives every frame that is whole.
//! * Everything read is checked first. No file makes the reader panic or allocate past [`limits`].
//! * Memory follows the number of distinct names and stacks, not the number of events.
//!
//! What is documented here is stable. Hidden items are not, nor are the types' implementations of rkyv's traits.
//!
//! # Reading
//!
//! [`Merge`] gives the events of any tracks in order of time. A [`Decoder`] is quicker when order does not matter.
//!
//! ```
//! use trace_format::{Kind, Merge, Order, Trace, Window};
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("example.trace");
//! # {
//! # use trace_format::*;
//! # let mut writer = Writer::new(FileSink::new(std::fs::File::create(&path)?, Compression::Zstd)?);
//! # let track = writer.catalog.add_track(Track { kind: Kind::RANGE, ..Track::default() });
//! # let step = writer.catalog.label("step", "", Class::PUSH_POP, &[]);
//! # writer.span(track, step, Nanos(100), Nanos(350), false, &[]);
//! # writer.finish(Nanos(400)).close()?;
//! # }
//!
//! let trace = Trace::open(&path)?;
//! let catalog = trace.catalog();
//! let mut ranges = Merge::new(&trace, Order::Start, Window::ALL, |kind| kind == Kind::RANGE, |_track| true);
//! let mut lines = Vec::new();
//! while let Some((segment, event)) = ranges.next_event() {
//!     let (track, label) = (&catalog[segment.track], &catalog[event.label]);
//!     lines.push(format!("tid {}: {} took {} ns", catalog[track.thread].tid, &catalog[label.name], event.duration()));
//! }
//! assert_eq!(lines, ["tid 0: step took 250 ns"]);
//! assert!(!trace.is_truncated() && trace.damage().is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Writing
//!
//! ```
//! use trace_format::*;
//!
//! let mut writer = Writer::new(FileSink::new(Vec::new(), Compression::Zstd)?);
//! let track = writer.catalog.add_track(Track { kind: Kind::RANGE, ..Track::default() });
//! let step = writer.catalog.label("step", "", Class::PUSH_POP, &[]);
//! writer.begin(track, step, Nanos(100), &[]);
//! writer.end(track, Nanos(350), &[]);
//! assert!(writer.finish(Nanos(400)).close()?.starts_with(b"\x89TRACE"));
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! # Attributes and links
//!
//! A track, a device, a process, a location or a source can have attributes (see [`Entity`]). Two events can have a
//! [`Link`] between them.
//!
//! ```
//! use trace_format::*;
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("example.trace");
//!
//! let mut writer = Writer::new(FileSink::new(std::fs::File::create(&path)?, Compression::Zstd)?);
//! let track = writer.catalog.add_track(Track { kind: Kind::CALL, ..Track::default() });
//! writer.catalog.set_attribute(Entity::Track(track), "port", Value::Unsigned(80));
//! let kind = writer.catalog.text("message");
//! for (name, at, end) in [("send", 100, LinkEnd::Out), ("receive", 200, LinkEnd::In)] {
//!     let label = writer.catalog.label(name, "", Class::PLAIN, &[]);
//!     let link = Link { kind, id: 1, end, scope: LinkScope::Process };
//!     writer.span(track, label, Nanos(at), Nanos(at + 10), false, &[link.arg()]);
//! }
//! writer.finish(Nanos(300)).close()?;
//!
//! let trace = Trace::open(&path)?;
//! let catalog = trace.catalog();
//! assert_eq!(catalog.value(catalog.attributes(Entity::Track(track)), "port"), Some(Value::Unsigned(80)));
//! let mut events = Merge::new(&trace, Order::Start, Window::ALL, |_| true, |_| true);
//! let (segment, send) = events.next_event().unwrap();
//! assert_eq!(segment.links(&send).next().map(|link| link.end), Some(LinkEnd::Out));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(unsafe_code)]

mod amend;
mod column;
pub mod counters;
mod description;
mod entity;
mod frame;
pub mod limits;
mod link;
mod model;
mod overhead;
mod payload;
mod read;
mod transcribe;
mod vectors;
mod write;

pub use entity::Entity;
pub use link::{Link, LinkEnd, LinkScope};
pub use model::{
    Anchor, Arg, ArgType, Class, Device, DeviceId, Kind, Label, LabelId, Launch, Location, LocationId,
    Module, ModuleId, Nanos, Process, ProcessId, Stack, StackId, Symbol, TextId, Thread, ThreadId, Track,
    TrackId, Value, Warning, WarningId, Window,
};
pub use read::{
    Catalog, Damaged, Decoder, Event, Merge, OpenError, Order, Part, SAMPLE_WEIGHT, Segment, Trace,
};
pub use write::{CatalogWriter, Compression, FileSink, Writer};

// For the `trace` command's own crates.
#[doc(hidden)]
pub use {
    amend::Amendment,
    description::ApiDescription,
    overhead::{Overhead, Shed},
    read::{Cell, Decoded, Durations, Summary},
    transcribe::Transcriber,
    vectors::with_wide_vectors,
    write::{
        Batch, Encoded, Encoder, Epoch, Generation, References, Run, SegmentWriter, Segments, Sequencer,
        Sink, Span,
    },
};
