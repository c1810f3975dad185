//! `straggler`: a rank that the others wait for.

use super::late;
use crate::findings::finding::Finding;
use crate::findings::rule::Job;
use crate::findings::words::{share, time};
use crate::ranks::Rank;
use trace_format::ThreadId;
use trace_vocabulary::{Api, ApiKind};

const MOST_IN: &str = ", most of all in ";

/// Collectives or messages say more of the same rank, if they show it late. A rank that they alone show has their finding.
pub fn find(job: &Job) -> Option<(Finding, usize)> {
    let (by_time, late) =
        (by_working_time(job), late::find_last_rank(job).or_else(|| late::find_late_sender(job)));
    match (by_time, late) {
        (Some((straggler, number, input)), Some((late, late_number, _))) if number == late_number => {
            let evidence = [late.evidence, straggler.evidence].concat();
            let range = straggler
                .cause
                .split_once(MOST_IN)
                .map(|(_, range)| format!("; its extra time was{}{range}", &MOST_IN[1..]));
            let cause = late.cause + &range.unwrap_or_default();
            Some((Finding { rule: straggler.rule, cause, evidence, advice: straggler.advice, ..late }, input))
        }
        (by_time, late) => late.or(by_time).map(|(finding, _, input)| (finding, input)),
    }
}

/// Also gives the rank and its input.
fn by_working_time(Job { inputs, ranks, .. }: &Job) -> Option<(Finding, u64, usize)> {
    let (rank, median, quickest) = (ranks.straggler()?, ranks.median_working(), ranks.all.last()?);
    let excess = ranks.working(rank) - median;
    let when = if ranks.by_steady_state { "in its steady state " } else { "" };
    let mut cause = format!("rank {} on {} held the others up", rank.number?, rank.host);
    let mut evidence = vec![
        format!(
            "{when}it worked for {}, not counting waits for other ranks, which is {} more than the median rank",
            time(ranks.working(rank)),
            share(excess, median)
        ),
        format!(
            "it waited {} for other ranks, and rank {} waited {}",
            time(rank.waiting(ranks.period(rank))),
            quickest.number.unwrap_or_default(),
            time(quickest.waiting(ranks.period(quickest)))
        ),
    ];
    if let Some((range, more)) = ranks.worst_ranges().swap_remove(0) {
        cause += &format!("{MOST_IN}{range}");
        evidence.push(format!("it spent {} more than the median rank in {range}", time(more)));
    } else {
        let apis: Vec<_> =
            Api::ALL.into_iter().filter(|api| api.kind() == ApiKind::Annotations).map(Api::title).collect();
        evidence.push(format!("mark its phases with {} ranges to see which is slower", apis.join(" or ")));
    }
    let file = |rank: &Rank| shlex::try_quote(&inputs[rank.input].name).unwrap_or_default();
    let command = if rank.input == quickest.input {
        format!("{} --old-rank {} --new-rank {}", file(rank), quickest.number?, rank.number?)
    } else {
        format!("{} {}", file(quickest), file(rank))
    };
    let advice = format!(
        "see what differs with `trace diff {command}`, then even out the work or look at its machine"
    );
    let finding = Finding {
        rule: "straggler",
        cost_ns: excess,
        at: rank.span,
        thread: ThreadId::NONE,
        cause,
        evidence,
        advice,
        ..Finding::default()
    };
    Some((finding, rank.number?, rank.input))
}
