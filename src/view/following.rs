//! Keeps the viewer up to date with traces that are still being written.
//!
//! The page asks for the version every so often, and only then are the files looked at. If one has changed, they are all
//! opened again. So a trace that nobody is looking at costs nothing.

use crate::failure::Failure;
use crate::inputs;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};
use trace_analysis::Timeline;

/// A recorder writes about once a second. A trace with no end that has not changed for this long has lost its recorder.
const SILENCE: Duration = Duration::from_secs(5);

/// What changes when a file is written to or replaced. It is empty for a pipe, or if there is no such file.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(Option<(u64, SystemTime)>);

impl Stamp {
    pub fn of(path: &Path) -> Self {
        let found = path.metadata().ok().filter(|found| found.is_file());
        Self(found.and_then(|found| Some((found.len(), found.modified().ok()?))))
    }
}

struct Progress {
    stamps: Vec<Stamp>,
    version: u64,
    changed_at: Option<Instant>,
}

pub struct Following {
    files: Vec<PathBuf>,
    timeline: Mutex<Arc<Timeline>>,
    /// It is locked while the files are being opened again. The old timeline answers meanwhile.
    progress: Mutex<Progress>,
    to_prepare: Sender<Weak<Timeline>>,
}

fn stamps_of(files: &[PathBuf]) -> Vec<Stamp> {
    files.iter().map(|file| Stamp::of(file)).collect()
}

/// Starts the thread that does each timeline's slow work. It passes over those that have been replaced.
fn start_preparing() -> Sender<Weak<Timeline>> {
    let (sender, timelines) = mpsc::channel::<Weak<Timeline>>();
    std::thread::spawn(move || {
        timelines
            .into_iter()
            .filter_map(|timeline| timeline.upgrade())
            .for_each(|timeline| timeline.prepare())
    });
    sender
}

impl Following {
    pub fn open(files: Vec<PathBuf>) -> Result<Self, Failure> {
        let progress = Progress { stamps: stamps_of(&files), version: 0, changed_at: None };
        let (timeline, to_prepare) = (Arc::new(Timeline::new(inputs::open_all(&files)?)), start_preparing());
        let _ = to_prepare.send(Arc::downgrade(&timeline));
        Ok(Self { files, timeline: timeline.into(), progress: progress.into(), to_prepare })
    }

    pub fn timeline(&self) -> Arc<Timeline> {
        self.timeline.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Opens the files again if they have changed. Gives JSON that says how often they have, and whether they still are.
    pub fn catch_up(&self) -> String {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        let stamps = stamps_of(&self.files);
        // A pipe can be read only once. A file that does not open now is tried again at the next request.
        if stamps != progress.stamps
            && !stamps.contains(&Stamp(None))
            && let Ok(inputs) = inputs::open_all(&self.files)
        {
            let timeline = Arc::new(Timeline::new(inputs));
            let _ = self.to_prepare.send(Arc::downgrade(&timeline));
            *self.timeline.lock().unwrap_or_else(PoisonError::into_inner) = timeline;
            *progress = Progress { stamps, version: progress.version + 1, changed_at: Some(Instant::now()) };
        }
        let lacks_end = self.timeline().inputs().iter().any(|input| input.trace.is_truncated());
        let is_live = lacks_end && progress.changed_at.is_some_and(|at| at.elapsed() < SILENCE);
        json!({"version": progress.version, "lacksEnd": lacks_end, "isLive": is_live}).to_string()
    }
}
