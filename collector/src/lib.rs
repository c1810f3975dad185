//! Launches a program and records it: drains the agent's rings and the kernel's perf buffers, puts them on
//! one clock, and writes a trace as it goes.
//!
//! * It trusts nothing that a traced process can write.
//! * A thread that drains never writes the trace or reads symbols itself. It waits only if the writer's queue is full.
//! * Its memory use depends on the number of live threads and distinct names, not on the length of the run.
//! * When something could not be recorded, it warns and gives the cause that it observed.
//!
//! On other systems only its options and its output files are built, for `trace record --host`.
//!
//! It is a part of the `trace` command, and not a stable interface.

#![deny(unsafe_code)]
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod destination;
mod host;
mod options;

pub use destination::Destination;
pub use host::host;
pub use options::{
    Backtrace, CapturePlan, DomainFilter, Options, PythonOptions, RangeEnd, RangeName, Scope, SnapshotRule,
    Trigger, User, apis_of_kind, join_words,
};
pub use trace_protocol::GpuDetail;
pub use trace_vocabulary::{Api, Apis};

#[cfg(target_os = "linux")]
mod agents;
#[cfg(target_os = "linux")]
mod attach;
#[cfg(target_os = "linux")]
mod blocked;
#[cfg(target_os = "linux")]
mod capture;
#[cfg(target_os = "linux")]
mod clock;
#[cfg(target_os = "linux")]
mod counters;
#[cfg(target_os = "linux")]
mod diagnosis;
#[cfg(target_os = "linux")]
mod doctor;
#[cfg(target_os = "linux")]
mod facts;
#[cfg(target_os = "linux")]
#[cfg(any(test, feature = "fuzzing"))]
mod fuzz;
#[cfg(target_os = "linux")]
mod heap;
#[cfg(target_os = "linux")]
mod kernel;
#[cfg(target_os = "linux")]
mod launch;
#[cfg(target_os = "linux")]
mod modules;
#[cfg(target_os = "linux")]
mod outcome;
#[cfg(target_os = "linux")]
mod output;
#[cfg(target_os = "linux")]
mod overhead;
#[cfg(target_os = "linux")]
mod perf_data;
#[cfg(target_os = "linux")]
mod pipeline;
#[cfg(target_os = "linux")]
mod priority;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(target_os = "linux")]
mod procfs;
#[cfg(target_os = "linux")]
mod python;
#[cfg(target_os = "linux")]
mod recorder;
#[cfg(target_os = "linux")]
mod registers;
#[cfg(target_os = "linux")]
mod replay;
#[cfg(target_os = "linux")]
mod samples;
#[cfg(target_os = "linux")]
mod scheduling;
#[cfg(target_os = "linux")]
mod stacks;
#[cfg(target_os = "linux")]
mod symbols;
#[cfg(target_os = "linux")]
mod threads;

#[cfg(target_os = "linux")]
pub use capture::{Request, sessions};
#[cfg(target_os = "linux")]
pub use doctor::{Check, Health, check_up};
#[cfg(target_os = "linux")]
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use fuzz::drain_arbitrary;
#[cfg(target_os = "linux")]
pub use heap::Allocator;
#[cfg(target_os = "linux")]
pub use launch::die_of_interrupt;
#[cfg(target_os = "linux")]
pub use outcome::{ApiState, Observer, Outcome, StartError, Warning, WrittenTrace};
#[cfg(target_os = "linux")]
pub use perf_data::{import_perf, perf_cache};
#[cfg(target_os = "linux")]
pub use recorder::Recorder;
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use replay::RecordedRings;
#[cfg(target_os = "linux")]
pub use symbols::{Symbolized, symbolize};
