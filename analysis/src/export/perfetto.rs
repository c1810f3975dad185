//! Perfetto's own format: a stream of `TracePacket`s with track events.

use super::lanes::{Lane, LaneWriter, Slice, assign_lanes};
use super::perfetto_events::{EventType, encode_event};
use super::perfetto_protos::{
    CounterDescriptor, INCREMENTAL_STATE_CLEARED, InternedData, InternedName, ProcessDescriptor, SEQUENCE,
    SetupPacket, TRACE_PACKET_FIELD, ThreadDescriptor, TrackDescriptor, UNIT_COUNT, UNIT_SIZE_BYTES,
    UNIT_TIME_NS,
};
use crate::args::Reading;
use crate::selection::Selection;
use rustc_hash::FxHashMap;
use std::io::{self, Write};
use trace_format::{Catalog, LabelId, Nanos, TextId, Trace};
use trace_vocabulary::{ArgKey, Unit};

/// The numbers of processes' tracks start here, above those of lanes.
const PROCESS_TRACKS: u64 = 1 << 40;

const FLUSH_BYTES: usize = 1 << 16;

fn counter_descriptor(unit_name: Option<&str>) -> CounterDescriptor {
    let unit = match unit_name.and_then(Unit::from_name) {
        Some(Unit::Nanoseconds) => Some(UNIT_TIME_NS),
        Some(Unit::Count) => Some(UNIT_COUNT),
        Some(Unit::Bytes) => Some(UNIT_SIZE_BYTES),
        _ => None,
    };
    CounterDescriptor { unit, unit_name: unit_name.filter(|_| unit.is_none()).map(String::from) }
}

/// Gives a text its number. If it is new, also adds it to `fresh`.
fn intern(numbers: &mut FxHashMap<String, u64>, text: &str, fresh: &mut Vec<InternedName>) -> u64 {
    if let Some(&known) = numbers.get(text) {
        return known;
    }
    let iid = numbers.len() as u64 + 1;
    numbers.insert(text.into(), iid);
    fresh.push(InternedName { iid, name: text.into() });
    iid
}

struct Perfetto<'a> {
    catalog: &'a Catalog,
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    categories: FxHashMap<String, u64>,
    names: FxHashMap<String, u64>,
    /// The numbers of the category and the name, by a track's source and a label.
    known: FxHashMap<(TextId, LabelId), [u64; 2]>,
}

impl Perfetto<'_> {
    #[inline]
    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() >= FLUSH_BYTES {
            self.out.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    fn setup(&mut self, packet: SetupPacket) -> io::Result<()> {
        let packet = SetupPacket { trusted_packet_sequence_id: SEQUENCE, ..packet };
        prost::encoding::message::encode(TRACE_PACKET_FIELD, &packet, &mut self.buffer);
        self.flush_if_full()
    }

    fn track(&mut self, track: TrackDescriptor) -> io::Result<()> {
        self.setup(SetupPacket { track_descriptor: Some(track), ..SetupPacket::default() })
    }

    /// The numbers of a slice's category and name.
    fn numbers_of(&mut self, slice: &Slice) -> io::Result<[u64; 2]> {
        let key =
            slice.function.is_none().then(|| (self.catalog[slice.segment.track].source, slice.event.label));
        if let Some(&numbers) = key.and_then(|key| self.known.get(&key)) {
            return Ok(numbers);
        }
        let mut fresh = InternedData::default();
        let numbers = [
            intern(&mut self.categories, slice.source(self.catalog), &mut fresh.event_categories),
            intern(&mut self.names, &slice.name(self.catalog), &mut fresh.event_names),
        ];
        if !fresh.event_categories.is_empty() || !fresh.event_names.is_empty() {
            self.setup(SetupPacket { interned_data: Some(fresh), ..SetupPacket::default() })?;
        }
        if let Some(key) = key {
            self.known.insert(key, numbers);
        }
        Ok(numbers)
    }
}

impl LaneWriter for Perfetto<'_> {
    fn process(&mut self, pid: u32, name: &str, process_labels: Vec<String>) -> io::Result<()> {
        let process = Some(ProcessDescriptor { pid, process_name: name.into(), process_labels });
        self.track(TrackDescriptor {
            uuid: PROCESS_TRACKS + u64::from(pid),
            process,
            ..TrackDescriptor::default()
        })
    }

    fn lane(&mut self, lane: &Lane) -> io::Result<()> {
        let mut track = TrackDescriptor { uuid: lane.number, ..TrackDescriptor::default() };
        if let Some(tid) = lane.tid {
            track.thread = Some(ThreadDescriptor { pid: lane.pid, tid, thread_name: lane.name.clone() });
        } else {
            track.name = Some(lane.name.clone());
            track.parent_uuid = (lane.pid != 0).then_some(PROCESS_TRACKS + u64::from(lane.pid));
        }
        if lane.is_counter {
            track.counter = Some(counter_descriptor(self.catalog.counter_unit(lane.track)));
        }
        self.track(track)
    }

    fn begin(&mut self, lane: &Lane, slice: &Slice) -> io::Result<()> {
        let (catalog, numbers) = (self.catalog, self.numbers_of(slice)?);
        let kind = if slice.event.duration() > 0 { EventType::SliceBegin } else { EventType::Instant };
        encode_event(&mut self.buffer, lane.number, slice.event.start, kind, |event| {
            event.category_and_name(numbers);
            if slice.has_args(catalog) {
                for flow in slice.flow.into_iter().chain(slice.link_flows(catalog).map(|(_, flow)| flow)) {
                    event.flow(flow);
                }
                match slice.lone_correlation(catalog) {
                    Some(id) => event.arg(ArgKey::Correlation.name(), &id.into()),
                    None => event.args(&slice.args(catalog)),
                }
            }
        });
        self.flush_if_full()
    }

    fn end(&mut self, lane: &Lane, at: Nanos) -> io::Result<()> {
        encode_event(&mut self.buffer, lane.number, at, EventType::SliceEnd, |_| ());
        self.flush_if_full()
    }

    fn reading(&mut self, lane: &Lane, at: Nanos, value: Reading) -> io::Result<()> {
        encode_event(&mut self.buffer, lane.number, at, EventType::Counter, |event| event.reading(value));
        self.flush_if_full()
    }
}

/// `progress` hears how far into the recording it has got.
pub fn write_perfetto(
    trace: &Trace,
    selection: &Selection,
    progress: &dyn Fn(Nanos),
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut perfetto = Perfetto {
        catalog: trace.catalog(),
        out,
        buffer: Vec::new(),
        categories: FxHashMap::default(),
        names: FxHashMap::default(),
        known: FxHashMap::default(),
    };
    perfetto.setup(SetupPacket { sequence_flags: INCREMENTAL_STATE_CLEARED, ..SetupPacket::default() })?;
    assign_lanes(trace, selection, progress, &mut perfetto)?;
    perfetto.out.write_all(&perfetto.buffer)?;
    perfetto.out.flush()
}
