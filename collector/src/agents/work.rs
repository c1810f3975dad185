//! Records the messages about GPU work, its launches and its frames.

use super::agent::Agent;
use super::context::Context;
use super::gpu::DeviceTimes;
use super::names::{Slots, convert_args};
use super::reported;
use super::surface::Surface;
use trace_format::{Arg, Class, LabelId, Launch, Nanos, Value};
use trace_ringbuf::{Corrupt, Message, Ticks, Work};
use trace_vocabulary::ArgKey;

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
    agent: &Agent,
    context: &mut Context,
) -> Result<(), Corrupt> {
    let (threads, state) = (&agent.threads, &mut *agent.state());
    match message {
        Message::Gpu { api, queue, work, slot, queued, start, end, seen, launch, launched, tid, args } => {
            let call_label = context.call_label(launch.call()).map_or(LabelId::NONE, |(label, _)| label);
            convert_args(args, slots, context, gathered)?;
            let sink = &mut context.sink;
            let [called, launched, seen] =
                [launch.at().near(now), launched, seen].map(|at| sink.clock.of_ticks(at));
            let launch = Launch::new(threads.by_inner_tid(tid, called).thread, call_label, called, launched);
            let times = DeviceTimes { queued, start, end, launch: launch.start, seen };
            let (track, start, end) = state.queues.place(api, queue, times)?;
            let label = slots.get(slot)?.label(class_of(work), &sink.catalog);
            gathered.extend(launch.args(start));
            sink.span(track, label, start, end, false, gathered);
            sink.tally.gpu += 1;
        }
        Message::ReportedCall { api, slot, tid, start, end, correlation, error } => {
            let sink = &mut context.sink;
            let [start, end] = [start, end].map(|time| sink.clock.of_monotonic(time).min(Nanos::MAX));
            let (owner, name) = (threads.by_inner_tid(tid, start), slots.get(slot)?);
            let (label, is_poll) = (name.label(Class::PLAIN, &sink.catalog), name.is_poll());
            if error != 0 {
                gathered.push(Arg::new(context.keys[ArgKey::Error as usize], Value::Unsigned(error.into())));
            }
            let call = reported::Call { launch: Launch::new(owner.thread, label, start, end), is_poll };
            state.correlator.call(api, owner, correlation, call, gathered, sink);
        }
        Message::ReportedWork { api, queue, work, slot, start, end, correlation, args } => {
            let queue = (work != Work::Wait).then(|| state.queues.track(api, queue)).transpose()?;
            convert_args(args, slots, context, gathered)?;
            let sink = &mut context.sink;
            let label = slots.get(slot)?.label(class_of(work), &sink.catalog);
            let [start, end] = [start, end].map(|time| sink.clock.of_monotonic(time).min(Nanos::MAX));
            let work = reported::Work { api, queue, label, start, end };
            state.correlator.work(threads.process, correlation, work, gathered, sink);
        }
        Message::Present { api, surface, began, at } => {
            let sink = &mut context.sink;
            let (began, at) = (sink.clock.of_ticks(began), sink.clock.of_ticks(at));
            let make = || Surface::new(threads.process, api, surface, began, &sink.catalog);
            state.surfaces.entry((api, surface)).or_insert_with(make).present(at, sink);
        }
        Message::Profiler { starts, at } => {
            let (at, notices) = (context.sink.clock.of_ticks(at), &mut context.sink.notices);
            if !starts {
                notices.end(state.profiler.take(), at);
            } else if state.profiler.is_none() {
                state.profiler = notices.begin(notices.topics_of_cuda_profiler(), at);
            }
        }
        _ => {}
    }
    Ok(())
}
