//! The files that a windowed recording is written to, and that its traces are cut from.
//!
//! They lie beside the trace, where there is room for it, and each opens as a trace in case the recorder is killed.

use crate::destination::Destination;
use std::collections::VecDeque;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use trace_format::Nanos;

struct Reel {
    /// Never committed, so the file goes with it.
    _name: Destination,
    file: Arc<File>,
    began: Nanos,
}

pub struct Reels {
    trace: PathBuf,
    made: u64,
    reels: VecDeque<Reel>,
}

impl Reels {
    pub fn new(trace: &Path) -> Self {
        Self { trace: trace.into(), made: 0, reels: VecDeque::new() }
    }

    /// Starts another, and gives the file to write.
    pub fn add(&mut self, now: Nanos) -> Result<File, String> {
        let names = std::iter::repeat_with(|| {
            self.made += 1;
            self.trace.with_added_extension(format!("reel{}", self.made))
        });
        let (name, file) = Destination::first_free(names)?;
        let reader = file.try_clone().map_err(|error| format!("cannot keep a reel open: {error}"))?;
        self.reels.push_back(Reel { _name: name, file: Arc::new(reader), began: now });
        Ok(file)
    }

    pub fn newest_began(&self) -> Nanos {
        self.reels.back().map_or(Nanos(0), |reel| reel.began)
    }

    /// An event is written after it ends, so a reel that ended before `horizon` has nothing from then on.
    pub fn forget_before(&mut self, horizon: Nanos) {
        while self.reels.get(1).is_some_and(|next| next.began < horizon) {
            self.reels.pop_front();
        }
    }

    /// They stay readable after they are forgotten.
    pub fn files(&self) -> Vec<Arc<File>> {
        self.reels.iter().map(|reel| reel.file.clone()).collect()
    }
}
