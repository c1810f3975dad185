//! PyTorch's operators and `record_function` ranges, through the callbacks that its own profiler uses.
//!
//! They are registered as its library loads, for all threads. The program is not changed, and `torch.profiler` works
//! beside them.

mod library;
mod modules;
mod operators;
mod record;
mod regions;
mod shapes;

use crate::hook::{self, Object};
use crate::scan::Hooks;
use crate::session;
use library::{Callback, Library};
use trace_vocabulary::Api;

pub const HOOKS: Hooks = Hooks::of_libraries(Api::Pytorch, follow);

/// The scopes of `at::RecordScope` whose ranges need not nest, or end on the thread that began them: TorchScript's
/// functions and the user's own ranges.
const REGION_SCOPES: [usize; 2] = [2, 7];

fn follow(object: &Object) {
    if library::get().is_some() {
        return;
    }
    let Some(library) = Library::adopt(object) else {
        return hook::report_failure(object, Api::Pytorch, "it lacks the profiling callbacks of PyTorch 2");
    };
    let wants_shapes = session::get().is_some_and(|session| session.operator_shapes);
    let of_operators = std::array::from_fn(|scope| !REGION_SCOPES.contains(&scope));
    let start = library::start_callback!(operators::start);
    operators::set_handle(library.add_callback(Callback::new(
        start,
        operators::end,
        of_operators,
        wants_shapes,
    )));
    let start = library::start_callback!(regions::start);
    library.add_callback(Callback::new(start, regions::end, of_operators.map(|is_one| !is_one), false));
    hook::report_hooked(object, Api::Pytorch);
}
