//! OpenMP's parallel regions. GCC's runtime has no interface for tools, so its entry points are hooked. LLVM's and Intel's
//! have OMPT. Both give the same three calls: `omp_parallel`, `omp_work` and `omp_barrier`.

mod gomp;
mod ompt;
mod team;

use crate::hook::{self, Object};
use crate::scan::Hooks;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use trace_vocabulary::Api;

pub const HOOKS: Hooks = Hooks::of_libraries(Api::OpenMp, follow);

/// LLVM's runtime has GCC's entry points too, and conda installs it under GCC's name.
fn follow(library: &Object) {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    if library.symbol("__kmpc_fork_call").is_none() {
        gomp::WRAPPING.follow(library);
    } else if LAST.swap(library.base(), Relaxed) != library.base() {
        hook::report_hooked(library, Api::OpenMp);
    }
}
