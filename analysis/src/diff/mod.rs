//! `trace diff`: what got slower or faster between two runs, and whether that is more than noise.

pub mod budget;
mod change;
pub mod comparison;
pub mod items;
mod report;
mod thread_clocks;
