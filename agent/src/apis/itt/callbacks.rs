//! The functions that go in ITT's table. Its macros call one only with a domain that is not null, and is enabled.

use super::generated::{__itt_domain, __itt_id, __itt_string_handle};
use super::handles::{create_domain, create_string, domain_of, name_of};
use super::overlapped;
use super::task::{Task, TaskName};
use crate::{link, ranges, sys, thread};
use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use trace_ringbuf::{Args, MAX_NAME, Message, Status};
use trace_vocabulary::{Api, LossCause};

type IttDomain = *mut __itt_domain;
type IttString = *mut __itt_string_handle;

/// Once an overlapped task has gone unrecorded, an end with no beginning may be that task's, and is no mistake.
static HAS_UNRECORDED_OVERLAPPED: AtomicBool = AtomicBool::new(false);

/// `None` for a function that is to go on doing nothing.
pub fn find(name: &[u8]) -> Option<*const ()> {
    Some(match name.strip_prefix(b"__itt_")? {
        b"domain_create" => create_domain as _,
        b"string_handle_create" => create_string as _,
        b"thread_set_name" => name_thread as _,
        b"marker" => mark as _,
        b"task_begin" => begin as _,
        b"task_begin_fn" => begin_function as _,
        b"task_end" | b"task_end_ex" => end as _,
        b"task_begin_overlapped" => begin_overlapped as _,
        b"task_end_overlapped" => end_overlapped as _,
        b"task_end_overlapped_ex" => end_overlapped_with_own_time as _,
        b"task_begin_ex" | b"task_begin_fn_ex" => begin_with_own_time as _,
        b"task_begin_overlapped_ex" => begin_overlapped_with_own_time as _,
        b"marker_ex" => report_own_times as _,
        _ => return None,
    })
}

// In each function below, the arguments are as ITT's header declares them. Any that follow are not needed.

unsafe extern "C" fn begin(domain: IttDomain, _id: __itt_id, _parent: __itt_id, name: IttString) {
    // SAFETY: see above.
    unsafe { Task { domain: domain_of(domain), name: TaskName::Text(name_of(name)) } }.begin();
}

unsafe extern "C" fn begin_function(domain: IttDomain, _id: __itt_id, _parent: __itt_id, function: usize) {
    // SAFETY: see above.
    Task { domain: unsafe { domain_of(domain) }, name: TaskName::Function(function) }.begin();
}

unsafe extern "C" fn end(domain: IttDomain) {
    // SAFETY: see above.
    let domain = unsafe { domain_of(domain) };
    if ranges::try_pop(domain).is_none() {
        ranges::pop(Api::Itt, domain);
    }
}

unsafe extern "C" fn begin_overlapped(domain: IttDomain, id: __itt_id, _parent: __itt_id, name: IttString) {
    // SAFETY: see above.
    let task = unsafe { Task { domain: domain_of(domain), name: TaskName::Text(name_of(name)) } };
    if !overlapped::insert(task.domain, id, || ranges::start(task)) {
        HAS_UNRECORDED_OVERLAPPED.store(true, Relaxed);
        link::count_lost(LossCause::Limit, Api::Itt, 1);
    }
}

unsafe extern "C" fn end_overlapped(domain: IttDomain, id: __itt_id) {
    // SAFETY: see above.
    match overlapped::remove(unsafe { domain_of(domain) }, id) {
        Some(range) => ranges::stop(Api::Itt, range, |_, _, _| Args::default()),
        None if HAS_UNRECORDED_OVERLAPPED.load(Relaxed) => {}
        None => link::count_lost(LossCause::Unmatched, Api::Itt, 1),
    }
}

unsafe extern "C" fn mark(domain: IttDomain, _id: __itt_id, name: IttString) {
    // SAFETY: see above.
    ranges::mark(unsafe { Task { domain: domain_of(domain), name: TaskName::Text(name_of(name)) } });
}

unsafe extern "C" fn name_thread(name: *const c_char) {
    if let Ok(mut thread) = thread::lock() {
        // SAFETY: see above.
        let (tid, name) = (thread.ring.tid, unsafe { sys::bytes_of(name) });
        // OpenMP gives such a name to whichever thread first uses it, whose own name says more.
        if !name.starts_with(b"OMP Primary Thread") {
            thread.ring.send(Message::ThreadName { tid, name: &name[..name.len().min(MAX_NAME)] });
        }
    }
}

/// The task is not recorded, but its end must not be taken for another's.
unsafe extern "C" fn begin_with_own_time(domain: IttDomain) {
    // SAFETY: see above.
    ranges::skip(unsafe { domain_of(domain) });
    report_own_times();
}

extern "C" fn begin_overlapped_with_own_time() {
    HAS_UNRECORDED_OVERLAPPED.store(true, Relaxed);
    report_own_times();
}

/// If the task was begun in the usual way, it ends now.
unsafe extern "C" fn end_overlapped_with_own_time(
    domain: IttDomain,
    _clock: usize,
    _time: u64,
    id: __itt_id,
) {
    // SAFETY: see above.
    unsafe { end_overlapped(domain, id) }
}

extern "C" fn report_own_times() {
    static TOLD: AtomicBool = AtomicBool::new(false);
    if !TOLD.swap(true, Relaxed) {
        let detail = format_args!(
            "it gives some ITT tasks or markers timestamps of its own, and trace does not record those"
        );
        thread::report_status(Api::Itt, Status::NotHooked, detail);
    }
}
