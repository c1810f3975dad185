//! `sync`: a thread waits for the GPU only to launch more at once, so the GPU idles for the round trip.

use crate::activity::ApiLabel;
use crate::findings::costs::Cost;
use crate::findings::finding::Finding;
use crate::findings::rule::{Bubble, GpuRule, GpuSummary};
use crate::findings::survey::Survey;
use crate::findings::words::{counted, enclosing_ranges, share, time};
use rustc_hash::FxHashMap;
use trace_format::Class;
use trace_vocabulary::Role;

#[derive(Default)]
struct Waits {
    cost: Cost,
    /// How many followed a copy, whose result the program may have needed.
    after_copies: u64,
    ranges: FxHashMap<ApiLabel, u64>,
}

#[derive(Default)]
pub struct Syncs(FxHashMap<ApiLabel, Waits>);

impl GpuRule for Syncs {
    fn claim(&mut self, survey: &Survey, bubble: &Bubble) -> bool {
        let Some((call, range)) = bubble.wait else { return false };
        let waits = self.0.entry(call).or_default();
        waits.cost.add(bubble.length(), bubble.at, bubble.after.thread());
        waits.after_copies += u64::from(
            matches!(bubble.before.class, Class::COPY | Class::MAP) || survey.role(call) != Some(Role::Sync),
        );
        *waits.ranges.entry(range).or_default() += 1;
        true
    }

    fn findings(&mut self, survey: &Survey, gpu: &GpuSummary) -> Vec<Finding> {
        if gpu.has_wrong_frame_times {
            return Vec::new();
        }
        let large = self.0.drain().filter(|(_, waits)| Survey::matters(waits.cost.time, 10, gpu.steady));
        let found = large.map(|(call, Waits { cost, after_copies, ranges })| {
            let cause = format!(
                "{} waited until {} had no work left, and the next launch followed at once",
                survey.name(call.label),
                gpu.name
            );
            let size = format!(
                "{} of {} on average",
                counted(cost.count, "round trip"),
                time(cost.time / cost.count)
            );
            let mut evidence = vec![format!("{size}, {} of the steady state", share(cost.time, gpu.steady))];
            evidence.extend(enclosing_ranges(survey, &ranges, cost.count));
            let (line, advice) = if 2 * after_copies > cost.count {
                ("most waited for a copy", "keep the value on the GPU, or read it back once for many steps")
            } else {
                (
                    "most did not follow a copy",
                    "a queue keeps its work in order, so wait once, when a result is needed",
                )
            };
            evidence.push(line.into());
            cost.finding("sync", cause, evidence, advice)
        });
        found.collect()
    }
}
