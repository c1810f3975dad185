//! Writes the tables that describe a recording: its processes, threads, devices, sources and facts.

use super::schema::{self, global_id};
use super::writer::{DatabaseWriter, row};
use crate::args::attributes_of;
use crate::selection::Selection;
use rusqlite::types::Value as Field;
use std::collections::BTreeMap;
use trace_format::{Entity, Trace, Value, Window};

pub fn write_setup(out: &mut DatabaseWriter, trace: &Trace, selection: &Selection) -> rusqlite::Result<()> {
    let (catalog, Window { from, to }) = (out.catalog, trace.span());
    out.string("")?;
    // After an exec, the last program's names stand for the pid and its threads.
    let processes = catalog.processes().filter(|(id, _)| selection.has_process(catalog, *id));
    let processes: BTreeMap<_, _> = processes.map(|(id, process)| (out.pids.of(id), process)).collect();
    for (pid, process) in processes {
        let ([name, host], rank) = (
            [process.name, process.host].map(|id| catalog[id].to_owned()),
            catalog[process.rank].parse::<i64>().ok(),
        );
        out.insert(schema::PROCESSES, row![global_id(pid, 0), pid, name, host, rank])?;
    }
    let threads = catalog.threads().filter(|(_, thread)| selection.has_process(catalog, thread.process));
    let threads: BTreeMap<_, _> =
        threads.map(|(id, thread)| (out.global_id(thread.process, id), thread.name)).collect();
    for (id, name) in threads {
        let name = out.string(&catalog[name])?;
        out.insert(schema::THREADS, row![name, None::<i64>, id])?;
    }
    for (id, device) in catalog.devices() {
        let mut row = row![device.number, catalog[device.name].to_owned(), catalog[device.uuid].to_owned()];
        row.extend(schema::GPU_ATTRIBUTES.map(|(_, key)| {
            match catalog.value(catalog.attributes(Entity::Device(id)), key.name()) {
                Some(Value::Unsigned(number)) => Field::from(number as i64),
                Some(Value::Text(text)) => Field::from(catalog[text].to_owned()),
                _ => Field::Null,
            }
        }));
        out.insert(schema::GPUS, row)?;
    }
    for &source in catalog.sources_with_attributes() {
        let attributes = serde_json::Value::from(attributes_of(catalog, Entity::Source(source)));
        out.insert(schema::SOURCES, row![catalog[source].to_owned(), attributes.to_string()])?;
    }
    if let Some(anchor) = catalog.anchors().first() {
        let [utc, monotonic] =
            [anchor.utc_ns, anchor.monotonic_ns].map(|time| time.wrapping_sub(anchor.at.0) as i64);
        out.insert(schema::START_TIME, row![utc, monotonic])?;
    }
    out.insert(schema::DETAILS, row![global_id(0, 0), to.since(from) as i64, from.0 as i64, to.0 as i64])?;
    for (key, value) in
        [("EXPORT_PRODUCT_NAME", "trace"), ("EXPORT_PRODUCT_VERSION", env!("CARGO_PKG_VERSION"))]
    {
        out.insert(schema::EXPORT_FACTS, row![key.to_owned(), value.to_owned()])?;
    }
    for (key, value) in catalog.facts() {
        out.insert(schema::CAPTURE_FACTS, row![key.to_owned(), value.to_owned()])?;
    }
    for (table, start, ends, labels) in schema::enums() {
        for (id, (end, label)) in (0_i64..).zip(ends.split(' ').zip(labels)) {
            out.insert(table, row![id, format!("{start}{end}"), label.to_owned()])?;
        }
    }
    Ok(())
}
