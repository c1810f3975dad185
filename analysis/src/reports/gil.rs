//! To be written.

use super::report::{KnownApi, Report};

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    Vec::new()
}
