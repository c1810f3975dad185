//! The lines that come before the findings: why a snapshot was taken, and where the time went.

use super::account::Account;
use super::instances::{self, Instance, Sorted, instances_of, slow_limit};
use super::path::CriticalPath;
use super::steps::Steps;
use super::survey::Survey;
use super::words::{counted, thread_name, time};
use crate::text;
use trace_vocabulary::FactKey;

const MAX_LINES: usize = 5;

/// Whole percentages that add up to 100: those that lose most by being rounded down are rounded up.
fn percentages(times: &[u64]) -> Vec<u64> {
    let whole = times.iter().map(|&time| u128::from(time)).sum::<u128>().max(1);
    let mut percents: Vec<_> = times.iter().map(|&time| (100 * u128::from(time) / whole) as u64).collect();
    let mut places: Vec<_> = (0..times.len()).collect();
    places.sort_by_key(|&place| std::cmp::Reverse(100 * u128::from(times[place]) % whole));
    let missing = 100 - percents.iter().sum::<u64>();
    places.into_iter().take(missing as usize).for_each(|place| percents[place] += 1);
    percents
}

/// The largest parts of an account and of `more`, and then the rest as one. Each time is divided by `count`.
fn table(survey: &Survey, account: &Account, more: &[(&str, u64)], count: u64) -> Vec<String> {
    let whole = more.iter().fold(account.time_where(|_| true), |sum, (_, time)| sum.saturating_add(*time));
    let mut parts = account.lines(survey, whole / 20);
    parts.extend(more.iter().filter(|(_, time)| *time > 0).map(|&(words, time)| (words.into(), time)));
    parts.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
    let shown = parts.partition_point(|&(_, time)| time >= whole / 50).clamp(1, MAX_LINES);
    if parts.len() > shown {
        let rest: u64 = parts.drain(shown..).map(|(_, time)| time).sum();
        parts.extend((rest >= whole / 200).then(|| ("everything else".into(), rest)));
    }
    let percents = percentages(&parts.iter().map(|&(_, time)| time).collect::<Vec<_>>());
    let line = |((words, spent), percent): ((String, u64), u64)| {
        format!("  {percent:3}%  {:>7}  {words}", time(spent / count))
    };
    parts.into_iter().zip(percents).map(line).collect()
}

fn of_steps(survey: &Survey, Steps { unit, instances, .. }: &Steps, account: &Account) -> Vec<String> {
    let [typical, warm_up, slow] =
        [&instances.typical, &instances.warm_up, &instances.slow].map(|list| list.len() as u64);
    let left_out = [(warm_up, "of warm-up"), (slow, "slow")].into_iter().filter(|&(count, _)| count > 0);
    let left_out: Vec<_> = left_out.map(|(count, kind)| format!("{} {kind}", text::count(count))).collect();
    let without =
        if left_out.is_empty() { String::new() } else { format!(", leaving out {}", left_out.join(" and ")) };
    let mean = time(account.time_where(|_| true) / typical);
    let heading = format!(
        "A typical step ({unit}) took {mean}, on average over {}{without}:",
        counted(typical, "step")
    );
    [vec![heading], table(survey, account, &[], typical)].concat()
}

/// Nothing for a trace that is no snapshot.
pub fn of_snapshot(survey: &Survey) -> Vec<String> {
    let (catalog, fact) = (survey.catalog, |key: FactKey| survey.catalog.fact(key.name()));
    let Some(reason) = fact(FactKey::Window) else { return Vec::new() };
    let Some(name) = fact(FactKey::WindowRange) else {
        return vec![format!("This trace is one window of a recording ({reason}).")];
    };
    let mut lines = vec![format!("This snapshot was taken because {reason}.")];
    let has_name = |label: &crate::activity::ApiLabel| &catalog[catalog[label.label].name] == name;
    if let Some(named) =
        survey.totals.ranges.iter().find(|named| named.name == name || named.labels.iter().any(has_name))
    {
        let limit = slow_limit(named.durations.percentile(50) as u64);
        let all = instances_of(survey, named, Some(limit));
        let longest: Vec<_> = all.iter().copied().max_by_key(Instance::length).into_iter().collect();
        let mut typical = Sorted::of(survey, all, limit).typical;
        typical.retain(|instance| longest.iter().all(|longest| longest.at != instance.at));
        lines.extend(
            instances::explain(survey, longest, &typical)
                .iter()
                .map(|slow| format!("  {}", slow.line(survey))),
        );
    }
    lines
}

/// Paragraphs on the whole run, and on a typical step.
pub fn of_path(survey: &Survey, path: &CriticalPath) -> Vec<Vec<String>> {
    let CriticalPath { thread, reason, life, account, steps, .. } = path;
    let (name, length) = (thread_name(survey.catalog, *thread), time(survey.length()));
    let outside = [
        ("before this thread began", life.from.since(survey.span.from)),
        ("after it had ended", survey.span.to.since(life.to)),
    ];
    let heading = format!("Where the time went, in the {length} of {name}, {reason}:");
    let whole = [vec![heading], table(survey, account, &outside, 1)].concat();
    std::iter::once(whole)
        .chain(steps.iter().map(|(steps, account)| of_steps(survey, steps, account)))
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn percentages_add_up() {
        assert_eq!(super::percentages(&[334, 333, 333]), [34, 33, 33]);
        assert_eq!(super::percentages(&[995, 5, 0]), [100, 0, 0]);
    }
}
