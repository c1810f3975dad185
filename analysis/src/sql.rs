//! `trace query`: one SQL statement over the tables of the Parquet export.
//!
//! The tables and columns that the statement mentions are copied into a temporary SQLite database. That stays in memory
//! while it is small, and then spills to a file that has no name.

use crate::export::tables::{RowSink, fill, schemas};
use crate::input::Input;
use crate::render::{self, Format, refusal};
use crate::selection::Selection;
use crate::table::{Cell, Table};
use parquet::data_type::ByteArray;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement};
use serde_json::Value;
use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;
use trace_format::Nanos;

/// Each table's name, with its columns' names.
pub fn sql_tables() -> Vec<(&'static str, Vec<String>)> {
    let names = |columns: String| {
        columns.split(", ").filter_map(|column| Some(column.split_once(' ')?.0.into())).collect()
    };
    schemas().map(|(table, columns)| (table, names(columns))).collect()
}

fn create_tables(database: &Connection) -> rusqlite::Result<()> {
    database.execute_batch("PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536; BEGIN")?;
    for (table, columns) in schemas() {
        // SQLite goes by parts of a type's name, and knows `text`, `int` and `double`.
        let columns = columns.replace('?', "").replace(" long", " int").replace(" bool", " int");
        database.execute_batch(&format!("CREATE TABLE \"{table}\" ({columns})"))?;
    }
    Ok(())
}

/// The names that a statement may use. It may use fewer, since strings and comments count too.
struct Mentions {
    words: Vec<String>,
    has_all_columns: bool,
}

impl Mentions {
    fn of(sql: &str) -> Self {
        let sql = sql.to_lowercase();
        let words: Vec<String> =
            sql.split(|letter: char| !letter.is_alphanumeric() && letter != '_').map(Into::into).collect();
        Self {
            has_all_columns: sql.replace("(*)", "").contains('*')
                || words.iter().any(|word| word == "natural"),
            words,
        }
    }

    fn has(&self, name: &str) -> bool {
        self.words.iter().any(|word| word == name)
    }
}

/// Puts rows into one table. Each is inserted when the next begins.
struct Inserter<'a> {
    insert: Statement<'a>,
    /// By column. The others stay null.
    is_wanted: Vec<bool>,
    /// The column that the next value is for.
    next: usize,
    result: rusqlite::Result<()>,
}

impl<'a> Inserter<'a> {
    fn new(
        database: &'a Connection,
        table: &str,
        columns: &[String],
        mentions: &Mentions,
    ) -> rusqlite::Result<Self> {
        let insert = database
            .prepare(&format!("INSERT INTO \"{table}\" VALUES ({})", vec!["?"; columns.len()].join(",")))?;
        let is_wanted =
            columns.iter().map(|column| mentions.has_all_columns || mentions.has(column)).collect();
        Ok(Self { insert, is_wanted, next: 0, result: Ok(()) })
    }

    fn put(&mut self, value: Option<ValueRef>) -> &mut Self {
        self.next += 1;
        if self.is_wanted[self.next - 1] && self.result.is_ok() {
            self.result = self.insert.raw_bind_parameter(self.next, value.unwrap_or(ValueRef::Null));
        }
        self
    }
}

impl RowSink for Inserter<'_> {
    fn row(&mut self) -> io::Result<&mut Self> {
        if std::mem::take(&mut self.next) > 0 {
            let inserted =
                std::mem::replace(&mut self.result, Ok(())).and_then(|()| self.insert.raw_execute());
            inserted.map_err(|error| refusal(format!("cannot copy the events to a temporary database: {error}\nmake room in TMPDIR, or choose fewer events with --from and --to")))?;
        }
        Ok(self)
    }

    fn text(&mut self, value: impl Into<Option<ByteArray>>) -> &mut Self {
        self.put(value.into().as_ref().map(|text| ValueRef::Text(text.data())))
    }

    fn int(&mut self, value: impl Into<Option<u32>>) -> &mut Self {
        self.put(value.into().map(|number| ValueRef::Integer((number as i32).into())))
    }

    fn long(&mut self, value: impl Into<Option<u64>>) -> &mut Self {
        self.put(value.into().map(|number| ValueRef::Integer(number as i64)))
    }

    fn double(&mut self, value: impl Into<Option<f64>>) -> &mut Self {
        self.put(value.into().map(ValueRef::Real))
    }

    fn bool(&mut self, value: impl Into<Option<bool>>) -> &mut Self {
        self.put(value.into().map(|flag| ValueRef::Integer(flag.into())))
    }
}

/// Says what is wrong with a statement, and which names it could have used.
fn explain(error: rusqlite::Error, mentions: &Mentions) -> io::Error {
    let message = match error {
        rusqlite::Error::MultipleStatement => {
            return refusal("give one statement; use WITH for a query of several steps".into());
        }
        error if error.sqlite_error_code() == Some(rusqlite::ErrorCode::OperationInterrupted) => {
            return refusal("the query took too long; select less time, or run it with `trace query`".into());
        }
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        other => other.to_string(),
    };
    let tables = sql_tables();
    let hints: Vec<_> = if message.starts_with("no such column") {
        let used = tables.iter().filter(|(table, _)| mentions.has(table));
        used.map(|(table, columns)| format!("the columns of {table} are: {}", columns.join(", "))).collect()
    } else if message.starts_with("no such table") {
        vec![format!(
            "the tables are: {}",
            tables.iter().map(|&(table, _)| table).collect::<Vec<_>>().join(", ")
        )]
    } else {
        vec!["the dialect is SQLite's; `trace query --help` lists the tables".into()]
    };
    refusal(format!("the query failed: {message}\n{}", hints.join("\n")))
}

fn cell<'a>(value: ValueRef) -> Cell<'a> {
    Cell::Exact(match value {
        ValueRef::Null => return Cell::Empty,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Value::from(String::from_utf8_lossy(bytes)),
    })
}

/// JSON would keep only one of two columns with the same name, so the second gets a number.
fn distinct_names(statement: &Statement) -> Vec<String> {
    let mut names = Vec::<String>::new();
    for name in statement.column_names() {
        let mut choices = std::iter::once(name.into()).chain((2..).map(|number| format!("{name}_{number}")));
        names.extend(choices.find(|choice| !names.contains(choice)));
    }
    names
}

/// Runs `sql` on all the inputs together. `progress` hears of the input that is being copied, and how far into it that has got.
pub fn write_query(
    inputs: &[Input],
    selection: &Selection,
    (sql, format): (&str, Format),
    progress: &dyn Fn(usize, Nanos),
    out: &mut dyn Write,
) -> io::Result<()> {
    run_query(inputs, selection, (sql, None), progress, |table| {
        render::write(table, format, usize::MAX, out)?;
        out.flush()
    })
}

/// Interrupts the database's statement after `limit`, unless the result has been dropped by then.
fn interrupt_after(limit: Duration, database: &Connection) -> mpsc::Sender<()> {
    let (handle, (keep, kept)) = (database.get_interrupt_handle(), mpsc::channel());
    std::thread::spawn(move || {
        if kept.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
            handle.interrupt();
        }
    });
    keep
}

/// The same, but `read` gets the rows, and the statement may have a limit on its time.
pub fn run_query<T>(
    inputs: &[Input],
    selection: &Selection,
    (sql, limit): (&str, Option<Duration>),
    progress: &dyn Fn(usize, Nanos),
    read: impl FnOnce(Table) -> io::Result<T>,
) -> io::Result<T> {
    let mentions = Mentions::of(sql);
    let failed = |error| explain(error, &mentions);
    let database = Connection::open("").map_err(failed)?;
    create_tables(&database).map_err(failed)?;
    let mut statement = database.prepare(sql).map_err(failed)?;
    if statement.column_count() == 0 || !statement.readonly() {
        return Err(refusal(
            "give a statement that only reads, such as: SELECT name, count(*) FROM range GROUP BY name"
                .into(),
        ));
    }
    let tables = sql_tables().into_iter();
    let sinks = tables.map(|(table, columns)| {
        mentions.has(table).then(|| Inserter::new(&database, table, &columns, &mentions)).transpose()
    });
    let mut sinks = sinks.collect::<Result<Vec<_>, _>>().map_err(failed)?;
    for (number, input) in inputs.iter().enumerate() {
        fill(&input.trace, selection, &|at| progress(number, at), &mut sinks)?;
        input.trace.release_pages();
    }
    sinks.iter_mut().flatten().try_for_each(|sink| sink.row().map(drop))?;
    progress(inputs.len(), Nanos(0));
    let _timer = limit.map(|limit| interrupt_after(limit, &database));
    let (columns, mut failure) = (distinct_names(&statement), None);
    let count = columns.len();
    let rows = statement
        .query_map([], |row| (0..count).map(|column| row.get_ref(column).map(cell)).collect())
        .map_err(failed)?;
    let mut rows = rows.peekable();
    if let Some(Err(error)) = rows.next_if(Result::is_err) {
        return Err(failed(error));
    }
    let rows = Box::new(rows.map_while(|row| row.map_err(|error| failure = Some(error)).ok()));
    let result = read(Table { columns, rows, note: None })?;
    failure.map(failed).map_or(Ok(result), Err)
}
