//! The code that processes have mapped: which file is where, and each file's tables for unwinding.
//!
//! Opening and reading a file can take any length of time, so the [`Loader`] does it on a thread of its own. Until
//! then, asking for a module or its tables gives [`NotReady`], and the caller tries again later.

mod cpython;
mod loader;
mod maps;
mod module;
mod space;
mod unwind_tables;
mod walk;

pub use cpython::is_interpreter_name;
pub use loader::Loader;
pub use maps::{ProcessMaps, PublishedMaps};
pub use module::{AGENT_PREFIX, Module, NotReady};
pub use space::{AddressSpace, AddressSpaceHistory, MapsVersion};
pub use unwind_tables::{UnwindRule, UnwindTables};
pub use walk::walk_stack;
