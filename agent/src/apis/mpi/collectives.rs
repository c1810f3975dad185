//! Collectives, and the making and freeing of communicators.

use super::call::{MpiCall, Notes};
use super::job::{Communicator, IS_SERIAL, Job, Operation, Request};
use super::plan::{Bytes, Collective};
use std::sync::atomic::Ordering::Relaxed;
use trace_ringbuf::{Exchange, ExchangeKind};

/// # Safety
/// The call must have succeeded, on a communicator with one group, and must have this layout.
#[inline(always)]
unsafe fn bytes_of(notes: &Notes, bytes: Bytes, comm: &Communicator) -> Option<u64> {
    let (library, size) = (notes.library, comm.peers.len());
    // SAFETY: only arguments that the standard calls significant on this rank are read.
    unsafe {
        match bytes {
            Bytes::Unknown => None,
            Bytes::Plain(amount) => notes.bytes(amount),
            Bytes::ForEach(amount) => notes.bytes(amount)?.checked_mul(size as u64),
            Bytes::Unless(buffer, usual, other) => {
                notes.bytes(if library.is_in_place(notes.args[buffer]) { other } else { usual })
            }
            Bytes::UnlessOwn(buffer, usual, _) if !library.is_in_place(notes.args[buffer]) => {
                notes.bytes(usual)
            }
            Bytes::UnlessOwn(.., (counts, datatype)) | Bytes::Own((counts, datatype)) => {
                library.bytes(notes.count_at(counts, comm.rank), notes.handle(datatype))
            }
            Bytes::Sum((counts, datatype)) => library
                .bytes((0..size).map(|rank| notes.count_at(counts, rank)).sum(), notes.handle(datatype)),
            Bytes::SumOfTypes((counts, datatypes)) => (0..size)
                .map(|rank| {
                    library
                        .bytes(notes.count_at(counts, rank), library.handle_at(notes.args[datatypes], rank))
                })
                .sum(),
        }
    }
}

#[inline(always)]
fn sized(kind: ExchangeKind, comm: &Communicator) -> Exchange {
    Exchange { number: Some(comm.peers.len() as u32), ..Exchange::new(kind, comm.id) }
}

/// # Safety
/// The call must have this layout.
#[inline(always)]
pub unsafe fn run(call: &mut MpiCall, layout: Collective) -> usize {
    let handle = call.library.handle(call.invocation.args[layout.comm]);
    let entered = Job::lock().job().enter(handle);
    let entry =
        |(comm, link): &(Communicator, u64)| Exchange { link: *link, ..sized(ExchangeKind::Entered, comm) };
    // SAFETY: no argument is changed, and the call has accepted those that are read.
    unsafe {
        call.run_after(entered.as_ref().map(entry), |notes| {
            // A communicator that we do not know may be no communicator at all, so it is asked about only now.
            let Some((comm, link)) = entered.or_else(|| {
                notes.communicator(layout.comm)?;
                notes.job.enter(handle).inspect(|entered| notes.add(entry(entered)))
            }) else {
                return;
            };
            let mut note = Exchange::new(
                if layout.has_request { ExchangeKind::Posted } else { ExchangeKind::Finished },
                comm.id,
            );
            if !comm.is_inter {
                (note.link, note.bytes) = (link, bytes_of(notes, layout.bytes, &comm));
                if layout.has_root {
                    note.peer = comm.in_job(notes.args[layout.comm - 1] as u32 as usize);
                }
            }
            notes.add(note);
            if layout.has_request {
                let request = Request {
                    comm,
                    operation: Operation::Collective(link),
                    is_persistent: false,
                    posted: notes.end,
                };
                notes.job.requests.insert(notes.handle_behind(layout.comm + 1), request);
            }
        })
    }
}

/// # Safety
/// For this and the next, the call must have succeeded, and here it must have written a communicator through this argument.
pub unsafe fn note_new(notes: &mut Notes, place: usize) {
    // SAFETY: the caller vouches for it. A rank that was left out gets `MPI_COMM_NULL`, which must not be asked about.
    let made = unsafe {
        let handle = notes.handle_behind(place);
        (!notes.library.is_null(handle)).then(|| notes.job.add(notes.library, handle)).flatten()
    };
    if let Some(comm) = made {
        notes.add(sized(ExchangeKind::Joined, &comm));
    }
}

/// Adds the whole job's communicator, so that even the first collective can be numbered as it is entered.
pub unsafe fn note_world(notes: &mut Notes) {
    // SAFETY: MPI has just been initialised.
    let (is_serial, world) =
        unsafe { (notes.library.is_serial(), notes.job.add(notes.library, notes.library.world())) };
    IS_SERIAL.store(is_serial, Relaxed);
    if let Some(comm) = world {
        notes.add(sized(ExchangeKind::Joined, &comm));
    }
}

/// # Safety
/// The call's first argument must be null, or point to a communicator's handle.
pub unsafe fn free(call: &mut MpiCall) -> usize {
    // SAFETY: the caller vouches for it.
    unsafe {
        if let pointer @ 1.. = call.invocation.args[0] {
            Job::lock().job().forget(call.library.handle_at(pointer, 0));
        }
        call.run(|_| {})
    }
}
