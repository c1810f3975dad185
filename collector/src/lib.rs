//! Launches a program and records it: drains the agent's rings and the kernel's perf buffers, puts them on
//! one clock, and writes a trace as it goes.
//!
//! * It trusts nothing that a traced process can write.
//! * The thread that drains never waits on a file, to write the trace or to read symbols.
//! * Its memory follows the number of live threads and distinct names, not the length of the run.
//! * Whatever it could not record, it says, from evidence.
//!
//! It is a part of the `trace` command, and not a stable interface.

#![deny(unsafe_code)]

mod agents;
mod clock;
mod cpu;
mod destination;
mod diagnosis;
mod doctor;
mod facts;
mod launch;
mod options;
mod outcome;
mod pipeline;
mod processes;
mod procfs;
mod recorder;
mod stacks;
mod symbols;
mod tally;
mod timeline;
mod windows;

#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use agents::trial::drain_arbitrary;
pub use destination::Destination;
pub use doctor::{Check, Health, check_up};
pub use facts::host;
pub use launch::User;
pub use options::{Backtrace, DomainFilter, Options, Scope};
pub use outcome::{ApiState, Observer, Outcome, StartError, Warning, Written};
pub use recorder::Recorder;
pub use symbols::{Symbolized, symbolize};
pub use trace_ringbuf::{Api, Apis, GpuDetail};
pub use windows::{Alarm, Plan, RangeEnd, RangeName, Request, Trigger, sessions};
