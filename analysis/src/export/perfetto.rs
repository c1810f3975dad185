//! Perfetto's own format: a stream of `TracePacket`s with track events.

use super::lanes::{Lane, LaneWriter, Slice, assign_lanes};
use super::perfetto_protos::{
    COUNTER, CounterDescriptor, DebugAnnotation, EventPacket, INCREMENTAL_STATE_CLEARED, INSTANT,
    InternedData, InternedName, NEEDS_INCREMENTAL_STATE, ProcessDescriptor, SLICE_BEGIN, SLICE_END,
    SetupPacket, TRACE_PACKET_FIELD, ThreadDescriptor, TrackDescriptor, TrackEvent, UNIT_COUNT,
    UNIT_SIZE_BYTES, UNIT_TIME_NS, encode_plain_event,
};
use crate::args::Reading;
use crate::selection::Selection;
use rustc_hash::FxHashMap;
use serde_json::Value;
use std::io::{self, Write};
use trace_format::{Catalog, LabelId, Nanos, TextId, Trace};
use trace_vocabulary::Unit;

/// The numbers of processes' tracks start here, above those of lanes.
const PROCESS_TRACKS: u64 = 1 << 40;
/// All our packets are in one sequence, so they share one set of interned names.
const SEQUENCE: u32 = 1;
const FLUSH_BYTES: usize = 1 << 16;

fn annotation(name: Option<String>, value: Value) -> DebugAnnotation {
    let mut annotation = DebugAnnotation { name, ..DebugAnnotation::default() };
    match value {
        Value::Bool(truth) => annotation.bool_value = Some(truth),
        Value::Number(number) if number.is_i64() => annotation.int_value = number.as_i64(),
        Value::Number(number) if number.is_u64() => annotation.uint_value = number.as_u64(),
        Value::Number(number) => annotation.double_value = number.as_f64(),
        Value::String(text) => annotation.string_value = Some(text),
        Value::Null => annotation.string_value = Some(String::new()),
        Value::Array(items) => {
            annotation.array_values = items.into_iter().map(|item| self::annotation(None, item)).collect()
        }
        Value::Object(fields) => annotation.dict_entries = annotations(fields),
    }
    annotation
}

fn annotations(fields: serde_json::Map<String, Value>) -> Vec<DebugAnnotation> {
    fields.into_iter().map(|(key, value)| annotation(Some(key), value)).collect()
}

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
    fn packet(&mut self, packet: &impl prost::Message) -> io::Result<()> {
        prost::encoding::message::encode(TRACE_PACKET_FIELD, packet, &mut self.buffer);
        self.flush_if_full()
    }

    #[inline]
    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() >= FLUSH_BYTES {
            self.out.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    fn setup(&mut self, packet: SetupPacket) -> io::Result<()> {
        self.packet(&SetupPacket { trusted_packet_sequence_id: SEQUENCE, ..packet })
    }

    fn track(&mut self, track: TrackDescriptor) -> io::Result<()> {
        self.setup(SetupPacket { track_descriptor: Some(track), ..SetupPacket::default() })
    }

    fn event(&mut self, lane: &Lane, at: Nanos, event: TrackEvent) -> io::Result<()> {
        self.packet(&EventPacket {
            timestamp: at.0,
            trusted_packet_sequence_id: SEQUENCE,
            track_event: TrackEvent { track_uuid: lane.number, ..event },
            sequence_flags: NEEDS_INCREMENTAL_STATE,
        })
    }

    /// The same for an event with no more than a category and a name, which is most events of a large trace.
    #[inline]
    fn plain_event(
        &mut self,
        lane: &Lane,
        at: Nanos,
        kind: i32,
        numbers: Option<[u64; 2]>,
    ) -> io::Result<()> {
        encode_plain_event(&mut self.buffer, SEQUENCE, at.0, lane.number, kind, numbers);
        self.flush_if_full()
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
        let numbers @ [category, name] = self.numbers_of(slice)?;
        let kind = if slice.event.duration() > 0 { SLICE_BEGIN } else { INSTANT };
        if !slice.has_args(self.catalog) {
            return self.plain_event(lane, slice.event.start, kind, Some(numbers));
        }
        let event = TrackEvent {
            r#type: kind,
            category_iid: Some(category),
            name_iid: Some(name),
            // Perfetto draws an arrow from each slice that has a flow id to the next one that has it.
            flow_ids: slice
                .flow
                .into_iter()
                .chain(slice.link_flows(self.catalog).map(|(_, flow)| flow))
                .collect(),
            debug_annotations: annotations(slice.args(self.catalog)),
            ..TrackEvent::default()
        };
        self.event(lane, slice.event.start, event)
    }

    fn end(&mut self, lane: &Lane, at: Nanos) -> io::Result<()> {
        self.plain_event(lane, at, SLICE_END, None)
    }

    fn reading(&mut self, lane: &Lane, at: Nanos, value: Reading) -> io::Result<()> {
        let mut event = TrackEvent { r#type: COUNTER, ..TrackEvent::default() };
        match value {
            Reading::Integer(value) => event.counter_value = Some(value),
            Reading::Float(value) => event.double_counter_value = Some(value),
        }
        self.event(lane, at, event)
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
