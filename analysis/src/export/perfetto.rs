//! Perfetto's own format: a stream of `TracePacket`s with track events and stack samples.

use super::lanes::{Lane, LaneWriter, Slice, assign_lanes};
use super::perfetto_events::{EventType, encode_event, encode_sample};
use super::perfetto_names::Names;
use super::perfetto_protos::{
    CompressedPacket, CounterDescriptor, INCREMENTAL_STATE_CLEARED, ProcessDescriptor, SEQUENCE, SetupPacket,
    TRACE_PACKET_FIELD, ThreadDescriptor, TrackDescriptor, UNIT_COUNT, UNIT_SIZE_BYTES, UNIT_TIME_NS,
};
use crate::args::Reading;
use crate::parallel;
use crate::selection::Selection;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use rustc_hash::FxHashMap;
use std::io::{self, Write};
use trace_format::{Catalog, LabelId, Nanos, TextId, Trace};
use trace_vocabulary::{ArgKey, Unit};

/// The numbers of processes' tracks start here, above those of lanes.
const PROCESS_TRACKS: u64 = 1 << 40;

/// Packets are compressed in chunks of about this size, and this many chunks at once.
const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS_AT_ONCE: usize = 16;

fn compress(packets: &[u8]) -> io::Result<Vec<u8>> {
    let (mut encoder, mut packet) = (ZlibEncoder::new(Vec::new(), Compression::fast()), Vec::new());
    encoder.write_all(packets)?;
    prost::encoding::message::encode(
        TRACE_PACKET_FIELD,
        &CompressedPacket { compressed_packets: encoder.finish()? },
        &mut packet,
    );
    Ok(packet)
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

struct Perfetto<'a> {
    catalog: &'a Catalog,
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    /// Earlier buffers, which have not been written yet.
    chunks: Vec<Vec<u8>>,
    sampled_ns: u64,
    names: Names<'a>,
    /// The numbers of the category and the name, by a track's source and a label.
    known: FxHashMap<(TextId, LabelId), [u64; 2]>,
}

impl Perfetto<'_> {
    #[inline]
    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() >= CHUNK_BYTES {
            self.chunks.push(std::mem::replace(&mut self.buffer, Vec::with_capacity(2 * CHUNK_BYTES)));
        }
        if self.chunks.len() >= CHUNKS_AT_ONCE { self.write_chunks() } else { Ok(()) }
    }

    fn write_chunks(&mut self) -> io::Result<()> {
        let packets = parallel::map(&std::mem::take(&mut self.chunks), |chunk| compress(chunk));
        packets.into_iter().try_for_each(|packet| self.out.write_all(&packet?))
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
    fn numbers_of(&mut self, slice: &Slice) -> [u64; 2] {
        let key =
            slice.function.is_none().then(|| (self.catalog[slice.segment.track].source, slice.event.label));
        if let Some(&numbers) = key.and_then(|key| self.known.get(&key)) {
            return numbers;
        }
        let numbers =
            [self.names.category(slice.source(self.catalog)), self.names.event(&slice.name(self.catalog))];
        if let Some(key) = key {
            self.known.insert(key, numbers);
        }
        numbers
    }

    /// Defines the names that are new, ahead of the packets from `first_use` on.
    fn define_names(&mut self, first_use: usize) -> io::Result<()> {
        if let Some(fresh) = self.names.take_fresh() {
            let users = self.buffer.split_off(first_use);
            self.setup(SetupPacket { interned_data: Some(fresh), ..SetupPacket::default() })?;
            self.buffer.extend(users);
        }
        self.flush_if_full()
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
        let (catalog, numbers, first_use) = (self.catalog, self.numbers_of(slice), self.buffer.len());
        let kind = if slice.event.duration() > 0 { EventType::SliceBegin } else { EventType::Instant };
        encode_event(&mut self.buffer, lane.number, slice.event.start, kind, |event| {
            event.category_and_name(numbers);
            if slice.has_args(catalog) {
                for flow in slice.flow.into_iter().chain(slice.link_flows(catalog).map(|(_, flow)| flow)) {
                    event.flow(flow);
                }
                match slice.lone_correlation(catalog) {
                    Some(id) => event.arg(ArgKey::Correlation.name(), &id.into(), &mut self.names),
                    None => event.args(&slice.args(catalog), &mut self.names),
                }
            }
        });
        if let Some(stack) = slice.function.as_ref().and_then(|_| slice.segment.stack(slice.event)) {
            let tid = catalog[catalog[slice.segment.track].thread].tid;
            self.sampled_ns = self.sampled_ns.saturating_add(catalog.sample_weight(slice.event.label));
            encode_sample(
                &mut self.buffer,
                (lane.pid, tid),
                slice.event.start,
                self.names.callstack(stack),
                self.sampled_ns,
            );
        }
        self.define_names(first_use)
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
        chunks: Vec::new(),
        sampled_ns: 0,
        names: Names::new(trace.catalog(), selection),
        known: FxHashMap::default(),
    };
    perfetto.setup(SetupPacket { sequence_flags: INCREMENTAL_STATE_CLEARED, ..SetupPacket::default() })?;
    assign_lanes(trace, selection, progress, &mut perfetto)?;
    perfetto.chunks.push(std::mem::take(&mut perfetto.buffer));
    perfetto.write_chunks()?;
    perfetto.out.flush()
}
