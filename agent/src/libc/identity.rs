//! Calls that change a process's user or root, after which it may be unable to read the recorder's private folder.

use crate::{agent_file, link, seccomp, sys, thread};
use std::ffi::{CStr, c_char};
use std::ops::Range;
use trace_protocol::Variable;
use trace_ringbuf::{Message, Status};
use trace_vocabulary::Api;

pub fn around(real: impl FnOnce() -> usize) -> usize {
    if seccomp::is_confined() || link::is_vfork_child() {
        return real();
    }
    // The process links to the recorder now, while it still can, and so goes on being recorded.
    drop(thread::lock());
    let result = real();
    if !agent_file::is_readable() {
        thread::report(Message::Status { api: Api::Osrt, status: Status::OutOfReach, detail: b"" });
        withdraw_preload();
    }
    result
}

/// `system` and `popen` pass on the environment as it is, and a loader complains of a preload that it cannot read.
fn withdraw_preload() {
    let Some(agent) = agent_file::path() else { return };
    // SAFETY: libc keeps `environ` valid. A string that holds our path was made at run time, so it is writable.
    unsafe {
        for entry in sys::pointers(sys::environ) {
            blank_preload(entry.cast_mut(), agent.to_bytes());
        }
    }
}

/// If `entry` sets `LD_PRELOAD`, writes separators over `agent` there. Making a shorter entry would need an allocation.
///
/// # Safety
/// `entry` must be a C string, which is writable if it holds `agent`.
unsafe fn blank_preload(entry: *mut c_char, agent: &[u8]) {
    // SAFETY: the caller vouches for the string. Each borrow of it ends before the write, which keeps its length.
    unsafe {
        while let Some(found) = find_preload(CStr::from_ptr(entry), agent) {
            entry.add(found.start).write_bytes(b':', found.len());
        }
    }
}

/// Where `agent` is in an environment's entry, if that is for `LD_PRELOAD`.
fn find_preload(entry: &CStr, agent: &[u8]) -> Option<Range<usize>> {
    let list = sys::value_of(entry, Variable::PRELOAD)?;
    let found = Variable::preload(agent).entries(list).find(|&library| library == agent)?;
    let start = found.as_ptr().addr() - entry.as_ptr().addr();
    Some(start..start + found.len())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_our_own_preload_is_blanked() {
        for (before, after) in [
            ("LD_PRELOAD=/a.so.1 /a.so:/b.so:/a.so", "LD_PRELOAD=/a.so.1 ::::::/b.so::::::"),
            ("LD_PRELOADED=/a.so", "LD_PRELOADED=/a.so"),
        ] {
            let mut entry = format!("{before}\0").into_bytes();
            // SAFETY: it is a writable C string.
            unsafe { super::blank_preload(entry.as_mut_ptr().cast(), b"/a.so") };
            assert_eq!(String::from_utf8(entry).unwrap(), format!("{after}\0"));
        }
    }
}
