//! `counter_sum`: every counter's range of values.

use super::report::{Data, KnownApi, Report};
use crate::args::Reading;
use crate::scan::{Accumulator, Context, Detail};
use crate::table::{Cell, Table};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use trace_format::{
    Catalog, DeviceId, Entity, Event, Kind, ProcessId, Segment, TextId, ThreadId, TrackId, counters,
};
use trace_vocabulary::{AttributeKey, CounterScope, Unit};

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let report = Report::new("counter_sum", "Counters", table).accumulating::<Readings>();
    vec![report.when_empty("they are read every 100 ms, unless the recording had `--counters false`")]
}

#[derive(Clone, Copy)]
struct Totals {
    count: u64,
    min: f64,
    max: f64,
    /// The readings' lengths, and the sum of each value times its length.
    time: f64,
    weighted: f64,
}

impl Totals {
    const NONE: Self =
        Self { count: 0, min: f64::INFINITY, max: f64::NEG_INFINITY, time: 0.0, weighted: 0.0 };

    /// To seven digits, since the last ones depend on the order in which the readings were added.
    fn mean(&self) -> f64 {
        format!("{:.6e}", self.weighted / self.time).parse().unwrap_or(0.0_f64).clamp(self.min, self.max)
    }

    fn join(&mut self, other: Self) {
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        self.count += other.count;
        self.time += other.time;
        self.weighted += other.weighted;
    }
}

/// By track, and by the key of the number, since a reading may have several.
#[derive(Default)]
struct Readings(FxHashMap<(TrackId, TextId), Totals>);

impl Accumulator for Readings {
    fn wants(&self, kind: Kind) -> Detail {
        if kind == Kind::COUNTER { Detail::Events } else { Detail::Nothing }
    }

    fn add(&mut self, context: &Context, segment: &Segment, events: &[Event]) {
        for event in events {
            // Readings that have no length count equally.
            let time = context.window.overlap(event.start, event.end).max(1) as f64;
            for arg in segment.args(event) {
                let Some(value) = Reading::of_arg(arg).map(Reading::to_f64).filter(|value| value.is_finite())
                else {
                    continue;
                };
                let totals = self.0.entry((segment.track, arg.key)).or_insert(Totals::NONE);
                totals.join(Totals { count: 1, min: value, max: value, time, weighted: value * time });
            }
        }
    }
}

/// Where a counter comes in the table, and whose it is.
fn owner(catalog: &Catalog, id: TrackId) -> (u8, String) {
    let track = &catalog[id];
    let (process, thread, device) = (&catalog[track.process], &catalog[track.thread], &catalog[track.device]);
    if track.device != DeviceId::NONE {
        (0, format!("GPU {} ({})", device.number, &catalog[device.name]))
    } else if track.thread != ThreadId::NONE {
        (3, format!("{} (tid {})", &catalog[thread.name], thread.tid))
    } else if track.process != ProcessId::NONE {
        (2, format!("{} (pid {})", &catalog[process.name], process.pid))
    } else {
        let scope = catalog.find_text(catalog.attributes(Entity::Track(id)), AttributeKey::Scope.name());
        (1, scope.unwrap_or(CounterScope::Machine.name()).into())
    }
}

fn table(data: Data) -> Table {
    let mut rows = BTreeMap::new();
    for (input, catalog, Readings(readings)) in data.scan.results() {
        for (&(track, key), &more) in readings {
            let (name, unit) = match (&catalog[catalog[track].name], &catalog[key]) {
                (name, counters::VALUE) => (name.to_owned(), catalog.counter_unit(track).unwrap_or_default()),
                (name, key) => (
                    format!("{name}.{key}"),
                    if key.ends_with("_ns") { Unit::Nanoseconds.name() } else { "" },
                ),
            };
            let (place, mut owner) = owner(catalog, track);
            if data.inputs.len() > 1 {
                owner = format!("{}: {owner}", data.inputs[input].name);
            }
            rows.entry((place, owner, name, unit)).or_insert(Totals::NONE).join(more);
        }
    }
    let rows = rows.into_iter().map(|((_, owner, name, unit), totals)| {
        let mut row = vec![Cell::Count(totals.count)];
        row.extend([totals.mean(), totals.min, totals.max].map(|value| Cell::Quantity(value, unit)));
        row.extend([Cell::Text(unit.into()), Cell::Text(name.into()), Cell::Text(owner.into())]);
        row
    });
    Table::new(&[&["Readings", "Avg", "Min", "Max", "Unit", "Name", "Owner"]], rows)
}
