//! CUDA, through CUPTI's activity records. The driver loads the library named by `CUDA_INJECTION64_PATH`
//! as it initialises, and only then do we look for a CUPTI.
//!
//! CUPTI serves one client. If the program reaches for it, as `torch.profiler` does, we hand it over.

mod abi;
mod buffers;
mod cupti;
mod records;
mod search;

use crate::hook::Invocation;
use crate::link::{self, PerProcess};
use crate::{settings, sys, thread};
use abi::*;
use buffers::{CUPTI, OUR_CLOCK};
use cupti::Cupti;
use std::ffi::c_int;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use trace_ringbuf::{Message, Status};
use trace_vocabulary::Api;

const FLUSH_MICROS: i64 = 200_000;
/// We cannot do without these.
const ESSENTIAL: [u32; 5] = [KERNEL, COPY, FILL, RUNTIME, DRIVER];
const OPTIONAL: [u32; 3] = [DEVICE, PEER_COPY, SYNC];

/// The calls that bound a capture range: their domains and ids, and whether they start it.
const PROFILER_CALLS: [(u32, u32, bool); 4] = [
    (RUNTIME_DOMAIN, RUNTIME_PROFILER_START, true),
    (RUNTIME_DOMAIN, RUNTIME_PROFILER_STOP, false),
    (DRIVER_DOMAIN, DRIVER_PROFILER_START, true),
    (DRIVER_DOMAIN, DRIVER_PROFILER_STOP, false),
];

/// The program has called on CUPTI itself.
static WANTED_BY_PROGRAM: AtomicBool = AtomicBool::new(false);

/// Our subscription, while we have one. It is locked for each flush. A forked child has none, and so never
/// touches the CUPTI whose threads it did not inherit.
static SUBSCRIPTION: PerProcess<Mutex<Option<usize>>> = PerProcess::new();

fn subscription() -> MutexGuard<'static, Option<usize>> {
    SUBSCRIPTION.get().lock().unwrap_or_else(PoisonError::into_inner)
}

fn report(status: Status, detail: &str) {
    thread::report(Message::Status {
        api: Api::Cuda,
        status,
        detail: &detail.as_bytes()[..detail.len().min(4096)],
    });
}

/// It always succeeds, since the program must run whether or not it can be traced.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    static STARTED: AtomicBool = AtomicBool::new(false);
    let _errno = sys::SavedErrno::new();
    if settings::traces(Api::Cuda) && link::arena().is_some() && !STARTED.swap(true, Relaxed) {
        start();
    }
    1
}

fn start() {
    if WANTED_BY_PROGRAM.load(Relaxed) {
        return report(Status::Busy, "the program had already begun to use CUPTI itself");
    }
    let (search, mut failures) = (search::Search::run(), Vec::new());
    // There, CUPTI refuses other users at best, and some releases crash instead.
    if !search.is_chosen && trace_protocol::is_jetson() && sys::id(sys::Number::Geteuid) != 0 {
        return report(Status::Denied, "on a Jetson board, CUPTI works only for root");
    }
    for path in &search.candidates {
        let cupti = match Cupti::open(path) {
            Ok(cupti) => cupti,
            Err(error) => {
                failures
                    .extend(path.is_absolute().then(|| format!("{} is unusable: {error}", path.display())));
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
                return run(CUPTI.get_or_init(|| cupti), subscriber);
            }
            Err(MULTIPLE_SUBSCRIBERS) => {
                return report(Status::Busy, "another profiler or debugger had subscribed to it first");
            }
            Err(result @ INSUFFICIENT_PRIVILEGES) => return refused(&cupti, result),
            Err(result) => {
                let hint =
                    if result == NOT_INITIALIZED { ", as when it does not suit the driver" } else { "" };
                failures.push(format!("{} refused with {}{hint}", path.display(), cupti.describe(result)));
            }
        }
    }
    let by_linker =
        search.candidates.iter().any(|path| path.is_relative()).then(|| "the linker's search path".into());
    let places: Vec<_> =
        search.empty.iter().map(|folder| folder.display().to_string()).chain(by_linker).collect();
    failures.extend(
        (!places.is_empty()).then(|| format!("there is no usable libcupti in {}", places.join(", "))),
    );
    report(Status::Missing, &failures.join("; "));
}

fn refused(cupti: &Cupti, result: u32) {
    let status = match result {
        MULTIPLE_SUBSCRIBERS => Status::Busy,
        INSUFFICIENT_PRIVILEGES => Status::Denied,
        _ => Status::Missing,
    };
    report(status, &format!("CUPTI refused to record activity, with {}", cupti.describe(result)));
}

/// Takes CUPTI and tries it out, leaving no activity enabled.
fn subscribe(cupti: &Cupti) -> Result<usize, u32> {
    let check = |result| if result == SUCCESS { Ok(()) } else { Err(result) };
    let mut subscriber = 0;
    // SAFETY: the callbacks have CUPTI's signatures, and last as long as the process.
    unsafe {
        check((cupti.subscribe)(&mut subscriber, on_callback, 0))?;
        // The clock has to come before any activity. Without it, we measure CUPTI's own against ours.
        OUR_CLOCK.store(true, Relaxed);
        OUR_CLOCK
            .store(cupti.register_clock.is_some_and(|register| register(buffers::clock) == SUCCESS), Relaxed);
        let ready = check((cupti.set_thread_ids)(SYSTEM_THREAD_IDS));
        let ready =
            ready.and_then(|()| check((cupti.register_buffers)(buffers::requested, buffers::completed)));
        ready.map(|()| subscriber).inspect_err(|_| _ = (cupti.unsubscribe)(subscriber))
    }
}

fn run(cupti: &'static Cupti, subscriber: usize) {
    let whole_graphs = settings::get().is_some_and(|session| !session.graph_nodes);
    // SAFETY: these take plain numbers and our own subscriber.
    let refusal = unsafe {
        (cupti.enable_callback)(1, subscriber, RUNTIME_DOMAIN, DEVICE_RESET);
        (cupti.enable_callback)(1, subscriber, STATE_DOMAIN, FATAL_ERROR);
        PROFILER_CALLS
            .into_iter()
            .for_each(|(domain, id, _)| _ = (cupti.enable_callback)(1, subscriber, domain, id));
        // A CUPTI that cannot trace whole graphs gives their nodes instead.
        OPTIONAL.into_iter().chain(whole_graphs.then_some(GRAPH)).for_each(|kind| _ = (cupti.enable)(kind));
        ESSENTIAL.into_iter().map(|kind| (cupti.enable)(kind)).find(|&result| result != SUCCESS)
    };
    *subscription() = Some(subscriber);
    if let Some(result) = refusal {
        leave();
        return refused(cupti, result);
    }
    cupti.record_trivia(false);
    report(Status::Buffering, "recording through CUPTI");
    sys::atexit(at_exit);
    // CUPTI's own timer delivers only full buffers.
    let flusher = std::thread::Builder::new().name("trace-cuda".into());
    let _ = sys::with_signals_blocked(|| {
        flusher.spawn(|| {
            // The driver is still initialising, so the first flush waits too.
            sys::sleep_micros(FLUSH_MICROS);
            // Handlers run last first, so this puts ours ahead of any that the driver has added since.
            sys::atexit(at_exit);
            while flush(subscription(), 0) {
                sys::sleep_micros(FLUSH_MICROS);
                if !link::is_recording() {
                    leave();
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

unsafe extern "C" fn on_callback(_user: usize, domain: u32, id: u32, data: *const u8) {
    let _errno = sys::SavedErrno::new();
    if domain == STATE_DOMAIN {
        return report(Status::Missing, "CUPTI met a fatal error and stopped, so later events are missing");
    }
    // SAFETY: the only other callback that we enable, for a device reset, is given a CUpti_CallbackData.
    let is_entry = unsafe { data.add(CALLBACK_SITE).cast::<u32>().read() } == ENTER;
    if let Some(&(.., starts)) = PROFILER_CALLS.iter().find(|call| (call.0, call.1) == (domain, id)) {
        // The range lies between the two calls, with neither in it.
        if let Some(mut thread) = (starts != is_entry).then(|| thread::for_event(Api::Cuda)).flatten() {
            let at = settings::now();
            match thread.ring.send(Message::Profiler { starts, at }) {
                true => thread.ring.gate.fire(),
                false => thread.ring.count(trace_vocabulary::LossCause::RingFull, Api::Cuda, at),
            }
        }
    } else if is_entry {
        // Not an endless wait: the holder may be unsubscribing, and so waiting for this callback.
        let mut tries =
            (0..1000).map(|_| SUBSCRIPTION.get().try_lock().inspect_err(|_| sys::sleep_micros(1000)));
        tries.find_map(Result::ok).map(|subscription| flush(subscription, FLUSH_FORCED));
    }
}

extern "C" fn at_exit() {
    // SAFETY: as in `flush`.
    let flushed = subscription().take().and(CUPTI.get()).map(|cupti| unsafe { (cupti.flush)(FLUSH_FORCED) });
    if flushed == Some(SUCCESS) {
        report(Status::Flushed, "flushed at exit");
    }
}

/// Takes what CUPTI has, and leaves it as we found it. False when we did not have it.
fn leave() -> bool {
    let mut subscription = subscription();
    let Some((subscriber, cupti)) = subscription.take().zip(CUPTI.get()) else { return false };
    cupti.record_trivia(true);
    // SAFETY: these take plain numbers and our own subscriber, outside any buffer callback.
    unsafe {
        ESSENTIAL.into_iter().chain(OPTIONAL).chain([GRAPH]).for_each(|kind| _ = (cupti.disable)(kind));
        // Work that is still running has no end yet, so it gets a moment before it is given up.
        for _ in 0..50 {
            if (cupti.flush)(0) != SUCCESS || buffers::LENT.load(Relaxed) == 0 {
                break;
            }
            sys::sleep_micros(10_000);
        }
        (cupti.flush)(FLUSH_FORCED);
        OUR_CLOCK.store(false, Relaxed);
        (cupti.set_thread_ids)(DEFAULT_THREAD_IDS);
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
    if leave() {
        let graphs = "; it will see the kernels inside CUDA graphs only with --cuda-graph-trace node";
        let graphs = if settings::get().is_some_and(|session| session.graph_nodes) { "" } else { graphs };
        report(
            Status::Busy,
            &format!("the program started its own profiler, so trace handed CUPTI over to it{graphs}"),
        );
    }
    // SAFETY: the arguments are unchanged.
    unsafe { call.forward() }
}
