//! `oversubscribed`: stretches with at least twice as many runnable threads as cores.

use crate::findings::Finding;
use crate::findings::profile::Profile;
use crate::findings::survey::{SegmentRule, Survey};
use crate::findings::words::{counted, share, time};
use crate::weighted::Weighted;
use rustc_hash::FxHashMap;
use trace_format::*;

const BINS: usize = 1000;

#[derive(Default)]
struct Machine {
    /// For each stretch of the run, the time that threads ran or were ready to.
    demand: Vec<u64>,
    waiting: FxHashMap<ThreadId, u64>,
    /// The time run on each CPU that was used, by its running label. They may be fewer than the machine has.
    cores: FxHashMap<LabelId, u64>,
    samples: Profile,
}

/// By host.
#[derive(Default)]
pub struct Crowding(FxHashMap<TextId, Machine>);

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
        for event in events {
            match catalog[event.label].class {
                Class::RUNNING => *machine.cores.entry(event.label).or_default() += event.duration(),
                Class::PREEMPTED | Class::RUNNABLE => {
                    *machine.waiting.entry(track.thread).or_default() += event.duration()
                }
                _ => {
                    if let Some(stack) = segment.stack(event) {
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
                at = next;
            }
        }
    }

    fn findings(self, survey: &Survey) -> Vec<Finding> {
        let (catalog, width) = (survey.catalog, bin_width(survey));
        let found = self.0.into_values().filter_map(|Machine { demand, waiting, cores, samples }| {
            // A core that was only touched, as before the program pinned itself, is not one that the crowd could use.
            let cores = cores.values().filter(|&&time| time >= survey.length() / 20).count().max(1) as u64;
            let is_crowded = |demand: u64| demand as f64 >= 1.95 * (cores * width) as f64;
            let crowded: Vec<_> = (0..BINS).filter(|&bin| is_crowded(demand[bin])).collect();
            let (length, longest) = (crowded.len() as u64 * width, crowded.chunk_by(|a, b| a + 1 == *b).max_by_key(|run| run.len())?);
            let mean = crowded.iter().map(|&bin| demand[bin] as f64).sum::<f64>() / length as f64;
            let functions = samples.functions(catalog);
            let running = functions.first().map_or(String::new(), |(function, _)| format!(", mostly to run {function}"));
            let mut evidence = vec![format!(
                "for {} of the run; {} waited {} for a CPU in all",
                share(length, survey.length()),
                counted(waiting.len() as u64, "thread"),
                time(waiting.values().sum())
            )];
            evidence.extend((!functions.is_empty()).then(|| format!("of all samples: {}", samples.leaders(catalog))));
            let [from, to] = [longest[0], longest[0] + longest.len()].map(|bin| Nanos(survey.span.from.0 + bin as u64 * width).min(survey.span.to));
            Survey::matters(length, 20, survey.length()).then(|| Finding {
                rule: "oversubscribed",
                // The share of that time for which each of those threads was kept waiting.
                cost_ns: (length as f64 * (1.0 - cores as f64 / mean)) as u64,
                at: Window { from, to },
                thread: waiting.iter().max_by_key(|(_, time)| **time).map_or(ThreadId::NONE, |(thread, _)| *thread),
                cause: format!("{mean:.1} threads were competing for {}{running}", counted(cores, "core")),
                evidence,
                advice: format!("run about {cores} at a time, as with OMP_NUM_THREADS or a pool's size, or give the job more cores"),
            })
        });
        found.collect()
    }
}
