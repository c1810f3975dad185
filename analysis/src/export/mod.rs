//! Writes a trace's events for other tools.

pub mod chrome;
mod columns;
pub mod flame;
pub mod jsonl;
mod lanes;
pub mod parquet;
pub mod perfetto;
mod perfetto_events;
mod perfetto_names;
mod perfetto_protos;
pub mod tables;
