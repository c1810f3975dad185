//! MPI, through the C functions of a library with Open MPI's ABI, MPICH's, or the standard one.
//!
//! `MPI_Send` and `PMPI_Send` get one thunk. So calls from Fortran, and those that a user's own tool passes on, are seen once.
//!
//! Ranks never talk to each other for our sake. Each numbers its messages and collectives by rules that give the same numbers
//! on every rank (`job.rs`), and readers match those.

mod call;
mod collectives;
mod job;
mod library;
mod messages;
mod plan;
mod requests;

use crate::hook::{Invocation, Object, Wrapping};
use crate::scan::Hooks;
use crate::thread;
use call::MpiCall;
use library::Library;
use plan::{Action, Plan};
use trace_ringbuf::Status;
use trace_vocabulary::Api;

pub const HOOKS: Hooks = Hooks::of_libraries(Api::Mpi, follow);
const WRAPPING: Wrapping = Wrapping { api: Api::Mpi, handler: |_| Some(handle) };

fn follow(object: &Object) {
    Plan::prepare();
    if !Library::adopt(object) {
        let detail = "its calls are timed, but have no arguments: only one MPI in a process is read, and only \
                      the ABIs of Open MPI, MPICH and MPI 5 are known";
        thread::report_status(Api::Mpi, Status::NotHooked, format_args!("{detail}"));
    }
    WRAPPING.follow(object);
}

/// # Safety
/// The invocation must be of an MPI function.
unsafe fn handle(invocation: &mut Invocation) -> usize {
    let (plan, library) = (Plan::of(invocation.hook.call), Library::of(invocation.hook.provider));
    // SAFETY: each plan has the places of its own function's arguments.
    unsafe {
        let Some(library) = library else { return invocation.recorded() };
        let Some(mut call) = MpiCall::new(invocation, library, plan) else { return invocation.forward() };
        match plan.action {
            Action::Time => call.run(|_| {}),
            Action::Collective(layout) => collectives::run(&mut call, layout),
            Action::Create { new } => call.run(|notes| collectives::note_new(notes, new)),
            Action::Initialize => call.run(|notes| collectives::note_world(notes)),
            Action::Free => collectives::free(&mut call),
            Action::Send(mode) => call.run(|notes| messages::note_send(notes, mode)),
            Action::PostReceive(mode) => call.run(|notes| messages::note_posted(notes, mode)),
            Action::Receive(layout) => messages::receive(&mut call, layout),
            Action::Start { many } => call.run(|notes| requests::note_starts(notes, many)),
            Action::Complete(layout) => requests::complete(&mut call, layout),
            Action::FreeRequest => requests::free(&mut call),
            Action::Cancel => call.run(|notes| notes.job.has_cancelled = true),
        }
    }
}
