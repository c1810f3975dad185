//! LLVM's and Intel's runtimes, through the tool interface of OpenMP 5. The names and numbers are those of `omp-tools.h`.

use super::team::{self, Team};
use crate::sys::{self, c};
use crate::{session, thread};
use std::ffi::c_char;
use trace_ringbuf::{CallStart, Status};
use trace_vocabulary::Api;

const CALLBACK_PARALLEL_BEGIN: u32 = 3;
const CALLBACK_PARALLEL_END: u32 = 4;
const CALLBACK_IMPLICIT_TASK: u32 = 7;
const CALLBACK_SYNC_REGION: u32 = 23;
const SCOPE_BEGIN: u32 = 1;
const TASK_IMPLICIT: u32 = 2;
const PARALLEL_LEAGUE: u32 = 0x4000_0000;
const BARRIER_IMPLICIT: u32 = 2;
const BARRIER_IMPLICIT_PARALLEL: u32 = 9;
/// The kinds of synchronisation that are barriers within a region.
const BARRIERS: [u32; 5] = [1, BARRIER_IMPLICIT, 3, 4, 8];

/// What the runtime keeps for a region on our behalf.
struct Region {
    team: Box<Team>,
    /// Where the call that began it returns to.
    address: usize,
}

/// An `ompt_data_t`, which is a word of ours that starts as 0.
type Data<'a, T> = Option<&'a mut T>;

#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(lookup: unsafe extern "C" fn(*const c_char) -> usize) -> i32,
    finalize: extern "C" fn(),
    data: usize,
}

extern "C" fn parallel_begin(
    _: usize,
    _: usize,
    data: Data<Option<Box<Region>>>,
    _: u32,
    flags: u32,
    address: usize,
) {
    let _errno = sys::SavedErrno::new();
    if let Some(data) = data.filter(|_| flags & PARALLEL_LEAGUE == 0) {
        *data = Team::begin(address.saturating_sub(1)).map(|team| Box::new(Region { team, address }));
    }
}

extern "C" fn parallel_end(data: Data<Option<Box<Region>>>) {
    let _errno = sys::SavedErrno::new();
    data.and_then(Option::take).into_iter().for_each(|region| region.team.end());
}

/// # Safety
/// `data` must be null, or that of a region which cannot end meanwhile.
unsafe fn region_of<'a>(data: *const *const Region) -> Option<&'a Region> {
    // SAFETY: the caller vouches for it.
    unsafe { data.as_ref()?.as_ref() }
}

/// A worker is told that its task has ended only when it is next woken. By then it has long since arrived.
unsafe extern "C" fn implicit_task(
    scope: u32,
    region: *const *const Region,
    task: Data<u64>,
    _: u32,
    _: u32,
    flags: u32,
) {
    let _errno = sys::SavedErrno::new();
    let Some(task) = task.filter(|_| flags & TASK_IMPLICIT != 0) else { return };
    if scope == SCOPE_BEGIN {
        // SAFETY: the region waits for this thread.
        *task =
            unsafe { region_of(region) }.and_then(|region| region.team.begin_work()).map_or(0, |work| work.0);
    } else if let work @ 1.. = std::mem::take(task) {
        team::end_work(CallStart(work));
    }
}

unsafe extern "C" fn sync_region(
    kind: u32,
    scope: u32,
    region: *const *const Region,
    task: Data<u64>,
    address: usize,
) {
    let _errno = sys::SavedErrno::new();
    if scope != SCOPE_BEGIN {
        return BARRIERS.contains(&kind).then(team::end_barrier).unwrap_or_default();
    }
    let Some(task) = task.filter(|task| **task != 0) else { return };
    // SAFETY: the region waits for this thread.
    let Some(region) = (unsafe { region_of(region) }) else { return };
    // Before OpenMP 5.1, a loop's barrier and the region's are of one kind. The region's has its address, or none.
    if kind == BARRIER_IMPLICIT_PARALLEL
        || (kind == BARRIER_IMPLICIT && [0, region.address].contains(&address))
    {
        region.team.arrive(CallStart(std::mem::take(task)));
    } else if BARRIERS.contains(&kind) {
        team::begin_barrier();
    }
}

unsafe extern "C" fn initialize(lookup: unsafe extern "C" fn(*const c_char) -> usize) -> i32 {
    type Set = unsafe extern "C" fn(u32, *const ()) -> u32;
    team::prepare();
    // SAFETY: the interface gives these signatures. A function may ignore the arguments after its last.
    unsafe {
        let Some(set) = std::mem::transmute::<usize, Option<Set>>(lookup(c"ompt_set_callback".as_ptr()))
        else {
            return 0;
        };
        set(CALLBACK_PARALLEL_BEGIN, parallel_begin as _);
        set(CALLBACK_PARALLEL_END, parallel_end as _);
        set(CALLBACK_IMPLICIT_TASK, implicit_task as _);
        set(CALLBACK_SYNC_REGION, sync_region as _);
    }
    1
}

extern "C" fn finalize() {}

/// The runtime calls the first function of this name that it finds. It has room for one tool, so any other comes before us.
///
/// # Safety
/// The arguments must be the runtime's.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: u32, runtime: *const c_char) -> *mut Tool {
    type Start = unsafe extern "C" fn(u32, *const c_char) -> *mut Tool;
    let _errno = sys::SavedErrno::new();
    // SAFETY: the names are C strings, and a function of this name has this signature.
    let (other, has_sanitizer) = unsafe {
        let next = std::mem::transmute::<usize, Option<Start>>(sys::dlsym(
            c::RTLD_NEXT,
            c"ompt_start_tool".as_ptr(),
        ));
        (
            next.map_or(std::ptr::null_mut(), |next| next(version, runtime)),
            sys::dlsym(0, c"__tsan_init".as_ptr()) != 0,
        )
    };
    if !session::traces(Api::OpenMp) || session::late().is_some() {
        return other;
    }
    // With no tool, the runtime goes on to that variable, and then to ThreadSanitizer's tool.
    if !other.is_null()
        || has_sanitizer
        || sys::variable("OMP_TOOL_LIBRARIES").is_some_and(|list| !list.is_empty())
    {
        let detail = format_args!("its OpenMP runtime takes one tool, and the program has another");
        thread::report_status(Api::OpenMp, Status::NotHooked, detail);
        return other;
    }
    Box::into_raw(Box::new(Tool { initialize, finalize, data: 0 }))
}
