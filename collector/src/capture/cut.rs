//! Copies one window out of the spool files, as a trace of its own whose time starts with the window.

use super::late_work;
use super::placeholder::Placeholder;
use super::spool_files::{self, SpoolFile};
use crate::destination::Destination;
use crate::diagnosis;
use crate::outcome::{Warning, WrittenTrace};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;
use trace_format::*;
use trace_vocabulary::{Apis, ArgKey, FactKey, LossCause, Source, WarningCode};

/// How a window's trace is named.
#[derive(Clone, Copy)]
pub enum TraceName {
    /// The name that the user gave.
    Plain,
    Numbered,
}

pub struct Cut {
    /// `None` when there was no window, which leaves only the processes and the warnings.
    pub window: Option<Window>,
    /// Whether the window is a capture range, which keeps the ranges and GPU work that began inside it. Any other
    /// window keeps every event that overlaps it.
    pub is_range: bool,
    pub name: TraceName,
    /// What ended the window. It is stored as a fact, and shown to the user.
    pub reason: String,
    /// The name of the range whose slowness caused it, if one did.
    pub slow_range: Option<String>,
    pub files: Vec<Arc<SpoolFile>>,
    /// The times of other windows' checkpoints. The open spans that were written then are not this window's.
    pub other_checkpoints: Vec<Nanos>,
    /// If a process was still alive at this time, all its events for this window have arrived.
    pub delivered: Nanos,
    /// The time of this window's checkpoint. No event that starts later is copied.
    pub latest: Nanos,
    /// The warnings that are about this window alone.
    pub warnings: Vec<Warning>,
}

pub struct Cutter {
    pub path: PathBuf,
    pub replace: bool,
    pub compression: Compression,
    pub named_apis: Option<Apis>,
    pub last_number: u32,
    /// The file that is at `path` until the trace replaces it.
    pub placeholder: Placeholder,
}

#[derive(Default)]
struct WindowCounts {
    events: BTreeMap<Source, u64>,
    lost: BTreeMap<(LossCause, Source), u64>,
    end: Nanos,
}

impl Cutter {
    fn create(&mut self, name: TraceName) -> Result<(Destination, File), String> {
        let mut numbered = std::iter::repeat_with(|| {
            self.last_number += 1;
            self.path.with_extension(format!("{}.trace", self.last_number))
        });
        match name {
            TraceName::Plain if self.replace || !self.placeholder.was_replaced() => {
                Destination::create(self.path.clone(), true)
            }
            _ if self.replace => Destination::create(numbered.next().unwrap_or_default(), true),
            _ => Destination::first_free(numbered),
        }
    }

    pub fn write(&mut self, cut: &Cut) -> Result<WrittenTrace, String> {
        self.try_write(cut).map_err(|why| format!("{why}; {}", spool_files::keep(&cut.files)))
    }

    fn try_write(&mut self, cut: &Cut) -> Result<WrittenTrace, String> {
        // A full disk may have had no room even for a spool file's header.
        let files = cut
            .files
            .iter()
            .map(|spooled| &spooled.file)
            .filter(|file| file.metadata().is_ok_and(|file| file.len() > 0));
        let source =
            Trace::open_series(files).map_err(|error| format!("cannot read the recording back: {error}"))?;
        let (destination, file) = self.create(cut.name)?;
        let failed = |error| format!("cannot write a trace beside {}: {error}", self.path.display());
        let mut out = Sequencer::new(FileSink::new(BufWriter::new(file), self.compression).map_err(failed)?);
        let (catalog, window) = (source.catalog(), cut.window.unwrap_or(Window::ALL));
        let mut transcriber = Transcriber::new(catalog, move |at| Nanos(at.since(window.from)));
        let is_present = |process: &Process| {
            window.touches(process.start, if process.end == Nanos(0) { Nanos::MAX } else { process.end })
        };
        // A parent must be copied before its child, whose id may be lower if it has been given out again.
        let mut present: Vec<_> = catalog.processes().filter(|(_, process)| is_present(process)).collect();
        present.sort_by_key(|(_, process)| process.start);
        for (id, _) in present {
            let new = transcriber.process(id, &mut out.writer.catalog);
            let last = Nanos(window.to.since(window.from));
            out.writer.catalog.update_process(new, |process| process.end = process.end.min(last));
        }
        describe(catalog, cut, window, &mut out.writer.catalog);
        let mut counts = WindowCounts::default();
        if cut.window.is_some() {
            // A range's GPU work may not even have started by its end.
            let reach = Window { to: if cut.is_range { cut.latest } else { window.to }, ..window };
            for (reach, is_gpu) in [(window, false), (reach, true)] {
                let events = Merge::new(
                    &source,
                    Order::Start,
                    reach,
                    move |kind| (kind == Kind::GPU) == is_gpu,
                    |_| true,
                );
                copy_events(catalog, events, cut, &mut transcriber, &mut out, &mut counts);
            }
        }

        let mut warnings: Vec<_> = counts
            .lost
            .iter()
            .map(|((cause, source), &count)| diagnosis::loss(*cause, *source, count))
            .collect();
        warnings.extend(cut.warnings.iter().cloned().chain(self.warn_if_empty(cut, &counts)));
        if cut.is_range {
            warnings.extend(late_work::warnings(&source, window, cut.latest));
        }
        for warning in &warnings {
            out.writer.catalog.add_warning(warning.code.name(), &warning.message, ProcessId::NONE);
        }
        for (_, warning) in catalog.warnings() {
            let Some(code) = WarningCode::from_name(&catalog[warning.code]) else { continue };
            let (message, process) = (&catalog[warning.message], &catalog[warning.process]);
            let is_irrelevant = match code {
                WarningCode::TailMissing => process.end > cut.delivered,
                WarningCode::NoEvents | WarningCode::ApiNotCalled => cut.window.is_none(),
                _ => false,
            };
            if !is_irrelevant && !warnings.iter().any(|own| own.code == code && code == WarningCode::NoEvents)
            {
                let process = transcriber.process(warning.process, &mut out.writer.catalog);
                out.writer.catalog.add_warning(code.name(), message, process);
                warnings.push(Warning { code, message: message.into() });
            }
        }

        let duration = cut.window.map_or(0, |window| counts.end.max(window.to).since(window.from));
        let sink = out.finish(Nanos(duration));
        let bytes = sink.bytes_written();
        sink.close().map_err(failed)?;
        Ok(WrittenTrace {
            path: Some(destination.commit()?),
            duration: std::time::Duration::from_nanos(duration),
            bytes,
            lost: counts.lost.values().sum(),
            events: counts.events,
            warnings,
        })
    }

    fn warn_if_empty(&self, cut: &Cut, counts: &WindowCounts) -> Option<Warning> {
        let is_empty = match self.named_apis.filter(|&named| named != Apis::default()) {
            Some(named) => !named.iter().any(|api| counts.events.contains_key(&Source::Api(api))),
            None => counts.events.keys().all(|source| matches!(source, Source::Switches | Source::Counters)),
        };
        (is_empty && cut.window.is_some() && counts.lost.is_empty()).then(|| Warning {
            code: WarningCode::NoEvents,
            message: format!(
                "there were no events in this window ({})\n\
                 the program was idle then, or was not using the APIs that were asked for\n\
                 record a longer or another window, or the whole run",
                cut.reason
            ),
        })
    }
}

/// Copies the recording's facts and clock anchors, with their times moved to start at the window.
fn describe(source: &Catalog, cut: &Cut, window: Window, out: &mut CatalogWriter) {
    for (key, value) in source.facts() {
        out.add_fact(key, value);
    }
    for what in Shed::ALL {
        if let Some(at) = what.time_in(source) {
            what.store(Nanos(at.since(window.from)), out);
        }
    }
    out.add_fact(FactKey::Window.name(), &cut.reason);
    cut.slow_range.iter().for_each(|name| out.add_fact(FactKey::WindowRange.name(), name));
    out.add_fact(FactKey::WindowStartNs.name(), &window.from.0.to_string());
    let later = source.anchors().iter().filter(|anchor| anchor.at >= window.from);
    if let Some(&Anchor { at, monotonic_ns, utc_ns }) = later.clone().next().or(source.anchors().last()) {
        let at_start = |time: u64| (time + window.from.0).saturating_sub(at.0);
        out.add_anchor(Anchor {
            at: Nanos(0),
            monotonic_ns: at_start(monotonic_ns),
            utc_ns: at_start(utc_ns),
        });
    }
    for anchor in later.filter(|anchor| anchor.at <= window.to) {
        out.add_anchor(Anchor { at: Nanos(anchor.at.since(window.from)), ..*anchor });
    }
}

/// The cause that a gap's label states. The spool is this recorder's own, so every gap has one that it knows.
fn loss_cause(catalog: &Catalog, label: trace_format::LabelId) -> Option<LossCause> {
    match catalog.value(&catalog[label].args, ArgKey::Cause.name())? {
        Value::Text(name) => LossCause::from_name(&catalog[name]),
        _ => None,
    }
}

fn copy_events<S: Sink>(
    catalog: &Catalog,
    mut events: Merge,
    cut: &Cut,
    transcriber: &mut Transcriber,
    out: &mut Sequencer<S>,
    counts: &mut WindowCounts,
) {
    let window = cut.window.unwrap_or(Window::ALL);
    let (mut by_track, mut straddling) = (Vec::new(), FxHashSet::default());
    let earlier_key = out.writer.catalog.text(ArgKey::BeganEarlierNs.name());
    while let Some((segment, event)) = events.next_event() {
        let (track, launch) = (&catalog[segment.track], segment.launch(&event));
        // GPU work belongs to the window in which it was launched.
        let launched_at = launch.map_or(event.start, |launch| launch.start);
        let is_whole_work = cut.is_range && track.kind == Kind::GPU;
        let is_activity = matches!(track.kind, Kind::RANGE | Kind::CALL | Kind::GPU | Kind::FRAME);
        let is_outside = (if is_whole_work { launched_at } else { event.start }) > window.to
            || (cut.is_range && matches!(track.kind, Kind::RANGE | Kind::GPU) && launched_at < window.from)
            || (event.start < window.from && event.end == window.from)
            || (event.start == window.to
                && event.end > window.to
                && window.from < window.to
                && !is_whole_work);
        let outlasts_window = event.end > window.to && !is_whole_work;
        // Leave out the open spans that other windows' checkpoints wrote.
        if is_outside || (event.open && cut.other_checkpoints.contains(&event.end)) {
            continue;
        }
        // A span that was open at this window's checkpoint is written again when it ends. Only the first is kept.
        if outlasts_window && !straddling.insert((segment.track, event.start, event.label, event.depth)) {
            continue;
        }
        let began_earlier_ns = if is_activity { window.from.since(event.start) } else { 0 };
        let end = if outlasts_window { window.to } else { event.end };
        let open = event.open
            || began_earlier_ns > 0
            || (outlasts_window && track.kind != Kind::COUNTER && track.kind != Kind::GAP);
        let args = segment.args(&event).iter().filter(|arg| launched_at >= window.from || !arg.is_launch());
        let more = (began_earlier_ns > 0).then(|| Arg::new(earlier_key, Value::Unsigned(began_earlier_ns)));
        transcriber.copy(
            Span { track: segment.track, label: event.label, start: event.start, end, open },
            args,
            more,
            out,
        );

        counts.end = counts.end.max(end);
        if track.kind == Kind::GAP {
            let lost = catalog.find_arg(segment.args(&event), ArgKey::Lost.name()).unwrap_or(0);
            if let Some(kind) =
                loss_cause(catalog, event.label).zip(Source::from_name(&catalog[track.source]))
            {
                *counts.lost.entry(kind).or_default() += lost;
            }
        }
        by_track.resize(by_track.len().max(segment.track.0 as usize + 1), 0);
        by_track[segment.track.0 as usize] += 1;
    }
    for (track, count) in (0..).map(TrackId).zip(by_track).filter(|&(_, count)| count > 0) {
        if let Some(source) = catalog.heading(&catalog[track]).and_then(Source::from_name) {
            *counts.events.entry(source).or_default() += count;
        }
    }
}
