//! Puts several traces on one timeline.

use crate::input::{Input, Warning};
use crate::text;
use std::collections::BTreeMap;
use std::io::Write;
use trace_format::*;
use trace_vocabulary::{FactKey, FactPrefix, WarningCode};

/// Where each trace's time 0 is in UTC, and how accurate that is.
pub struct Alignment {
    origins: Vec<i128>,
    /// A sentence on how closely the traces line up.
    pub accuracy: String,
}

fn machine_of(catalog: &Catalog) -> Option<&str> {
    catalog.fact(FactKey::Boot.name())
}

impl Alignment {
    /// Traces from one boot of one machine share its monotonic clock. Only the first of them is placed by UTC.
    pub fn of(inputs: &[Input]) -> Result<Self, String> {
        let (mut origins, mut utc_less_monotonic) = (Vec::new(), BTreeMap::new());
        let (mut errors, mut unsure, mut wander) = (Vec::new(), Vec::new(), 0);
        for Input { name, trace } in inputs {
            let catalog = trace.catalog();
            let offset = |anchor: &Anchor| i128::from(anchor.utc_ns) - i128::from(anchor.monotonic_ns);
            let first = catalog.anchors().first().filter(|anchor| anchor.utc_ns > 0);
            let first = first.ok_or(format!("{name} does not say when it was recorded; leave it out"))?;
            let machine = machine_of(catalog).unwrap_or(name);
            if !utc_less_monotonic.contains_key(machine) {
                match catalog.fact(FactKey::UtcErrorNs.name()).and_then(|text| text.parse::<u64>().ok()) {
                    Some(error) => errors.push(error),
                    None => unsure.push(catalog.fact(FactKey::Host.name()).unwrap_or(name)),
                }
            }
            let shared = *utc_less_monotonic.entry(machine).or_insert(offset(first));
            origins.push(shared + i128::from(first.monotonic_ns) - i128::from(first.at.0));
            wander = catalog
                .anchors()
                .iter()
                .map(|anchor| offset(anchor).abs_diff(offset(first)))
                .fold(wander, u128::max);
        }
        errors.sort_unstable();
        let (machines, wander) = (utc_less_monotonic.len(), text::duration(wander as f64));
        let accuracy = match &unsure[..] {
            _ if machines == 1 => {
                "these traces share one machine's monotonic clock, so they line up exactly".into()
            }
            [] => format!(
                "these {machines} machines line up by UTC, to within {} as their time daemons claim; \
                 their clocks were stepped by at most {wander} meanwhile",
                text::duration(errors.iter().rev().take(2).sum::<u64>() as f64)
            ),
            [first, ..] => format!(
                "these {machines} machines line up by UTC, but {} of them, such as {first}, \
                 did not say how accurate their clock was; \
                 NTP is usually good to a few ms and PTP to a few µs, so do not trust a finer order between machines",
                unsure.len()
            ),
        };
        Ok(Self { origins, accuracy })
    }
}

/// Where a moment of a trace is in the merged one. `shift` is where that trace's time 0 is.
fn shifted(at: Nanos, shift: i128) -> Nanos {
    Nanos((i128::from(at.0) + shift).clamp(0, Nanos::MAX.0.into()) as u64)
}

fn write_facts(inputs: &[Input], shifts: &[i128], alignment: &Alignment, out: &mut CatalogWriter) {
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
        let times = catalogs()
            .zip(shifts)
            .filter_map(|(catalog, &shift)| Some(shifted(what.time_in(catalog)?, shift)));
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
    shift: i128,
    states_weights: bool,
    out: &mut Sequencer<S>,
) -> Option<Warning> {
    let (trace, catalog) = (&input.trace, input.trace.catalog());
    let mut transcriber = Transcriber::new(catalog, move |at| shifted(at, shift));
    if states_weights {
        transcriber.state_sample_weights();
    }
    transcriber.sources(&mut out.writer.catalog);
    for (id, _) in catalog.processes() {
        let new = transcriber.process(id, &mut out.writer.catalog);
        out.writer.catalog.update_process(new, |process| process.end = shifted(trace.end_of(id), shift));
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
    let starts = inputs
        .iter()
        .zip(&alignment.origins)
        .map(|(input, origin)| origin + i128::from(input.trace.span().from.0));
    let zero = starts.min().unwrap_or(0);
    let shifts: Vec<_> = alignment.origins.iter().map(|origin| origin - zero).collect();
    let mut out = Sequencer::new(out);
    out.writer.catalog.add_anchor(Anchor { at: Nanos(0), monotonic_ns: 0, utc_ns: zero as u64 });
    write_facts(inputs, &shifts, alignment, &mut out.writer.catalog);
    // The merged trace has the first sampling rate, so an input with another must state its samples' weights.
    let mut catalogs = inputs.iter().map(|input| input.trace.catalog());
    let merged_weight = catalogs
        .find(|catalog| catalog.fact(FactKey::SamplingHz.name()).is_some())
        .map(Catalog::default_sample_weight);
    let (mut end, mut warnings) = (Nanos(0), Vec::new());
    for (done, (input, shift)) in (0..).zip(inputs.iter().zip(shifts)) {
        progress(done);
        let states_weights =
            merged_weight.is_some_and(|weight| weight != input.trace.catalog().default_sample_weight());
        warnings.extend(copy_input(input, shift, states_weights, &mut out));
        end = end.max(shifted(input.trace.duration(), shift));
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
