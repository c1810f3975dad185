//! Cells for the ends of async ranges, which may end on any thread.
//!
//! Such a range cannot reserve a word in the ring that will carry its end, since nobody knows which ring
//! that is. It takes a cell instead. An end that finds its ring full is parked in the cell, for the
//! collector to fetch. A cell also lets the agent refuse an id that is not open.

use crate::arena::MAX_ASYNC_RANGES;
use crate::{Ticks, Word};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Set in a cell's id from the moment that a thread starts to end the range.
const ENDING: u64 = 1 << 63;
/// How far `open` looks for a free cell, so that a full table fails quickly.
const PROBES: usize = 4096;

/// A table of (id, parked end) cells.
pub struct AsyncRangeCells<'a, W: Word = AtomicU64> {
    cells: &'a [W],
    parked: &'a W,
}

impl<'a, W: Word> AsyncRangeCells<'a, W> {
    pub(crate) fn new(cells: &'a [W], parked: &'a W) -> Self {
        Self { cells, parked }
    }

    /// The cell that an id names. The one just freed is a good place for the next `open` to look first.
    pub fn cell_of(id: u64) -> usize {
        id as usize % MAX_ASYNC_RANGES
    }

    fn cell(&self, id: u64) -> Option<&'a [W; 2]> {
        self.cells.get(2 * Self::cell_of(id)..)?.first_chunk()
    }

    /// Takes a cell, looking from `hint`. The id is not 0, and is unique as long as `serial` is.
    pub fn open(&self, serial: u64, hint: usize) -> Option<u64> {
        let count = self.cells.len() / 2;
        // Near the hint first, then in strides across the table.
        let places =
            (0..PROBES.min(count)).map(|probe| (hint + probe * if probe < 64 { 1 } else { 67 }) % count);
        places
            .map(|place| (serial.wrapping_mul(MAX_ASYNC_RANGES as u64) & !ENDING) | 1 << 62 | place as u64)
            .find(|&id| {
                self.cell(id).is_some_and(|[owner, _]| owner.load(Relaxed) == 0 && owner.replace(0, id))
            })
    }

    /// Wins the right to end a range. False when the id is not open.
    pub fn begin_end(&self, id: u64) -> bool {
        id != 0 && id & ENDING == 0 && self.cell(id).is_some_and(|[owner, _]| owner.replace(id, id | ENDING))
    }

    /// Frees the cell of a range whose end is in a ring, or whose start never was.
    pub fn free(&self, id: u64) {
        if let Some([owner, _]) = self.cell(id) {
            owner.store(0, Release);
        }
    }

    /// Leaves the end for the collector, after `begin_end`.
    pub fn park(&self, id: u64, at: Ticks) {
        if let Some([_, end]) = self.cell(id) {
            end.store(at.0.max(1), Release);
            self.parked.fetch_add(1, Release);
        }
    }

    /// How many ends have ever been parked.
    pub fn parked(&self) -> u64 {
        self.parked.load(Acquire)
    }

    /// Takes a range's parked end, if it has one, and frees its cell.
    pub fn take_parked(&self, id: u64) -> Option<Ticks> {
        let [owner, end] = self.cell(id)?;
        let at = end.load(Acquire);
        (at != 0 && owner.load(Relaxed) == id | ENDING).then(|| {
            end.store(0, Relaxed);
            owner.store(0, Release);
            Ticks(at)
        })
    }
}
