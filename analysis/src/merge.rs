//! Puts several traces on one timeline.

use crate::input::{Input, Warning};
use crate::job::Alignment;
use std::io::Write;
use trace_format::*;
use trace_vocabulary::{FactKey, FactPrefix, WarningCode};

/// Where a moment of an input, by its index, is in the merged trace.
type Place<'a> = &'a dyn Fn(usize, Nanos) -> Nanos;

fn write_facts(inputs: &[Input], place: Place, alignment: &Alignment, out: &mut CatalogWriter) {
    let catalogs = || inputs.iter().map(|input| input.trace.catalog());
    let names: Vec<_> = inputs.iter().map(|input| &*input.name).collect();
    out.add_fact(FactKey::Clocks.name(), &alignment.accuracy);
    out.add_fact(FactKey::Merged.name(), &names.join(" "));
    const FROM_FIRST: [FactKey; 6] = [
        FactKey::Command,
        FactKey::Apis,
        FactKey::Sampling,
        FactKey::SamplingHz,
        FactKey::Wakeups,
        FactKey::Cpus,
    ];
    for key in FROM_FIRST.map(FactKey::name) {
        if let Some(value) = catalogs().find_map(|catalog| catalog.fact(key)) {
            out.add_fact(key, value);
        }
    }
    // The user's own facts, and any from a later version, are kept where all the inputs agree on them.
    for (key, value) in catalogs().take(1).flat_map(Catalog::facts) {
        let is_handled = FactKey::from_name(key).is_some()
            || [FactPrefix::AddedNs, FactPrefix::ShedAtNs].iter().any(|prefix| prefix.member(key).is_some());
        if !is_handled && catalogs().all(|catalog| catalog.fact(key) == Some(value)) {
            out.add_fact(key, value);
        }
    }
    if let Some(overhead) = catalogs().filter_map(Overhead::of).reduce(Overhead::join) {
        overhead.store(out);
    }
    for what in Shed::ALL {
        let times =
            catalogs().enumerate().filter_map(|(input, catalog)| Some(place(input, what.time_in(catalog)?)));
        if let Some(earliest) = times.min() {
            what.store(earliest, out);
        }
    }
}

/// The warning for an input that holds things from a later version, which cannot be copied.
fn not_merged(input: &Input, skipped_args: u64) -> Option<Warning> {
    let mut left_out = Vec::new();
    if let count @ 1.. = input.trace.unknown_frames() {
        left_out.push(format!("{count} frame(s) of an unknown kind"));
    }
    if skipped_args > 0 {
        left_out.push(format!("{skipped_args} argument(s) of an unknown type"));
    }
    if input.trace.catalog().has_unknown_attribute_tables() {
        left_out.push("the attributes of an unknown table".into());
    }
    (!left_out.is_empty()).then(|| Warning {
        code: WarningCode::NotMerged.name().into(),
        message: format!(
            "the merge left out {}\n\
             a newer version of trace wrote them, and this one cannot tell what they refer to\n\
             every event was kept; merge with the newer version to keep these too",
            left_out.join(", and ")
        ),
        pid: None,
    })
}

/// Copies one input. Gives the warning that this earned, if any.
fn copy_input<S: Sink>(
    input: &Input,
    place: &dyn Fn(Nanos) -> Nanos,
    states_weights: bool,
    out: &mut Sequencer<S>,
) -> Option<Warning> {
    let (trace, catalog) = (&input.trace, input.trace.catalog());
    let mut transcriber = Transcriber::new(catalog, place);
    if states_weights {
        transcriber.state_sample_weights();
    }
    transcriber.sources(&mut out.writer.catalog);
    for (id, _) in catalog.processes() {
        let new = transcriber.process(id, &mut out.writer.catalog);
        out.writer.catalog.update_process(new, |process| process.end = place(trace.end_of(id)));
    }
    let mut events = Merge::new(trace, Order::Start, Window::ALL, |_| true, |_| true);
    while let Some((segment, event)) = events.next_event() {
        let Event { label, start, end, open, .. } = event;
        transcriber.copy(
            Span { track: segment.track, label, start, end, open },
            segment.args(&event),
            None,
            out,
        );
    }
    let name_input = |warning: Warning| Warning {
        message: format!("in {}: {}", input.name.replace('\n', "\\n"), warning.message),
        ..warning
    };
    let own_warning = not_merged(input, transcriber.skipped_args()).map(name_input);
    for warning in input.warnings().into_iter().map(name_input).chain(own_warning.clone()) {
        let process = catalog.processes().find(|(_, process)| Some(process.pid) == warning.pid);
        let process =
            process.map_or(ProcessId::NONE, |(id, _)| transcriber.process(id, &mut out.writer.catalog));
        out.writer.catalog.add_warning(&warning.code, &warning.message, process);
    }
    own_warning
}

/// Writes the merged trace. Also gives the warnings about the merge itself, which the trace holds too.
///
/// `progress` is told how many inputs are done.
pub fn merge<W: Write>(
    inputs: &[Input],
    alignment: &Alignment,
    out: FileSink<W>,
    progress: &dyn Fn(u64),
) -> (FileSink<W>, Vec<Warning>) {
    let starts =
        inputs.iter().enumerate().map(|(index, input)| alignment.place(index, input.trace.span().from));
    let zero = starts.min().unwrap_or(0);
    let place =
        |input, at| Nanos(alignment.place(input, at).saturating_sub(zero).max(0) as u64).min(Nanos::MAX);
    let mut out = Sequencer::new(out);
    let utc_ns = (alignment.zero + i128::from(zero)) as u64;
    out.writer.catalog.add_anchor(Anchor { at: Nanos(0), monotonic_ns: 0, utc_ns });
    write_facts(inputs, &place, alignment, &mut out.writer.catalog);
    // The merged trace has the first sampling rate, so an input with another must state its samples' weights.
    let mut catalogs = inputs.iter().map(|input| input.trace.catalog());
    let merged_weight = catalogs
        .find(|catalog| catalog.fact(FactKey::SamplingHz.name()).is_some())
        .map(Catalog::default_sample_weight);
    let (mut end, mut warnings) = (Nanos(0), Vec::new());
    for (index, input) in inputs.iter().enumerate() {
        progress(index as u64);
        let states_weights =
            merged_weight.is_some_and(|weight| weight != input.trace.catalog().default_sample_weight());
        warnings.extend(copy_input(input, &|at| place(index, at), states_weights, &mut out));
        end = end.max(place(index, input.trace.duration()));
    }
    if let count @ 1.. = out.writer.catalog.over_limit() {
        let message = format!(
            "{count} names, stacks or tracks were past the number that one trace can hold\n\
             their events are kept, under a stand-in name or on a shared track\n\
             merge fewer traces, or give them all to `trace stats` unmerged"
        );
        let code = WarningCode::LimitReached.name();
        out.writer.catalog.add_warning(code, &message, ProcessId::NONE);
        warnings.push(Warning { code: code.into(), message, pid: None });
    }
    (out.finish(end), warnings)
}
