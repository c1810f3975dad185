//! Nsight Systems' SQLite schema, written and read. What Nsight has no table for goes in tables of ours, in its style.

pub mod export;
mod export_setup;
mod export_work;
pub mod import;
mod rows;
mod schema;
mod writer;
