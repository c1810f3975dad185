//! The calls that start, complete and free requests.

use super::call::{MpiCall, Notes};
use super::job::{Job, Operation, Request};
use super::library::{Handle, StatusRoom};
use super::messages::{add_received, add_sent};
use super::plan::{Completed, Completion};
use trace_ringbuf::{Exchange, ExchangeKind, Ticks};

/// An array of up to this many requests is copied without an allocation.
const FEW: usize = 8;

/// # Safety
/// The call must be an `MPI_Start` that has succeeded or, if it has `many` requests, an `MPI_Startall`.
pub unsafe fn note_starts(notes: &mut Notes, many: bool) {
    let (count, array) =
        if many { (notes.args[0] as u32 as usize, notes.args[1]) } else { (1, notes.args[0]) };
    for index in 0..count {
        // SAFETY: the caller vouches for it.
        let handle = unsafe { notes.library.handle_at(array, index) };
        let Some(request) = notes.job.requests.get_mut(&handle) else { continue };
        request.posted = notes.end;
        if let Request { comm, operation: Operation::Send(message), .. } = *request {
            add_sent(notes, &comm, message);
        }
    }
}

/// Gives when the request was posted, if it is one that we know and was active.
///
/// # Safety
/// `status` must be that of the request, which has just completed.
#[inline(always)]
unsafe fn note_completed(notes: &mut Notes, handle: Handle, status: usize) -> Option<Ticks> {
    let request @ Request { comm, operation, posted, .. } = notes.job.requests.remove(&handle)?;
    if request.is_persistent {
        notes.job.requests.insert(handle, Request { posted: Ticks(0), ..request });
    }
    match operation {
        _ if posted == Ticks(0) => return None,
        Operation::Send(_) => {}
        // SAFETY: the caller vouches for it.
        Operation::Receive => unsafe { add_received(notes, &comm, status, false) },
        Operation::Collective(link) => {
            notes.add(Exchange { link, ..Exchange::new(ExchangeKind::Finished, comm.id) })
        }
    }
    Some(posted)
}

/// `count` places, from `few` if that has enough.
#[inline(always)]
fn room<'a, T: Copy>(few: &'a mut [T; FEW], many: &'a mut Vec<T>, count: usize) -> &'a mut [T] {
    if count > FEW {
        many.resize(count, few[0]);
        return many;
    }
    &mut few[..count]
}

/// # Safety
/// The call must have this layout.
#[inline(always)]
pub unsafe fn complete(call: &mut MpiCall, Completion { which, statuses }: Completion) -> usize {
    let (library, args) = (call.library, &mut call.invocation.args);
    let (count, array) = if which == Completed::One { (1, args[0]) } else { (args[0] as i32, args[1]) };
    let count = usize::try_from(count).ok().filter(|_| array != 0).unwrap_or(0);
    // The call sets the handles of the requests that it completes to null.
    let (mut few, mut many) = ([library.handle(0); FEW], Vec::new());
    let handles = room(&mut few, &mut many, count);
    for (index, copy) in handles.iter_mut().enumerate() {
        // SAFETY: the program gave that many.
        *copy = unsafe { library.handle_at(array, index) };
    }
    let (mut few, mut many) = ([StatusRoom::default(); FEW], Vec::new());
    if library.is_ignored(args[statuses]) {
        let needed = if matches!(which, Completed::All | Completed::Some) { count } else { 1 };
        args[statuses] = room(&mut few, &mut many, needed).as_mut_ptr() as usize;
    }
    // SAFETY: our own statuses outlive the call, and what is read afterwards is what it has written.
    unsafe {
        call.run(|notes| {
            let (args, first) = (notes.args, notes.args[statuses]);
            let int_at = |place: usize, index| usize::try_from(*(args[place] as *const i32).add(index)).ok();
            let completed = match which {
                Completed::One | Completed::All => count,
                Completed::Any => 1,
                Completed::Some => int_at(2, 0).unwrap_or(0),
            };
            let mut earliest = u64::MAX;
            for nth in 0..completed {
                let index = match which {
                    Completed::One | Completed::All => Some(nth),
                    Completed::Any => int_at(2, 0),
                    Completed::Some => int_at(3, nth),
                };
                if let Some(&handle) = index.and_then(|index| handles.get(index)) {
                    let posted = note_completed(notes, handle, first + nth * library.status_size());
                    earliest = posted.map_or(earliest, |posted| earliest.min(posted.0));
                }
            }
            if earliest < u64::MAX {
                notes.add_posted(Ticks(earliest));
            }
        })
    }
}

/// # Safety
/// The call's first argument must be null, or point to a request's handle.
pub unsafe fn free(call: &mut MpiCall) -> usize {
    // SAFETY: the caller vouches for it.
    unsafe {
        if let pointer @ 1.. = call.invocation.args[0] {
            Job::lock().job().requests.remove(&call.library.handle_at(pointer, 0));
        }
        call.run(|_| {})
    }
}
