//! How one trace's tracks are arranged: a group for each process, a row for each thread or queue, and in it a strip for
//! each kind of event. What is busy comes first.
//!
//! A trace may have a million tracks, so this holds only numbers. Names are made for the rows that are asked for.

use super::ids::{MAX_PROJECTIONS, Shows};
use super::index::Index;
use super::titles::strip_key;
use crate::recorded::{is_blocking_calls, names_work};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::ops::Range;
use trace_format::{Catalog, Kind, ProcessId, TextId, ThreadId, Track, TrackId};
use trace_vocabulary::Source;

/// With no more threads than this, none is hidden as idle.
const FEW_THREADS: usize = 6;

/// What a row is for. Rows come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowKind {
    Losses,
    Process,
    Frames(TrackId),
    Queue(TrackId),
    Thread(ThreadId),
    Counters,
    Cpu(u32),
}

/// How much there is to see, compared field by field.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Busyness {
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

pub struct Row {
    pub kind: RowKind,
    /// Places in [`Layout::tracks`].
    tracks: Range<u32>,
    pub busyness: Busyness,
}

pub struct Group {
    pub process: ProcessId,
    /// Places in [`Layout::rows`].
    rows: Range<usize>,
    pub busyness: Busyness,
}

#[derive(Default)]
pub struct Layout {
    pub groups: Vec<Group>,
    pub events: u64,
    /// The sources whose ranges can be projected onto a GPU, with the processes that have such ranges.
    projected: Vec<(TextId, Vec<ProcessId>)>,
    rows: Vec<Row>,
    /// Each row's tracks are together. So are each strip's, which have the same number in `strip_numbers`.
    tracks: Vec<TrackId>,
    strip_numbers: Vec<u32>,
    /// By track: the place of its row, or `u32::MAX` if it is not shown.
    row_of: Vec<u32>,
    /// The most that any one thread has. `None` if there are few threads.
    busiest_thread: Option<Busyness>,
}

fn row_kind_of(id: TrackId, track: &Track) -> RowKind {
    match track.kind {
        Kind::GPU => RowKind::Queue(id),
        Kind::FRAME => RowKind::Frames(id),
        Kind::CPU => RowKind::Cpu(track.number as u32),
        _ if track.thread != ThreadId::NONE => RowKind::Thread(track.thread),
        Kind::COUNTER => RowKind::Counters,
        Kind::GAP => RowKind::Losses,
        _ => RowKind::Process,
    }
}

fn busyness_of(catalog: &Catalog, index: &Index, id: TrackId) -> Busyness {
    let track = &catalog[id];
    let is_routine = &catalog[track.source] == Source::Cpu.name() || is_blocking_calls(catalog, track);
    Busyness {
        has_api_events: track.kind == Kind::GAP || !is_routine,
        sampled_ns: index.sampled_ns(id),
        events: if track.kind == Kind::CPU { 0 } else { index.events(id) },
    }
}

/// Gives each track a number. Tracks of one row share a strip if theirs are equal, and strips go by rising number.
fn number_strips(catalog: &Catalog, tracks: &[TrackId]) -> Vec<u32> {
    let likeness = |track: &Track| (track.kind, track.source, track.name, track.device);
    let mut keys = FxHashMap::default();
    for track in tracks.iter().map(|&id| &catalog[id]) {
        keys.entry(likeness(track)).or_insert_with(|| (strip_key(catalog, track), track.kind));
    }
    let mut sorted: Vec<_> = keys.values().collect();
    sorted.sort_unstable();
    let place = |key| sorted.partition_point(|&other| other < key) as u32;
    let numbers: FxHashMap<_, _> = keys.iter().map(|(likeness, key)| (likeness, place(key))).collect();
    tracks.iter().map(|&id| numbers[&likeness(&catalog[id])]).collect()
}

impl Layout {
    pub fn new(catalog: &Catalog, index: &Index) -> Self {
        let with_events = index.by_track().map(|outlines| outlines[0].track);
        let shown: Vec<_> = with_events.filter(|&id| catalog[id].kind.is_known()).collect();
        let row_of = vec![u32::MAX; shown.last().map_or(0, |last| last.0 as usize + 1)];
        let mut layout = Self { row_of, ..Self::default() };
        layout.find_projected(catalog, &shown);
        let mut sorted: Vec<_> = std::iter::zip(number_strips(catalog, &shown), shown)
            .map(|(strip, id)| (catalog[id].process, row_kind_of(id, &catalog[id]), strip, id))
            .collect();
        sorted.sort_unstable();
        let is_cpu = |kind| matches!(kind, RowKind::Cpu(_));
        for of_group in sorted.chunk_by(|a, b| (a.0, is_cpu(a.1)) == (b.0, is_cpu(b.1))) {
            let first_row = layout.rows.len();
            for of_row in of_group.chunk_by(|a, b| a.1 == b.1) {
                layout.add_row(
                    catalog,
                    index,
                    of_row[0].1,
                    of_row.iter().map(|&(.., strip, id)| (strip, id)),
                );
            }
            layout.add_group(of_group[0].0, first_row);
        }
        layout.groups.sort_by_key(|group| Reverse(group.busyness));
        let threads = || layout.rows.iter().filter(|row| matches!(row.kind, RowKind::Thread(_)));
        let most = |of: fn(&Busyness) -> u64| threads().map(|row| of(&row.busyness)).max().unwrap_or(0);
        layout.busiest_thread = (threads().count() > FEW_THREADS).then(|| Busyness {
            has_api_events: false,
            sampled_ns: most(|busyness| busyness.sampled_ns),
            events: most(|busyness| busyness.events),
        });
        layout
    }

    fn find_projected(&mut self, catalog: &Catalog, shown: &[TrackId]) {
        for track in shown.iter().map(|&id| &catalog[id]).filter(|track| names_work(catalog, track)) {
            match self.projected.iter_mut().find(|(source, _)| *source == track.source) {
                Some((_, processes)) => processes.push(track.process),
                None => self.projected.push((track.source, vec![track.process])),
            }
        }
        self.projected.truncate(MAX_PROJECTIONS);
        for (_, processes) in &mut self.projected {
            processes.sort_unstable();
            processes.dedup();
        }
    }

    fn add_row(
        &mut self,
        catalog: &Catalog,
        index: &Index,
        kind: RowKind,
        tracks: impl Iterator<Item = (u32, TrackId)>,
    ) {
        let (first, mut busyness) = (self.tracks.len() as u32, Busyness::default());
        for (strip, id) in tracks {
            let own = busyness_of(catalog, index, id);
            self.events += if catalog[id].kind == Kind::GAP { 0 } else { own.events };
            busyness = busyness.and(own);
            self.tracks.push(id);
            self.strip_numbers.push(strip);
        }
        self.rows.push(Row { kind, tracks: first..self.tracks.len() as u32, busyness });
    }

    /// Makes a group of the rows from `first_row` on.
    fn add_group(&mut self, process: ProcessId, first_row: usize) {
        let rows = &mut self.rows[first_row..];
        // Threads and queues go by how busy they are, each among their own kind.
        rows.sort_unstable_by_key(|row| {
            let kind = match row.kind {
                RowKind::Thread(_) => RowKind::Thread(ThreadId::NONE),
                RowKind::Queue(_) => RowKind::Queue(TrackId::NONE),
                other => other,
            };
            (kind, Reverse(row.busyness), row.kind)
        });
        let busyness = rows.iter().map(|row| row.busyness).fold(Busyness::default(), Busyness::and);
        for (place, row) in (first_row as u32..).zip(rows) {
            for track in row.tracks.clone() {
                self.row_of[self.tracks[track as usize].0 as usize] = place;
            }
        }
        self.groups.push(Group { process, rows: first_row..self.rows.len(), busyness });
    }

    pub fn rows(&self, group: &Group) -> &[Row] {
        &self.rows[group.rows.clone()]
    }

    pub fn all_rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn row_of(&self, track: TrackId) -> Option<&Row> {
        self.rows.get(*self.row_of.get(track.0 as usize)? as usize)
    }

    pub fn row_of_thread(&self, thread: ThreadId) -> Option<&Row> {
        self.rows.iter().find(|row| row.kind == RowKind::Thread(thread))
    }

    pub fn tracks(&self, row: &Row) -> &[TrackId] {
        &self.tracks[row.tracks.start as usize..row.tracks.end as usize]
    }

    /// The tracks of each strip of events in a row, from the top.
    pub fn event_strips(&self, row: &Row) -> impl Iterator<Item = &[TrackId]> {
        let (mut rest, places) = (self.tracks(row), row.tracks.start as usize..row.tracks.end as usize);
        self.strip_numbers[places].chunk_by(u32::eq).filter_map(move |strip| rest.split_off(..strip.len()))
    }

    /// A track, and the others that share its strip. It is empty if the track is not shown.
    pub fn strip_with(&self, track: TrackId) -> &[TrackId] {
        let found =
            self.row_of(track).and_then(|row| self.event_strips(row).find(|strip| strip.contains(&track)));
        found.unwrap_or_default()
    }

    /// The tracks from which a row's code is drawn, with its samples first.
    pub fn tracks_with_stacks(&self, catalog: &Catalog, row: &Row) -> Vec<TrackId> {
        let has_stacks = |track: &Track| track.kind == Kind::SAMPLE || is_blocking_calls(catalog, track);
        self.tracks(row).iter().rev().copied().filter(|&id| has_stacks(&catalog[id])).collect()
    }

    /// Every strip of a row, from the top, as its first track and what it shows.
    pub fn strips(&self, catalog: &Catalog, row: &Row) -> Vec<(TrackId, Shows)> {
        let mut strips = Vec::new();
        if let RowKind::Queue(queue) = row.kind {
            let has_ranges =
                |processes: &[ProcessId]| processes.binary_search(&catalog[queue].process).is_ok();
            let sources = (0..).zip(&self.projected).filter(|(_, (_, processes))| has_ranges(processes));
            strips.extend(sources.map(|(place, _)| (queue, Shows::Projection(place))));
        }
        strips.extend(self.event_strips(row).map(|tracks| (tracks[0], Shows::Events)));
        if catalog.stacks().next().is_some() {
            strips.extend(self.tracks_with_stacks(catalog, row).first().map(|&track| (track, Shows::Code)));
        }
        strips
    }

    pub fn projected_source(&self, place: u8) -> TextId {
        self.projected.get(usize::from(place)).map_or(TextId::NONE, |(source, _)| *source)
    }

    /// A thread or a process is idle if it has under a hundredth of the busiest thread's sampled time. In a trace with
    /// no samples, the number of events is compared instead.
    pub fn is_idle(&self, Busyness { has_api_events, sampled_ns, events }: Busyness) -> bool {
        self.busiest_thread.filter(|_| !has_api_events).is_some_and(|busiest| match busiest.sampled_ns {
            0 => events * 100 < busiest.events,
            most => sampled_ns.saturating_mul(100) < most,
        })
    }
}
