//! All that is known of one event, and the events that it is linked to.

use super::Timeline;
use crate::export::args_of;
use crate::reports::durations::full_name;
use crate::stacks::functions_at;
use serde_json::{Value, json};
use std::cmp::Reverse;
use trace_format::{Decoder, Event, Kind, LabelId, Nanos, Segment, StackId, ThreadId, TrackId, Window};

/// A graph launch can have thousands of pieces of work.
const MAX_LINKS: usize = 50;
/// A block is a few pixels wide, so the event that it is named for is in few frames.
const MAX_PARTS: usize = 64;

impl Timeline<'_> {
    /// Where to find an event.
    pub(super) fn place(&self, strip: usize, label: LabelId, start: Nanos, end: Nanos) -> Value {
        json!({"strip": strip, "label": label.0, "start": start.0, "end": end.0, "name": full_name(self.catalog(), &self.catalog()[label])})
    }

    /// The longest event of a label that lies within a window. Null when there is none.
    pub(super) fn event(&self, id: usize, window: Window, label: u32) -> Value {
        let (strip, label) = (&self.layout.strips[id], LabelId(label));
        let is_it = |start: Nanos, end: Nanos, its_label| {
            its_label == label && window.from <= start && end <= window.to
        };
        if strip.is_projection {
            let blocks = self.series(id).unwrap_or_default();
            let block = blocks
                .iter()
                .filter(|block| is_it(Nanos(block.start), Nanos(block.end), block.label))
                .max_by_key(|block| block.amount);
            let place = block.map(|block| self.place(id, label, Nanos(block.start), Nanos(block.end)));
            return place.map_or(Value::Null, |place| json!({"place": place, "kind": "projected range", "open": false, "args": {}, "stack": [], "links": []}));
        }
        let (mut decoder, mut best) = (Decoder::new(&self.input.trace), None::<(Segment, Event)>);
        let mut pieces: Vec<_> =
            strip.tracks.iter().flat_map(|&track| self.index.touching(track, window)).collect();
        // One event is in the segment that holds its end, however many others it spans.
        pieces.sort_by_key(|piece| {
            Reverse(piece.cells.iter().any(|cell| cell.start <= window.from && window.to <= cell.end))
        });
        for piece in pieces.into_iter().take(MAX_PARTS) {
            decoder.read(
                piece.part,
                |track| strip.tracks.contains(&track),
                |segment| {
                    let found = segment
                        .events
                        .iter()
                        .filter(|event| is_it(event.start, event.end, event.label))
                        .max_by_key(|event| event.duration());
                    if let Some(event) = found.filter(|event| {
                        best.as_ref().is_none_or(|(_, best)| event.duration() > best.duration())
                    }) {
                        best = Some((segment.clone(), *event));
                    }
                },
            );
        }
        let Some((segment, event)) = best else { return Value::Null };
        let track = &self.catalog()[segment.track];
        let mut args = args_of(self.catalog(), &segment, &event);
        args.extend(segment.correlation(&event).map(|id| ("correlation".into(), id.into())));
        json!({
            "place": self.place(id, label, event.start, event.end),
            "kind": format!("{} {}", &self.catalog()[track.source], track.kind.name()),
            "open": event.open,
            // As text, since JavaScript would round a 64-bit number.
            "args": args.into_iter().map(|(key, value)| (key, value.as_str().map_or(value.to_string(), String::from))).collect::<Value>(),
            "stack": segment.stack(&event).map_or(Vec::new(), |stack| self.frames(stack)),
            "links": self.links(&segment, &event),
        })
    }

    fn frames(&self, stack: StackId) -> Vec<Value> {
        let catalog = self.catalog();
        let frames = catalog
            .unwind(stack)
            .flat_map(|at| functions_at(catalog, at).zip(catalog[at].symbols.iter().map(Some).chain([None])));
        let frames = frames.map(|((function, module), symbol)| {
            let source = symbol
                .filter(|symbol| symbol.line > 0)
                .map(|symbol| format!("{}:{}", &catalog[symbol.file], symbol.line));
            json!({"function": function, "module": module, "source": source.unwrap_or_default()})
        });
        frames.collect()
    }

    fn strip_for(&self, thread: ThreadId, kind: Kind, source: &str) -> Option<usize> {
        let catalog = self.catalog();
        let mut tracks = catalog.tracks().filter(|(_, track)| {
            (track.thread, track.kind, &catalog[track.source]) == (thread, kind, source)
        });
        tracks.find_map(|(id, _)| self.layout.strip_of(id))
    }

    fn links(&self, segment: &Segment, event: &Event) -> Vec<Value> {
        let (catalog, mut links) = (self.catalog(), Vec::new());
        let (track, link) = (
            &catalog[segment.track],
            |how: &str, is_cause: bool, place| json!({"how": how, "isCause": is_cause, "place": place}),
        );
        if let Some(launch) = segment.launch(event) {
            let strip = self.strip_for(launch.thread, Kind::CALL, &catalog[track.source]);
            links.extend(strip.map(|strip| {
                link("launched by", true, self.place(strip, launch.label, launch.start, launch.end))
            }));
        }
        let mut decoder = Decoder::new(&self.input.trace);
        if let Some(correlation) = segment.correlation(event).filter(|_| track.kind == Kind::CALL) {
            // A frame's extent begins with the earliest launch of its work.
            for part in
                self.input.trace.parts(Window { from: event.start, to: event.end }, |kind| kind == Kind::GPU)
            {
                let wanted = |other: TrackId| {
                    (catalog[other].kind, catalog[other].process) == (Kind::GPU, track.process)
                };
                decoder.read(part, wanted, |queue: &Segment| {
                    let launched =
                        queue.events.iter().filter(|work| queue.correlation(work) == Some(correlation));
                    let places = launched.filter_map(|work| {
                        Some(self.place(self.layout.strip_of(queue.track)?, work.label, work.start, work.end))
                    });
                    links.extend(
                        places.take(MAX_LINKS - links.len()).map(|place| link("launched", false, place)),
                    );
                });
            }
        }
        if let Some(strip) =
            segment.thread(event).and_then(|thread| self.strip_for(thread, Kind::SWITCH, "cpu"))
        {
            let (how, at) = if track.kind == Kind::CPU {
                ("thread", event.start.0.midpoint(event.end.0))
            } else {
                ("woken by", event.end.0)
            };
            let (tracks, moment) =
                (&self.layout.strips[strip].tracks, Window { from: Nanos(at), to: Nanos(at) });
            for part in self.index.parts(tracks, moment) {
                decoder.read(
                    part,
                    |other| tracks.contains(&other),
                    |states| {
                        let state = states
                            .events
                            .iter()
                            .find(|state| moment.touches(state.start, state.end))
                            .filter(|_| links.is_empty());
                        links.extend(state.map(|state| {
                            link(how, true, self.place(strip, state.label, state.start, state.end))
                        }));
                    },
                );
            }
        }
        links
    }
}
