//! `trace analyze`: what cost a run its time, and one thing to try for each.
//!
//! A [`Survey`] finds the steady state and the losses. Then the rules read the trace in three ways: every segment in
//! any order, each GPU's work and gaps in order, and each surface's frames in order.

mod activity;
mod calls;
mod device;
mod evidence;
mod notes;
mod profile;
mod report;
mod rules;
mod survey;
mod words;

use crate::{Input, Selection, parallel};
use survey::Survey;
use trace_format::{ThreadId, Window};

pub(crate) use calls::Role;
pub(crate) use words::without_serial;

pub(crate) struct Finding {
    /// A stable name.
    pub rule: &'static str,
    pub cost_ns: u64,
    /// Its worst instance.
    pub at: Window,
    pub thread: ThreadId,
    /// One sentence, with the function or call at fault.
    pub cause: String,
    pub evidence: Vec<String>,
    pub advice: String,
}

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
                let causes = one.findings.iter_mut().map(|finding| &mut finding.cause);
                causes.chain(&mut one.overview).for_each(|text| *text = format!("{}: {text}", input.name));
            }
            all.is_empty &= one.is_empty;
            all.findings.extend(one.findings);
            all.overview.extend(one.overview);
            all.notes
                .extend(one.notes.into_iter().filter(|note| !all.notes.contains(note)).collect::<Vec<_>>());
        }
        all.overview.truncate(8);
        all.findings.extend(rules::straggler::find(inputs, selection));
        all.findings.sort_by_key(|finding| std::cmp::Reverse(finding.cost_ns));
        all
    }

    fn of_one(input: &Input, selection: &Selection) -> Self {
        let survey = Survey::take(&input.trace, selection);
        let (hitches, slow_frames) = rules::hitches::find(&survey);
        let devices: Vec<_> = survey.devices.keys().copied().collect();
        let mut findings: Vec<_> =
            parallel::map(&rules::OVER_SEGMENTS, |rule| rule(&survey)).into_iter().flatten().collect();
        findings.extend(hitches);
        let mut overview = Vec::new();
        for (found, clause) in
            parallel::map(&devices, |&device| device::examine(&survey, device, &slow_frames))
        {
            findings.extend(found);
            overview.push(clause);
        }
        Self { findings, notes: notes::of(input, &survey), overview, is_empty: survey.is_empty() }
    }
}
