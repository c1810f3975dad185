//! Vulkan, as an implicit layer whose manifest is in the recording's folder.
//!
//! The layer hands the loader a thunk for each function of the next layer. So every command is timed by the general
//! wrappers, with no dispatch table of ours. The handlers add the GPU's side.

mod batch;
mod chain;
mod commands;
mod device;
mod driver;
mod generated;
mod handlers;
mod identity;
mod layer;
mod loader;
mod marks;
mod objects;
mod pending;
mod queue;
mod spans;
mod stamps;
mod submissions;

use crate::scan::Hooks;
use trace_vocabulary::Api;

pub const HOOKS: Hooks = Hooks::of_libraries(Api::Vulkan, loader::watch);
