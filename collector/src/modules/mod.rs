//! The code that processes have mapped: which file is where, and each file's tables for unwinding.
//!
//! Opening and reading a file can take any time, so a thread of its own does that ([`Loader`]). Until it has, a
//! mapping or a module says that it is not ready, and whoever asked tries again later.

mod loader;
mod maps;
mod module;
mod space;
mod unwind_tables;

pub use loader::Loader;
pub use maps::{ProcessMaps, PublishedMaps};
pub use module::{AGENT_PREFIX, Module, NotReady};
pub use space::{AddressSpace, AddressSpaceHistory, MapsVersion};
pub use unwind_tables::UnwindRule;
