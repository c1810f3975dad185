//! Writes a trace as a database.

use super::export_setup::write_setup;
use super::export_work::{WorkWriter, is_sync};
use super::schema::{self, Table};
use super::writer::{DatabaseWriter, row};
use crate::args::{Reading, args_of};
use crate::selection::{Selection, each_event};
use crate::stacks::functions_at;
use rusqlite::Connection;
use rusqlite::types::Value as Field;
use rustc_hash::{FxHashMap, FxHashSet};
use std::io;
use std::path::Path;
use trace_format::*;
use trace_vocabulary::ArgKey;

struct EventWriter<'a> {
    out: DatabaseWriter<'a>,
    work: WorkWriter,
    /// The domains and the stacks that have been written.
    domains: FxHashSet<(ProcessId, TextId)>,
    chains: FxHashSet<StackId>,
    samples: i64,
    /// By `globalTid`: when and where the thread last left a CPU. That row is written once its next state is known.
    switched_out: FxHashMap<i64, (i64, Option<i64>)>,
}

/// An event, with what most of the tables want of it.
struct Located<'a> {
    segment: &'a Segment,
    event: &'a Event,
    track: &'a Track,
    label: &'a Label,
    source: &'a str,
    name: &'a str,
    start: i64,
    end: i64,
    global_tid: i64,
}

impl EventWriter<'_> {
    fn chain(&mut self, table: Table, id: i64, stack: StackId) -> rusqlite::Result<()> {
        let catalog = self.out.catalog;
        let frames = catalog
            .unwind(stack)
            .flat_map(|at| functions_at(catalog, at).map(move |(function, _)| (function, &catalog[at])));
        for (depth, (function, location)) in (0_i64..).zip(frames) {
            let (symbol, module) =
                (self.out.string(&function)?, self.out.string(&catalog[catalog[location.module].path])?);
            self.out.insert(table, row![id, symbol, module, location.address as i64, depth])?;
        }
        Ok(())
    }

    fn nvtx(&mut self, found: &Located, event_type: i64) -> rusqlite::Result<()> {
        let &Located { segment, event, track, label, start, global_tid, .. } = found;
        let (catalog, none) = (self.out.catalog, None::<i64>);
        if label.domain != TextId::NONE && self.domains.insert((track.process, label.domain)) {
            let name = catalog[label.domain].to_owned();
            let row = row![start, none, schema::DOMAIN_NAMING, none, none, name, global_tid, label.domain.0];
            self.out.insert(schema::NVTX, row)?;
        }
        let end = (track.kind == Kind::RANGE && !event.open).then_some(found.end);
        let category = catalog.find_arg(&label.args, ArgKey::Category.name()).map(|bits| bits as i64);
        let color = catalog.find_text(&label.args, ArgKey::Color.name());
        let color = color.and_then(|text| i64::from_str_radix(text.get(1..)?, 16).ok());
        let mut row =
            row![start, end, event_type, category, color, found.name.to_owned(), global_tid, label.domain.0];
        let lone_payload = match segment.args(event) {
            [only] if &catalog[only.key] == ArgKey::Payload.name() => only.value(),
            _ => None,
        };
        match lone_payload {
            Some(Value::Unsigned(value)) => row.extend(row![value as i64]),
            Some(Value::Signed(value)) => row.extend(row![none, value]),
            Some(Value::Float(value)) => row.extend(row![none, none, value]),
            _ if segment.args(event).is_empty() => {}
            _ => {
                let json = serde_json::Value::from(args_of(catalog, segment, event)).to_string();
                row.extend(row![none, none, none, json]);
            }
        }
        self.out.insert(schema::NVTX, row)
    }

    fn range_or_mark(&mut self, found: &Located) -> rusqlite::Result<()> {
        let &Located { segment, event, track, label, source, name, start, end, global_tid } = found;
        let catalog = self.out.catalog;
        if source == schema::NVTX_API.name()
            && let Some(&(event_type, _)) =
                schema::EVENT_TYPES.iter().find(|(_, class)| *class == label.class)
        {
            return self.nvtx(found, event_type);
        }
        if is_sync(catalog, track, label.class) {
            return self.work.add(&mut self.out, segment, event);
        }
        let out = &mut self.out;
        let is_group = track.kind == Kind::RANGE && label.class == Class::PUSH_POP;
        if let Some(&(_, table)) = schema::GROUPS.iter().find(|(api, _)| is_group && api.name() == source) {
            let (name, class) =
                (out.string(name)?, (table == schema::OPENGL_GROUPS).then_some(schema::CPU_GROUP_CLASS));
            let row = row![start, end, global_tid, name, name, class];
            return out.insert(table, row);
        }
        let mut row = row![start, end, global_tid];
        for text in [source, name, &catalog[label.domain], &catalog[track.name]] {
            row.push(out.string(text)?.into());
        }
        row.extend(row![track.kind.0, label.class.0, event.open, out.args_json(segment, event)]);
        out.insert(schema::OTHER_RANGES, row)
    }

    fn call(&mut self, found: &Located) -> rusqlite::Result<()> {
        let &Located { segment, event, source, name, start, end, global_tid, .. } = found;
        let stack = segment.stack(event);
        if let Some(stack) = stack
            && self.chains.insert(stack)
        {
            self.chain(schema::CALL_CHAINS, stack.0.into(), stack)?;
        }
        let out = &mut self.out;
        let known = schema::table_of_call(source, name);
        let correlation = segment.correlation(event).map(|id| id as i64);
        let result = out.catalog.find_arg(segment.args(event), ArgKey::Error.name()).unwrap_or(0) as i64;
        let mut row =
            row![start, end, known.map(|(_, class)| class), global_tid, correlation, out.string(name)?];
        row.extend(row![result, 0, stack.map(|id| id.0), event.open]);
        if let Some((table, _)) = known {
            return out.insert(table, row);
        }
        row.extend(row![out.string(source)?, out.args_json(segment, event)]);
        out.insert(schema::OTHER_CALLS, row)
    }

    fn switch(&mut self, &Located { label, start, end, global_tid, .. }: &Located) -> rusqlite::Result<()> {
        if let Some((at, cpu)) = self.switched_out.remove(&global_tid) {
            let state = match label.class {
                Class::BLOCKED => schema::SLEEPING,
                Class::RUNNING | Class::RUNNABLE | Class::PREEMPTED => schema::STILL_RUNNING,
                _ => schema::UNKNOWN_STATE,
            };
            self.out.insert(schema::SWITCHES, row![at, cpu, false, global_tid, state])?;
        }
        if label.class != Class::RUNNING {
            return Ok(());
        }
        let cpu = self.out.catalog.find_arg(&label.args, ArgKey::Cpu.name()).map(|cpu| cpu as i64);
        self.switched_out.insert(global_tid, (end, cpu));
        self.out.insert(schema::SWITCHES, row![start, cpu, true, global_tid, schema::STILL_RUNNING])
    }

    fn sample(
        &mut self,
        &Located { segment, event, start, global_tid, .. }: &Located,
    ) -> rusqlite::Result<()> {
        self.samples += 1;
        self.chain(schema::SAMPLE_CHAINS, self.samples, segment.stack(event).unwrap_or_default())?;
        let weight = self.out.catalog.stated_sample_weight(event.label).map(|weight| weight as i64);
        self.out.insert(
            schema::SAMPLES,
            row![self.samples, start, global_tid, 1, None::<i64>, None::<i64>, weight],
        )
    }

    /// Writes a row for each number in a reading.
    fn counter(&mut self, found: &Located) -> rusqlite::Result<()> {
        let &Located { segment, event, track, start, end, global_tid, .. } = found;
        let (catalog, out) = (self.out.catalog, &mut self.out);
        let device = (track.device != DeviceId::NONE).then(|| catalog[track.device].number);
        for arg in segment.args(event) {
            let value = match Reading::of_arg(arg) {
                Some(Reading::Integer(value)) => Field::from(value),
                Some(Reading::Float(value)) => Field::from(value),
                None => continue,
            };
            let (name, unit) = match &catalog[arg.key] {
                counters::VALUE => (found.name, catalog.counter_unit(segment.track)),
                key => (key, None),
            };
            let (name, unit) = (out.string(name)?, unit.map(|unit| out.string(unit)).transpose()?);
            out.insert(schema::COUNTERS, row![start, end, global_tid, name, value, unit, device])?;
        }
        Ok(())
    }

    fn add(&mut self, segment: &Segment, event: &Event) -> rusqlite::Result<()> {
        let (catalog, out) = (self.out.catalog, &mut self.out);
        let (track, label) = (&catalog[segment.track], &catalog[event.label]);
        let (source, name) = (&catalog[track.source], &catalog[label.name]);
        let (start, end) = (event.start.0 as i64, event.end.0 as i64);
        let global_tid = out.global_id(track.process, track.thread);
        let found = Located { segment, event, track, label, source, name, start, end, global_tid };
        match track.kind {
            Kind::RANGE | Kind::MARK => self.range_or_mark(&found),
            Kind::CALL => self.call(&found),
            Kind::GPU => self.work.add(out, segment, event),
            Kind::SWITCH => self.switch(&found),
            Kind::SAMPLE => self.sample(&found),
            Kind::COUNTER => self.counter(&found),
            Kind::FRAME => {
                let row = row![start, end, global_tid, out.string(source)?, track.number as i64, event.open];
                out.insert(schema::FRAMES, row)
            }
            Kind::GAP => {
                let lost = catalog.find_arg(segment.args(event), ArgKey::Lost.name()).map(|bits| bits as i64);
                let row = row![start, end, global_tid, out.string(source)?, out.string(name)?, lost];
                out.insert(schema::LOSSES, row)
            }
            _ => Ok(()),
        }
    }

    /// Writes the switch that ended each thread's last turn on a CPU.
    fn finish(mut self) -> rusqlite::Result<()> {
        for (global_tid, (at, cpu)) in self.switched_out {
            self.out.insert(schema::SWITCHES, row![at, cpu, false, global_tid, 0])?;
        }
        Ok(())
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
    let mut out = DatabaseWriter::new(&connection, trace.catalog());
    write_setup(&mut out, trace, selection).map_err(io::Error::other)?;
    let mut events = EventWriter {
        out,
        work: WorkWriter::default(),
        domains: FxHashSet::default(),
        chains: FxHashSet::default(),
        samples: 0,
        switched_out: FxHashMap::default(),
    };
    each_event(trace, selection, Order::Start, progress, |segment, event| {
        events.add(segment, event).map_err(io::Error::other)
    })?;
    events.finish().and_then(|()| connection.execute_batch("COMMIT")).map_err(io::Error::other)
}
