//! Writes a trace's events for other tools.

mod jsonl;

pub use jsonl::write_jsonl;
