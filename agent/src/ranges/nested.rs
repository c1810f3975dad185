//! Push/pop ranges, which nest on their thread.
//!
//! Each `try_` function is a hot path that calls nothing. When it gives `None`, the caller goes on to the slower
//! function of the same name. Results are depths, counted from 0.

use super::annotation::{Annotation, Prepared, is_wanted, prepare_if_wanted};
use super::domains::Domain;
use crate::clock;
use crate::thread::{self, Lane, Names, Ring, Scratch, Thread};
use trace_ringbuf::{Args, Detail, MAX_DEPTH, Message, Record, Ticks};
use trace_vocabulary::{Api, LossCause};

/// Begins a range with no arguments, if `recall` finds its name among those that the thread has used lately.
#[inline(always)]
pub fn try_push(domain: Domain, recall: impl FnOnce(&Names) -> Option<u16>) -> Option<u32> {
    let mut thread = thread::fast()?;
    let Thread { ring, lanes, names, .. } = &mut *thread;
    let lane = &mut lanes.lanes[domain.lane()];
    if ring.gate.skips(Detail::Ranges) {
        // The trigger's name is never remembered, so any name that is can be skipped.
        let cannot_be_trigger = ring.session.trigger == 0 || recall(names).is_some();
        return cannot_be_trigger.then(|| lane.skip());
    }
    let slot = recall(names).filter(|_| lane.skipped == 0)?;
    let depth = lane.depth;
    if depth >= MAX_DEPTH as u32 || !ring.producer.try_put([Record::begin(slot, Ticks::counter().into())]) {
        return None;
    }
    ring.producer.open();
    lane.depth = depth + 1;
    Some(depth)
}

/// Keeps only the depth of a range that is not wanted. `None` when it is wanted, or might be the trigger.
#[inline(always)]
pub fn try_skip(domain: Domain, recall: impl FnOnce(&Names) -> Option<u16>) -> Option<u32> {
    let mut thread = thread::fast().filter(|thread| !is_wanted(&thread.ring, domain))?;
    if thread.ring.session.trigger != 0 {
        recall(&thread.names)?;
    }
    Some(thread.lanes.lanes[domain.lane()].skip())
}

/// Opens a range that will not be recorded, so that its pop does not end another.
pub fn skip(domain: Domain) {
    if let Ok(mut thread) = thread::lock() {
        thread.lanes.lanes[domain.lane()].skip();
    }
}

/// `None` when the thread has no state in which to keep the depth. The range is then counted as lost.
pub fn push<A: Annotation>(range: A) -> Option<u32> {
    let mut thread = thread::lock_for_event(A::API)?;
    let Thread { ring, lanes, names, scratch, .. } = &mut *thread;
    let lane = range.domain().lane();
    let depth = lanes.mark_skipped(lane).depth;
    match write_begin(&range, depth, ring, names, scratch) {
        Ok(true) => lanes.lanes[lane].depth += 1,
        Ok(false) => lanes.push_unrecorded(lane),
        Err(cause) => {
            ring.count_lost(cause, A::API, clock::now());
            lanes.push_unrecorded(lane);
        }
    }
    Some(depth)
}

/// `Ok(false)` when the range is not wanted.
fn write_begin(
    range: &impl Annotation,
    depth: u32,
    ring: &mut Ring,
    names: &mut Names,
    scratch: &mut Scratch,
) -> Result<bool, LossCause> {
    let Some(Prepared { slot, args, is_trigger }) = prepare_if_wanted(range, ring, names, scratch)? else {
        return Ok(false);
    };
    if depth >= MAX_DEPTH as u32 {
        return Err(LossCause::Limit);
    }
    // The clock is read once there is room, so that time spent waiting for room is outside the range.
    if !ring.send_with(args, 1, |put| put(Record::begin(slot, clock::now().into()))) {
        return Err(LossCause::RingFull);
    }
    ring.producer.open();
    if is_trigger {
        ring.fire_trigger();
    }
    Ok(true)
}

#[inline(always)]
pub fn try_pop(domain: Domain) -> Option<u32> {
    let mut thread = thread::fast()?;
    let Thread { ring, lanes, .. } = &mut *thread;
    let lane = &mut lanes.lanes[domain.lane()];
    let Lane { depth, floor, skipped } = *lane;
    if skipped > 0 {
        lane.skipped = skipped - 1;
        return Some(depth.wrapping_add(skipped - 1));
    }
    if depth > floor && ring.producer.try_close(Record::end(domain.lane() as u16, Ticks::counter().into())) {
        lane.depth = depth - 1;
        return Some(depth - 1);
    }
    None
}

/// The result is -1 when no range was open. As with [`push`], `None` means that the thread has no state.
pub fn pop(api: Api, domain: Domain) -> Option<i32> {
    pop_with(api, domain, |_, _, _| Args::default())
}

/// As [`pop`], with the arguments that `pack` puts in a buffer.
pub fn pop_with(
    api: Api,
    domain: Domain,
    pack: impl for<'s> FnOnce(&mut Ring, &mut Names, &'s mut [u64]) -> Args<'s>,
) -> Option<i32> {
    // A push that could not have the thread was counted as lost, and took no depth.
    let mut thread = thread::lock().ok()?;
    let (now, lane) = (clock::now(), domain.lane());
    let Thread { ring, lanes, names, scratch, .. } = &mut *thread;
    let Lane { depth, floor, .. } = lanes.mark_skipped(lane);
    if depth == 0 {
        if !ring.forked {
            ring.count_lost(LossCause::Unmatched, api, now);
        }
    } else if depth == floor {
        lanes.pop_unrecorded(lane);
    } else {
        // The end itself has room reserved, but its arguments do not.
        let args = pack(ring, names, &mut scratch.args);
        if !args.is_empty() && !ring.send(Message::Args { args }) {
            ring.count_lost(LossCause::Shortened, api, now);
        }
        ring.producer.close(Record::end(lane as u16, now.into()));
        lanes.lanes[lane].depth -= 1;
    }
    Some(depth as i32 - 1)
}
