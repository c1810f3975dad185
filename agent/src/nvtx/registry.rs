//! Names that a program registers: strings, domains, categories and threads.

use super::event::{Domain, Name};
use crate::intern::{Interned, Registry};
use crate::{link, settings, sys, thread};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed, Ordering::SeqCst};
use trace_ringbuf::{LANES, MAX_NAME, Message};
use trace_vocabulary::{Api, LossCause};

/// By lane: the number of the domain's name, plus 1. The last lane is shared by the domains past the limit.
static DOMAINS: [AtomicU32; LANES] = [const { AtomicU32::new(0) }; LANES];
static LEFT_OUT: [AtomicBool; LANES] = [const { AtomicBool::new(false) }; LANES];
static CATEGORIES: Registry<Interned> = Registry::new();

/// # Safety
/// As for [`Name::text`].
pub unsafe fn string(name: Name) -> Interned {
    let _errno = sys::SavedErrno::new();
    let mut scratch = vec![0; if matches!(name, Name::Wide(_)) { MAX_NAME } else { 0 }];
    // SAFETY: the caller vouches for the name.
    let string = Interned::new(unsafe { name.text(&mut scratch) });
    if string == Interned::OVERFLOW {
        link::count(LossCause::Shortened, Api::Nvtx, 1);
    }
    string
}

/// The same name always gives the same domain, in whichever library.
///
/// # Safety
/// As for [`Name::text`].
pub unsafe fn domain(name: Name) -> Domain {
    // SAFETY: the caller vouches for the name.
    let tag = unsafe { string(name) }.0.saturating_add(1);
    let holds = |&lane: &usize| {
        DOMAINS[lane].compare_exchange(0, tag, SeqCst, SeqCst).err().is_none_or(|held| held == tag)
    };
    let domain = Domain((1..LANES - 1).find(holds).unwrap_or_else(|| {
        link::count(LossCause::Shortened, Api::Nvtx, 1);
        LANES - 1
    }));
    filter(domain);
    domain
}

/// Notes whether the user wants a domain. They call the default one `default`.
pub fn filter(domain: Domain) {
    let name = if domain.lane() == 0 { b"default" } else { domain_name(domain) };
    LEFT_OUT[domain.lane()]
        .store(settings::get().is_some_and(|session| !session.domains.admits(name)), Relaxed);
}

#[inline(always)]
pub fn is_left_out(domain: Domain) -> bool {
    LEFT_OUT[domain.lane()].load(Relaxed)
}

pub fn domain_name(domain: Domain) -> &'static [u8] {
    match domain.lane() {
        lane if lane == LANES - 1 => Interned::OVERFLOW.text(),
        lane => Interned(DOMAINS[lane].load(SeqCst).saturating_sub(1)).text(),
    }
}

fn category_key(domain: Domain, category: u32) -> u128 {
    (domain.lane() as u128) << 32 | u128::from(category)
}

/// # Safety
/// As for [`Name::text`].
pub unsafe fn name_category(domain: Domain, category: u32, name: Name) {
    let _errno = sys::SavedErrno::new();
    // SAFETY: the caller vouches for the name.
    let (key, name) = (category_key(domain, category), unsafe { string(name) });
    if CATEGORIES.get(key) != Some(&name) {
        CATEGORIES.insert(key, name);
        if let Ok(mut thread) = thread::lock() {
            thread.names.forget();
        }
    }
}

pub fn category(domain: Domain, category: u32) -> Option<&'static [u8]> {
    CATEGORIES
        .get(category_key(domain, category))
        .map(|name| name.text())
        .map(|name| &name[..name.len().min(256)])
}

/// # Safety
/// As for [`Name::text`].
pub unsafe fn name_thread(tid: u32, name: Name) {
    if let Ok(mut thread) = thread::lock() {
        let thread::Thread { ring, scratch, .. } = &mut *thread;
        // Programs often pass the low half of `pthread_self()`, which is no thread id.
        let tid = if tid == sys::pthread_self() as u32 { ring.tid } else { tid };
        // SAFETY: the caller vouches for the name.
        ring.send(Message::ThreadName { tid, name: unsafe { name.text(&mut scratch.text) } });
    }
}

/// `nvtxResourceAttributes_v0`.
#[repr(C)]
pub struct Resource {
    version: u16,
    size: u16,
    kind: u32,
    identifier: u64,
    message_type: i32,
    message: usize,
}

/// Of all resources, only threads are on the timeline.
///
/// # Safety
/// `resource` must be null or valid, with its message.
pub unsafe fn name_resource(resource: *const Resource) -> usize {
    const NATIVE_THREAD: u32 = 0x1_0003;
    const POSIX_THREAD: u32 = 0x1_0004;
    // SAFETY: the caller vouches for the resource.
    unsafe {
        if let Some(resource) = resource.as_ref()
            && (resource.kind == NATIVE_THREAD
                || (resource.kind == POSIX_THREAD && resource.identifier == sys::pthread_self() as u64))
        {
            name_thread(resource.identifier as u32, Name::new(resource.message_type, resource.message));
        }
    }
    0
}
