//! Turns each table's rows into events. SQLite sorts them, and joins them to their launches and stacks.

use super::subjects::{Place, Subjects};
use crate::nsight::rows::{Row, Source};
use crate::nsight::schema::{self, ID_BITS, Table};
use rustc_hash::FxHashMap;
use trace_format::*;

/// Makes the temporary tables of launches and of stacks.
pub fn prepare(source: &Source) -> rusqlite::Result<()> {
    source.execute(
        "CREATE TEMP TABLE launches (launchProcess, launchId, launchStart, launchEnd, launchName, launchTid,
             PRIMARY KEY (launchProcess, launchId)) WITHOUT ROWID;
         CREATE TEMP TABLE chains (chainTable, chainId, frames, PRIMARY KEY (chainTable, chainId)) WITHOUT ROWID",
    )?;
    for (_, table, _) in schema::CALLS {
        if source.has(table, &["globalTid", "correlationId", "start", "end", "nameId"])? {
            // A driver call inside a runtime call has the same id, and the outer one is the launch.
            source.execute(&format!(
                "INSERT OR IGNORE INTO launches SELECT globalTid >> {ID_BITS}, correlationId, start, end, nameId, globalTid
                 FROM {} ORDER BY start, end DESC",
                table.name
            ))?;
        }
    }
    for table @ Table { name, .. } in [schema::CALL_CHAINS, schema::SAMPLE_CHAINS] {
        if source.has(table, &["id", "symbol", "module", "stackDepth"])? {
            source.execute(&format!(
                "INSERT OR IGNORE INTO chains SELECT '{name}', id,
                     group_concat(ifnull(symbol, -1) || ' ' || ifnull(module, -1), ' ' ORDER BY stackDepth)
                 FROM {name} GROUP BY id"
            ))?;
        }
    }
    Ok(())
}

fn query(source: &Source, table: Table) -> rusqlite::Result<String> {
    let chains =
        |chains: Table, id| format!("LEFT JOIN chains ON chainTable = '{}' AND chainId = {id}", chains.name);
    let join = match () {
        _ if source.has(table, &["globalPid", "correlationId"])? => {
            format!(
                "LEFT JOIN launches ON launchProcess = globalPid >> {ID_BITS} AND launchId = +correlationId"
            )
        }
        _ if table.name == "OSRT_API" && source.has(table, &["callchainId"])? => {
            chains(schema::CALL_CHAINS, "+callchainId")
        }
        _ if table == schema::SAMPLES && source.has(table, &["id"])? => chains(schema::SAMPLE_CHAINS, "+id"),
        _ => String::new(),
    };
    let order = match () {
        _ if source.has(table, &["start", "end"])? => "ORDER BY start, end DESC NULLS FIRST",
        _ if source.has(table, &["start", "isSchedIn"])? => "ORDER BY start, isSchedIn",
        _ if source.has(table, &["start"])? => "ORDER BY start",
        _ => "",
    };
    Ok(format!("SELECT * FROM {} {join} {order}", table.name))
}

/// `cudaLaunchKernel_v7000` is `cudaLaunchKernel`. The driver's `_v2` is part of a function's name.
fn without_version(name: &str) -> &str {
    let is_version = |number: &str| number.len() >= 4 && number.bytes().all(|byte| byte.is_ascii_digit());
    name.rsplit_once("_v").filter(|(_, number)| is_version(number)).map_or(name, |(bare, _)| bare)
}

fn named<'a>(names: &[&'a str], code: Option<i64>) -> Option<&'a str> {
    names.get(usize::try_from(code?).ok()?).copied()
}

struct Reader<'a, S: Sink> {
    subjects: &'a mut Subjects,
    out: &'a mut Sequencer<S>,
    args: Vec<Arg>,
    /// Each thread's state and CPU, since its last switch.
    states: FxHashMap<i64, (Class, Option<i64>, Nanos)>,
}

/// Gives how many rows became events, and how many could not.
pub fn read<S: Sink>(
    source: &Source,
    table: Table,
    subjects: &mut Subjects,
    out: &mut Sequencer<S>,
) -> rusqlite::Result<(u64, u64)> {
    let (mut reader, mut counts) =
        (Reader { subjects, out, args: Vec::new(), states: FxHashMap::default() }, (0, 0));
    if source.has(table, &[])? {
        source.query(&query(source, table)?, |row| {
            reader.args.clear();
            *(if reader.row(table, row).is_some() { &mut counts.0 } else { &mut counts.1 }) += 1;
            Ok(())
        })?;
    }
    Ok(counts)
}

impl<S: Sink> Reader<'_, S> {
    fn arg(&mut self, key: &str, item: u8, value: Option<Value>) {
        self.args
            .extend(value.map(|value| Arg { item, ..Arg::new(self.out.writer.catalog.text(key), value) }));
    }

    fn number(&mut self, key: &str, item: u8, value: Option<i64>) {
        self.arg(key, item, value.map(|value| Value::Unsigned(value as u64)));
    }

    fn text(&mut self, key: &str, text: Option<&str>) {
        let value = text.map(|text| Value::Text(self.out.writer.catalog.text(text)));
        self.arg(key, 0, value);
    }

    fn label(&mut self, name: &str, class: Class) -> LabelId {
        self.out.writer.catalog.label(name, "", class, &[])
    }

    fn label_in(&mut self, row: &Row, column: &str, class: Class) -> LabelId {
        let name = self.subjects.string(row, column);
        self.out.writer.catalog.label(
            if class == Class::PLAIN { without_version(name) } else { name },
            "",
            class,
            &[],
        )
    }

    fn add(&mut self, place: Place, label: LabelId, (start, end): (Nanos, Nanos), open: bool) {
        let track = self.subjects.track(place, &mut self.out.writer.catalog);
        self.out.add(Span { track, label, start, end, open }, &self.args);
    }

    /// `None` when it makes no event.
    fn row(&mut self, table: Table, row: &Row) -> Option<()> {
        let start = self.subjects.time(row.number("start")?);
        let end = row.number("end").map(|end| self.subjects.time(end));
        let owner = row.number("globalTid").or(row.number("globalPid")).unwrap_or(0);
        let mut place = Place { owner, source: "cpu", ..Place::default() };
        self.args.extend(row.number("correlationId").map(|id| Arg::correlation(id as u64)));
        let stack =
            row.text("frames").map(|frames| self.subjects.stack(&frames, &mut self.out.writer.catalog));
        self.args.extend(stack.map(Arg::stack));
        let source_of = |tables: &[(&'static str, Table)]| {
            tables.iter().find(|(_, its)| *its == table).map(|(source, _)| *source)
        };
        let source =
            self.subjects.string(row, if table == schema::FRAMES { "apiId" } else { "sourceId" }).to_owned();
        let (calls, groups) =
            (source_of(&schema::CALLS.map(|(source, table, _)| (source, table))), source_of(&schema::GROUPS));
        let label = match (table.name, calls, groups) {
            ("NVTX_EVENTS", ..) => return self.nvtx(row, owner, start, end),
            ("SCHED_EVENTS", ..) => return self.switch(row, owner, start),
            // Nsight also takes a stack as a thread leaves its CPU, which is no sample of its time.
            ("COMPOSITE_EVENTS", ..) if row.number("cpuCycles") == Some(0) => return Some(()),
            ("COMPOSITE_EVENTS", ..) => {
                let catalog = &mut self.out.writer.catalog;
                let weight = row.number("weightNs").filter(|&weight| weight > 0);
                let weight = weight
                    .map(|weight| Arg::new(catalog.text(SAMPLE_WEIGHT), Value::Unsigned(weight as u64)));
                let label = catalog.label("sample", "", Class::PLAIN, weight.as_slice());
                self.add(Place { kind: Kind::SAMPLE, ..place }, label, (start, start), false);
                return Some(());
            }
            ("FRAMES", ..) => {
                (place.kind, place.source, place.number) =
                    (Kind::FRAME, &source, row.number("surface")? as u64);
                self.label("frame", Class::PLAIN)
            }
            ("LOST_EVENTS", ..) => {
                (place.kind, place.source) = (Kind::GAP, &source);
                self.number("lost", 0, row.number("count"));
                self.label_in(row, "causeId", Class::PLAIN)
            }
            (_, Some(source), _) => {
                (place.kind, place.source) = (Kind::CALL, source);
                self.number(
                    "error",
                    0,
                    row.number("returnValue").filter(|&result| result != 0 && source == "cuda"),
                );
                self.label_in(row, "nameId", Class::PLAIN)
            }
            (.., Some(source)) => {
                (place.kind, place.source) = (Kind::RANGE, source);
                self.label_in(
                    row,
                    if row.number("textId").is_some() { "textId" } else { "nameId" },
                    Class::PUSH_POP,
                )
            }
            _ => {
                place.source = source_of(&schema::WORKLOADS).unwrap_or("cuda");
                self.work(table, row, start, &mut place)
            }
        };
        self.add(place, label, (start, end?), row.number("isOpen") == Some(1));
        Some(())
    }

    fn nvtx(&mut self, row: &Row, owner: i64, start: Nanos, end: Option<Nanos>) -> Option<()> {
        /// These only name a category, a thread, a domain, a device, a context or a stream.
        const NAMINGS: [i64; 7] = [33, schema::THREAD_NAMING, schema::DOMAIN_NAMING, 76, 97, 98, 99];
        let code = row.number("eventType").unwrap_or(if end.is_some() { 59 } else { 34 });
        let Some(&(_, class)) = schema::EVENT_TYPES.iter().find(|(known, _)| *known == code) else {
            return NAMINGS.contains(&code).then_some(());
        };
        self.number("category", 0, row.number("category").filter(|&category| category != 0));
        self.text("color", row.number("color").map(|argb| format!("#{:08x}", argb as u32)).as_deref());
        let domain = self.subjects.domain(owner, row.number("domainId").unwrap_or(0));
        let label = self.out.writer.catalog.label(&self.subjects.nvtx_text(row), &domain, class, &self.args);
        self.args.clear();
        let unsigned = row
            .number("uint64Value")
            .or(row.number("uint32Value"))
            .map(|value| Value::Unsigned(value as u64));
        let signed = row.number("int64Value").or(row.number("int32Value")).map(Value::Signed);
        self.arg(
            "payload",
            0,
            unsigned.or(signed).or(row.float("doubleValue").or(row.float("floatValue")).map(Value::Float)),
        );
        self.text("json", row.text("jsonText").as_deref());
        let (kind, name) = match class {
            Class::PUSH_POP => (Kind::RANGE, &*domain),
            Class::START_END => (Kind::RANGE, "start/end"),
            _ => (Kind::MARK, ""),
        };
        let place = Place { owner, kind, source: "nvtx", name, ..Place::default() };
        self.add(place, label, (start, end.unwrap_or(self.subjects.span.to)), end.is_none());
        Some(())
    }

    fn switch(&mut self, row: &Row, owner: i64, at: Nanos) -> Option<()> {
        let next = match (row.number("isSchedIn")?, row.number("threadState")) {
            (0, Some(schema::STILL_RUNNING)) => (Class::PREEMPTED, None, at),
            (0, _) => (Class::BLOCKED, None, at),
            _ => (Class::RUNNING, row.number("cpu"), at),
        };
        if let Some((class, cpu, since)) = self.states.insert(owner, next) {
            self.number("cpu", 0, cpu);
            let label = self.out.writer.catalog.label(class.name(), "", class, &self.args);
            self.args.clear();
            self.add(
                Place { owner, kind: Kind::SWITCH, source: "cpu", ..Place::default() },
                label,
                (since, at),
                false,
            );
        }
        Some(())
    }

    /// Gathers the arguments of GPU work, says where it goes, and gives its label.
    fn work(&mut self, table: Table, row: &Row, start: Nanos, place: &mut Place) -> LabelId {
        self.number("context", 0, row.number("contextId"));
        if table == schema::SYNCS {
            (place.kind, place.owner) = (Kind::RANGE, row.number("launchTid").unwrap_or(place.owner));
            self.number("queue", 0, row.number("streamId").filter(|&id| id as u32 != u32::MAX));
            return self.label(
                named(&schema::SYNC_KINDS, row.number("syncType")).unwrap_or(schema::SYNC_KINDS[0]),
                Class::WAIT,
            );
        }
        (place.kind, place.owner) = (Kind::GPU, place.owner >> ID_BITS << ID_BITS);
        place.device = self.subjects.device(
            place.owner,
            row.number("deviceId").or(row.number("gpu")).unwrap_or(0),
            self.out,
        );
        place.number = row.number("streamId").unwrap_or(0) as u64;
        if let [Some(tid), Some(from), Some(to)] =
            ["launchTid", "launchStart", "launchEnd"].map(|column| row.number(column))
        {
            let (thread, label) = (
                self.subjects.thread(tid, &mut self.out.writer.catalog),
                self.label_in(row, "launchName", Class::PLAIN),
            );
            self.args.extend(
                Launch::new(thread, label, self.subjects.time(from), self.subjects.time(to)).args(start),
            );
        }
        self.number("bytes", 0, row.number("bytes"));
        self.number("graph", 0, row.number("graphId").filter(|_| table == schema::GRAPHS));
        for (key, column) in [
            ("source_memory", "srcKind"),
            ("destination_memory", "dstKind"),
            ("destination_memory", "memKind"),
        ] {
            self.text(key, named(&schema::MEMORY_KINDS, row.number(column)));
        }
        match table.name {
            "CUPTI_ACTIVITY_KIND_KERNEL" => {
                schema::KERNEL_SHAPE
                    .into_iter()
                    .for_each(|(key, item, column)| self.number(key, item, row.number(column)));
                self.label_in(
                    row,
                    if row.number("demangledName").is_some() { "demangledName" } else { "shortName" },
                    Class::KERNEL,
                )
            }
            "CUPTI_ACTIVITY_KIND_MEMCPY" => {
                let direction =
                    named(&schema::COPY_KINDS, row.number("copyKind")).unwrap_or(schema::COPY_KINDS[0]);
                self.text("direction", Some(direction));
                self.label(&format!("[CUDA memcpy {direction}]"), Class::COPY)
            }
            "CUPTI_ACTIVITY_KIND_MEMSET" => self.label("[CUDA memset]", Class::FILL),
            "CUPTI_ACTIVITY_KIND_GRAPH_TRACE" => self.label("[CUDA graph]", Class::GRAPH),
            _ => {
                let class =
                    (0..32).map(Class).find(|class| class.name() == self.subjects.string(row, "kindId"));
                self.label_in(row, "nameId", class.unwrap_or(Class::SUBMIT))
            }
        }
    }
}
