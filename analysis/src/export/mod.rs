//! Writes a trace's events for other tools.

mod flame;
mod jsonl;

pub(crate) use flame::stack_tree;
pub use flame::{Weight, write_flame_graph, write_folded};
pub(crate) use jsonl::args_of;
pub use jsonl::write_jsonl;
