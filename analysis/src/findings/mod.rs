//! `trace analyze`: what cost a run its time, and one thing to try for each.
//!
//! A survey first finds the steady state and where events were lost. Then each rule reads the trace in one of the ways
//! in `rule.rs`. To add a rule, write a file in `rules/` and add a line to the list in `rules/mod.rs`.

mod activity;
mod advice;
pub mod analysis;
mod evidence;
pub mod finding;
mod gpu_pass;
mod notes;
mod nsight_compute;
mod profile;
mod report;
mod rule;
mod rules;
mod survey;
mod words;
