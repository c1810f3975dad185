//! Turns a database into a trace. Its times are kept, so they mean the same here as in Nsight Systems.

mod events;
mod subjects;

use super::rows::Source;
use super::schema::{self, Table};
use std::io::Write;
use std::path::Path;
use subjects::Subjects;
use trace_format::*;

const NOT_AN_EXPORT: &str = "make one with `nsys export --type sqlite FILE.nsys-rep`";

/// Those that are read.
fn event_tables() -> impl Iterator<Item = Table> {
    use schema::*;
    let others = [NVTX, KERNELS, COPIES, FILLS, GRAPHS, SYNCS, SAMPLES, SWITCHES, FRAMES, LOSSES];
    let graphics = WORKLOADS.into_iter().chain(GROUPS).map(|(_, table)| table);
    CALLS.into_iter().map(|(_, table, _)| table).chain(graphics).chain(others)
}

/// The first start and the last end.
fn bounds(source: &Source) -> rusqlite::Result<Option<(i64, i64)>> {
    let mut all = Vec::new();
    for table in event_tables().filter(|&table| source.has(table, &["start"]).unwrap_or(false)) {
        let end = if source.has(table, &["end"])? { "coalesce(end, start)" } else { "start" };
        source.query(&format!("SELECT min(start) first, max({end}) last FROM {}", table.name), |row| {
            all.extend(row.number("first").zip(row.number("last")));
            Ok(())
        })?;
    }
    Ok(all.into_iter().reduce(|(first, last), (from, to)| (first.min(from), last.max(to))))
}

fn describe(
    source: &Source,
    name: &str,
    subjects: &Subjects,
    out: &mut CatalogWriter,
) -> rusqlite::Result<()> {
    let (mut command, mut product) = (format!("(imported from {name})"), Vec::new());
    source.each(schema::CAPTURE_FACTS, |row| match (row.text("name").as_deref(), row.text("value")) {
        (Some("command" | "PROCESS_0:COMMAND"), Some(value)) => command = value.into(),
        (Some(key @ ("sampling_hz" | "cpus" | "apis")), Some(value)) => out.add_fact(key, &value),
        _ => {}
    })?;
    source.each(schema::EXPORT_FACTS, |row| {
        let is_product =
            matches!(row.text("name").as_deref(), Some("EXPORT_PRODUCT_NAME" | "EXPORT_PRODUCT_VERSION"));
        product.extend(row.text("value").filter(|_| is_product).map(String::from));
    })?;
    out.add_fact("command", &command);
    out.add_fact("imported", format!("{name} {}", product.join(" ")).trim_end());
    out.add_fact("start_ns", &subjects.span.from.0.to_string());
    source.each(schema::START_TIME, |row| {
        let [utc_ns, monotonic_ns] =
            ["utcEpochNs", "systemClockNs"].map(|column| row.number(column).unwrap_or(0) as u64);
        out.add_anchor(Anchor { at: subjects.time(0), monotonic_ns, utc_ns });
    })
}

/// Writes the trace to `out`. `progress` hears how many of how many tables are done. An error says what is wrong
/// with the database; one in writing is the sink's.
pub fn import_sqlite<W: Write>(
    path: &Path,
    out: FileSink<W>,
    progress: &dyn Fn(u64, u64),
) -> Result<FileSink<W>, String> {
    let explain = |error: rusqlite::Error| match error.sqlite_error_code() {
        Some(rusqlite::ErrorCode::NotADatabase) => format!("it is not an SQLite database; {NOT_AN_EXPORT}"),
        Some(rusqlite::ErrorCode::DatabaseCorrupt) => format!("{error}; copy or export it again"),
        _ => error.to_string(),
    };
    let source = Source::open(path).map_err(explain)?;
    let is_export = source.has(schema::STRINGS, &["id", "value"]).map_err(explain)?;
    let Some(bounds) = bounds(&source).map_err(explain)?.or(is_export.then_some((0, 0))) else {
        return Err(format!(
            "it is not an Nsight Systems export, since it has none of their tables; {NOT_AN_EXPORT}"
        ));
    };
    let (mut out, name) = (Sequencer::new(out), path.file_name().unwrap_or_default().to_string_lossy());
    let mut read = || {
        let mut subjects = Subjects::read(&source, bounds)?;
        describe(&source, &name, &subjects, &mut out.writer.catalog)?;
        events::prepare(&source)?;
        let (mut total, mut unusable) = (0, Vec::new());
        for (done, table) in (0..).zip(event_tables()) {
            progress(done, event_tables().count() as u64);
            let (taken, skipped) = events::read(&source, table, &mut subjects, &mut out)?;
            total += taken;
            unusable.extend((skipped > 0).then(|| format!("{skipped} of {}", table.name)));
        }
        let others = source.other_events(&event_tables().map(|table| table.name).collect::<Vec<_>>())?;
        unusable.extend(
            others.iter().filter(|(_, rows)| *rows > 0).map(|(name, rows)| format!("{rows} of {name}")),
        );
        let mut warn =
            |code, message: String| out.writer.catalog.add_warning(code, &message, ProcessId::NONE);
        if !unusable.is_empty() {
            let why = "they lack a time, or are of a kind that trace does not read\nthe rest was imported";
            warn(
                "not-imported",
                format!("some rows of {name} were left out: {}\n{why}", unusable.join(", ")),
            );
        }
        if total == 0 {
            let why = "its CUDA, NVTX, OS runtime, graphics and CPU tables are missing or empty";
            warn(
                "no-events",
                format!("there were no events in {name}\n{why}\ncapture again with `-t cuda,nvtx`"),
            );
        }
        if let count @ 1.. = out.writer.catalog.over_limit() {
            let message =
                format!("{count} names were past the number that one trace can hold\ntheir events are kept");
            out.writer.catalog.add_warning("limit-reached", &message, ProcessId::NONE);
        }
        Ok(subjects.span.to)
    };
    let end = read().map_err(explain)?;
    Ok(out.finish(end))
}
