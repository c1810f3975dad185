//! Answers the viewer's requests about one trace, at the level of detail that its pixels can show.
//!
//! Opening reads only the segments' summaries. A request decodes a segment only where its summary is too coarse,
//! and stops decoding at a budget, so no answer takes long however large the trace.

mod blocks;
mod detail;
mod index;
mod layout;
mod matches;
pub mod model;
mod operators;
mod routes;
mod search;
mod series;
mod tile;
