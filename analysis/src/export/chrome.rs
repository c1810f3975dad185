//! Chrome's JSON trace format. Its times are microseconds, and every lane has to be written as a thread.

use super::lanes::{Lane, LaneWriter, Slice, assign_lanes};
use crate::args::Reading;
use crate::selection::Selection;
use serde_json::json;
use std::io::{self, Write};
use trace_format::{Catalog, Kind, LinkEnd, Nanos, Trace};

/// Above any tid that Linux gives.
const FIRST_MADE_UP_TID: u64 = 1 << 22;

struct Chrome<'a> {
    catalog: &'a Catalog,
    out: &'a mut dyn Write,
    separator: &'static str,
}

struct Micros(u64);

impl std::fmt::Display for Micros {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

impl Chrome<'_> {
    /// Begins an event's object, and leaves it open for more fields.
    fn start(&mut self, phase: char, pid: u32, tid: u64, name: &str) -> io::Result<()> {
        write!(
            self.out,
            r#"{}{{"ph":"{phase}","pid":{pid},"tid":{tid},"name":"#,
            std::mem::replace(&mut self.separator, ",\n")
        )?;
        Ok(serde_json::to_writer(&mut *self.out, name)?)
    }
}

fn tid_of(lane: &Lane) -> u64 {
    lane.tid.map_or(FIRST_MADE_UP_TID + lane.number, u64::from)
}

impl LaneWriter for Chrome<'_> {
    fn process(&mut self, pid: u32, name: &str, labels: Vec<String>) -> io::Result<()> {
        if !labels.is_empty() {
            self.start('M', pid, pid.into(), "process_labels")?;
            write!(self.out, r#","args":{}}}"#, json!({"labels": labels.join(",")}))?;
        }
        self.start('M', pid, pid.into(), "process_name")?;
        write!(self.out, r#","args":{}}}"#, json!({"name": name}))
    }

    fn lane(&mut self, lane: &Lane) -> io::Result<()> {
        if lane.is_counter {
            return Ok(());
        }
        self.start('M', lane.pid, tid_of(lane), "thread_name")?;
        write!(self.out, r#","args":{}}}"#, json!({"name": lane.name}))
    }

    fn begin(&mut self, lane: &Lane, slice: &Slice) -> io::Result<()> {
        let length = slice.event.duration();
        self.start(
            if length > 0 || slice.flow.is_some() || slice.link_flows(self.catalog).next().is_some() {
                'X'
            } else {
                'i'
            },
            lane.pid,
            tid_of(lane),
            &slice.name(self.catalog),
        )?;
        write!(
            self.out,
            r#","cat":{},"ts":{},"dur":{}"#,
            json!(slice.source(self.catalog)),
            Micros(slice.event.start.0),
            Micros(length)
        )?;
        if let Some(flow) = slice.flow {
            let way = if self.catalog[slice.segment.track].kind == Kind::CALL { "out" } else { "in" };
            write!(self.out, r#","bind_id":"{flow:#x}","flow_{way}":true"#)?;
        }
        write!(self.out, r#","args":{}}}"#, serde_json::Value::Object(slice.args(self.catalog)))?;
        // A slice can have only one `bind_id`, so each link is a flow event of its own, which binds to the slice around it.
        for (link, flow) in slice.link_flows(self.catalog) {
            self.start(
                if link.end == LinkEnd::Out { 's' } else { 'f' },
                lane.pid,
                tid_of(lane),
                &self.catalog[link.kind],
            )?;
            let at = Micros(slice.event.start.0);
            write!(self.out, r#","cat":"link","ts":{at},"id":"{flow:#x}","bp":"e"}}"#)?;
        }
        Ok(())
    }

    fn end(&mut self, _: &Lane, _: Nanos) -> io::Result<()> {
        Ok(())
    }

    fn reading(&mut self, lane: &Lane, at: Nanos, value: Reading) -> io::Result<()> {
        let value = match value {
            Reading::Integer(value) => json!(value),
            Reading::Float(value) if value.is_finite() => json!(value),
            // JSON has no number for it.
            Reading::Float(_) => return Ok(()),
        };
        self.start('C', lane.pid, lane.pid.into(), &lane.name)?;
        write!(self.out, r#","ts":{},"args":{{"value":{value}}}}}"#, Micros(at.0))
    }
}

/// `progress` hears how far into the recording it has got.
pub fn write_chrome(
    trace: &Trace,
    selection: &Selection,
    progress: &dyn Fn(Nanos),
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    assign_lanes(trace, selection, progress, &mut Chrome { catalog: trace.catalog(), out, separator: "" })?;
    writeln!(out, "\n]}}")?;
    out.flush()
}
