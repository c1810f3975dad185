//! Runs every rule, and gathers the overview and the findings.

use super::finding::Finding;
use super::gpu_pass::GpuResult;
use super::path::CriticalPath;
use super::rule::Rule;
use super::rules::RULES;
use super::survey::Survey;
use super::{gpu_pass, notes, overview};
use crate::activity::Activity;
use crate::input::Input;
use crate::selection::Selection;
use crate::{parallel, recorded};
use std::cmp::Reverse;
use trace_format::{DeviceId, Kind};

/// The overview has a line for at most this many GPUs.
const MAX_GPUS_SHOWN: usize = 8;
const BRIEF_COMPILATION_NS: u64 = 5_000_000_000;

/// What can be concluded from some traces, and what cannot.
#[derive(Default)]
pub struct Analysis {
    /// Costliest first.
    pub(crate) findings: Vec<Finding>,
    /// What could not be looked at, and how to record it.
    pub(crate) notes: Vec<String>,
    /// Paragraphs on where the time went.
    pub(crate) overview: Vec<Vec<String>>,
    /// A line for each GPU.
    gpus: Vec<String>,
    /// What the rules could look for.
    checked: Vec<&'static str>,
    /// Whether the thread that matters spent most of the run in waits that led to nothing that was running.
    is_mostly_waiting: bool,
}

/// The parts of one trace's analysis that can run at the same time.
enum Job {
    Path,
    Rule(fn(&Survey) -> Vec<Finding>),
    Gpu(DeviceId),
}

fn run_gpu_rules(survey: &Survey, device: DeviceId) -> GpuResult {
    let rules: Vec<_> =
        RULES.iter().filter_map(|rule| if let Rule::Gpu(new) = rule { Some(*new) } else { None }).collect();
    gpu_pass::run(survey, device, &rules)
}

/// Each GPU's number, and the share of its steady state in which it was busy, where that is known.
pub fn gpu_busy_shares(input: &Input, selection: &Selection) -> Vec<(u32, f64)> {
    if !recorded::has_track(input.trace.catalog(), Kind::GPU) {
        return Vec::new();
    }
    let survey = Survey::take(input, selection);
    let shares = survey.devices.keys().filter_map(|&device| {
        let (busy, whole) = run_gpu_rules(&survey, device).busy.filter(|&(_, whole)| whole > 0)?;
        Some((survey.catalog[device].number, busy as f64 / whole as f64))
    });
    shares.collect()
}

impl Job {
    fn run(&self, survey: &Survey) -> Analysis {
        let mut found = Analysis::default();
        match *self {
            Self::Path => {
                found.overview.extend(Some(overview::of_snapshot(survey)).filter(|lines| !lines.is_empty()));
                let Some(path) = CriticalPath::of(survey) else { return found };
                found.overview.extend(overview::of_path(survey, &path));
                let waiting =
                    path.account.time_where(|group| matches!(group.activity, Activity::Blocked(..)));
                found.is_mostly_waiting = waiting > survey.length() / 2;
                found.notes = notes::of_path(survey, &path);
                for rule in RULES {
                    if let Rule::Path(find) = rule {
                        found.findings.extend(find(survey, &path));
                    }
                }
            }
            Self::Rule(find) => found.findings = find(survey),
            Self::Gpu(device) => {
                let result = run_gpu_rules(survey, device);
                (found.findings, found.gpus, found.notes) =
                    (result.findings, vec![result.overview], result.notes);
            }
        }
        found
    }
}

/// Makes one finding of those that say the same of several GPUs or files. Each comes with where it was found.
fn join_alike(mut findings: Vec<(String, Finding)>) -> Vec<(String, Finding)> {
    const NAMED: usize = 4;
    findings.sort_by_key(|(_, finding)| Reverse(finding.cost_ns));
    let mut groups = Vec::<(_, String, Finding, Vec<String>)>::new();
    for (place, finding) in findings {
        let gist = (finding.rule, finding.gist());
        match groups.iter_mut().find(|(known, its_place, ..)| *known == gist && *its_place != place) {
            Some((.., others)) => others.push(place),
            None => groups.push((gist, place, finding, Vec::new())),
        }
    }
    let join = |(_, place, mut finding, mut others): (_, String, Finding, Vec<String>)| {
        if others.len() > NAMED {
            let more = others.drain(NAMED..).len();
            others.push(format!("{more} more"));
        }
        if !others.is_empty() {
            finding.cause += &format!("; likewise {}", others.join(", "));
        }
        (place, finding)
    };
    groups.into_iter().map(join).collect()
}

impl Analysis {
    pub fn of(inputs: &[Input], selection: &Selection) -> Self {
        let (mut all, mut of_files) = (Self::default(), Vec::new());
        let mut each = parallel::map(inputs, |input| Self::of_one(input, selection));
        let job = super::rule::Job::of(inputs, selection);
        let mut rules =
            RULES.iter().filter_map(|rule| if let Rule::AllTraces(find) = rule { Some(find) } else { None });
        // A hang would make any rank look late, so the first of these to find something is the only one.
        let (of_job, shown) = rules.find_map(|find| find(job.as_ref()?)).unzip();
        let of_calls = job.as_ref().filter(|job| !job.waits.ranks.is_empty());
        let shown = shown.or(of_calls.map(|job| job.ranks.all[0].input)).unwrap_or(0);
        all.notes.extend(job.as_ref().and_then(|job| job.waits.missing_ranks()));
        if of_job.as_ref().is_some_and(|finding| finding.rule == "hung-collective") {
            each.iter_mut().for_each(|one| one.findings.retain(|finding| finding.rule != "blocked-at-end"));
        }
        all.findings.extend(of_job.map(|finding| Finding { input: shown, ..finding }));
        if let Some(one) = each.get_mut(shown) {
            all.overview = std::mem::take(&mut one.overview);
        }
        for (number, (input, mut one)) in inputs.iter().zip(each).enumerate() {
            if inputs.len() > 1 {
                one.gpus.iter_mut().for_each(|line| *line = format!("{}: {line}", input.name));
            }
            of_files.extend(
                one.findings
                    .drain(..)
                    .map(|finding| (input.name.clone(), Finding { input: number, ..finding })),
            );
            // Ranks often have the same note, with figures that differ a little.
            let words = |note: &str| note.replace(|letter: char| letter.is_ascii_digit(), "");
            one.notes.retain(|note| number == 0 || all.notes.iter().all(|known| words(known) != words(note)));
            all.add(one);
        }
        for (file, mut finding) in join_alike(of_files) {
            if inputs.len() > 1 {
                finding.cause = format!("{file}: {}", finding.cause);
            }
            all.findings.push(finding);
        }
        if let Some(heading) =
            all.overview.first_mut().and_then(|lines| lines.first_mut()).filter(|_| inputs.len() > 1)
        {
            *heading = format!("{}: {heading}", inputs[shown].name);
        }
        if job.as_ref().is_some_and(|job| job.ranks.all.len() > 1) && inputs.len() > 1 {
            all.checked.push(if of_calls.is_some() { "late ranks and senders" } else { "a straggler" });
        }
        all.gpus.truncate(MAX_GPUS_SHOWN);
        all.overview.extend(
            Some(all.gpus.iter().map(|line| format!("{line}.")).collect::<Vec<_>>())
                .filter(|lines| !lines.is_empty()),
        );
        all.findings.sort_by_key(|finding| Reverse(finding.cost_ns));
        all
    }

    fn add(&mut self, other: Self) {
        fn add_new<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
            for item in more {
                if !list.contains(&item) {
                    list.push(item);
                }
            }
        }
        self.findings.extend(other.findings);
        self.gpus.extend(other.gpus);
        self.is_mostly_waiting |= other.is_mostly_waiting;
        add_new(&mut self.notes, other.notes);
        add_new(&mut self.checked, other.checked);
    }

    fn of_one(input: &Input, selection: &Selection) -> Self {
        let survey = Survey::take(input, selection);
        if survey.is_empty() {
            return Self { notes: notes::of(input, &survey), ..Self::default() };
        }
        let rules = RULES
            .iter()
            .filter_map(|rule| if let Rule::OneTrace(find) = rule { Some(Job::Rule(*find)) } else { None });
        let jobs: Vec<_> = [Job::Path]
            .into_iter()
            .chain(survey.devices.keys().copied().map(Job::Gpu))
            .chain(rules)
            .collect();
        let (mut all, mut of_gpus) =
            (Self { checked: notes::checked(&survey), ..Self::default() }, Vec::new());
        let mut of_path = Vec::new();
        for (job, mut found) in jobs.iter().zip(parallel::map(&jobs, |job| job.run(&survey))) {
            if let Job::Gpu(device) = job {
                let name = format!("GPU {}", survey.catalog[*device].number);
                of_gpus.extend(found.findings.drain(..).map(|finding| (name.clone(), finding)));
            }
            if let Job::Path = job {
                of_path = std::mem::take(&mut found.findings);
            }
            all.overview.append(&mut found.overview);
            all.add(found);
        }
        all.findings.extend(join_alike(of_gpus).into_iter().map(|(_, finding)| finding));
        // A few seconds of compiling at the start would hide a fault that comes back at every step.
        let recurring = all
            .findings
            .iter()
            .filter(|finding| finding.rule != "startup")
            .map(|finding| finding.cost_ns)
            .max()
            .unwrap_or(0);
        of_path.retain(|finding| {
            finding.rule != "compile"
                || finding.cost_ns > BRIEF_COMPILATION_NS.min(recurring.saturating_mul(50))
        });
        let compiling =
            of_path.iter().find(|finding| finding.rule == "compile").map_or(0, |finding| finding.cost_ns);
        all.findings.retain(|finding| finding.rule != "startup" || finding.cost_ns / 2 > compiling);
        all.findings.append(&mut of_path);
        // Three rules can find the same compilation.
        all.findings.sort_by_key(|finding| Reverse(finding.cost_ns));
        let mut has_compilation = false;
        all.findings
            .retain(|finding| finding.rule != "compile" || !std::mem::replace(&mut has_compilation, true));
        all.notes.extend(notes::of(input, &survey));
        input.trace.release_pages();
        all
    }

    /// The line for when there are no findings.
    pub(crate) fn verdict(&self) -> String {
        let checked = match self.checked.split_last() {
            None => return "There are no events to analyze.".into(),
            Some((last, [])) => last.to_string(),
            Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
        };
        let opening = if self.is_mostly_waiting {
            "Most of the time went on the waits above. If this program should have been busy, start with the first. \
             An idle one waits in the same way, so that is no finding, and nothing else stands out."
        } else {
            "Nothing stands out."
        };
        format!("{opening} It was checked for {checked}.")
    }
}
