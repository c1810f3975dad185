//! What can be recorded on this machine, and the fix for what cannot.

mod gpu;
mod machine;
mod program;
mod tools;

use crate::options::Options;
use std::ffi::OsStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Good,
    /// Something is not available here, and nothing is wrong.
    Absent,
    /// A recording will work, with less in it or at more cost.
    Limited,
    Broken,
}

/// One line of a check-up.
#[derive(Clone, Debug)]
pub struct Check {
    pub name: &'static str,
    pub health: Health,
    pub finding: String,
    /// Empty when there is nothing to do.
    pub fix: String,
}

impl Check {
    pub fn new(
        name: &'static str,
        health: Health,
        finding: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { name, health, finding: finding.into(), fix: fix.into() }
    }

    pub fn good(name: &'static str, finding: impl Into<String>) -> Self {
        Self::new(name, Health::Good, finding, "")
    }
}

/// Checks the machine for a recording with these options, and the program if there is one. It records nothing.
pub fn check_up(options: &Options, program: Option<&OsStr>) -> Vec<Check> {
    let program = program.map_or(Vec::new(), |name| program::checks(name, options.agent));
    [machine::checks(options), gpu::checks(), tools::checks(), program].concat()
}
