//! The process table: when each process begins and ends, what it has mapped, and which events are whose.
//!
//! This is the one stage that needs its input in order of time, since a pid may be reused. It takes the kernel's
//! records and the agents' hellos as plain values. It gives a list of [`ProcessChange`]s for the stages after it, and
//! snapshots of each process's mappings.
//!
//! A process here is one program in one pid, so an exec ends one and begins another. The exception is the
//! short life between a fork and an exec, which counts as the start of the new program.

mod lifecycle;
mod process;
mod table;
#[cfg(test)]
mod tests;

pub use process::{AgentHistory, AgentStatus, Origin, Process, ProcessIdentity, file_name};
pub use table::{EndedProcess, Ending, ProcessChange, ProcessTable, TableSettings};
