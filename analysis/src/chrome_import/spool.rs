//! The temporary database in which events wait to be sorted. SQLite keeps a few megabytes of it in memory.
//!
//! Times are the file's, in nanoseconds. A process or a thread is its place in `Threads`.

use super::category::Category;
use rusqlite::{Connection, OptionalExtension, Params, Result, params};

const SCHEMA: &str = "
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA temp_store = FILE;
    BEGIN;
    CREATE TABLE events (category INTEGER, thread INTEGER, start INTEGER, end INTEGER, name TEXT, cat TEXT, args TEXT,
                         end_args TEXT);
    -- The beginnings and ends of ranges that come as two events. An end has no `event`.
    CREATE TABLE edges (stack TEXT, at INTEGER, event INTEGER, args TEXT);
    CREATE TABLE calls (correlation INTEGER, start INTEGER, end INTEGER, thread INTEGER, name TEXT, bytes INTEGER,
                        PRIMARY KEY (correlation, start)) WITHOUT ROWID;
    CREATE TABLE backward (thread INTEGER, start INTEGER, forward_thread INTEGER,
                           PRIMARY KEY (thread, start)) WITHOUT ROWID;
    CREATE TABLE flows (process INTEGER, id TEXT, is_start INTEGER, thread INTEGER, at INTEGER,
                        PRIMARY KEY (process, id, is_start)) WITHOUT ROWID;";

pub struct Spooled<'a> {
    pub category: Category,
    pub thread: u32,
    pub start: i64,
    /// `None` for a range that has not ended.
    pub end: Option<i64>,
    pub name: &'a str,
    pub cat: &'a str,
    /// JSON, or empty.
    pub args: &'a str,
    /// The same, from the event that ended it.
    pub end_args: &'a str,
}

/// A call that may have launched GPU work.
pub struct Call {
    pub thread: u32,
    pub start: i64,
    pub end: i64,
    pub name: String,
    pub bytes: Option<i64>,
}

pub struct Spool(Connection);

impl Spool {
    pub fn new() -> Result<Self> {
        // With no name, SQLite makes a temporary file and unlinks it at once.
        let database = Connection::open("")?;
        database.execute_batch(SCHEMA)?;
        Ok(Self(database))
    }

    fn run(&self, statement: &str, values: impl Params) -> Result<()> {
        self.0.prepare_cached(statement)?.execute(values).map(drop)
    }

    pub fn add(&self, event: &Spooled) -> Result<()> {
        let Spooled { category, thread, start, end, name, cat, args, end_args } = *event;
        self.run(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![category as u8, thread, start, end, name, cat, args, end_args],
        )
    }

    /// Adds a range that a later event will end. Ranges with the same `stack` end in the reverse of their order.
    pub fn add_beginning(&self, stack: &str, event: &Spooled) -> Result<()> {
        self.add(event)?;
        self.run(
            "INSERT INTO edges VALUES (?, ?, ?, '')",
            params![stack, event.start, self.0.last_insert_rowid()],
        )
    }

    pub fn add_end(&self, stack: &str, at: i64, args: &str) -> Result<()> {
        self.run("INSERT INTO edges VALUES (?, ?, NULL, ?)", params![stack, at, args])
    }

    pub fn add_call(&self, correlation: i64, call: &Call) -> Result<()> {
        self.run(
            "INSERT OR IGNORE INTO calls VALUES (?, ?, ?, ?, ?, ?)",
            params![correlation, call.start, call.end, call.thread, call.name, call.bytes],
        )
    }

    pub fn add_backward_operator(&self, thread: u32, start: i64, forward_thread: i64) -> Result<()> {
        self.run("INSERT OR IGNORE INTO backward VALUES (?, ?, ?)", params![thread, start, forward_thread])
    }

    /// One end of an arrow from a forward operator to a backward one.
    pub fn add_flow(&self, (process, thread): (u32, u32), id: &str, is_start: bool, at: i64) -> Result<()> {
        self.run(
            "INSERT OR IGNORE INTO flows VALUES (?, ?, ?, ?, ?)",
            params![process, id, is_start, thread, at],
        )
    }

    /// Gives each range its end. Returns how many ends had no beginning.
    pub fn pair_edges(&self) -> Result<u64> {
        let mut query =
            self.0.prepare("SELECT stack, at, event, args FROM edges ORDER BY stack, at, rowid")?;
        let mut rows = query.query([])?;
        let (mut stack, mut open, mut unpaired) = (String::new(), Vec::<i64>::new(), 0);
        while let Some(row) = rows.next()? {
            if row.get_ref(0)?.as_str()? != stack {
                stack = row.get(0)?;
                open.clear();
            }
            if let Some(event) = row.get(2)? {
                open.push(event);
            } else if let Some(event) = open.pop() {
                let values = params![row.get::<_, i64>(1)?, row.get::<_, String>(3)?, event];
                self.run("UPDATE events SET end = ?, end_args = ? WHERE rowid = ?", values)?;
            } else {
                unpaired += 1;
            }
        }
        Ok(unpaired)
    }

    /// Each thread that an arrow starts on, with the `Fwd thread id` of the operator that the arrow ends at.
    pub fn forward_threads(&self) -> Result<Vec<(u32, i64)>> {
        let query = "
            SELECT cause.thread, min(backward.forward_thread) FROM flows cause
            CROSS JOIN flows effect ON (effect.process, effect.id, effect.is_start) = (cause.process, cause.id, 0)
            CROSS JOIN backward ON (backward.thread, backward.start) = (effect.thread, effect.at)
            WHERE cause.is_start GROUP BY cause.thread";
        self.0.prepare(query)?.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
    }

    /// The call with this id that began last before `at`. Failing that the first, since a GPU's clock may be behind.
    pub fn call(&self, correlation: i64, at: i64) -> Result<Option<Call>> {
        let find = |query| {
            let call = |row: &rusqlite::Row| {
                let (thread, start, end, name, bytes) = row.try_into()?;
                Ok(Call { thread, start, end, name, bytes })
            };
            self.0.prepare_cached(query)?.query_row([correlation, at], call).optional()
        };
        match find(
            "SELECT thread, start, end, name, bytes FROM calls WHERE correlation = ? AND start <= ? ORDER BY start DESC",
        )? {
            None => find(
                "SELECT thread, start, end, name, bytes FROM calls WHERE correlation = ? AND start > ? ORDER BY start",
            ),
            found => Ok(found),
        }
    }

    /// In order of their start, the outer first.
    pub fn each_event(&self, mut take: impl FnMut(&Spooled) -> Result<()>) -> Result<()> {
        let mut query =
            self.0.prepare("SELECT * FROM events ORDER BY start, end DESC NULLS FIRST, category, rowid")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let text = |column: usize| -> Result<&str> { Ok(row.get_ref(column)?.as_str()?) };
            take(&Spooled {
                category: Category::ALL[usize::from(row.get::<_, u8>(0)?)],
                thread: row.get(1)?,
                start: row.get(2)?,
                end: row.get(3)?,
                name: text(4)?,
                cat: text(5)?,
                args: text(6)?,
                end_args: text(7)?,
            })?;
        }
        Ok(())
    }
}
