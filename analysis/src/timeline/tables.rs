//! Tables for the page: reports, the comparison of two runs, and the rows of a query.

use super::matches::{HITCHES, MODULE_WORD};
use crate::diff::comparison::{Diff, Gate, Side};
use crate::input::Input;
use crate::render;
use crate::reports::steering::Steering;
use crate::reports::write::{Query, each_table};
use crate::selection::Selection;
use crate::sql::run_query;
use crate::table::{Cell, Row, Table};
use serde_json::{Value, json};
use std::time::Duration;
use trace_format::Kind;

/// The name by which the page asks for the comparison, as if it were a report.
pub const CHANGES: &str = "changes";
/// The viewer offers these as well as the default reports.
const MORE_REPORTS: [&str; 2] = ["range_sum", "process_sum"];
const QUERY_LIMIT: Duration = Duration::from_secs(60);

/// A row leads to what is in the first of these columns that it has, with the word in front.
const SUBJECT_COLUMNS: [(&str, &str); 16] = [
    ("Range", ""),
    ("Operation", ""),
    ("Function", ""),
    ("Kernel Name", ""),
    ("Counter", ""),
    ("Region", ""),
    ("Call", ""),
    ("TID", "tid "),
    ("PID", "pid "),
    ("Rank", "rank "),
    ("Name", ""),
    ("Module", ""),
    ("CPU", "CPU "),
    ("name", ""),
    ("tid", "tid "),
    ("pid", "pid "),
];

/// Which of a table's rows are wanted.
#[derive(Clone, Copy)]
pub struct Page {
    pub skip: usize,
    pub rows: usize,
    /// Whether to give each cell's number too, for a page that must sort without a server.
    pub with_values: bool,
}

impl Page {
    pub const fn first(rows: usize) -> Self {
        Self { skip: 0, rows, with_values: false }
    }

    /// How many rows a table must have to fill it and to show whether there are more.
    pub fn reach(self) -> usize {
        self.skip + self.rows + 1
    }
}

/// The text to look for when a row is chosen.
fn subject_of(report: &str, columns: &[String], row: &Row) -> Option<String> {
    let cell = |name: &str| Some(&row[columns.iter().position(|column| column == name)?]);
    if let Some(hitches) = cell("Hitches") {
        return Some(if *hitches == Cell::Count(0) { Kind::FRAME.name() } else { HITCHES }.into());
    }
    if report == "torch_module_sum" {
        return Some(format!("{MODULE_WORD}{}", cell("Name")?.name()?));
    }
    SUBJECT_COLUMNS.iter().find_map(|(name, word)| {
        match cell(name)? {
            // A call tree has a chain of calls in one row, which stands for the innermost.
            Cell::Branch(_, chain) => Some(chain.rsplit(" > ").next()?.split(" < ").next()?.into()),
            Cell::Id(0) if name.ends_with("ID") => None,
            Cell::Id(number) => Some(format!("{word}{number}")),
            Cell::Exact(Value::Number(number)) => Some(format!("{word}{number}")),
            cell => cell.name().filter(|name| !name.is_empty()).map(String::from),
        }
    })
}

/// When the one event that a row is about began.
fn start_of(columns: &[String], row: &Row) -> Option<u64> {
    match &row[columns.iter().position(|column| column == "Start (ns)" || column == "start_ns")?] {
        Cell::Moment(start) => Some(*start),
        Cell::Exact(value) => value.as_u64(),
        _ => None,
    }
}

fn describe(report: &str, table: Table, page: Page) -> Value {
    let mut rows: Vec<Row> = table.rows.skip(page.skip).take(page.rows + 1).collect();
    let has_more = rows.len() > page.rows;
    rows.truncate(page.rows);
    let (columns, shown) = render::for_people(&table.columns, &rows);
    let numeric: Value =
        (0..columns.len()).map(|column| rows.iter().all(|row| row[column].name().is_none())).collect();
    let whole_names = rows.iter().zip(&shown).map(|(row, shown)| {
        let cut = row.iter().zip(shown).enumerate().filter_map(|(column, (cell, shown))| {
            Some((column.to_string(), cell.name().filter(|name| *name != shown.trim_start())?))
        });
        cut.collect::<Value>()
    });
    let values = || rows.iter().map(|row| row.iter().map(Cell::number).collect::<Value>()).collect::<Value>();
    json!({
        "columns": columns,
        "numeric": numeric,
        "wholeNames": whole_names.collect::<Value>(),
        "subjects": rows.iter().map(|row| subject_of(report, &table.columns, row)).collect::<Value>(),
        "starts": rows.iter().map(|row| start_of(&table.columns, row)).collect::<Value>(),
        "values": page.with_values.then(values),
        "isTree": rows.iter().flatten().any(|cell| matches!(cell, Cell::Branch(..))),
        "rows": shown,
        "more": has_more,
        "note": table.note,
    })
}

/// The report that is `named`, or else every one that has something to say. The error is for the user.
pub fn reports(
    inputs: &[Input],
    named: Option<&str>,
    selection: Selection,
    steering: Steering,
    page: Page,
) -> Result<Vec<Value>, String> {
    let query = Query {
        reports: named.map(String::from).into_iter().collect(),
        selection,
        steering,
        ..Query::overview()
    };
    let mut all = Vec::new();
    each_table(inputs, &query, if named.is_some() { &[] } else { &MORE_REPORTS }, |name, title, table| {
        let mut table = describe(name, table, page);
        (table["name"], table["title"]) = (name.into(), title.into());
        if named.is_some() || table["rows"][0].is_array() || table["note"].is_string() {
            all.push(table);
        }
    })?;
    Ok(all)
}

/// What changed from the first of two traces to the second.
pub fn changes(inputs: &[Input], steering: &Steering, page: Page) -> Result<Value, String> {
    let [old, new] = inputs else { return Err("give `trace view` two traces to compare them".into()) };
    let [old, new] =
        [old, new].map(|input| Side { inputs: std::slice::from_ref(input), selection: Selection::ALL });
    let diff = Diff::of(&old, &new, Gate { bound: None, budgets: Vec::new(), by_cpu_time: false })?;
    let (lines, table) = diff.for_viewer();
    let mut table = describe(CHANGES, Table { note: Some(lines.join("\n")), ..steering.apply(table)? }, page);
    (table["name"], table["title"]) = (CHANGES.into(), "What changed".into());
    Ok(table)
}

pub fn query(inputs: &[Input], selection: &Selection, sql: &str, page: Page) -> Result<Value, String> {
    run_query(inputs, selection, (sql, Some(QUERY_LIMIT)), &|_, _| (), |table| Ok(describe("", table, page)))
        .map_err(|error| error.to_string())
}
