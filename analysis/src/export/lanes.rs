//! Deals events out to lanes in which they nest, since Perfetto drops a slice that overlaps its neighbour.

use super::{Pids, each_event};
use crate::Selection;
use crate::reports::durations::full_name;
use crate::stacks::functions_of;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::io;
use trace_format::{Catalog, Class, Event, Kind, Nanos, Order, Segment, Trace, Track, counters};

pub struct Lane {
    /// From 1.
    pub number: u64,
    pub pid: u32,
    /// For the lane that is a thread itself.
    pub tid: Option<u32>,
    pub name: String,
    pub is_counter: bool,
    /// The ends of the slices that are open in it, outermost first.
    ends: Vec<Nanos>,
}

pub struct Slice<'a> {
    /// For a sample, which is named after its function and not its label.
    pub function: Option<Cow<'a, str>>,
    /// The same on a launch and its work, and on nothing else in the trace.
    pub flow: Option<u64>,
    pub segment: &'a Segment,
    pub event: &'a Event,
}

/// A format. Each lane's slices come in order of their start.
pub trait Lanes {
    fn process(&mut self, pid: u32, name: &str) -> io::Result<()>;
    fn lane(&mut self, lane: &Lane) -> io::Result<()>;
    fn begin(&mut self, lane: &Lane, slice: &Slice) -> io::Result<()>;
    fn end(&mut self, lane: &Lane, at: Nanos) -> io::Result<()>;
    fn reading(&mut self, lane: &Lane, at: Nanos, value: u64) -> io::Result<()>;
}

/// The tracks of one family share lanes. It is a pid, a name, and the tid if it is a thread's own.
type Family = (u32, String, Option<u32>);

fn family_of(catalog: &Catalog, pid: u32, track: &Track, class: Class) -> Family {
    let (thread, name) = (&catalog[track.thread], &catalog[track.name]);
    let beside = |what: &str| match thread.tid {
        0 => what.into(),
        tid => format!("{} {tid}: {what}", &catalog[thread.name]),
    };
    let name = match track.kind {
        Kind::RANGE if class == Class::START_END => beside("start/end ranges"),
        Kind::RANGE | Kind::CALL | Kind::MARK if thread.tid != 0 => {
            return (pid, catalog[thread.name].into(), Some(thread.tid));
        }
        Kind::GPU => {
            let device = &catalog[track.device];
            format!(
                "GPU {} ({}): {} queue {}",
                device.number, &catalog[device.name], &catalog[track.source], track.number
            )
        }
        Kind::FRAME => format!("frames of {:#x}", track.number),
        Kind::SWITCH => beside("state"),
        Kind::SAMPLE => beside("samples"),
        Kind::GAP => beside("lost events"),
        Kind::COUNTER => beside(name),
        other => beside(other.name()),
    };
    (pid, name, None)
}

pub fn deal(
    trace: &Trace,
    selection: &Selection,
    progress: &dyn Fn(Nanos),
    out: &mut impl Lanes,
) -> io::Result<()> {
    let (catalog, pids) = (trace.catalog(), Pids::new(trace.catalog()));
    // After an exec, the last program's name stands for the pid.
    let processes = catalog.processes().filter(|(id, _)| selection.has_process(catalog, *id));
    let names: std::collections::BTreeMap<_, _> = processes
        .map(|(id, process)| {
            let name = match (&catalog[process.name], &catalog[process.rank]) {
                (name, "") => name.into(),
                (name, rank) => format!("{name} (rank {rank})"),
            };
            (pids.of(id), name)
        })
        .collect();
    names.into_iter().try_for_each(|(pid, name)| out.process(pid, &name))?;

    let (mut families, mut by_name) = (Vec::<(Family, Vec<Lane>)>::new(), FxHashMap::default());
    let (mut by_track, mut count) = (FxHashMap::<_, usize>::default(), 0);
    each_event(trace, selection, Order::Start, progress, |segment, event| {
        let (track, label) = (&catalog[segment.track], &catalog[event.label]);
        let family = *by_track.entry(segment.track).or_insert_with(|| {
            let family = family_of(catalog, pids.of(track.process), track, label.class);
            let key = (family.0, family.2, if family.2.is_some() { String::new() } else { family.1.clone() });
            *by_name.entry(key).or_insert_with(|| {
                families.push((family, Vec::new()));
                families.len() - 1
            })
        });
        let ((pid, name, tid), lanes) = &mut families[family];
        let value = (track.kind == Kind::COUNTER)
            .then(|| catalog.find_arg(segment.args(event), counters::VALUE))
            .flatten();
        let mut place = 0;
        let lane = loop {
            if place == lanes.len() {
                count += 1;
                let name = match (place, *tid) {
                    (0, _) => name.clone(),
                    (_, Some(tid)) => format!("{name} {tid} ({})", place + 1),
                    (_, None) => format!("{name} ({})", place + 1),
                };
                lanes.push(Lane {
                    number: count,
                    pid: *pid,
                    tid: tid.filter(|_| place == 0),
                    name,
                    is_counter: value.is_some(),
                    ends: Vec::new(),
                });
                out.lane(&lanes[place])?;
            }
            let lane = &mut lanes[place];
            while let Some(end) = lane.ends.pop_if(|end| *end <= event.start) {
                out.end(lane, end)?;
            }
            if lane.ends.last().is_none_or(|&end| event.end <= end) {
                break lane;
            }
            place += 1;
        };
        if let Some(value) = value {
            return out.reading(lane, event.start, value);
        }
        let leaf = segment
            .stack(event)
            .filter(|_| track.kind == Kind::SAMPLE)
            .and_then(|stack| functions_of(catalog, stack).next());
        let is_linked = track.kind == Kind::CALL
            || segment.launch(event).is_some_and(|launch| selection.window.touches(launch.start, launch.end));
        let flow =
            segment.correlation(event).filter(|_| is_linked).map(|id| u64::from(track.process.0) << 42 ^ id);
        if event.end > event.start {
            lane.ends.push(event.end);
        }
        out.begin(lane, &Slice { function: leaf.map(|(function, _)| function), flow, segment, event })
    })?;
    for mut lane in families.into_iter().flat_map(|(_, lanes)| lanes) {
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

    #[inline]
    pub fn has_args(&self, catalog: &Catalog) -> bool {
        let Self { segment, event, .. } = *self;
        !segment.args(event).is_empty() || !catalog[event.label].args.is_empty() || event.open
    }

    /// Its arguments, with its stack and whether it is open among them.
    pub fn args(&self, catalog: &Catalog) -> serde_json::Map<String, serde_json::Value> {
        let Self { segment, event, .. } = *self;
        let mut args = super::args_of(catalog, segment, event);
        args.extend(segment.correlation(event).map(|id| ("correlation".into(), id.into())));
        args.extend(segment.stack(event).map(|stack| {
            ("stack".into(), functions_of(catalog, stack).map(|(function, _)| function).collect())
        }));
        args.extend(event.open.then(|| ("open".into(), true.into())));
        args
    }
}
