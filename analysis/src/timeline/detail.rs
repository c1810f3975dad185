//! All that is known of one event, and the events that it is linked to.

use super::index::SegmentOutline;
use super::model::Timeline;
use crate::args::{args_of, attributes_of, plain_text};
use crate::stacks::functions_at;
use rustc_hash::FxHashSet;
use serde_json::{Map, Value, json};
use std::cmp::Reverse;
use trace_format::{
    Decoder, Entity, Event, Kind, LabelId, Link, LinkEnd, LinkScope, Nanos, Segment, StackId, Track, TrackId,
    Window,
};
use trace_vocabulary::{ArgKey, AttributeKey};

/// A graph launch can have thousands of pieces of work.
const MAX_LINKS: usize = 50;
/// A block is a few pixels wide, so the event that it is named for is in few frames.
const MAX_PARTS: usize = 64;
/// The other ends of a general link could be anywhere. They are looked for in this many segments, the nearest in time.
const MAX_LINK_SEGMENTS: usize = 256;

/// The values as text, since JavaScript would round a 64-bit number.
fn as_text(values: Map<String, Value>) -> Value {
    values.into_iter().map(|(key, value)| (key, plain_text(&value))).collect()
}

fn link_json(how: &str, is_cause: bool, target: Value) -> Value {
    json!({"how": how, "isCause": is_cause, "place": target})
}

impl Timeline<'_> {
    /// The longest event of a label that lies within a window. Null when there is none.
    pub(super) fn event(&self, id: usize, window: Window, label: u32) -> Value {
        let (catalog, strip, label) = (self.catalog(), &self.layout.strips[id], LabelId(label));
        let is_it = |start: Nanos, end: Nanos, its_label| {
            its_label == label && window.from <= start && end <= window.to
        };
        if strip.projection_of.is_some() {
            let blocks = self.series(id).unwrap_or_default();
            let found =
                blocks.iter().filter(|block| is_it(Nanos(block.start), Nanos(block.end), block.label));
            let Some(block) = found.max_by_key(|block| block.amount) else { return Value::Null };
            return json!({
                "place": self.event_ref(id, label, Nanos(block.start), Nanos(block.end)),
                "kind": "projected range", "open": false, "args": {}, "attributes": {}, "stack": [], "links": [],
            });
        }
        let (mut decoder, mut best) = (Decoder::new(&self.input.trace), None::<(Segment, Event)>);
        let mut outlines: Vec<_> =
            strip.tracks.iter().flat_map(|&track| self.index.touching(track, window)).collect();
        // Try first the segments that have a cell around the whole window, since a long event touches many others.
        outlines.sort_by_key(|outline| {
            Reverse(outline.cells.iter().any(|cell| cell.start <= window.from && window.to <= cell.end))
        });
        for outline in outlines.into_iter().take(MAX_PARTS) {
            decoder.read(
                outline.part,
                |track| strip.tracks.contains(&track),
                |segment| {
                    let found =
                        segment.events.iter().filter(|event| is_it(event.start, event.end, event.label));
                    if let Some(event) = found.max_by_key(|event| event.duration())
                        && best.as_ref().is_none_or(|(_, best)| event.duration() > best.duration())
                    {
                        best = Some((segment.clone(), *event));
                    }
                },
            );
        }
        let Some((segment, event)) = best else { return Value::Null };
        let track = &catalog[segment.track];
        let mut args = args_of(catalog, &segment, &event);
        if let Some(correlation) = segment.correlation(&event) {
            args.insert(ArgKey::Correlation.name().into(), correlation.into());
        }
        json!({
            "place": self.event_ref(id, label, event.start, event.end),
            "kind": format!("{} {}", &catalog[track.source], track.kind.name()),
            "open": event.open,
            "args": as_text(args),
            "attributes": as_text(self.attributes(segment.track)),
            "stack": segment.stack(&event).map_or(Vec::new(), |stack| self.stack_frames(stack)),
            "links": self.links(&segment, &event),
        })
    }

    /// The attributes of a track, of its device and of its process. Each key says whose it is.
    fn attributes(&self, id: TrackId) -> Map<String, Value> {
        let track = &self.catalog()[id];
        let owners = [
            ("track", Entity::Track(id)),
            ("device", Entity::Device(track.device)),
            ("process", Entity::Process(track.process)),
        ];
        let mut all = Map::new();
        for (owner, entity) in owners {
            all.extend(
                attributes_of(self.catalog(), entity)
                    .into_iter()
                    .map(|(key, value)| (format!("{owner} {key}"), value)),
            );
        }
        all
    }

    fn stack_frames(&self, stack: StackId) -> Vec<Value> {
        let (catalog, mut frames) = (self.catalog(), Vec::new());
        for at in catalog.unwind(stack) {
            let language = catalog
                .find_text(catalog.attributes(Entity::Location(at)), AttributeKey::Language.name())
                .unwrap_or_default();
            for (index, (function, module)) in functions_at(catalog, at).enumerate() {
                let symbol = catalog[at].symbols.get(index).filter(|symbol| symbol.line > 0);
                let source = symbol
                    .map_or(String::new(), |symbol| format!("{}:{}", &catalog[symbol.file], symbol.line));
                frames.push(
                    json!({"function": function, "module": module, "source": source, "language": language}),
                );
            }
        }
        frames
    }

    fn find_strip(&self, wanted: impl Fn(&Track) -> bool) -> Option<usize> {
        self.catalog()
            .tracks()
            .filter(|(_, track)| wanted(track))
            .find_map(|(id, _)| self.layout.strip_of(id))
    }

    fn links(&self, segment: &Segment, event: &Event) -> Vec<Value> {
        let mut links = Vec::new();
        links.extend(self.link_to_launch(segment, event));
        links.extend(self.links_to_work(segment, event));
        links.extend(self.link_to_thread(segment, event));
        links.extend(self.general_links(segment, event));
        links
    }

    fn link_to_launch(&self, segment: &Segment, work: &Event) -> Option<Value> {
        let (launch, source) = (segment.launch(work)?, self.catalog()[segment.track].source);
        let strip = self.find_strip(|track| {
            (track.thread, track.kind, track.source) == (launch.thread, Kind::CALL, source)
        })?;
        Some(link_json("launched by", true, self.event_ref(strip, launch.label, launch.start, launch.end)))
    }

    fn links_to_work(&self, segment: &Segment, call: &Event) -> Vec<Value> {
        let (catalog, mut links) = (self.catalog(), Vec::new());
        let track = &catalog[segment.track];
        let Some(correlation) = segment.correlation(call).filter(|_| track.kind == Kind::CALL) else {
            return links;
        };
        let is_queue =
            |other: TrackId| (catalog[other].kind, catalog[other].process) == (Kind::GPU, track.process);
        let mut decoder = Decoder::new(&self.input.trace);
        // A part's time range starts with the earliest launch of its work, so these parts hold all that the call launched.
        for part in
            self.input.trace.parts(Window { from: call.start, to: call.end }, |kind| kind == Kind::GPU)
        {
            decoder.read(part, is_queue, |queue| {
                let Some(strip) = self.layout.strip_of(queue.track) else { return };
                let launched =
                    queue.events.iter().filter(|work| queue.correlation(work) == Some(correlation));
                for work in launched.take(MAX_LINKS - links.len()) {
                    links.push(link_json(
                        "launched",
                        false,
                        self.event_ref(strip, work.label, work.start, work.end),
                    ));
                }
            });
        }
        links
    }

    /// From a wait to the thread that ended it, or from a CPU's turn to the thread that had it.
    fn link_to_thread(&self, segment: &Segment, event: &Event) -> Option<Value> {
        let thread = segment.thread(event)?;
        let strip = self.find_strip(|track| (track.thread, track.kind) == (thread, Kind::SWITCH))?;
        let (how, at) = if self.catalog()[segment.track].kind == Kind::CPU {
            ("thread", Nanos(event.start.0.midpoint(event.end.0)))
        } else {
            ("woken by", event.end)
        };
        let (tracks, moment) = (&self.layout.strips[strip].tracks, Window { from: at, to: at });
        let (mut decoder, mut found) = (Decoder::new(&self.input.trace), None);
        for part in self.index.parts(tracks, moment) {
            decoder.read(
                part,
                |other| tracks.contains(&other),
                |states| {
                    found = found.or(states
                        .events
                        .iter()
                        .find(|state| moment.touches(state.start, state.end))
                        .copied());
                },
            );
        }
        found.map(|state| link_json(how, true, self.event_ref(strip, state.label, state.start, state.end)))
    }

    /// The events at the other ends of the event's own links.
    fn general_links(&self, segment: &Segment, event: &Event) -> Vec<Value> {
        let (catalog, mut found) = (self.catalog(), Vec::new());
        let (own, process): (Vec<_>, _) = (segment.links(event).collect(), catalog[segment.track].process);
        if own.is_empty() {
            return found;
        }
        let reaches = |link: &Link, track: &Track| link.scope == LinkScope::Job || track.process == process;
        let mut nearest = Vec::new();
        for (id, track) in catalog.tracks() {
            // Samples and context switches are plentiful, and the recorder never links them.
            if !matches!(track.kind, Kind::SAMPLE | Kind::SWITCH | Kind::CPU)
                && own.iter().any(|link| reaches(link, track))
            {
                let distance = |outline: &SegmentOutline| {
                    outline.start.since(event.end).max(event.start.since(outline.end))
                };
                nearest.extend(
                    self.index.outlines(id).iter().map(|outline| (distance(outline), outline.part, id)),
                );
            }
        }
        nearest.sort_unstable();
        let (mut decoder, mut seen) = (Decoder::new(&self.input.trace), FxHashSet::default());
        for (_, part, track) in nearest.into_iter().take(MAX_LINK_SEGMENTS) {
            // One part can hold several segments of a track, and reading it gives them all.
            if !seen.insert((part, track)) {
                continue;
            }
            let Some(strip) = self.layout.strip_of(track) else { continue };
            let is_partner = |other: &Link| {
                own.iter().any(|link| link.end != other.end && *link == Link { end: link.end, ..*other })
                    && reaches(other, &catalog[track])
            };
            decoder.read(
                part,
                |id| id == track,
                |others| {
                    for other in &others.events {
                        for link in others.links(other).filter(is_partner).take(MAX_LINKS - found.len()) {
                            let is_cause = link.end == LinkEnd::Out;
                            let how =
                                format!("{} {}", &catalog[link.kind], if is_cause { "from" } else { "to" });
                            found.push(link_json(
                                &how,
                                is_cause,
                                self.event_ref(strip, other.label, other.start, other.end),
                            ));
                        }
                    }
                },
            );
        }
        found
    }
}
