//! The flags of `trace record` for Python programs, in Nsight Systems' spelling where it has them.

use crate::inputs::lists::{self, List, ListOf};
use clap::builder::{PossibleValue, PossibleValuesParser};
use trace_collector::{Api, Apis, PythonOptions};

/// Each of these samples costs several times what a native one does.
const DEFAULT_SAMPLING_HZ: u32 = 200;

#[derive(clap::Args)]
pub struct PythonFlags {
    /// Record Python frames and waits for the GIL [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true)]
    python: Option<bool>,
    /// Give samples Python frames [default: as --python]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true)]
    python_sampling: Option<bool>,
    /// How many samples to take for each second of a Python thread's CPU time [default: 200, or --sampling-frequency if
    /// that is given]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..=5000))]
    python_sampling_frequency: Option<u32>,
    /// Give Python frames to slow blocking calls, GPU calls and operators: all, or none [default: as --python]
    #[arg(long, value_name = "CALLS", num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    #[arg(value_parser = values(&["all", "none"], &["cuda"]))]
    python_backtrace: Option<String>,
    /// Record PyTorch's operators and modules. With --pytorch=shapes, record the shapes of their inputs too
    #[arg(long, value_name = "DETAIL", num_args = 0..=1, require_equals = true, default_missing_value = "operators")]
    #[arg(value_parser = ListOf(values(&["operators", "shapes", "none"], &NSIGHT_PYTORCH)))]
    pytorch: Vec<List<String>>,
}

const NSIGHT_PYTORCH: [&str; 4] =
    ["autograd-nvtx", "autograd-shapes-nvtx", "functions-trace", "functions-trace-shapes"];

/// `--help` does not list the `hidden` ones.
fn values(shown: &[&'static str], hidden: &[&'static str]) -> PossibleValuesParser {
    let hidden = hidden.iter().map(|&name| PossibleValue::new(name).hide(true));
    PossibleValuesParser::new(shown.iter().map(|&name| PossibleValue::new(name)).chain(hidden))
}

impl PythonFlags {
    /// `native_hz` is the value of `--sampling-frequency`, if it was given.
    pub fn options(&self, native_hz: Option<u32>) -> PythonOptions {
        let is_on = self.python.unwrap_or(true);
        let hz = self
            .python_sampling_frequency
            .or(native_hz.map(|hz| hz.min(5000)))
            .unwrap_or(DEFAULT_SAMPLING_HZ);
        PythonOptions {
            sampling_hz: self.python_sampling.unwrap_or(is_on).then_some(hz),
            limits_other_threads: native_hz.is_none(),
            is_expected: self.python_sampling.or(self.python) == Some(true) || !self.added_apis().is_empty(),
            has_call_stacks: self.python_backtrace.as_ref().map_or(is_on, |calls| calls != "none"),
            has_operator_shapes: lists::items(&self.pytorch).iter().any(|detail| detail.contains("shapes")),
        }
    }

    pub fn added_apis(&self) -> Apis {
        lists::items(&self.pytorch)
            .iter()
            .any(|detail| detail != "none")
            .then_some(Api::Pytorch)
            .into_iter()
            .collect()
    }

    pub fn removed_apis(&self) -> Apis {
        (self.python == Some(false)).then_some(Api::PythonGil).into_iter().collect()
    }
}
