//! `sync`: a thread waits for the GPU only to launch more at once, so the GPU idles for the round trip.

use crate::findings::device::{Bubble, Subject};
use crate::findings::evidence::Toll;
use crate::findings::survey::Survey;
use crate::findings::words::{counted, leaders, ranked, share, time, without_serial};
use crate::findings::{Finding, Role};
use rustc_hash::FxHashMap;
use trace_format::{Class, LabelId};

#[derive(Default)]
struct Waits {
    toll: Toll,
    /// How many followed a copy, whose result the program may have needed.
    after_copies: u64,
    ranges: FxHashMap<LabelId, u64>,
}

#[derive(Default)]
pub struct Syncs(FxHashMap<LabelId, Waits>);

impl Syncs {
    pub fn take(&mut self, bubble: &Bubble, survey: &Survey) -> bool {
        let Some((call, range)) = bubble.wait else { return false };
        let waits = self.0.entry(call).or_default();
        waits.toll.add(bubble.length(), bubble.at, bubble.after.thread());
        waits.after_copies += u64::from(
            matches!(bubble.before.class, Class::COPY | Class::MAP) || survey.role(call) != Role::Sync,
        );
        *waits.ranges.entry(range).or_default() += 1;
        true
    }

    pub fn findings(self, survey: &Survey, gpu: &Subject) -> Vec<Finding> {
        let large = self.0.into_iter().filter(|(_, waits)| Survey::matters(waits.toll.time, 10, gpu.steady));
        let found = large.map(|(call, Waits { toll, after_copies, ranges })| {
            let cause = format!(
                "{} let {} run dry, and the next launch followed at once",
                survey.name(call),
                gpu.name
            );
            let size =
                format!("{} of {} each", counted(toll.count, "round trip"), time(toll.time / toll.count));
            let mut evidence = vec![format!("{size}, {} of the steady state", share(toll.time, gpu.steady))];
            let named = ranges.into_iter().filter(|&(range, _)| range != LabelId::NONE);
            let ranges =
                ranked(named.map(|(range, count)| (without_serial(survey.name(range)).into(), count)));
            evidence.extend(
                (!ranges.is_empty())
                    .then(|| format!("inside the NVTX range {}", leaders(&ranges, toll.count))),
            );
            let (line, advice) = match 2 * after_copies > toll.count {
                true => (
                    "most waited for a copy",
                    "keep the value on the GPU, or read it back once for many steps",
                ),
                false => (
                    "most copied nothing back first",
                    "a queue keeps its work in order, so wait once, when a result is needed",
                ),
            };
            evidence.push(line.into());
            toll.finding("sync", cause, evidence, advice)
        });
        found.collect()
    }
}
