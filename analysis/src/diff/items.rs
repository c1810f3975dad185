//! What a run spent its time on, by name.

use super::thread_clocks::{Split, each_span};
use crate::accumulators::counts::{EventCounts, TotalCounts};
use crate::accumulators::frames::FrameTimes;
use crate::accumulators::samples::SampleCounts;
use crate::accumulators::spans::{CallTimes, GpuTimes, RangeTimes};
use crate::accumulators::threads::{ThreadStates, ThreadTimes};
use crate::activity::call_among_ranks;
use crate::distribution::{Budget, Distribution};
use crate::input::Input;
use crate::load::Load;
use crate::names::{full_name, without_serial};
use crate::recorded;
use crate::scan::{NewAccumulator, Scan, new_accumulator};
use crate::selection::Selection;
use crate::stacks::{Place, own_place};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use trace_format::{Catalog, Class, Kind, LabelId, TextId, ThreadId};
use trace_vocabulary::{ApiKind, Role, Source, WarningCode};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ItemKind {
    Run,
    Range,
    Kernel,
    /// Any other work of a GPU.
    Gpu,
    Call,
    Blocking,
    Frame,
    Function,
}

impl ItemKind {
    pub fn name(self) -> &'static str {
        ["run", "range", "kernel", "gpu", "call", "blocking", "frame", "function"][self as usize]
    }
}

#[derive(Clone, Copy, Default)]
pub struct Item {
    /// For a function, this counts samples.
    pub count: u64,
    pub total: f64,
    /// An estimate of how much the total would vary between repeats of the same run.
    pub variance: f64,
    /// The part of the total that still grows when other processes take the CPUs.
    pub exposed: f64,
}

impl Item {
    pub fn mean(&self) -> f64 {
        self.total / self.count.max(1) as f64
    }
}

/// An item's kind, its name and its source. The source is an API's name, [`SAMPLES`], or empty for the whole run.
pub type Key<'a> = (ItemKind, String, &'a str);

pub const SAMPLES: &str = Source::Samples.name();

/// Which time is compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Metric {
    Wall,
    /// Wall time, less the time that the thread waited for a CPU.
    WallWithoutWaits,
    Cpu,
}

impl Metric {
    /// The time that counts of a span, and the part of that which load can stretch.
    fn of(self, duration: u64, Split { running, waiting_for_cpu }: Split) -> (u64, u64) {
        let without_waits = duration.saturating_sub(waiting_for_cpu);
        match self {
            Self::Wall => (duration, duration),
            Self::WallWithoutWaits => (without_waits, without_waits.saturating_sub(running)),
            Self::Cpu => (running, 0),
        }
    }
}

pub struct Run<'a> {
    pub input: &'a Input,
    pub items: BTreeMap<Key<'a>, Item>,
    /// Those of the items that are spans.
    pub durations: BTreeMap<Key<'a>, Distribution>,
    /// The items that have an instance that never ended, and so has no duration.
    pub unfinished: BTreeSet<Key<'a>>,
    /// It lacks over a hundredth of its events, or an unknown number.
    pub is_partial: bool,
    pub length: f64,
    /// The longest that any one thread waited for a CPU.
    pub starved: f64,
    /// Whether other processes kept its CPUs busy.
    pub is_shared: bool,
    threads: FxHashMap<ThreadId, ThreadTimes>,
}

/// `None` for spans that are not compared.
fn item_kind(catalog: &Catalog, kind: Kind, source: TextId, class: Class) -> Option<ItemKind> {
    let is_blocking = || catalog.api(source).is_some_and(|api| api.kind == ApiKind::Blocking);
    match (kind, class) {
        // A queue's wait repeats the work that it waits for, and frames are compared by their own tracks.
        (_, Class::WAIT | Class::FRAME) => None,
        (Kind::RANGE, _) => Some(ItemKind::Range),
        (Kind::CALL, _) if is_blocking() => Some(ItemKind::Blocking),
        (Kind::CALL, _) => Some(ItemKind::Call),
        (_, Class::KERNEL) => Some(ItemKind::Kernel),
        _ => Some(ItemKind::Gpu),
    }
}

fn key_of(catalog: &Catalog, kind: Kind, source: TextId, label: LabelId) -> Option<Key<'_>> {
    let kind = item_kind(catalog, kind, source, catalog[label].class)?;
    Some((kind, without_serial(&full_name(catalog, &catalog[label])).to_owned(), &catalog[source]))
}

fn item_of(durations: &Distribution, exposed: u64) -> Item {
    let times = durations.statistics();
    Item {
        count: times.count,
        total: times.total as f64,
        variance: times.count as f64 * times.deviation.powi(2),
        exposed: exposed as f64,
    }
}

/// From the start of the first selected process to the end of the last.
fn length_of(input: &Input, selection: &Selection) -> u64 {
    let (trace, catalog) = (&input.trace, input.trace.catalog());
    let selected = || catalog.processes().filter(|&(id, _)| selection.has_process(catalog, id));
    let mut span = trace.span();
    if !selection.pids.is_empty() || selection.rank.is_some() {
        span.from = selected().map(|(_, process)| process.start).min().unwrap_or_default().max(span.from);
        span.to = selected().map(|(id, _)| trace.end_of(id)).max().unwrap_or_default();
    }
    selection.window.overlap(span.from, span.to)
}

const WHOLE_RUN: &str = "the whole run";

impl<'a> Run<'a> {
    /// In wall time.
    pub fn of(input: &'a Input, selection: &Selection) -> Self {
        let accumulators: [NewAccumulator; _] = [
            new_accumulator::<RangeTimes>,
            new_accumulator::<CallTimes>,
            new_accumulator::<GpuTimes>,
            new_accumulator::<FrameTimes>,
            new_accumulator::<SampleCounts>,
            new_accumulator::<ThreadStates>,
            new_accumulator::<EventCounts>,
        ];
        let scan = Scan::run(std::slice::from_ref(input), selection, accumulators);
        let counts = TotalCounts::of(&scan);
        let (mut threads, mut sum, length) =
            (FxHashMap::<_, ThreadTimes>::default(), ThreadTimes::default(), length_of(input, selection));
        for (&thread, times) in scan.results().flat_map(|(.., ThreadStates(states))| states) {
            threads.entry(thread).or_default().add(times);
            sum.add(times);
        }
        let mut run = Self {
            input,
            items: BTreeMap::new(),
            unfinished: BTreeSet::new(),
            is_partial: counts.lost > counts.events.values().sum::<u64>() / 100
                || input.has_warning(WarningCode::is_uncounted_loss),
            durations: BTreeMap::new(),
            length: length as f64,
            starved: threads.values().map(|times| times.preempted).max().unwrap_or(0) as f64,
            is_shared: Load::of(&input.trace, selection, &sum, length).is_shared,
            threads,
        };
        run.add_spans(&scan);
        run.add_functions(&scan, selection);
        let whole = Item { count: 1, total: run.length, variance: 0.0, exposed: run.length };
        run.items.insert((ItemKind::Run, WHOLE_RUN.into(), ""), whole);
        run
    }

    /// Changes from wall time to another. The trace must have context switches.
    pub fn measure_by(&mut self, metric: Metric, selection: &'a Selection) {
        let (catalog, budget) = (self.input.trace.catalog(), Budget::default());
        let mut by_label = FxHashMap::<_, (Distribution, u64)>::default();
        each_span(&self.input.trace, selection, |track, span, split| {
            let ((time, exposed), sums) = (
                metric.of(span.duration(), split),
                by_label.entry((track.kind, track.source, span.label)).or_default(),
            );
            sums.0.add(&[time], &budget);
            sums.1 = sums.1.saturating_add(exposed);
        });
        let mut by_key = BTreeMap::<_, (Distribution, u64)>::new();
        for ((kind, source, label), (durations, exposed)) in by_label {
            let Some(key) = key_of(catalog, kind, source, label) else { continue };
            let sums = by_key.entry(key).or_default();
            sums.0.merge(&durations);
            sums.1 = sums.1.saturating_add(exposed);
        }
        let mut whole = self.threads.values().max_by_key(|times| times.running).copied().unwrap_or_default();
        if metric == Metric::Cpu {
            self.items.retain(|(kind, ..), _| *kind == ItemKind::Function);
            self.durations.clear();
            whole.running = self.threads.values().fold(0, |sum, times| times.running.saturating_add(sum));
        }
        for (key, (durations, exposed)) in by_key {
            self.items.insert(key.clone(), item_of(&durations, exposed));
            self.durations.insert(key, durations);
        }
        let (total, exposed) =
            metric.of(self.length as u64, Split { running: whole.running, waiting_for_cpu: whole.preempted });
        let whole = Item { count: 1, total: total as f64, variance: 0.0, exposed: exposed as f64 };
        self.items.insert((ItemKind::Run, WHOLE_RUN.into(), ""), whole);
    }

    /// Its length, by the metric.
    pub fn whole(&self) -> f64 {
        self.items[&(ItemKind::Run, WHOLE_RUN.into(), "")].total
    }

    fn add_spans(&mut self, scan: &Scan) {
        let catalog = self.input.trace.catalog();
        let spans = (RangeTimes::all(scan).map(|found| (Kind::RANGE, found)))
            .chain(CallTimes::all(scan).map(|found| (Kind::CALL, found)))
            .chain(GpuTimes::all(scan).map(|found| (Kind::GPU, found)));
        let mut parts = BTreeMap::<_, Vec<&Distribution>>::new();
        for (kind, (_, source, times)) in spans {
            let Some(key) = key_of(catalog, kind, source, times.label) else { continue };
            if times.open > 0 {
                self.unfinished.insert(key.clone());
            }
            if times.durations.count() > 0 {
                parts.entry(key).or_default().push(&times.durations);
            }
        }
        for (&track, frames) in scan.results().flat_map(|(.., FrameTimes(times))| times) {
            let source = &catalog[catalog[track].source];
            parts.entry((ItemKind::Frame, format!("{source} frame"), source)).or_default().push(frames);
        }
        for (key, parts) in parts {
            let durations = Distribution::joined(parts);
            self.items.insert(key.clone(), item_of(&durations, durations.total()));
            self.durations.insert(key, durations);
        }
    }

    fn add_functions(&mut self, scan: &Scan, selection: &Selection) {
        // The number of samples, by function and weight.
        let (catalog, mut samples) = (self.input.trace.catalog(), BTreeMap::<_, u64>::new());
        for (&(_, stack, weight), &count) in scan.results().flat_map(|(.., SampleCounts(counts))| counts) {
            let name = match (call_among_ranks(catalog, stack), own_place(catalog, stack, selection)) {
                (Some(call), _) => call.into(),
                // An edit moves lines, so they are no part of the name.
                (_, Place { is_python: true, function, file_name, .. }) if !file_name.is_empty() => {
                    format!("{function} ({file_name})")
                }
                // An offset would mean something else in another build, so a module's unnamed functions count as one.
                (_, Place { unnamed_in: Some(module), .. }) => format!("[unnamed, in {module}]"),
                (_, place) => place.function.into(),
            };
            *samples.entry((name, weight)).or_default() += count;
        }
        let all: f64 = samples.iter().map(|(&(_, weight), &count)| count as f64 * weight as f64).sum();
        for ((name, weight), count) in samples {
            let item = self.items.entry((ItemKind::Function, name, SAMPLES)).or_default();
            let time = count as f64 * weight as f64;
            item.count += count;
            item.total += time;
            // Samples come at a steady pace, so chance decides only which function each falls in.
            item.variance += time * weight as f64 * (1.0 - time / all.max(1.0)) + (weight as f64).powi(2);
        }
    }

    /// Whether the whole run is its only item.
    pub fn is_empty(&self) -> bool {
        self.items.len() == 1
    }

    /// Whether it was recorded in a way that could give items of this source.
    pub fn could_have(&self, source: &str) -> bool {
        let catalog = self.input.trace.catalog();
        match source {
            "" => true,
            SAMPLES => recorded::samples(catalog),
            api => recorded::api(catalog, api),
        }
    }

    /// Whether `--max-overhead` left out some instances of an item.
    pub fn has_shed(&self, (kind, _, source): &Key) -> bool {
        let kind = match kind {
            ItemKind::Range => Kind::RANGE,
            ItemKind::Call | ItemKind::Blocking => Kind::CALL,
            _ => return false,
        };
        recorded::shed_from(self.input.trace.catalog(), kind, source).is_some()
    }

    /// Whether it may have had more of an item than were recorded.
    pub fn may_lack(&self, key: &Key) -> bool {
        self.is_partial || self.has_shed(key)
    }

    /// The role of the function that an item stands for.
    pub fn role_of(&self, (_, name, source): &Key) -> Option<Role> {
        self.input.trace.catalog().api_named(source)?.role_of(name)
    }
}
