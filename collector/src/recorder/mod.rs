//! Runs a recording from start to finish: `start` sets it up, `run` is the main loop, and `finish` completes the files.

mod finish;
mod run;
mod start;
mod state;

pub use state::Recorder;
