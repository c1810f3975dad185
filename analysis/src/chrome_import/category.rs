//! What an event stands for. Kineto says so in `cat`, and used other words for it before PyTorch 1.13.

use super::event::KeyArgs;

/// Of events that begin and end together, the one that comes first here is the outer.
#[derive(Clone, Copy, PartialEq)]
pub enum Category {
    PythonFunction,
    Annotation,
    Operator,
    Call,
    Sync,
    GpuAnnotation,
    Kernel,
    Copy,
    Fill,
    /// This and the rest are from any writer.
    Range,
    AsyncRange,
    Instant,
    Counter,
}

impl Category {
    /// `ALL[category as usize]` is `category`.
    pub const ALL: [Self; 13] = {
        use Category::*;
        [
            PythonFunction,
            Annotation,
            Operator,
            Call,
            Sync,
            GpuAnnotation,
            Kernel,
            Copy,
            Fill,
            Range,
            AsyncRange,
            Instant,
            Counter,
        ]
    };

    /// Of a complete event. Any writer may use a word such as `kernel`, so those count only with Kineto's arguments.
    pub fn of(cat: &str, args: &KeyArgs) -> Self {
        match cat {
            "python_function" => Self::PythonFunction,
            "user_annotation" => Self::Annotation,
            "cpu_op" => Self::Operator,
            "Operator" if args.external_id.is_present() => Self::Operator,
            "cuda_runtime" | "cuda_driver" => Self::Call,
            "cuda_sync" => Self::Sync,
            "gpu_user_annotation" => Self::GpuAnnotation,
            _ if !args.correlation.is_present() => Self::Range,
            "kernel" | "Kernel" => Self::Kernel,
            "gpu_memcpy" | "Memcpy" => Self::Copy,
            "gpu_memset" | "Memset" => Self::Fill,
            _ if cat == "Runtime" || is_of_other_runtime(cat) => Self::Call,
            _ => Self::Range,
        }
    }
}

/// Whether this is Kineto's category for the calls of an accelerator that is neither NVIDIA's nor AMD's.
pub fn is_of_other_runtime(cat: &str) -> bool {
    matches!(
        cat,
        "xpu_runtime" | "xpu_driver" | "mtia_runtime" | "privateuse1_runtime" | "privateuse1_driver"
    )
}
