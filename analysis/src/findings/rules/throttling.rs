//! `gpu-throttled` and `cpu-throttled`: a GPU's clocks were held down, or a CPU quota held the program back.

use crate::args::Reading;
use crate::findings::costs::Cost;
use crate::findings::finding::Finding;
use crate::findings::rule::SegmentRule;
use crate::findings::survey::Survey;
use crate::findings::words::{ranked, share, time, top_shares};
use crate::text;
use std::collections::BTreeMap;
use trace_format::{DeviceId, Entity, Event, Kind, Nanos, Segment, ThreadId, Track, TrackId, Window};
use trace_vocabulary::{AttributeKey, CounterName, Unit};

/// A GPU lowers its clocks when it has little to do, so a reading counts only from this utilization.
const BUSY_PERCENT: f64 = 50.0;
/// The counter of each reason, its words, and what to try.
const REASONS: [(CounterName, &str, &str); 3] = [
    (
        CounterName::GpuThrottledByPower,
        "its power limit",
        "raise the power limit, as with `nvidia-smi -pl`, or use a lower precision",
    ),
    (CounterName::GpuThrottledByHeat, "heat", "improve the GPU's cooling"),
    (
        CounterName::GpuThrottledByOther,
        "its hardware",
        "check its power supply and its settings, as with `nvidia-smi -q -d PERFORMANCE`",
    ),
];

/// The readings that one poll of a GPU gave.
#[derive(Default)]
struct Poll {
    end: Nanos,
    busy_percent: f64,
    hertz: f64,
    /// Whether each of `REASONS` held its clocks down.
    reasons: [bool; REASONS.len()],
}

#[derive(Default)]
pub struct Throttling {
    /// By the start of the time that they cover.
    gpus: BTreeMap<DeviceId, BTreeMap<Nanos, Poll>>,
    quotas: BTreeMap<TrackId, Cost>,
}

fn counter_of(survey: &Survey, track: &Track) -> Option<CounterName> {
    CounterName::from_name(&survey.catalog[track.name]).filter(|_| track.kind == Kind::COUNTER)
}

impl SegmentRule for Throttling {
    /// A GPU on which the program ran nothing was throttled for someone else.
    fn wants(survey: &Survey, track: &Track) -> bool {
        counter_of(survey, track).is_some_and(|name| {
            name == CounterName::CpuThrottled || survey.devices.contains_key(&track.device)
        })
    }

    fn see(&mut self, survey: &Survey, segment: &Segment, events: &[Event]) {
        let track = &survey.catalog[segment.track];
        let Some(name) = counter_of(survey, track) else { return };
        for event in events {
            let Some(value) = Reading::of(survey.catalog, segment.args(event)).map(Reading::to_f64) else {
                continue;
            };
            if name == CounterName::CpuThrottled {
                let held = survey.span.overlap(event.start, event.end) as f64 * value.min(100.0) / 100.0;
                let at = Window { from: event.start, to: event.end };
                self.quotas.entry(segment.track).or_default().add(held as u64, at, ThreadId::NONE);
                continue;
            }
            let poll = self.gpus.entry(track.device).or_default().entry(event.start).or_default();
            poll.end = event.end;
            match name {
                CounterName::GpuUtilization => poll.busy_percent = value.min(100.0),
                CounterName::GpuClock => poll.hertz = value,
                _ if value > 0.0 => REASONS
                    .iter()
                    .zip(&mut poll.reasons)
                    .for_each(|(reason, holds)| *holds |= reason.0 == name),
                _ => {}
            }
        }
    }

    fn findings(self, survey: &Survey) -> Vec<Finding> {
        let of_gpus = self.gpus.iter().filter_map(|(&device, polls)| gpu_finding(survey, device, polls));
        // One quota may lie inside another, so only the costliest counts.
        let quota = self.quotas.values().max_by_key(|cost| cost.time);
        let of_quota = quota.filter(|cost| Survey::matters(cost.time, 5, survey.length())).map(|cost| {
            let cause = "a CPU quota, such as a container's limit, stopped the program's threads".into();
            let evidence = vec![format!(
                "for about {} of the run; the quota is shared with the rest of its cgroup",
                share(cost.time, survey.length())
            )];
            cost.finding(
                "cpu-throttled",
                cause,
                evidence,
                "raise the CPU limit, or run no more threads than it allows for",
            )
        });
        of_gpus.chain(of_quota).collect()
    }
}

fn gpu_finding(survey: &Survey, device: DeviceId, polls: &BTreeMap<Nanos, Poll>) -> Option<Finding> {
    let busy = || polls.iter().filter(|(_, poll)| poll.busy_percent >= BUSY_PERCENT && poll.hertz > 0.0);
    let free =
        busy().filter(|(_, poll)| !poll.reasons.contains(&true)).map(|(_, poll)| poll.hertz).reduce(f64::max);
    let attributes = survey.catalog.attributes(Entity::Device(device));
    let highest = || Some(survey.catalog.find_arg(attributes, AttributeKey::MaxClockHz.name())? as f64);
    let (full, which) =
        free.map(|hertz| (hertz, "when it was not held down")).or_else(|| Some((highest()?, "at most")))?;

    let (mut cost, mut held, mut cycles, mut by_reason) =
        (Cost::default(), 0_u64, 0.0, [0_u64; REASONS.len()]);
    for (&start, poll) in busy().filter(|(_, poll)| poll.reasons.contains(&true) && poll.hertz < full) {
        let length = survey.span.overlap(start, poll.end);
        let lost = (length as f64 * poll.busy_percent / 100.0 * (1.0 - poll.hertz / full)) as u64;
        cost.add(lost, Window { from: start, to: poll.end }, ThreadId::NONE);
        for (sum, _) in by_reason.iter_mut().zip(poll.reasons).filter(|(_, holds)| *holds) {
            *sum = sum.saturating_add(lost);
        }
        (held, cycles) = (held.saturating_add(length), cycles + poll.hertz * length as f64);
    }
    if !Survey::matters(cost.time, 5, survey.length()) {
        return None;
    }
    // In a tie, heat counts before power, since a hot GPU also draws more.
    let (_, (_, words, advice)) = by_reason.into_iter().zip(REASONS).max_by_key(|&(lost, _)| lost)?;
    let [mean, full] = [cycles / held as f64, full].map(|hertz| text::quantity(hertz, Unit::Hertz.name()));
    let reasons = ranked(REASONS.iter().map(|reason| reason.1.into()).zip(by_reason));
    let evidence = vec![
        format!("for {} of its busy time it ran at {mean}, against {full} {which}", time(held)),
        format!("held down by {}", top_shares(&reasons, cost.time)),
        "the cost is the most that this can have lost; work that waits for memory loses less".into(),
    ];
    let cause =
        format!("GPU {} ran slowly, because {words} held its clocks down", survey.catalog[device].number);
    Some(cost.finding("gpu-throttled", cause, evidence, advice))
}
