//! The overlapped tasks that are open. A program ends one by an id of its own, for which this finds the core's.
//!
//! The table takes no lock and allocates nothing. Each task is in one of a few places that follow from its key.

use super::generated::__itt_id;
use crate::hash::hash;
use crate::ranges::Domain;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const CAPACITY: usize = 1 << 15;
/// How many places a task may be in.
const PROBES: usize = 256;

struct Entry {
    /// 0 when it is free.
    key: AtomicU64,
    /// 0 unless it holds an open range.
    range: AtomicU64,
}

static TABLE: [Entry; CAPACITY] = [const { Entry { key: AtomicU64::new(0), range: AtomicU64::new(0) } }; _];

/// A task's key, and the places for it.
fn places(domain: Domain, id: __itt_id) -> (u64, impl Iterator<Item = &'static Entry>) {
    let key = hash([id.d1, id.d2, id.d3].map(u64::to_ne_bytes).as_flattened(), [domain.lane() as u64, 0]);
    (key, (0..PROBES).map(move |probe| &TABLE[(key as usize).wrapping_add(probe) % CAPACITY]))
}

/// Has `start` begin a task's range, if there is room to remember it. False when there is not.
pub fn insert(domain: Domain, id: __itt_id, start: impl FnOnce() -> u64) -> bool {
    let (key, mut places) = places(domain, id);
    let Some(entry) = places.find(|entry| entry.key.compare_exchange(0, key, Acquire, Relaxed).is_ok())
    else {
        return false;
    };
    entry.range.store(start(), Release);
    true
}

/// The range of a task that is open.
pub fn remove(domain: Domain, id: __itt_id) -> Option<u64> {
    let (key, places) = places(domain, id);
    for entry in places.filter(|entry| entry.key.load(Relaxed) == key) {
        if let range @ 1.. = entry.range.swap(0, Acquire) {
            entry.key.store(0, Release);
            return Some(range);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_many_open_tasks_ends_once_and_only_in_its_own_domain() {
        let id = |number| __itt_id { d1: 0x7f00_0000 + 48 * number, d2: 0, d3: 0 };
        assert!((1..=20_000).all(|number| insert(Domain(1), id(number), || number)));
        assert_eq!(remove(Domain(2), id(1)), None);
        assert!((1..=20_000).all(|number| remove(Domain(1), id(number)) == Some(number)));
        assert_eq!(remove(Domain(1), id(1)), None);
        // One id that is begun over and over fills its places, and no more.
        assert_eq!((1..1000).filter(|&range| insert(Domain(1), id(0), || range)).count(), PROBES);
    }
}
