//! `hitch`: frames that took over twice the median, grouped by what differed most from a normal frame.

use crate::findings::activity::{Activity, Sweep};
use crate::findings::evidence::{Entry, Ledger, Toll};
use crate::findings::survey::Survey;
use crate::findings::words::{advice, brief, counted, time};
use crate::findings::{Finding, Role};
use crate::reports::frames::hitch_limit;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use trace_format::*;

/// Nobody sees a frame that is late by less, however quick the others are.
const LEAST_LATE_NS: u64 = 8_000_000;
/// Later hitches than these are not told apart from normal frames.
const MAX_HITCHES: usize = 20_000;

/// Gives the hitches' frames too, in order.
pub fn find(survey: &Survey) -> (Vec<Finding>, Vec<Window>) {
    let (mut findings, mut frames) = (Vec::new(), Vec::new());
    for (&track, times) in &survey.frames {
        let times = times.statistics();
        let limit = hitch_limit(&times).max(times.median as u64 + LEAST_LATE_NS);
        if times.max > limit {
            findings.extend(examine(survey, track, times.median as u64, limit, &mut frames));
        }
    }
    frames.sort_unstable_by_key(|frame| frame.to);
    (findings, frames)
}

/// The thread of a process that presents most.
fn presenter(survey: &Survey, process: ProcessId) -> ThreadId {
    let (mut decoder, mut counts) = (Decoder::new(survey.trace), FxHashMap::<_, u64>::default());
    let parts = survey.trace.parts(survey.selection.window, |kind| kind == Kind::CALL);
    for summary in parts.into_iter().flat_map(|part| decoder.summaries(part).unwrap_or_default()) {
        let (track, presents) = (
            &survey.catalog[summary.track],
            summary.counts.iter().filter(|(call, _)| survey.role(*call) == Role::Present),
        );
        if track.process == process && track.kind == Kind::CALL {
            *counts.entry(track.thread).or_default() +=
                presents.map(|&(_, count)| u64::from(count)).sum::<u64>();
        }
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(ThreadId::NONE, |(thread, _)| thread)
}

/// The piece of a process's GPU work that fills most of a frame, the innermost of those that are about as long.
fn longest_work(survey: &Survey, process: ProcessId, frame: Window) -> Option<(LabelId, u64)> {
    let (mut events, mut longest) =
        (survey.in_order(frame, move |track| track.kind == Kind::GPU && track.process == process), None);
    while let Some((_, work)) = events.next_event() {
        let (length, is_whole) =
            (frame.overlap(work.start, work.end), survey.catalog[work.label].class == Class::FRAME);
        if longest.is_none_or(|(_, best)| length > if is_whole { best } else { best / 10 * 8 }) {
            longest = Some((work.label, length));
        }
    }
    longest
}

fn examine(
    survey: &Survey,
    surface: TrackId,
    median: u64,
    limit: u64,
    slow: &mut Vec<Window>,
) -> Vec<Finding> {
    let (catalog, track) = (survey.catalog, &survey.catalog[surface]);
    let (thread, steady) = (presenter(survey, track.process), survey.steady_from(track.process));
    let (mut sweep, mut frames) = (
        Sweep::new(survey, move |other| other == thread),
        survey.in_order(survey.selection.window, move |other| other == track),
    );
    let (mut normal, mut normal_count, mut hitches) = (Ledger::default(), 0, Vec::new());
    while let Some((_, frame)) = frames.next_event() {
        let at = Window { from: frame.start, to: frame.end };
        let mut own = (frame.duration() > limit && hitches.len() < MAX_HITCHES).then(Ledger::default);
        if frame.start >= steady && !frame.open && !survey.is_doubtful(at) {
            let ledger = own.as_mut().unwrap_or(&mut normal);
            sweep.split(thread, at, |slice| ledger.add(slice));
            ledger.close(at, thread);
            normal_count += u64::from(own.is_none());
            hitches.extend(own.map(|own| (at, own.entries(survey))));
        }
    }
    slow.extend(hitches.iter().map(|(at, _)| *at));

    let normal: BTreeMap<_, _> = normal
        .entries(survey)
        .into_iter()
        .map(|entry| (entry.words, entry.account.toll.time / normal_count.max(1)))
        .collect();
    let usual = |entry: &Entry| normal.get(&entry.words).copied().unwrap_or(0);
    let mut groups = BTreeMap::<String, (Entry, Toll)>::new();
    for (at, entries) in hitches {
        let Some(entry) =
            entries.into_iter().max_by_key(|entry| entry.account.toll.time.saturating_sub(usual(entry)))
        else {
            continue;
        };
        let (joined, late) = groups.entry(entry.phrase(catalog)).or_insert_with(|| {
            (
                Entry { activity: entry.activity, words: entry.words.clone(), account: Default::default() },
                Toll::default(),
            )
        });
        // Compilation has a rule of its own, which is to come first.
        let most = if matches!(entry.activity, Activity::Api(call) if survey.role(call) == Role::Compile) {
            entry.account.toll.time
        } else {
            u64::MAX
        };
        late.add(at.to.since(at.from).saturating_sub(median).min(most), at, thread);
        joined.account.join(entry.account);
    }

    let large = groups
        .into_iter()
        .filter(|(_, (_, late))| Survey::matters(late.time, 1, survey.span.to.since(steady)));
    let found = large.map(|(phrase, (entry, late))| {
        let mut evidence = vec![
            format!("the worst took {}, and the median frame {}", time(late.at.to.since(late.at.from)), time(median)),
            format!("it was {} for {} in each, and for {} in a normal frame", entry.words, time(entry.account.toll.time / late.count), time(usual(&entry))),
        ];
        evidence.extend(entry.account.evidence(entry.activity, survey));
        let waits = matches!(entry.activity, Activity::Api(call) if matches!(survey.role(call), Role::Sync | Role::Present));
        let work = waits.then(|| longest_work(survey, track.process, late.at)).flatten().filter(|&(_, length)| length >= late.worst / 2);
        let (bound, advice) = match work {
            Some((label, length)) => {
                evidence.push(format!("in the worst, {} took {} on the GPU", brief(survey.name(label)), time(length)));
                let is_named = !survey.name(label).starts_with('[');
                let advice = if is_named { "spread that work over several frames, or give it less to do" } else {
                    "name the work with debug groups or labels, or record with `--gpu-detail commands`, to see which part"
                };
                (format!("GPU-bound, by {}", brief(survey.name(label))), advice)
            }
            None if waits && !survey.devices.values().any(|gpu| gpu.processes.contains(&track.process)) => (
                "waiting for the GPU or the display".into(),
                "no GPU work was timed, so the two cannot be told apart; record on a driver that has timestamp queries",
            ),
            None if waits => ("bound by neither CPU nor GPU work".into(), "look at the compositor, the display, and other users of the GPU"),
            None if entry.activity == Activity::Running => ("CPU-bound".into(), "spread that code over several frames, or move it to another thread"),
            None => ("CPU-bound".into(), advice(entry.activity, survey)),
        };
        late.finding("hitch", format!("{} late, {bound}: the presenting thread was {phrase}", counted(late.count, "frame")), evidence, advice)
    });
    found.collect()
}
