//! Counters: numbers that the program samples. A group's schema gives it a counter for each entry.

use super::generated::*;
use super::payload;
use crate::intern::{Interned, Registry};
use crate::ranges::{self, Domain};
use crate::thread::{self, Ring, Thread};
use crate::{clock, sys};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use trace_ringbuf::{ArgWriter, Args, MAX_NAME, Message, Value};
use trace_vocabulary::{Api, ArgKey, LossCause};

const MAX_UNIT: usize = 32;

struct Counter {
    name: Interned,
    unit: Interned,
    schema: u64,
}

static COUNTERS: Registry<Counter> = Registry::new();

/// An id that the program chose is unique only within its domain.
fn key(domain: Domain, id: u64) -> u128 {
    (domain.lane() as u128) << 64 | u128::from(id)
}

/// # Safety
/// `given` must be null or valid, with its strings and its chain of semantics.
pub unsafe fn register(domain: Domain, given: *const nvtxCounterAttr_t) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1 << 32);
    let _errno = sys::SavedErrno::new();
    // SAFETY: the caller vouches for all of it, and a header with this id begins that struct.
    unsafe {
        let Some(given) = given.as_ref() else { return 0 };
        let mut semantics = std::iter::successors(given.semantics.as_ref(), |header| header.next.as_ref());
        let of_counter =
            semantics.find(|header| u32::from(header.semanticId) == NVTX_SEMANTIC_ID_COUNTERS_V1);
        let unit = of_counter.map_or(std::ptr::null(), |header| {
            (*std::ptr::from_ref(header).cast::<nvtxSemanticsCounter_t>()).unit
        });
        let [name, unit] = [(given.name, MAX_NAME), (unit, MAX_UNIT)].map(|(text, limit)| {
            let text = sys::bytes_of(text);
            Interned::new(&text[..text.len().min(limit)])
        });
        let id = if given.counterId != 0 { given.counterId } else { NEXT_ID.fetch_add(1, Relaxed) };
        COUNTERS.insert(key(domain, id), Counter { name, unit, schema: given.schemaId });
        id
    }
}

/// `read` puts the sample's values among the arguments.
fn sample_with(domain: Domain, id: u64, read: impl FnOnce(&Counter, &mut ArgWriter)) {
    let Some(mut thread) = thread::lock_for_event(Api::Nvtx) else { return };
    let (Thread { ring, scratch, .. }, at) = (&mut *thread, clock::now());
    if !ranges::is_wanted(ring, domain) {
        return;
    }
    let Some(counter) = COUNTERS.get(key(domain, id)) else {
        return ring.count_lost(LossCause::Unmatched, Api::Nvtx, at);
    };
    let mut writer = ArgWriter::new(&mut scratch.args);
    read(counter, &mut writer);
    let send = |ring: &mut Ring, values: Args| {
        let (domain, name, unit) = (domain.name(), counter.name.text(), counter.unit.text());
        ring.send(Message::Counter { api: Api::Nvtx, at, domain, name, unit, values })
    };
    match writer.finish() {
        values if values.is_empty() => ring.count_lost(LossCause::Unmatched, Api::Nvtx, at),
        values if !send(ring, values) => ring.count_lost(LossCause::RingFull, Api::Nvtx, at),
        _ => {}
    }
}

pub fn sample(domain: Domain, id: u64, value: Value) {
    sample_with(domain, id, |_, writer| writer.put(ArgKey::Payload, value));
}

/// # Safety
/// `bytes` must be `size` bytes that fit the counter's schema.
pub unsafe fn sample_bytes(domain: Domain, id: u64, bytes: *const std::ffi::c_void, size: usize) {
    sample_with(domain, id, |counter, writer| {
        let data = nvtxPayloadData_t { schemaId: counter.schema, size, payload: bytes };
        // SAFETY: the caller vouches for the bytes.
        unsafe { payload::read(domain, &[data], writer, &mut |_| false) };
    });
}
