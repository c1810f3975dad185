//! The functions that a finding's samples fell in.

use super::survey::Survey;
use super::words::{place_name, ranked, short_name, top_shares_above};
use crate::python_frames::blamed_frame;
use crate::stacks::{Place, own_functions, own_place};
use crate::weighted::Weighted;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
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

    pub fn join(&mut self, other: &Self) {
        for (&stack, &samples) in &other.stacks {
            self.add(stack, samples);
        }
    }

    /// The nanoseconds of the samples whose stacks pass `test`.
    pub fn weight_where(&self, test: impl Fn(StackId) -> bool) -> u64 {
        let passed = self.stacks.iter().filter(|(stack, _)| test(**stack));
        passed.fold(0, |sum, (_, samples)| sum.saturating_add(samples.weight_ns))
    }

    /// Each line of the program's own with its nanoseconds, the heaviest first.
    pub fn places<'a>(&self, survey: &Survey<'a>) -> Vec<(Place<'a>, u64)> {
        let stacks = self.stacks.iter();
        ranked(
            stacks.map(|(&stack, samples)| {
                (own_place(survey.catalog, stack, survey.selection), samples.weight_ns)
            }),
        )
    }

    /// The same with names. A compiler moves native code between lines, so a native function has all its time, under its
    /// hottest line.
    pub fn functions(&self, survey: &Survey) -> Vec<(String, u64)> {
        let mut names = BTreeMap::new();
        ranked(self.places(survey).into_iter().map(|(place, weight)| {
            // An offset in a system library or in generated code means nothing to anyone.
            if let Some(module) = place.unnamed_in.filter(|module| !place.is_own || module.starts_with('[')) {
                let name =
                    if module.starts_with('[') { module.into() } else { format!("[unnamed, in {module}]") };
                return (name, weight);
            }
            let key = (
                place.function.clone(),
                place.inlined_in.clone(),
                place.is_python.then_some((place.file, place.line)),
            );
            (names.entry(key).or_insert_with(|| place_name(&place)).clone(), weight)
        }))
    }

    /// The program's own functions that four fifths of the samples were inside, the outermost first.
    pub fn common_callers(&self, survey: &Survey) -> Vec<String> {
        let path = |stack| own_functions(survey.catalog, stack, survey.selection);
        let mut paths: Vec<_> =
            self.stacks.iter().map(|(&stack, samples)| (path(stack), samples.weight_ns)).collect();
        let mut callers = Vec::new();
        loop {
            let outermost =
                ranked(paths.iter().filter_map(|(path, weight)| Some((path.last()?.clone(), *weight))));
            let Some((name, _)) =
                outermost.into_iter().find(|&(_, weight)| weight >= self.total.weight_ns / 5 * 4)
            else {
                return callers;
            };
            paths.retain_mut(|(path, _)| path.pop().is_some_and(|own| own == name));
            // Every program is inside these.
            if !matches!(&*name, "_start" | "main") && !name.starts_with("<module>") {
                callers.push(short_name(&name));
            }
        }
    }

    /// Words that follow "running". `None` if there are no samples.
    pub fn phrase(&self, survey: &Survey) -> Option<String> {
        let (function, weight) =
            self.functions(survey).into_iter().min_by_key(|&(_, weight)| Reverse(weight))?;
        if weight > self.total.weight_ns / 2 {
            return Some(function);
        }
        Some(match self.common_callers(survey).pop() {
            Some(caller) => format!("{function} and others, within {caller}"),
            None => format!("{function} and others"),
        })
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
