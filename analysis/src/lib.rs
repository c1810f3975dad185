//! Reports, findings, comparisons and exports. This crate reads files and nothing else.
//!
//! Everything streams: memory follows the number of distinct names, not the number of events.
//!
//! It is a part of the `trace` command, and not a stable interface. Programs read traces with `trace-format`.

#![forbid(unsafe_code)]

mod accumulators;
mod activity;
mod args;
mod chrome_import;
mod diff;
mod distribution;
mod element_sizes;
mod exact_values;
mod export;
mod findings;
mod frames;
mod gil;
mod gpu;
mod imported;
mod input;
mod job;
mod load;
mod merge;
mod names;
mod nsight;
mod parallel;
mod pids;
mod python_frames;
mod range_totals;
mod ranks;
mod recorded;
mod render;
mod reports;
mod scan;
mod selection;
mod short_names;
mod sql;
mod stack_totals;
mod stacks;
mod table;
mod teams;
pub mod text;
mod timeline;
mod totals;
mod tree;
mod weighted;
mod within;

pub use chrome_import::import_chrome;
pub use diff::budget::Budget;
pub use diff::comparison::{Diff, Gate, Side};
pub use export::chrome::write_chrome;
pub use export::flame::{write_flame_graph, write_folded};
pub use export::jsonl::write_jsonl;
pub use export::parquet::{parquet_files, write_parquet};
pub use export::perfetto::write_perfetto;
pub use findings::analysis::Analysis;
pub use input::{Input, Warning};
pub use job::Alignment;
pub use merge::merge;
pub use nsight::export::write_sqlite;
pub use nsight::import::import_sqlite;
pub use regex::Regex;
pub use render::Format;
pub use reports::list::report_names;
pub use reports::steering::Steering;
pub use reports::write::{ALL_REPORTS, Query, write_reports, write_reports_apart};
pub use selection::Selection;
pub use sql::{sql_tables, write_query};
pub use stack_totals::Weight;
pub use timeline::model::Timeline;
pub use totals::count_events;
