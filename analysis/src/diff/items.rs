//! What a run spent its time on, by name.

use crate::accumulators::counts::{EventCounts, TotalCounts};
use crate::accumulators::frames::FrameTimes;
use crate::accumulators::samples::SampleCounts;
use crate::accumulators::spans::{CallTimes, GpuTimes, RangeTimes};
use crate::accumulators::threads::ThreadStates;
use crate::distribution::Distribution;
use crate::input::Input;
use crate::names::{full_name, without_serial};
use crate::recorded;
use crate::scan::{NewAccumulator, Scan, new_accumulator};
use crate::selection::Selection;
use crate::stacks::{OwnFunction, find_own_function};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use trace_format::{Catalog, Class, Kind, TextId};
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
}

impl Item {
    pub fn mean(&self) -> f64 {
        self.total / self.count.max(1) as f64
    }
}

/// An item's kind, its name and its source. The source is an API's name, [`SAMPLES`], or empty for the whole run.
pub type Key<'a> = (ItemKind, String, &'a str);

pub const SAMPLES: &str = Source::Samples.name();

pub struct Run<'a> {
    pub input: &'a Input,
    pub items: BTreeMap<Key<'a>, Item>,
    /// The items that have an instance that never ended, and so has no duration.
    pub unfinished: BTreeSet<Key<'a>>,
    /// It lacks over a hundredth of its events, or an unknown number.
    pub is_partial: bool,
    pub length: f64,
    /// The longest that any one thread waited for a CPU.
    pub starved: f64,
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

impl<'a> Run<'a> {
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
        let mut waits_for_cpu = FxHashMap::<_, f64>::default();
        for (&thread, times) in scan.results().flat_map(|(.., ThreadStates(states))| states) {
            *waits_for_cpu.entry(thread).or_default() += times.preempted as f64;
        }
        let span = input.trace.span();
        let mut run = Self {
            input,
            items: BTreeMap::new(),
            unfinished: BTreeSet::new(),
            is_partial: counts.lost > counts.events.values().sum::<u64>() / 100
                || input.has_warning(WarningCode::is_uncounted_loss),
            length: selection.window.overlap(span.from, span.to) as f64,
            starved: waits_for_cpu.into_values().fold(0.0, f64::max),
        };
        run.add_spans(&scan);
        run.add_functions(&scan, selection);
        let whole = Item { count: 1, total: run.length, variance: 0.0 };
        run.items.insert((ItemKind::Run, "the whole run".into(), ""), whole);
        run
    }

    fn add_spans(&mut self, scan: &Scan) {
        let catalog = self.input.trace.catalog();
        let spans = (RangeTimes::all(scan).map(|found| (Kind::RANGE, found)))
            .chain(CallTimes::all(scan).map(|found| (Kind::CALL, found)))
            .chain(GpuTimes::all(scan).map(|found| (Kind::GPU, found)));
        let mut parts = BTreeMap::<_, Vec<&Distribution>>::new();
        for (kind, (_, source, times)) in spans {
            let label = &catalog[times.label];
            let Some(kind) = item_kind(catalog, kind, source, label.class) else { continue };
            let key = (kind, without_serial(&full_name(catalog, label)).to_owned(), &catalog[source]);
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
            let times = Distribution::joined(parts).statistics();
            let variance = times.count as f64 * times.deviation.powi(2);
            self.items.insert(key, Item { count: times.count, total: times.total as f64, variance });
        }
    }

    fn add_functions(&mut self, scan: &Scan, selection: &Selection) {
        // The number of samples, by function and weight.
        let mut samples = BTreeMap::<_, u64>::new();
        for (&(_, stack, weight), &count) in scan.results().flat_map(|(.., SampleCounts(counts))| counts) {
            // An offset would mean something else in another build, so a module's unnamed functions count as one.
            let name = match find_own_function(self.input.trace.catalog(), stack, selection) {
                // An edit moves lines, so they are no part of the name.
                OwnFunction::Python(frame) => frame.name().into(),
                OwnFunction::Named(name) => name.into(),
                OwnFunction::Unnamed { module, .. } => format!("[unnamed, in {module}]"),
            };
            *samples.entry((name, weight)).or_default() += count;
        }
        for ((name, weight), count) in samples {
            let item = self.items.entry((ItemKind::Function, name, SAMPLES)).or_default();
            let time = count as f64 * weight as f64;
            item.count += count;
            item.total += time;
            item.variance += time * weight as f64;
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
