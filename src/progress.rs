//! Shows how far a long command has got.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// It shows only on a terminal.
pub fn bar(doing: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("trace: {doing} {{wide_bar}} {{percent}}%"));
    ProgressBar::new(length)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}
