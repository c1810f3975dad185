//! How tracks are arranged: a group for each process, a row for each thread or queue, and in it a strip for each
//! kind of event. What is busy comes first.

use super::index::Index;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Catalog, Kind, ProcessId, ThreadId, Track, TrackId, counters};

/// With no more threads than this, none is folded away.
const FEW_THREADS: usize = 6;

pub struct Strip {
    pub kind: Kind,
    /// It shows the ranges that launched its GPU track's work, and not the work.
    pub is_projection: bool,
    pub tracks: Vec<TrackId>,
    name: String,
    /// As far as the summaries tell.
    depth: u16,
}

/// What a row is for. Rows come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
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
struct Activity {
    /// It has more than every thread has: ranges, API calls, GPU work or losses.
    is_marked: bool,
    sampled_ns: u64,
    events: u64,
}

impl Activity {
    fn and(self, other: Self) -> Self {
        Self {
            is_marked: self.is_marked || other.is_marked,
            sampled_ns: self.sampled_ns.saturating_add(other.sampled_ns),
            events: self.events + other.events,
        }
    }
}

struct Row {
    subject: Subject,
    name: String,
    note: String,
    strips: Vec<usize>,
    activity: Activity,
}

struct Group {
    name: String,
    note: String,
    rows: Vec<Row>,
    activity: Activity,
}

pub struct Layout {
    pub strips: Vec<Strip>,
    pub events: u64,
    strip_of: FxHashMap<TrackId, usize>,
    groups: Vec<Group>,
}

fn subject_of(id: TrackId, track: &Track) -> Subject {
    match track.kind {
        Kind::GPU => Subject::Queue(id),
        Kind::FRAME => Subject::Frames(id),
        Kind::CPU => Subject::Cpu(track.number),
        _ if track.thread != ThreadId::NONE => Subject::Thread(track.thread),
        Kind::COUNTER => Subject::Counters,
        Kind::GAP => Subject::Losses,
        _ => Subject::Process,
    }
}

fn title(source: &str) -> &str {
    let titles = [
        ("nvtx", "NVTX"),
        ("cuda", "CUDA"),
        ("opencl", "OpenCL"),
        ("opengl", "OpenGL"),
        ("vulkan", "Vulkan"),
        ("osrt", "blocking"),
    ];
    titles.into_iter().find(|(name, _)| *name == source).map_or(source, |(_, title)| title)
}

/// A strip's place in its row, and its name.
fn place_of(catalog: &Catalog, track: &Track) -> (u8, String) {
    let (source, name) = (&catalog[track.source], &catalog[track.name]);
    match track.kind {
        Kind::SWITCH => (0, "state".into()),
        Kind::GAP => (1, "lost events".into()),
        Kind::RANGE if source == "nvtx" => (2, format!("NVTX {name}").trim_end().into()),
        Kind::RANGE => (3, format!("{} ranges", title(source))),
        Kind::MARK => (4, format!("{} marks", title(source))),
        Kind::CALL => (5 + u8::from(source == "osrt"), format!("{} calls", title(source))),
        Kind::SAMPLE => (7, "samples".into()),
        Kind::COUNTER if name == counters::CPU_PERCENT || name == counters::THREAD_TIMES => {
            (0, "CPU use".into())
        }
        Kind::COUNTER if name == counters::RESIDENT_BYTES => (1, "memory".into()),
        Kind::COUNTER => (2, name.into()),
        Kind::GPU => (0, "GPU work".into()),
        _ => (0, String::new()),
    }
}

fn name_row(catalog: &Catalog, subject: Subject) -> (String, String) {
    match subject {
        Subject::Losses => ("Lost events".into(), String::new()),
        Subject::Process => ("Whole process".into(), String::new()),
        Subject::Frames(track) => ("Frames".into(), title(&catalog[catalog[track].source]).into()),
        Subject::Queue(track) => {
            let (track, device) = (&catalog[track], &catalog[catalog[track].device]);
            let unnamed = || {
                format!(
                    "{} {}",
                    if &catalog[track.source] == "cuda" { "stream" } else { "queue" },
                    track.number
                )
            };
            let name = Some(&catalog[track.name])
                .filter(|name| !["", "queue", "stream"].contains(name))
                .map_or_else(unnamed, String::from);
            (format!("GPU {}, {name}", device.number), catalog[device.name].into())
        }
        Subject::Thread(thread) => {
            (catalog[catalog[thread].name].into(), format!("tid {}", catalog[thread].tid))
        }
        Subject::Counters => ("Counters".into(), String::new()),
        Subject::Cpu(number) => (format!("CPU {number}"), String::new()),
    }
}

impl Layout {
    pub fn new(catalog: &Catalog, index: &Index) -> Self {
        let mut tree = BTreeMap::<
            (ProcessId, bool),
            BTreeMap<Subject, BTreeMap<(u8, String, Kind), Vec<TrackId>>>,
        >::new();
        for (id, track) in catalog.tracks().filter(|(id, _)| !index.pieces(*id).is_empty()) {
            let (rank, name) = place_of(catalog, track);
            let rows = tree.entry((track.process, track.kind == Kind::CPU)).or_default();
            rows.entry(subject_of(id, track))
                .or_default()
                .entry((rank, name, track.kind))
                .or_default()
                .push(id);
        }
        let mut layout =
            Self { strips: Vec::new(), events: 0, strip_of: FxHashMap::default(), groups: Vec::new() };
        for ((process, is_cpus), subjects) in tree {
            let has_ranges = subjects.values().flat_map(BTreeMap::keys).any(|(rank, ..)| *rank == 2);
            let mut rows: Vec<_> = subjects
                .into_iter()
                .map(|(subject, strips)| layout.row(catalog, index, subject, strips, has_ranges))
                .collect();
            // Threads and queues by how busy they are, each among their own kind.
            rows.sort_by_key(|row| match row.subject {
                Subject::Thread(_) => (Subject::Thread(ThreadId::NONE), Reverse(row.activity)),
                Subject::Queue(_) => (Subject::Queue(TrackId::NONE), Reverse(row.activity)),
                other => (other, Reverse(row.activity)),
            });
            let (activity, process) = (
                rows.iter().map(|row| row.activity).fold(Activity::default(), Activity::and),
                &catalog[process],
            );
            let (name, note) = match (&catalog[process.name], &catalog[process.rank]) {
                _ if is_cpus => ("CPUs".into(), String::new()),
                ("", _) if process.pid == 0 => ("The recording".into(), String::new()),
                (name, "") => (name.into(), format!("pid {}", process.pid)),
                (name, rank) => (name.into(), format!("rank {rank}, pid {}", process.pid)),
            };
            layout.groups.push(Group { name, note, rows, activity });
        }
        layout.groups.sort_by_key(|group| Reverse(group.activity));
        layout
    }

    fn row(
        &mut self,
        catalog: &Catalog,
        index: &Index,
        subject: Subject,
        strips: BTreeMap<(u8, String, Kind), Vec<TrackId>>,
        has_ranges: bool,
    ) -> Row {
        let (first, mut activity) = (self.strips.len(), Activity::default());
        for ((_, name, kind), tracks) in strips {
            let events =
                tracks.iter().map(|&track| index.events(track)).sum::<u64>() * u64::from(kind != Kind::CPU);
            let is_marked =
                kind == Kind::GAP || !matches!(&catalog[catalog[tracks[0]].source], "cpu" | "osrt");
            activity = activity.and(Activity {
                is_marked,
                sampled_ns: tracks.iter().map(|&track| index.sampled_ns(track)).fold(0, u64::saturating_add),
                events,
            });
            self.events += if kind == Kind::GAP { 0 } else { events };
            if kind == Kind::GPU && has_ranges {
                self.strips.push(Strip {
                    kind,
                    is_projection: true,
                    tracks: tracks.clone(),
                    name: "NVTX, projected".into(),
                    depth: 0,
                });
            }
            let cells = tracks.iter().flat_map(|&track| index.pieces(track)).flat_map(|piece| &piece.cells);
            let depth = cells.map(|cell| cell.depth).max().unwrap_or(0);
            self.strip_of.extend(tracks.iter().map(|&track| (track, self.strips.len())));
            self.strips.push(Strip { kind, is_projection: false, tracks, name, depth });
        }
        let (name, note) = name_row(catalog, subject);
        Row { subject, name, note, strips: (first..self.strips.len()).collect(), activity }
    }

    pub fn strip_of(&self, track: TrackId) -> Option<usize> {
        self.strip_of.get(&track).copied()
    }

    pub fn describe(&self, catalog: &Catalog) -> Value {
        let threads = || {
            self.groups
                .iter()
                .flat_map(|group| &group.rows)
                .filter(|row| matches!(row.subject, Subject::Thread(_)))
        };
        let busiest = threads().map(|row| row.activity).fold(Activity::default(), |most, one| Activity {
            is_marked: false,
            sampled_ns: most.sampled_ns.max(one.sampled_ns),
            events: most.events.max(one.events),
        });
        let are_many = threads().count() > FEW_THREADS;
        // Under a hundredth of the busiest thread's sampled time or, with no samples, of its events.
        let is_idle = |Activity { is_marked, sampled_ns, events }| {
            are_many
                && !is_marked
                && if busiest.sampled_ns > 0 {
                    u64::saturating_mul(sampled_ns, 100) < busiest.sampled_ns
                } else {
                    events * 100 < busiest.events
                }
        };
        let groups = self.groups.iter().map(|group| {
            let rows = group.rows.iter().map(|row| {
                let strips = row.strips.iter().map(|&id| {
                    let Strip { kind, is_projection, name, depth, tracks } = &self.strips[id];
 let source = &catalog[catalog[tracks[0]].source];
                    json!({"id": id, "kind": if *is_projection { "projection" } else { kind.name() }, "source": source, "name": name, "lanes": depth + 1})
                });
                let idle = matches!(row.subject, Subject::Thread(_)) && is_idle(row.activity) && !is_idle(group.activity);
                json!({"name": row.name, "note": row.note, "idle": idle, "strips": strips.collect::<Value>()})
            });
            let idle = is_idle(group.activity) && !matches!(group.rows[0].subject, Subject::Cpu(_));
            json!({"name": group.name, "note": group.note, "idle": idle, "rows": rows.collect::<Value>()})
        });
        groups.collect()
    }
}
