//! GCC's runtime. The compiler moves a region's body into a function, and each `GOMP_parallel` takes that and its data first.

use super::team::{self, Team};
use crate::hook::{Invocation, Wrapping};
use crate::sys;
use trace_vocabulary::Api;

pub const WRAPPING: Wrapping = Wrapping {
    api: Api::OpenMp,
    handler: |name| {
        team::prepare();
        Some(match name {
            "GOMP_parallel_reductions" => parallel::<true>,
            _ if name.starts_with("GOMP_parallel") => parallel::<false>,
            _ => barrier,
        })
    },
};

/// The data that the runtime is given in place of the program's.
#[repr(C)]
struct Region<'a> {
    /// For a region with task reductions, the runtime reads the first word of the data.
    first_word: usize,
    body: usize,
    data: usize,
    team: &'a Team,
}

/// Does something of ours on a thread of the team, which must not see `errno` change.
fn quietly<T>(work: impl FnOnce() -> T) -> T {
    let _errno = sys::SavedErrno::new();
    work()
}

unsafe extern "C-unwind" fn run_body(region: *const Region) {
    // SAFETY: the runtime passes on the data that `parallel` gave it, which lives until the region has ended.
    unsafe {
        let Region { body, data, team, .. } = *region;
        let work = quietly(|| team.begin_work());
        std::mem::transmute::<usize, unsafe extern "C-unwind" fn(usize)>(body)(data);
        quietly(|| work.into_iter().for_each(|work| team.arrive(work)));
    }
}

unsafe fn parallel<const HAS_REDUCTIONS: bool>(call: &mut Invocation) -> usize {
    let [body, data, ..] = call.args;
    // SAFETY: our function and its data stand in for the program's, and outlive the call.
    unsafe {
        let Some(team) = Team::begin(body) else { return call.forward() };
        let first_word = if HAS_REDUCTIONS { *call.argument(1) } else { 0 };
        let region = Region { first_word, body, data, team: &team };
        (call.args[0], call.args[1]) = (run_body as *const () as usize, &raw const region as usize);
        let result = call.forward();
        team.end();
        result
    }
}

unsafe fn barrier(call: &mut Invocation) -> usize {
    team::begin_barrier();
    // SAFETY: no argument is changed.
    let result = unsafe { call.forward() };
    team::end_barrier();
    result
}
