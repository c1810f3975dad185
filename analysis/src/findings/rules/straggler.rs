//! `straggler`: a rank that the others wait for.

use crate::findings::Finding;
use crate::findings::words::{share, time};
use crate::ranks::Ranks;
use crate::{Input, Selection};
use trace_format::ThreadId;

pub fn find(inputs: &[Input], selection: &Selection) -> Option<Finding> {
    let ranks = Ranks::of(inputs, selection);
    let (rank, median) = (ranks.straggler()?, ranks.median_own());
    let (excess, range) = (rank.own() - median, ranks.worst_ranges().swap_remove(0));
    let mut evidence = vec![
        format!(
            "it had {} of its own, {} more than the median rank",
            time(rank.own()),
            share(excess, median)
        ),
        format!(
            "it waited {} for other ranks, and rank {} waited {}",
            time(rank.waiting()),
            ranks.0.last()?.number.unwrap_or_default(),
            time(ranks.0.last()?.waiting())
        ),
    ];
    evidence.push(match &range {
        Some((name, more)) => format!("it spent {} more than the median rank in {name}", time(*more)),
        None => "mark its phases with NVTX ranges to see which is slower".into(),
    });
    Some(Finding {
        rule: "straggler",
        cost_ns: excess,
        at: rank.span,
        thread: ThreadId::NONE,
        cause: format!("rank {} on {} held the others up{}", rank.number?, rank.host, range.map_or(String::new(), |(name, _)| format!(", most of all in {name}"))),
        evidence,
        advice: "compare its trace with another rank's by `trace diff`, then even out the work or look at its machine".into(),
    })
}
