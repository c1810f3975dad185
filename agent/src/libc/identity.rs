//! Calls that change a process's user or root, after which it may be unable to read the recorder's private folder.

use crate::{agent_file, link, seccomp, sys, thread};
use std::ffi::{CStr, c_char};
use std::ops::Range;
use trace_protocol::Variable;
use trace_ringbuf::{Message, Status};
use trace_vocabulary::Api;

pub fn around(real: impl FnOnce() -> usize) -> usize {
    watch(real, withdraw_variables)
}

/// A sandbox such as bubblewrap passes through one root on its way to another, in which the agent may be readable
/// again. So the variables stay.
pub fn around_pivot_root(real: impl FnOnce() -> usize) -> usize {
    watch(real, || {})
}

fn watch(real: impl FnOnce() -> usize, when_out_of_reach: impl FnOnce()) -> usize {
    if seccomp::is_confined() || link::is_vfork_child() {
        return real();
    }
    // The process links to the recorder now, while it still can, and so goes on being recorded.
    drop(thread::lock());
    let result = real();
    if !agent_file::is_readable() {
        thread::report(Message::Status { api: Api::Osrt, status: Status::OutOfReach, detail: b"" });
        when_out_of_reach();
    }
    result
}

/// `system` and `popen` pass on the environment as it is, and a loader complains of a preload that it cannot read.
fn withdraw_variables() {
    let Some(agent) = agent_file::path() else { return };
    // SAFETY: libc keeps `environ` valid. A string that holds our path was made at run time, so it is writable.
    unsafe {
        for entry in sys::pointers(sys::environ) {
            withdraw_from(entry.cast_mut(), agent.to_bytes());
        }
    }
}

/// Takes `agent` out of an environment's entry, in place, since making a shorter entry would need an allocation. In
/// `LD_PRELOAD` it is overwritten with separators. A variable that names only the agent gets a name that nobody reads.
///
/// # Safety
/// `entry` must be a C string, which is writable if it holds `agent`.
unsafe fn withdraw_from(entry: *mut c_char, agent: &[u8]) {
    for variable in Variable::needing_agent(agent) {
        // SAFETY: the caller vouches for the string. Each borrow of it ends before the write, which keeps its length.
        unsafe {
            while let Some(found) = find_agent(CStr::from_ptr(entry), &variable) {
                if variable.name == Variable::PRELOAD {
                    entry.add(found.start).write_bytes(b':', found.len());
                } else {
                    entry.write_bytes(b'_', 1);
                }
            }
        }
    }
}

/// Where the agent's path is in an environment's entry, if that is for this variable.
fn find_agent(entry: &CStr, variable: &Variable) -> Option<Range<usize>> {
    let value = sys::value_of(entry, variable.name)?;
    let found = variable.entries(value).find(|&library| library == variable.value)?;
    let start = found.as_ptr().addr() - entry.as_ptr().addr();
    Some(start..start + found.len())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_our_own_path_is_withdrawn() {
        for (before, after) in [
            ("LD_PRELOAD=/a.so.1 /a.so:/b.so:/a.so", "LD_PRELOAD=/a.so.1 ::::::/b.so::::::"),
            ("LD_PRELOADED=/a.so", "LD_PRELOADED=/a.so"),
            ("INTEL_LIBITTNOTIFY64=/a.so", "_NTEL_LIBITTNOTIFY64=/a.so"),
            ("INTEL_LIBITTNOTIFY64=/b.so", "INTEL_LIBITTNOTIFY64=/b.so"),
        ] {
            let mut entry = format!("{before}\0").into_bytes();
            // SAFETY: it is a writable C string.
            unsafe { super::withdraw_from(entry.as_mut_ptr().cast(), b"/a.so") };
            assert_eq!(String::from_utf8(entry).unwrap(), format!("{after}\0"));
        }
    }
}
