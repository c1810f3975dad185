//! Names that a program registers: strings, domains, categories and threads.

use super::generated::{
    NVTX_RESOURCE_TYPE_GENERIC_THREAD_NATIVE, NVTX_RESOURCE_TYPE_GENERIC_THREAD_POSIX,
    nvtxResourceAttributes_t,
};
use super::message::Message;
use crate::intern::{Interned, Registry};
use crate::ranges::Domain;
use crate::{link, session, sys, thread};
use trace_ringbuf::{MAX_KNOWN_TEXT, MAX_NAME};
use trace_vocabulary::{Api, LossCause};

const MAX_CATEGORY_NAME: usize = 256;

static CATEGORIES: Registry<Interned> = Registry::new();

/// It may be longer than a name, since payloads refer to such strings too.
///
/// # Safety
/// As for [`Message::text`].
pub unsafe fn register_string(text: Message) -> Interned {
    // SAFETY: the caller vouches for the text.
    unsafe { string(text, MAX_KNOWN_TEXT) }
}

/// # Safety
/// As for [`Message::text`].
unsafe fn string(text: Message, limit: usize) -> Interned {
    let _errno = sys::SavedErrno::new();
    let mut scratch = vec![0; if matches!(text, Message::Wide(_)) { limit } else { 0 }];
    // SAFETY: the caller vouches for the text.
    let string = Interned::new(unsafe { text.text_up_to(limit, &mut scratch) });
    // A wide string that was cut stops up to three bytes short of the limit.
    if string == Interned::OVERFLOW || string.text().len() + 4 > limit {
        link::count_lost(LossCause::Shortened, Api::Nvtx, 1);
    }
    string
}

/// # Safety
/// As for [`Message::text`].
pub unsafe fn domain(name: Message) -> Domain {
    // SAFETY: the caller vouches for the name.
    let domain = Domain::named(Api::Nvtx, unsafe { string(name, MAX_NAME) });
    apply_filter(domain);
    domain
}

/// Leaves a domain out if the user's filter does. There, the default domain is called `default`.
pub fn apply_filter(domain: Domain) {
    let name = if domain == Domain::DEFAULT { b"default" } else { domain.name() };
    domain.set_left_out(session::get().is_some_and(|session| !session.domains.admits(name)));
}

fn category_key(domain: Domain, category: u32) -> u128 {
    (domain.lane() as u128) << 32 | u128::from(category)
}

/// # Safety
/// As for [`Message::text`].
pub unsafe fn name_category(domain: Domain, category: u32, name: Message) {
    let _errno = sys::SavedErrno::new();
    // SAFETY: the caller vouches for the name.
    let (key, name) = (category_key(domain, category), unsafe { string(name, MAX_NAME) });
    if CATEGORIES.get(key) != Some(&name) {
        CATEGORIES.insert(key, name);
        if let Ok(mut thread) = thread::lock() {
            thread.names.forget();
        }
    }
}

pub fn category_name(domain: Domain, category: u32) -> Option<&'static [u8]> {
    let name = CATEGORIES.get(category_key(domain, category))?.text();
    Some(&name[..name.len().min(MAX_CATEGORY_NAME)])
}

/// # Safety
/// As for [`Message::text`].
pub unsafe fn name_thread(tid: u32, name: Message) {
    if let Ok(mut thread) = thread::lock() {
        let thread::Thread { ring, scratch, .. } = &mut *thread;
        // Programs often pass the low half of `pthread_self()`, which is no thread id.
        let tid = if tid == sys::pthread_self() as u32 { ring.tid } else { tid };
        // SAFETY: the caller vouches for the name.
        ring.send(trace_ringbuf::Message::ThreadName { tid, name: unsafe { name.text(&mut scratch.text) } });
    }
}

/// Of all resources, only threads are on the timeline.
///
/// # Safety
/// `resource` must be null or valid, with its message.
pub unsafe fn name_resource(resource: *const nvtxResourceAttributes_t) {
    // SAFETY: the caller vouches for the resource. Every member of each union is one word.
    unsafe {
        let Some(resource) = resource.as_ref() else { return };
        let id = resource.identifier.ullValue;
        let is_known_thread = match resource.identifierType as u32 {
            NVTX_RESOURCE_TYPE_GENERIC_THREAD_NATIVE => true,
            NVTX_RESOURCE_TYPE_GENERIC_THREAD_POSIX => id == sys::pthread_self() as u64,
            _ => false,
        };
        if is_known_thread {
            name_thread(
                id as u32,
                Message::new(resource.messageType as u32, resource.message.ascii as usize),
            );
        }
    }
}
