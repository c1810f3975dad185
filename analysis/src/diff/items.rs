//! What a run spent its time on, by name.

use crate::distribution::Distribution;
use crate::findings::without_serial;
use crate::reports::durations::full_name;
use crate::scan::scan;
use crate::stacks::own_function;
use crate::{Input, Selection, Warning, recorded};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use trace_format::{Class, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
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

impl Sort {
    pub fn name(self) -> &'static str {
        ["run", "range", "kernel", "gpu", "call", "blocking", "frame", "function"][self as usize]
    }
}

#[derive(Clone, Copy, Default)]
pub struct Item {
    /// Of samples, for a function.
    pub count: u64,
    pub total: f64,
    /// Of the total, had the same run been drawn again.
    pub variance: f64,
}

impl Item {
    pub fn mean(&self) -> f64 {
        self.total / self.count.max(1) as f64
    }
}

/// An item's sort, its name, and the API that it is of, or else [`SAMPLES`] or nothing.
pub type Key<'a> = (Sort, String, &'a str);

pub const SAMPLES: &str = "samples";

pub struct Run<'a> {
    pub input: &'a Input,
    pub items: BTreeMap<Key<'a>, Item>,
    /// Those of which one had not ended, and so has no time.
    pub unfinished: BTreeSet<Key<'a>>,
    /// It lacks over a hundredth of its events, or an unknown number.
    pub is_partial: bool,
    pub length: f64,
    /// The longest that any one thread waited for a CPU.
    pub starved: f64,
}

impl<'a> Run<'a> {
    pub fn is_empty(&self) -> bool {
        self.items.len() == 1
    }

    /// Whether it was recorded in a way that could have items of this source.
    pub fn could_have(&self, source: &str) -> bool {
        let catalog = self.input.trace.catalog();
        match source {
            "" => true,
            SAMPLES => recorded::samples(catalog),
            api => recorded::api(catalog, api),
        }
    }

    /// Whether `--max-overhead` left out some instances of an item.
    pub fn has_shed(&self, (sort, _, source): &Key) -> bool {
        let kind = match sort {
            Sort::Range => Kind::RANGE,
            Sort::Call | Sort::Blocking => Kind::CALL,
            _ => return false,
        };
        recorded::shed_from(self.input.trace.catalog(), kind, source).is_some()
    }

    /// Whether it may have had more of an item than were recorded.
    pub fn may_lack(&self, key: &Key) -> bool {
        self.is_partial || self.has_shed(key)
    }

    pub fn of(input: &'a Input, selection: &Selection) -> Self {
        let (catalog, span) = (input.trace.catalog(), input.trace.span());
        let all = scan(std::slice::from_ref(input), selection, &|kind| kind != Kind::CPU);
        // The number of samples, by function and weight.
        let mut samples = BTreeMap::<_, u64>::new();
        let (mut parts, mut items) = (BTreeMap::<_, Vec<&Distribution>>::new(), BTreeMap::<_, Item>::new());
        let (mut starved, mut unfinished) = (FxHashMap::<_, f64>::default(), BTreeSet::new());
        for totals in &all {
            for (&(kind, source), family) in &totals.families {
                for spans in &family.spans {
                    let label = &catalog[spans.label];
                    let sort = match kind {
                        // A queue's wait repeats the work that it waits for, and frames are taken below.
                        _ if matches!(label.class, Class::WAIT | Class::FRAME) => continue,
                        Kind::RANGE => Sort::Range,
                        Kind::CALL if source == "osrt" => Sort::Blocking,
                        Kind::CALL => Sort::Call,

                        _ if label.class == Class::KERNEL => Sort::Kernel,
                        _ => Sort::Gpu,
                    };
                    let key = (sort, without_serial(&full_name(catalog, label)).to_owned(), source);
                    unfinished.extend((spans.open > 0).then(|| key.clone()));
                    if spans.durations.count() > 0 {
                        parts.entry(key).or_default().push(&spans.durations);
                    }
                }
            }
            for (&track, frames) in &totals.frames {
                let source = &catalog[catalog[track].source];
                parts.entry((Sort::Frame, format!("{source} frame"), source)).or_default().push(frames);
            }
            for (&(_, stack, weight), &count) in &totals.samples {
                // An offset names nothing in another build.
                let function = own_function(catalog, stack);
                let name = function
                    .rsplit_once("+0x")
                    .map_or(function.to_string(), |(module, _)| format!("[unnamed, in {module}]"));
                *samples.entry((name, weight)).or_default() += count;
            }
            totals
                .threads
                .iter()
                .for_each(|(thread, times)| *starved.entry(*thread).or_default() += times.preempted as f64);
        }
        for ((name, weight), count) in samples {
            let item = items.entry((Sort::Function, name, SAMPLES)).or_default();
            let time = count as f64 * weight as f64;
            item.count += count;
            item.total += time;
            item.variance += time * weight as f64;
        }
        for (key, parts) in parts {
            let times = Distribution::joined(parts).statistics();
            items.insert(
                key,
                Item {
                    count: times.count,
                    total: times.total as f64,
                    variance: times.count as f64 * times.deviation.powi(2),
                },
            );
        }
        let length = selection.window.overlap(span.from, span.to) as f64;
        items
            .insert((Sort::Run, "the whole run".into(), ""), Item { count: 1, total: length, variance: 0.0 });
        let lost = all.iter().map(|totals| totals.lost).fold(0, u64::saturating_add);
        let kept: u64 = all.iter().flat_map(|totals| totals.events.values()).sum();
        let is_partial = lost > kept / 100 || input.is_warned(Warning::is_uncounted_loss);
        Self {
            input,
            items,
            unfinished,
            is_partial,
            length,
            starved: starved.into_values().fold(0.0, f64::max),
        }
    }
}
