//! The reports on Python frames. They have no rows for a trace that has no such frames.

mod gpu;
pub mod hot_lines;
mod samples;

use super::report::{Headline, KnownApi, Report};
use crate::accumulators::samples::SampleCounts;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    vec![
        Report::new("python_sum", "Python functions, by CPU samples", samples::by_function)
            .headline(Headline::Code)
            .accumulating::<SampleCounts>(),
        Report::new("python_line_sum", "Python lines, by CPU samples", samples::by_line)
            .accumulating::<SampleCounts>(),
        Report::new("python_gpu_sum", "GPU work, by the Python line that launched it", gpu::table),
    ]
}
