//! Hooks a library, however it was loaded, by pointing its in-memory symbol table at our thunks.
//!
//! After that, lazy binding, later libraries and `dlsym` all find the thunks by themselves. So `dlopen` and `dlsym`
//! need no wrapping, and we export none of the library's names. Slots that were bound before are changed one by one.
//!
//! ```text
//! the program -> a thunk, one for each function -> a wrapper, shared -> a handler, if any -> the real function
//! ```

mod invocation;
mod library;
mod object;
mod shape;
mod thunk;
mod wrapper;

pub use invocation::{Handler, Hook, Invocation, Library, Returned};
pub use library::{Wrapping, rebind_callers, report_failure, report_hooked, unlock_symbols};
pub use object::{Object, each_object, loaded_libraries};
pub use thunk::{find_or_add_thunk, real_behind, use_only};
