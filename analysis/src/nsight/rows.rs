//! Reads the tables of a database that may lack any of them, or any of their columns.

use super::schema::Table;
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::path::Path;

pub struct Database(Connection);

/// A row, by column name. Whatever is missing or of the wrong type reads as null.
pub struct Row<'a> {
    row: &'a rusqlite::Row<'a>,
    indexes: &'a FxHashMap<String, usize>,
}

impl Row<'_> {
    fn get(&self, column: &str) -> ValueRef<'_> {
        self.indexes.get(column).map_or(ValueRef::Null, |&index| self.row.get_ref_unwrap(index))
    }

    pub fn number(&self, column: &str) -> Option<i64> {
        self.get(column).as_i64().ok()
    }

    pub fn float(&self, column: &str) -> Option<f64> {
        self.get(column).as_f64().ok()
    }

    pub fn text(&self, column: &str) -> Option<Cow<'_, str>> {
        self.get(column).as_bytes().ok().map(String::from_utf8_lossy)
    }
}

/// Opens a database for reading, with the `options` of SQLite's URIs, and reads its schema.
fn connect(path: &Path, options: &str, setup: &str) -> rusqlite::Result<Connection> {
    let escaped: String =
        path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(format!("file:{escaped}?{options}"), flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch(setup)?;
    connection.query_row("SELECT count(*) FROM sqlite_master", [], |_| Ok(()))?;
    Ok(connection)
}

impl Database {
    /// Needs no right to write. SQLite would make files beside a database in WAL mode, even just to read it.
    pub fn open(path: &Path) -> rusqlite::Result<Self> {
        // A log lies beside the file itself, and not beside a link to it.
        let path = &path.canonicalize().unwrap_or(path.into());
        let has_log = ["-wal", "-journal"].iter().any(|ending| {
            let mut log = path.as_os_str().to_owned();
            log.push(ending);
            std::fs::metadata(log).is_ok_and(|log| log.len() > 0)
        });
        let connection = if has_log {
            // The log may hold rows. Where its index cannot be a file, the second settings keep that in memory.
            connect(path, "", "").or_else(|error| match error.sqlite_error_code() {
                Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => {
                    connect(path, "vfs=unix-none", "PRAGMA locking_mode = EXCLUSIVE")
                }
                _ => Err(error),
            })?
        } else {
            connect(path, "immutable=1", "")?
        };
        // Sorting spills to a file, so that memory does not grow with the database.
        connection.execute_batch("PRAGMA temp_store = FILE; PRAGMA trusted_schema = OFF")?;
        Ok(Self(connection))
    }

    /// Empty when there is no such table. A view does not count, since it could run for ever.
    fn columns(&self, table: Table) -> rusqlite::Result<Vec<String>> {
        let query = "SELECT c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name = ?";
        self.0.prepare(query)?.query_map([table.name], |row| row.get(0))?.collect()
    }

    /// The name and the number of rows of each table of events that is not among `known`.
    pub fn other_events(&self, known: &[&str]) -> rusqlite::Result<Vec<(String, i64)>> {
        let query = "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c \
             WHERE t.type = 'table' AND t.rootpage > 0 AND c.name IN ('start', 'timestamp') GROUP BY 1";
        let names: Vec<String> =
            self.0.prepare(query)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let count = |name: String| {
            let query = format!("SELECT count(*) FROM \"{}\"", name.replace('"', "\"\""));
            Ok((name, self.0.query_row(&query, [], |row| row.get(0))?))
        };
        names.into_iter().filter(|name| !known.contains(&&**name)).map(count).collect()
    }

    pub fn has(&self, table: Table, needed: &[&str]) -> rusqlite::Result<bool> {
        let columns = self.columns(table)?;
        Ok(!columns.is_empty() && needed.iter().all(|name| columns.iter().any(|column| column == name)))
    }

    pub fn execute(&self, sql: &str) -> rusqlite::Result<()> {
        self.0.execute_batch(sql)
    }

    pub fn query(
        &self,
        sql: &str,
        mut visit: impl FnMut(&Row) -> rusqlite::Result<()>,
    ) -> rusqlite::Result<()> {
        let mut statement = self.0.prepare(sql)?;
        let indexes = statement.column_names().map(String::from).zip(0..).collect();
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            visit(&Row { row, indexes: &indexes })?;
        }
        Ok(())
    }

    /// Visits a table's rows, in any order, if it exists.
    pub fn each(&self, table: Table, mut visit: impl FnMut(&Row)) -> rusqlite::Result<()> {
        if !self.has(table, &[])? {
            return Ok(());
        }
        self.query(&format!("SELECT * FROM {}", table.name), |row| {
            visit(row);
            Ok(())
        })
    }
}
