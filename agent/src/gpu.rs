//! What every GPU API does alike: tie work to its launch, and report it or count it as lost.

use crate::thread::{self, NameDetails, Thread};
use crate::{clock, link};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use trace_ringbuf::{ArgWriter, Args, CallStart, Message, Status, Ticks, Value, Work};
use trace_vocabulary::{Api, ArgKey, LossCause};

/// The call that launched some work.
#[derive(Clone, Copy)]
pub struct Launch {
    pub api: Api,
    pub correlation: u64,
    pub call: CallStart,
    pub returned: Ticks,
    pub tid: u32,
}

/// Sets the names of GPU work apart from ranges of the same text.
pub const NAME_VARIANT: [u64; 2] = [u64::MAX; 2];

/// Nanoseconds on a device's clock.
#[derive(Clone, Copy)]
pub struct Times {
    /// A moment no earlier than the start of the launch.
    pub queued: u64,
    pub start: u64,
    pub end: u64,
}

/// Work that has finished.
pub struct Finished<'a> {
    /// A [`Message::Queue`].
    pub queue: Message<'a>,
    pub work: Work,
    pub name: &'a [u8],
    pub times: Times,
    /// A moment by which it is known to have finished.
    pub seen: Ticks,
    /// From [`Launch::args`].
    pub args: Args<'a>,
}

impl Launch {
    /// A call of this thread's that has just returned.
    pub fn new(api: Api, call: CallStart, returned: Ticks) -> Option<Self> {
        static LAUNCHES: AtomicU64 = AtomicU64::new(1);
        let correlation = api.correlation(LAUNCHES.fetch_add(1, Relaxed));
        Some(Self { api, correlation, call, returned, tid: thread::lock().ok()?.ring.tid })
    }

    /// Starts the arguments of the call, or of its work.
    pub fn args<'a>(&self, buffer: &'a mut [u64]) -> ArgWriter<'a> {
        let mut writer = ArgWriter::new(buffer);
        writer.put(ArgKey::Correlation, Value::Unsigned(self.correlation));
        writer
    }

    /// Reports work, or counts it as lost.
    pub fn report(&self, finished: Finished) {
        let Finished { queue: description, work, name, times: Times { queued, start, end }, seen, args } =
            finished;
        let Self { api, call: launch, returned: launched, tid, .. } = *self;
        let (Some(mut thread), Message::Queue { id: queue, .. }) = (thread::lock_for_event(api), description)
        else {
            return;
        };
        let Thread { ring, names, .. } = &mut *thread;
        let sent = names.introduce_queue(ring, description)
            && names.slot(ring, name, NAME_VARIANT, NameDetails::plain(api)).is_some_and(|slot| {
                ring.send(Message::Gpu {
                    api,
                    queue,
                    work,
                    slot,
                    queued,
                    start,
                    end,
                    seen,
                    launch,
                    launched,
                    tid,
                    args,
                })
            });
        if !sent {
            ring.count_lost(LossCause::RingFull, api, clock::now());
        }
    }
}

/// Tells the recorder whether a search for a driver or device found one, the first time that each happens.
pub fn report_search(api: Api, found: bool, failure: std::fmt::Arguments) {
    static TOLD: AtomicU64 = AtomicU64::new(0);
    let bit = 1 << (2 * api as u32 + u32::from(found));
    if TOLD.fetch_or(bit, Relaxed) & bit == 0 {
        if found {
            thread::report_status(api, Status::InitSucceeded, format_args!("found a device"));
        } else {
            thread::report_status(api, Status::InitFailed, failure);
        }
    }
}

/// Notes work that has been launched or a debug group that has begun, or with a negative `count`, that it has
/// been reported or counted. Whatever is in flight when the process dies is counted as lost by the collector.
pub fn add_in_flight(api: Api, count: i64) {
    if let Some(arena) = link::arena() {
        arena.add_in_flight(api, count);
    }
}

/// Restores the upper bits of a `reading` from a clock that wraps, and has only the bits of `mask`. `near` is a whole
/// reading from less than half a wrap before or after it.
pub fn add_wraps(reading: u64, mask: u64, near: u64) -> u64 {
    let ahead = reading.wrapping_sub(near) & mask;
    near.wrapping_add(if ahead > mask / 2 { ahead | !mask } else { ahead })
}

/// Ends a frame now.
pub fn present(api: Api, surface: u64, began: Ticks) {
    let at = clock::now();
    if let Some(mut thread) = thread::lock_for_event(api)
        && !thread.ring.send(Message::Present { api, surface, began, at })
    {
        thread.ring.count_lost(LossCause::RingFull, api, at);
    }
}

/// Records the CPU's side of a debug group, which ends now.
pub fn host_range(api: Api, name: &[u8], start: Ticks) {
    let (end, Some(mut thread)) = (clock::now(), thread::lock_for_event(api)) else { return };
    let Thread { ring, names, .. } = &mut *thread;
    if !names
        .slot(ring, name, NAME_VARIANT, NameDetails::plain(api))
        .is_some_and(|slot| ring.send(Message::Range { api, slot, start, end }))
    {
        ring.count_lost(LossCause::RingFull, api, end);
    }
}

#[cfg(test)]
mod tests {
    use super::add_wraps;

    #[test]
    fn a_reading_gets_the_wraps_of_the_nearest_whole_one() {
        assert_eq!(add_wraps(0x05, 0xff, 0x3f0), 0x405);
        assert_eq!(add_wraps(0xf0, 0xff, 0x405), 0x3f0);
        assert_eq!(add_wraps(0x20, 0xff, 0x410), 0x420);
        assert_eq!(add_wraps(7, u64::MAX, 1 << 40), 7);
    }
}
