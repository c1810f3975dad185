//! The functions of libc that the agent watches for its own needs, mostly to stay out of the program's way. Their calls
//! are not recorded.

use super::wrapper::{Arguments, Plan, forward, system_call_wrapper, wrapper};
use super::{identity, limits, sandbox};
use crate::python;
use crate::sys::c;

pub fn guard_for(name: &str) -> Option<Plan> {
    Some(match name {
        "syscall" => system_call_wrapper!(|number, args, real| guard_system_call(number, args, real)),
        "prctl" => {
            wrapper!(|hook, args| sandbox::around(sandbox::of_prctl(args), || forward(hook.real, args)))
        }
        "setuid" | "seteuid" | "setreuid" | "setresuid" | "chroot" | "setns" => {
            wrapper!(|hook, args| identity::around(|| forward(hook.real, args)))
        }
        "pivot_root" => wrapper!(|hook, args| identity::around_pivot_root(|| forward(hook.real, args))),
        "setrlimit" | "setrlimit64" => wrapper!(|hook, args| {
            limits::before_limit(args[0], args[1]);
            forward(hook.real, args)
        }),
        "prlimit" | "prlimit64" => wrapper!(|hook, args| {
            if args[0] as u32 == 0 {
                limits::before_limit(args[1], args[2]);
            }
            forward(hook.real, args)
        }),
        "mlockall" => wrapper!(|hook, args| {
            limits::before_locking(args[0] as u32);
            forward(hook.real, args)
        }),
        "munmap" => wrapper!(|hook, args| {
            python::before_unmap();
            forward(hook.real, args)
        }),
        "pthread_cond_timedwait" => wrapper!(|hook, args| {
            python::gil::before_timed_wait(args[0]);
            forward(hook.real, args)
        }),
        "pthread_cond_signal" => wrapper!(|hook, args| {
            python::gil::before_signal(args[0]);
            forward(hook.real, args)
        }),
        "longjmp" | "_longjmp" | "siglongjmp" | "__longjmp_chk" => wrapper!(|hook, args| {
            crate::thread::before_jump();
            forward(hook.real, args)
        }),
        _ => return None,
    })
}

/// Makes a call of libc's `syscall`, through which libseccomp installs its filters.
#[inline(always)]
pub fn guard_system_call(number: u32, args: Arguments, real: impl FnOnce() -> usize) -> usize {
    match number {
        c::SYS_seccomp => sandbox::around(sandbox::of_seccomp(args[0] as u32, args[1] as u32, args[2]), real),
        c::SYS_prctl => sandbox::around(sandbox::of_prctl(args), real),
        c::SYS_pivot_root => identity::around_pivot_root(real),
        _ => real(),
    }
}
