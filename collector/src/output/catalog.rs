//! The definitions that events refer to, shared by all threads.
//!
//! The lock is needed only to define something new. Each stage caches the ids that it uses for every event.

use super::devices::Devices;
use super::python_locations::PythonLocations;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, PoisonError};
use trace_format::{
    Arg, CatalogWriter, Class, Generation, Kind, LabelId, LocationId, ProcessId, TextId, ThreadId, Track,
    TrackId,
};
use trace_protocol::python::Place;
use trace_vocabulary::Source;

/// Whose events a track holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Owner {
    pub process: ProcessId,
    pub thread: ThreadId,
}

impl Owner {
    /// A whole process, and no thread in particular.
    pub fn process(process: ProcessId) -> Self {
        Self { process, thread: ThreadId::NONE }
    }
}

struct Definitions {
    writer: CatalogWriter,
    gap_tracks: FxHashMap<(Owner, Source), TrackId>,
    devices: Devices,
    python: PythonLocations,
}

#[derive(Clone)]
pub struct Catalog(Arc<Mutex<Definitions>>);

impl Default for Catalog {
    fn default() -> Self {
        let (gap_tracks, devices) = Default::default();
        Self(Arc::new(Mutex::new(Definitions {
            writer: CatalogWriter::new(),
            gap_tracks,
            devices,
            python: PythonLocations::default(),
        })))
    }
}

fn new_track(writer: &mut CatalogWriter, owner: Owner, kind: Kind, source: Source, name: &str) -> Track {
    let (source, name, Owner { process, thread }) =
        (writer.text(source.name()), writer.passing_text(name), owner);
    Track { process, thread, kind, source, name, ..Track::default() }
}

fn add_track(writer: &mut CatalogWriter, owner: Owner, kind: Kind, source: Source, name: &str) -> TrackId {
    let track = new_track(writer, owner, kind, source, name);
    writer.add_or_share_track(track)
}

impl Catalog {
    fn lock(&self) -> std::sync::MutexGuard<'_, Definitions> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work` under the lock. It must not write events, since a sink takes the lock too.
    pub fn with<T>(&self, work: impl FnOnce(&mut CatalogWriter) -> T) -> T {
        work(&mut self.lock().writer)
    }

    pub fn text(&self, text: &str) -> TextId {
        self.with(|catalog| catalog.text(text))
    }

    /// For the name of a thread or a process, which a flight recorder forgets once nothing keeps it.
    pub fn passing_text(&self, text: &str) -> TextId {
        self.with(|catalog| catalog.passing_text(text))
    }

    /// Forgets what only the spool files before `oldest` used.
    pub(super) fn forget_before(&self, oldest: Generation) {
        let Definitions { writer, gap_tracks, .. } = &mut *self.lock();
        writer.forget_before(oldest);
        gap_tracks.retain(|_, track| writer.track(*track).kind == Kind::GAP);
    }

    /// A label with no domain.
    pub fn label(&self, name: &str, class: Class, args: &[Arg]) -> LabelId {
        self.with(|catalog| catalog.label(name, "", class, args))
    }

    /// For whole spans and instants.
    pub fn add_track(&self, owner: Owner, kind: Kind, source: Source, name: &str) -> TrackId {
        self.with(|catalog| add_track(catalog, owner, kind, source, name))
    }

    /// For ranges that are begun and ended, which cannot share a track. It is `NONE` once the trace has too many.
    pub fn add_nested_track(&self, owner: Owner, source: Source, name: &str) -> TrackId {
        self.with(|catalog| {
            let track = new_track(catalog, owner, Kind::RANGE, source, name);
            catalog.add_own_track(track)
        })
    }

    /// The one track for an owner's lost events from one source.
    pub fn gap_track(&self, owner: Owner, source: Source) -> TrackId {
        let Definitions { writer, gap_tracks, .. } = &mut *self.lock();
        *gap_tracks.entry((owner, source)).or_insert_with(|| add_track(writer, owner, Kind::GAP, source, ""))
    }

    /// It is `NONE` for a frame that tracebacks leave out.
    pub fn python_location(&self, place: Place) -> LocationId {
        let Definitions { writer, python, .. } = &mut *self.lock();
        if place.is_hidden() { LocationId::NONE } else { python.intern(place, writer) }
    }

    pub fn with_devices<T>(&self, work: impl FnOnce(&mut Devices, &mut CatalogWriter) -> T) -> T {
        let Definitions { writer, devices, .. } = &mut *self.lock();
        work(devices, writer)
    }
}
