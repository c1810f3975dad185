//! Ranges and marks.

use super::event::{Attributes, Domain, Given, Prepared};
use super::registry;
use crate::names::Names;
use crate::thread::{self, Ring, Scratch, Thread};
use crate::{link, settings};
use std::ffi::{c_char, c_int};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use trace_ringbuf::{Args, AsyncRangeCells, Detail, LANES, MAX_DEPTH, Message, Record, Ticks};
use trace_vocabulary::{Api, LossCause};

/// What NVTX returns for a depth when no tool keeps track.
const UNTRACKED: c_int = -2;
const NOTHING_OPEN: c_int = -1;
/// The id of a start/end range that was dropped, so that its end is too.
const DROPPED: u64 = u64::MAX;
/// How many serial numbers a thread takes at a time.
const SERIALS: u64 = 1024;

#[derive(Clone, Copy)]
#[repr(align(16))]
struct Lane {
    depth: u32,
    /// The depth of the innermost range that was dropped or not wanted, or 0. All above it were recorded.
    floor: u32,
    /// How many ranges that are not wanted are open inside all those.
    skipped: u32,
}

impl Lane {
    /// Gives the range's depth.
    #[inline(always)]
    fn skip(&mut self) -> c_int {
        self.skipped = self.skipped.wrapping_add(1);
        self.depth.wrapping_add(self.skipped).wrapping_sub(1) as c_int
    }
}

/// A thread's open ranges.
#[repr(C)]
pub struct Ranges {
    lanes: [Lane; LANES],
    serial: u64,
    /// Where to look for a free crossing cell.
    cell_hint: usize,
    /// By lane, a bit for each depth whose range was dropped.
    dropped: [[u64; MAX_DEPTH / 64]; LANES],
}

impl Ranges {
    /// Counts the skipped ranges as dropped, so that another can be recorded inside them.
    fn settle(&mut self, lane: usize) -> Lane {
        (0..std::mem::take(&mut self.lanes[lane].skipped)).for_each(|_| self.push_dropped(lane));
        self.lanes[lane]
    }

    fn push_dropped(&mut self, lane: usize) {
        let Lane { depth, floor, .. } = &mut self.lanes[lane];
        if let Some(bits) = self.dropped[lane].get_mut(*depth as usize / 64) {
            *bits |= 1 << (*depth % 64);
        }
        *depth = depth.saturating_add(1);
        *floor = *depth;
    }

    fn pop_dropped(&mut self, lane: usize) {
        let (Lane { depth, floor, .. }, dropped) = (&mut self.lanes[lane], &mut self.dropped[lane]);
        *depth -= 1;
        if let Some(bits) = dropped.get_mut(*depth as usize / 64) {
            *bits &= !(1 << (*depth % 64));
        }
        let highest = dropped.iter().take(*depth as usize / 64 + 1).rposition(|&bits| bits != 0);
        let within_limit = highest.map_or(0, |word| 64 * word as u32 + dropped[word].ilog2() + 1);
        *floor = if *depth > MAX_DEPTH as u32 { *depth } else { within_limit };
    }
}

/// The hot path. `None` when it needs more than a look-up, a clock read and the stores.
///
/// # Safety
/// The message must be valid for its type.
#[inline(always)]
unsafe fn try_push(domain: Domain, attributes: Attributes) -> Option<c_int> {
    let mut thread = thread::fast()?;
    let Thread { ring, ranges, names, .. } = &mut *thread;
    let lane = &mut ranges.lanes[domain.lane()];
    if ring.gate.skips(Detail::Ranges) {
        // The trigger's name is never remembered, so any that is can be skipped.
        // SAFETY: the caller vouches for the message.
        let is_other = ring.session.trigger == 0 || unsafe { attributes.recall(domain, names) }.is_some();
        return is_other.then(|| lane.skip());
    }
    // SAFETY: as above.
    let slot = unsafe { attributes.recall(domain, names) }.filter(|_| lane.skipped == 0)?;
    let depth = lane.depth;
    (depth < MAX_DEPTH as u32 && ring.producer.try_put([Record::begin(slot, Ticks::counter().into())])).then(
        || {
            ring.producer.open();
            lane.depth = depth + 1;
            depth as c_int
        },
    )
}

#[inline(always)]
fn is_wanted(ring: &Ring, domain: Domain) -> bool {
    !ring.gate.skips(Detail::Ranges) && !registry::is_left_out(domain)
}

/// Keeps only the depth of a range that is not wanted. `None` when it is, or might be the trigger.
///
/// # Safety
/// As for `try_push`.
#[inline(always)]
unsafe fn try_skip(domain: Domain, attributes: &Attributes) -> Option<c_int> {
    let mut thread = thread::fast().filter(|thread| !is_wanted(&thread.ring, domain))?;
    if thread.ring.session.trigger != 0 {
        // SAFETY: the caller vouches for the message.
        unsafe { attributes.recall(domain, &thread.names) }?;
    }
    Some(thread.ranges.lanes[domain.lane()].skip())
}

/// `Ok(None)` when the event is not wanted.
fn admit<'s>(
    given: &Given,
    ring: &mut Ring,
    names: &mut Names,
    scratch: &'s mut Scratch,
) -> Result<Option<Prepared<'s>>, LossCause> {
    let is_wanted = is_wanted(ring, given.domain);
    if !is_wanted {
        super::announce(ring);
    }
    if !is_wanted && ring.session.trigger == 0 {
        return Ok(None);
    }
    match given.prepare(ring, names, scratch) {
        None if is_wanted => Err(LossCause::RingFull),
        prepared => Ok(prepared.filter(|prepared| is_wanted || prepared.is_trigger)),
    }
}

/// # Safety
/// `text` must be null or a C string.
#[inline(always)]
pub unsafe fn push_text(text: *const c_char) -> c_int {
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn slowly(text: *const c_char) -> c_int {
        // SAFETY: as for `push_text`.
        push(unsafe { Given::attributes(Domain::DEFAULT, &Attributes::narrow(text)) })
    }
    #[inline(never)]
    unsafe extern "C" fn otherwise(text: *const c_char) -> c_int {
        // SAFETY: as for `push_text`.
        unsafe { try_skip(Domain::DEFAULT, &Attributes::narrow(text)).unwrap_or_else(|| slowly(text)) }
    }
    // SAFETY: the caller vouches for the string.
    unsafe { try_push(Domain::DEFAULT, Attributes::narrow(text)).unwrap_or_else(|| otherwise(text)) }
}

/// # Safety
/// As for [`Given::attributes`].
#[inline(always)]
pub unsafe fn push_attributes(domain: Domain, attributes: *const Attributes) -> c_int {
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn slowly(domain: Domain, attributes: *const Attributes) -> c_int {
        // SAFETY: as for `push_attributes`.
        push(unsafe { Given::attributes(domain, attributes) })
    }
    #[inline(never)]
    unsafe extern "C" fn otherwise(domain: Domain, attributes: &Attributes) -> c_int {
        // SAFETY: as for `push_attributes`.
        unsafe { try_skip(domain, attributes).unwrap_or_else(|| slowly(domain, attributes)) }
    }
    /// Apart, so that comparing text does not take registers from the path of a registered name.
    #[inline(never)]
    unsafe extern "C" fn by_text(domain: Domain, attributes: &Attributes) -> c_int {
        // SAFETY: as for `push_attributes`.
        unsafe { try_push(domain, *attributes).unwrap_or_else(|| otherwise(domain, attributes)) }
    }
    // SAFETY: the caller vouches for the attributes.
    unsafe {
        match attributes.as_ref() {
            Some(given) if given.is_registered() => {
                try_push(domain, *given).unwrap_or_else(|| otherwise(domain, given))
            }
            Some(given) => by_text(domain, given),
            None => slowly(domain, attributes),
        }
    }
}

pub fn push(given: Given) -> c_int {
    let Some(mut thread) = thread::for_event(Api::Nvtx) else { return UNTRACKED };
    let Thread { ring, ranges, names, scratch, .. } = &mut *thread;
    let lane = given.domain.lane();
    let depth = ranges.settle(lane).depth;
    let written = admit(&given, ring, names, scratch).and_then(|prepared| {
        let Some(Prepared { slot, args, is_trigger }) = prepared else { return Ok(false) };
        if depth >= MAX_DEPTH as u32 {
            return Err(LossCause::Limit);
        }
        // The clock is read once there is room, so that time spent waiting for it is outside the range.
        if !ring.send_with(args, 1, |put| put(Record::begin(slot, settings::now().into()))) {
            return Err(LossCause::RingFull);
        }
        ring.producer.open();
        is_trigger.then(|| ring.gate.fire());
        Ok(true)
    });
    match written.inspect_err(|&cause| ring.count(cause, Api::Nvtx, settings::now())) {
        Ok(true) => ranges.lanes[lane].depth += 1,
        _ => ranges.push_dropped(lane),
    }
    depth as c_int
}

#[inline(always)]
pub fn pop(domain: Domain) -> c_int {
    #[cold]
    #[inline(never)]
    extern "C" fn slowly(domain: Domain) -> c_int {
        // SAFETY: an empty list of payloads is valid.
        pop_with(unsafe { Given::payloads(domain, std::ptr::null(), 0) })
    }
    if let Some(mut thread) = thread::fast() {
        let Thread { ring, ranges, .. } = &mut *thread;
        let Lane { depth, floor, skipped } = ranges.lanes[domain.lane()];
        if skipped > 0 {
            ranges.lanes[domain.lane()].skipped = skipped - 1;
            return depth.wrapping_add(skipped - 1) as c_int;
        }
        if depth > floor
            && ring.producer.try_close(Record::end(domain.lane() as u16, Ticks::counter().into()))
        {
            ranges.lanes[domain.lane()].depth = depth - 1;
            return depth as c_int - 1;
        }
    }
    slowly(domain)
}

pub fn pop_with(given: Given) -> c_int {
    // A push that could not have the thread was counted as lost, and took no depth.
    let Ok(mut thread) = thread::lock() else { return UNTRACKED };
    let (now, lane) = (settings::now(), given.domain.lane());
    let Thread { ring, ranges, scratch, .. } = &mut *thread;
    let Lane { depth, floor, .. } = ranges.settle(lane);
    if depth == 0 {
        if !ring.forked {
            ring.count(LossCause::Unmatched, Api::Nvtx, now);
        }
        return NOTHING_OPEN;
    }
    if depth == floor {
        ranges.pop_dropped(lane);
    } else {
        // Only the end itself has room reserved.
        let (args, ..) = given.arguments(ring, &mut scratch.args);
        if !args.is_empty() && !ring.send(Message::Args { args }) {
            ring.count(LossCause::Shortened, Api::Nvtx, now);
        }
        ring.producer.close(Record::end(lane as u16, now.into()));
        ranges.lanes[lane].depth -= 1;
    }
    depth as c_int - 1
}

pub fn mark(given: Given) {
    let Some(mut thread) = thread::for_event(Api::Nvtx) else { return };
    let Thread { ring, names, scratch, .. } = &mut *thread;
    if !is_wanted(ring, given.domain) {
        return;
    }
    let now = settings::now();
    let prepared = given.prepare(ring, names, scratch);
    if !prepared.is_some_and(|Prepared { slot, args, .. }| {
        ring.send_with(args, 1, |put| put(Record::mark(slot, now.into())))
    }) {
        ring.count(LossCause::RingFull, Api::Nvtx, now);
    }
}

pub fn start(given: Given) -> u64 {
    // A forked child carries on from here, so an id that it inherited matches none of its own.
    static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
    let Some(mut thread) = thread::for_event(Api::Nvtx) else { return DROPPED };
    let Thread { ring, ranges, names, scratch, .. } = &mut *thread;
    let prepared = admit(&given, ring, names, scratch)
        .inspect_err(|&cause| ring.count(cause, Api::Nvtx, settings::now()));
    let Ok(Some(Prepared { slot, args, is_trigger })) = prepared else { return DROPPED };
    if ranges.serial.is_multiple_of(SERIALS) {
        ranges.serial = NEXT_SERIAL.fetch_add(SERIALS, Relaxed);
    }
    ranges.serial += 1;
    let crossings = ring.arena.async_ranges();
    let Some(id) = crossings.open(ranges.serial, ranges.cell_hint) else {
        ring.count(LossCause::Limit, Api::Nvtx, settings::now());
        return DROPPED;
    };
    ranges.cell_hint = AsyncRangeCells::<AtomicU64>::cell_of(id) + 1;
    let start = Message::Start { id, slot, at: settings::now() };
    if ring.send_with(args, start.words(), |put| start.put(put)) {
        is_trigger.then(|| ring.gate.fire());
        return id;
    }
    crossings.free(id);
    ring.count(LossCause::RingFull, Api::Nvtx, settings::now());
    DROPPED
}

pub fn stop(id: u64, given: Option<Given>) {
    if id == DROPPED {
        return;
    }
    let (at, thread) = (settings::now(), thread::lock());
    let Some(arena) = thread.as_ref().map(|thread| thread.ring.arena).ok().or_else(link::arena) else {
        return;
    };
    let crossings = arena.async_ranges();
    if !crossings.begin_end(id) {
        if !thread.is_ok_and(|thread| thread.ring.forked) {
            link::count(LossCause::Unmatched, Api::Nvtx, 1);
        }
        return;
    }
    let written = thread.is_ok_and(|mut thread| {
        let Thread { ring, ranges, scratch, .. } = &mut *thread;
        let args = given.map_or(Args::default(), |given| given.arguments(ring, &mut scratch.args).0);
        ranges.cell_hint = AsyncRangeCells::<AtomicU64>::cell_of(id);
        let stop = Message::Stop { id, at };
        ring.send_with(args, stop.words(), |put| stop.put(put))
    });
    if written { crossings.free(id) } else { crossings.park(id, at) }
}
