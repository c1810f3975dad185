//! `hitch`: frames that took over twice the median, grouped by what differed most from a normal frame.

use crate::activity::{Activity, Reach};
use crate::findings::advice::advice;
use crate::findings::costs::{Cost, CostByActivity};
use crate::findings::evidence::{NamedActivity, named_activities};
use crate::findings::finding::Finding;
use crate::findings::survey::{MAX_SLOW_FRAMES, Survey, UnevenSurface};
use crate::findings::words::{counted, short_name, time};
use std::collections::BTreeMap;
use trace_format::*;
use trace_vocabulary::Role;

pub fn find(survey: &Survey) -> Vec<Finding> {
    survey.uneven_surfaces.iter().flat_map(|surface| examine(survey, surface)).collect()
}

/// The piece of a process's GPU work that fills most of a frame. Of those that are about as long, it is the innermost.
fn longest_work(survey: &Survey, process: ProcessId, frame: Window) -> Option<(LabelId, u64)> {
    let (mut events, mut longest) =
        (survey.in_order(frame, move |track| track.kind == Kind::GPU && track.process == process), None);
    while let Some((_, work)) = events.next_event() {
        if !survey.catalog[work.label].class.is_known() {
            continue;
        }
        let (length, is_whole) =
            (frame.overlap(work.start, work.end), survey.catalog[work.label].class == Class::FRAME);
        if longest.is_none_or(|(_, best)| length > if is_whole { best } else { best / 10 * 8 }) {
            longest = Some((work.label, length));
        }
    }
    longest
}

/// What the presenting thread did in a surface's frames.
struct FrameActivities {
    /// The mean time of each activity in a normal frame, by its words.
    normal: BTreeMap<String, u64>,
    slow: Vec<(Window, Vec<NamedActivity>)>,
}

fn sweep_frames(survey: &Survey, surface: &UnevenSurface, thread: ThreadId) -> FrameActivities {
    let track = &survey.catalog[surface.track];
    let mut sweep = survey.sweep(Reach {
        window: survey.selection.window,
        threads: Box::new(|_| true),
        ranges: Box::new(move |other| other == thread),
        gpu_work: true,
    });
    let mut frames = survey.in_order(survey.selection.window, move |other| other == track);
    let (mut normal, mut normal_count, mut slow) = (CostByActivity::default(), 0, Vec::new());
    while let Some((_, frame)) = frames.next_event() {
        if !survey.is_steady_frame(track, &frame) {
            continue;
        }
        let at = Window { from: frame.start, to: frame.end };
        let mut add_frame = |costs: &mut CostByActivity| {
            sweep.split(thread, at, |slice| costs.add(slice));
            costs.close(at, thread);
        };
        if frame.duration() > surface.limit_ns && slow.len() < MAX_SLOW_FRAMES {
            let mut costs = CostByActivity::default();
            add_frame(&mut costs);
            slow.push((at, named_activities(&costs, survey)));
        } else {
            add_frame(&mut normal);
            normal_count += 1;
        }
    }
    let means = named_activities(&normal, survey)
        .into_iter()
        .map(|entry| (entry.words, entry.spent.cost.time / normal_count.max(1)));
    FrameActivities { normal: means.collect(), slow }
}

fn role_of(activity: Activity, survey: &Survey) -> Option<Role> {
    if let Activity::Api(call) = activity { survey.role(call) } else { None }
}

/// What bounded some slow frames, and what to try. It may add to `evidence`.
fn bottleneck(
    survey: &Survey,
    process: ProcessId,
    activity: Activity,
    late: &Cost,
    evidence: &mut Vec<String>,
) -> (String, &'static str) {
    if activity == Activity::Running {
        return ("CPU-bound".into(), "spread that code over several frames, or move it to another thread");
    }
    if role_of(activity, survey) == Some(Role::Launch) {
        let advice = "if one call was slow, the driver may have been compiling a shader, so draw with each one while \
                      loading; if there were many, put more work in each";
        return ("CPU-bound".into(), advice);
    }
    if !matches!(role_of(activity, survey), Some(Role::Sync | Role::Present)) {
        return ("CPU-bound".into(), advice(activity, survey));
    }
    if let Some((label, length)) =
        longest_work(survey, process, late.at).filter(|&(_, length)| length >= late.worst / 2)
    {
        let name = short_name(survey.name(label));
        evidence.push(format!("in the worst, {name} took {} on the GPU", time(length)));
        // A debug group or a kernel has a name that the program gave it.
        let advice = if matches!(survey.catalog[label].class, Class::GROUP | Class::KERNEL) {
            "spread that work over several frames, or give it less to do"
        } else {
            "name the work with debug groups or labels, or record with `--gpu-detail commands`, to see which part"
        };
        (format!("GPU-bound, by {name}"), advice)
    } else if survey.devices.values().any(|gpu| gpu.processes.contains(&process)) {
        (
            "bound by neither CPU nor GPU work".into(),
            "look at the compositor, the display, and other users of the GPU",
        )
    } else {
        (
            "waiting for the GPU or the display".into(),
            "no GPU work was timed, so the two cannot be told apart; record on a driver that has timestamp queries",
        )
    }
}

/// The GPU's part in a slow frame is told by [`bottleneck`].
fn headline(entry: &NamedActivity, survey: &Survey) -> String {
    if matches!(entry.activity, Activity::Api(_)) { entry.words.clone() } else { entry.phrase(survey) }
}

fn examine(survey: &Survey, surface: &UnevenSurface) -> Vec<Finding> {
    let process = survey.catalog[surface.track].process;
    let thread = survey.presenter(process);
    let FrameActivities { normal, slow } = sweep_frames(survey, surface, thread);
    let usual = |entry: &NamedActivity| normal.get(&entry.words).copied().unwrap_or(0);

    // Each slow frame goes to the activity that grew most in it.
    let mut groups = BTreeMap::<String, (NamedActivity, Cost)>::new();
    for (at, entries) in slow {
        let growth = |entry: &NamedActivity| entry.spent.cost.time.saturating_sub(usual(entry));
        let starved: u64 = entries
            .iter()
            .map(|entry| {
                entry.account(survey).time_where(|group| survey.is_someone_elses_doing(group.activity))
            })
            .sum();
        let is_starved = |entry: &NamedActivity| {
            survey.is_someone_elses_doing(entry.activity)
                || at.to.since(at.from).saturating_sub(starved) <= surface.limit_ns
        };
        let Some(entry) = entries.into_iter().max_by_key(growth).filter(|entry| !is_starved(entry)) else {
            continue;
        };
        let (joined, late) = groups.entry(headline(&entry, survey)).or_insert_with(|| {
            let empty = NamedActivity {
                activity: entry.activity,
                words: entry.words.clone(),
                spent: Default::default(),
            };
            (empty, Cost::default())
        });
        let mut lateness = at.to.since(at.from).saturating_sub(surface.median_ns);
        // Compilation has a rule of its own. Cap this cost, so that the hitch does not outrank that finding.
        if role_of(entry.activity, survey) == Some(Role::Compile) {
            lateness = lateness.min(entry.spent.cost.time);
        }
        late.add(lateness, at, thread);
        joined.spent.join(&entry.spent);
    }

    let (steady, mut findings) = (survey.span.to.since(survey.steady_from(process)), Vec::new());
    for (phrase, (entry, late)) in
        groups.into_iter().filter(|(_, (_, late))| Survey::matters(late.time, 1, steady))
    {
        let (worst, each) = (time(late.at.to.since(late.at.from)), time(entry.spent.cost.time / late.count));
        let mut evidence = vec![
            format!("the worst took {worst}, and the median frame {}", time(surface.median_ns)),
            format!(
                "it was {} for {each} in each on average, and for {} in a normal frame",
                entry.words,
                time(usual(&entry))
            ),
        ];
        evidence.extend(entry.evidence(survey));
        let (bound, advice) = bottleneck(survey, process, entry.activity, &late, &mut evidence);
        let cause =
            format!("{} late, {bound}: the presenting thread was {phrase}", counted(late.count, "frame"));
        findings.push(late.finding("hitch", cause, evidence, advice));
    }
    findings
}
