//! Launches a program and records it: drains the agent's rings and the kernel's perf buffers, puts them on
//! one clock, and writes a trace as it goes.
//!
//! * It trusts nothing that a traced process can write.
//! * A thread that drains never writes the trace or reads symbols itself. It waits only if the writer's queue is full.
//! * Its memory use depends on the number of live threads and distinct names, not on the length of the run.
//! * When something could not be recorded, it warns and gives the cause that it observed.
//!
//! It is a part of the `trace` command, and not a stable interface.

#![deny(unsafe_code)]

mod agents;
mod capture;
mod clock;
mod counters;
mod destination;
mod diagnosis;
mod doctor;
mod facts;
#[cfg(any(test, feature = "fuzzing"))]
mod fuzz;
mod heap;
mod kernel;
mod launch;
mod modules;
mod options;
mod outcome;
mod output;
mod overhead;
mod pipeline;
mod priority;
mod processes;
mod procfs;
mod python;
mod recorder;
mod registers;
mod replay;
mod samples;
mod scheduling;
mod stacks;
mod symbols;
mod threads;

pub use capture::{Request, sessions};
pub use destination::Destination;
pub use doctor::{Check, Health, check_up};
pub use facts::host;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use fuzz::drain_arbitrary;
pub use heap::Allocator;
pub use launch::die_of_interrupt;
pub use options::{
    Backtrace, CapturePlan, DomainFilter, Options, PythonOptions, RangeEnd, RangeName, Scope, SnapshotRule,
    Trigger, User, apis_of_kind, join_words,
};
pub use outcome::{ApiState, Observer, Outcome, StartError, Warning, WrittenTrace};
pub use recorder::Recorder;
#[doc(hidden)]
pub use replay::RecordedRings;
pub use symbols::{Symbolized, symbolize};
pub use trace_protocol::GpuDetail;
pub use trace_vocabulary::{Api, Apis};
