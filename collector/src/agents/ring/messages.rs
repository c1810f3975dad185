//! Acts on a ring's long records.

use super::details::Detail;
use super::state::{Ring, track};
use crate::agents::async_ranges::Start;
use crate::agents::context::Context;
use crate::agents::work;
use trace_format::{Arg, Class, Kind, Link, LinkEnd, LinkScope};
use trace_protocol::python::Place;
use trace_ringbuf::{Corrupt, Message, OperatorLink, Ticks};
use trace_vocabulary::{LinkKind, LossCause};

impl Ring {
    pub(super) fn handle_message(
        &mut self,
        message: Message,
        now: Ticks,
        context: &mut Context,
    ) -> Result<(), Corrupt> {
        let (agent, thread, sink) = (&*self.agent, &mut self.thread, &mut context.sink);
        match message {
            Message::ThreadStart { tid, at } => {
                let at = sink.clock.of_ticks(at);
                self.end_thread(self.latest, context);
                (self.thread.owner, self.thread.tid) = (self.agent.threads.took_ring(tid, at), tid);
            }
            Message::ThreadName { tid, name } => {
                agent.threads.name_by_program(tid, &String::from_utf8_lossy(name))
            }
            Message::Name { api, slot, lane, domain, text, args } => {
                thread.slots.fill(api, slot, lane, [domain, text], args, context)?;
                thread.ranges.forget(slot);
            }
            Message::Start { id, slot, at } => {
                let name = thread.slots.get(slot)?;
                let api = name.api;
                let make = || sink.catalog.add_track(thread.owner, Kind::RANGE, api.into(), "start/end");
                let (track, at) =
                    (track(&mut thread.async_ranges[api as usize], make), sink.clock.of_ticks(at));
                let (label, watched) =
                    (name.label(Class::START_END, &sink.catalog), sink.notices.begin(name.topics, at));
                agent.state().async_ranges.start(
                    id,
                    Start { track, label, at, args: self.args.clone(), watched },
                    sink,
                )?;
                sink.tally.api[api as usize] += 1;
            }
            Message::Stop { id, at } => {
                agent.state().async_ranges.stop(id, sink.clock.of_ticks(at), &self.args, sink)?
            }
            Message::Range { api, slot, start, end } => {
                let label = thread.slots.get(slot)?.label(Class::PUSH_POP, &sink.catalog);
                let make = || sink.catalog.add_track(thread.owner, Kind::RANGE, api.into(), "");
                let track = track(&mut thread.groups[api as usize], make);
                let (start, end) = (sink.clock.of_ticks(start), sink.clock.of_ticks(end));
                sink.span(track, label, start, end, false, &[]);
                sink.tally.api[api as usize] += 1;
            }
            Message::Queue { .. } => {
                agent.state().queues.describe(message, agent.threads.process, &sink.catalog)
            }
            Message::Device { api, number, name, uuid } => {
                agent.state().queues.name_device(api, number, name, uuid, &sink.catalog)
            }
            Message::DeviceAttribute { api, number, key, value } => {
                agent.state().queues.set_device_attribute((api, number), key, value, &sink.catalog)
            }
            Message::Counter { api, at, domain, name, unit, values } => {
                let at = sink.clock.of_ticks(at);
                super::counters::record((api, thread.owner.process), [domain, name, unit], values, at, sink)?
            }
            Message::Text { id, text } => thread.slots.add_text(id, text, &sink.catalog)?,
            Message::Gpu { .. }
            | Message::Present { .. }
            | Message::Profiler { .. }
            | Message::ReportedCall { .. }
            | Message::ReportedWork { .. } => {
                work::record(message, now, &mut thread.slots, &mut self.args, agent, context)?;
            }
            Message::PythonPlace { slot, line, first_line, function, file } => {
                thread.python.fill(slot, Place { function, file, line, first_line }, &sink.catalog)?
            }
            Message::PythonFrames { call, kept, is_truncated, frames } => {
                thread.python.update(kept as usize, frames, is_truncated)?;
                thread.python.call = Some(call).filter(|call| call.0 != 0);
            }
            Message::PythonLaunch { correlation } => {
                let stack = thread.python.id(&sink.catalog);
                agent.state().correlator.expect_call(correlation, stack)
            }
            Message::Operator { slot, at, link, has_python_stack } => {
                let end = match link {
                    OperatorLink::None => None,
                    OperatorLink::Forward(id) => Some((id, LinkEnd::Out)),
                    OperatorLink::Backward(id) => Some((id, LinkEnd::In)),
                };
                let (kind, scope) = (context.links[LinkKind::Autograd as usize], LinkScope::Process);
                self.args.extend(end.map(|(id, end)| Link { kind, id, end, scope }.arg()));
                self.args.extend(has_python_stack.then(|| Arg::stack(thread.python.id(&sink.catalog))));
                self.latest = sink.clock.of_ticks(at);
                self.begin_range(slot, self.latest, context)?
            }
            Message::Exchange { call, exchange } => {
                if !thread.details.add(call, Detail::Exchange(exchange))
                    && let Some(api) = call.call().api()
                {
                    sink.lose(thread.owner, api.into(), LossCause::Shortened, 1, (self.latest, self.latest));
                }
            }
            Message::Posted { call, at } => _ = thread.details.add(call, Detail::Posted(at)),
            Message::Team { call, team, address } => {
                _ = thread.details.add(call, Detail::Team { id: team, address })
            }
            Message::Polls { first, from, to, count, last } => {
                self.add_polls([first, from, last], (to, count), context)?
            }
            Message::TeamWait { call, end, tid, team } => {
                self.write_team_wait((call, end), (tid, team), now, context)?
            }
            Message::Hooked { api, address, path } => agent.state().evidence.add_hooked(api, address, path),
            Message::Status { api, status, detail } => agent.state().evidence.add_status(api, status, detail),
            Message::Args { .. } | Message::Stack { .. } | Message::KnownStack { .. } => {}
        }
        Ok(())
    }
}
