//! The sources of imported events that `trace` cannot record, and so has no row for.

use trace_vocabulary::{ApiKind, Description, ReportNames, Role};

pub type Source = &'static Description<'static>;

/// Whatever is not one of Kineto's events.
pub const CHROME: Source = &Description {
    name: "chrome",
    title: "Chrome trace",
    kind: ApiKind::Annotations,
    ..Description::DEFAULT
};

pub const PYTHON_FUNCTIONS: Source = &Description {
    name: "python-function",
    title: "Python",
    kind: ApiKind::Annotations,
    ranges_word: "functions",
    reports: ReportNames { calls: "", ranges: "python_function_sum", gpu_ranges: "" },
    ..Description::DEFAULT
};

pub const HIP: Source = &Description {
    name: "hip",
    title: "HIP",
    kind: ApiKind::Gpu,
    queue_word: "stream",
    roles: &[
        (
            Role::Launch,
            "hipLaunch hipExtLaunch hipModuleLaunch hipExtModuleLaunch hipHccModuleLaunch hipGraphLaunch hipMemset",
        ),
        (Role::Copy, "hipMemcpy"),
        (Role::Sync, "hipDeviceSync hipStreamSync hipEventSync hipCtxSync"),
        (Role::Compile, "hipModuleLoad hipGraphInstantiate"),
        (
            Role::Allocate,
            "hipMalloc hipExtMalloc hipFree hipHostMalloc hipHostAlloc hipHostFree hipHostRegister",
        ),
    ],
    own_gpu_reports: true,
    pinned_memory: "hipHostMalloc, or pin_memory=True",
    replayable_work: "a HIP graph",
    ..Description::DEFAULT
};

/// Any other vendor's calls and work.
pub const ACCELERATOR: Source =
    &Description { name: "accelerator", title: "Accelerator", kind: ApiKind::Gpu, ..Description::DEFAULT };
