//! The functions that a finding's samples fell in.

use super::survey::Survey;
use super::words::{ranked, short_name, top_shares_above};
use crate::python_frames::blamed_frame;
use crate::stacks::own_function;
use crate::weighted::Weighted;
use rustc_hash::FxHashMap;
use trace_format::{Catalog, StackId};

/// Samples, added up by stack.
#[derive(Clone, Default)]
pub struct Profile {
    stacks: FxHashMap<StackId, Weighted>,
    pub total: Weighted,
}

impl Profile {
    pub fn add(&mut self, stack: StackId, samples: Weighted) {
        *self.stacks.entry(stack).or_default() += samples;
        self.total += samples;
    }

    pub fn join(&mut self, other: Self) {
        for (stack, samples) in other.stacks {
            self.add(stack, samples);
        }
    }

    /// Each of the program's own functions with its nanoseconds, the heaviest first.
    pub fn functions(&self, survey: &Survey) -> Vec<(String, u64)> {
        let stacks = self.stacks.iter();
        ranked(stacks.map(|(&stack, samples)| {
            (short_name(&own_function(survey.catalog, stack, survey.selection)), samples.weight_ns)
        }))
    }

    /// The Python function that is blamed for most time, with all its lines added up.
    pub fn hottest_python_function(&self, catalog: &Catalog) -> Option<String> {
        let functions = self.stacks.iter().filter_map(|(&stack, samples)| {
            Some((short_name(&blamed_frame(catalog, stack)?.name()), samples.weight_ns))
        });
        ranked(functions).into_iter().next().map(|(name, _)| name)
    }

    /// Such as `parse 70%, solve 20%`, for up to three functions that weigh as much as a twentieth of the samples.
    pub fn top_shares(&self, survey: &Survey) -> String {
        let Weighted { weight_ns, count } = self.total;
        let mean_ns = weight_ns / count.max(1);
        top_shares_above(&self.functions(survey), weight_ns, count / 20 * mean_ns)
    }
}
