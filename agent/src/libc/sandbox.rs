//! Watches the calls with which a program puts itself under seccomp, and stops the agent's system calls in time.

use super::wrapper::Arguments;
use crate::seccomp::{self, Confinement};
use crate::sys::c;
use crate::{session, thread};
use trace_ringbuf::{Message, Status};
use trace_vocabulary::Api;

/// What a call of `prctl` would forbid.
pub fn of_prctl([option, mode, filter, ..]: Arguments) -> Confinement {
    match (option as u32, mode as u32) {
        (c::PR_SET_SECCOMP, c::SECCOMP_MODE_STRICT) => of_seccomp(c::SECCOMP_SET_MODE_STRICT, 0, 0),
        (c::PR_SET_SECCOMP, c::SECCOMP_MODE_FILTER) => of_seccomp(c::SECCOMP_SET_MODE_FILTER, 0, filter),
        (c::PR_SET_TSC, c::PR_TSC_SIGSEGV) => Confinement::ClockToo,
        _ => Confinement::None,
    }
}

/// What a call of `seccomp` would forbid. Libraries probe for it with calls that are bound to fail, which forbid nothing.
pub fn of_seccomp(operation: u32, flags: u32, filter: usize) -> Confinement {
    match (operation, flags, filter) {
        (c::SECCOMP_SET_MODE_STRICT, 0, 0) => Confinement::ClockToo,
        // Without the counter, reading the time may take a system call.
        (c::SECCOMP_SET_MODE_FILTER, _, 1..)
            if session::get().is_some_and(|session| !session.use_counter) =>
        {
            Confinement::ClockToo
        }
        (c::SECCOMP_SET_MODE_FILTER, _, 1..) => Confinement::SystemCalls,
        _ => Confinement::None,
    }
}

/// Makes a call that may confine this thread.
pub fn around(confinement: Confinement, real: impl FnOnce() -> usize) -> usize {
    if confinement == Confinement::None {
        return real();
    }
    // This is the thread's last chance to get a ring.
    drop(thread::lock());
    let mut result = 0;
    let succeeded = seccomp::enter(confinement, || {
        result = real();
        result as i32 != -1
    });
    if succeeded {
        thread::report(Message::Status { api: Api::Osrt, status: Status::Confined, detail: b"" });
        if confinement == Confinement::ClockToo {
            thread::silence();
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_call_that_can_succeed_confines() {
        let prctl =
            |option: u32, mode: u32, filter| of_prctl([option as usize, mode as usize, filter, 0, 0, 0]);
        assert_eq!(prctl(c::PR_SET_SECCOMP, c::SECCOMP_MODE_FILTER, 0x1000), Confinement::SystemCalls);
        assert_eq!(prctl(c::PR_SET_SECCOMP, c::SECCOMP_MODE_FILTER, 0), Confinement::None);
        // Strict mode ignores whatever is left in the third register.
        assert_eq!(prctl(c::PR_SET_SECCOMP, c::SECCOMP_MODE_STRICT, 0x1000), Confinement::ClockToo);
        assert_eq!(prctl(c::PR_SET_TSC, c::PR_TSC_SIGSEGV, 0), Confinement::ClockToo);
        assert_eq!(prctl(c::PR_SET_NAME, c::SECCOMP_MODE_STRICT, 0), Confinement::None);
        // This is how libseccomp probes.
        assert_eq!(of_seccomp(c::SECCOMP_SET_MODE_STRICT, 1, 0), Confinement::None);
    }
}
