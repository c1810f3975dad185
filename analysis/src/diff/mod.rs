//! `trace diff`: what got slower or faster between two runs, and whether that is more than noise.

mod change;
pub mod comparison;
mod items;
mod report;
