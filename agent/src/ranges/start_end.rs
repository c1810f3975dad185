//! Start/end ranges, which may overlap and may end on another thread.

use super::annotation::{Annotation, Prepared, prepare_if_wanted};
use crate::thread::{self, Names, Ring, Thread};
use crate::{clock, link};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use trace_ringbuf::{Args, AsyncRangeCells, Message};
use trace_vocabulary::{Api, LossCause};

/// The id of a range that was not recorded, so that its end is not either.
const UNRECORDED: u64 = u64::MAX;
/// How many serial numbers a thread takes at a time.
const SERIALS: u64 = 1024;

/// Gives the id with which to [`stop`] it, which is never 0.
pub fn start<A: Annotation>(range: A) -> u64 {
    let Some(mut thread) = thread::lock_for_event(A::API) else { return UNRECORDED };
    write_start(&range, &mut thread).unwrap_or_else(|cause| {
        thread.ring.count_lost(cause, A::API, clock::now());
        UNRECORDED
    })
}

fn write_start(range: &impl Annotation, thread: &mut Thread) -> Result<u64, LossCause> {
    // A forked child carries on from its parent's count, so an id that it inherited matches none of its own.
    static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
    let Thread { ring, lanes, names, scratch, .. } = thread;
    let Some(Prepared { slot, args, is_trigger }) = prepare_if_wanted(range, ring, names, scratch)? else {
        return Ok(UNRECORDED);
    };
    if lanes.serial.is_multiple_of(SERIALS) {
        lanes.serial = NEXT_SERIAL.fetch_add(SERIALS, Relaxed);
    }
    lanes.serial += 1;
    let cells = ring.arena.async_ranges();
    let id = cells.open(lanes.serial, lanes.cell_hint).ok_or(LossCause::Limit)?;
    lanes.cell_hint = AsyncRangeCells::<AtomicU64>::cell_of(id) + 1;
    let start = Message::Start { id, slot, at: clock::now() };
    if !ring.send_with(args, start.words(), |put| start.put(put)) {
        cells.free(id);
        return Err(LossCause::RingFull);
    }
    if is_trigger {
        ring.fire_trigger();
    }
    Ok(id)
}

/// Ends a range, with the arguments that `pack` puts in a buffer. An id that is not open is counted as unmatched.
pub fn stop(api: Api, id: u64, pack: impl for<'s> FnOnce(&mut Ring, &mut Names, &'s mut [u64]) -> Args<'s>) {
    if id == UNRECORDED {
        return;
    }
    let (at, thread) = (clock::now(), thread::lock());
    let Some(arena) = thread.as_ref().map(|thread| thread.ring.arena).ok().or_else(link::arena) else {
        return;
    };
    let cells = arena.async_ranges();
    if !cells.begin_end(id) {
        if !thread.is_ok_and(|thread| thread.ring.forked) {
            link::count_lost(LossCause::Unmatched, api, 1);
        }
        return;
    }
    let is_written = thread.is_ok_and(|mut thread| {
        let Thread { ring, lanes, names, scratch, .. } = &mut *thread;
        let args = pack(ring, names, &mut scratch.args);
        lanes.cell_hint = AsyncRangeCells::<AtomicU64>::cell_of(id);
        let stop = Message::Stop { id, at };
        ring.send_with(args, stop.words(), |put| stop.put(put))
    });
    if is_written { cells.free(id) } else { cells.park(id, at) }
}
