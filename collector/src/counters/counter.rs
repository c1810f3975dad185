//! A series of polled readings, and the trait for whatever takes them.

use crate::output::{EventSink, Owner};
use crate::processes::ProcessChange;
use trace_format::{Arg, Class, DeviceId, Kind, LabelId, Nanos, Track, TrackId, Value};
use trace_vocabulary::Source;

pub trait CounterSource {
    /// Hears of the processes as they come and go.
    fn observe(&mut self, _change: &ProcessChange) {}
    /// Adds a reading to each of its [`Counter`]s. It runs on the draining thread, so it must not wait. A source that
    /// is slow to read keeps a thread of its own, and hands over here what that has read.
    fn poll(&mut self, sink: &mut EventSink);
}

/// One series of readings, each of which stands for the time since the one before.
pub struct Counter {
    source: Source,
    name: &'static str,
    owner: Owner,
    device: DeviceId,
    /// Made for the first reading.
    ids: Option<(TrackId, LabelId)>,
}

impl Counter {
    /// It belongs to a thread, a process or a device, or with none of them, to the machine.
    pub fn new(source: Source, name: &'static str, owner: Owner, device: DeviceId) -> Self {
        Self { source, name, owner, device, ids: None }
    }

    pub fn add(&mut self, between: (Nanos, Nanos), values: &[(&str, Value)], sink: &mut EventSink) {
        let ((track, label), args) = sink.catalog.with(|catalog| {
            let ids = *self.ids.get_or_insert_with(|| {
                let (Owner { process, thread }, device) = (self.owner, self.device);
                let (source, name) = (catalog.text(self.source.name()), catalog.text(self.name));
                let track = Track { process, thread, device, source, name, kind: Kind::COUNTER, number: 0 };
                (catalog.add_track(track), catalog.label(self.name, "", Class::PLAIN, &[]))
            });
            (ids, values.iter().map(|&(key, value)| Arg::new(catalog.text(key), value)).collect::<Vec<_>>())
        });
        sink.span(track, label, between.0, between.1, false, &args);
        sink.tally.counters += 1;
    }
}
