//! Runs every rule, and gathers the findings.

use super::finding::Finding;
use super::rule::Rule;
use super::rules::RULES;
use super::survey::Survey;
use super::{gpu_pass, notes};
use crate::input::Input;
use crate::parallel;
use crate::selection::Selection;
use std::cmp::Reverse;

/// The overview has a clause for at most this many GPUs.
const MAX_GPUS_SHOWN: usize = 8;

/// What can be concluded from some traces, and what cannot.
pub struct Analysis {
    /// Costliest first.
    pub(crate) findings: Vec<Finding>,
    /// What could not be looked at, and how to record it.
    pub(crate) notes: Vec<String>,
    /// A clause for each of the first few GPUs.
    pub(crate) overview: Vec<String>,
    is_empty: bool,
}

impl Analysis {
    pub fn of(inputs: &[Input], selection: &Selection) -> Self {
        let mut all = Self { findings: Vec::new(), notes: Vec::new(), overview: Vec::new(), is_empty: true };
        for (input, mut one) in
            inputs.iter().zip(parallel::map(inputs, |input| Self::of_one(input, selection)))
        {
            if inputs.len() > 1 {
                for text in one.findings.iter_mut().map(|finding| &mut finding.cause).chain(&mut one.overview)
                {
                    *text = format!("{}: {text}", input.name);
                }
            }
            all.is_empty &= one.is_empty;
            all.findings.extend(one.findings);
            all.overview.extend(one.overview);
            for note in one.notes {
                if !all.notes.contains(&note) {
                    all.notes.push(note);
                }
            }
        }
        all.overview.truncate(MAX_GPUS_SHOWN);
        for rule in RULES {
            if let Rule::AllTraces(find) = rule {
                all.findings.extend(find(inputs, selection));
            }
        }
        all.findings.sort_by_key(|finding| Reverse(finding.cost_ns));
        all
    }

    fn of_one(input: &Input, selection: &Selection) -> Self {
        let survey = Survey::take(&input.trace, selection);
        let (mut trace_rules, mut gpu_rules) = (Vec::new(), Vec::new());
        for rule in RULES {
            match *rule {
                Rule::OneTrace(find) => trace_rules.push(find),
                Rule::Gpu(new) => gpu_rules.push(new),
                Rule::AllTraces(_) => {}
            }
        }
        let mut findings: Vec<_> =
            parallel::map(&trace_rules, |find| find(&survey)).into_iter().flatten().collect();
        let (devices, mut overview): (Vec<_>, _) = (survey.devices.keys().copied().collect(), Vec::new());
        for (found, clause) in parallel::map(&devices, |&device| gpu_pass::run(&survey, device, &gpu_rules)) {
            findings.extend(found);
            overview.push(clause);
        }
        Self { findings, notes: notes::of(input, &survey), overview, is_empty: survey.is_empty() }
    }

    /// The line for when there are no findings.
    pub(crate) fn verdict(&self) -> String {
        if self.is_empty {
            "There are no events to analyze.".into()
        } else if self.overview.is_empty() {
            "Nothing stands out; `trace stats` says where the CPU's time went.".into()
        } else {
            format!("Nothing stands out: {}.", self.overview.join("; "))
        }
    }
}
