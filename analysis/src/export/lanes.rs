//! Assigns events to lanes in which they nest, since Perfetto drops a slice that partly overlaps another on its track.

use crate::args::{Reading, args_of, attributes_of, plain_text};
use crate::names::full_name;
use crate::pids::Pids;
use crate::selection::{Selection, each_event};
use crate::stacks::functions_of;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use trace_format::{
    Catalog, Class, DeviceId, Entity, Event, Kind, Link, LinkScope, Nanos, Order, ProcessId, Segment, TextId,
    Trace, Track, TrackId,
};
use trace_vocabulary::ArgKey;

/// A track of the exported trace.
pub struct Lane {
    /// From 1.
    pub number: u64,
    pub pid: u32,
    /// For the lane that is a thread itself.
    pub tid: Option<u32>,
    pub name: String,
    pub is_counter: bool,
    /// The first of our tracks that has events in it.
    pub track: TrackId,
    /// The ends of the slices that are open in it, outermost first.
    ends: Vec<Nanos>,
}

pub struct Slice<'a> {
    /// For a sample, which is named after its function and not its label.
    pub function: Option<Cow<'a, str>>,
    /// An id that a launch shares with its work, and with nothing else in the trace.
    pub flow: Option<u64>,
    pub segment: &'a Segment,
    pub event: &'a Event,
}

/// Writes lanes in some format. Each lane's slices come in order of their start.
pub trait LaneWriter {
    /// `labels` has a `key=value` for each of its attributes.
    fn process(&mut self, pid: u32, name: &str, labels: Vec<String>) -> io::Result<()>;
    fn lane(&mut self, lane: &Lane) -> io::Result<()>;
    fn begin(&mut self, lane: &Lane, slice: &Slice) -> io::Result<()>;
    fn end(&mut self, lane: &Lane, at: Nanos) -> io::Result<()>;
    fn reading(&mut self, lane: &Lane, at: Nanos, value: Reading) -> io::Result<()>;
}

/// The lanes that some of our tracks share. A new one is added whenever a slice fits in none of them.
struct LaneGroup {
    pid: u32,
    /// If its first lane is a thread itself.
    tid: Option<u32>,
    name: String,
    lanes: Vec<Lane>,
}

/// The name of the group for a track's events, and the tid if they go on the thread's own lane.
fn group_of(catalog: &Catalog, track: &Track, class: Class) -> (String, Option<u32>) {
    let (thread, device) = (&catalog[track.thread], &catalog[track.device]);
    let gpu = |what: &str| format!("GPU {} ({}): {what}", device.number, &catalog[device.name]);
    let beside_thread = |what: &str| match thread.tid {
        0 => what.into(),
        tid => format!("{} {tid}: {what}", &catalog[thread.name]),
    };
    let name = match track.kind {
        Kind::RANGE if class == Class::START_END => beside_thread("start/end ranges"),
        Kind::RANGE | Kind::CALL | Kind::MARK if thread.tid != 0 => {
            return (catalog[thread.name].into(), Some(thread.tid));
        }
        Kind::GPU => gpu(&format!("{} queue {}", &catalog[track.source], track.number)),
        Kind::FRAME => format!("frames of {:#x}", track.number),
        Kind::SWITCH => beside_thread("state"),
        Kind::SAMPLE => beside_thread("samples"),
        Kind::GAP => beside_thread("lost events"),
        Kind::COUNTER if track.device != DeviceId::NONE => gpu(&catalog[track.name]),
        Kind::COUNTER => beside_thread(&catalog[track.name]),
        other => beside_thread(other.name()),
    };
    (name, None)
}

impl LaneGroup {
    /// The first lane in which the event nests. It ends that lane's slices that are over, or makes a new lane.
    fn lane_for(
        &mut self,
        event: &Event,
        (track, is_counter): (TrackId, bool),
        lane_count: &mut u64,
        out: &mut impl LaneWriter,
    ) -> io::Result<&mut Lane> {
        let mut index = 0;
        loop {
            if index == self.lanes.len() {
                *lane_count += 1;
                let name = match (index, self.tid) {
                    (0, _) => self.name.clone(),
                    (_, Some(tid)) => format!("{} {tid} ({})", self.name, index + 1),
                    (_, None) => format!("{} ({})", self.name, index + 1),
                };
                let tid = self.tid.filter(|_| index == 0);
                self.lanes.push(Lane {
                    number: *lane_count,
                    pid: self.pid,
                    tid,
                    name,
                    is_counter,
                    track,
                    ends: Vec::new(),
                });
                out.lane(&self.lanes[index])?;
            }
            let lane = &mut self.lanes[index];
            while let Some(end) = lane.ends.pop_if(|end| *end <= event.start) {
                out.end(lane, end)?;
            }
            if lane.ends.last().is_none_or(|&end| event.end <= end) {
                return Ok(&mut self.lanes[index]);
            }
            index += 1;
        }
    }
}

fn write_processes(
    catalog: &Catalog,
    selection: &Selection,
    pids: &Pids,
    out: &mut impl LaneWriter,
) -> io::Result<()> {
    // After an exec, the last program stands for the pid.
    let selected = catalog.processes().filter(|(id, _)| selection.has_process(catalog, *id));
    let by_pid: BTreeMap<_, _> = selected.map(|(id, _)| (pids.of(id), id)).collect();
    for (pid, id) in by_pid {
        let name = match (&catalog[catalog[id].name], &catalog[catalog[id].rank]) {
            (name, "") => name.into(),
            (name, rank) => format!("{name} (rank {rank})"),
        };
        let attributes = attributes_of(catalog, Entity::Process(id));
        out.process(
            pid,
            &name,
            attributes.iter().map(|(key, value)| format!("{key}={}", plain_text(value))).collect(),
        )?;
    }
    Ok(())
}

/// A flow id for a link, or for a correlation id that is too large to share 64 bits with its process's id.
fn hashed_flow(key: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish() | 1 << 63
}

fn launch_flow(process: ProcessId, correlation: u64) -> u64 {
    const CORRELATION_BITS: u32 = 42;
    if correlation >> CORRELATION_BITS == 0 {
        u64::from(process.0) << CORRELATION_BITS | correlation
    } else {
        hashed_flow((process, correlation))
    }
}

/// Gives every selected event to `out`, on a lane.
pub fn assign_lanes(
    trace: &Trace,
    selection: &Selection,
    progress: &dyn Fn(Nanos),
    out: &mut impl LaneWriter,
) -> io::Result<()> {
    let (catalog, pids) = (trace.catalog(), Pids::new(trace.catalog()));
    write_processes(catalog, selection, &pids, out)?;
    let (mut groups, mut lane_count) = (Vec::new(), 0);
    let (mut by_name, mut by_track) = (FxHashMap::default(), FxHashMap::<_, usize>::default());
    each_event(trace, selection, Order::Start, progress, |segment, event| {
        let track = &catalog[segment.track];
        let reading =
            if track.kind == Kind::COUNTER { Reading::of(catalog, segment.args(event)) } else { None };
        let key = (segment.track, reading.is_some());
        let group = *by_track.entry(key).or_insert_with(|| {
            let (pid, (name, tid)) =
                (pids.of(track.process), group_of(catalog, track, catalog[event.label].class));
            // A thread has one group, even if an exec renames it.
            let distinct_name = if tid.is_some() { String::new() } else { name.clone() };
            *by_name.entry((pid, tid, distinct_name, reading.is_some())).or_insert_with(|| {
                groups.push(LaneGroup { pid, tid, name, lanes: Vec::new() });
                groups.len() - 1
            })
        });
        let lane = groups[group].lane_for(event, key, &mut lane_count, out)?;
        if let Some(reading) = reading {
            return out.reading(lane, event.start, reading);
        }
        let stack = segment.stack(event).filter(|_| track.kind == Kind::SAMPLE);
        let function =
            stack.and_then(|stack| functions_of(catalog, stack).next()).map(|(function, _)| function);
        let has_flow = track.kind == Kind::CALL
            || segment.launch(event).is_some_and(|launch| selection.window.touches(launch.start, launch.end));
        let flow = segment.correlation(event).filter(|_| has_flow).map(|id| launch_flow(track.process, id));
        if event.end > event.start {
            lane.ends.push(event.end);
        }
        out.begin(lane, &Slice { function, flow, segment, event })
    })?;
    for mut lane in groups.into_iter().flat_map(|group| group.lanes) {
        while let Some(end) = lane.ends.pop() {
            out.end(&lane, end)?;
        }
    }
    Ok(())
}

impl Slice<'_> {
    pub fn name<'a>(&'a self, catalog: &'a Catalog) -> Cow<'a, str> {
        self.function.as_deref().map_or_else(|| full_name(catalog, &catalog[self.event.label]), Cow::from)
    }

    pub fn source<'a>(&self, catalog: &'a Catalog) -> &'a str {
        &catalog[catalog[self.segment.track].source]
    }

    /// Each of its links, with a flow id that all the ends of that link share.
    pub fn link_flows(&self, catalog: &Catalog) -> impl Iterator<Item = (Link, u64)> {
        self.segment.links(self.event).map(|link| {
            let process = (link.scope == LinkScope::Process).then_some(catalog[self.segment.track].process);
            (link, hashed_flow((&catalog[link.kind], link.id, process)))
        })
    }

    #[inline]
    pub fn has_args(&self, catalog: &Catalog) -> bool {
        let Self { segment, event, .. } = *self;
        !segment.args(event).is_empty() || !catalog[event.label].args.is_empty() || event.open
    }

    /// Its correlation id, if it is a call and [`args`](Self::args) would give nothing else. Most launches are like that.
    pub fn lone_correlation(&self, catalog: &Catalog) -> Option<u64> {
        let Self { segment, event, .. } = *self;
        let (track, label) = (&catalog[segment.track], &catalog[event.label]);
        let is_bare_call = (track.kind, track.device, label.domain)
            == (Kind::CALL, DeviceId::NONE, TextId::NONE)
            && label.args.is_empty()
            && !event.open;
        segment.correlation(event).filter(|_| is_bare_call && segment.args(event).len() == 1)
    }

    /// Its arguments, with its correlation id, its stack and whether it is open among them.
    pub fn args(&self, catalog: &Catalog) -> Map<String, Value> {
        let Self { segment, event, .. } = *self;
        let mut args = args_of(catalog, segment, event);
        if let Some(id) = segment.correlation(event) {
            args.insert(ArgKey::Correlation.name().into(), id.into());
        }
        if let Some(stack) = segment.stack(event) {
            args.insert("stack".into(), functions_of(catalog, stack).map(|(function, _)| function).collect());
        }
        if event.open {
            args.insert("open".into(), true.into());
        }
        args
    }
}
