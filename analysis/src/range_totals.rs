//! The time that each rank spent in each named range.
//!
//! To find a range's median takes its total from every rank, and ranks times names can be many millions. So a name is
//! stored once for all ranks, and a total takes a few bytes.

use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

/// Gives each name a number, which is the same for all ranks.
#[derive(Default)]
pub struct RangeNames<'a> {
    numbers: FxHashMap<Cow<'a, str>, u64>,
}

/// One trace's totals for one rank, by rising number of name. Each is the step from the last number and then the time,
/// both in LEB128.
pub struct RangeTotals(Box<[u8]>);

impl<'a> RangeNames<'a> {
    /// A name may come several times.
    pub fn pack(&mut self, times: impl Iterator<Item = (Cow<'a, str>, u64)>) -> RangeTotals {
        let numbered = times.map(|(name, time)| {
            let next = self.numbers.len() as u64;
            (*self.numbers.entry(name).or_insert(next), time)
        });
        let mut times: Vec<_> = numbered.collect();
        times.sort_unstable_by_key(|&(number, _)| number);
        let (mut bytes, mut last) = (Vec::new(), 0);
        for (number, time) in times {
            for mut value in [number - last, time] {
                while value >= 0x80 {
                    bytes.push(value as u8 | 0x80);
                    value >>= 7;
                }
                bytes.push(value as u8);
            }
            last = number;
        }
        RangeTotals(bytes.as_slice().into())
    }

    /// For each rank, the range in which it is furthest over the median rank, and by how much. A rank that never
    /// entered a range spent no time in it.
    pub fn worst(&self, ranks: &[&[RangeTotals]]) -> Vec<Option<(Cow<'a, str>, u64)>> {
        let mut names: Vec<_> = self.numbers.iter().collect();
        names.sort_unstable_by_key(|&(_, number)| number);
        let mut sources = Vec::new();
        for (rank, parts) in ranks.iter().enumerate() {
            sources.extend(parts.iter().map(|totals| (rank, totals.iter())));
        }
        // Each source's next name, the source, and its time. So one name's times come out in order of rank.
        let mut heads = BinaryHeap::new();
        for (source, (_, totals)) in sources.iter_mut().enumerate() {
            heads.extend(totals.next().map(|(number, time)| Reverse((number, source, time))));
        }
        let (mut worst, mut times) = (vec![None; ranks.len()], Vec::<(usize, u64)>::new());
        for (name, &number) in names {
            times.clear();
            while let Some(mut head) = heads.peek_mut().filter(|head| head.0.0 == number) {
                let Reverse((_, source, time)) = *head;
                let (rank, totals) = &mut sources[source];
                match times.last_mut() {
                    Some((last, sum)) if last == rank => *sum = sum.saturating_add(time),
                    _ => times.push((*rank, time)),
                }
                match totals.next() {
                    Some((number, time)) => *head = Reverse((number, source, time)),
                    None => _ = PeekMut::pop(head),
                }
            }
            let (middle, absent) = (ranks.len().saturating_sub(1) / 2, ranks.len() - times.len());
            let median = match middle.checked_sub(absent).filter(|&place| place < times.len()) {
                Some(place) => times.select_nth_unstable_by_key(place, |&(_, time)| time).1.1,
                None => 0,
            };
            for &(rank, time) in times.iter().filter(|&&(_, time)| time > median) {
                worst[rank] = worst[rank].max(Some((time - median, name)));
            }
        }
        worst.into_iter().map(|found| found.map(|(excess, name)| (name.clone(), excess))).collect()
    }
}

impl RangeTotals {
    /// Each name's number and time.
    fn iter(&self) -> impl Iterator<Item = (u64, u64)> {
        let (mut bytes, mut number) = (&self.0[..], 0);
        let mut read = move || {
            let length = bytes.iter().position(|&byte| byte < 0x80)? + 1;
            let digits = bytes.split_off(..length)?;
            Some(digits.iter().rev().fold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f)))
        };
        std::iter::from_fn(move || {
            number += read()?;
            Some((number, read()?))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ranks_parts_add_up_and_a_missing_range_counts_as_no_time() {
        let mut names = RangeNames::default();
        let mut pack =
            |times: &[(&'static str, u64)]| names.pack(times.iter().map(|&(name, time)| (name.into(), time)));
        let first = [pack(&[("load", 300), ("solve", 100)]), pack(&[("solve", 400), ("solve", 100)])];
        let second = [pack(&[("save", u64::MAX), ("solve", 200), ("load", 200)])];
        let third = [pack(&[("solve", 150)])];
        assert_eq!(
            names.worst(&[&first, &second, &third]),
            [Some(("solve".into(), 400)), Some(("save".into(), u64::MAX)), None]
        );
    }
}
