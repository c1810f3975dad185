//! The buffers that CUPTI fills, and the clock that it stamps them with.

use super::cupti::Cupti;
use super::generated::*;
use super::records::{Reader, Record};
use crate::{link, sys, thread};
use std::alloc::Layout;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use trace_vocabulary::{Api, LossCause};

/// CUPTI holds back a buffer until all its records are finished, so on a busy GPU this bounds what a
/// killed program loses: about 2,000 launches.
const BUFFER: Layout = match Layout::from_size_align(512 << 10, ACTIVITY_RECORD_ALIGNMENT as usize) {
    Ok(layout) => layout,
    Err(_) => panic!("the alignment is a power of two"),
};

const MAX_CLOCK_ERROR_NS: u64 = 2000;

/// The library that fills them.
pub static CUPTI: OnceLock<Cupti> = OnceLock::new();
/// How many buffers CUPTI has.
pub static LENT: AtomicUsize = AtomicUsize::new(0);

/// CLOCK_MONOTONIC less CUPTI's clock, which is the time of day.
///
/// CUPTI can be given a clock, but from 12.6 to 13.0 kernels may then get no times, and a second client's first records
/// are wrong. So the offset is measured. It changes only when the time of day is set.
fn clock_offset(cupti: &Cupti) -> u64 {
    static OFFSET: AtomicU64 = AtomicU64::new(0);
    let readings = [(); 3].map(|()| {
        let (before, mut stamp) = (sys::monotonic_ns(), 0);
        // SAFETY: it writes one number.
        unsafe { (cupti.timestamp)(&mut stamp) };
        let after = sys::monotonic_ns();
        (after - before, before.midpoint(after).wrapping_sub(stamp))
    });
    let (error, measured) = readings.into_iter().min().unwrap_or_default();
    // Records in different buffers stay in step if the offset does not follow the noise.
    if (measured.wrapping_sub(OFFSET.load(Relaxed)) as i64).unsigned_abs() > error + MAX_CLOCK_ERROR_NS {
        OFFSET.store(measured, Relaxed);
    }
    OFFSET.load(Relaxed)
}

/// # Safety
/// The pointers must be as CUPTI gives them.
pub unsafe extern "C" fn requested(buffer: *mut *mut u8, size: *mut usize, max_records: *mut usize) {
    let _errno = sys::SavedErrno::new();
    // SAFETY: the layout is not empty. Given null, CUPTI drops records and counts them.
    unsafe {
        *buffer = std::alloc::alloc(BUFFER);
        LENT.fetch_add((!(*buffer).is_null()).into(), Relaxed);
        (*size, *max_records) = (if (*buffer).is_null() { 0 } else { BUFFER.size() }, 0);
    }
}

/// # Safety
/// The buffer must be one from [`requested`], with `valid` bytes of records.
pub unsafe extern "C" fn completed(context: usize, stream: u32, buffer: *mut u8, _size: usize, valid: usize) {
    let (_errno, Some(cupti)) = (sys::SavedErrno::new(), CUPTI.get()) else { return };
    let (offset, mut thread, mut record, mut dropped) =
        (clock_offset(cupti), thread::lock(), std::ptr::null(), 0);
    // SAFETY: CUPTI walks its own records, and is done with the buffer.
    unsafe {
        loop {
            let status = if valid > 0 {
                (cupti.next_record)(buffer, valid, &mut record)
            } else {
                CUPTI_ERROR_MAX_LIMIT_REACHED
            };
            match status {
                CUPTI_SUCCESS => {}
                CUPTI_ERROR_MAX_LIMIT_REACHED => break,
                // A half-written record cannot be stepped over, so those behind it cannot be counted.
                _ => break link::count_lost(LossCause::Unreadable, Api::Cuda, 1),
            }
            match &mut thread {
                Ok(thread) => Reader { cupti, thread, offset }.read(Record::new(record)),
                Err(cause) => link::count_lost(*cause, Api::Cuda, 1),
            }
        }
        if (cupti.dropped)(context, stream, &mut dropped) == CUPTI_SUCCESS && dropped > 0 {
            link::count_lost(LossCause::Dropped, Api::Cuda, dropped as u64);
        }
        if !buffer.is_null() {
            std::alloc::dealloc(buffer, BUFFER);
            LENT.fetch_sub(1, Relaxed);
        }
    }
}
