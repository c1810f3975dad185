//! Turns a database into a trace. Its times are kept, so they mean the same here as in Nsight Systems.

mod definitions;
mod diagnostics;
mod events;
mod queries;

use super::rows::Database;
use super::schema::{self, Table};
use crate::imported::warnings::{warn, warn_of_limits};
use definitions::Definitions;
use std::io::Write;
use std::path::Path;
use trace_format::*;
use trace_vocabulary::{FactKey, WarningCode};

const NOT_AN_EXPORT: &str = "make one with `nsys export --type sqlite FILE.nsys-rep`";

/// The tables of events that are read.
fn event_tables() -> impl Iterator<Item = Table> {
    use schema::*;
    let others = [
        NVTX,
        KERNELS,
        COPIES,
        FILLS,
        GRAPHS,
        SYNCS,
        SAMPLES,
        SWITCHES,
        FRAMES,
        LOSSES,
        OTHER_CALLS,
        OTHER_RANGES,
        OTHER_WORK,
    ];
    let graphics = WORKLOADS.into_iter().chain(GROUPS).map(|(_, table)| table);
    CALLS.into_iter().map(|(_, table, _)| table).chain(graphics).chain(others)
}

/// The first start and the last end.
fn bounds(database: &Database) -> rusqlite::Result<Option<(i64, i64)>> {
    let mut all = Vec::new();
    for table in event_tables().filter(|&table| database.has(table, &["start"]).unwrap_or(false)) {
        let end = if database.has(table, &["end"])? { "coalesce(end, start)" } else { "start" };
        database.query(&format!("SELECT min(start) first, max({end}) last FROM {}", table.name), |row| {
            all.extend(row.number("first").zip(row.number("last")));
            Ok(())
        })?;
    }
    Ok(all.into_iter().reduce(|(first, last), (from, to)| (first.min(from), last.max(to))))
}

fn describe(
    database: &Database,
    name: &str,
    definitions: &Definitions,
    out: &mut CatalogWriter,
) -> rusqlite::Result<()> {
    let (mut command, mut product) = (format!("(imported from {name})"), Vec::new());
    database.each(schema::CAPTURE_FACTS, |row| match (row.text("name").as_deref(), row.text("value")) {
        (Some(key), Some(value)) if key == FactKey::Command.name() || key == "PROCESS_0:COMMAND" => {
            command = value.into()
        }
        (Some(key), Some(value))
            if matches!(
                FactKey::from_name(key),
                Some(FactKey::SamplingHz | FactKey::ShellCommand | FactKey::Cpus | FactKey::Apis)
            ) =>
        {
            out.add_fact(key, &value)
        }
        _ => {}
    })?;
    database.each(schema::EXPORT_FACTS, |row| {
        let is_product =
            matches!(row.text("name").as_deref(), Some("EXPORT_PRODUCT_NAME" | "EXPORT_PRODUCT_VERSION"));
        product.extend(row.text("value").filter(|_| is_product).map(String::from));
    })?;
    out.add_fact(FactKey::Command.name(), &command);
    out.add_fact(FactKey::Imported.name(), format!("{name} {}", product.join(" ")).trim_end());
    out.add_fact(FactKey::StartNs.name(), &definitions.span.from.0.to_string());
    database.each(schema::START_TIME, |row| {
        let [utc_ns, monotonic_ns] =
            ["utcEpochNs", "systemClockNs"].map(|column| row.number(column).unwrap_or(0) as u64);
        out.add_anchor(Anchor { at: definitions.time(0), monotonic_ns, utc_ns });
    })
}

/// Writes the trace to `out`. `name` is what the user calls the database. `progress` hears how many of how many tables
/// are done. An error says what is wrong with the database; an error in writing is kept by the sink.
pub fn import_sqlite<W: Write>(
    path: &Path,
    name: &str,
    out: FileSink<W>,
    progress: &dyn Fn(u64, u64),
) -> Result<FileSink<W>, String> {
    let explain = |error: rusqlite::Error| match error.sqlite_error_code() {
        Some(rusqlite::ErrorCode::NotADatabase) => format!("it is not an SQLite database; {NOT_AN_EXPORT}"),
        Some(rusqlite::ErrorCode::DatabaseCorrupt) => format!("{error}; copy or export it again"),
        _ => error.to_string(),
    };
    let database = Database::open(path).map_err(explain)?;
    let is_export = database.has(schema::STRINGS, &["id", "value"]).map_err(explain)?;
    let Some(bounds) = bounds(&database).map_err(explain)?.or(is_export.then_some((0, 0))) else {
        return Err(format!(
            "it is not an Nsight Systems export, since it has none of their tables; {NOT_AN_EXPORT}"
        ));
    };
    let mut out = Sequencer::new(out);
    let mut read = || {
        let mut definitions = Definitions::read(&database, bounds)?;
        describe(&database, name, &definitions, &mut out.writer.catalog)?;
        queries::prepare(&database)?;
        let (mut total, mut unusable) = (0, Vec::new());
        for (done, table) in (0..).zip(event_tables()) {
            progress(done, event_tables().count() as u64);
            let (taken, skipped) = events::read(&database, table, &mut definitions, &mut out)?;
            total += taken;
            if skipped > 0 {
                unusable.push(format!("{skipped} of {}", table.name));
            }
        }
        definitions.describe_sources(&database, &mut out.writer.catalog)?;
        diagnostics::read(&database, &mut out.writer.catalog)?;
        let known = event_tables().chain([schema::DIAGNOSTICS, schema::OVERHEAD]);
        let others = database.other_events(&known.map(|table| table.name).collect::<Vec<_>>())?;
        unusable.extend(
            others.iter().filter(|(_, rows)| *rows > 0).map(|(name, rows)| format!("{rows} of {name}")),
        );
        let catalog = &mut out.writer.catalog;
        if !unusable.is_empty() {
            let why = "they lack a time, or are of a kind that trace does not read\nthe rest was imported";
            let message = format!("some rows of {name} were left out: {}\n{why}", unusable.join(", "));
            warn(catalog, WarningCode::NotImported, &message);
        }
        if total == 0 {
            let message = format!("there were no events in {name}\n{}", schema::NO_EVENTS_ADVICE);
            warn(catalog, WarningCode::NoEvents, &message);
        }
        warn_of_limits(catalog);
        Ok(definitions.span.to)
    };
    let end = read().map_err(explain)?;
    Ok(out.finish(end))
}
