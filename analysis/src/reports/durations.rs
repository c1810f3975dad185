//! The reports that add up spans by name.

use super::Data;
use crate::distribution::Distribution;
use crate::table::{Cell, SPREAD_COLUMNS, Table, percent, spread};
use crate::text;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{Catalog, Class, Kind, Label};

#[derive(Clone, Copy, PartialEq)]
pub enum Durations {
    Ranges,
    Calls,
    Kernels,
    Memory,
    /// All GPU work.
    Work,
    /// Debug groups, in GPU time.
    Groups,
}

pub fn is_memory(class: Class) -> bool {
    matches!(class, Class::COPY | Class::FILL | Class::MAP)
}

/// `name`, or `domain:name`.
pub fn full_name<'a>(catalog: &'a Catalog, label: &Label) -> Cow<'a, str> {
    match (&catalog[label.domain], &catalog[label.name]) {
        ("", name) => name.into(),
        (domain, name) => format!("{domain}:{name}").into(),
    }
}

impl Durations {
    pub fn kind(self) -> Kind {
        match self {
            Self::Ranges => Kind::RANGE,
            Self::Calls => Kind::CALL,
            Self::Kernels | Self::Memory | Self::Work | Self::Groups => Kind::GPU,
        }
    }

    /// The column of the count, and those that come last.
    fn columns(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Ranges => ("Instances", &["Style", "Range"]),
            Self::Calls => ("Num Calls", &["Name"]),
            Self::Kernels => ("Instances", &["Name"]),
            Self::Memory => ("Count", &["Operation"]),
            Self::Groups => ("Instances", &["Range"]),
            Self::Work => ("Instances", &["Category", "Operation"]),
        }
    }

    /// What sets a row apart besides its name. `None` when spans of this class are not in the report.
    fn group(self, class: Class, source: &str) -> Option<Cow<'static, str>> {
        match self {
            Self::Ranges => Some(class.name().into()),
            Self::Calls => Some("".into()),
            Self::Kernels => (class == Class::KERNEL).then_some("".into()),
            Self::Memory => is_memory(class).then_some("".into()),
            Self::Groups => (class == Class::GROUP).then_some("".into()),
            Self::Work if is_memory(class) => Some("MEMORY_OPER".into()),
            Self::Work => Some(format!("{source}_{}", class.name()).to_uppercase().into()),
        }
    }

    pub fn table(self, data: Data) -> Table {
        let (mut rows, mut open) = (BTreeMap::<_, Vec<&Distribution>>::new(), BTreeMap::<_, u64>::new());
        for totals in data.totals {
            let families = totals
                .families
                .iter()
                .filter(|((kind, source), _)| *kind == self.kind() && data.wants(source));
            for (source, spans) in families
                .flat_map(|((_, source), family)| family.spans.iter().map(move |spans| (source, spans)))
            {
                let label = &totals.catalog[spans.label];
                let Some(group) = self.group(label.class, source) else { continue };
                if spans.open > 0 {
                    *open.entry(full_name(totals.catalog, label)).or_default() += spans.open;
                }
                if spans.durations.count() > 0 {
                    rows.entry((full_name(totals.catalog, label), group)).or_default().push(&spans.durations);
                }
            }
        }
        let mut rows: Vec<_> =
            rows.into_iter().map(|(key, parts)| (key, Distribution::joined(parts).statistics())).collect();
        rows.sort_by_key(|(_, statistics)| Reverse(statistics.total));
        let whole = rows.iter().map(|(_, statistics)| statistics.total as f64).sum();
        let (count, last) = self.columns();
        let rows = rows.into_iter().map(move |((name, group), statistics)| {
            let mut row = vec![
                percent(statistics.total, whole),
                Cell::Nanos(statistics.total),
                Cell::Count(statistics.count),
            ];
            row.extend(spread(&statistics));
            row.extend((last.len() > 1).then_some(Cell::Text(group)));
            row.push(if self.kind() == Kind::GPU { Cell::Function(name) } else { Cell::Text(name) });
            row
        });
        let table = Table::new(&[&["Time (%)", "Total Time (ns)", count], &SPREAD_COLUMNS, last], rows);
        Table { note: describe_open(&open), ..table }
    }
}

fn describe_open(open: &BTreeMap<Cow<str>, u64>) -> Option<String> {
    const SHOWN: usize = 5;
    let names: Vec<_> = open.keys().take(SHOWN).map(|name| text::clip(name, 40)).collect();
    let (count, more) = (text::count(open.values().sum()), if open.len() > SHOWN { ", …" } else { "" });
    (!open.is_empty())
        .then(|| format!("not counted: {count} still open at the end: {}{more}", names.join(", ")))
}
