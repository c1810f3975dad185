//! Acts on a ring's long records.

use super::{Stream, track};
use crate::agents::crossings::Start;
use crate::agents::{Context, Shared, work};
use trace_format::{Class, Kind};
use trace_ringbuf::{Api, Corrupt, Message, Ticks};

impl Stream {
    pub(super) fn handle_message(
        &mut self,
        message: Message,
        now: Ticks,
        context: &mut Context,
        shared: &mut Shared,
    ) -> Result<(), Corrupt> {
        let (timeline, tenant) = (&mut *context.timeline, &mut self.tenant);
        match message {
            Message::ThreadStart { tid } => {
                self.end_thread(context, self.latest);
                (self.tenant.owner, self.tenant.tid) =
                    (context.threads.took_ring(tid, context.timeline), tid);
            }
            Message::ThreadName { tid, name } => {
                context.threads.name_by_program(tid, &String::from_utf8_lossy(name), timeline)
            }
            Message::Name { slot, lane, domain, text, args } => {
                tenant.slots.fill(slot, lane, domain, text, args, timeline)?;
                tenant.ranges.forget(slot);
            }
            Message::Start { id, slot, at } => {
                let name = tenant.slots.get(slot)?;
                let (label, watched) = (name.label(Class::START_END, timeline), name.watched);
                let make = || timeline.add_track(tenant.owner, Kind::RANGE, Api::Nvtx.name(), "start/end");
                let (track, at) = (track(&mut tenant.crossings, make), timeline.clock.of_ticks(at));
                let watched = timeline.watch.begin(watched, at);
                shared.crossings.start(
                    id,
                    Start { track, label, at, args: self.args.clone(), watched },
                    timeline,
                )?;
                timeline.tally.api[Api::Nvtx as usize] += 1;
            }
            Message::Stop { id, at } => {
                shared.crossings.stop(id, timeline.clock.of_ticks(at), &self.args, timeline)?
            }
            Message::Range { api, slot, start, end } => {
                let label = tenant.slots.get(slot)?.label(Class::PUSH_POP, timeline);
                let track = track(&mut tenant.groups[api as usize], || {
                    timeline.add_track(tenant.owner, Kind::RANGE, api.name(), "")
                });
                let (start, end) = (timeline.clock.of_ticks(start), timeline.clock.of_ticks(end));
                timeline.writer.span(track, label, start, end, false, &[]);
                timeline.tally.api[api as usize] += 1;
            }
            Message::Queue { .. } => shared.queues.describe(message, context.threads.process, timeline),
            Message::Device { api, number, name, uuid } => {
                shared.queues.name_device(api, number, name, uuid, timeline)
            }
            Message::Gpu { .. }
            | Message::Present { .. }
            | Message::Profiler { .. }
            | Message::ReportedCall { .. }
            | Message::ReportedWork { .. } => {
                work::record(message, now, &mut tenant.slots, &mut self.args, context, shared)?;
            }
            Message::Hooked { api, address, path } => context.evidence.hooked(api, address, path),
            Message::Status { api, status, detail } => context.evidence.status(api, status, detail),
            Message::Args { .. } | Message::Stack { .. } => {}
        }
        Ok(())
    }
}
