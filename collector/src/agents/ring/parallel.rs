//! Writes loops of polls, and the waits at the ends of parallel regions.

use super::state::{PollLoop, Ring};
use crate::agents::context::Context;
use trace_format::{Arg, Kind, Link, LinkEnd, LinkScope, Value};
use trace_ringbuf::{CallStart, Corrupt, Ticks};
use trace_vocabulary::{ArgKey, LinkKind};

const MAX_TEAM_TRACKS: usize = 1 << 12;

impl Ring {
    /// `last` is the poll that succeeded, if one has.
    pub(super) fn write_polls(
        &mut self,
        last: Option<CallStart>,
        context: &mut Context,
    ) -> Result<(), Corrupt> {
        let Some(PollLoop { first, from, to, count }) = self.thread.polls.take() else { return Ok(()) };
        let (now, others) = (context.sink.clock.ticks(), std::mem::take(&mut self.args));
        self.args.push(Arg::new(context.keys[ArgKey::Polls as usize], Value::Unsigned(count)));
        if let Some(last) = last {
            let start = context.sink.clock.of_ticks(from.at().near(now));
            self.thread.details.describe(last, start, context, &mut self.args);
            self.thread.details.forget(last);
        }
        let written = self.write_described_call(
            CallStart::new(first.call(), from.at()),
            (to, false),
            None,
            now,
            context,
        );
        (self.args, self.last_call) = (others, last.or(self.last_call));
        written
    }

    pub(super) fn add_polls(
        &mut self,
        [first, from, last]: [CallStart; 3],
        (to, count): (Ticks, u32),
        context: &mut Context,
    ) -> Result<(), Corrupt> {
        if self.thread.polls.is_some_and(|known| known.first != first) {
            self.write_polls(None, context)?;
        }
        self.latest = context.sink.clock.of_ticks(to);
        let known = self.thread.polls.get_or_insert(PollLoop { first, from, to: self.latest, count: 0 });
        (known.to, known.count) = (self.latest, known.count.saturating_add(count.into()));
        if last.0 == 0 { Ok(()) } else { self.write_polls(Some(last), context) }
    }

    /// The wait may be another thread's.
    pub(super) fn write_team_wait(
        &mut self,
        (call, end): (CallStart, Ticks),
        (tid, id): (u32, u64),
        now: Ticks,
        context: &mut Context,
    ) -> Result<(), Corrupt> {
        let (label, api) =
            context.call_label(call.call()).ok_or(Corrupt("a call is of no known function"))?;
        let (agent, sink, tracks) = (&*self.agent, &mut context.sink, &mut self.thread.team_tracks);
        if tracks.len() > MAX_TEAM_TRACKS {
            tracks.clear();
        }
        let track = *tracks.entry(tid).or_insert_with(|| {
            let owner = agent.threads.by_inner_tid(tid, sink.clock.of_ticks(call.at().near(now)));
            agent.state().correlator.track(owner, Kind::CALL, api, sink)
        });
        let link = Link {
            kind: context.links[LinkKind::Team as usize],
            id,
            end: LinkEnd::In,
            scope: LinkScope::Process,
        };
        let (start, end) = (sink.clock.of_ticks(call.at().near(now)), sink.clock.of_ticks(end));
        sink.span(track, label, start, end, false, &[link.arg()]);
        sink.tally.api[api as usize] += 1;
        Ok(())
    }
}
