//! How tracks are arranged: a group for each process, a row for each thread or queue, and in it a strip for each
//! kind of event. What is busy comes first.

use super::index::Index;
use crate::recorded;
use crate::recorded::names_work;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use trace_format::{Catalog, DeviceId, Kind, ProcessId, TextId, ThreadId, Track, TrackId, counters};
use trace_vocabulary::{ApiKind, Description, Source, Unit};

/// With no more threads than this, none is hidden as idle.
const FEW_THREADS: usize = 6;

pub struct Strip {
    pub kind: Kind,
    /// If it shows the ranges that launched its GPU track's work, and not the work: the source of those ranges.
    pub projection_of: Option<TextId>,
    pub tracks: Vec<TrackId>,
    name: String,
    /// How deeply its events nest, as far as the summaries tell.
    depth: u16,
}

/// What a row is for. Rows come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RowKind {
    Losses,
    Process,
    Frames(TrackId),
    Queue(TrackId),
    Thread(ThreadId),
    Counters,
    Cpu(u64),
}

/// How much there is to see, compared field by field.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Busyness {
    /// It has ranges, API calls, GPU work or losses, and not only the samples and waits that every thread has.
    has_api_events: bool,
    sampled_ns: u64,
    events: u64,
}

impl Busyness {
    fn and(self, other: Self) -> Self {
        Self {
            has_api_events: self.has_api_events || other.has_api_events,
            sampled_ns: self.sampled_ns.saturating_add(other.sampled_ns),
            events: self.events + other.events,
        }
    }
}

struct Row {
    kind: RowKind,
    name: String,
    note: String,
    strips: Vec<usize>,
    busyness: Busyness,
}

struct Group {
    name: String,
    note: String,
    rows: Vec<Row>,
    busyness: Busyness,
}

pub struct Layout {
    pub strips: Vec<Strip>,
    pub events: u64,
    strip_of: FxHashMap<TrackId, usize>,
    groups: Vec<Group>,
}

fn row_kind_of(id: TrackId, track: &Track) -> RowKind {
    match track.kind {
        Kind::GPU => RowKind::Queue(id),
        Kind::FRAME => RowKind::Frames(id),
        Kind::CPU => RowKind::Cpu(track.number),
        _ if track.thread != ThreadId::NONE => RowKind::Thread(track.thread),
        Kind::COUNTER => RowKind::Counters,
        Kind::GAP => RowKind::Losses,
        _ => RowKind::Process,
    }
}

fn title(catalog: &Catalog, source: TextId) -> &str {
    catalog.api(source).map_or(&catalog[source], |api| &api.title)
}

/// Where a strip comes in its row, and its name.
fn strip_key(catalog: &Catalog, track: &Track) -> (u8, String) {
    let (api, name) = (title(catalog, track.source), &catalog[track.name]);
    match track.kind {
        Kind::SWITCH => (0, "state".into()),
        Kind::GAP => (1, "lost events".into()),
        Kind::RANGE if catalog.is_from(track, ApiKind::Annotations) => {
            (2, format!("{api} {name}").trim_end().into())
        }
        // Operators nest on the track that has no name. Regions hold them, and so go above them.
        Kind::RANGE if catalog.is_from(track, ApiKind::Operators) => match name {
            "" => (3, format!("{api} operators")),
            _ => (2, format!("{api} regions")),
        },
        Kind::RANGE if catalog.is_from(track, ApiKind::InterpreterLock) => (6, api.into()),
        Kind::RANGE => (3, format!("{api} ranges")),
        Kind::MARK => (4, format!("{api} marks")),
        Kind::CALL if catalog.is_from(track, ApiKind::Blocking) => (6, "blocking calls".into()),
        Kind::CALL => (5, format!("{api} calls")),
        Kind::SAMPLE => (7, "samples".into()),
        Kind::COUNTER if name == counters::CPU_PERCENT || name == counters::THREAD_TIMES => {
            (0, "CPU use".into())
        }
        Kind::COUNTER if name == counters::RESIDENT_BYTES => (1, "memory".into()),
        Kind::COUNTER if track.device != DeviceId::NONE => {
            (2, format!("GPU {} {name}", catalog[track.device].number))
        }
        Kind::COUNTER => (2, name.into()),
        Kind::GPU => (0, "GPU work".into()),
        _ => (0, String::new()),
    }
}

/// The name of a counter's unit, or nothing if it has none.
fn unit_of(catalog: &Catalog, track: TrackId) -> &str {
    // Its strip shows the share of the time that the thread ran.
    if &catalog[catalog[track].name] == counters::THREAD_TIMES {
        return Unit::Percent.name();
    }
    catalog.counter_unit(track).unwrap_or_default()
}

fn name_row(catalog: &Catalog, kind: RowKind) -> (String, String) {
    match kind {
        RowKind::Losses => ("Lost events".into(), String::new()),
        RowKind::Process => ("Whole process".into(), String::new()),
        RowKind::Frames(track) => ("Frames".into(), title(catalog, catalog[track].source).into()),
        RowKind::Queue(track) => {
            let (track, device) = (&catalog[track], &catalog[catalog[track].device]);
            let word =
                catalog.api(track.source).map_or(Description::DEFAULT.queue_word, |api| &api.queue_word);
            // A queue that the program did not name has no name, or only the word for a queue.
            let name = match &catalog[track.name] {
                name if ["", Description::DEFAULT.queue_word, word].contains(&name) => {
                    format!("{word} {}", track.number)
                }
                name => name.into(),
            };
            (format!("GPU {}, {name}", device.number), catalog[device.name].into())
        }
        RowKind::Thread(thread) => {
            (catalog[catalog[thread].name].into(), format!("tid {}", catalog[thread].tid))
        }
        RowKind::Counters => ("Counters".into(), String::new()),
        RowKind::Cpu(number) => (format!("CPU {number}"), String::new()),
    }
}

impl Layout {
    pub fn new(catalog: &Catalog, index: &Index) -> Self {
        let mut tree = BTreeMap::<
            (ProcessId, bool),
            BTreeMap<RowKind, BTreeMap<(u8, String, Kind), Vec<TrackId>>>,
        >::new();
        for (id, track) in
            catalog.tracks().filter(|(id, track)| track.kind.is_known() && !index.outlines(*id).is_empty())
        {
            let (rank, name) = strip_key(catalog, track);
            let rows = tree.entry((track.process, track.kind == Kind::CPU)).or_default();
            rows.entry(row_kind_of(id, track))
                .or_default()
                .entry((rank, name, track.kind))
                .or_default()
                .push(id);
        }
        let mut layout =
            Self { strips: Vec::new(), events: 0, strip_of: FxHashMap::default(), groups: Vec::new() };
        for ((process, is_cpus), row_kinds) in tree {
            let tracks = row_kinds.values().flat_map(BTreeMap::values).flatten().map(|&id| &catalog[id]);
            let annotations: BTreeSet<_> =
                tracks.filter(|track| names_work(catalog, track)).map(|track| track.source).collect();
            let mut rows: Vec<_> = row_kinds
                .into_iter()
                .map(|(kind, strips)| layout.row(catalog, index, kind, strips, &annotations))
                .collect();
            // Threads and queues by how busy they are, each among their own kind.
            rows.sort_by_key(|row| match row.kind {
                RowKind::Thread(_) => (RowKind::Thread(ThreadId::NONE), Reverse(row.busyness)),
                RowKind::Queue(_) => (RowKind::Queue(TrackId::NONE), Reverse(row.busyness)),
                other => (other, Reverse(row.busyness)),
            });
            let (busyness, process) = (
                rows.iter().map(|row| row.busyness).fold(Busyness::default(), Busyness::and),
                &catalog[process],
            );
            let (name, note) = match (&catalog[process.name], &catalog[process.rank]) {
                _ if is_cpus => ("CPUs".into(), String::new()),
                ("", _) if process.pid == 0 => ("The recording".into(), String::new()),
                (name, "") => (name.into(), format!("pid {}", process.pid)),
                (name, rank) => (name.into(), format!("rank {rank}, pid {}", process.pid)),
            };
            layout.groups.push(Group { name, note, rows, busyness });
        }
        layout.groups.sort_by_key(|group| Reverse(group.busyness));
        layout
    }

    fn row(
        &mut self,
        catalog: &Catalog,
        index: &Index,
        row_kind: RowKind,
        strips: BTreeMap<(u8, String, Kind), Vec<TrackId>>,
        annotations: &BTreeSet<TextId>,
    ) -> Row {
        let (first, mut busyness) = (self.strips.len(), Busyness::default());
        for ((_, name, kind), tracks) in strips {
            let events =
                tracks.iter().map(|&track| index.events(track)).sum::<u64>() * u64::from(kind != Kind::CPU);
            let example = &catalog[tracks[0]];
            let has_api_events = kind == Kind::GAP
                || !(&catalog[example.source] == Source::Cpu.name()
                    || catalog.is_from(example, ApiKind::Blocking));
            busyness = busyness.and(Busyness {
                has_api_events,
                sampled_ns: tracks.iter().map(|&track| index.sampled_ns(track)).fold(0, u64::saturating_add),
                events,
            });
            self.events += if kind == Kind::GAP { 0 } else { events };
            for &source in annotations.iter().filter(|_| kind == Kind::GPU) {
                self.strips.push(Strip {
                    kind,
                    projection_of: Some(source),
                    tracks: tracks.clone(),
                    name: format!("{}, projected", title(catalog, source)),
                    depth: 0,
                });
            }
            let cells =
                tracks.iter().flat_map(|&track| index.outlines(track)).flat_map(|outline| &outline.cells);
            let depth = cells.map(|cell| cell.depth).max().unwrap_or(0);
            self.strip_of.extend(tracks.iter().map(|&track| (track, self.strips.len())));
            self.strips.push(Strip { kind, projection_of: None, tracks, name, depth });
        }
        let (name, note) = name_row(catalog, row_kind);
        Row { kind: row_kind, name, note, strips: (first..self.strips.len()).collect(), busyness }
    }

    pub fn strip_of(&self, track: TrackId) -> Option<usize> {
        self.strip_of.get(&track).copied()
    }

    fn describe_strip(&self, catalog: &Catalog, id: usize) -> Value {
        let Strip { kind, projection_of, name, depth, tracks } = &self.strips[id];
        let track = &catalog[tracks[0]];
        json!({
            "id": id,
            "kind": if projection_of.is_some() { "projection" } else { kind.name() },
            "source": &catalog[track.source],
            "name": name,
            "lanes": depth + 1,
            "isBlocking": recorded::is_blocking_calls(catalog, track),
            "unit": unit_of(catalog, tracks[0]),
        })
    }

    pub fn describe(&self, catalog: &Catalog) -> Value {
        let threads = || {
            self.groups
                .iter()
                .flat_map(|group| &group.rows)
                .filter(|row| matches!(row.kind, RowKind::Thread(_)))
        };
        let busiest = threads().map(|row| row.busyness).fold(Busyness::default(), |most, one| Busyness {
            has_api_events: false,
            sampled_ns: most.sampled_ns.max(one.sampled_ns),
            events: most.events.max(one.events),
        });
        let are_many = threads().count() > FEW_THREADS;
        // A thread or a process is idle if it has under a hundredth of the busiest thread's sampled time. In a trace
        // with no samples, the number of events is compared instead.
        let is_idle = |Busyness { has_api_events, sampled_ns, events }| {
            are_many
                && !has_api_events
                && if busiest.sampled_ns > 0 {
                    u64::saturating_mul(sampled_ns, 100) < busiest.sampled_ns
                } else {
                    events * 100 < busiest.events
                }
        };
        let groups = self.groups.iter().map(|group| {
            let rows = group.rows.iter().map(|row| {
                let strips = row.strips.iter().map(|&id| self.describe_strip(catalog, id));
                let idle = matches!(row.kind, RowKind::Thread(_))
                    && is_idle(row.busyness)
                    && !is_idle(group.busyness);
                json!({"name": row.name, "note": row.note, "idle": idle, "strips": strips.collect::<Value>()})
            });
            let idle = is_idle(group.busyness) && !matches!(group.rows[0].kind, RowKind::Cpu(_));
            json!({"name": group.name, "note": group.note, "idle": idle, "rows": rows.collect::<Value>()})
        });
        groups.collect()
    }
}
