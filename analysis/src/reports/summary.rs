//! The summary: how long, how many events, which processes, and every warning.

use super::python::hot_lines::HotLines;
use super::report::{Data, Headline, KnownApi, Report};
use crate::accumulators::counts::{EventCounts, TotalCounts};
use crate::accumulators::samples::SampleCounts;
use crate::args::attributes_of;
use crate::gpu::busy::{BusyTime, busy_times};
use crate::input::{Input, Warning};
use crate::render::Format;
use crate::table::{Cell, Table};
use crate::{parallel, text};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::io::{self, Write};
use trace_format::{Entity, Overhead, Shed};
use trace_vocabulary::{FactKey, WarningCode};

/// The summary for people lists at most this many files, devices and processes.
const SHOWN: usize = 8;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let mut report = Report::new("summary", "The recording as a whole", |data| Summary::new(data).table());
    report.write_document = Some(|data, format, out| match format {
        Format::Json => writeln!(out, "{}", Summary::new(data).json()),
        _ => Summary::new(data).write_readable(out),
    });
    vec![report.headline(Headline::Summary).accumulating::<EventCounts>().accumulating::<SampleCounts>()]
}

struct DeviceLine<'a> {
    number: u32,
    name: &'a str,
    uuid: &'a str,
    busy: BusyTime,
    attributes: Map<String, Value>,
}

fn device_lines(data: Data<'_>) -> Vec<DeviceLine<'_>> {
    let times =
        parallel::map(data.inputs, |input| busy_times(&input.trace, data.selection, |track| track.device));
    let mut lines = Vec::new();
    for (input, devices) in data.inputs.iter().zip(times) {
        let catalog = input.trace.catalog();
        lines.extend(devices.into_iter().map(|(id, busy)| DeviceLine {
            number: catalog[id].number,
            name: &catalog[catalog[id].name],
            uuid: &catalog[catalog[id].uuid],
            busy,
            attributes: attributes_of(catalog, Entity::Device(id)),
        }));
    }
    lines
}

struct ProcessLine<'a> {
    pid: u32,
    name: &'a str,
    host: &'a str,
    rank: Option<u32>,
    /// Why its API calls are missing, or nothing.
    untraced: &'a str,
    attributes: Map<String, Value>,
}

struct Summary<'a> {
    inputs: &'a [Input],
    duration: u64,
    complete: bool,
    lost: u64,
    open: u64,
    events: BTreeMap<&'a str, u64>,
    processes: Vec<ProcessLine<'a>>,
    devices: Vec<DeviceLine<'a>>,
    python: Option<HotLines<'a>>,
    /// Added up over the recordings that state it.
    overhead: Option<Overhead>,
    warnings: Vec<Warning>,
}

impl<'a> Summary<'a> {
    fn new(data: Data<'a>) -> Self {
        let traces = || data.inputs.iter().map(|input| &input.trace);
        let TotalCounts { events, lost, open } = TotalCounts::of(data.scan);
        let processes = traces().map(|trace| trace.catalog()).flat_map(|catalog| {
            catalog.processes().filter(|(id, _)| data.selection.has_process(catalog, *id)).map(
                |(id, process)| ProcessLine {
                    pid: process.pid,
                    name: &catalog[process.name],
                    host: &catalog[process.host],
                    rank: catalog[process.rank].parse().ok(),
                    untraced: &catalog[process.untraced],
                    attributes: attributes_of(catalog, Entity::Process(id)),
                },
            )
        });

        Self {
            inputs: data.inputs,
            duration: traces()
                .map(|trace| data.selection.window.overlap(trace.span().from, trace.duration()))
                .max()
                .unwrap_or(0),
            complete: !data.inputs.iter().any(|input| {
                input.has_warning(|code| matches!(code, WarningCode::Truncated | WarningCode::Damaged))
            }),
            lost,
            open,
            events,
            processes: processes.collect(),
            devices: device_lines(data),
            python: HotLines::of(data),
            overhead: traces().filter_map(|trace| Overhead::of(trace.catalog())).reduce(Overhead::join),
            warnings: data.inputs.iter().flat_map(Input::warnings).collect(),
        }
    }

    fn share(&self, nanoseconds: u64) -> f64 {
        100.0 * nanoseconds as f64 / self.duration.max(1) as f64
    }

    fn json(&self) -> Value {
        let processes = self.processes.iter().map(|process| {
            let mut object = json!({
                "pid": process.pid, "name": process.name, "host": process.host, "rank": process.rank,
                "traced": process.untraced.is_empty(),
            });
            if !process.untraced.is_empty() {
                object["reason"] = process.untraced.into();
            }
            if !process.attributes.is_empty() {
                object["attributes"] = process.attributes.clone().into();
            }
            object
        });
        let warnings = self
            .warnings
            .iter()
            .map(|Warning { code, message, pid }| json!({"code": code, "message": message, "pid": pid}));
        let files = self.inputs.iter().map(|input| {
            input.trace.catalog().facts().chain([("file", input.name.as_str())]).collect::<Value>()
        });
        let devices = self.devices.iter().map(|device| {
            let BusyTime { compute, copies, communication, .. } = device.busy;
            let busy = compute + copies + communication;
            let mut object = json!({
                "id": device.number, "name": device.name, "uuid": device.uuid,
                "busy_ns": busy, "busy_percent": (self.share(busy) * 1e3).round() / 1e3,
                "compute_ns": compute, "copy_ns": copies, "communication_ns": communication,
            });
            if !device.attributes.is_empty() {
                object["attributes"] = device.attributes.clone().into();
            }
            object
        });
        let mut summary = json!({
            "duration_ns": self.duration,
            "complete": self.complete,
            "lost": self.lost,
            "open": self.open,
            "events": self.events,
            "processes": processes.collect::<Value>(),
            "devices": devices.collect::<Value>(),
            "warnings": warnings.collect::<Value>(),
            "recordings": files.collect::<Value>(),
        });
        if let Some(Overhead { recorder_cpu_ns, competing_cpu_ns, program_cpu_ns, added_ns }) = &self.overhead
        {
            summary["overhead"] = json!({
                "recorder_cpu_ns": recorder_cpu_ns, "competing_cpu_ns": competing_cpu_ns, "program_cpu_ns": program_cpu_ns,
                "added_ns": added_ns,
            });
        }
        if let Some(python) = &self.python {
            summary["python"] = python.json();
        }
        let earliest =
            |what: Shed| self.inputs.iter().filter_map(|input| what.time_in(input.trace.catalog())).min();
        let shed: BTreeMap<_, _> =
            Shed::ALL.into_iter().filter_map(|what| Some((what.key(), earliest(what)?.0))).collect();
        // A recorder that was killed has not stored its cost, but may have shed something.
        if self.overhead.is_some() || !shed.is_empty() {
            summary["overhead"]["shed_at_ns"] = json!(shed);
        }
        summary
    }

    /// The JSON, with a row for each of its values, keyed by the path to it.
    fn table(&self) -> Table<'a> {
        fn flatten(path: String, value: Value, rows: &mut Vec<Vec<Cell>>) {
            let inner = |key: &dyn std::fmt::Display| {
                if path.is_empty() { key.to_string() } else { format!("{path}.{key}") }
            };
            let cell = match value {
                Value::Object(fields) => {
                    for (key, value) in fields {
                        flatten(inner(&key), value, rows);
                    }
                    return;
                }
                Value::Array(items) => {
                    for (key, value) in (0..).zip(items) {
                        flatten(inner(&key), value, rows);
                    }
                    return;
                }
                Value::Null => Cell::Empty,
                Value::String(text) => Cell::Text(text.into()),
                other => Cell::Text(other.to_string().into()),
            };
            rows.push(vec![Cell::Text(path.into()), cell]);
        }
        let mut rows = Vec::new();
        flatten(String::new(), self.json(), &mut rows);
        Table::new(&[&["Key", "Value"]], rows)
    }

    fn write_readable(&self, out: &mut dyn Write) -> io::Result<()> {
        for input in self.inputs.iter().take(SHOWN) {
            let command = input.trace.catalog().fact(FactKey::Command.name()).unwrap_or_default();
            writeln!(out, "{}: {}", text::inert(&input.name), text::clip(&text::inert(command), 200))?;
        }
        if self.inputs.len() > SHOWN {
            writeln!(out, "and {} more files", self.inputs.len() - SHOWN)?;
        }
        let mut line = |key: &str, value: &str| writeln!(out, "  {key:<10} {}", text::inert(value));
        line(
            "duration",
            &(text::duration(self.duration as f64) + if self.complete { "" } else { " (incomplete)" }),
        )?;
        line("events", &text::event_counts(self.events.iter().map(|(&source, &count)| (source, count))))?;
        line("lost", &text::count(self.lost))?;
        if self.open > 0 {
            line(
                "open",
                &format!("{} had not ended when their process or the recording did", text::count(self.open)),
            )?;
        }
        for (heading, cost) in self.overhead.iter().flat_map(text::overhead) {
            line(heading, &cost)?;
        }
        for device in self.devices.iter().take(SHOWN) {
            let [compute, copies, communication] =
                [device.busy.compute, device.busy.copies, device.busy.communication]
                    .map(|time| self.share(time));
            let (name, busy) = (device.name, compute + copies + communication);
            let split =
                format!("{compute:.1}% compute, {copies:.1}% copies, {communication:.1}% communication");
            line(&format!("GPU {}", device.number), &format!("{name}: {busy:.1}% busy ({split})"))?;
        }
        if self.devices.len() > SHOWN {
            line("", &format!("and {} more GPUs", self.devices.len() - SHOWN))?;
        }
        if let [input] = self.inputs
            && let Some(accuracy) = input.trace.catalog().fact(FactKey::Clocks.name())
        {
            line("clocks", accuracy)?;
        }
        let shown =
            self.processes.iter().take(SHOWN).map(
                |ProcessLine { pid, name, untraced, .. }| match *untraced {
                    "" => format!("{name} ({pid})"),
                    reason => format!("{name} ({pid}, not traced: {reason})"),
                },
            );
        let more = self.processes.len().checked_sub(SHOWN + 1).map(|more| format!("and {} more", more + 1));
        line("processes", &shown.chain(more).collect::<Vec<_>>().join(", "))?;
        for (place, text) in self.python.iter().flat_map(HotLines::readable).enumerate() {
            line(if place == 0 { "python" } else { "" }, &text)?;
        }
        self.warnings
            .iter()
            .try_for_each(|warning| writeln!(out, "\n{}", text::warning(&warning.code, &warning.message)))
    }
}
