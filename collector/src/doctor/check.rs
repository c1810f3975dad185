//! The result of one check.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Good,
    /// Something is not available here, and nothing is wrong.
    Absent,
    /// A recording will work, with less in it or at more cost.
    Limited,
    Broken,
}

/// One line of `trace doctor`'s output.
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
