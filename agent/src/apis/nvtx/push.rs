//! NVTX's push and pop, which are the agent's hottest paths.
//!
//! Each step that the common case does not need is a function of its own, so that the common case keeps its registers
//! and needs no stack frame.

use super::event::{NvtxEvent, Style};
use super::generated::{NVTX_MESSAGE_TYPE_REGISTERED, NVTX_NO_PUSH_POP_TRACKING, nvtxEventAttributes_t};
use crate::ranges::{self, Domain};
use std::ffi::{c_char, c_int};
use trace_vocabulary::Api;

pub fn push(event: NvtxEvent) -> c_int {
    ranges::push(event).map_or(NVTX_NO_PUSH_POP_TRACKING, |depth| depth as c_int)
}

/// # Safety
/// `text` must be null or a C string.
#[inline(always)]
pub unsafe fn push_text(text: *const c_char) -> c_int {
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn push_slowly(text: *const c_char) -> c_int {
        // SAFETY: as for `push_text`.
        push(unsafe { NvtxEvent::narrow(text) })
    }
    #[inline(never)]
    unsafe extern "C" fn skip_or_push(text: *const c_char) -> c_int {
        // SAFETY: as for `push_text`.
        unsafe {
            ranges::try_skip(Domain::DEFAULT, |names| Style::narrow(text).recall(Domain::DEFAULT, names))
                .map_or_else(|| push_slowly(text), |depth| depth as c_int)
        }
    }
    // SAFETY: the caller vouches for the string.
    unsafe {
        ranges::try_push(
            Domain::DEFAULT,
            #[inline(always)]
            |names| Style::narrow(text).recall(Domain::DEFAULT, names),
        )
        .map_or_else(|| skip_or_push(text), |depth| depth as c_int)
    }
}

/// # Safety
/// As for [`NvtxEvent::of_attributes`].
#[inline(always)]
pub unsafe fn push_attributes(domain: Domain, attributes: *const nvtxEventAttributes_t) -> c_int {
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn push_slowly(domain: Domain, attributes: *const nvtxEventAttributes_t) -> c_int {
        // SAFETY: as for `push_attributes`.
        push(unsafe { NvtxEvent::of_attributes(domain, attributes) })
    }
    #[inline(never)]
    unsafe extern "C" fn skip_or_push(domain: Domain, attributes: &nvtxEventAttributes_t) -> c_int {
        // SAFETY: as for `push_attributes`.
        unsafe {
            ranges::try_skip(domain, |names| Style::of(attributes).recall(domain, names))
                .map_or_else(|| push_slowly(domain, attributes), |depth| depth as c_int)
        }
    }
    #[inline(always)]
    unsafe fn push_quickly(domain: Domain, attributes: &nvtxEventAttributes_t) -> c_int {
        let style = Style::of(attributes);
        // SAFETY: as for `push_attributes`.
        unsafe {
            ranges::try_push(
                domain,
                #[inline(always)]
                |names| style.recall(domain, names),
            )
            .map_or_else(|| skip_or_push(domain, attributes), |depth| depth as c_int)
        }
    }
    /// Comparing text takes registers that a registered name does not need.
    #[inline(never)]
    unsafe extern "C" fn push_by_text(domain: Domain, attributes: &nvtxEventAttributes_t) -> c_int {
        // SAFETY: as for `push_attributes`.
        unsafe { push_quickly(domain, attributes) }
    }
    // SAFETY: the caller vouches for the attributes.
    unsafe {
        match attributes.as_ref() {
            Some(given) if given.messageType as u32 == NVTX_MESSAGE_TYPE_REGISTERED => {
                push_quickly(domain, given)
            }
            Some(given) => push_by_text(domain, given),
            None => push_slowly(domain, attributes),
        }
    }
}

#[inline(always)]
pub fn pop(domain: Domain) -> c_int {
    #[cold]
    #[inline(never)]
    extern "C" fn pop_slowly(domain: Domain) -> c_int {
        ranges::pop(Api::Nvtx, domain).unwrap_or(NVTX_NO_PUSH_POP_TRACKING)
    }
    ranges::try_pop(domain).map_or_else(|| pop_slowly(domain), |depth| depth as c_int)
}
