//! What an API must say of a range or a mark, and whether that is to be recorded.

use super::domains::Domain;
use crate::clock;
use crate::thread::{self, Names, Ring, Scratch, Thread};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use trace_ringbuf::{Args, Detail, Message, Record};
use trace_vocabulary::{Api, LossCause};

/// A range or a mark, as a program gave it to an API.
pub trait Annotation {
    const API: Api;

    fn domain(&self) -> Domain;

    /// Finds its name's slot, sending the name if the ring has not had it, and packs its arguments. `None` when the
    /// name had to be sent and the ring was full.
    ///
    /// The hot path records any name that it finds through [`Names::remember`], and asks nothing more. So a name that
    /// [`is_trigger`], or whose domain is left out, must not be remembered.
    fn prepare<'s>(
        &self,
        ring: &mut Ring,
        names: &mut Names,
        scratch: &'s mut Scratch,
    ) -> Option<Prepared<'s>>;
}

/// An event that is ready to be written.
pub struct Prepared<'a> {
    pub slot: u16,
    pub args: Args<'a>,
    pub is_trigger: bool,
}

/// Whether a range of this name opens a capture window.
pub fn is_trigger(ring: &Ring, name: &[u8]) -> bool {
    ring.session.trigger != 0 && ring.session.trigger == trace_protocol::trigger_digest(name)
}

#[inline(always)]
pub fn is_wanted(ring: &Ring, domain: Domain) -> bool {
    !ring.gate.skips(Detail::Ranges) && !domain.is_left_out()
}

/// Tells the recorder, once, that the program uses an API.
pub fn announce(ring: &mut Ring, api: Api) {
    static TOLD: AtomicU32 = AtomicU32::new(0);
    let bit = 1 << api as u32;
    if TOLD.load(Relaxed) & bit == 0 && ring.send(Message::Hooked { api, address: 0, path: &[] }) {
        TOLD.fetch_or(bit, Relaxed);
    }
}

/// Prepares a range if it is wanted, or is the trigger. Gives `Ok(None)` for any other.
pub fn prepare_if_wanted<'s, A: Annotation>(
    range: &A,
    ring: &mut Ring,
    names: &mut Names,
    scratch: &'s mut Scratch,
) -> Result<Option<Prepared<'s>>, LossCause> {
    if is_wanted(ring, range.domain()) {
        return range.prepare(ring, names, scratch).map(Some).ok_or(LossCause::RingFull);
    }
    // No event will show that the API is in use.
    announce(ring, A::API);
    if ring.session.trigger == 0 {
        return Ok(None);
    }
    Ok(range.prepare(ring, names, scratch).filter(|prepared| prepared.is_trigger))
}

pub fn mark<A: Annotation>(mark: A) {
    let Some(mut thread) = thread::lock_for_event(A::API) else { return };
    let Thread { ring, names, scratch, .. } = &mut *thread;
    if !is_wanted(ring, mark.domain()) {
        return;
    }
    let now = clock::now();
    let is_written = match mark.prepare(ring, names, scratch) {
        Some(Prepared { slot, args, .. }) => {
            ring.send_with(args, 1, |put| put(Record::mark(slot, now.into())))
        }
        None => false,
    };
    if !is_written {
        ring.count_lost(LossCause::RingFull, A::API, now);
    }
}
