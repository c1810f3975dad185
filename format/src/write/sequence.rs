//! Writes whole events that come in order of their start, as they do from another trace or a database.

use super::batch::Sink;
use super::writer::Writer;
use crate::model::{Arg, Class, Device, DeviceId, Kind, LabelId, Nanos, TrackId};
use rustc_hash::{FxHashMap, FxHashSet};

/// The writer is flushed this often. Otherwise a quiet track's segment would span a long time, and have to be read for
/// almost any window.
const FLUSH_NS: u64 = 1_000_000_000;

/// An event, whole.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub track: TrackId,
    pub label: LabelId,
    pub start: Nanos,
    pub end: Nanos,
    /// It had not ended by `end`.
    pub open: bool,
}

/// A [`Writer`] that works out how push/pop ranges nest. Each track's events must come in order of their start, the
/// outer first.
pub struct Sequencer<S: Sink> {
    pub writer: Writer<S>,
    /// The end of each range that has been begun, outermost first, and whether it is open.
    nests: FxHashMap<TrackId, Vec<(Nanos, bool)>>,
    flushed: Nanos,
    devices: FxHashMap<String, DeviceId>,
    device_numbers: FxHashSet<u32>,
}

fn end_while<S: Sink>(
    writer: &mut Writer<S>,
    track: TrackId,
    nest: &mut Vec<(Nanos, bool)>,
    is_over: impl Fn(Nanos) -> bool,
) {
    while let Some((end, open)) = nest.pop_if(|(end, _)| is_over(*end)) {
        writer.segments.end(track, end, open, &[]);
    }
}

impl<S: Sink> Sequencer<S> {
    pub fn new(sink: S) -> Self {
        Self {
            writer: Writer::new(sink),
            nests: FxHashMap::default(),
            flushed: Nanos(0),
            devices: FxHashMap::default(),
            device_numbers: FxHashSet::default(),
        }
    }

    /// One device for each UUID. It keeps its number unless another has that.
    pub fn device(&mut self, number: u32, name: &str, uuid: &str) -> DeviceId {
        if let Some(&known) = self.devices.get(uuid).filter(|_| !uuid.is_empty()) {
            return known;
        }
        let number = (number..u32::MAX).find(|&number| self.device_numbers.insert(number)).unwrap_or(number);
        let catalog = &mut self.writer.catalog;
        let device = Device { number, name: catalog.text(name), uuid: catalog.text(uuid) };
        *self.devices.entry(uuid.into()).insert_entry(catalog.add_device(device)).get()
    }

    pub fn add(&mut self, Span { track, label, start, end, open }: Span, args: &[Arg]) {
        let Self { writer, nests, flushed, .. } = self;
        if start.0.abs_diff(flushed.0) >= FLUSH_NS {
            nests.retain(|&track, nest| {
                end_while(writer, track, nest, |end| end <= start);
                !nest.is_empty()
            });
            writer.flush(start);
            *flushed = start;
        }
        if matches!(writer.catalog.track(track).kind, Kind::MARK | Kind::SAMPLE) {
            writer.instant(track, label, start, args);
        } else if writer.catalog.class_of(label) == Class::PUSH_POP {
            let nest = nests.entry(track).or_default();
            end_while(writer, track, nest, |outer| outer <= start || outer < end);
            writer.begin(track, label, start, args);
            nest.push((end.max(start), open));
        } else {
            writer.span(track, label, start, end, open, args);
        }
    }

    pub fn finish(mut self, end: Nanos) -> S {
        for (track, mut nest) in self.nests {
            end_while(&mut self.writer, track, &mut nest, |_| true);
        }
        self.writer.finish(end)
    }
}
