//! `wakeup_sum`: what ended each thread's waits.

use super::report::{Data, KnownApi, Report};
use crate::scan::{Accumulator, Context, Detail};
use crate::table::{Cell, Table, thread_cells};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Class, Event, Kind, Segment, TextId, ThreadId, Value};
use trace_vocabulary::ArgKey;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    vec![Report::new("wakeup_sum", "Who woke whom", table).accumulating::<Wakeups>().sheddable(Kind::SWITCH)]
}

/// The time blocked and the number of waits. The key is the thread, the thread that woke it, and otherwise what did.
#[derive(Default)]
struct Wakeups(FxHashMap<(ThreadId, ThreadId, TextId), (u64, u64)>);

impl Accumulator for Wakeups {
    fn wants(&self, kind: Kind) -> Detail {
        if kind == Kind::SWITCH { Detail::Events } else { Detail::Nothing }
    }

    fn add(&mut self, context: &Context, segment: &Segment, events: &[Event]) {
        for wait in events.iter().filter(|state| context.catalog[state.label].class == Class::BLOCKED) {
            let waker = segment.thread(wait);
            let otherwise = match context.catalog.value(segment.args(wait), ArgKey::WokenBy.name()) {
                Some(Value::Text(text)) => text,
                _ if waker.is_some() => TextId::NONE,
                _ => continue,
            };
            let (time, count) =
                self.0.entry((context.track.thread, waker.unwrap_or_default(), otherwise)).or_default();
            *time = time.saturating_add(context.window.overlap(wait.start, wait.end));
            *count += 1;
        }
    }
}

fn table(data: Data) -> Table {
    let mut pairs = BTreeMap::<_, (u64, u64)>::new();
    for (input, _, Wakeups(wakeups)) in data.scan.results() {
        for (&key, &(time, count)) in wakeups {
            let sum = pairs.entry((input, key)).or_default();
            *sum = (sum.0.saturating_add(time), sum.1 + count);
        }
    }
    let mut rows: Vec<_> = pairs.into_iter().collect();
    rows.sort_by_key(|&(_, sum)| Reverse(sum));
    let rows = rows.into_iter().map(move |((input, (thread, waker, otherwise)), (time, count))| {
        let catalog = data.inputs[input].trace.catalog();
        let waker = match waker {
            ThreadId::NONE => vec![Cell::Empty, Cell::Empty, Cell::Text(catalog[otherwise].into())],
            waker => thread_cells(catalog, waker),
        };
        [vec![Cell::Nanos(time), Cell::Count(count)], thread_cells(catalog, thread), waker].concat()
    });
    Table::new(
        &[&["Blocked (ns)", "Wake-ups", "PID", "TID", "Name", "Waker PID", "Waker TID", "Waker"]],
        rows,
    )
}
