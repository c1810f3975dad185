//! A database's strings, processes, threads, devices and stacks, each defined in the trace when it is first used.

use crate::imported::json::args_from_json;
use crate::nsight::rows::{Database, Row};
use crate::nsight::schema::{self, ID_BITS};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use trace_format::*;
use trace_vocabulary::{Api, AttributeKey, GARBAGE_COLLECTION, Language};

const ID_MASK: i64 = (1 << ID_BITS) - 1;

#[derive(Default)]
pub struct Definitions {
    /// Added to every time, where some are negative.
    shift: i64,
    pub span: Window,
    strings: FxHashMap<i64, String>,
    /// By a `globalTid` without its tid: a name, a host and a rank.
    process_names: FxHashMap<i64, [String; 3]>,
    thread_names: FxHashMap<i64, String>,
    /// By process and id.
    domains: FxHashMap<(i64, i64), String>,
    /// A name and a UUID by id, and that id by pid and CUDA's number.
    gpus: FxHashMap<i64, [String; 2]>,
    cuda_devices: FxHashMap<(i64, i64), i64>,
    /// By id, each as text or a number.
    gpu_attributes: FxHashMap<i64, Vec<(AttributeKey, Property)>>,
    processes: FxHashMap<i64, ProcessId>,
    threads: FxHashMap<i64, ThreadId>,
    devices: FxHashMap<i64, DeviceId>,
    /// By owner, kind, source, name, device and number.
    tracks: FxHashMap<(i64, Kind, TextId, TextId, DeviceId, u64), TrackId>,
    /// By function, module and, for a Python frame, line.
    locations: FxHashMap<(i64, i64, u32), LocationId>,
    modules: FxHashMap<i64, ModuleId>,
}

/// The value in one of a GPU's columns.
enum Property {
    Text(String),
    Number(u64),
}

/// Says which track an event goes on.
#[derive(Clone, Copy, Default)]
pub struct TrackKey<'a> {
    /// A `globalTid` or a `globalPid`.
    pub owner: i64,
    pub kind: Kind,
    pub source: &'a str,
    pub name: &'a str,
    pub device: DeviceId,
    pub number: u64,
}

impl Definitions {
    pub fn read(database: &Database, (first, last): (i64, i64)) -> rusqlite::Result<Self> {
        let mut all = Self { shift: first.min(0).saturating_neg(), ..Self::default() };
        all.span = Window { from: all.time(first), to: all.time(last.max(first)) };
        let owned = |row: &Row, column| row.text(column).unwrap_or_default().into_owned();
        database.each(schema::STRINGS, |row| {
            all.strings.extend(row.number("id").map(|id| (id, owned(row, "value"))))
        })?;
        database.each(schema::PROCESSES, |row| {
            let names = [
                owned(row, "name"),
                owned(row, "host"),
                row.number("rank").map_or(String::new(), |rank| rank.to_string()),
            ];
            all.process_names.extend(row.number("globalPid").map(|id| (id >> ID_BITS, names)));
        })?;
        database.each(schema::THREADS, |row| {
            let name = all.string(row, "nameId").to_owned();
            all.thread_names.extend(row.number("globalTid").map(|id| (id, name)));
        })?;
        database.each(schema::GPUS, |row| {
            let Some(id) = row.number("id") else { return };
            all.gpus.insert(id, [owned(row, "name"), owned(row, "uuid")]);
            let properties = schema::GPU_ATTRIBUTES.into_iter().filter_map(|(column, key)| {
                let number = row.number(column).map(|number| Property::Number(number as u64));
                Some((key, number.or_else(|| Some(Property::Text(row.text(column)?.into())))?))
            });
            all.gpu_attributes.insert(id, properties.collect());
        })?;
        database.each(schema::CUDA_DEVICES, |row| {
            all.cuda_devices.extend(row.number("pid").zip(row.number("cudaId")).zip(row.number("gpuId")));
        })?;
        if database.has(schema::NVTX, &["eventType"])? {
            let namings = format!(
                "SELECT * FROM {} WHERE eventType IN ({}, {})",
                schema::NVTX.name,
                schema::THREAD_NAMING,
                schema::DOMAIN_NAMING
            );
            database.query(&namings, |row| {
                let (id, name) = (row.number("globalTid").unwrap_or(0), all.nvtx_text(row));
                match row.number("eventType") {
                    Some(schema::THREAD_NAMING) => all.thread_names.insert(id, name),
                    _ => all.domains.insert((id >> ID_BITS, row.number("domainId").unwrap_or(0)), name),
                };
                Ok(())
            })?;
        }
        Ok(all)
    }

    /// Stores what the database says of its sources. An API that it does not describe gets this version's description.
    pub fn describe_sources(&self, database: &Database, out: &mut CatalogWriter) -> rusqlite::Result<()> {
        let mut undescribed: BTreeSet<_> = self.tracks.keys().map(|&(_, _, source, ..)| source).collect();
        database.each(schema::SOURCES, |row| {
            let source = out.text(&row.text("name").unwrap_or_default());
            undescribed.remove(&source);
            for arg in args_from_json(&row.text("attributes").unwrap_or_default(), out) {
                out.set_attribute_arg(Entity::Source(source), arg);
            }
        })?;
        for source in undescribed {
            if let Some(api) = Api::from_name(out.text_of(source)) {
                out.describe_api(api.description());
            }
        }
        Ok(())
    }

    pub fn time(&self, stamp: i64) -> Nanos {
        Nanos(stamp.saturating_add(self.shift).max(0) as u64).min(Nanos::MAX)
    }

    pub fn string(&self, row: &Row, column: &str) -> &str {
        row.number(column).and_then(|id| self.strings.get(&id)).map_or("", String::as_str)
    }

    pub fn nvtx_text(&self, row: &Row) -> String {
        row.text("text").map_or_else(|| self.string(row, "textId").into(), String::from)
    }

    pub fn domain(&self, owner: i64, id: i64) -> String {
        let unnamed = || if id == 0 { String::new() } else { format!("domain {id}") };
        self.domains.get(&(owner >> ID_BITS, id)).cloned().unwrap_or_else(unnamed)
    }

    fn process(&mut self, owner: i64, out: &mut CatalogWriter) -> ProcessId {
        let (key, pid) = (owner >> ID_BITS, (owner >> ID_BITS & ID_MASK) as u32);
        if pid == 0 {
            return ProcessId::NONE;
        }
        *self.processes.entry(key).or_insert_with(|| {
            let [name, host, rank] =
                self.process_names.remove(&key).unwrap_or_default().map(|text| out.text(&text));
            let Window { from: start, to: end } = self.span;
            out.add_process(Process { start, end, pid, name, host, rank, ..Process::default() })
        })
    }

    pub fn thread(&mut self, owner: i64, out: &mut CatalogWriter) -> ThreadId {
        let (process, tid) = (self.process(owner, out), (owner & ID_MASK) as u32);
        if tid == 0 {
            return ThreadId::NONE;
        }
        *self.threads.entry(owner).or_insert_with(|| {
            let name = out.text(self.thread_names.get(&owner).map_or("thread", String::as_str));
            out.add_thread(Thread { process, tid, name })
        })
    }

    /// `number` is what the process calls it.
    pub fn device<S: Sink>(&mut self, owner: i64, number: i64, out: &mut Sequencer<S>) -> DeviceId {
        let id = self.cuda_devices.get(&(owner >> ID_BITS & ID_MASK, number)).copied().unwrap_or(number);
        *self.devices.entry(id).or_insert_with(|| {
            let [name, uuid] = self.gpus.remove(&id).unwrap_or(["GPU".into(), String::new()]);
            let device = out.device(number as u32, &name, &uuid);
            let catalog = &mut out.writer.catalog;
            for (key, property) in self.gpu_attributes.remove(&id).unwrap_or_default() {
                let value = match property {
                    Property::Text(text) => Value::Text(catalog.text(&text)),
                    Property::Number(number) => Value::Unsigned(number),
                };
                catalog.set_attribute(Entity::Device(device), key.name(), value);
            }
            device
        })
    }

    pub fn track(
        &mut self,
        TrackKey { owner, kind, source, name, device, number }: TrackKey,
        out: &mut CatalogWriter,
    ) -> TrackId {
        let (source, name) = (out.text(source), out.text(name));
        let key = (owner, kind, source, name, device, number);
        if let Some(&known) = self.tracks.get(&key) {
            return known;
        }
        let (process, thread) = (self.process(owner, out), self.thread(owner, out));
        *self.tracks.entry(key).or_insert(out.add_track(Track {
            number,
            process,
            thread,
            device,
            source,
            name,
            kind,
        }))
    }

    /// `frames` is numbers between spaces. For each frame from the leaf, it has the string ids of the function and of the
    /// module, and the address.
    pub fn stack(&mut self, frames: &str, out: &mut CatalogWriter) -> StackId {
        let numbers: Vec<i64> =
            frames.split(' ').map_while(|id| id.parse().ok()).take(3 * limits::STACK_DEPTH).collect();
        numbers.as_chunks().0.iter().rfold(StackId::NONE, |caller, &frame| {
            let location = self.location(frame, out);
            out.stack(caller, location)
        })
    }

    fn location(&mut self, [function, module, address]: [i64; 3], out: &mut CatalogWriter) -> LocationId {
        let [name, path] =
            [function, module].map(|id| self.strings.get(&id).map_or("[unknown]", String::as_str));
        // The schema has no column for a frame's language. A Python frame's module is its file, and its address its line.
        let is_python = path.ends_with(".py")
            || (path.starts_with('<') && path.ends_with('>'))
            || name == GARBAGE_COLLECTION;
        let line = if is_python { address.try_into().unwrap_or(0) } else { 0 };
        *self.locations.entry((function, module, line)).or_insert_with(|| {
            let (path, function) = (out.text(path), out.text(name));
            let module = *self
                .modules
                .entry(module)
                .or_insert_with(|| out.add_module(Module { path, ..Module::default() }));
            let file = if is_python { path } else { TextId::NONE };
            let symbols = vec![Symbol { function, file, line }];
            let location =
                out.add_location(Location { address: line.into(), module, symbols, ..Location::default() });
            if is_python {
                let language = Value::Text(out.text(Language::Python.name()));
                out.set_attribute(Entity::Location(location), AttributeKey::Language.name(), language);
            }
            location
        })
    }
}
