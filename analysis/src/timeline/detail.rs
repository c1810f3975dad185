//! All that is known of one event, of a stretch in a function, or of a thread or a process.

use super::code::read_stretches;
use super::functions::Functions;
use super::ids::{Place, Shows};
use super::layout::RowKind;
use super::model::{OneTrace, Timeline};
use super::operators::refine_detail;
use super::titles::kind_of_event;
use crate::args::{args_of, attributes_of, plain_text};
use crate::recorded::command_of;
use crate::selection::Selection;
use crate::stacks::{functions_at, shown_locations};
use crate::text;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};
use std::cmp::Reverse;
use trace_format::{Decoder, Entity, Event, Kind, LabelId, LocationId, Nanos, Segment, TrackId, Window};
use trace_vocabulary::{ArgKey, AttributeKey};

/// A block is a few pixels wide, so the event that it is named for is in few frames.
const MAX_PARTS: usize = 64;

/// What an answer has besides its place.
#[derive(Default)]
struct Detail {
    kind: String,
    open: bool,
    args: Map<String, Value>,
    stack: Vec<Value>,
    links: Vec<Value>,
    /// A sentence on a link that is missing.
    note: Option<&'static str>,
}

/// The values as text, since JavaScript would round a 64-bit number.
fn as_text(values: Map<String, Value>) -> Value {
    values.into_iter().map(|(key, value)| (key, plain_text(&value))).collect()
}

impl OneTrace<'_> {
    /// The longest event of the place's label that lies within it.
    fn find_event(&self, Place { strip, label, start, end }: Place) -> Option<(Segment, Event)> {
        let (tracks, window) = (self.layout.strip_with(strip.track), Window { from: start, to: end });
        let mut outlines: Vec<_> =
            tracks.iter().flat_map(|&track| self.index.touching(track, window)).collect();
        // Try first the segments that have a cell around the whole window, since a long event touches many others.
        outlines.sort_by_key(|outline| {
            Reverse(self.index.cells(outline).iter().any(|cell| cell.start <= start && end <= cell.end))
        });
        let (mut decoder, mut best) = (Decoder::new(self.trace), None::<(Segment, Event)>);
        for outline in outlines.into_iter().take(MAX_PARTS) {
            decoder.read(
                outline.part,
                |track| tracks.contains(&track),
                |segment| {
                    let found = segment
                        .events
                        .iter()
                        .filter(|event| event.label == label && start <= event.start && event.end <= end);
                    if let Some(event) = found.max_by_key(|event| event.duration())
                        && best.as_ref().is_none_or(|(_, best)| event.duration() > best.duration())
                    {
                        best = Some((segment.clone(), *event));
                    }
                },
            );
        }
        best
    }

    /// The attributes of a track, of its device and of its process. Each key says whose it is.
    fn attributes(&self, id: TrackId) -> Map<String, Value> {
        let track = &self.catalog[id];
        let owners = [
            ("track", Entity::Track(id)),
            ("device", Entity::Device(track.device)),
            ("process", Entity::Process(track.process)),
        ];
        let mut all = Map::new();
        for (owner, entity) in owners {
            // The command line is shown with the process's name.
            let others = attributes_of(self.catalog, entity)
                .into_iter()
                .filter(|(key, _)| key != AttributeKey::CommandLine.name());
            all.extend(others.map(|(key, value)| (format!("{owner} {key}"), value)));
        }
        all
    }

    /// The process, and the thread or the queue, that a track belongs to.
    fn owners(&self, id: TrackId) -> Map<String, Value> {
        let (catalog, mut owners) = (self.catalog, Map::new());
        let process = &catalog[catalog[id].process];
        if process.pid != 0 {
            let rank = Some(&catalog[process.rank])
                .filter(|rank| !rank.is_empty())
                .map_or(String::new(), |rank| format!(", rank {rank}"));
            owners.insert(
                "process".into(),
                format!("{} (pid {}{rank})", &catalog[process.name], process.pid).into(),
            );
        }
        if let Some(row) =
            self.layout.row_of(id).filter(|row| matches!(row.kind, RowKind::Thread(_) | RowKind::Queue(_)))
        {
            let ((name, note), is_thread) = (self.row_name(row), matches!(row.kind, RowKind::Thread(_)));
            owners.insert(if is_thread { "thread" } else { "on" }.into(), format!("{name} ({note})").into());
        }
        owners
    }

    fn stack_frames(&self, locations: impl IntoIterator<Item = LocationId>) -> Vec<Value> {
        let (catalog, mut frames) = (self.catalog, Vec::new());
        for at in locations {
            let language = catalog
                .find_text(catalog.attributes(Entity::Location(at)), AttributeKey::Language.name())
                .unwrap_or_default();
            for (index, (function, module)) in functions_at(catalog, at).enumerate() {
                let symbol = catalog[at].symbols.get(index).filter(|symbol| symbol.line > 0);
                let source = symbol
                    .map_or(String::new(), |symbol| format!("{}:{}", &catalog[symbol.file], symbol.line));
                let subject = self.functions().at(at).get(index).map(|&label| self.name(label));
                frames.push(json!({
                    "function": function, "module": module, "source": source, "language": language,
                    "subject": subject,
                }));
            }
        }
        frames
    }

    /// Says why a piece of GPU work has no launch. Correlation ids rise, so a low one was given out before the recording.
    fn why_no_launch(&self, queue: &Segment, work: &Event) -> &'static str {
        let (catalog, mut decoder, mut lowest) = (self.catalog, Decoder::new(self.trace), None);
        let of_queue = &catalog[queue.track];
        let calls = catalog.tracks().filter(|(_, track)| {
            (track.kind, track.process, track.source) == (Kind::CALL, of_queue.process, of_queue.source)
        });
        for outline in calls.filter_map(|(id, _)| self.index.outlines(id).first()).take(MAX_PARTS) {
            decoder.read(
                outline.part,
                |track| track == outline.track,
                |segment| {
                    lowest = segment
                        .events
                        .iter()
                        .filter_map(|call| segment.correlation(call))
                        .chain(lowest)
                        .min();
                },
            );
        }
        match queue.correlation(work).zip(lowest) {
            Some((own, lowest)) if own < lowest => "Its launch was before the recording began.",
            _ => "The call that launched it is not in the trace.",
        }
    }

    fn projected_detail(&self, place: Place, source: u8) -> Option<(Place, Detail)> {
        let blocks = self.series.projected(place.strip.track, self.layout.projected_source(source))?;
        let found = blocks.iter().filter(|block| {
            block.label == place.label && place.start.0 <= block.start && block.end <= place.end.0
        });
        let block = found.max_by_key(|block| block.amount)?;
        let place = Place { start: Nanos(block.start), end: Nanos(block.end), ..place };
        Some((place, Detail { kind: "projected range".into(), ..Detail::default() }))
    }

    /// Its stack is the one that the function spent most of that time at.
    fn function_detail(&self, place: Place) -> Option<(Place, Detail)> {
        let (function, window) =
            (self.functions().get(place.label)?, Window { from: place.start, to: place.end });
        let (mut samples, mut blocked_ns, mut stacks) = (0, 0, FxHashMap::<_, u64>::default());
        for stretch in read_stretches(self, &[place.strip], window, u64::MAX).remove(0).all {
            let time = window.overlap(Nanos(stretch.start), Nanos(stretch.end));
            if time > 0
                && self.functions().in_stack(self.catalog, stretch.stack).any(|label| label == place.label)
            {
                *stacks.entry(stretch.stack).or_default() += time;
                samples += u64::from(stretch.call == LabelId::NONE);
                blocked_ns += if stretch.call == LabelId::NONE { 0 } else { time };
            }
        }
        let time = text::duration(stacks.values().sum::<u64>() as f64);
        let (stack, _) = stacks.into_iter().max_by_key(|&(stack, time)| (time, stack))?;
        let mut args = Map::from_iter([
            ("in".into(), function.module.as_str().into()),
            ("on the stack for".into(), format!("about {time}").into()),
            ("samples".into(), text::count(samples).into()),
        ]);
        args.extend((blocked_ns > 0).then(|| ("blocked".into(), text::duration(blocked_ns as f64).into())));
        let stack = self.stack_frames(shown_locations(self.catalog, stack, &Selection::ALL));
        Some((place, Detail { kind: "function".into(), args, stack, ..Detail::default() }))
    }
}

impl Timeline {
    fn event_detail(&self, one: OneTrace, place: Place) -> Option<(Place, Detail)> {
        let (segment, event) = one.find_event(place)?;
        let track = &one.catalog[segment.track];
        let mut args = args_of(one.catalog, &segment, &event);
        args.extend(segment.correlation(&event).map(|id| (ArgKey::Correlation.name().into(), id.into())));
        let lacks_launch = track.kind == Kind::GPU
            && segment.launch(&event).is_none()
            && segment.correlation(&event).is_some();
        let detail = Detail {
            kind: kind_of_event(one.catalog, track, one.catalog[event.label].class),
            open: event.open,
            args,
            stack: segment
                .stack(&event)
                .map_or(Vec::new(), |stack| one.stack_frames(one.catalog.unwind(stack))),
            links: self.links(one, &segment, &event),
            note: lacks_launch.then(|| one.why_no_launch(&segment, &event)),
        };
        Some((
            Place { strip: one.strip_of(segment.track)?, start: event.start, end: event.end, ..place },
            detail,
        ))
    }

    fn row_detail(&self, one: OneTrace, place: Place) -> Option<(Place, Detail)> {
        let (row, process) = (one.layout.row_of(place.strip.track)?, one.catalog[place.strip.track].process);
        let detail = match row.kind {
            RowKind::Thread(thread) if one.is_main(thread) => Detail {
                kind: "process".into(),
                args: Map::from_iter([("command".into(), command_of(one.catalog, process).into())]),
                links: self.links_to_family(one, process),
                ..Detail::default()
            },
            RowKind::Thread(_) => Detail { kind: "thread".into(), ..Detail::default() },
            _ => Detail { kind: "track".into(), ..Detail::default() },
        };
        Some((one.place_of_row(row), detail))
    }

    /// The longest event of the place's label that lies within it. Null when there is none.
    pub(super) fn event(&self, place: Place) -> Value {
        let one = self.trace(place.strip.trace);
        let found = match place.strip.shows {
            Shows::Projection(source) => one.projected_detail(place, source),
            Shows::Code if Functions::is_function(place.label) => one.function_detail(place),
            // The last box of a wait in a flame chart is its blocking call.
            Shows::Code => one.layout.row_of(place.strip.track).and_then(|row| {
                let strips = one
                    .layout
                    .tracks_with_stacks(one.catalog, row)
                    .into_iter()
                    .filter_map(|track| one.strip_of(track));
                strips.map(|strip| Place { strip, ..place }).find_map(|place| self.event_detail(one, place))
            }),
            Shows::Events if place.label == LabelId::NONE => {
                self.event_detail(one, place).or_else(|| self.row_detail(one, place))
            }
            Shows::Events => self.event_detail(one, place),
        };
        let Some((place, Detail { kind, open, args, stack, links, note })) = found else {
            return Value::Null;
        };
        let mut detail = json!({
            "place": self.describe_place(place),
            "kind": kind,
            "open": open,
            "owners": one.owners(place.strip.track),
            "args": as_text(args),
            "attributes": as_text(one.attributes(place.strip.track)),
            "stack": stack,
            "links": links,
            "note": note,
        });
        refine_detail(one.catalog, place.label, &mut detail);
        detail
    }
}
