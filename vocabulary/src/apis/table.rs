//! The table of APIs. To add one, add a row at the end, and the folder that it names in `agent/src/apis`.
//!
//! A row's place is part of its correlation ids, so rows are never moved or removed.

use super::functions::functions;
use super::{Advice, ApiKind, Description, Drivers, ProfilingLibrary, ReportNames, Role, Row, Setting};
use crate::WarningCode;

/// The variable that switches our Vulkan layer on.
pub const VULKAN_LAYER_SWITCH: &str = "TRACE_VULKAN";

/// The leading `$` lets this define a macro that has an argument of its own.
macro_rules! apis {
    ($dollar:tt $($variant:ident in $folder:ident => $row:expr,)*) => {
        /// An API whose events the agent can record.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Api {
            $($variant,)*
        }

        static ROWS: [Row; Api::COUNT] = [$($row,)*];

        impl Api {
            /// In the table's order, so `ALL[api as usize]` is `api`.
            pub const ALL: [Self; [$(stringify!($variant),)*].len()] = [$(Self::$variant,)*];

            pub const fn row(self) -> &'static Row {
                &ROWS[self as usize]
            }
        }

        /// Calls a macro with the name of each API's folder in the agent, in the table's order.
        #[macro_export]
        macro_rules! with_api_folders {
            ($dollar callback:ident) => {
                $dollar callback! { $($folder)* }
            };
        }
    };
}

apis! {
    $

    Cuda in cuda => Row {
        description: Description {
            name: "cuda",
            title: "CUDA",
            kind: ApiKind::Gpu,
            queue_word: "stream",
            roles: &[
                (Role::Launch, "cudaLaunch cuLaunch cudaGraphLaunch cuGraphLaunch cudaMemset cuMemset"),
                (Role::Copy, "cudaMemcpy cuMemcpy"),
                (Role::Sync, "cudaDeviceSync cudaStreamSync cudaEventSync cudaThreadSync cuCtxSync cuStreamSync cuEventSync"),
                (Role::Compile, "cuModuleLoad cuLibraryLoad cuLink cudaLibraryLoad cudaGraphInstantiate cuGraphInstantiate"),
                (Role::Allocate, "cudaMalloc cudaFree cudaHostAlloc cudaHostRegister cuMemAlloc cuMemFree cuMemHostAlloc"),
            ],
            own_gpu_reports: true,
            never_shed: true,
            pinned_memory: "cudaMallocHost, or pin_memory=True",
            replayable_work: "a CUDA graph",
            ..Description::DEFAULT
        },
        libraries: &["libcuda"],
        // CUPTI reports CUDA's calls. These are CUPTI's own, with which another profiler would take it over.
        functions: functions!("cuda.txt"),
        variables: &[("CUDA_INJECTION64_PATH", Setting::AgentPath)],
        calls_the_agent: true,
        polls: &["cudaEventQuery", "cudaStreamQuery", "cuEventQuery", "cuStreamQuery"],
        // A discrete GPU, one through WSL, and a Jetson's.
        drivers: Drivers { devices: &["/dev/nvidiactl", "/dev/dxg", "/dev/nvgpu", "/dev/nvhost-ctrl-gpu"], ..Drivers::NONE },
        advice: Advice {
            no_driver: "check `nvidia-smi` and CUDA_VISIBLE_DEVICES; start a container with `--gpus all`",
            profiling_library: Some(ProfilingLibrary {
                missing: (
                    WarningCode::CuptiMissing,
                    "install the CUPTI of the program's CUDA release, from the toolkit or with `pip install \
                     nvidia-cuda-cupti-cu12` (`nvidia-cuda-cupti` for CUDA 13), and name it with --cupti",
                ),
                busy: (
                    WarningCode::CuptiBusy,
                    "only one tool can use CUPTI at a time: switch off torch.profiler, Nsight or cuda-gdb for this run, \
                     or leave cuda out of -t",
                ),
                denied: (WarningCode::CuptiMissing, "run trace with sudo; to try without, name the CUPTI with --cupti"),
                unflushed: [
                    "it ended without running its exit handlers, or outlived the recording, so CUPTI never delivered \
                     its last buffers",
                    "those hold the last 200 ms or, on a GPU that never idles, the last few thousand launches; let the \
                     program exit normally to keep them",
                ],
                dropped: "CUPTI ran out of host or device memory for its records; leave some of each free",
                unknown_records: "they are of kinds that trace did not ask for; try the CUPTI of another CUDA release \
                                  with --cupti",
            }),
            ..Advice::DEFAULT
        },
        when_attached: "the driver looks for a profiler only as it starts",
        ..Row::DEFAULT
    },

    OpenCl in opencl => Row {
        description: Description {
            name: "opencl",
            title: "OpenCL",
            kind: ApiKind::Gpu,
            roles: &[
                (Role::Copy, "clEnqueueRead clEnqueueWrite clEnqueueCopy clEnqueueMap clEnqueueSVMMemcpy clEnqueueSVMMap"),
                (Role::Launch, "clEnqueue"),
                (Role::Sync, "clFinish clWaitForEvents"),
                (Role::Compile, "clBuildProgram clCompileProgram clLinkProgram"),
                (Role::Allocate, "clCreate clRelease"),
            ],
            pinned_memory: "a mapped CL_MEM_ALLOC_HOST_PTR buffer",
            replayable_work: "a command buffer",
            ..Description::DEFAULT
        },
        libraries: &["libOpenCL"],
        functions: functions!("opencl.txt"),
        drivers: Drivers { variables: &["OCL_ICD_VENDORS"], folders: &["/etc/OpenCL/vendors"], ..Drivers::NONE },
        advice: Advice {
            no_driver: "install a driver (pocl-opencl-icd runs on any CPU) and check /etc/OpenCL/vendors and \
                        OCL_ICD_VENDORS; in a container, pass the GPU through",
            ..Advice::DEFAULT
        },
        attaches: true,
        when_attached: "it gives calls but no GPU times, \
                        which need queues that were made with profiling on; \
                        nor are calls seen through pointers that the program has already looked up",
        ..Row::DEFAULT
    },

    OpenGl in opengl => Row {
        description: Description {
            name: "opengl",
            title: "OpenGL",
            kind: ApiKind::Gpu,
            ranges_word: "debug groups",
            roles: &[
                (Role::Launch, "glDrawArrays glDrawElements glDrawRangeElements glMultiDraw glDispatchCompute"),
                (Role::Copy, "glBufferSubData glTexSubImage glCopyBufferSubData glCopyImageSubData"),
                (Role::Sync, "glFinish glClientWaitSync glReadPixels glGetQueryObject glGetBufferSubData glGetTexImage"),
                (Role::Present, "glXSwapBuffers eglSwapBuffers"),
                (Role::Compile, "glCompileShader glLinkProgram glCreateShaderProgram glSpecializeShader glProgramBinary"),
                (Role::Allocate, "glBufferData glTexImage"),
            ],
            reports: ReportNames { calls: "", ranges: "opengl_khr_range_sum", gpu_ranges: "opengl_khr_gpu_range_sum" },
            ..Description::DEFAULT
        },
        libraries: &["libGL", "libEGL", "libGLX", "libOpenGL", "libGLESv2", "libGLESv1_CM"],
        functions: functions!("opengl.txt"),
        libraries_forward_calls: true,
        drivers: Drivers {
            variables: &["__EGL_VENDOR_LIBRARY_FILENAMES", "__EGL_VENDOR_LIBRARY_DIRS"],
            folders: &["/etc/glvnd/egl_vendor.d", "/usr/share/glvnd/egl_vendor.d"],
            ..Drivers::NONE
        },
        advice: Advice {
            not_loaded: "no process loaded libGL, libEGL or libGLESv2",
            no_timestamps: "GPU times need OpenGL 3.3 or a timer query extension",
            ..Advice::DEFAULT
        },
        attaches: true,
        when_attached: "it gives calls and frames but no GPU times or debug groups, \
                        which need each context to be followed from its start; \
                        nor are calls seen through pointers that the program has already looked up, as GLEW, GLFW and SDL do",
        ..Row::DEFAULT
    },

    Vulkan in vulkan => Row {
        description: Description {
            name: "vulkan",
            title: "Vulkan",
            kind: ApiKind::Gpu,
            ranges_word: "labels",
            roles: &[
                (Role::Launch, "vkQueueSubmit"),
                (Role::Copy, "vkCmdCopy"),
                (Role::Sync, "vkQueueWaitIdle vkDeviceWaitIdle vkWaitForFences vkWaitSemaphores vkGetQueryPoolResults"),
                (Role::Present, "vkQueuePresent vkAcquireNextImage vkWaitForPresent"),
                (Role::Compile, "vkCreateGraphicsPipelines vkCreateComputePipelines vkCreateRayTracingPipelines vkCreateShaders"),
                (Role::Allocate, "vkAllocate vkFree vkCreate vkDestroy"),
            ],
            reports: ReportNames { calls: "", ranges: "vulkan_marker_sum", gpu_ranges: "vulkan_gpu_marker_sum" },
            replayable_work: "a command buffer",
            ..Description::DEFAULT
        },
        libraries: &["libvulkan"],
        functions: functions!("vulkan.txt"),
        variables: &[
            // The loader finds our implicit layer through this list. It finds drivers there too, so the default stays in.
            ("XDG_DATA_DIRS", Setting::RecordingFolder { when_empty: "/usr/local/share:/usr/share" }),
            // From version 1.3.296, the loader looks only here if this is set.
            ("VK_IMPLICIT_LAYER_PATH", Setting::RecordingFolderIfSet),
            (VULKAN_LAYER_SWITCH, Setting::Text("1")),
        ],
        drivers: Drivers { variables: &["VK_DRIVER_FILES", "VK_ICD_FILENAMES"], folders: &["vulkan/icd.d"], ..Drivers::NONE },
        advice: Advice { no_timestamps: "GPU times need a graphics or compute queue with timestamps", ..Advice::DEFAULT },
        when_attached: "a layer can join an instance only as that is created",
        ..Row::DEFAULT
    },

    Nvtx in nvtx => Row {
        description: Description { name: "nvtx", title: "NVTX", kind: ApiKind::Annotations, ..Description::DEFAULT },
        variables: &[("NVTX_INJECTION64_PATH", Setting::AgentPath)],
        calls_the_agent: true,
        advice: Advice {
            not_loaded: "no NVTX function was called; a build with NVTX_DISABLE has none to call",
            ..Advice::DEFAULT
        },
        when_attached: "its first call looks for a tool, and finding none turns it off for good",
        ..Row::DEFAULT
    },

    Osrt in osrt => Row {
        description: Description {
            name: "osrt",
            title: "OS runtime",
            kind: ApiKind::Blocking,
            roles: &[
                (Role::Lock, "pthread_mutex_ pthread_rwlock_ pthread_spin_ mtx_ flock lockf"),
                (Role::Join, "pthread_join pthread_timedjoin pthread_clockjoin thrd_join wait system pclose"),
                (Role::Await, "pthread_cond_ pthread_barrier_ cnd_ sem_ futex syscall poll ppoll select pselect epoll_"),
                (Role::Sleep, "sleep usleep nanosleep clock_nanosleep thrd_sleep"),
            ],
            reports: ReportNames { calls: "osrt_sum", ranges: "", gpu_ranges: "" },
            ..Description::DEFAULT
        },
        functions: functions!("osrt.txt"),
        advice: Advice { not_loaded: "no process made a blocking call", ..Advice::DEFAULT },
        attaches: true,
        when_attached: "",
        ..Row::DEFAULT
    },

    Itt in itt => Row {
        description: Description { name: "itt", title: "ITT", kind: ApiKind::Annotations, ranges_word: "tasks", ..Description::DEFAULT },
        variables: &[("INTEL_LIBITTNOTIFY64", Setting::AgentPathIfLoadable)],
        calls_the_agent: true,
        advice: Advice {
            not_loaded: "no ITT function was called; a build with INTEL_NO_ITTNOTIFY_API has none to call",
            ..Advice::DEFAULT
        },
        when_attached: "its first call looks for a tool, and finding none turns it off for good",
        ..Row::DEFAULT
    },

    PythonGil in python_gil => Row {
        description: Description {
            name: "python-gil",
            title: "Python GIL",
            kind: ApiKind::InterpreterLock,
            ranges_word: "waits and holds",
            ..Description::DEFAULT
        },
        advice: Advice { not_loaded: "no Python thread had to wait for the GIL", ..Advice::DEFAULT },
        attaches: true,
        when_attached: "",
        ..Row::DEFAULT
    },

    Pytorch in pytorch => Row {
        description: Description {
            name: "pytorch",
            title: "PyTorch",
            kind: ApiKind::Operators,
            ranges_word: "operators",
            ..Description::DEFAULT
        },
        libraries: &["libtorch_cpu"],
        flag: Some("--pytorch"),
        advice: Advice { not_loaded: "no process imported torch", ..Advice::DEFAULT },
        when_attached: "its callback must be added while no operator is running",
        ..Row::DEFAULT
    },

    Mpi in mpi => Row {
        description: Description {
            name: "mpi",
            title: "MPI",
            roles: &[(Role::File, "MPI_File_"), (Role::Communicate, "MPI_")],
            ..Description::DEFAULT
        },
        libraries: &["libmpi", "libmpich", "libmpi_abi"],
        functions: functions!("mpi.txt"),
        alias_prefix: "P",
        when_attached: "ranks must number their messages and communicators from the start",
        ..Row::DEFAULT
    },

    OpenMp in openmp => Row {
        description: Description {
            name: "openmp",
            title: "OpenMP",
            roles: &[(Role::Fork, "omp_parallel"), (Role::Work, "omp_work"), (Role::Barrier, "omp_barrier")],
            ..Description::DEFAULT
        },
        libraries: &["libgomp", "libomp", "libiomp5"],
        functions: functions!("openmp.txt"),
        when_attached: "LLVM's runtime looks for a tool only as it starts",
        ..Row::DEFAULT
    },
}
