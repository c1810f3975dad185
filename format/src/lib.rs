//! Reads and writes `.trace` files. `docs/format.md` specifies them.
//!
//! * A file that is cut anywhere opens, and gives every frame that is whole.
//! * Everything read is checked first. No file makes the reader panic or allocate past [`limits`].
//! * Memory follows the number of distinct names and stacks, not the number of events.
//!
//! ```
//! use trace_format::*;
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("example.trace");
//!
//! let mut writer = Writer::new(FileSink::new(std::fs::File::create(&path)?, Compression::Zstd)?);
//! let track = writer.catalog.add_track(Track { kind: Kind::RANGE, ..Track::default() });
//! let step = writer.catalog.label("step", "", Class::PUSH_POP, &[]);
//! writer.begin(track, step, Nanos(100), &[]);
//! writer.end(track, Nanos(350), &[]);
//! writer.finish(Nanos(400)).close()?;
//!
//! let trace = Trace::open(&path)?;
//! let catalog = trace.catalog();
//! let mut ranges = Merge::new(&trace, Order::End, Window::ALL, |kind| kind == Kind::RANGE, |_| true);
//! while let Some((_, event)) = ranges.next_event() {
//!     assert_eq!((&catalog[catalog[event.label].name], event.duration()), ("step", 250));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(unsafe_code)]

mod amend;
mod column;
pub mod counters;
mod frame;
pub mod limits;
mod model;
mod payload;
mod read;
mod transcribe;
mod write;

pub use amend::Amendment;
pub use model::{
    Anchor, Arg, ArgType, Class, Device, DeviceId, Kind, Label, LabelId, Launch, Location, LocationId,
    Module, ModuleId, Nanos, Process, ProcessId, Stack, StackId, Symbol, TextId, Thread, ThreadId, Track,
    TrackId, Value, Warning, WarningId, Window,
};
pub use read::{Catalog, Cell, Decoder, Event, Merge, OpenError, Order, Part, Segment, Summary, Trace};
pub use transcribe::Transcriber;
pub use write::{
    Batch, CatalogWriter, Compression, Encoded, Encoder, FileSink, Sequencer, Sink, Span, Step, Writer,
};

use model::Fact;
