//! Takes CUPTI, has it deliver its records, and gives it back.

use super::buffers::{self, CUPTI};
use super::cupti::Cupti;
use super::generated::*;
use super::launches;
use super::search::Search;
use crate::hook::Invocation;
use crate::link::PerProcess;
use crate::sys::c;
use crate::{clock, link, python, session, sys, thread};
use std::os::unix::ffi::OsStrExt;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use trace_ringbuf::{Message, Status};
use trace_vocabulary::{Api, LossCause};

const FLUSH_MICROS: i64 = 200_000;
/// The kinds of record that we cannot do without.
const ESSENTIAL: [u32; 5] = [
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_RUNTIME,
    CUPTI_ACTIVITY_KIND_DRIVER,
];
const OPTIONAL: [u32; 3] =
    [CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION];

const DEVICE_RESET: (u32, u32) =
    (CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020);
/// The calls that bound a capture range: their domains and ids, and whether they start it.
const PROFILER_CALLS: [(u32, u32, bool); 4] = [
    (CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStart_v4000, true),
    (CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStop_v4000, false),
    (CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, true),
    (CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, false),
];

/// The program has called on CUPTI itself.
static WANTED_BY_PROGRAM: AtomicBool = AtomicBool::new(false);

/// Our subscription, while we have one. It is locked for each flush. A forked child has none, and so never
/// touches the CUPTI whose threads it did not inherit.
static SUBSCRIPTION: PerProcess<Option<usize>> = PerProcess::new();

fn report(status: Status, detail: &str) {
    thread::report(Message::Status {
        api: Api::Cuda,
        status,
        detail: &detail.as_bytes()[..detail.len().min(4096)],
    });
}

/// Tries each CUPTI that the search finds, and records through the first that works.
pub fn start() {
    if WANTED_BY_PROGRAM.load(Relaxed) {
        return report(Status::Busy, "the program had already begun to use CUPTI itself");
    }
    let (search, mut failures) = (Search::run(), Vec::new());
    // On a Jetson board, CUPTI refuses anyone but root at best, and some releases crash instead.
    if !search.is_chosen && trace_protocol::is_jetson() && sys::id(c::SYS_geteuid) != 0 {
        return report(Status::Denied, "on a Jetson board, CUPTI works only for root");
    }
    for path in &search.candidates {
        let cupti = match Cupti::open(path) {
            Ok(cupti) => cupti,
            Err(error) => {
                // A bare name that the loader did not find is not worth a mention.
                if path.is_absolute() {
                    failures.push(format!("{} is unusable: {error}", path.display()));
                }
                continue;
            }
        };
        match subscribe(&cupti) {
            Ok(subscriber) => {
                thread::report(Message::Hooked {
                    api: Api::Cuda,
                    address: 0,
                    path: path.as_os_str().as_bytes(),
                });
                return record(CUPTI.get_or_init(|| cupti), subscriber);
            }
            Err(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) => {
                return report(Status::Busy, "another profiler or debugger had subscribed to it first");
            }
            Err(result @ CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) => return report_refusal(&cupti, result),
            Err(result) => {
                let hint = if result == CUPTI_ERROR_NOT_INITIALIZED {
                    ", as when it does not suit the driver"
                } else {
                    ""
                };
                failures.push(format!("{} refused with {}{hint}", path.display(), cupti.describe(result)));
            }
        }
    }
    let by_linker =
        search.candidates.iter().any(|path| path.is_relative()).then(|| "the linker's search path".into());
    let places: Vec<_> =
        search.empty.iter().map(|folder| folder.display().to_string()).chain(by_linker).collect();
    if !places.is_empty() {
        failures.push(format!("there is no usable libcupti in {}", places.join(", ")));
    }
    report(Status::Missing, &failures.join("; "));
}

fn report_refusal(cupti: &Cupti, result: u32) {
    let status = match result {
        CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED => Status::Busy,
        CUPTI_ERROR_INSUFFICIENT_PRIVILEGES => Status::Denied,
        _ => Status::Missing,
    };
    report(status, &format!("CUPTI refused to record activity, with {}", cupti.describe(result)));
}

/// Takes CUPTI and tries it out, leaving no activity enabled.
fn subscribe(cupti: &Cupti) -> Result<usize, u32> {
    let check = |result| if result == CUPTI_SUCCESS { Ok(()) } else { Err(result) };
    let mut subscriber = 0;
    // SAFETY: the callbacks have CUPTI's signatures, and last as long as the process.
    unsafe {
        check((cupti.subscribe)(&mut subscriber, on_callback, 0))?;
        let ready = check((cupti.set_thread_ids)(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM));
        let ready =
            ready.and_then(|()| check((cupti.register_buffers)(buffers::requested, buffers::completed)));
        if ready.is_err() {
            (cupti.unsubscribe)(subscriber);
        }
        ready.map(|()| subscriber)
    }
}

fn record(cupti: &'static Cupti, subscriber: usize) {
    let whole_graphs = session::get().is_some_and(|session| !session.graph_nodes);
    // SAFETY: these take plain numbers and our own subscriber.
    let refusal = unsafe {
        (cupti.enable_callback)(1, subscriber, DEVICE_RESET.0, DEVICE_RESET.1);
        (cupti.enable_callback)(1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
        for (domain, id, _) in PROFILER_CALLS {
            (cupti.enable_callback)(1, subscriber, domain, id);
        }
        // A CUPTI that cannot trace whole graphs gives their nodes instead.
        for kind in OPTIONAL.into_iter().chain(whole_graphs.then_some(CUPTI_ACTIVITY_KIND_GRAPH_TRACE)) {
            (cupti.enable)(kind);
        }
        ESSENTIAL.into_iter().map(|kind| (cupti.enable)(kind)).find(|&result| result != CUPTI_SUCCESS)
    };
    *SUBSCRIPTION.lock() = Some(subscriber);
    if let Some(result) = refusal {
        unsubscribe();
        return report_refusal(cupti, result);
    }
    cupti.record_noisy_calls(false);
    if python::has_frames() {
        launches::enable_callbacks(cupti, subscriber);
    }
    report(Status::Buffering, "recording through CUPTI");
    sys::atexit(at_exit);
    // CUPTI's own timer delivers only full buffers.
    let flusher = std::thread::Builder::new().name("trace-cuda".into());
    let _ = sys::with_signals_blocked(|| {
        flusher.spawn(|| {
            // The driver is still initialising, so the first flush waits too.
            sys::sleep_micros(FLUSH_MICROS);
            // Exit handlers run in reverse order, so this puts ours ahead of any that the driver has added since.
            sys::atexit(at_exit);
            while flush(SUBSCRIPTION.lock(), 0) {
                sys::sleep_micros(FLUSH_MICROS);
                if !link::is_recording() {
                    unsubscribe();
                }
            }
        })
    });
}

/// False when we no longer have CUPTI.
fn flush(subscription: MutexGuard<Option<usize>>, flags: u32) -> bool {
    // SAFETY: no caller is inside a buffer callback.
    CUPTI.get().filter(|_| subscription.is_some()).map(|cupti| unsafe { (cupti.flush)(flags) }).is_some()
}

unsafe extern "C" fn on_callback(_user: usize, domain: u32, id: u32, data: *const CUpti_CallbackData) {
    let _errno = sys::SavedErrno::new();
    if domain == CUPTI_CB_DOMAIN_STATE {
        return report(Status::Missing, "CUPTI met a fatal error and stopped, so later events are missing");
    }
    // SAFETY: every other callback that we enable is for a call, and is given a CUpti_CallbackData.
    let is_entry = unsafe { (*data).callbackSite } == CUPTI_API_ENTER;
    if let Some(&(.., starts)) = PROFILER_CALLS.iter().find(|call| (call.0, call.1) == (domain, id)) {
        // The range lies between the two calls: from the return of the first to the entry of the second.
        if starts != is_entry
            && let Some(mut thread) = thread::lock_for_event(Api::Cuda)
        {
            let at = clock::now();
            if thread.ring.send(Message::Profiler { starts, at }) {
                thread.ring.fire_trigger();
            } else {
                thread.ring.count_lost(LossCause::RingFull, Api::Cuda, at);
            }
        }
    } else if is_entry && (domain, id) != DEVICE_RESET {
        // SAFETY: as above.
        launches::on_entry(unsafe { (*data).correlationId });
    } else if is_entry {
        // A device is about to be reset, which discards its records. The lock's holder may be unsubscribing, and so
        // waiting for this callback.
        if let Some(subscription) = SUBSCRIPTION.lock_within(1_000_000) {
            flush(subscription, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        }
    }
}

extern "C" fn at_exit() {
    // SAFETY: as in `flush`.
    let flushed = SUBSCRIPTION
        .lock()
        .take()
        .and(CUPTI.get())
        .map(|cupti| unsafe { (cupti.flush)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) });
    if flushed == Some(CUPTI_SUCCESS) {
        report(Status::Flushed, "flushed at exit");
    }
}

/// Takes what CUPTI has, and leaves it as we found it. False when we did not have it.
fn unsubscribe() -> bool {
    let mut subscription = SUBSCRIPTION.lock();
    let Some((subscriber, cupti)) = subscription.take().zip(CUPTI.get()) else { return false };
    cupti.record_noisy_calls(true);
    // SAFETY: these take plain numbers and our own subscriber, outside any buffer callback.
    unsafe {
        for kind in ESSENTIAL.into_iter().chain(OPTIONAL).chain([CUPTI_ACTIVITY_KIND_GRAPH_TRACE]) {
            (cupti.disable)(kind);
        }
        // Work that is still running has no end yet, so it gets a moment before it is given up.
        for _ in 0..50 {
            if (cupti.flush)(0) != CUPTI_SUCCESS || buffers::LENT.load(Relaxed) == 0 {
                break;
            }
            sys::sleep_micros(10_000);
        }
        (cupti.flush)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        (cupti.set_thread_ids)(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
        (cupti.unsubscribe)(subscriber);
    }
    report(Status::Flushed, "left CUPTI");
    true
}

/// Handles the functions with which a client takes CUPTI. They are not CUDA calls, so they are not recorded.
pub unsafe fn yield_to_program(call: &mut Invocation) -> usize {
    // CUPTI may call its own functions, as when it finalises itself, perhaps from inside one of our calls.
    if sys::file_holding(call.caller) == sys::file_holding(call.hook.real) {
        // SAFETY: the arguments are unchanged.
        return unsafe { call.forward() };
    }
    WANTED_BY_PROGRAM.store(true, Relaxed);
    if unsubscribe() {
        let graphs = "; it will see the kernels inside CUDA graphs only with --cuda-graph-trace node";
        let graphs = if session::get().is_some_and(|session| session.graph_nodes) { "" } else { graphs };
        report(
            Status::Busy,
            &format!("the program started its own profiler, so trace handed CUPTI over to it{graphs}"),
        );
    }
    // SAFETY: the arguments are unchanged.
    unsafe { call.forward() }
}
