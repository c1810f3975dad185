//! Turns each table's rows into events.

use super::definitions::{Definitions, TrackKey};
use super::queries::rows_of;
use crate::imported::json::args_from_json;
use crate::imported::work_names::{SYNC_KINDS, copy_name, fill_name};
use crate::nsight::rows::{Database, Row};
use crate::nsight::schema::{self, ID_BITS, Table};
use rustc_hash::FxHashMap;
use trace_format::*;
use trace_vocabulary::{Api, ArgKey, MemoryKind, Source};

/// `cudaLaunchKernel_v7000` is `cudaLaunchKernel`. The driver's `_v2` is part of a function's name.
fn without_version(name: &str) -> &str {
    let is_version = |number: &str| number.len() >= 4 && number.bytes().all(|byte| byte.is_ascii_digit());
    name.rsplit_once("_v").filter(|(_, number)| is_version(number)).map_or(name, |(bare, _)| bare)
}

fn by_code<T: Copy>(values: &[T], code: Option<i64>) -> Option<T> {
    values.get(usize::try_from(code?).ok()?).copied()
}

/// A class that no version gives a meaning to.
const UNKNOWN_CLASS: Class = Class(u8::MAX);

struct Reader<'a, S: Sink> {
    definitions: &'a mut Definitions,
    out: &'a mut Sequencer<S>,
    args: Vec<Arg>,
    /// Each thread's state and CPU, since its last switch.
    states: FxHashMap<i64, (Class, Option<i64>, Nanos)>,
}

/// Gives how many rows became events, and how many could not.
pub fn read<S: Sink>(
    database: &Database,
    table: Table,
    definitions: &mut Definitions,
    out: &mut Sequencer<S>,
) -> rusqlite::Result<(u64, u64)> {
    let (mut reader, mut counts) =
        (Reader { definitions, out, args: Vec::new(), states: FxHashMap::default() }, (0, 0));
    if database.has(table, &[])? {
        database.query(&rows_of(database, table)?, |row| {
            reader.args.clear();
            if reader.row(table, row).is_some() {
                counts.0 += 1;
            } else {
                counts.1 += 1;
            }
            Ok(())
        })?;
    }
    Ok(counts)
}

impl<S: Sink> Reader<'_, S> {
    fn arg(&mut self, key: ArgKey, item: u8, value: Option<Value>) {
        self.args.extend(
            value.map(|value| Arg { item, ..Arg::new(self.out.writer.catalog.text(key.name()), value) }),
        );
    }

    fn number(&mut self, key: ArgKey, item: u8, value: Option<i64>) {
        self.arg(key, item, value.map(|value| Value::Unsigned(value as u64)));
    }

    fn text(&mut self, key: ArgKey, text: Option<&str>) {
        let value = text.map(|text| Value::Text(self.out.writer.catalog.text(text)));
        self.arg(key, 0, value);
    }

    fn label(&mut self, name: &str, class: Class) -> LabelId {
        self.out.writer.catalog.label(name, "", class, &[])
    }

    fn label_in(&mut self, row: &Row, column: &str, class: Class) -> LabelId {
        let name = self.definitions.string(row, column);
        self.out.writer.catalog.label(
            if class == Class::PLAIN { without_version(name) } else { name },
            "",
            class,
            &[],
        )
    }

    fn add(&mut self, key: TrackKey, label: LabelId, (start, end): (Nanos, Nanos), open: bool) {
        let track = self.definitions.track(key, &mut self.out.writer.catalog);
        self.out.add(Span { track, label, start, end, open }, &self.args);
    }

    /// Whether a row only marks the start or the end of tracing, or is the synchronisation of a call that did not wait.
    fn is_no_event(&self, table: Table, row: &Row) -> bool {
        let is_marker = row.number("eventClass").is_some_and(|class| schema::MARKER_CLASSES.contains(&class));
        (is_marker && schema::CALLS.iter().any(|&(_, calls, _)| calls == table))
            || (table == schema::SYNCS
                && schema::CUPTI_API.row().is_poll(self.definitions.string(row, "launchName")))
    }

    /// `None` when it should have made an event, and could not.
    fn row(&mut self, table: Table, row: &Row) -> Option<()> {
        let start = self.definitions.time(row.number("start")?);
        let end = row.number("end").map(|end| self.definitions.time(end));
        if self.is_no_event(table, row) {
            return Some(());
        }
        let owner = row.number("globalTid").or(row.number("globalPid")).unwrap_or(0);
        let mut key = TrackKey { owner, source: Source::Cpu.name(), ..TrackKey::default() };
        self.args.extend(row.number("correlationId").map(|id| Arg::correlation(id as u64)));
        let stack =
            row.text("frames").map(|frames| self.definitions.stack(&frames, &mut self.out.writer.catalog));
        self.args.extend(stack.map(Arg::stack));
        let api_of =
            |tables: &[(Api, Table)]| tables.iter().find(|(_, its)| *its == table).map(|(api, _)| api.name());
        let source = self
            .definitions
            .string(row, if table == schema::FRAMES { "apiId" } else { "sourceId" })
            .to_owned();
        let label = if table == schema::NVTX {
            return self.nvtx(row, owner, start, end);
        } else if table == schema::SWITCHES {
            return self.switch(row, owner, start);
        } else if table == schema::SAMPLES {
            self.sample(row, key, start);
            return Some(());
        } else if table == schema::OTHER_RANGES {
            return self.other_range(row, TrackKey { source: &source, ..key }, (start, end?));
        } else if table == schema::FRAMES {
            key =
                TrackKey { kind: Kind::FRAME, source: &source, number: row.number("surface")? as u64, ..key };
            self.label("frame", Class::PLAIN)
        } else if table == schema::LOSSES {
            key = TrackKey { kind: Kind::GAP, source: &source, ..key };
            self.number(ArgKey::Lost, 0, row.number("count"));
            self.label_in(row, "causeId", Class::PLAIN)
        } else if table == schema::OTHER_CALLS {
            key = TrackKey { kind: Kind::CALL, source: &source, ..key };
            self.json_args(row);
            self.out.writer.catalog.label(self.definitions.string(row, "nameId"), "", Class::PLAIN, &[])
        } else if let Some(source) = api_of(&schema::CALLS.map(|(api, table, _)| (api, table))) {
            key = TrackKey { kind: Kind::CALL, source, ..key };
            let error =
                row.number("returnValue").filter(|&result| result != 0 && source == schema::CUPTI_API.name());
            self.number(ArgKey::Error, 0, error);
            self.label_in(row, "nameId", Class::PLAIN)
        } else if let Some(source) = api_of(&schema::GROUPS) {
            key = TrackKey { kind: Kind::RANGE, source, ..key };
            let is_on_gpu =
                table == schema::OPENGL_GROUPS && row.number("eventClass") == Some(schema::GPU_GROUP_CLASS);
            if is_on_gpu {
                self.place_on_queue(row, &mut key);
            }
            let name = if row.number("textId").is_some() { "textId" } else { "nameId" };
            self.label_in(row, name, if is_on_gpu { Class::GROUP } else { Class::PUSH_POP })
        } else {
            let listed = api_of(&schema::WORKLOADS).unwrap_or(schema::CUPTI_API.name());
            key.source = if table == schema::OTHER_WORK { &source } else { listed };
            self.work(table, row, start, &mut key)
        };
        self.add(key, label, (start, end?), row.number("isOpen") == Some(1));
        Some(())
    }

    /// Adds the arguments in a row of one of our own tables.
    fn json_args(&mut self, row: &Row) {
        if let Some(text) = row.text("args") {
            self.args.extend(args_from_json(&text, &mut self.out.writer.catalog));
        }
    }

    fn sample(&mut self, row: &Row, key: TrackKey, at: Nanos) {
        // Nsight also takes a stack when a thread leaves its CPU. That is not a sample of its CPU time.
        if row.number("cpuCycles") == Some(0) {
            return;
        }
        let catalog = &mut self.out.writer.catalog;
        let weight = row.number("weightNs").filter(|&weight| weight > 0);
        let weight =
            weight.map(|weight| Arg::new(catalog.text(SAMPLE_WEIGHT), Value::Unsigned(weight as u64)));
        let label = catalog.label("sample", "", Class::PLAIN, weight.as_slice());
        self.add(TrackKey { kind: Kind::SAMPLE, ..key }, label, (at, at), false);
    }

    fn other_range(&mut self, row: &Row, key: TrackKey, times: (Nanos, Nanos)) -> Option<()> {
        let code = |column| u8::try_from(row.number(column)?).ok();
        let kind = Some(Kind(code("kindCode")?)).filter(|&kind| matches!(kind, Kind::RANGE | Kind::MARK))?;
        let [name, domain, track] =
            ["nameId", "domainId", "trackId"].map(|column| self.definitions.string(row, column));
        let (label, track) =
            (self.out.writer.catalog.label(name, domain, Class(code("classCode")?), &[]), track.to_owned());
        self.json_args(row);
        self.add(TrackKey { kind, name: &track, ..key }, label, times, row.number("isOpen") == Some(1));
        Some(())
    }

    fn nvtx(&mut self, row: &Row, owner: i64, start: Nanos, end: Option<Nanos>) -> Option<()> {
        /// These only name a category, a thread, a domain, a device, a context or a stream.
        const NAMINGS: [i64; 7] = [33, schema::THREAD_NAMING, schema::DOMAIN_NAMING, 76, 97, 98, 99];
        let code = row.number("eventType").unwrap_or(if end.is_some() { 59 } else { 34 });
        let Some(&(_, class)) = schema::EVENT_TYPES.iter().find(|(known, _)| *known == code) else {
            return NAMINGS.contains(&code).then_some(());
        };
        self.number(ArgKey::Category, 0, row.number("category").filter(|&category| category != 0));
        self.text(ArgKey::Color, row.number("color").map(|argb| format!("#{:08x}", argb as u32)).as_deref());
        let domain = self.definitions.domain(owner, row.number("domainId").unwrap_or(0));
        let label =
            self.out.writer.catalog.label(&self.definitions.nvtx_text(row), &domain, class, &self.args);
        self.args.clear();
        let unsigned = row
            .number("uint64Value")
            .or(row.number("uint32Value"))
            .map(|value| Value::Unsigned(value as u64));
        let signed = row.number("int64Value").or(row.number("int32Value")).map(Value::Signed);
        self.arg(
            ArgKey::Payload,
            0,
            unsigned.or(signed).or(row.float("doubleValue").or(row.float("floatValue")).map(Value::Float)),
        );
        self.text(ArgKey::Json, row.text("jsonText").as_deref());
        let (kind, name) = match class {
            Class::PUSH_POP => (Kind::RANGE, &*domain),
            Class::START_END => (Kind::RANGE, "start/end"),
            _ => (Kind::MARK, ""),
        };
        let key = TrackKey { owner, kind, source: schema::NVTX_API.name(), name, ..TrackKey::default() };
        self.add(key, label, (start, end.unwrap_or(self.definitions.span.to)), end.is_none());
        Some(())
    }

    fn switch(&mut self, row: &Row, owner: i64, at: Nanos) -> Option<()> {
        let next = match (row.number("isSchedIn")?, row.number("threadState")) {
            (0, Some(schema::STILL_RUNNING)) => (Class::PREEMPTED, None, at),
            (0, None | Some(schema::UNKNOWN_STATE)) => (UNKNOWN_CLASS, None, at),
            (0, _) => (Class::BLOCKED, None, at),
            _ => (Class::RUNNING, row.number("cpu"), at),
        };
        if let Some((class, cpu, since)) = self.states.insert(owner, next) {
            self.number(ArgKey::Cpu, 0, cpu);
            let label = self.out.writer.catalog.label(class.name(), "", class, &self.args);
            self.args.clear();
            self.add(
                TrackKey { owner, kind: Kind::SWITCH, source: Source::Cpu.name(), ..TrackKey::default() },
                label,
                (since, at),
                false,
            );
        }
        Some(())
    }

    /// The tables of the graphics APIs have a context where the others have a stream.
    fn place_on_queue(&mut self, row: &Row, key: &mut TrackKey) {
        let first_of = |columns: &[&str]| columns.iter().find_map(|column| row.number(column)).unwrap_or(0);
        (key.kind, key.owner) = (Kind::GPU, key.owner >> ID_BITS << ID_BITS);
        key.device = self.definitions.device(key.owner, first_of(&["deviceId", "gpu"]), self.out);
        key.number = first_of(&["streamId", "contextId", "context"]) as u64;
    }

    /// Gathers the arguments of GPU work, says where it goes, and gives its label.
    fn work(&mut self, table: Table, row: &Row, start: Nanos, key: &mut TrackKey) -> LabelId {
        if table != schema::OTHER_WORK {
            self.number(ArgKey::Context, 0, row.number("contextId"));
        }
        if table == schema::SYNCS {
            (key.kind, key.owner) = (Kind::RANGE, row.number("launchTid").unwrap_or(key.owner));
            self.number(ArgKey::Queue, 0, row.number("streamId").filter(|&id| id as u32 != u32::MAX));
            return self
                .label(by_code(&SYNC_KINDS, row.number("syncType")).unwrap_or(SYNC_KINDS[0]), Class::WAIT);
        }
        self.place_on_queue(row, key);
        if let [Some(tid), Some(from), Some(to)] =
            ["launchTid", "launchStart", "launchEnd"].map(|column| row.number(column))
        {
            let (thread, label) = (
                self.definitions.thread(tid, &mut self.out.writer.catalog),
                self.label_in(row, "launchName", Class::PLAIN),
            );
            self.args.extend(
                Launch::new(thread, label, self.definitions.time(from), self.definitions.time(to))
                    .args(start),
            );
        }
        if table == schema::OTHER_WORK {
            self.json_args(row);
            let class =
                row.number("classCode").and_then(|code| u8::try_from(code).ok()).map_or(UNKNOWN_CLASS, Class);
            return self.out.writer.catalog.label(self.definitions.string(row, "nameId"), "", class, &[]);
        }
        self.number(ArgKey::Bytes, 0, row.number("bytes"));
        self.number(ArgKey::Graph, 0, row.number("graphId").filter(|_| table == schema::GRAPHS));
        for (key, column) in [
            (ArgKey::SourceMemory, "srcKind"),
            (ArgKey::DestinationMemory, "dstKind"),
            (ArgKey::DestinationMemory, "memKind"),
        ] {
            self.text(key, by_code(&schema::MEMORY_KINDS, row.number(column)).map(MemoryKind::name));
        }
        match table {
            schema::KERNELS => {
                for (key, item, column) in schema::KERNEL_SHAPE {
                    self.number(key, item, row.number(column));
                }
                self.label_in(
                    row,
                    if row.number("demangledName").is_some() { "demangledName" } else { "shortName" },
                    Class::KERNEL,
                )
            }
            schema::COPIES => {
                let direction =
                    by_code(&schema::COPY_KINDS, row.number("copyKind")).unwrap_or(schema::COPY_KINDS[0]);
                self.text(ArgKey::Direction, Some(direction.name()));
                self.label(&copy_name(schema::CUPTI_API.description().title, direction), Class::COPY)
            }
            schema::FILLS => self.label(&fill_name(schema::CUPTI_API.description().title), Class::FILL),
            schema::GRAPHS => self.label(schema::GRAPH_NAME, Class::GRAPH),
            _ if row.number("textId").is_some() => self.label_in(row, "textId", Class::GROUP),
            _ => {
                let name = self.definitions.string(row, "kindId");
                let class = (0..=u8::MAX).map(Class).find(|class| class.is_known() && class.name() == name);
                self.label_in(row, "nameId", class.unwrap_or(Class::SUBMIT))
            }
        }
    }
}
