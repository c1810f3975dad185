//! Turns one ring's records into events.

mod calls;
mod counters;
mod details;
mod known_ranges;
mod messages;
mod parallel;
mod python;
mod runs;
mod state;

pub use state::Ring;

use super::agent::report_losses;
use super::context::Context;
use super::names::convert_args;
use crate::output::Owner;
use calls::CallStack;
use state::track;
use std::sync::atomic::Ordering::Relaxed;
use trace_format::{Class, Kind, Nanos, Run, TrackId};
use trace_ringbuf::{Corrupt, Message, Record, Site, Stamp, Ticks};
use trace_vocabulary::LossCause;

/// Copied out and parsed at a time: few enough to stay in the cache.
const BATCH_WORDS: usize = 8192;
const MAX_WATCHED: usize = trace_ringbuf::LANES * trace_ringbuf::MAX_DEPTH;

impl Ring {
    /// Sees how much is waiting. It is done once a round, since each look slows the thread that writes.
    pub fn measure_backlog(&mut self, context: &mut Context, is_last: bool) {
        let arena = self.agent.memory.arena();
        if self.is_quarantined {
            // This is repeated in every round, since the program may still be writing over the ring.
            return self.consumer.abandon(&arena);
        }
        match self.consumer.backlog(&arena) {
            Ok(backlog) => self.backlog = backlog,
            Err(corrupt) => return self.quarantine(corrupt, context),
        }
        if self.backlog == 0 {
            self.report_losses(context, is_last);
        }
    }

    /// Reads up to `max_words` of the backlog. It copies them into `buffer` to parse them.
    pub fn drain(&mut self, max_words: usize, buffer: &mut Vec<u64>, context: &mut Context) {
        let events_before = context.sink.tally.non_blocking_api_events();
        match self.read(self.backlog.min(max_words), buffer, context) {
            Ok(()) => self.report_losses(context, false),
            Err(corrupt) => self.quarantine(corrupt, context),
        }
        self.spaces = None;
        if context.sink.tally.non_blocking_api_events() != events_before {
            self.agent.has_own_events.store(true, Relaxed);
        }
    }

    fn read(
        &mut self,
        mut words: usize,
        buffer: &mut Vec<u64>,
        context: &mut Context,
    ) -> Result<(), Corrupt> {
        while words > 0 {
            let batch = words.min(BATCH_WORDS);
            buffer.clone_from(&self.partial);
            self.consumer.read(&self.agent.memory.arena(), batch, buffer)?;
            (words, self.backlog) = (words - batch, self.backlog - batch);
            self.parse(buffer, context)?.clone_into(&mut self.partial);
            context.sink.send_frames();
        }
        Ok(())
    }

    fn report_losses(&mut self, context: &mut Context, is_last: bool) {
        let losses = self.consumer.losses(&self.agent.memory.arena());
        report_losses(&mut self.losses, losses, self.thread.owner, &mut context.sink, is_last);
    }

    fn quarantine(&mut self, Corrupt(reason): Corrupt, context: &mut Context) {
        (self.is_quarantined, self.backlog) = (true, 0);
        self.agent.state().evidence.corrupt_rings.push((self.thread.tid, reason));
        self.end_thread(self.latest, context);
    }

    /// Ends whatever the thread was in the middle of.
    pub fn finish(mut self, end: Nanos, context: &mut Context) {
        if !self.is_quarantined {
            self.report_losses(context, true);
        }
        // A thread can die between writing a call and clearing its slot. But if that call ended in the clock tick in
        // which it began, the slot is far more likely to hold the next call of the same function.
        let (last_call, latest) = (self.last_call, self.latest);
        self.write_open_calls(end, context, |call, start| Some(call) != last_call || start == latest);
        self.end_thread(end, context);
    }

    /// Writes the calls in progress as open at `at`, and goes on following them. Nested ranges need no such help.
    pub fn checkpoint_open_spans(&mut self, at: Nanos, context: &mut Context) {
        self.write_open_calls(at, context, |_, start| start <= at);
    }

    /// Handles every whole record, and returns the words left over.
    fn parse<'w>(&mut self, mut words: &'w [u64], context: &mut Context) -> Result<&'w [u64], Corrupt> {
        let now = context.sink.clock.ticks();
        loop {
            if self.args.is_empty() && self.thread.python.call.is_none() {
                self.take_runs(&mut words, now, context);
            }
            // The next run has a record that the quick path cannot take, so its records are taken one at a time.
            let after_run = words.len().saturating_sub(Run::STEPS);
            loop {
                let unread = words;
                if !self.handle_next(&mut words, now, context)? {
                    return Ok(unread);
                }
                if words.len() <= after_run {
                    break;
                }
            }
        }
    }

    /// False when `words` do not hold all of the next record, or of the call that goes with a stack.
    #[inline(always)]
    fn handle_next(
        &mut self,
        words: &mut &[u64],
        now: Ticks,
        context: &mut Context,
    ) -> Result<bool, Corrupt> {
        let Some(mut record) = Record::read(words)? else { return Ok(false) };
        let mut stack = None;
        if let Record::Message(packed) = record {
            stack = Some(match packed.unpack()? {
                Message::Stack { pc, sp, fp, words } => CallStack::Copy(Site { pc, sp, fp }, words),
                Message::KnownStack { id } => CallStack::Known(id),
                Message::Args { args } => {
                    self.args.clear();
                    return convert_args(args, &self.thread.slots, context, &mut self.args).map(|()| true);
                }
                message => {
                    self.handle_message(message, now, context)?;
                    self.args.clear();
                    return Ok(true);
                }
            });
            let Some(next) = Record::read(words)? else { return Ok(false) };
            record = next;
        }
        let mut time = |at: Stamp| {
            self.latest = context.sink.clock.of_ticks(at.near(now));
            self.latest
        };
        match (record, stack) {
            (Record::Call { start, end, open }, _) => {
                let end = time(end);
                self.write_returned_call(start, (end, open), stack, now, context)?
            }
            (Record::Begin { slot, at }, None) => {
                let at = time(at);
                self.begin_range(slot, at, context)?
            }
            (Record::End { lane, at }, None) => {
                let at = time(at);
                self.end_range(lane, at, context)?
            }
            (Record::Mark { slot, at }, None) => {
                let at = time(at);
                self.mark(slot, at, context)?
            }
            (Record::ThreadEnd { at }, None) => {
                let at = time(at);
                self.write_polls(None, context)?;
                self.agent.threads.left_ring(self.thread.tid, at);
                self.end_thread(at, context);
            }
            _ => return Err(Corrupt("a stack belongs to no call")),
        }
        self.args.clear();
        Ok(true)
    }

    pub(super) fn begin_range(
        &mut self,
        slot: u16,
        at: Nanos,
        Context { sink, .. }: &mut Context,
    ) -> Result<(), Corrupt> {
        let thread = &mut self.thread;
        let name = thread.slots.get(slot)?;
        thread.lanes.resize(thread.lanes.len().max(name.lane + 1), TrackId::NONE);
        let make = || sink.catalog.add_nested_track(thread.owner, name.api.into(), &name.domain);
        let (track, label) =
            (track(&mut thread.lanes[name.lane], make), name.label(Class::PUSH_POP, &sink.catalog));
        if track == TrackId::NONE {
            thread.lacks_tracks = true;
            sink.lose(Owner::default(), name.api.into(), LossCause::NoTrack, 1, (at, at));
            return Ok(());
        }
        thread.last_lane = Some((name.lane as u16, track, name.api));
        sink.segments.begin(track, label, at, &self.args);
        sink.tally.api[name.api as usize] += 1;
        match sink.notices.begin(name.topics, at) {
            Some(_) if thread.watched.len() >= MAX_WATCHED => {
                return Err(Corrupt("too many ranges are open"));
            }
            Some(id) => thread.watched.push((track, sink.segments.depth(track), id)),
            None => thread.ranges.learn(slot, name.lane as u16, label),
        }
        Ok(())
    }

    fn end_range(&mut self, lane: u16, at: Nanos, Context { sink, .. }: &mut Context) -> Result<(), Corrupt> {
        const NEVER_BEGAN: Corrupt = Corrupt("a record ends a range that never began");
        let (watched, &track) =
            (&mut self.thread.watched, self.thread.lanes.get(usize::from(lane)).ok_or(NEVER_BEGAN)?);
        if track == TrackId::NONE && self.thread.lacks_tracks {
            return Ok(());
        }
        let is_this_range =
            |&(its_track, depth, _): &_| its_track == track && depth == sink.segments.depth(track);
        if let Some(place) = watched.iter().rposition(is_this_range) {
            sink.notices.end(Some(watched.remove(place).2), at);
        }
        if sink.segments.end(track, at, false, &self.args) { Ok(()) } else { Err(NEVER_BEGAN) }
    }

    fn mark(&mut self, slot: u16, at: Nanos, Context { sink, .. }: &mut Context) -> Result<(), Corrupt> {
        let thread = &mut self.thread;
        let name = thread.slots.get(slot)?;
        let label = name.label(Class::PLAIN, &sink.catalog);
        let track = track(&mut thread.marks[name.api as usize], || {
            sink.catalog.add_track(thread.owner, Kind::MARK, name.api.into(), "")
        });
        sink.instant(track, label, at, &self.args);
        sink.tally.api[name.api as usize] += 1;
        Ok(())
    }
}
