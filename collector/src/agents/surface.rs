//! Where frames are presented.

use crate::output::{Catalog, EventSink, WatchId};
use trace_format::{Class, Kind, LabelId, Nanos, ProcessId, Track, TrackId};
use trace_vocabulary::Api;

pub struct Surface {
    track: TrackId,
    label: LabelId,
    presented: Nanos,
    /// The frame that began with the last present, if somebody is watching frames.
    pub watched: Option<WatchId>,
}

impl Surface {
    /// Its first frame began at `began`.
    pub fn new(process: ProcessId, api: Api, handle: u64, began: Nanos, catalog: &Catalog) -> Self {
        let source = catalog.text(api.name());
        let track = Track { number: handle, process, source, kind: Kind::FRAME, ..Track::default() };
        let (track, label) = (
            catalog.with(|catalog| catalog.add_or_share_track(track)),
            catalog.label("frame", Class::PLAIN, &[]),
        );
        Self { track, label, presented: began, watched: None }
    }

    /// Writes the frame that began with the last present.
    pub fn write(&self, end: Nanos, open: bool, sink: &mut EventSink) {
        sink.span(self.track, self.label, self.presented, end, open, &[]);
    }

    pub fn present(&mut self, at: Nanos, sink: &mut EventSink) {
        self.write(at, false, sink);
        sink.notices.end(self.watched, at);
        (self.presented, self.watched) = (at, sink.notices.begin(sink.notices.topics_of_frame(), at));
        sink.tally.frames += 1;
    }
}
