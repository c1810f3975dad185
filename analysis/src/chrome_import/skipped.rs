//! Counts what an import leaves out.

use std::collections::BTreeMap;

/// By words that follow a number, such as `without a time`.
#[derive(Clone, Default)]
pub struct Skipped(BTreeMap<&'static str, u64>);

impl Skipped {
    pub fn add(&mut self, what: &'static str, count: u64) {
        if count > 0 {
            *self.0.entry(what).or_default() += count;
        }
    }

    /// `None` when nothing was left out.
    pub fn list(&self) -> Option<String> {
        let items: Vec<_> = self.0.iter().map(|(what, count)| format!("{count} {what}")).collect();
        (!items.is_empty()).then(|| items.join(", "))
    }
}
