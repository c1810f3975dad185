//! `straggler`: a rank that the others wait for.

use crate::findings::finding::Finding;
use crate::findings::words::{share, time};
use crate::input::Input;
use crate::ranks::Ranks;
use crate::selection::Selection;
use trace_format::ThreadId;
use trace_vocabulary::{Api, ApiKind};

pub fn find(inputs: &[Input], selection: &Selection) -> Option<Finding> {
    let ranks = Ranks::of(inputs, selection);
    let (rank, median, quickest) = (ranks.straggler()?, ranks.median_working(), ranks.0.last()?);
    let excess = rank.working() - median;
    let mut cause = format!("rank {} on {} held the others up", rank.number?, rank.host);
    let mut evidence = vec![
        format!(
            "it worked for {}, not counting waits for other ranks, which is {} more than the median rank",
            time(rank.working()),
            share(excess, median)
        ),
        format!(
            "it waited {} for other ranks, and rank {} waited {}",
            time(rank.waiting()),
            quickest.number.unwrap_or_default(),
            time(quickest.waiting())
        ),
    ];
    if let Some((range, more)) = ranks.worst_ranges().swap_remove(0) {
        cause += &format!(", most of all in {range}");
        evidence.push(format!("it spent {} more than the median rank in {range}", time(more)));
    } else {
        let apis: Vec<_> =
            Api::ALL.into_iter().filter(|api| api.kind() == ApiKind::Annotations).map(Api::title).collect();
        evidence.push(format!("mark its phases with {} ranges to see which is slower", apis.join(" or ")));
    }
    let advice = "compare its trace with another rank's by `trace diff`, then even out the work or look at its machine";
    Some(Finding {
        rule: "straggler",
        cost_ns: excess,
        at: rank.span,
        thread: ThreadId::NONE,
        cause,
        evidence,
        advice: advice.into(),
    })
}
