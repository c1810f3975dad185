//! Sends and receives. Each has a buffer, a count, a datatype, a peer, a tag and a communicator, in that order.

use super::call::{MpiCall, Notes};
use super::job::{Communicator, Operation, Outgoing, Request};
use super::library::StatusRoom;
use super::plan::{Mode, Receive};
use trace_ringbuf::{Exchange, ExchangeKind, Ticks};

const COMM: usize = 5;
const REQUEST: usize = 6;

/// # Safety
/// For this and the rest, the call must have succeeded, with the arguments that are read.
#[inline(always)]
unsafe fn outgoing(notes: &Notes, comm: &Communicator) -> Option<Outgoing> {
    let peer = comm.in_job(notes.args[3] as u32 as usize)?;
    // SAFETY: the caller vouches for it.
    Some(Outgoing { peer, tag: notes.args[4] as u32, bytes: unsafe { notes.bytes((1, 2)) } })
}

#[inline(always)]
pub fn add_sent(notes: &mut Notes, comm: &Communicator, message: Option<Outgoing>) {
    let (kind, Some(Outgoing { peer, tag, bytes })) = (ExchangeKind::Sent, message) else { return };
    let link = notes.job.message(comm, kind, peer, tag);
    notes.add(Exchange { kind, link, communicator: comm.id, number: Some(tag), peer: Some(peer), bytes });
}

#[inline(always)]
pub unsafe fn add_received(notes: &mut Notes, comm: &Communicator, status: usize, only_looks: bool) {
    let (library, kind) = (notes.library, ExchangeKind::Received);
    // SAFETY: the caller vouches for the status.
    unsafe {
        let envelope =
            library.envelope(status).filter(|_| !(notes.job.has_cancelled && library.was_cancelled(status)));
        let Some((peer, tag)) = envelope.and_then(|(source, tag)| Some((comm.in_job(source)?, tag))) else {
            return;
        };
        let (link, bytes) = match only_looks {
            true => (notes.job.next_received(comm, peer, tag), None),
            false => (notes.job.message(comm, kind, peer, tag), library.received_bytes(status)),
        };
        notes.add(Exchange { kind, link, communicator: comm.id, number: Some(tag), peer: Some(peer), bytes });
    }
}

#[inline(always)]
unsafe fn remember(notes: &mut Notes, comm: Communicator, operation: Operation, mode: Mode) {
    let (is_persistent, posted) =
        if mode == Mode::Persistent { (true, Ticks(0)) } else { (false, notes.end) };
    // SAFETY: the caller vouches for it.
    let handle = unsafe { notes.handle_behind(REQUEST) };
    notes.job.requests.insert(handle, Request { comm, operation, is_persistent, posted });
}

#[inline(always)]
pub unsafe fn note_send(notes: &mut Notes, mode: Mode) {
    // SAFETY: the caller vouches for it.
    unsafe {
        let Some(comm) = notes.communicator(COMM) else { return };
        let message = outgoing(notes, &comm);
        if mode != Mode::Persistent {
            add_sent(notes, &comm, message);
        }
        if mode != Mode::Blocking {
            remember(notes, comm, Operation::Send(message), mode);
        }
    }
}

/// The message itself is noted by the call that completes it.
#[inline(always)]
pub unsafe fn note_posted(notes: &mut Notes, mode: Mode) {
    // SAFETY: the caller vouches for it.
    unsafe {
        let Some(comm) = notes.communicator(COMM) else { return };
        // `MPI_ANY_SOURCE` and `MPI_ANY_TAG` are negative.
        let peer = comm.in_job(notes.args[3] as u32 as usize);
        let number = u32::try_from(notes.args[4] as i32).ok();
        notes.add(Exchange { peer, number, ..Exchange::new(ExchangeKind::Expected, comm.id) });
        remember(notes, comm, Operation::Receive, mode);
    }
}

/// # Safety
/// The call must have this layout.
#[inline(always)]
pub unsafe fn receive(call: &mut MpiCall, layout: Receive) -> usize {
    let mut own = StatusRoom::default();
    if call.library.is_ignored(call.invocation.args[layout.status]) {
        call.invocation.args[layout.status] = own.as_mut_ptr() as usize;
    }
    // SAFETY: our own status outlives the call.
    unsafe {
        call.run(|notes| {
            let Some(comm) = notes.communicator(layout.comm) else { return };
            if layout.sends {
                let message = outgoing(notes, &comm);
                add_sent(notes, &comm, message);
            }
            add_received(notes, &comm, notes.args[layout.status], layout.only_looks);
        })
    }
}
