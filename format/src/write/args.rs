//! Gathers a segment's arguments into columns, one for each name, which is how the file stores them.

use crate::model::Arg;
use rustc_hash::FxHashMap;

/// Only this many columns get room reserved in advance, since a program can use any number of argument names.
const ROOMY_COLUMNS: usize = 8;

pub struct ArgValues {
    /// Its `bits` are 0.
    pub name: Arg,
    /// The number of each value's event, counted as they finish.
    pub rows: Vec<u32>,
    pub values: Vec<u64>,
}

#[derive(Default)]
pub struct ArgColumns {
    /// In the order in which their names first came.
    pub columns: Vec<ArgValues>,
    /// How many values they hold in all.
    pub count: usize,
    places: FxHashMap<Arg, usize>,
    expected_rows: usize,
}

impl ArgColumns {
    /// Empty, and ready for about as many rows as `earlier` has.
    pub fn sized_like(earlier: &Self) -> Self {
        Self { expected_rows: earlier.count / earlier.columns.len().max(1), ..Self::default() }
    }

    #[inline(always)]
    pub fn add(&mut self, row: u32, args: impl Iterator<Item = Arg>) {
        // The events of one track mostly have the same arguments in the same order.
        let mut place = 0;
        for arg in args {
            let name = Arg { bits: 0, ..arg };
            if self.columns.get(place).is_none_or(|column| column.name != name) {
                place = self.place_of(name);
            }
            let column = &mut self.columns[place];
            column.rows.push(row);
            column.values.push(arg.bits);
            (place, self.count) = (place + 1, self.count + 1);
        }
    }

    fn place_of(&mut self, name: Arg) -> usize {
        *self.places.entry(name).or_insert_with(|| {
            let room = if self.columns.len() < ROOMY_COLUMNS { self.expected_rows } else { 0 };
            self.columns.push(ArgValues {
                name,
                rows: Vec::with_capacity(room),
                values: Vec::with_capacity(room),
            });
            self.columns.len() - 1
        })
    }
}
