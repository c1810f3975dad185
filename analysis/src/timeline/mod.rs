//! Answers the viewer's requests about some traces, at the level of detail that its pixels can show.
//!
//! Opening reads only the segments' summaries, and keeps a coarser form of them. A request goes back to the file only
//! where that is too coarse, and stops at a budget, so no picture takes long however large the trace.
//!
//! `routes.rs` lists the requests. `model.rs` holds what is kept between them.

mod blocks;
mod code;
mod detail;
mod findings;
mod flame;
mod functions;
mod gather;
mod ids;
mod index;
mod instances;
mod layout;
mod line_up;
mod links;
mod lookup;
mod matches;
pub mod model;
mod operators;
mod outline;
mod overview;
mod path;
mod pattern;
mod routes;
mod search;
mod series;
mod source;
mod stored;
mod tables;
mod tile;
mod titles;
