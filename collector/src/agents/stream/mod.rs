//! Turns one ring's records into events.

mod messages;
mod runs;

use super::names::{Slots, convert_args};
use super::{Context, Shared, report_losses};
use crate::procfs;
use crate::stacks::registers::Registers;
use crate::stacks::{Capture, Unstacked};
use crate::timeline::{Owner, Timeline};
use crate::windows::Token;
use trace_format::{Arg, Class, Kind, Nanos, Run, TrackId};
use trace_ringbuf::{
    Api, Arena, CallStart, Consumer, Corrupt, LossReader, Message, Record, STACK_WORDS, Site, Ticks,
};

/// Copied out and parsed at a time: few enough to stay in the cache.
const BATCH_WORDS: usize = 8192;
const MOST_WATCHED: usize = trace_ringbuf::LANES * trace_ringbuf::MAX_DEPTH;

/// The thread that has the ring, and its tracks, each made on first use.
#[derive(Default)]
struct Tenant {
    owner: Owner,
    tid: u32,
    slots: Slots,
    ranges: runs::KnownRanges,
    /// Of the last range that was begun.
    last_lane: (u16, TrackId),
    /// The open ranges that are being watched, with their tracks and depths. They begin and end the slow way.
    watched: Vec<(TrackId, usize, Token)>,
    /// By lane.
    lanes: Vec<TrackId>,
    calls: [TrackId; Api::ALL.len()],
    marks: TrackId,
    crossings: TrackId,
    /// Debug groups.
    groups: [TrackId; Api::ALL.len()],
}

fn track(place: &mut TrackId, make: impl FnOnce() -> TrackId) -> TrackId {
    if *place == TrackId::NONE {
        *place = make();
    }
    *place
}

fn capture(site: Site, stack: Vec<u64>) -> Capture {
    Capture { chain: Vec::new(), registers: Some(Box::new(Registers::of_site(site))), stack }
}

pub struct Stream {
    consumer: Consumer,
    losses: LossReader,
    /// The start of a record whose end has not been copied out yet.
    partial: Vec<u64>,
    tenant: Tenant,
    /// The arguments of the next record.
    args: Vec<Arg>,
    /// The stack of the next record.
    stack: Option<Capture>,
    /// A call that is in progress, and its stack.
    blocked: Option<(CallStart, Capture)>,
    last_call: Option<CallStart>,
    latest: Nanos,
    quarantined: bool,
}

impl Stream {
    pub fn new(consumer: Consumer) -> Self {
        Self {
            consumer,
            losses: LossReader::default(),
            partial: Vec::new(),
            tenant: Tenant::default(),
            args: Vec::new(),
            stack: None,
            blocked: None,
            last_call: None,
            latest: Nanos(0),
            quarantined: false,
        }
    }

    pub fn latest(&self) -> Nanos {
        self.latest
    }

    /// Reads at most `most` words. Returns how many were waiting.
    pub fn drain(
        &mut self,
        arena: &Arena,
        context: &mut Context,
        shared: &mut Shared,
        buffer: &mut Vec<u64>,
        most: usize,
    ) -> usize {
        if self.quarantined {
            // Each time, since the program may still be writing over it.
            self.consumer.abandon(arena);
            return 0;
        }
        let mut read = || {
            let backlog = self.consumer.backlog(arena)?;
            let mut left = backlog.min(most);
            while left > 0 {
                buffer.clone_from(&self.partial);
                self.consumer.read(arena, left.min(BATCH_WORDS), buffer)?;
                left -= left.min(BATCH_WORDS);
                let rest = self.parse(buffer, context, shared)?;
                rest.clone_into(&mut self.partial);
            }
            Ok(backlog)
        };
        match read() {
            Ok(backlog) => {
                report_losses(
                    &mut self.losses,
                    self.consumer.losses(arena),
                    self.tenant.owner,
                    context.timeline,
                    most == usize::MAX,
                );
                backlog
            }
            Err(Corrupt(reason)) => {
                self.quarantined = true;
                context.evidence.corrupt_rings.push((self.tenant.tid, reason));
                self.end_thread(context, self.latest);
                0
            }
        }
    }

    pub fn copy_blocked_stack(
        &mut self,
        arena: &Arena,
        pid: u32,
        before: Nanos,
        buffer: &mut Vec<u64>,
        timeline: &mut Timeline,
    ) {
        let innermost = || self.consumer.calls(arena).last().map(CallStart);
        let call = innermost();
        self.blocked.take_if(|(known, _)| Some(*known) != call);
        let Some((call, site)) = call
            .filter(|_| self.blocked.is_none())
            .and_then(|call| Some((call, self.consumer.site(arena, call)?)))
        else {
            return;
        };
        if timeline.clock.of_ticks(call.at().near(timeline.clock.ticks())) <= before {
            let stack = procfs::memory(pid, site.sp, STACK_WORDS, buffer);
            self.blocked =
                (!stack.is_empty() && innermost() == Some(call)).then(|| (call, capture(site, stack)));
        }
    }

    /// Ends whatever the thread was in the middle of.
    pub fn finish(&mut self, arena: &Arena, context: &mut Context, end: Nanos) {
        let now = context.timeline.clock.ticks();
        for start in self.consumer.calls(arena).map(CallStart) {
            // A thread can die between writing a call and clearing its slot.
            if !self.quarantined && self.last_call != Some(start) {
                self.stack = self.blocked.take_if(|(call, _)| *call == start).map(|(_, stack)| stack);
                let _ = self.call(start, end, true, now, context);
            }
        }
        self.end_thread(context, end);
    }

    /// Writes the calls in progress as open at `at`, and goes on following them.
    pub fn glimpse(&mut self, arena: &Arena, at: Nanos, context: &mut Context) {
        let (now, last_call) = (context.timeline.clock.ticks(), self.last_call);
        for start in self.consumer.calls(arena).map(CallStart) {
            if !self.quarantined && context.timeline.clock.of_ticks(start.at().near(now)) <= at {
                self.stack = self.blocked.clone().filter(|(call, _)| *call == start).map(|(_, stack)| stack);
                let _ = self.call(start, at, true, now, context);
            }
        }
        (self.stack, self.last_call) = (None, last_call);
    }

    fn end_thread(&mut self, context: &mut Context, at: Nanos) {
        self.tenant.watched.iter().for_each(|&(.., token)| context.timeline.watch.end(token, at));
        for &lane in self.tenant.lanes.iter().filter(|&&lane| lane != TrackId::NONE) {
            context.timeline.writer.cut(lane, at);
        }
        self.tenant = Tenant { owner: self.tenant.owner, ..Tenant::default() };
    }

    /// Handles every whole record, and returns the words left over.
    fn parse<'w>(
        &mut self,
        mut words: &'w [u64],
        context: &mut Context,
        shared: &mut Shared,
    ) -> Result<&'w [u64], Corrupt> {
        let now = context.timeline.clock.ticks();
        loop {
            if self.args.is_empty() && self.stack.is_none() {
                self.take_runs(&mut words, now, context.timeline);
            }
            // Something in the next run is out of the ordinary.
            let after_run = words.len().saturating_sub(Run::STEPS);
            loop {
                let Some(record) = Record::read(&mut words)? else { return Ok(words) };
                self.handle(record, now, context, shared)?;
                if words.len() <= after_run {
                    break;
                }
            }
        }
    }

    fn handle(
        &mut self,
        record: Record,
        now: Ticks,
        context: &mut Context,
        shared: &mut Shared,
    ) -> Result<(), Corrupt> {
        let (timeline, tenant) = (&mut *context.timeline, &mut self.tenant);
        if let Record::Begin { at, .. }
        | Record::End { at, .. }
        | Record::Mark { at, .. }
        | Record::ThreadEnd { at }
        | Record::Call { end: at, .. } = record
        {
            self.latest = timeline.clock.of_ticks(at.near(now));
        }
        match record {
            Record::Begin { slot, .. } => {
                let name = tenant.slots.get(slot)?;
                tenant.lanes.resize(tenant.lanes.len().max(name.lane + 1), TrackId::NONE);
                let make = || timeline.add_track(tenant.owner, Kind::RANGE, Api::Nvtx.name(), &name.domain);
                let place =
                    (track(&mut tenant.lanes[name.lane], make), name.label(Class::PUSH_POP, timeline));

                tenant.last_lane = (name.lane as u16, place.0);
                timeline.writer.begin(place.0, place.1, self.latest, &self.args);
                match timeline.watch.begin(name.watched, self.latest) {
                    Some(_) if tenant.watched.len() >= MOST_WATCHED => {
                        return Err(Corrupt("too many ranges are open"));
                    }
                    Some(token) => tenant.watched.push((place.0, timeline.writer.depth(place.0), token)),
                    None => tenant.ranges.learn(slot, name.lane as u16, place.1),
                }
                timeline.tally.api[Api::Nvtx as usize] += 1;
            }
            Record::End { lane, .. } => {
                let track = tenant.lanes.get(usize::from(lane));
                if let Some(place) = tenant
                    .watched
                    .iter()
                    .rposition(|(its, depth, _)| Some(its) == track && *depth == timeline.writer.depth(*its))
                {
                    timeline.watch.end(tenant.watched.remove(place).2, self.latest);
                }
                if !track.is_some_and(|&track| timeline.writer.end(track, self.latest, &self.args)) {
                    return Err(Corrupt("a record ends a range that never began"));
                }
            }
            Record::Mark { slot, .. } => {
                let label = tenant.slots.get(slot)?.label(Class::PLAIN, timeline);
                let track = track(&mut tenant.marks, || {
                    timeline.add_track(tenant.owner, Kind::MARK, Api::Nvtx.name(), "")
                });
                timeline.writer.instant(track, label, self.latest, &self.args);
                timeline.tally.api[Api::Nvtx as usize] += 1;
            }
            Record::Call { start, open, .. } => self.call(start, self.latest, open, now, context)?,
            Record::ThreadEnd { .. } => {
                context.threads.left_ring(tenant.tid, self.latest);
                self.end_thread(context, self.latest);
            }
            Record::Message(packed) => match packed.unpack()? {
                Message::Args { args } => {
                    self.args.clear();
                    return convert_args(args, timeline, &mut self.args);
                }
                Message::Stack { pc, sp, fp, words } => {
                    self.stack = Some(capture(Site { pc, sp, fp }, words.into()));
                    return Ok(());
                }
                message => self.handle_message(message, now, context, shared)?,
            },
        }
        self.args.clear();
        Ok(())
    }

    fn call(
        &mut self,
        call: CallStart,
        end: Nanos,
        open: bool,
        now: Ticks,
        Context { timeline, blocked, .. }: &mut Context,
    ) -> Result<(), Corrupt> {
        let (label, api) =
            timeline.call_label(call.call()).ok_or(Corrupt("a call is of no known function"))?;
        let Tenant { owner, calls, .. } = &mut self.tenant;
        let track =
            track(&mut calls[api as usize], || timeline.add_track(*owner, Kind::CALL, api.name(), ""));
        let start = timeline.clock.of_ticks(call.at().near(now));
        match self.stack.take() {
            Some(stack) => blocked.push((Unstacked { track, label, start, end: Some(end), open }, stack)),
            None => timeline.writer.span(track, label, start, end, open, &self.args),
        }
        timeline.tally.api[api as usize] += 1;
        self.last_call = Some(call);
        Ok(())
    }
}
