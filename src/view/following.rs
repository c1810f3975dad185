//! Keeps the viewer up to date with traces that are still being written.
//!
//! The page asks for the version every so often, and only then are the files looked at. If one has changed, they are all
//! opened again. So a trace that nobody is looking at costs nothing.

use crate::failure::Failure;
use crate::inputs;
use serde_json::json;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};
use trace_analysis::Timeline;

/// A recorder writes about once a second. A trace with no end that has not changed for this long has lost its recorder.
const SILENCE: Duration = Duration::from_secs(5);

/// What changes when a file is written to or replaced. A pipe has none, and nor has a file that is not there.
type Stamp = Option<(u64, SystemTime)>;

struct Progress {
    files: Vec<PathBuf>,
    /// Of the files, as they were when they were last opened.
    stamps: Vec<Stamp>,
    changed_at: Option<Instant>,
    asked_at: Instant,
}

pub struct Following {
    timeline: Mutex<Arc<Timeline>>,
    /// It is locked while the files are being opened again. The old timeline answers meanwhile.
    progress: Mutex<Progress>,
    to_prepare: Sender<Weak<Timeline>>,
}

fn stamps_of(files: &[PathBuf]) -> Vec<Stamp> {
    let stamp = |file: &PathBuf| {
        let found = file.metadata().ok().filter(|found| found.is_file())?;
        Some((found.len(), found.modified().ok()?))
    };
    files.iter().map(stamp).collect()
}

/// A short text that differs if the value does.
fn digest(value: impl Hash) -> String {
    format!("{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(value))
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
        let stamps = stamps_of(&files);
        let (timeline, to_prepare) = (Arc::new(Timeline::new(inputs::open_all(&files)?)), start_preparing());
        let _ = to_prepare.send(Arc::downgrade(&timeline));
        let progress = Progress { files, stamps, changed_at: None, asked_at: Instant::now() };
        Ok(Self { timeline: timeline.into(), progress: progress.into(), to_prepare })
    }

    pub fn timeline(&self) -> Arc<Timeline> {
        self.timeline.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From the next request for the version on, these are the files that are shown.
    pub fn turn_to(&self, files: Vec<PathBuf>) {
        self.progress().files = files;
    }

    /// How long it is since a page asked for the version.
    pub fn unwatched_for(&self) -> Duration {
        self.progress().asked_at.elapsed()
    }

    /// Opens the files again if they have changed. In the JSON that it gives, `version` changes whenever they do, and
    /// `recording` when they are another recording altogether.
    pub fn catch_up(&self) -> String {
        let mut progress = self.progress();
        let stamps = stamps_of(&progress.files);
        // A pipe can be read only once. A file that does not open now is tried again at the next request.
        if stamps != progress.stamps
            && !stamps.contains(&None)
            && let Ok(inputs) = inputs::open_all(&progress.files)
        {
            let timeline = Arc::new(Timeline::new(inputs));
            let _ = self.to_prepare.send(Arc::downgrade(&timeline));
            *self.timeline.lock().unwrap_or_else(PoisonError::into_inner) = timeline;
            (progress.stamps, progress.changed_at) = (stamps, Some(Instant::now()));
        }
        progress.asked_at = Instant::now();
        let timeline = self.timeline();
        let lacks_end = timeline.inputs().iter().any(|input| input.trace.is_truncated());
        let starts = timeline
            .inputs()
            .iter()
            .map(|input| input.trace.catalog().anchors().first().map(|anchor| anchor.utc_ns));
        let answer = json!({
            "version": digest(&progress.stamps),
            "recording": digest((&progress.files, starts.collect::<Vec<_>>())),
            "lacksEnd": lacks_end,
            "isLive": lacks_end && progress.changed_at.is_some_and(|at| at.elapsed() < SILENCE),
        });
        answer.to_string()
    }
}
