//! The reports of `trace stats`. Their names and columns are a contract with users' scripts.

pub mod busy;
mod cpu;
pub mod durations;
pub mod frames;
mod gpu;
pub mod projection;
mod ranks;
mod scheduling;
mod summary;
mod write;

pub use write::{readable, write_reports, write_reports_apart};

use crate::render::Format;
use crate::scan::Totals;
use crate::table::Table;
use crate::{Input, Selection, recorded, text};
use cpu::Samples;
use durations::Durations;
use trace_format::Kind;

const OPENGL: Option<&str> = Some("opengl");
const VULKAN: Option<&str> = Some("vulkan");
const CUDA: Option<&str> = Some("cuda");

#[derive(Clone, Copy)]
enum Recipe {
    Summary,
    Durations(Durations),
    MemorySizes,
    KernelExecution,
    Listing,
    Projection,
    Frames,
    Ranks,
    Samples(Samples),
    Threads,
    Cpus,
    Wakeups,
}

/// One of the reports.
pub struct Report {
    pub name: &'static str,
    pub title: &'static str,
    recipe: Recipe,
    /// Only events from this source count.
    source: Option<&'static str>,
}

const fn report(
    name: &'static str,
    title: &'static str,
    recipe: Recipe,
    source: Option<&'static str>,
) -> Report {
    Report { name, title, recipe, source }
}

impl Report {
    #[rustfmt::skip]
    pub const ALL: &[Self] = &[
        report("summary", "The recording as a whole", Recipe::Summary, None),
        report("rank_sum", "Ranks, by the time that they did not spend waiting for each other", Recipe::Ranks, None),
        report("nvtx_sum", "NVTX ranges", Recipe::Durations(Durations::Ranges), Some("nvtx")),
        report("osrt_sum", "Blocking calls", Recipe::Durations(Durations::Calls), Some("osrt")),
        report("cuda_api_sum", "CUDA calls", Recipe::Durations(Durations::Calls), CUDA),
        report("opencl_api_sum", "OpenCL calls", Recipe::Durations(Durations::Calls), Some("opencl")),
        report("opengl_api_sum", "OpenGL calls", Recipe::Durations(Durations::Calls), OPENGL),
        report("vulkan_api_sum", "Vulkan calls", Recipe::Durations(Durations::Calls), VULKAN),
        report("frame_sum", "Frames", Recipe::Frames, None),
        report("opengl_khr_range_sum", "OpenGL debug groups, in CPU time", Recipe::Durations(Durations::Ranges), OPENGL),
        report("opengl_khr_gpu_range_sum", "OpenGL debug groups, in GPU time", Recipe::Durations(Durations::Groups), OPENGL),
        report("vulkan_marker_sum", "Vulkan labels, in CPU time", Recipe::Durations(Durations::Ranges), VULKAN),
        report("vulkan_gpu_marker_sum", "Vulkan labels, in GPU time", Recipe::Durations(Durations::Groups), VULKAN),
        report("gpu_sum", "GPU work", Recipe::Durations(Durations::Work), None),
        report("gpu_kern_sum", "GPU kernels", Recipe::Durations(Durations::Kernels), None),
        report("gpu_mem_time_sum", "GPU memory operations, by time", Recipe::Durations(Durations::Memory), None),
        report("gpu_mem_size_sum", "GPU memory operations, by size", Recipe::MemorySizes, None),
        report("kern_exec_sum", "Kernels from launch to end: Total, API call, Queue, Kernel", Recipe::KernelExecution, None),
        report("nvtx_gpu_proj_sum", "NVTX ranges, by the GPU work that they launched", Recipe::Projection, None),
        report("gpu_trace", "Each piece of GPU work", Recipe::Listing, None),
        report("cuda_gpu_sum", "CUDA's part of gpu_sum", Recipe::Durations(Durations::Work), CUDA),
        report("cuda_gpu_kern_sum", "CUDA's part of gpu_kern_sum", Recipe::Durations(Durations::Kernels), CUDA),
        report("cuda_gpu_mem_time_sum", "CUDA's part of gpu_mem_time_sum", Recipe::Durations(Durations::Memory), CUDA),
        report("cuda_gpu_mem_size_sum", "CUDA's part of gpu_mem_size_sum", Recipe::MemorySizes, CUDA),
        report("cuda_kern_exec_sum", "CUDA's part of kern_exec_sum", Recipe::KernelExecution, CUDA),
        report("cuda_gpu_trace", "CUDA's part of gpu_trace", Recipe::Listing, CUDA),
        report("cuda_nvtx_gpu_proj_sum", "CUDA's part of nvtx_gpu_proj_sum", Recipe::Projection, CUDA),
        report("cpu_sum", "Functions, by CPU samples", Recipe::Samples(Samples::Functions), None),
        report("cpu_line_sum", "Source lines, by CPU samples", Recipe::Samples(Samples::Lines), None),
        report("cpu_module_sum", "Modules, by CPU samples", Recipe::Samples(Samples::Modules), None),
        report("cpu_thread_sum", "Threads, by CPU samples", Recipe::Samples(Samples::Threads), None),
        report("cpu_top_down", "Call tree: each function above those that it called", Recipe::Samples(Samples::TopDown), None),
        report("cpu_bottom_up", "Call tree: each function above its callers", Recipe::Samples(Samples::BottomUp), None),
        report("thread_sum", "Threads, by time on a CPU", Recipe::Threads, None),
        report("core_sum", "CPUs, with the thread that ran longest on each", Recipe::Cpus, None),
        report("wakeup_sum", "Who woke whom", Recipe::Wakeups, None),
    ];

    /// Those that are made when none is named. A second projection would take a pass of its own, only to repeat the first.
    fn usual() -> impl Iterator<Item = &'static Self> {
        Self::ALL
            .iter()
            .filter(|report| !matches!(report.recipe, Recipe::Projection) || report.source.is_none())
    }

    /// Whether it repeats the report for every API, as it does when all the GPU work is CUDA's.
    fn is_repeat(&self, totals: &[Totals]) -> bool {
        let mut families = totals.iter().flat_map(|totals| totals.families.keys());
        self.source == CUDA
            && self.scans(Kind::GPU)
            && families.all(|&(kind, source)| kind != Kind::GPU || Some(source) == self.source)
    }

    /// Whether the parallel scan must read events of this kind for it.
    fn scans(&self, kind: Kind) -> bool {
        match self.recipe {
            Recipe::Summary => kind != Kind::CPU,
            Recipe::Durations(durations) => kind == durations.kind(),
            Recipe::MemorySizes | Recipe::KernelExecution | Recipe::Listing => kind == Kind::GPU,
            Recipe::Projection | Recipe::Ranks => false,
            Recipe::Frames => kind == Kind::FRAME,
            Recipe::Samples(_) => kind == Kind::SAMPLE,
            Recipe::Threads => matches!(kind, Kind::SWITCH | Kind::COUNTER),
            Recipe::Cpus | Recipe::Wakeups => kind == Kind::SWITCH,
        }
    }

    /// Says so if the events that it counts stop before the run does.
    fn note_on_shedding(&self, data: Data) -> Option<String> {
        let (kind, source) = match self.recipe {
            Recipe::Durations(durations) => (durations.kind(), self.source?),
            Recipe::Projection => (Kind::RANGE, "nvtx"),
            Recipe::Threads | Recipe::Cpus | Recipe::Wakeups => (Kind::SWITCH, ""),
            _ => return None,
        };
        let catalogs = data.inputs.iter().map(|input| input.trace.catalog());
        let with_events = catalogs.filter(|catalog| recorded::has_track(catalog, kind, source));
        let from = with_events.filter_map(|catalog| recorded::shed_from(catalog, kind, source)).min()?;
        (from < data.selection.window.to).then(|| {
            format!(
                "this is complete only up to {}, when --max-overhead shed these events",
                text::duration(from.0 as f64)
            )
        })
    }

    fn table<'a>(&self, data: Data<'a>) -> Table<'a> {
        let table = self.follow_recipe(Data { source: self.source, ..data });
        let notes = table.note.into_iter().chain(self.note_on_shedding(data));
        Table { note: notes.reduce(|first, second| format!("{first}; {second}")), ..table }
    }

    fn follow_recipe<'a>(&self, data: Data<'a>) -> Table<'a> {
        match self.recipe {
            Recipe::Summary => summary::Summary::new(data).table(),
            Recipe::Durations(durations) => durations.table(data),
            Recipe::MemorySizes => gpu::memory_sizes(data),
            Recipe::KernelExecution => gpu::kernel_execution(data),
            Recipe::Listing => gpu::listing(data),
            Recipe::Projection => projection::table(data),
            Recipe::Ranks => ranks::table(data),
            Recipe::Frames => frames::table(data),
            Recipe::Samples(samples) => samples.table(data),
            Recipe::Threads => scheduling::threads(data),
            Recipe::Cpus => scheduling::cpus(data),
            Recipe::Wakeups => scheduling::wakeups(data),
        }
    }
}

/// What to report.
pub struct Query {
    /// When empty: the summary, then every report that has rows.
    pub reports: Vec<&'static Report>,
    pub selection: Selection,
    pub format: Format,
    /// A frame that takes longer is a hitch. By default, twice the median.
    pub frame_budget: Option<std::time::Duration>,
}

impl Query {
    fn chosen(&self) -> Vec<&'static Report> {
        if self.reports.is_empty() { Report::usual().collect() } else { self.reports.clone() }
    }

    fn data<'a>(&'a self, inputs: &'a [Input], totals: &'a [Totals<'a>]) -> Data<'a> {
        let frame_budget_ns = self.frame_budget.map(|budget| budget.as_nanos() as u64);
        Data { inputs, totals, selection: &self.selection, frame_budget_ns, source: None }
    }
}

/// What a report is made from.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    inputs: &'a [Input],
    totals: &'a [Totals<'a>],
    selection: &'a Selection,
    frame_budget_ns: Option<u64>,
    source: Option<&'static str>,
}

impl Data<'_> {
    fn wants(&self, source: &str) -> bool {
        self.source.is_none_or(|wanted| wanted == source)
    }
}
