//! Strings that last as long as the process, each stored once and known by a small number.
//!
//! The table takes no lock, so it is whole in a child that was forked at any moment.

use crate::hash::hash;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

const CAPACITY: usize = trace_ringbuf::KNOWN_TEXTS;
const MAX_BYTES: usize = 128 << 20;
const BUCKETS: usize = 1 << 16;
const OVERFLOW: &[u8] = b"[over the limit on names]";

struct Entry {
    text: Box<[u8]>,
    /// The one before it in its bucket.
    next: AtomicU32,
}

static ENTRIES: [AtomicPtr<Entry>; CAPACITY] = [const { AtomicPtr::new(std::ptr::null_mut()) }; CAPACITY];
static HEADS: [AtomicU32; BUCKETS] = [const { AtomicU32::new(0) }; BUCKETS];
static COUNT: AtomicUsize = AtomicUsize::new(0);
static BYTES: AtomicUsize = AtomicUsize::new(0);

/// A string's number. 0 is the empty string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interned(pub u32);

impl Interned {
    /// Stands for every string that did not fit.
    pub const OVERFLOW: Self = Self(u32::MAX);

    pub fn new(text: &[u8]) -> Self {
        let bucket = &HEADS[hash(text, [0; 2]) as usize % BUCKETS];
        let mut fresh = None;
        loop {
            let head = Self(bucket.load(Acquire));
            let chain = std::iter::successors(Some(head), |at| {
                at.entry().map(|entry| Self(entry.next.load(Relaxed)))
            });
            if let Some(found) = chain.into_iter().find(|candidate| candidate.text() == text) {
                return found;
            }
            let made = *fresh.get_or_insert_with(|| Self::allocate(text));
            let Some(entry) = made.entry() else { return made };
            entry.next.store(head.0, Relaxed);
            if bucket.compare_exchange(head.0, made.0, AcqRel, Relaxed).is_ok() {
                return made;
            }
        }
    }

    fn allocate(text: &[u8]) -> Self {
        let number = COUNT.fetch_add(1, Relaxed) + 1;
        if number >= CAPACITY || BYTES.fetch_add(text.len(), Relaxed) > MAX_BYTES {
            return Self::OVERFLOW;
        }
        ENTRIES[number]
            .store(Box::into_raw(Box::new(Entry { text: text.into(), next: AtomicU32::new(0) })), Release);
        Self(number as u32)
    }

    fn entry(self) -> Option<&'static Entry> {
        // SAFETY: a pointer in the table is null or a box that is never freed.
        unsafe { ENTRIES.get(self.0 as usize)?.load(Acquire).as_ref() }
    }

    /// Empty for a number that was never handed out.
    pub fn text(self) -> &'static [u8] {
        if self == Self::OVERFLOW { OVERFLOW } else { self.entry().map_or(&[], |entry| &entry.text) }
    }
}

/// A map from numbers to values that last as long as the process. Like the strings, it takes no lock.
pub struct Registry<T, const BUCKETS: usize = 256>([AtomicPtr<Node<T>>; BUCKETS]);

struct Node<T> {
    key: u128,
    value: T,
    next: *mut Node<T>,
}

impl<T: Sync, const BUCKETS: usize> Registry<T, BUCKETS> {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(std::ptr::null_mut()) }; BUCKETS])
    }

    fn bucket(&self, key: u128) -> &AtomicPtr<Node<T>> {
        &self.0[hash(&key.to_ne_bytes(), [0; 2]) as usize % self.0.len()]
    }

    /// Hides any earlier value of that key.
    pub fn insert(&self, key: u128, value: T) {
        let node = Box::into_raw(Box::new(Node { key, value, next: std::ptr::null_mut() }));
        let _ = self.bucket(key).fetch_update(AcqRel, Acquire, |head| {
            // SAFETY: the node is ours alone until this update succeeds.
            unsafe { (*node).next = head };
            Some(node)
        });
    }

    pub fn get(&self, key: u128) -> Option<&T> {
        // SAFETY: every pointer in a bucket's chain is null or a published node, which is never freed or changed.
        let node = |pointer: *mut Node<T>| unsafe { pointer.as_ref() };
        let mut chain = std::iter::successors(node(self.bucket(key).load(Acquire)), |at| node(at.next));
        chain.find(|node| node.key == key).map(|node| &node.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_race_agree_on_each_string() {
        let texts: Vec<_> = (0..5000).map(|number| format!("name {number}").into_bytes()).collect();
        let intern_all = || texts.iter().map(|text| Interned::new(text)).collect::<Vec<_>>();
        let (ours, theirs) = std::thread::scope(|scope| {
            let other = scope.spawn(intern_all);
            (intern_all(), other.join().unwrap())
        });
        assert_eq!(ours, theirs);
        assert!(ours.iter().zip(&texts).all(|(string, text)| string.text() == text));
        assert_eq!(Interned::new(b""), Interned(0));
    }

    #[test]
    fn a_later_value_hides_an_earlier_one() {
        let registry = Registry::<u32, 2>::new();
        for (key, value) in [(1, 10), (2, 20), (3, 30), (1, 11)] {
            registry.insert(key, value);
        }
        assert_eq!([1, 2, 3, 4].map(|key| registry.get(key).copied()), [Some(11), Some(20), Some(30), None]);
    }
}
