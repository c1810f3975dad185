//! All that the agent keeps for one thread: its ring, and what it has open.

mod calls;
mod lanes;
mod names;
mod polls;
mod python;
mod ring;
mod state;

pub use lanes::Lane;
pub use names::{Handle, NameDetails, Names};
pub use python::{MAX_MODULE_DEPTH, MAX_OPERATOR_DEPTH, ModuleCall, Operators, PythonState};
pub use ring::Ring;
pub use state::{
    Scratch, Thread, before_jump, exit_key, fast, lock, lock_for_event, report, report_status, silence,
    while_retired,
};
