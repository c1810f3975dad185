//! `--name`, `--sort` and `--top`, for any table.

use crate::table::{Cell, Row, Table};
use regex::Regex;
use std::cmp::Ordering;

/// The columns that say what a row is about. The second list is for a table that has none of the first.
const NAME_COLUMNS: [&[&str]; 2] = [
    &["Name", "Range", "Operation", "Function", "Kernel Name", "API Name", "Thread", "Call"],
    &["Module", "Top Name", "API", "Host", "Key"],
];
/// Without `--top`, a sort holds all the rows.
const MAX_SORTED: usize = 1_000_000;

#[derive(Clone, Default)]
pub struct Steering {
    pub name: Option<Regex>,
    /// A column's name, in any case and with or without its unit, and then perhaps `:asc` or `:desc`.
    pub sort: Option<String>,
    pub top: Option<usize>,
}

/// The order of one column.
struct Sort {
    column: usize,
    /// By default, numbers go down and names go up.
    ascends: Option<bool>,
}

impl Sort {
    fn find(wanted: &str, columns: &[String]) -> Option<Self> {
        let plain = |name: &str| name.to_lowercase().replace([' ', '_', '-'], "");
        let wanted = plain(wanted);
        let (wanted, ascends) = match wanted.rsplit_once(':') {
            Some((name, order @ ("asc" | "desc"))) => (name, Some(order == "asc")),
            _ => (&*wanted, None),
        };
        let names: Vec<_> = columns.iter().map(|name| plain(name)).collect();
        let is_it_without_unit = |name: &String| name.split('(').next() == Some(wanted);
        let column =
            names.iter().position(|name| name == wanted).or(names.iter().position(is_it_without_unit))?;
        Some(Self { column, ascends })
    }

    /// Empty cells come last.
    fn compare(&self, a: &Row, b: &Row) -> Ordering {
        let (a, b) = (&a[self.column], &b[self.column]);
        let (order, usually_ascends) = match (a.number(), b.number()) {
            (Some(a), Some(b)) => (a.total_cmp(&b), false),
            _ => (a.name().cmp(&b.name()), true),
        };
        let order = if self.ascends.unwrap_or(usually_ascends) { order } else { order.reverse() };
        (*a == Cell::Empty).cmp(&(*b == Cell::Empty)).then(order)
    }
}

impl Steering {
    /// Whether there is no `--sort`, or these columns have its.
    pub fn can_sort(&self, columns: &[String]) -> bool {
        self.sort.as_ref().is_none_or(|wanted| Sort::find(wanted, columns).is_some())
    }

    /// A table that lacks the column to sort by keeps its order. The error is for the user.
    pub fn apply<'a>(&'a self, mut table: Table<'a>) -> Result<Table<'a>, String> {
        if let Some(pattern) = &self.name {
            let among = |names: &[&str]| -> Vec<_> {
                (0..table.columns.len()).filter(|&column| names.contains(&&*table.columns[column])).collect()
            };
            let columns =
                NAME_COLUMNS.into_iter().map(among).find(|columns| !columns.is_empty()).unwrap_or_default();
            let matches = move |row: &Row| {
                columns.iter().filter_map(|&column| row[column].name()).any(|name| pattern.is_match(name))
            };
            table.rows = Box::new(table.rows.filter(matches));
        }
        let top = self.top.unwrap_or(usize::MAX);
        if let Some(sort) = self.sort.as_ref().and_then(|wanted| Sort::find(wanted, &table.columns)) {
            let mut rows = Vec::new();
            for row in table.rows {
                rows.push(row);
                if rows.len() > top.saturating_mul(2).clamp(4096, MAX_SORTED) {
                    if top >= MAX_SORTED {
                        return Err("--sort takes at most a million rows; add --top, or choose fewer with --name, --from and --to".into());
                    }
                    rows.sort_by(|a, b| sort.compare(a, b));
                    rows.truncate(top);
                }
            }
            rows.sort_by(|a, b| sort.compare(a, b));
            table.rows = Box::new(rows.into_iter());
        }
        Ok(Table { rows: Box::new(table.rows.take(top)), ..table })
    }
}
