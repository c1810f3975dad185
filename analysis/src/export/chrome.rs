//! Chrome's JSON trace format. Its times are microseconds, and a lane that is no thread poses as one.

use super::lanes::{Lane, Lanes, Slice, deal};
use crate::Selection;
use serde_json::json;
use std::io::{self, Write};
use trace_format::{Catalog, Kind, Nanos, Trace};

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
    /// Leaves the object open.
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

impl Lanes for Chrome<'_> {
    fn process(&mut self, pid: u32, name: &str) -> io::Result<()> {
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
            if length > 0 || slice.flow.is_some() { 'X' } else { 'i' },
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
        write!(self.out, r#","args":{}}}"#, serde_json::Value::Object(slice.args(self.catalog)))
    }

    fn end(&mut self, _: &Lane, _: Nanos) -> io::Result<()> {
        Ok(())
    }

    fn reading(&mut self, lane: &Lane, at: Nanos, value: u64) -> io::Result<()> {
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
    deal(trace, selection, progress, &mut Chrome { catalog: trace.catalog(), out, separator: "" })?;
    writeln!(out, "\n]}}")?;
    out.flush()
}
