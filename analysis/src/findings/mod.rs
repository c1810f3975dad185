//! `trace analyze`: where a run's time went, what stands out in that, and one thing to try for each.
//!
//! A survey first finds the steady state and where events were lost. Then each rule reads the trace in one of the ways
//! in `rule.rs`. To add a rule, write a file in `rules/` and add a line to the list in `rules/mod.rs`.

pub mod account;
mod advice;
pub mod analysis;
mod costs;
mod drivers;
mod evidence;
pub mod finding;
mod gpu_pass;
mod instances;
mod launch_ranges;
mod notes;
mod nsight_compute;
mod overview;
pub mod path;
mod profile;
mod report;
mod rule;
mod rules;
mod steps;
pub mod survey;
mod totals;
pub mod words;
