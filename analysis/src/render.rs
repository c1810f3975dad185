//! Writes a table for people, for spreadsheets or for programs. In each, a name is never taken for markup or a formula.

use crate::short_names::ShortNames;
use crate::table::{Cell, Row, Table};
use crate::text;
use serde_json::Value;
use std::borrow::Cow;
use std::io::{self, Write};

const NAME_WIDTH: usize = 80;
const MAX_INDENT: usize = 60;
/// Column widths are taken from this many rows, so that a long table can stream.
const MEASURED_ROWS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Table,
    Csv,
    Tsv,
    Json,
    /// A table for people, as GitHub draws it.
    Markdown,
}

fn short_names<'a>(rows: &'a [Row]) -> ShortNames<'a> {
    let functions = rows.iter().flatten().filter(|cell| matches!(cell, Cell::Function(_) | Cell::Branch(..)));
    ShortNames::new(functions.filter_map(Cell::name), NAME_WIDTH)
}

impl Cell<'_> {
    fn for_people(&self, names: &ShortNames) -> String {
        match self {
            Self::Empty | Self::Flag(false) => String::new(),
            Self::Flag(true) => "yes".into(),
            Self::Text(name) => text::clip(&text::inert(name), NAME_WIDTH).into(),
            Self::Function(name) => text::inert(&names.get(name)).into(),
            Self::Branch(depth, name) => {
                format!("{}{}", " ".repeat((*depth).min(MAX_INDENT)), text::inert(&names.get(name)))
            }
            Self::Path(path) => {
                let start = path
                    .rmatch_indices('/')
                    .nth(1)
                    .filter(|_| path.len() > NAME_WIDTH / 2)
                    .map_or(0, |(at, _)| at + 1);
                text::clip(&text::inert(&path[start..]), NAME_WIDTH).into()
            }
            Self::Id(id) => id.to_string(),
            Self::Count(count) => text::count(*count),
            Self::Nanos(nanos) => text::duration(*nanos as f64),
            Self::FineNanos(nanos) => text::duration(*nanos),
            Self::Delta(nanos) => {
                format!("{}{}", if *nanos > 0.0 { "+" } else { "" }, text::duration(*nanos))
            }
            Self::Moment(nanos) => format!("{:.6} s", *nanos as f64 / 1e9),
            Self::Megabytes(bytes) => text::size(*bytes),
            Self::Percent(value) | Self::Rate(value) => format!("{value:.1}"),
            Self::Quantity(value, unit) => text::quantity(*value, unit),
            Self::AtLeast(nanos) => format!("at least {}", text::duration(*nanos as f64)),
            Self::Exact(value) => {
                value.as_str().map_or_else(|| value.to_string(), |text| text::inert(text).into())
            }
        }
    }

    fn json(&self) -> Value {
        match self {
            Self::Empty => Value::Null,
            Self::Flag(flag) => (*flag).into(),
            Self::Text(_) | Self::Function(_) | Self::Branch(..) | Self::Path(_) => self.name().into(),
            Self::Id(number)
            | Self::Count(number)
            | Self::Nanos(number)
            | Self::Moment(number)
            | Self::AtLeast(number) => (*number).into(),
            Self::Exact(value) => value.clone(),
            Self::Delta(nanos) => (*nanos as i64).into(),
            Self::Quantity(value, _) => (*value).into(),
            Self::Megabytes(bytes) => (bytes.round() / 1e6).into(),
            Self::FineNanos(value) | Self::Percent(value) | Self::Rate(value) => {
                ((value * 1e3).round() / 1e3).into()
            }
        }
    }

    /// A spreadsheet would run a name that starts like a formula, so that gets an apostrophe in front.
    fn field(&self) -> Cow<'_, str> {
        match self.name() {
            Some(name) if name.starts_with(['=', '+', '-', '@']) => format!("'{}", text::inert(name)).into(),
            Some(name) => text::inert(name),
            None if *self == Self::Empty => "".into(),
            None => self.json().to_string().into(),
        }
    }
}

/// An error in what the user asked for, and not in the writing.
pub fn refusal(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

/// Writes at most `max_rows` rows of a table for people, and all of them in the other formats.
pub fn write(table: Table, format: Format, max_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Table => write_aligned(table, max_rows, out),
        Format::Markdown => write_markdown(table, max_rows, out),
        Format::Csv => write_separated(table, b',', out),
        Format::Tsv => write_separated(table, b'\t', out),
        Format::Json => {
            write!(out, "[")?;
            for (number, row) in table.rows.enumerate() {
                let object: Value = table.columns.iter().cloned().zip(row.iter().map(Cell::json)).collect();
                write!(out, "{}\n {object}", if number > 0 { "," } else { "" })?;
            }
            writeln!(out, "\n]")
        }
    }
}

/// In a table for people each figure carries its own unit, so the headings drop theirs.
fn without_units(columns: &[String]) -> Vec<String> {
    columns
        .iter()
        .map(|name| text::inert(name.trim_end_matches(" (ns)").trim_end_matches(" (MB)")).into())
        .collect()
}

/// A table's headings and rows as people read them, for a page to lay out.
pub fn for_people(columns: &[String], rows: &[Row]) -> (Vec<String>, Vec<Vec<String>>) {
    let names = short_names(rows);
    let cells = |row: &Row| row.iter().map(|cell| cell.for_people(&names)).collect();
    (without_units(columns), rows.iter().map(cells).collect())
}

/// Text that Markdown will show as it is, even in a table.
pub fn markdown(text: &str) -> String {
    let is_markup = |letter: &char| r"\`*_[]<>|~&#@!$:".contains(*letter);
    text::inert(text)
        .chars()
        .flat_map(|letter| is_markup(&letter).then_some('\\').into_iter().chain([letter]))
        .collect()
}

fn write_markdown(table: Table, max_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    let rows: Vec<Row> = table.rows.take(max_rows).collect();
    let names = short_names(&rows);
    let aligned = (0..table.columns.len())
        .map(|column| if rows.iter().all(|row| row[column].name().is_none()) { "--:" } else { "---" });
    writeln!(
        out,
        "| {} |\n|{}|",
        without_units(&table.columns).join(" | "),
        aligned.collect::<Vec<_>>().join("|")
    )?;
    rows.iter().try_for_each(|row| {
        writeln!(
            out,
            "| {} |",
            row.iter().map(|cell| markdown(&cell.for_people(&names))).collect::<Vec<_>>().join(" | ")
        )
    })
}

fn write_separated(table: Table, separator: u8, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(out);
    // The error's kind is kept, since a closed pipe is no failure.
    let as_io = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    writer.write_record(&table.columns).map_err(as_io)?;
    for row in table.rows {
        writer.write_record(row.iter().map(|cell| cell.field().into_owned())).map_err(as_io)?;
    }
    writer.flush()
}

fn write_aligned(mut table: Table, max_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    let measured: Vec<Row> = table.rows.by_ref().take(max_rows.min(MEASURED_ROWS)).collect();
    let (header, names) = (without_units(&table.columns), short_names(&measured));
    let layout = header.iter().enumerate().map(|(column, name)| {
        let cells = || measured.iter().map(|row| &row[column]);
        let width =
            cells().map(|cell| text::width(&cell.for_people(&names))).fold(text::width(name), usize::max);
        let is_blank = !measured.is_empty()
            && measured.len() < MEASURED_ROWS
            && cells().all(|cell| matches!(cell, Cell::Empty | Cell::Flag(false)));
        (if is_blank { 0 } else { width }, cells().any(|cell| cell.name().is_some()))
    });
    let layout: Vec<_> = layout.collect();
    let mut line = |cells: Vec<String>| {
        let padded = cells.iter().zip(&layout).filter(|(_, (width, _))| *width > 0).map(
            |(cell, &(width, is_text))| {
                let padding = " ".repeat(width.saturating_sub(text::width(cell)));
                if is_text { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
            },
        );
        writeln!(out, " {}", padded.collect::<Vec<_>>().join("  ").trim_end())
    };
    line(header)?;
    line(layout.iter().map(|&(width, _)| "-".repeat(width)).collect())?;
    for row in measured.iter().cloned().chain(table.rows.by_ref()).take(max_rows) {
        line(row.iter().map(|cell| cell.for_people(&names)).collect())?;
    }
    if table.rows.next().is_some() {
        writeln!(out, " (these are the first {max_rows} rows; --top or -r gives more)")?;
    }
    table.note.map_or(Ok(()), |note| writeln!(out, " ({})", text::inert(&note)))
}
