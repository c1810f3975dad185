//! `hung-collective`: at the end, ranks were still in a collective that another never entered, or entered as something else.

use crate::findings::account::Account;
use crate::findings::finding::Finding;
use crate::findings::rule::Job;
use crate::findings::survey::Survey;
use crate::findings::words::{counted, time};
use crate::job::{Communicator, Hang, rank_of};
use std::collections::BTreeSet;
use trace_format::{Nanos, Window};

const MIN_NS: u64 = 250_000_000;
const NAMED: usize = 4;

/// Such as `rank 3`, or `ranks 0, 1, 2, 4 and 60 more`.
fn list(ranks: &BTreeSet<u64>) -> String {
    let named: Vec<_> = ranks.iter().take(NAMED).map(u64::to_string).collect();
    let more = if ranks.len() > NAMED { format!(" and {} more", ranks.len() - NAMED) } else { String::new() };
    format!("rank{} {}{more}", if ranks.len() > 1 { "s" } else { "" }, named.join(", "))
}

/// What a rank's main thread did in the last `length` of its recording.
fn last_doings(job: &Job, number: u64, length: u64) -> Option<(String, usize)> {
    let rank = job.rank(number)?;
    let survey = Survey::take(&job.inputs[rank.input], job.selection);
    let threads = survey.totals.threads.iter().filter(|&(&thread, _)| {
        survey.index.is_main(thread)
            && rank_of(survey.catalog, survey.catalog[thread].process) == Some(number)
    });
    // A script that started the program has the same rank.
    let thread = *threads.max_by_key(|(_, times)| times.running)?.0;
    let stretch =
        Window { from: Nanos(rank.span.to.0.saturating_sub(length / 2)).max(rank.span.from), ..rank.span };
    let (words, _) = Account::of_stretches(&survey, thread, vec![stretch])
        .lines(&survey, length / 20)
        .into_iter()
        .next()?;
    Some((words, rank.input))
}

fn length(hang: &Hang) -> u64 {
    let wait = hang.first.0.wait;
    wait.to.since(wait.from)
}

pub fn find(job: &Job) -> Option<(Finding, usize)> {
    // A recording that is cut off in an ordinary step also ends with ranks waiting.
    let hang = job.waits.hangs.values().max_by_key(|hang| length(hang))?;
    let ((part, input), length) = (hang.first, length(hang));
    if !part.open || length < MIN_NS.max(job.waits.longest.saturating_mul(3)) {
        return None;
    }
    let mut members = job.waits.members.get(&part.communicator)?.clone();
    // A rank may have made no call since the recording began.
    if part.communicator == Communicator::Number(0) {
        members.extend(
            job.ranks.all.iter().filter_map(|rank| rank.number).filter(|&number| Some(number) < part.ranks),
        );
    }
    // A call that never returns is written only as the recording ends.
    let (unsure, missing): (BTreeSet<_>, BTreeSet<_>) = members
        .difference(&hang.entered)
        .partition(|&&number| job.rank(number).is_some_and(|rank| rank.is_truncated));
    let on = part.communicator.text().map_or(String::new(), |name| format!(" on the communicator {name}"));
    let mut evidence: Vec<_> =
        hang.inside.iter().map(|(call, ranks)| format!("in {call} at the end: {}", list(ranks))).collect();
    evidence.push(format!("the longest of those waits was {}", time(length)));
    let unseen = part.ranks.unwrap_or(0).saturating_sub(members.len() as u64);
    evidence.extend((unseen > 0).then(|| {
        format!("nothing is known of {} of it; give every rank's trace", counted(unseen, "more rank"))
    }));
    if !unsure.is_empty() {
        evidence.push(format!(
            "the traces of {} were cut short, so they may or may not have entered it",
            list(&unsure)
        ));
    }
    let (cause, shown, advice) = if let Some(&first) = missing.first() {
        let doings = last_doings(job, first, length);
        let meanwhile =
            doings.as_ref().map_or(String::new(), |(words, _)| format!("; rank {first} was {words}"));
        let cause = format!(
            "{} never entered the {}{on} that the others were in{meanwhile}",
            list(&missing),
            part.operation
        );
        (
            cause,
            doings.map_or(input, |(_, input)| input),
            "find why that rank took another path; every rank must make the same collectives, in the same order",
        )
    } else if hang.inside.len() > 1 {
        let calls: Vec<_> =
            hang.inside.iter().map(|(call, ranks)| format!("{} in {call}", list(ranks))).collect();
        (
            format!("the ranks were in different collectives{on}: {}", calls.join("; ")),
            input,
            "have every rank make the same collectives, in the same order",
        )
    } else if !unsure.is_empty() {
        let cause = format!(
            "at the end, the {}{on} was still waiting for one or more of {}",
            part.operation,
            list(&unsure)
        );
        (
            cause,
            input,
            "record with `-d TIME --kill none`, so that every trace is written whole before the job is stopped",
        )
    } else {
        return None;
    };
    let finding = Finding {
        rule: "hung-collective",
        cost_ns: length,
        at: part.wait,
        thread: part.thread,
        cause,
        evidence,
        advice: advice.into(),
        ..Finding::default()
    };
    Some((finding, shown))
}
