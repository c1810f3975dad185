//! The events that one event is linked to: its launch or its work, whoever ended its wait, and the other ends of its links.

use super::ids::Place;
use super::index::SegmentOutline;
use super::layout::{Row, RowKind};
use super::model::{OneTrace, Timeline};
use crate::findings::words::thread_name;
use crate::recorded::is_blocking_calls;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use trace_format::{
    Class, Decoder, Event, Kind, Link, LinkEnd, LinkScope, Nanos, ProcessId, Segment, ThreadId, Track,
    TrackId, Window,
};

/// A graph launch can have thousands of pieces of work.
const MAX_LINKS: usize = 50;
/// The other ends of a general link could be anywhere. They are looked for in this many segments, the nearest in time.
const MAX_LINK_SEGMENTS: usize = 256;

struct Found {
    how: String,
    is_cause: bool,
    place: Place,
    /// What to call the other end, if not by its name.
    whom: Option<String>,
}

impl Found {
    fn new(how: &str, is_cause: bool, place: Place) -> Self {
        Self { how: how.into(), is_cause, place, whom: None }
    }
}

impl<'a> OneTrace<'a> {
    fn place_of(&self, track: TrackId, event: &Event) -> Option<Place> {
        Some(Place { strip: self.strip_of(track)?, label: event.label, start: event.start, end: event.end })
    }

    fn track_of_thread(&self, thread: ThreadId, wanted: impl Fn(&Track) -> bool) -> Option<TrackId> {
        self.layout
            .tracks(self.layout.row_of_thread(thread)?)
            .iter()
            .copied()
            .find(|&id| wanted(&self.catalog[id]))
    }

    fn link_to_launch(&self, segment: &Segment, work: &Event) -> Option<Found> {
        let (launch, source) = (segment.launch(work)?, self.catalog[segment.track].source);
        let track =
            self.track_of_thread(launch.thread, |track| (track.kind, track.source) == (Kind::CALL, source))?;
        let place =
            Place { strip: self.strip_of(track)?, label: launch.label, start: launch.start, end: launch.end };
        Some(Found::new("launched by", true, place))
    }

    fn links_to_work(&self, segment: &Segment, call: &Event) -> Vec<Found> {
        let (catalog, mut links) = (self.catalog, Vec::new());
        let track = &catalog[segment.track];
        let Some(correlation) = segment.correlation(call).filter(|_| track.kind == Kind::CALL) else {
            return links;
        };
        let is_queue =
            |other: TrackId| (catalog[other].kind, catalog[other].process) == (Kind::GPU, track.process);
        let mut decoder = Decoder::new(self.trace);
        // A part's time range starts with the earliest launch of its work, so these parts hold all that the call launched.
        for part in self.trace.parts(Window { from: call.start, to: call.end }, |kind| kind == Kind::GPU) {
            decoder.read(part, is_queue, |queue| {
                let launched =
                    queue.events.iter().filter(|work| queue.correlation(work) == Some(correlation));
                let places = launched
                    .take(MAX_LINKS - links.len())
                    .filter_map(|work| self.place_of(queue.track, work));
                links.extend(places.map(|place| Found::new("launched", false, place)));
            });
        }
        links
    }

    /// The last of a thread's states in a window that is `wanted`, with the thread that ended it.
    fn last_state(
        &self,
        thread: ThreadId,
        window: Window,
        wanted: impl Fn(&Event) -> bool,
    ) -> Option<(Place, Option<ThreadId>)> {
        let track = self.track_of_thread(thread, |track| track.kind == Kind::SWITCH)?;
        let (tracks, mut decoder, mut found) =
            (self.layout.strip_with(track), Decoder::new(self.trace), None);
        for part in self.index.parts(tracks, window).into_iter().rev().take(2).rev() {
            decoder.read(
                part,
                |other| tracks.contains(&other),
                |states| {
                    let state = states
                        .events
                        .iter()
                        .rfind(|state| window.touches(state.start, state.end) && wanted(state));
                    found = state
                        .and_then(|state| Some((self.place_of(track, state)?, states.thread(state))))
                        .or(found);
                },
            );
        }
        found
    }

    /// From a wait to the thread that ended it, or from a CPU's turn to the thread that had it.
    fn link_to_thread(&self, segment: &Segment, event: &Event) -> Option<Found> {
        let track = &self.catalog[segment.track];
        let (how, thread, at) = if is_blocking_calls(self.catalog, track) {
            let is_wait = |state: &Event| {
                self.catalog[state.label].class == Class::BLOCKED && state.start >= event.start
            };
            let (wait, waker) =
                self.last_state(track.thread, Window { from: event.start, to: event.end }, is_wait)?;
            ("woken by", waker?, wait.end)
        } else if track.kind == Kind::CPU {
            ("thread", segment.thread(event)?, Nanos(event.start.0.midpoint(event.end.0)))
        } else {
            ("woken by", segment.thread(event)?, event.end)
        };
        let (place, _) = self.last_state(thread, Window { from: at, to: at }, |_| true)?;
        Some(Found { whom: Some(thread_name(self.catalog, thread)), ..Found::new(how, true, place) })
    }

    /// Each process that has a row for its main thread, with that row.
    fn main_rows(&self) -> impl Iterator<Item = (ProcessId, &'a Row)> {
        let catalog = self.catalog;
        self.layout.all_rows().iter().filter_map(move |row| match row.kind {
            RowKind::Thread(id) if self.is_main(id) => Some((catalog[id].process, row)),
            _ => None,
        })
    }

    fn link_to_process(&self, how: &str, is_cause: bool, (id, row): (ProcessId, &Row)) -> Found {
        let whom = format!("{} (pid {})", &self.catalog[self.catalog[id].name], self.catalog[id].pid);
        Found { whom: Some(whom), ..Found::new(how, is_cause, self.place_of_row(row)) }
    }

    /// From a call such as `waitpid` to the child whose end it returned with.
    fn link_to_child(&self, segment: &Segment, call: &Event) -> Option<Found> {
        let (catalog, track) = (self.catalog, &self.catalog[segment.track]);
        // A shell's `wait` may sleep until SIGCHLD, and only then collect the child.
        let name = &catalog[catalog[call.label].name];
        if !is_blocking_calls(catalog, track) || !(name.starts_with("wait") || name == "sigsuspend") {
            return None;
        }
        // A process that has run several programs is the parent of each later one, under the same pid.
        let started_by = |mut id: ProcessId| {
            while catalog[catalog[id].parent].pid == catalog[id].pid && catalog[id].parent < id {
                id = catalog[id].parent;
            }
            catalog[id].parent
        };
        let ended = self.main_rows().filter(|&(id, _)| {
            (call.start..=call.end).contains(&catalog[id].end) && started_by(id) == track.process
        });
        Some(self.link_to_process("waited for", true, ended.max_by_key(|&(id, _)| catalog[id].end)?))
    }
}

impl Timeline {
    fn describe_links(&self, links: impl IntoIterator<Item = Found>) -> Vec<Value> {
        let describe = |Found { how, is_cause, place, whom }| {
            let place = self.describe_place(place);
            json!({"how": how, "isCause": is_cause, "place": place, "whom": whom})
        };
        links.into_iter().map(describe).collect()
    }

    pub(super) fn links(&self, one: OneTrace, segment: &Segment, event: &Event) -> Vec<Value> {
        let mut links = Vec::from_iter(one.link_to_launch(segment, event));
        links.extend(one.links_to_work(segment, event));
        links.extend(one.link_to_child(segment, event).or_else(|| one.link_to_thread(segment, event)));
        links.extend(self.general_links(one, segment, event));
        self.describe_links(links)
    }

    /// From a process to its parent and its children.
    pub(super) fn links_to_family(&self, one: OneTrace, process: ProcessId) -> Vec<Value> {
        let parent = one.main_rows().filter(|&(id, _)| id == one.catalog[process].parent);
        let children = one.main_rows().filter(|&(id, _)| one.catalog[id].parent == process).take(MAX_LINKS);
        let parent = parent.map(|found| one.link_to_process("started by", true, found));
        self.describe_links(parent.chain(children.map(|found| one.link_to_process("started", false, found))))
    }

    /// The events at the other ends of the event's own links. Those of a job may be in any of its traces.
    fn general_links(&self, own_trace: OneTrace, segment: &Segment, event: &Event) -> Vec<Found> {
        let (own, mut found): (Vec<_>, _) = (segment.links(event).collect(), Vec::new());
        let process = own_trace.catalog[segment.track].process;
        let reaches =
            |link: &Link, one: &OneTrace, track: &Track| match (link.scope, one.number == own_trace.number) {
                (LinkScope::Job, is_own_trace) => is_own_trace || self.is_job,
                (_, is_own_trace) => is_own_trace && track.process == process,
            };
        let distance =
            |outline: &SegmentOutline| outline.start.since(event.end).max(event.start.since(outline.end));
        let mut nearest = Vec::new();
        for one in self.traces().filter(|_| !own.is_empty()) {
            for outlines in one.index.by_track() {
                let track = &one.catalog[outlines[0].track];
                // Samples, states and counters are plentiful, and the recorder never links them.
                let can_be_linked =
                    !matches!(track.kind, Kind::SAMPLE | Kind::SWITCH | Kind::CPU | Kind::COUNTER);
                if can_be_linked && own.iter().any(|link| reaches(link, &one, track)) {
                    nearest.extend(
                        outlines
                            .iter()
                            .map(|outline| (distance(outline), one.number, outline.part, outline.track)),
                    );
                }
            }
        }
        nearest.sort_unstable();
        // One part can hold several segments of a track, and reading it gives them all.
        let mut seen = FxHashSet::default();
        nearest.retain(|&(_, trace, part, track)| {
            seen.len() < MAX_LINK_SEGMENTS && seen.insert((trace, part, track))
        });
        for (_, trace, part, track) in nearest {
            let one = self.trace(trace);
            let is_partner = |other: &Link| {
                let is_pair = |link: &Link| {
                    (link.id, link.scope) == (other.id, other.scope)
                        && link.end != other.end
                        && own_trace.catalog[link.kind] == one.catalog[other.kind]
                };
                own.iter().any(is_pair) && reaches(other, &one, &one.catalog[track])
            };
            let rank = &one.catalog[one.catalog[one.catalog[track].process].rank];
            Decoder::new(one.trace).read(
                part,
                |id| id == track,
                |others| {
                    let is_itself =
                        |other: &Event| (trace, track, other) == (own_trace.number, segment.track, event);
                    for other in others.events.iter().filter(|other| !is_itself(other)) {
                        // Ranks in a collective are linked both ways, and one arrow says it.
                        let link = others
                            .links(other)
                            .filter(is_partner)
                            .max_by_key(|link| link.end == LinkEnd::Out);
                        let Some((link, place)) = link
                            .filter(|_| found.len() < MAX_LINKS)
                            .and_then(|link| Some((link, one.place_of(track, other)?)))
                        else {
                            continue;
                        };
                        let is_cause = link.end == LinkEnd::Out;
                        let how =
                            format!("{} {}", &one.catalog[link.kind], if is_cause { "from" } else { "to" });
                        let whom = (link.scope == LinkScope::Job && !rank.is_empty())
                            .then(|| format!("{} on rank {rank}", one.name(other.label)));
                        found.push(Found { how, is_cause, place, whom });
                    }
                },
            );
        }
        // Of several causes, the last to begin is the one that was waited for.
        found.sort_by_key(|link| {
            (!link.is_cause, link.is_cause.then_some(std::cmp::Reverse(link.place.start)))
        });
        found
    }
}
