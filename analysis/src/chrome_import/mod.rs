//! Turns Chrome's JSON trace format into a trace. `torch.profiler` writes that format, through its Kineto library.
//!
//! The events come in any order, and a file may be larger than memory. So the first pass streams them into a temporary
//! database (`document`, `intake`, `spool`), and the second reads them back in order of time (`emit`).

mod arguments;
mod autograd;
mod category;
mod definitions;
mod document;
mod emit;
mod event;
mod gpu;
mod intake;
mod nesting;
mod skipped;
mod sources;
mod spool;
mod threads;

use crate::imported::warnings::{warn, warn_of_limits};
use definitions::Definitions;
use document::{Ending, Header};
use intake::Intake;
use skipped::Skipped;
use spool::Spool;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use trace_format::{Anchor, CatalogWriter, FileSink, Nanos, Sequencer};
use trace_vocabulary::{FactKey, WarningCode};

/// September 2001. A later time is taken to count from 1970, since no machine has been up for that long.
const EARLIEST_UTC_NS: i64 = 1_000_000_000_000_000_000;

/// `origin` is the file's time for the trace's time 0.
fn describe(name: &str, header: &Header, origin: i64, out: &mut CatalogWriter) {
    out.add_fact(FactKey::Command.name(), &format!("(imported from {name})"));
    out.add_fact(FactKey::Imported.name(), &format!("{name} Chrome JSON"));
    for (key, value) in [(FactKey::Host, &header.host), (FactKey::Rank, &header.rank)] {
        if !value.is_empty() {
            out.add_fact(key.name(), value);
        }
    }
    let utc_ns = header.base_time_ns.saturating_add(origin);
    if utc_ns >= EARLIEST_UTC_NS {
        out.add_anchor(Anchor { at: Nanos(0), monotonic_ns: 0, utc_ns: utc_ns as u64 });
    }
}

fn add_warnings(name: &str, written: u64, skipped: &Skipped, out: &mut CatalogWriter) {
    if let Some(list) = skipped.list() {
        let message = format!("some events of {name} were left out: {list}\nthe rest was imported");
        warn(out, WarningCode::NotImported, &message);
    }
    if written == 0 {
        let message = format!(
            "there were no events in {name}\n\
             it has no range, instant or counter; check that the profiler was active while the program worked"
        );
        warn(out, WarningCode::NoEvents, &message);
    }
    warn_of_limits(out);
}

/// Writes the trace to `out`. `name` is what the user calls the file. `progress` hears how much of how much is done.
/// An error says what is wrong with the file; an error in writing is kept by the sink.
pub fn import_chrome<W: Write>(
    path: &Path,
    name: &str,
    out: FileSink<W>,
    progress: &dyn Fn(u64, u64),
) -> Result<FileSink<W>, String> {
    let cannot_sort = |error: rusqlite::Error| {
        format!(
            "its events are sorted in a temporary file, which failed: {error}; set TMPDIR to a folder with room"
        )
    };
    let file = File::open(path).map_err(|error| error.to_string())?;
    // Each pass counts as half of the work.
    let size = file.metadata().map_err(|error| error.to_string())?.len();
    let spool = Spool::new().map_err(cannot_sort)?;
    let mut intake = Intake::new(&spool);
    let (header, ending) = document::read(file, &|done| progress(done, 2 * size), &mut |event| {
        intake.take(event).map_err(cannot_sort)
    })?;
    if intake.found_only_other_json() {
        return Err(document::NOT_A_TRACE.into());
    }
    let mut found = intake.finish().map_err(cannot_sort)?;
    found.skipped.add("cut short by the end of the file", u64::from(ending == Ending::InsideEvent));
    found.skipped.add("in `samples`", header.samples);
    found.skipped.add("block of `systemTraceEvents`", u64::from(header.has_system_events));

    let mut out = Sequencer::new(out);
    let (origin, _) = found.bounds.unwrap_or_default();
    describe(name, &header, origin, &mut out.writer.catalog);
    let definitions = Definitions::new(&header, &found);
    let end = definitions.end;
    let share = |done: u64| (size as f64 * done as f64 / found.count as f64) as u64;
    let mut skipped = found.skipped.clone();
    let written = emit::write_all(&spool, definitions, &mut skipped, &mut out, &|done| {
        progress(size + share(done), 2 * size)
    })
    .map_err(cannot_sort)?;
    add_warnings(name, written, &skipped, &mut out.writer.catalog);
    Ok(out.finish(end))
}
