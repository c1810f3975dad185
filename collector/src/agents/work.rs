//! Records the messages about GPU work, its launches and its frames.

use super::gpu::Stamps;
use super::names::{Slots, convert_args};
use super::{Context, Shared, reported};
use crate::timeline::Timeline;
use crate::windows::Token;
use trace_format::{Arg, Class, Kind, LabelId, Launch, Nanos, Track, TrackId, Value};
use trace_ringbuf::{Corrupt, Key, Message, Ticks, Work};

/// Where frames are presented.
pub struct Surface {
    track: TrackId,
    presented: Nanos,
    watched: Option<Token>,
}

impl Surface {
    /// Writes the frame that began with the last present.
    pub fn write(&self, end: Nanos, open: bool, timeline: &mut Timeline) {
        let label = timeline.writer.catalog.label("frame", "", Class::PLAIN, &[]);
        timeline.writer.span(self.track, label, self.presented, end, open, &[]);
    }

    pub fn stop_watching(&mut self, at: Nanos, timeline: &mut Timeline) {
        self.watched.take().inspect(|&token| timeline.watch.end(token, at));
    }
}

fn class_of(work: Work) -> Class {
    match work {
        Work::Kernel => Class::KERNEL,
        Work::Copy => Class::COPY,
        Work::Fill => Class::FILL,
        Work::Map => Class::MAP,
        Work::Graph => Class::GRAPH,
        Work::Wait => Class::WAIT,
        Work::Frame => Class::FRAME,
        Work::Group => Class::GROUP,
        Work::Draw => Class::DRAW,
        Work::Pass => Class::PASS,
        Work::Submit => Class::SUBMIT,
    }
}

/// `gathered` is an empty place for the event's arguments.
pub fn record(
    message: Message,
    now: Ticks,
    slots: &mut Slots,
    gathered: &mut Vec<Arg>,
    context: &mut Context,
    shared: &mut Shared,
) -> Result<(), Corrupt> {
    let Context { timeline, threads, .. } = context;
    match message {
        Message::Gpu { api, queue, work, slot, queued, start, end, seen, launch, launched, tid, args } => {
            let launch = Launch::new(
                threads.by_inner_tid(tid, timeline).thread,
                timeline.call_label(launch.call()).map_or(LabelId::NONE, |(label, _)| label),
                timeline.clock.of_ticks(launch.at().near(now)),
                timeline.clock.of_ticks(launched),
            );
            let stamps =
                Stamps { queued, start, end, launch: launch.start, seen: timeline.clock.of_ticks(seen) };
            let (track, start, end) = shared.queues.place(api, queue, stamps)?;
            let label = slots.get(slot)?.label(class_of(work), timeline);
            convert_args(args, timeline, gathered)?;
            gathered.extend(launch.args(start));
            timeline.writer.span(track, label, start, end, false, gathered);
            timeline.tally.gpu += 1;
        }
        Message::ReportedCall { api, slot, tid, start, end, correlation, error } => {
            let (owner, label) =
                (threads.by_inner_tid(tid, timeline), slots.get(slot)?.label(Class::PLAIN, timeline));
            let [start, end] = [start, end].map(|time| timeline.clock.of_monotonic(time).min(Nanos::MAX));
            gathered.extend(
                (error != 0)
                    .then(|| Arg::new(timeline.keys[Key::Error as usize], Value::Unsigned(error.into()))),
            );
            shared.correlator.call(
                api,
                owner,
                correlation,
                Launch::new(owner.thread, label, start, end),
                gathered,
                timeline,
            );
        }
        Message::ReportedWork { api, queue, work, slot, start, end, correlation, args } => {
            let queue = (work != Work::Wait).then(|| shared.queues.track(api, queue)).transpose()?;
            let label = slots.get(slot)?.label(class_of(work), timeline);
            let [start, end] = [start, end].map(|time| timeline.clock.of_monotonic(time).min(Nanos::MAX));
            convert_args(args, timeline, gathered)?;
            shared.correlator.work(
                threads.process,
                correlation,
                reported::Work { api, queue, label, start, end },
                gathered,
                timeline,
            );
        }
        Message::Present { api, surface, began, at } => {
            let (began, at) = (timeline.clock.of_ticks(began), timeline.clock.of_ticks(at));
            let surface = shared.surfaces.entry((api, surface)).or_insert_with(|| {
                let (process, source) = (threads.process, timeline.text(api.name()));
                let track = Track { number: surface, process, source, kind: Kind::FRAME, ..Track::default() };
                Surface { track: timeline.writer.catalog.add_track(track), presented: began, watched: None }
            });
            surface.write(at, false, timeline);
            surface.stop_watching(at, timeline);
            (surface.presented, surface.watched) = (at, timeline.watch.begin(timeline.watch.frame(), at));
            timeline.tally.frames += 1;
        }
        Message::Profiler { starts: true, at } if shared.profiler.is_none() => {
            shared.profiler =
                timeline.watch.begin(timeline.watch.cuda_profiler(), timeline.clock.of_ticks(at));
        }
        Message::Profiler { starts: false, at } => {
            shared.profiler.take().inspect(|&token| timeline.watch.end(token, timeline.clock.of_ticks(at)));
        }
        _ => {}
    }
    Ok(())
}
