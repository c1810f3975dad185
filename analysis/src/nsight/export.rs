//! Writes a trace as a database. As in Nsight's, a table without rows is left out.

use super::schema::{self, Table, global_id};
use crate::Selection;
use crate::export::{Pids, args_of, each_event};
use crate::stacks::functions_at;
use rusqlite::types::Value as Field;
use rusqlite::{Connection, Statement};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;
use std::io;
use std::path::Path;
use trace_format::*;

/// A row's first columns. The rest are null.
macro_rules! row {
    ($($field:expr),* $(,)?) => { vec![$(Field::from($field)),*] };
}

struct Database<'a> {
    connection: &'a Connection,
    catalog: &'a Catalog,
    pids: Pids,
    inserts: FxHashMap<&'static str, Statement<'a>>,
    strings: FxHashMap<String, i64>,
    domains: FxHashSet<(ProcessId, TextId)>,
    devices: FxHashSet<(ProcessId, DeviceId)>,
    chains: FxHashSet<StackId>,
    samples: i64,
    /// Where each thread's last turn on a CPU ended, until it is known why.
    turns: FxHashMap<i64, (i64, Option<i64>)>,
}

/// `kernel` for `void space::kernel<int>(int*)`.
fn short_name(name: &str) -> &str {
    let bare = name.strip_prefix("void ").unwrap_or(name);
    let bare = bare
        .match_indices(['<', '('])
        .find(|&(at, _)| !bare[at + 1..].starts_with("anonymous") && !bare[at + 1..].starts_with("unnamed>"))
        .map_or(bare, |(at, _)| &bare[..at]);
    bare.rsplit("::").next().filter(|short| !short.is_empty()).unwrap_or(name)
}

fn code_of(names: &[&str], name: &str) -> Option<i64> {
    names.iter().position(|known| *known == name).map(|code| code as i64)
}

impl<'a> Database<'a> {
    fn insert(&mut self, table: Table, mut row: Vec<Field>) -> rusqlite::Result<()> {
        let insert = match self.inserts.entry(table.name) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let typed = |column: &str| {
                    if column.contains(' ') { column.into() } else { format!("{column} INTEGER") }
                };
                let columns: Vec<String> = table.columns.split(", ").map(typed).collect();
                self.connection
                    .execute(&format!("CREATE TABLE {} ({})", table.name, columns.join(", ")), [])?;
                let places = vec!["?"; columns.len()].join(",");
                place.insert(
                    self.connection.prepare(&format!("INSERT INTO {} VALUES ({places})", table.name))?,
                )
            }
        };
        row.resize(insert.parameter_count(), Field::Null);
        insert.execute(rusqlite::params_from_iter(row)).map(drop)
    }

    fn string(&mut self, text: &str) -> rusqlite::Result<i64> {
        if let Some(&known) = self.strings.get(text) {
            return Ok(known);
        }
        let id = self.strings.len() as i64;
        self.strings.insert(text.into(), id);
        self.insert(schema::STRINGS, row![id, text.to_owned()]).map(|()| id)
    }

    fn global_id(&self, process: ProcessId, thread: ThreadId) -> i64 {
        global_id(self.pids.of(process), self.catalog[thread].tid)
    }

    fn describe(&mut self, trace: &Trace, selection: &Selection) -> rusqlite::Result<()> {
        let (catalog, Window { from, to }) = (self.catalog, trace.span());
        self.string("")?;
        // After an exec, the last program's names stand for the pid and its threads.
        let processes = catalog.processes().filter(|(id, _)| selection.has_process(catalog, *id));
        let processes: std::collections::BTreeMap<_, _> =
            processes.map(|(id, process)| (self.pids.of(id), process)).collect();
        for (pid, process) in processes {
            let ([name, host], rank) = (
                [process.name, process.host].map(|id| catalog[id].to_owned()),
                catalog[process.rank].parse::<i64>().ok(),
            );
            self.insert(schema::PROCESSES, row![global_id(pid, 0), pid, name, host, rank])?;
        }
        let threads = catalog.threads().filter(|(_, thread)| selection.has_process(catalog, thread.process));
        let threads: std::collections::BTreeMap<_, _> =
            threads.map(|(id, thread)| (self.global_id(thread.process, id), thread.name)).collect();
        for (id, name) in threads {
            let name = self.string(&catalog[name])?;
            self.insert(schema::THREADS, row![name, None::<i64>, id])?;
        }
        for (_, device) in catalog.devices() {
            self.insert(
                schema::GPUS,
                row![device.number, catalog[device.name].to_owned(), catalog[device.uuid].to_owned()],
            )?;
        }
        if let Some(anchor) = catalog.anchors().first() {
            let [utc, monotonic] =
                [anchor.utc_ns, anchor.monotonic_ns].map(|time| time.wrapping_sub(anchor.at.0) as i64);
            self.insert(schema::START_TIME, row![utc, monotonic])?;
        }
        self.insert(
            schema::DETAILS,
            row![global_id(0, 0), to.since(from) as i64, from.0 as i64, to.0 as i64],
        )?;
        for (key, value) in
            [("EXPORT_PRODUCT_NAME", "trace"), ("EXPORT_PRODUCT_VERSION", env!("CARGO_PKG_VERSION"))]
        {
            self.insert(schema::EXPORT_FACTS, row![key.to_owned(), value.to_owned()])?;
        }
        for (key, value) in catalog.facts() {
            self.insert(schema::CAPTURE_FACTS, row![key.to_owned(), value.to_owned()])?;
        }
        for (table, labels) in schema::ENUMS {
            (0_i64..).zip(labels).try_for_each(|(id, &label)| {
                self.insert(table, row![id, label.to_owned(), label.to_owned()])
            })?;
        }
        Ok(())
    }

    fn chain(&mut self, table: Table, id: i64, stack: StackId) -> rusqlite::Result<()> {
        let catalog = self.catalog;
        let frames = catalog
            .unwind(stack)
            .flat_map(|at| functions_at(catalog, at).map(move |(function, _)| (function, &catalog[at])));
        for (depth, (function, location)) in (0_i64..).zip(frames) {
            let (symbol, module) =
                (self.string(&function)?, self.string(&catalog[catalog[location.module].path])?);
            self.insert(table, row![id, symbol, module, location.address as i64, depth])?;
        }
        Ok(())
    }

    fn nvtx(&mut self, segment: &Segment, event: &Event, id: i64) -> rusqlite::Result<()> {
        let (catalog, none) = (self.catalog, None::<i64>);
        let (track, label, start) = (&catalog[segment.track], &catalog[event.label], event.start.0 as i64);
        if label.domain != TextId::NONE && self.domains.insert((track.process, label.domain)) {
            let name = catalog[label.domain].to_owned();
            self.insert(
                schema::NVTX,
                row![start, none, schema::DOMAIN_NAMING, none, none, name, id, label.domain.0],
            )?;
        }
        let kind = schema::EVENT_TYPES.iter().find(|(_, class)| *class == label.class).map(|(code, _)| *code);
        let end = (track.kind == Kind::RANGE && !event.open).then_some(event.end.0 as i64);
        let category = catalog.find_arg(&label.args, "category").map(|bits| bits as i64);
        let color = catalog
            .find_text(&label.args, "color")
            .and_then(|text| i64::from_str_radix(text.get(1..)?, 16).ok());
        let mut row =
            row![start, end, kind, category, color, catalog[label.name].to_owned(), id, label.domain.0];
        row.extend(match segment.args(event) {
            [] => Vec::new(),
            [only] if &catalog[only.key] == "payload" => match only.value() {
                Some(Value::Signed(value)) => row![none, value],
                Some(Value::Float(value)) => row![none, none, value],
                _ => row![only.bits as i64],
            },
            _ => {
                row![none, none, none, serde_json::Value::from(args_of(catalog, segment, event)).to_string()]
            }
        });
        self.insert(schema::NVTX, row)
    }

    fn work(&mut self, segment: &Segment, event: &Event) -> rusqlite::Result<()> {
        let catalog = self.catalog;
        let (track, label, args) = (&catalog[segment.track], &catalog[event.label], segment.args(event));
        let item = |key, item| {
            args.iter().find(|arg| arg.item == item && &catalog[arg.key] == key).map(|arg| arg.bits as i64)
        };
        let text = |key| item(key, 0).map_or("", |id| &catalog[TextId(id as u32)]);
        let (name, device) = (&catalog[label.name], catalog[track.device].number);
        let queue = if track.kind == Kind::GPU { Some(track.number as i64) } else { item("queue", 0) };
        let correlation = segment.correlation(event).map(|id| id as i64);
        let mut row =
            row![event.start.0 as i64, event.end.0 as i64, device, item("context", 0), queue, correlation];
        row.extend(row![self.global_id(track.process, ThreadId::NONE), event.open]);
        if let Some(&(_, table)) =
            schema::WORKLOADS.iter().find(|(source, _)| *source == &catalog[track.source])
        {
            let more = serde_json::Value::from(args_of(catalog, segment, event)).to_string();
            row.extend(row![self.string(name)?, self.string(label.class.name())?, item("bytes", 0), more]);
            return self.insert(table, row);
        }
        if track.kind == Kind::GPU && self.devices.insert((track.process, track.device)) {
            self.insert(schema::CUDA_DEVICES, row![device, device, self.pids.of(track.process)])?;
        }
        let memory = |key| code_of(&schema::MEMORY_KINDS, text(key));
        let (table, more) = match label.class {
            Class::COPY => {
                let kind = code_of(&schema::COPY_KINDS, text("direction")).unwrap_or(0);
                (
                    schema::COPIES,
                    row![item("bytes", 0), kind, memory("source_memory"), memory("destination_memory")],
                )
            }
            Class::FILL => (schema::FILLS, row![item("bytes", 0), memory("destination_memory")]),
            Class::GRAPH => (schema::GRAPHS, row![item("graph", 0)]),
            Class::WAIT => (schema::SYNCS, row![code_of(&schema::SYNC_KINDS, name)]),
            _ => {
                let shape = schema::KERNEL_SHAPE.map(|(key, place, _)| Field::from(item(key, place)));
                (
                    schema::KERNELS,
                    [row![self.string(name)?, self.string(short_name(name))?], shape.into()].concat(),
                )
            }
        };
        row.extend(more);
        self.insert(table, row)
    }

    fn switch(&mut self, event: &Event, id: i64) -> rusqlite::Result<()> {
        let label = &self.catalog[event.label];
        if let Some((at, cpu)) = self.turns.remove(&id) {
            let state = if label.class == Class::BLOCKED { schema::SLEEPING } else { schema::STILL_RUNNING };
            self.insert(schema::SWITCHES, row![at, cpu, false, id, state])?;
        }
        if label.class != Class::RUNNING {
            return Ok(());
        }
        let cpu = self.catalog.find_arg(&label.args, "cpu").map(|cpu| cpu as i64);
        self.turns.insert(id, (event.end.0 as i64, cpu));
        self.insert(schema::SWITCHES, row![event.start.0 as i64, cpu, true, id, schema::STILL_RUNNING])
    }

    fn add(&mut self, segment: &Segment, event: &Event) -> rusqlite::Result<()> {
        let catalog = self.catalog;
        let (track, label, args) = (&catalog[segment.track], &catalog[event.label], segment.args(event));
        let (source, name, id) =
            (&catalog[track.source], &catalog[label.name], self.global_id(track.process, track.thread));
        let (start, end, stack) = (event.start.0 as i64, event.end.0 as i64, segment.stack(event));
        let number = |key| catalog.find_arg(args, key).map(|bits| bits as i64);
        let (table, row) = match track.kind {
            Kind::RANGE | Kind::MARK if source == "nvtx" => return self.nvtx(segment, event, id),
            Kind::GPU => return self.work(segment, event),
            Kind::SWITCH => return self.switch(event, id),
            Kind::RANGE => match schema::GROUPS.iter().find(|(known, _)| *known == source) {
                Some(&(_, table)) => (table, row![start, end, id, self.string(name)?]),
                None => return self.work(segment, event),
            },
            Kind::CALL => {
                let Some(&(_, table, class)) = schema::CALLS.iter().find(|(known, ..)| *known == source)
                else {
                    return Ok(());
                };
                if let Some(stack) = stack.filter(|&stack| self.chains.insert(stack)) {
                    self.chain(schema::CALL_CHAINS, stack.0.into(), stack)?;
                }
                let class = if source == "cuda" && !name.starts_with("cuda") { 1 } else { class };
                let (correlation, result) =
                    (segment.correlation(event).map(|id| id as i64), number("error").unwrap_or(0));
                (
                    table,
                    row![
                        start,
                        end,
                        class,
                        id,
                        correlation,
                        self.string(name)?,
                        result,
                        0,
                        stack.map(|id| id.0),
                        event.open
                    ],
                )
            }
            Kind::SAMPLE => {
                self.samples += 1;
                self.chain(schema::SAMPLE_CHAINS, self.samples, stack.unwrap_or_default())?;
                let weight = catalog.stated_sample_weight(event.label).map(|weight| weight as i64);
                (schema::SAMPLES, row![self.samples, start, id, 1, None::<i64>, None::<i64>, weight])
            }
            Kind::FRAME => {
                (schema::FRAMES, row![start, end, id, self.string(source)?, track.number as i64, event.open])
            }
            Kind::GAP => (
                schema::LOSSES,
                row![start, end, id, self.string(source)?, self.string(name)?, number("lost")],
            ),
            Kind::COUNTER => {
                return args.iter().try_for_each(|arg| {
                    let name = self.string(
                        Some(&catalog[arg.key]).filter(|&key| key != counters::VALUE).unwrap_or(name),
                    )?;
                    self.insert(schema::COUNTERS, row![start, end, id, name, arg.bits as i64])
                });
            }
            _ => return Ok(()),
        };
        self.insert(table, row)
    }
}

/// Fills the empty file at `path`. `progress` hears how far into the recording it has got.
pub fn write_sqlite(
    trace: &Trace,
    selection: &Selection,
    progress: &dyn Fn(Nanos),
    path: &Path,
) -> io::Result<()> {
    let connection = Connection::open(std::path::absolute(path)?).map_err(io::Error::other)?;
    // A file that is left unfinished is deleted, so it needs no journal.
    connection
        .execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")
        .map_err(io::Error::other)?;
    let mut database = Database {
        connection: &connection,
        catalog: trace.catalog(),
        pids: Pids::new(trace.catalog()),
        inserts: FxHashMap::default(),
        strings: FxHashMap::default(),
        domains: FxHashSet::default(),
        devices: FxHashSet::default(),
        chains: FxHashSet::default(),
        samples: 0,
        turns: FxHashMap::default(),
    };
    database.describe(trace, selection).map_err(io::Error::other)?;
    each_event(trace, selection, Order::Start, progress, |segment, event| {
        database.add(segment, event).map_err(io::Error::other)
    })?;
    let mut last_turns = std::mem::take(&mut database.turns).into_iter();
    let ended = last_turns
        .try_for_each(|(id, (at, cpu))| database.insert(schema::SWITCHES, row![at, cpu, false, id, 0]));
    ended.and_then(|()| connection.execute_batch("COMMIT")).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_short_name_has_no_scope_arguments_or_parameters() {
        for name in [
            "k",
            "k(int*)",
            "void a::b::k<c::d, 3>(e::f)",
            "void a::(anonymous namespace)::k<int>()",
            "a::<unnamed>::k(int)",
        ] {
            assert_eq!(super::short_name(name), "k");
        }
    }
}
