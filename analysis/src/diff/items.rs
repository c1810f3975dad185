//! What a run spent its time on, by name.

use crate::distribution::Distribution;
use crate::findings::without_serial;
use crate::reports::durations::full_name;
use crate::scan::scan;
use crate::stacks::own_function;
use crate::{Input, Selection};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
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

pub struct Run {
    pub items: BTreeMap<(Sort, String), Item>,
    pub length: f64,
    /// The longest that any one thread waited for a CPU.
    pub starved: f64,
}

impl Run {
    pub fn of(input: &Input, selection: &Selection) -> Self {
        let (catalog, span) = (input.trace.catalog(), input.trace.span());
        let all = scan(std::slice::from_ref(input), selection, &|kind| kind != Kind::CPU);
        let period = 1e9
            / catalog
                .fact("sampling_hz")
                .and_then(|hz| hz.parse().ok())
                .filter(|&hz| hz > 0.0)
                .unwrap_or(1000.0);
        let (mut parts, mut items) = (BTreeMap::<_, Vec<&Distribution>>::new(), BTreeMap::<_, Item>::new());
        let mut starved = FxHashMap::<_, f64>::default();
        for totals in &all {
            for (&(kind, source), family) in &totals.families {
                for spans in family.spans.iter().filter(|spans| spans.durations.count() > 0) {
                    let label = &catalog[spans.label];
                    let sort = match kind {
                        Kind::RANGE => Sort::Range,
                        Kind::CALL if source == "osrt" => Sort::Blocking,
                        Kind::CALL => Sort::Call,
                        _ if label.class == Class::FRAME => continue,
                        _ if label.class == Class::KERNEL => Sort::Kernel,
                        _ => Sort::Gpu,
                    };
                    parts
                        .entry((sort, without_serial(&full_name(catalog, label)).to_owned()))
                        .or_default()
                        .push(&spans.durations);
                }
            }
            for (&track, frames) in &totals.frames {
                parts
                    .entry((Sort::Frame, format!("{} frame", &catalog[catalog[track].source])))
                    .or_default()
                    .push(frames);
            }
            for (&(_, stack), &count) in &totals.samples {
                // An offset names nothing in another build.
                let function = own_function(catalog, stack);
                let name = function
                    .rsplit_once("+0x")
                    .map_or(function.to_string(), |(module, _)| format!("[unnamed, in {module}]"));
                let item = items.entry((Sort::Function, name)).or_default();
                item.count += count;
                (item.total, item.variance) =
                    (item.count as f64 * period, item.count as f64 * period * period);
            }
            totals
                .threads
                .iter()
                .for_each(|(thread, times)| *starved.entry(*thread).or_default() += times.preempted as f64);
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
        items.insert((Sort::Run, "the whole run".into()), Item { count: 1, total: length, variance: 0.0 });
        Self { items, length, starved: starved.into_values().fold(0.0, f64::max) }
    }
}
