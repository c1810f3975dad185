//! The files that a windowed recording is written to, and that its traces are cut from.
//!
//! They are named `TRACE.reel1`, `TRACE.reel2` and so on, in the trace's folder. Each is a valid trace, so the events
//! survive if the recorder is killed.

use crate::destination::Destination;
use std::collections::VecDeque;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use trace_format::{Generation, Nanos};

pub struct SpoolFile {
    /// Dropping this deletes the file, unless [`keep`] has been called.
    name: Mutex<Option<Destination>>,
    path: PathBuf,
    pub file: File,
    began: Nanos,
}

/// Keeps these spool files on disk, and returns a sentence that tells the user where they are.
pub fn keep(files: &[Arc<SpoolFile>]) -> String {
    for file in files {
        if let Some(name) = file.name.lock().unwrap_or_else(PoisonError::into_inner).take() {
            let _ = name.commit();
        }
    }
    match files {
        [] => "nothing that was recorded could be kept".into(),
        [only] => format!("what was recorded is in {}, which opens as a trace", only.path.display()),
        [first, .., last] => format!(
            "what was recorded is in {} to {}, each of which opens as a trace",
            first.path.display(),
            last.path.display()
        ),
    }
}

pub struct SpoolFiles {
    trace: PathBuf,
    made: u64,
    files: VecDeque<Arc<SpoolFile>>,
    /// The files before those, from the oldest that a cut may still be reading.
    dropped: VecDeque<Weak<SpoolFile>>,
    /// How many came before all of these.
    gone: Generation,
}

impl SpoolFiles {
    pub fn new(trace: &Path) -> Self {
        Self { trace: trace.into(), made: 0, files: VecDeque::new(), dropped: VecDeque::new(), gone: 0 }
    }

    /// Creates the next spool file, and returns it for writing.
    pub fn add(&mut self, now: Nanos) -> Result<File, String> {
        let names = std::iter::repeat_with(|| {
            self.made += 1;
            self.trace.with_added_extension(format!("reel{}", self.made))
        });
        let (name, file) = Destination::first_free(names)?;
        let reader = file.try_clone().map_err(|error| format!("cannot keep a spool file open: {error}"))?;
        let path = name.path().into();
        self.files.push_back(Arc::new(SpoolFile {
            name: Mutex::new(Some(name)),
            path,
            file: reader,
            began: now,
        }));
        Ok(file)
    }

    pub fn newest_began(&self) -> Nanos {
        self.files.back().map_or(Nanos(0), |file| file.began)
    }

    /// An event is written after it ends, so a spool file that ended before `horizon` has nothing from then on.
    pub fn forget_before(&mut self, horizon: Nanos) {
        while self.files.get(1).is_some_and(|next| next.began < horizon) {
            self.dropped.extend(self.files.pop_front().as_ref().map(Arc::downgrade));
        }
        while self.dropped.pop_front_if(|file| file.strong_count() == 0).is_some() {
            self.gone += 1;
        }
    }

    /// The generation of the newest file.
    pub fn newest(&self) -> Generation {
        self.gone + (self.dropped.len() + self.files.len()) as Generation
    }

    /// The generation of the oldest file that may yet be read.
    pub fn oldest(&self) -> Generation {
        self.gone + 1
    }

    /// The current spool files. None is deleted while a reference to it is held.
    pub fn all(&self) -> Vec<Arc<SpoolFile>> {
        self.files.iter().cloned().collect()
    }
}
