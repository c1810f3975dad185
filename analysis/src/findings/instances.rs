//! The instances of something that a program repeats, and what made the slow ones slow.

use super::account::{Account, Group};
use super::costs::CostByActivity;
use super::survey::Survey;
use super::totals::NamedRanges;
use super::words::{thread_name, time};
use crate::activity::{Activity, ApiLabel};
use crate::recorded;
use rustc_hash::FxHashMap;
use trace_format::{Decoder, Kind, Nanos, ThreadId, TrackId, Window};

/// An instance is slow if it takes twice the median, and this much more than it.
const MIN_LATE_NS: u64 = 10_000_000;
/// About this many instances stand for all of them.
const MAX_INSTANCES: u64 = 200_000;
const MAX_SLOW: usize = 500;
/// How many typical instances the slow ones are compared with.
const COMPARED: usize = 200;
/// Instances that overlap in time need a sweep each.
const MAX_SWEEPS: usize = 4;

#[derive(Clone, Copy)]
pub struct Instance {
    pub thread: ThreadId,
    pub at: Window,
    /// Only a part of it was recorded.
    pub is_open: bool,
}

impl Instance {
    pub fn length(&self) -> u64 {
        self.at.to.since(self.at.from)
    }
}

/// Anything longer than this is slow.
pub fn slow_limit(median: u64) -> u64 {
    median.saturating_add(median.max(MIN_LATE_NS))
}

/// A range's instances, in order of their start. Of very many, it gives an even spread, and also all that are longer than `limit`.
pub fn instances_of(survey: &Survey, named: &NamedRanges, limit: Option<u64>) -> Vec<Instance> {
    let (catalog, selection, mut decoder) = (survey.catalog, survey.selection, Decoder::new(survey.trace));
    let stride = named.durations.count().div_ceil(MAX_INSTANCES).max(1) as usize;
    let is_wanted = |id: TrackId| {
        recorded::names_work(catalog, &catalog[id]) && selection.has_track(catalog, &catalog[id])
    };
    let mut found = Vec::new();
    for (number, part) in
        survey.trace.parts(selection.window, |kind| kind == Kind::RANGE).into_iter().enumerate()
    {
        let takes_all = number % stride == 0 && found.len() < 4 * MAX_INSTANCES as usize;
        let Some(least) = (if takes_all { Some(0) } else { limit }) else { continue };
        decoder.read(part, is_wanted, |segment| {
            let track = &catalog[segment.track];
            let long = segment.events.iter().filter(|event| event.duration() >= least);
            let own = long.filter(|event| {
                named.labels.contains(&ApiLabel::of(track, event))
                    && selection.has_event(catalog, segment, event)
            });
            found.extend(own.map(|event| Instance {
                thread: track.thread,
                at: Window { from: event.start, to: event.end },
                is_open: event.open,
            }));
        });
    }
    found.sort_unstable_by_key(|instance| (instance.at.from, std::cmp::Reverse(instance.at.to)));
    found
}

/// Instances by kind, each in order of their start.
#[derive(Default)]
pub struct Sorted {
    pub warm_up: Vec<Instance>,
    pub typical: Vec<Instance>,
    pub slow: Vec<Instance>,
}

impl Sorted {
    /// A process's first instance is warm-up, and so are up to two slow ones right after it. One that never ended is not typical.
    pub fn of(survey: &Survey, instances: Vec<Instance>, limit: u64) -> Self {
        const MAX_WARM_UP: u32 = 3;
        let (mut sorted, mut warm_ups) = (Self::default(), FxHashMap::default());
        for instance in instances {
            let (process, is_slow) = (survey.catalog[instance.thread].process, instance.length() > limit);
            let taken =
                warm_ups.entry(process).or_insert(if survey.has_start_of(process) { 0 } else { MAX_WARM_UP });
            *taken = if *taken == 0 || (is_slow && *taken < MAX_WARM_UP) { *taken + 1 } else { u32::MAX };
            match (*taken <= MAX_WARM_UP, is_slow) {
                (true, _) => sorted.warm_up.push(instance),
                (_, true) => sorted.slow.push(instance),
                _ if instance.is_open => {}
                _ => sorted.typical.push(instance),
            }
        }
        sorted
    }
}

/// What the thread of each instance did in it. An instance that overlaps too many others is left out.
fn sweep(survey: &Survey, mut instances: Vec<Instance>, mut visit: impl FnMut(Instance, CostByActivity)) {
    instances.sort_unstable_by_key(|instance| instance.at.from);
    for _ in 0..MAX_SWEEPS {
        let Some((first, to)) = instances.first().zip(instances.iter().map(|instance| instance.at.to).max())
        else {
            return;
        };
        let (mut sweep, mut reached) =
            (survey.sweep_all(Window { from: first.at.from, to }, first.thread), Nanos(0));
        instances.retain(|&instance| {
            let overlaps = instance.at.from < reached;
            if !overlaps {
                let mut costs = CostByActivity::default();
                sweep.split(instance.thread, instance.at, |slice| costs.add(slice));
                costs.close(instance.at, instance.thread);
                reached = instance.at.to;
                visit(instance, costs);
            }
            overlaps
        });
    }
}

/// What a slow instance did that a typical one does not.
pub struct Explanation {
    pub instance: Instance,
    pub activity: Activity,
    /// The other threads that it waited for, if `activity` and `callers` are theirs.
    pub waited_for: Option<String>,
    /// They follow "it was".
    pub words: String,
    /// The time that it spent so, and the time that a typical one does.
    pub time: u64,
    pub usual: Option<u64>,
    /// The functions that it was inside, the outermost first.
    pub callers: Vec<String>,
    /// Its time waiting for CPUs that other processes had.
    pub starved: u64,
}

impl Explanation {
    fn of(
        survey: &Survey,
        instance: Instance,
        own: &Account,
        (typical, count): (&Account, u64),
    ) -> Option<Self> {
        let namesake = |group: &Group| {
            typical
                .0
                .iter()
                .find(|other| other.words == group.words && other.wait.is_some() == group.wait.is_some())
        };
        let usual = |group: &Group| namesake(group).map_or(0, |other| other.spent.time) / count.max(1);
        let groups = own.0.iter().filter(|group| !survey.is_someone_elses_doing(group.activity));
        let group = groups.max_by_key(|group| group.spent.time.saturating_sub(usual(group)))?;
        let usual_parts: FxHashMap<_, _> =
            namesake(group).into_iter().flat_map(|other| other.parts(survey)).collect();
        let usual_of = |name: &String| usual_parts.get(name).map_or(0, |time| time / count.max(1));
        let part =
            group.parts(survey).into_iter().max_by_key(|(name, time)| time.saturating_sub(usual_of(name)));
        let growth = group.spent.time.saturating_sub(usual(group));
        let (phrase, time, usual) =
            match part.filter(|(name, time)| time.saturating_sub(usual_of(name)) > growth / 2) {
                Some((name, time)) => (format!("{} {name}", group.words), time, usual_of(&name)),
                None => (group.phrase(survey), group.spent.time, usual(group)),
            };
        Some(Self {
            instance,
            activity: group.activity,
            waited_for: (!group.threads.is_empty()).then(|| group.doer(survey)),
            words: group.lead(survey) + &phrase,
            time,
            usual: (count > 0).then_some(usual),
            callers: group.spent.samples.common_callers(survey),
            starved: own.time_where(|group| survey.is_someone_elses_doing(group.activity)),
        })
    }

    /// One line, which begins with its start.
    pub fn line(&self, survey: &Survey) -> String {
        let Self { instance, words, usual, .. } = self;
        let (start, thread) = (instance.at.from.0 as f64 / 1e9, thread_name(survey.catalog, instance.thread));
        let took = if instance.is_open { "took at least" } else { "took" };
        let against = match *usual {
            None => String::new(),
            Some(0) => ", which a typical one does not do".into(),
            Some(usual) => format!(", against {} in a typical one", time(usual)),
        };
        format!(
            "at {start:.3} s, one {took} {}: for {} {thread} was {words}{against}",
            time(instance.length()),
            time(self.time)
        )
    }
}

/// Explains the slowest of `slow`, the slowest first.
pub fn explain(survey: &Survey, mut slow: Vec<Instance>, typical: &[Instance]) -> Vec<Explanation> {
    slow.sort_by_key(|instance| std::cmp::Reverse(instance.length()));
    slow.truncate(MAX_SLOW);
    let Some(worst) = slow.first() else { return Vec::new() };
    let near =
        typical.partition_point(|instance| instance.at.from < worst.at.from).saturating_sub(COMPARED / 2);
    let (mut usual, mut count) = (CostByActivity::default(), 0);
    sweep(survey, typical.iter().skip(near).take(COMPARED).copied().collect(), |_, costs| {
        usual.join(&costs);
        count += 1;
    });
    let (usual, mut explained) = (Account::of(&usual.by_activity, survey), Vec::new());
    sweep(survey, slow, |instance, costs| {
        explained.extend(Explanation::of(
            survey,
            instance,
            &Account::of(&costs.by_activity, survey),
            (&usual, count),
        ))
    });
    explained.sort_by_key(|explanation| std::cmp::Reverse(explanation.instance.length()));
    explained
}
