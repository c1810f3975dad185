//! The list of rules. Each has a file here.

mod compile;
mod copies;
mod crowding;
mod gil;
mod hitches;
mod hung;
mod idle;
mod kernel;
mod late;
mod launches;
mod locks;
mod regions;
mod slow;
mod small_grids;
mod stalls;
mod startup;
mod straggler;
mod stuck;
mod sync;
mod throttling;
mod waits;

use super::rule::{Rule, new_gpu_rule, over_segments};

/// A short gap in a GPU's work goes to the first of the GPU rules that claims it.
pub const RULES: &[Rule] = &[
    Rule::OneTrace(over_segments::<compile::Compilations>),
    Rule::OneTrace(over_segments::<locks::Locks>),
    Rule::OneTrace(over_segments::<stuck::Stuck>),
    Rule::OneTrace(crowding::find),
    Rule::OneTrace(regions::find),
    Rule::OneTrace(over_segments::<throttling::Throttling>),
    Rule::Path(gil::find),
    Rule::OneTrace(hitches::find),
    Rule::OneTrace(slow::find_in_ranges),
    Rule::Path(slow::find_in_bursts),
    Rule::Path(stalls::find),
    Rule::Path(waits::find),
    Rule::Path(compile::find_on_path),
    Rule::Gpu(new_gpu_rule::<startup::Startup>),
    Rule::Gpu(new_gpu_rule::<idle::Idle>),
    Rule::Gpu(new_gpu_rule::<copies::Copies>),
    Rule::Gpu(new_gpu_rule::<sync::Syncs>),
    Rule::Gpu(new_gpu_rule::<launches::Launches>),
    Rule::Gpu(new_gpu_rule::<kernel::Kernels>),
    Rule::Gpu(new_gpu_rule::<small_grids::SmallGrids>),
    Rule::AllTraces(hung::find),
    Rule::AllTraces(straggler::find),
    Rule::AllTraces(late::find_uneven),
];
