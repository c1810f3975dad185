//! Puts several traces side by side, by making the later ones' times later.

use crate::input::Input;
use crate::job::Alignment;
use std::collections::BTreeSet;
use trace_format::{Nanos, Window};

/// Every rank that has a process in the traces.
fn ranks_in(inputs: &[Input]) -> BTreeSet<u64> {
    let catalogs = inputs.iter().map(|input| input.trace.catalog());
    catalogs
        .flat_map(|catalog| catalog.processes().filter_map(|(_, process)| catalog[process.rank].parse().ok()))
        .collect()
}

/// Whether the traces hold several ranks of one run. Two whole runs of a job have the same ranks each.
pub fn is_one_job(inputs: &[Input]) -> bool {
    let most_in_one = inputs.chunks(1).filter(|_| inputs.len() > 1).map(|one| ranks_in(one).len()).max();
    ranks_in(inputs).len() > most_in_one.unwrap_or(0).max(1)
}

/// Where each trace's time 0 is on a shared clock. `None` unless they were recorded together.
fn origins_by_clock(inputs: &[Input], alignment: &Alignment) -> Option<Vec<i64>> {
    let spans = || inputs.iter().map(|input| input.trace.span()).enumerate();
    let last_start = spans().map(|(number, span)| alignment.place(number, span.from)).max()?;
    let first_end = spans().map(|(number, span)| alignment.place(number, span.to)).min()?;
    // A clock's drift is corrected for the middle of the trace.
    let origin = |(number, Window { from, to }): (usize, Window)| {
        let middle = Nanos(from.0.midpoint(to.0));
        alignment.place(number, middle).saturating_sub_unsigned(middle.0)
    };
    (is_one_job(inputs) || last_start < first_end).then(|| spans().map(origin).collect())
}

/// Traces that were recorded together go on one clock, and others all start at the same moment. Says which was done.
pub fn line_up(inputs: &mut [Input]) -> String {
    if inputs.len() < 2 {
        return String::new();
    }
    let alignment = Alignment::of(inputs).ok();
    let by_clock =
        alignment.and_then(|alignment| Some((origins_by_clock(inputs, &alignment)?, alignment.accuracy)));
    let (origins, how) = by_clock.unwrap_or_else(|| {
        let origins = inputs.iter().map(|input| -(input.trace.span().from.0 as i64)).collect();
        (origins, "these traces were not recorded together, so they are lined up by their starts".into())
    });
    let earliest = origins.iter().copied().min().unwrap_or(0);
    for (input, origin) in inputs.iter_mut().zip(origins) {
        input.trace.delay(origin.abs_diff(earliest));
    }
    how
}
