//! `late-rank`, `late-sender` and `uneven-ranks`: ranks that the others wait for, in collectives or for its messages.

use crate::activity::Activity;
use crate::findings::account::Account;
use crate::findings::costs::Cost;
use crate::findings::finding::Finding;
use crate::findings::rule::Job;
use crate::findings::survey::Survey;
use crate::findings::words::{counted, ranked, share, thread_name, time, top_shares};
use crate::job::{Lateness, rank_of};
use crate::ranks::Rank;
use trace_format::Window;

/// The part of `cost` that is left without the time for which the rank waited longer for a CPU than others did.
fn own_fault(job: &Job, rank: &Rank, cost: u64) -> u64 {
    let least = job.ranks.all.iter().map(|other| other.whole.waiting_for_cpu).min().unwrap_or(0);
    cost.saturating_sub(rank.whole.waiting_for_cpu - least)
}

/// Adds what the rank did while others waited. Also gives the rank and its input.
fn finding(
    job: &Job,
    rule: &'static str,
    lateness: &Lateness,
    headline: String,
    size: String,
) -> Option<(Finding, u64, usize)> {
    let worst = lateness.delays.iter().max_by_key(|delay| delay.length())?;
    let delays =
        lateness.delays.iter().filter(|delay| (delay.input, delay.thread) == (worst.input, worst.thread));
    let whole: u64 = delays.clone().map(|delay| delay.length()).sum();
    let stretches =
        delays.map(|delay| Window { to: delay.at.to.min(delay.asked).max(delay.at.from), ..delay.at });
    let survey = Survey::take(&job.inputs[worst.input], job.selection);
    let mut account = Account::of_stretches(&survey, worst.thread, stretches.collect());
    let by_thread = account.time_where(|_| true);
    // A rank that was itself waiting for another only passed the delay on.
    if account.time_where(|group| matches!(group.activity, Activity::WaitingForRanks(..))) > whole / 2 {
        return None;
    }
    let mut evidence = vec![size];
    let lines = account.lines(&survey, whole / 20);
    let mut in_trace = Cost::default();
    for delay in lateness.delays.iter().filter(|delay| delay.input == worst.input) {
        in_trace.add(delay.length(), delay.at, delay.thread);
    }
    let name = thread_name(survey.catalog, worst.thread);
    evidence.extend(lines.iter().take(3).filter(|(_, spent)| *spent >= whole / 10).map(|(words, spent)| {
        format!("for {} of its longest delays, {name} was {words}", share(*spent, whole))
    }));
    account.0.retain(|group| group.activity != Activity::Preempted);
    let meanwhile = match account.lines(&survey, whole / 20).first().filter(|_| by_thread >= whole / 2) {
        Some((words, _)) => format!("{name} was {words}"),
        None => "its GPU was still on earlier work".into(),
    };
    let finding = Finding {
        rule,
        cost_ns: lateness.cost,
        at: worst.at,
        thread: worst.thread,
        runners_up: in_trace.others(),
        cause: format!("{headline}; meanwhile {meanwhile}"),
        evidence,
        advice: "give that rank less to do, or make that code quicker; or begin the exchange earlier, with a call that does not block".into(),
        ..Finding::default()
    };
    Some((finding, rank_of(survey.catalog, survey.catalog[worst.thread].process)?, worst.input))
}

/// The call that most of the waiting was in, and the shares of the first few.
fn calls_of(lateness: &Lateness) -> Option<(String, String)> {
    let calls = ranked(lateness.calls.iter().map(|(call, &time)| (call.to_string(), time)));
    Some((calls.first()?.0.clone(), top_shares(&calls, lateness.calls.values().sum())))
}

pub fn find_last_rank(job: &Job) -> Option<(Finding, u64, usize)> {
    let all = &job.waits.last_ranks;
    let (&number, lateness) = all.iter().max_by_key(|(_, lateness)| lateness.cost)?;
    let (rank, whole) = (job.rank(number)?, all.values().map(|lateness| lateness.cost as f64).sum::<f64>());
    // Where each rank is last in its turn, none is at fault.
    let is_usual = lateness.cost as f64 >= whole * (0.25 + 1.0 / job.ranks.all.len() as f64);
    let own = own_fault(job, rank, lateness.cost);
    if !is_usual
        || !Survey::matters(lateness.cost, 10, rank.whole.length)
        || own < (lateness.cost / 4).max(20_000_000)
    {
        return None;
    }
    let (call, shares) = calls_of(lateness)?;
    let size = format!(
        "it was last in {}, and each other rank waited {} for it on average: in {shares}",
        counted(lateness.count, "collective"),
        time(lateness.cost)
    );
    finding(
        job,
        "late-rank",
        lateness,
        format!("rank {number} on {} held the others up in {call}", rank.host),
        size,
    )
}

pub fn find_late_sender(job: &Job) -> Option<(Finding, u64, usize)> {
    let waited = |number: &u64| job.waits.ranks.get(number).map_or(0, |totals| totals.for_senders);
    // Two ranks that take turns wait for each other.
    let senders =
        job.waits.late_senders.iter().filter(|(number, lateness)| waited(number) < lateness.cost / 2);
    let (&number, lateness) = senders.max_by_key(|(_, lateness)| lateness.cost)?;
    let (rank, (waiter, _)) = (job.rank(number)?, lateness.waiters.iter().max_by_key(|(_, time)| **time)?);
    // A rank that only hands out work and collects it is not being held up.
    let receiver = job.rank(*waiter)?;
    let has_own_work = receiver.working(receiver.whole) >= receiver.whole.length / 10;
    let own = own_fault(job, rank, lateness.cost);
    if !has_own_work
        || !Survey::matters(lateness.cost, 10, rank.whole.length)
        || own < (lateness.cost / 4).max(20_000_000)
    {
        return None;
    }
    let (call, shares) = calls_of(lateness)?;
    let size = format!("{} began before the message was sent: {shares}", counted(lateness.count, "receive"));
    let headline = format!("rank {waiter} waited in {call} for rank {number} on {} to send", rank.host);
    finding(job, "late-sender", lateness, headline, size)
}

/// The ranks wait long for each other, but no one of them is at fault.
pub fn find_uneven(job: &Job) -> Option<(Finding, usize)> {
    let ranks = &job.ranks.all;
    let cost = job.waits.ranks.values().map(|totals| totals.for_last / ranks.len() as u64).sum();
    let length = ranks.iter().map(|rank| rank.whole.length).max()?;
    // Ranks that take turns on the CPUs are late by chance.
    let have_cpus = ranks.iter().all(|rank| rank.running >= rank.whole.length / 3 * 2 && !rank.is_truncated);
    let delays = job.waits.last_ranks.values().flat_map(|lateness| &lateness.delays);
    let (worst, count) = (
        delays.clone().max_by_key(|delay| delay.length())?,
        delays.filter(|delay| delay.length() >= 1_000_000).count(),
    );
    if !have_cpus || count < 10 || !Survey::matters(cost, 25, length) {
        return None;
    }
    let costs =
        ranked(job.waits.last_ranks.iter().map(|(rank, lateness)| (format!("rank {rank}"), lateness.cost)));
    let finding = Finding {
        rule: "uneven-ranks",
        cost_ns: cost,
        at: worst.at,
        thread: worst.thread,
        cause: "the ranks waited for each other in collectives, and not always for the same one".into(),
        evidence: vec![
            format!("{} of the run, on average over the ranks", share(cost, length)),
            format!("they waited for {}", top_shares(&costs, costs.iter().map(|(_, cost)| cost).sum())),
        ],
        advice: "even out the work of each step, or meet less often".into(),
        ..Finding::default()
    };
    Some((finding, worst.input))
}
