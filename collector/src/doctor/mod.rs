//! What can be recorded on this machine, and the fix for what cannot.

mod apis;
mod check;
mod cupti;
mod files;
mod machine;
mod program;
mod tools;

pub use check::{Check, Health};

use crate::options::Options;
use std::ffi::OsStr;

/// Checks the machine for a recording with these options, and the program if there is one. It records nothing.
pub fn check_up(options: &Options, program: Option<&OsStr>) -> Vec<Check> {
    let program = program.map_or(Vec::new(), |name| program::checks(name, options.agent));
    [machine::checks(options), apis::checks(), tools::checks(), program].concat()
}
