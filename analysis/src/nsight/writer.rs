//! Inserts rows into a database. As in Nsight's, a table is made only when it gets its first row.

use super::schema::{self, Table, global_id};
use crate::args::{links_of, values_of};
use crate::pids::Pids;
use rusqlite::types::Value as Field;
use rusqlite::{Connection, Statement};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use trace_format::{Catalog, Event, ProcessId, Segment, ThreadId};

/// A row's first columns. The rest are null.
macro_rules! row {
    ($($field:expr),* $(,)?) => { vec![$(rusqlite::types::Value::from($field)),*] };
}
pub(super) use row;

pub struct DatabaseWriter<'a> {
    connection: &'a Connection,
    pub catalog: &'a Catalog,
    pub pids: Pids,
    inserts: FxHashMap<&'static str, Statement<'a>>,
    strings: FxHashMap<String, i64>,
}

impl<'a> DatabaseWriter<'a> {
    pub fn new(connection: &'a Connection, catalog: &'a Catalog) -> Self {
        Self {
            connection,
            catalog,
            pids: Pids::new(catalog),
            inserts: FxHashMap::default(),
            strings: FxHashMap::default(),
        }
    }

    pub fn insert(&mut self, table: Table, mut row: Vec<Field>) -> rusqlite::Result<()> {
        let insert = match self.inserts.entry(table.name) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => {
                let typed = |column: &str| {
                    if column.contains(' ') { column.into() } else { format!("{column} INTEGER") }
                };
                let columns: Vec<String> = table.columns.split(", ").map(typed).collect();
                self.connection
                    .execute(&format!("CREATE TABLE {} ({})", table.name, columns.join(", ")), [])?;
                let places = vec!["?"; columns.len()].join(",");
                slot.insert(
                    self.connection.prepare(&format!("INSERT INTO {} VALUES ({places})", table.name))?,
                )
            }
        };
        row.resize(insert.parameter_count(), Field::Null);
        insert.execute(rusqlite::params_from_iter(row)).map(drop)
    }

    pub fn string(&mut self, text: &str) -> rusqlite::Result<i64> {
        if let Some(&known) = self.strings.get(text) {
            return Ok(known);
        }
        let id = self.strings.len() as i64;
        self.strings.insert(text.into(), id);
        self.insert(schema::STRINGS, row![id, text.to_owned()]).map(|()| id)
    }

    pub fn global_id(&self, process: ProcessId, thread: ThreadId) -> i64 {
        global_id(self.pids.of(process), self.catalog[thread].tid)
    }

    /// An event's named values and links as JSON, for one of our own tables. `None` when it has none.
    pub fn args_json(&self, segment: &Segment, event: &Event) -> Option<String> {
        let catalog = self.catalog;
        let mut object = values_of(catalog, catalog[event.label].args.iter().chain(segment.args(event)));
        let links = links_of(catalog, segment, event);
        if !links.is_empty()
            && let Some(own) = object.insert("links".into(), links.into())
        {
            object.insert("payload.links".into(), own);
        }
        (!object.is_empty()).then(|| serde_json::Value::from(object).to_string())
    }
}
