//! `oversubscribed`: stretches with at least twice as many runnable threads as cores.

use crate::findings::finding::Finding;
use crate::findings::profile::Profile;
use crate::findings::rule::{SegmentRule, over_segments};
use crate::findings::survey::Survey;
use crate::findings::words::{counted, share, time};
use crate::weighted::Weighted;
use rustc_hash::FxHashMap;
use trace_format::*;

const BINS: usize = 1000;

#[derive(Default)]
struct Machine {
    /// For each stretch of the run, the time that threads ran or were ready to.
    demand: Vec<u64>,
    /// The part of that for which they ran.
    running: Vec<u64>,
    waiting: FxHashMap<ThreadId, u64>,
    /// The time run on each CPU that was used, by its running label. They may be fewer than the machine has.
    cores: FxHashMap<LabelId, u64>,
    samples: Profile,
}

/// By host.
#[derive(Default)]
struct Crowding(FxHashMap<TextId, Machine>);

pub fn find(survey: &Survey) -> Vec<Finding> {
    let may_be_crowded = Survey::matters(survey.totals.sum.preempted, 15, survey.length());
    if may_be_crowded { over_segments::<Crowding>(survey) } else { Vec::new() }
}

fn bin_width(survey: &Survey) -> u64 {
    survey.length() / BINS as u64 + 1
}

impl SegmentRule for Crowding {
    fn wants(_: &Survey, track: &Track) -> bool {
        matches!(track.kind, Kind::SWITCH | Kind::SAMPLE)
    }

    fn see(&mut self, survey: &Survey, segment: &Segment, events: &[Event]) {
        let (catalog, width, track) = (survey.catalog, bin_width(survey), &survey.catalog[segment.track]);
        let machine = self.0.entry(catalog[track.process].host).or_default();
        machine.demand.resize(BINS, 0);
        machine.running.resize(BINS, 0);
        for event in events {
            match catalog[event.label].class {
                Class::RUNNING => *machine.cores.entry(event.label).or_default() += event.duration(),
                Class::PREEMPTED | Class::RUNNABLE => {
                    *machine.waiting.entry(track.thread).or_default() += event.duration()
                }
                _ => {
                    if track.kind == Kind::SAMPLE
                        && let Some(stack) = segment.stack(event)
                    {
                        machine.samples.add(stack, Weighted::new(1, catalog.sample_weight(event.label)));
                    }
                    continue;
                }
            }
            let (mut at, end) =
                (event.start.since(survey.span.from), event.end.min(survey.span.to).since(survey.span.from));
            while at < end {
                let next = end.min((at / width + 1) * width);
                machine.demand[(at / width) as usize] += next - at;
                if catalog[event.label].class == Class::RUNNING {
                    machine.running[(at / width) as usize] += next - at;
                }
                at = next;
            }
        }
    }

    fn findings(self, survey: &Survey) -> Vec<Finding> {
        self.0.into_values().filter_map(|machine| machine.finding(survey)).collect()
    }
}

impl Machine {
    fn finding(self, survey: &Survey) -> Option<Finding> {
        let Self { demand, running, waiting, cores, samples } = self;
        let width = bin_width(survey);
        // Leave out a core that was hardly used, as when the program ran there before it pinned itself.
        let used = cores.values().filter(|&&time| time >= survey.length() / 20).count().max(1) as u64;
        // Other processes can squeeze a program onto fewer cores than it may use, and take a share of those.
        let (cores, least_use) =
            if survey.load.is_shared { (survey.load.cpus.unwrap_or(used), 0.5) } else { (used, 0.7) };
        let capacity = cores.saturating_mul(width) as f64;
        let is_crowded =
            |bin: usize| demand[bin] as f64 >= 1.95 * capacity && running[bin] as f64 >= least_use * capacity;
        let crowded: Vec<_> = (0..BINS).filter(|&bin| is_crowded(bin)).collect();
        let longest = crowded.chunk_by(|a, b| a + 1 == *b).max_by_key(|run| run.len())?;
        let length = crowded.len() as u64 * width;
        if !Survey::matters(length, 20, survey.length()) {
            return None;
        }
        let mean = crowded.iter().map(|&bin| demand[bin] as f64).sum::<f64>() / length as f64;
        let mut cause = format!("{mean:.1} threads were competing for {}", counted(cores, "core"));
        let mut evidence = vec![format!(
            "for {} of the run; {} waited {} for a CPU in all",
            share(length, survey.length()),
            counted(waiting.len() as u64, "thread"),
            time(waiting.values().sum())
        )];
        if let Some((function, weight)) = samples.functions(survey).first() {
            if *weight > samples.total.weight_ns / 2 {
                cause += &format!(", mostly to run {function}");
            }
            evidence.push(format!("of all samples: {}", samples.top_shares(survey)));
        }
        let start_of = |bin: usize| Nanos(survey.span.from.0 + bin as u64 * width).min(survey.span.to);
        let how = "as with OMP_NUM_THREADS or a pool's size";
        Some(Finding {
            rule: "oversubscribed",
            // The part of that time for which each of those threads was kept waiting.
            cost_ns: (length as f64 * (1.0 - cores as f64 / mean)) as u64,
            at: Window { from: start_of(longest[0]), to: start_of(longest[0] + longest.len()) },
            thread: waiting
                .iter()
                .max_by_key(|(_, time)| **time)
                .map_or(ThreadId::NONE, |(thread, _)| *thread),
            cause,
            evidence,
            advice: format!("run about {cores} at a time, {how}, or give the job more cores"),
            ..Finding::default()
        })
    }
}
