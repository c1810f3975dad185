//! The command with which Nsight Compute measures how well one launch of a CUDA kernel coalesces its memory accesses.

use super::rule::Work;
use super::survey::Survey;
use crate::names::bare_kernel_name;
use trace_format::{Class, Kind, Merge, Order, Track, TrackId, Window};
use trace_vocabulary::{Api, FactKey};

/// Sectors for each request, of global loads and of global stores.
const METRICS: &str = "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio,\
                       l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_st.ratio";

/// Nsight Compute knows a kernel by its bare name, which all instances of a template share. So it must skip this many.
fn earlier_namesakes(survey: &Survey, queue: &Track, kernel: &Work) -> usize {
    let (catalog, name) = (survey.catalog, bare_kernel_name(survey.name(kernel.event.label)));
    let is_queue = |track: &Track| (track.process, track.source) == (queue.process, queue.source);
    // It counts launches, and kernels on different streams need not start in that order.
    let mut work = Merge::new(survey.trace, Order::Launch, Window::ALL, |kind| kind == Kind::GPU, is_queue);
    let (launched, mut count) = (kernel.launch.map_or(kernel.event.start, |launch| launch.start), 0);
    while let Some((segment, other)) = work.next_event()
        && segment.launch(&other).map_or(other.start, |launch| launch.start) < launched
    {
        let is_kernel = catalog[other.label].class == Class::KERNEL;
        count += usize::from(is_kernel && bare_kernel_name(survey.name(other.label)) == name);
    }
    count
}

/// `None` for a kernel of another API.
pub fn command(survey: &Survey, queue: TrackId, kernel: &Work) -> Option<String> {
    let (catalog, queue) = (survey.catalog, &survey.catalog[queue]);
    if &catalog[queue.source] != Api::Cuda.name() {
        return None;
    }
    let name = shlex::try_quote(bare_kernel_name(survey.name(kernel.event.label))).ok()?;
    let skipped = earlier_namesakes(survey, queue, kernel);
    let program = catalog.fact(FactKey::ShellCommand.name()).unwrap_or("PROGRAM");
    Some(format!(
        "ncu --kernel-name {name} --launch-skip {skipped} --launch-count 1 --metrics {METRICS} {program}"
    ))
}
