//! A report's rows, before they have a format.

use crate::distribution::Statistics;
use std::borrow::Cow;
use trace_format::{Catalog, ThreadId};

#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    Empty,
    Text(Cow<'a, str>),
    /// The name of a function or kernel, which a table may shorten.
    Function(Cow<'a, str>),
    /// A function in a call tree, with its depth.
    Branch(usize, Cow<'a, str>),
    /// A file, of which a table may show only the end.
    Path(&'a str),
    Flag(bool),
    Id(u64),
    Count(u64),
    Nanos(u64),
    /// A mean, a median or a deviation.
    FineNanos(f64),
    /// A time that has a sign.
    Delta(f64),
    /// A time, in nanoseconds since the start of the recording.
    Moment(u64),
    /// In bytes, which are written as MB.
    Megabytes(f64),
    Percent(f64),
    Rate(f64),
    /// A counter's reading, and the name of its unit.
    Quantity(f64, &'a str),
    /// The time so far of something that had not ended.
    AtLeast(u64),
    /// A value from a user's own query, which is never rounded or shortened.
    Exact(serde_json::Value),
}

impl Cell<'_> {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Text(name) | Self::Function(name) | Self::Branch(_, name) => Some(name),
            Self::Path(path) => Some(path),
            Self::Exact(value) => value.as_str(),
            _ => None,
        }
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Id(number)
            | Self::Count(number)
            | Self::Nanos(number)
            | Self::Moment(number)
            | Self::AtLeast(number) => Some(number as f64),
            Self::FineNanos(number)
            | Self::Delta(number)
            | Self::Megabytes(number)
            | Self::Percent(number)
            | Self::Rate(number)
            | Self::Quantity(number, _) => Some(number),
            Self::Flag(flag) => Some(f64::from(u8::from(flag))),
            _ => None,
        }
    }
}

pub type Row<'a> = Vec<Cell<'a>>;

pub struct Table<'a> {
    pub columns: Vec<String>,
    /// Made as they are written, since there may be one for each event.
    pub rows: Box<dyn Iterator<Item = Row<'a>> + 'a>,
    /// A remark on what the rows leave out.
    pub note: Option<String>,
}

impl<'a> Table<'a> {
    pub fn new(columns: &[&[&str]], rows: impl IntoIterator<Item = Row<'a>> + 'a) -> Self {
        Self {
            columns: columns.concat().into_iter().map(String::from).collect(),
            rows: Box::new(rows.into_iter()),
            note: None,
        }
    }
}

pub const SPREAD_COLUMNS: [&str; 5] = ["Avg (ns)", "Med (ns)", "Min (ns)", "Max (ns)", "StdDev (ns)"];

/// The cells under [`SPREAD_COLUMNS`].
pub fn spread(statistics: &Statistics) -> [Cell<'static>; 5] {
    let &Statistics { mean, median, min, max, deviation, .. } = statistics;
    [
        Cell::FineNanos(mean),
        Cell::FineNanos(median),
        Cell::Nanos(min),
        Cell::Nanos(max),
        Cell::FineNanos(deviation),
    ]
}

pub fn percent(part: u64, whole: f64) -> Cell<'static> {
    Cell::Percent(if whole > 0.0 { 100.0 * part as f64 / whole } else { 0.0 })
}

/// A thread's pid, tid and name.
pub fn thread_cells(catalog: &Catalog, thread: ThreadId) -> Row<'_> {
    let thread = &catalog[thread];
    vec![
        Cell::Id(catalog[thread.process].pid.into()),
        Cell::Id(thread.tid.into()),
        Cell::Text(catalog[thread.name].into()),
    ]
}
