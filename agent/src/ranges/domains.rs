//! The domains of a process. A domain is a namespace for ranges, and its ranges nest apart from all others.

use crate::intern::Interned;
use crate::link;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use trace_ringbuf::{LANES, MAX_DOMAINS};
use trace_vocabulary::{Api, LossCause};

/// Named domains have the lanes from 1. After them, each API has one lane for all its domains past the limit.
const FIRST_OVERFLOW_LANE: usize = 1 + MAX_DOMAINS;
const _: () = assert!(FIRST_OVERFLOW_LANE + Api::MAX <= LANES);

/// By lane: its API's number plus 1, above the number of its name. 0 for a lane that is free.
static OWNERS: [AtomicU64; FIRST_OVERFLOW_LANE] = [const { AtomicU64::new(0) }; _];
static LEFT_OUT: [AtomicBool; LANES] = [const { AtomicBool::new(false) }; _];

/// The number of a domain's lane. An API can give it to the program as a handle, since any number is safe to use.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub struct Domain(pub usize);

impl Domain {
    /// The domain with no name. Its handle is null, and only one API can use it.
    pub const DEFAULT: Self = Self(0);

    /// The same API and name always give the same domain, in whichever of the program's libraries.
    pub fn named(api: Api, name: Interned) -> Self {
        let owner = (api as u64 + 1) << 32 | u64::from(name.0);
        for (lane, present) in OWNERS.iter().enumerate().skip(1) {
            if present.compare_exchange(0, owner, SeqCst, SeqCst).err().is_none_or(|held| held == owner) {
                return Self(lane);
            }
        }
        link::count_lost(LossCause::Shortened, api, 1);
        Self(FIRST_OVERFLOW_LANE + api as usize)
    }

    #[inline(always)]
    pub fn lane(self) -> usize {
        self.0 % LANES
    }

    pub fn name(self) -> &'static [u8] {
        OWNERS.get(self.lane()).map_or(Interned::OVERFLOW, |owner| Interned(owner.load(SeqCst) as u32)).text()
    }

    /// Says whether the user has asked for its events not to be recorded.
    pub fn set_left_out(self, is_left_out: bool) {
        LEFT_OUT[self.lane()].store(is_left_out, Relaxed);
    }

    #[inline(always)]
    pub fn is_left_out(self) -> bool {
        LEFT_OUT[self.lane()].load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_apis_never_share_a_lane_even_past_the_limit() {
        let named = |api, name: &str| Domain::named(api, Interned::new(name.as_bytes()));
        let (first, other) = (named(Api::Nvtx, "solver"), named(Api::OpenGl, "solver"));
        assert!(first == named(Api::Nvtx, "solver") && first != other && first != Domain::DEFAULT);
        assert_eq!(
            (first.name(), other.name(), Domain::DEFAULT.name()),
            (&b"solver"[..], &b"solver"[..], &b""[..])
        );
        for number in 0..MAX_DOMAINS {
            named(Api::Nvtx, &number.to_string());
        }
        let late = named(Api::Nvtx, "late");
        assert!(late == named(Api::Nvtx, "later") && late != named(Api::OpenGl, "late"));
        assert_eq!((late.name(), named(Api::Nvtx, "solver")), (Interned::OVERFLOW.text(), first));
    }
}
