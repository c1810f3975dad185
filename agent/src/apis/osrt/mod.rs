//! The OS runtime: the calls of libc in which a thread may block. A call is kept only if it was slow.

mod blocking;
mod stack;

use crate::libc::{self, Plan, forward, system_call_wrapper, wrapper};
use crate::python;
use crate::scan::Hooks;
use crate::sys::c;
use blocking::Direction;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use trace_vocabulary::CallId;

pub const HOOKS: Hooks = Hooks { libc: Some(plan), ..Hooks::NONE };

/// The call under which a wait through `syscall` is recorded.
static FUTEX: AtomicU16 = AtomicU16::new(0);

fn plan(name: &str, call: CallId) -> Option<Plan> {
    let lock =
        |try_lock| Plan { try_lock: Some(try_lock), ..wrapper!(|hook, args| blocking::lock(hook, args)) };
    Some(match name {
        // libc has no such function. It is in the list only to give these waits a name.
        "futex" => {
            FUTEX.store(call.0, Relaxed);
            return None;
        }
        // Rust, C++ and Abseil wait this way.
        "syscall" => system_call_wrapper!(|number, args, real| {
            if number == c::SYS_futex && is_futex_wait(args[1] as u32) {
                blocking::timed_for_allocator(CallId(FUTEX.load(Relaxed)), real)
            } else {
                libc::guard_system_call(number, args, real)
            }
        }),
        "munmap" => wrapper!(|hook, args| {
            python::before_unmap();
            blocking::timed_for_allocator(hook.call, || forward(hook.real, args))
        }),
        "mmap" | "mmap64" => {
            wrapper!(|hook, args| blocking::timed_for_allocator(hook.call, || forward(hook.real, args)))
        }
        "pthread_cond_timedwait" => wrapper!(|hook, args| {
            python::gil::before_timed_wait(args[0]);
            blocking::timed(hook.call, || forward(hook.real, args))
        }),
        _ if libc::guard_for(name).is_some() => return None,
        "fread" => wrapper!(|hook, args| blocking::buffered(hook, args, Direction::Read)),
        "fwrite" => wrapper!(|hook, args| blocking::buffered(hook, args, Direction::Write)),
        "mtx_lock" => lock("mtx_trylock"),
        "pthread_rwlock_rdlock" => lock("pthread_rwlock_tryrdlock"),
        "pthread_rwlock_wrlock" => lock("pthread_rwlock_trywrlock"),
        _ if name.starts_with("pthread_mutex_") => Plan {
            try_lock: Some("pthread_mutex_trylock"),
            ..wrapper!(|hook, args| blocking::mutex(hook, args))
        },
        _ => wrapper!(|hook, args| blocking::timed(hook.call, || forward(hook.real, args))),
    })
}

#[inline(always)]
fn is_futex_wait(operation: u32) -> bool {
    matches!(
        operation & !(c::FUTEX_PRIVATE_FLAG | c::FUTEX_CLOCK_REALTIME),
        c::FUTEX_WAIT
            | c::FUTEX_WAIT_BITSET
            | c::FUTEX_WAIT_REQUEUE_PI
            | c::FUTEX_LOCK_PI
            | c::FUTEX_LOCK_PI2
    )
}
