//! Puts several traces on one timeline.

use crate::{Input, text};
use std::collections::BTreeMap;
use std::io::Write;
use trace_format::*;

/// Where each trace's time 0 is in UTC, and how far that can be trusted.
pub struct Alignment {
    origins: Vec<i128>,
    pub trust: String,
}

fn machine_of(catalog: &Catalog) -> Option<&str> {
    catalog.fact("boot")
}

impl Alignment {
    /// Traces of one machine since one boot share its monotonic clock, so only the first of them goes by UTC.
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
                match catalog.fact("utc_error_ns").and_then(|text| text.parse::<u64>().ok()) {
                    Some(error) => errors.push(error),
                    None => unsure.push(catalog.fact("host").unwrap_or(name)),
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
        let trust = match &unsure[..] {
            _ if machines == 1 => {
                "these traces share one machine's monotonic clock, so they line up exactly".into()
            }
            [] => format!(
                "these {machines} machines line up by UTC, to within {} as their time daemons claim; \
                 their clocks were stepped by at most {wander} meanwhile",
                text::duration(errors.iter().rev().take(2).sum::<u64>() as f64)
            ),
            [first, ..] => format!(
                "these {machines} machines line up by UTC, and nothing says that {} of them, such as {first}, had it right; \
                 NTP is usually good to a few ms and PTP to a few µs, so do not trust a finer order between machines",
                unsure.len()
            ),
        };
        Ok(Self { origins, trust })
    }
}

/// `progress` hears how many inputs are done.
pub fn merge<W: Write>(
    inputs: &[Input],
    alignment: &Alignment,
    out: FileSink<W>,
    progress: &dyn Fn(u64),
) -> FileSink<W> {
    let placed = || inputs.iter().zip(alignment.origins.iter().copied());
    let zero =
        placed().map(|(input, origin)| origin + i128::from(input.trace.span().from.0)).min().unwrap_or(0);
    let (mut out, mut end) = (Sequencer::new(out), Nanos(0));
    out.writer.catalog.add_anchor(Anchor { at: Nanos(0), monotonic_ns: 0, utc_ns: zero as u64 });
    out.writer.catalog.add_fact("clocks", &alignment.trust);
    out.writer
        .catalog
        .add_fact("merged", &inputs.iter().map(|input| &*input.name).collect::<Vec<_>>().join(" "));
    for key in ["command", "apis", "sampling", "sampling_hz", "wakeups", "cpus"] {
        inputs
            .iter()
            .find_map(|input| input.trace.catalog().fact(key))
            .inspect(|value| out.writer.catalog.add_fact(key, value));
    }
    let costs = inputs.iter().filter_map(|input| Overhead::of(input.trace.catalog()));
    costs.reduce(Overhead::join).inspect(|overhead| overhead.store(&mut out.writer.catalog));
    let place = move |at: Nanos, origin: i128| {
        Nanos((i128::from(at.0) + origin - zero).clamp(0, Nanos::MAX.0.into()) as u64)
    };
    for what in Shed::ALL {
        let times =
            placed().filter_map(|(input, origin)| Some(place(what.time_in(input.trace.catalog())?, origin)));
        times.min().inspect(|&at| what.store(at, &mut out.writer.catalog));
    }
    // The merged trace has the first sampling rate, so an input with another must state its samples' weights.
    let mut catalogs = inputs.iter().map(|input| input.trace.catalog());
    let merged_weight =
        catalogs.find(|catalog| catalog.fact("sampling_hz").is_some()).map(Catalog::default_sample_weight);
    for (done, (input @ Input { trace, .. }, origin)) in (0..).zip(placed()) {
        progress(done);
        let place = move |at: Nanos| place(at, origin);
        let (catalog, mut scribe) = (trace.catalog(), Transcriber::new(trace.catalog(), place));
        if merged_weight.is_some_and(|weight| weight != catalog.default_sample_weight()) {
            scribe.state_sample_weights();
        }
        for (id, _) in catalog.processes() {
            let new = scribe.process(id, &mut out.writer.catalog);
            out.writer.catalog.update_process(new, |process| process.end = place(trace.end_of(id)));
        }
        let mut events = Merge::new(trace, Order::Start, Window::ALL, |_| true, |_| true);
        while let Some((segment, event)) = events.next_event() {
            let Event { label, start, end, open, .. } = event;
            scribe.copy(
                Span { track: segment.track, label, start, end, open },
                segment.args(&event),
                None,
                &mut out,
            );
        }
        for warning in input.warnings() {
            let process = catalog.processes().find(|(_, process)| Some(process.pid) == warning.pid);
            let process =
                process.map_or(ProcessId::NONE, |(id, _)| scribe.process(id, &mut out.writer.catalog));
            let message = format!("in {}: {}", input.name.replace('\n', "\\n"), warning.message);
            out.writer.catalog.add_warning(&warning.code, &message, process);
        }
        end = end.max(place(trace.duration()));
    }
    out.finish(end)
}
