//! The part of an API's row that readers need. A trace stores it, so a reader can handle an API that it has never heard of.

named! {
    /// What sort of events an API gives, which decides how reports and findings treat them.
    ApiKind {
        /// Calls that launch GPU work, and that work. Its ranges, if it has any, are debug groups.
        Gpu = "gpu",
        /// Ranges and marks with which a program labels its own work.
        Annotations = "annotations",
        /// Calls in which a thread may block in the operating system. Only the slow ones are recorded.
        Blocking = "blocking",
        /// The calls of any other library.
        Library = "library",
        /// The operators of a machine learning framework, as ranges.
        Operators = "operators",
        /// The waits for an interpreter's global lock, and the holds that caused them, as ranges.
        InterpreterLock = "interpreter-lock",
    }
}

impl ApiKind {
    /// Whether its ranges say what the program was working on, and so can start a capture or a snapshot.
    pub fn names_work(self) -> bool {
        matches!(self, Self::Annotations | Self::Operators)
    }
}

named! {
    /// What a function is for.
    Role {
        /// It gives the GPU work to do.
        Launch = "launch",
        /// It copies memory to, from or within the GPU.
        Copy = "copy",
        /// It waits for the GPU.
        Sync = "sync",
        /// It shows a frame, and may wait for the GPU or the display.
        Present = "present",
        /// It builds a kernel, a shader or a pipeline.
        Compile = "compile",
        /// It makes or frees memory or objects.
        Allocate = "allocate",
        /// It takes a lock.
        Lock = "lock",
        /// It waits for a thread or a process to end.
        Join = "join",
        /// It waits for a signal or a message from another thread or process.
        Await = "await",
        Sleep = "sleep",
        /// It exchanges data with other ranks of a job, or waits for them.
        Communicate = "communicate",
        /// It reads or writes a file.
        File = "file",
        /// It has a team of threads run a parallel region.
        Fork = "fork",
        /// It is one thread's part in a parallel region.
        Work = "work",
        /// It waits for the other threads of a team.
        Barrier = "barrier",
    }
}

impl Role {
    /// Whether the time in such a call is the program's own code running.
    pub fn runs_own_code(self) -> bool {
        matches!(self, Self::Fork | Self::Work)
    }

    /// Whether a GPU API's calls of this role are given their Python stacks.
    pub fn has_python_stack(self) -> bool {
        matches!(self, Self::Launch | Self::Copy | Self::Sync | Self::Present)
    }
}

/// The names of an API's reports, where Nsight Systems has names of its own for them. An empty one is the usual name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReportNames<'a> {
    /// Usually `NAME_api_sum`.
    pub calls: &'a str,
    /// Usually `NAME_sum`.
    pub ranges: &'a str,
    /// Of debug groups, in GPU time. Usually `NAME_gpu_range_sum`.
    pub gpu_ranges: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Description<'a> {
    /// On the command line and in a trace, such as `opencl`.
    pub name: &'a str,
    /// In a sentence, such as `OpenCL`.
    pub title: &'a str,
    pub kind: ApiKind,
    /// Its own word for a GPU queue.
    pub queue_word: &'a str,
    /// Its own word for ranges.
    pub ranges_word: &'a str,
    /// For each role, the starts of its functions' names, with spaces between them. The first role that matches counts.
    pub roles: &'a [(Role, &'a str)],
    pub reports: ReportNames<'a>,
    /// Each report on GPU work has a copy for this API alone, such as `NAME_gpu_kern_sum`.
    pub own_gpu_reports: bool,
    /// `--max-overhead` never stops recording its events.
    pub never_shed: bool,
    /// How to get host memory that the GPU can copy from directly. Findings give it as advice.
    pub pinned_memory: &'a str,
    /// What the API calls a list of work that is recorded once and launched many times.
    pub replayable_work: &'a str,
}

impl Description<'_> {
    /// What a row leaves out.
    pub const DEFAULT: Self = Self {
        name: "",
        title: "",
        kind: ApiKind::Library,
        queue_word: "queue",
        ranges_word: "ranges",
        roles: &[],
        reports: ReportNames { calls: "", ranges: "", gpu_ranges: "" },
        own_gpu_reports: false,
        never_shed: false,
        pinned_memory: "",
        replayable_work: "",
    };

    /// `None` for a function that has no special role.
    pub fn role_of(&self, function: &str) -> Option<Role> {
        let matches = |starts: &str| starts.split_ascii_whitespace().any(|start| function.starts_with(start));
        self.roles.iter().find(|(_, starts)| matches(starts)).map(|&(role, _)| role)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Api, Role};

    #[test]
    fn a_function_has_the_first_role_that_matches() {
        let role = |api: Api, function| api.description().role_of(function);
        assert_eq!(role(Api::Vulkan, "vkCreateComputePipelines"), Some(Role::Compile));
        assert_eq!(role(Api::Vulkan, "vkCreateBuffer"), Some(Role::Allocate));
        assert_eq!(role(Api::OpenCl, "clEnqueueReadBuffer"), Some(Role::Copy));
        assert_eq!(role(Api::OpenCl, "clEnqueueNDRangeKernel"), Some(Role::Launch));
        assert_eq!(role(Api::OpenCl, "clGetDeviceInfo"), None);
        assert_eq!(role(Api::OpenCl, "vkCreateBuffer"), None);
    }
}
