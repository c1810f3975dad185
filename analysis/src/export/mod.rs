//! Writes a trace's events for other tools.

mod flame;
mod jsonl;

pub use flame::{Weight, write_flame_graph, write_folded};
pub use jsonl::write_jsonl;
