//! The agent's own library file, which a child process must be able to read in order to load it.

use crate::seccomp;
use crate::sys::{self, c};
use std::ffi::CStr;
use std::sync::OnceLock;

/// The first call is not safe between `fork` and `exec`.
pub fn path() -> Option<&'static CStr> {
    static PATH: OnceLock<Option<&CStr>> = OnceLock::new();
    *PATH.get_or_init(|| sys::file_holding(path as *const () as usize))
}

/// It may not be once the process has changed its user or its root.
pub fn is_readable() -> bool {
    !seccomp::is_confined() && path().is_some_and(|path| sys::is_accessible(c::AT_FDCWD, path, c::R_OK))
}
