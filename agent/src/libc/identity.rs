//! Calls that change a process's user or root, after which the recorder's private folder may be out of reach.

use super::sandbox;
use crate::exec::{agent_in_reach, agent_path};
use crate::{link, sys, thread};
use trace_protocol::Variable;
use trace_ringbuf::{Message, Status};
use trace_vocabulary::Api;

pub fn around(real: impl FnOnce() -> usize) -> usize {
    if sandbox::is_confined() || link::is_borrowed() {
        return real();
    }
    // The process goes on being recorded through a link that it makes now.
    drop(thread::lock());
    let result = real();
    if !agent_in_reach() {
        thread::report(Message::Status { api: Api::Osrt, status: Status::OutOfReach, detail: b"" });
        withdraw_preload();
    }
    result
}

/// `system` and `popen` pass on the environment as it is, and a loader complains of a preload that it cannot read.
/// Ours is blanked with separators, since making the entry anew would allocate.
fn withdraw_preload() {
    let (Some(list), Some(agent)) = (sys::variable(Variable::PRELOAD), agent_path()) else { return };
    for entry in list.split(|byte| b": ".contains(byte)).filter(|&entry| entry == agent.to_bytes()) {
        // SAFETY: a string that holds our path was made at run time, so it is writable. Its length stays.
        unsafe { entry.as_ptr().cast_mut().write_bytes(b':', entry.len()) };
    }
}
