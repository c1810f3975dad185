//! A table of definitions that knows which of them the current epoch has yet to write, and when each was last used.

use crate::payload::Entry;
use std::collections::BTreeSet;

/// Numbers the files of a series, from 1. A writer that makes one file stays in the first generation.
pub type Generation = u32;

/// The last use of a place that holds no item.
const FREE: Generation = 0;
/// The last use of an item that is never forgotten.
const FOREVER: Generation = Generation::MAX;

pub struct Table<T> {
    /// Item 0 stands for "none", and is never written.
    items: Vec<T>,
    /// Whether each item is in the current epoch, or queued for it.
    present: Vec<bool>,
    queue: Vec<u32>,
    limit: usize,
    last_used: Vec<Generation>,
    generation: Generation,
    /// The ids of forgotten items, which are given out again.
    free: BTreeSet<u32>,
}

impl<T: Default + Clone> Table<T> {
    pub fn new(limit: usize) -> Self {
        Self {
            items: vec![T::default()],
            present: vec![true],
            queue: Vec::new(),
            limit,
            last_used: vec![FOREVER],
            generation: 1,
            free: BTreeSet::new(),
        }
    }

    /// How many places are taken.
    pub fn len(&self) -> usize {
        self.items.len() - self.free.len()
    }

    /// Adds an item, which is written once something uses it. Returns 0 when the table is full.
    pub fn add(&mut self, item: T) -> u32 {
        self.add_after(0, item)
    }

    /// The same, with an id that is higher than `other`.
    pub fn add_after(&mut self, other: u32, item: T) -> u32 {
        if let Some(&id) = self.free.range(other.saturating_add(1)..).next() {
            self.free.remove(&id);
            self.items[id as usize] = item;
            (self.present[id as usize], self.last_used[id as usize]) = (false, self.generation);
            return id;
        }
        if self.items.len() >= self.limit {
            return 0;
        }
        self.items.push(item);
        self.present.push(false);
        self.last_used.push(self.generation);
        self.items.len() as u32 - 1
    }

    /// Adds an item that is written whether or not anything uses it.
    pub fn declare(&mut self, item: T) -> u32 {
        let id = self.add(item);
        self.need(id);
        id
    }

    pub fn get(&self, id: u32) -> &T {
        self.items.get(id as usize).unwrap_or(&self.items[0])
    }

    /// Changes an item, and writes it again.
    pub fn update(&mut self, id: u32, change: impl FnOnce(&mut T)) {
        if let Some(item) = self.items.get_mut(id as usize).filter(|_| id != 0) {
            change(item);
            self.present[id as usize] = true;
            self.queue.push(id);
            self.keep(id);
        }
    }

    /// Makes sure that the current epoch defines `id`. True when it did not before.
    #[inline]
    pub fn need(&mut self, id: u32) -> bool {
        let Some(present @ false) = self.present.get_mut(id as usize) else { return false };
        *present = true;
        self.queue.push(id);
        self.keep(id);
        true
    }

    pub fn need_all(&mut self) {
        for id in 0..self.items.len() as u32 {
            self.need(id);
        }
    }

    /// The definitions that are due, by rising id.
    pub fn take(&mut self) -> Vec<Entry<T>> {
        self.queue.sort_unstable();
        self.queue.dedup();
        self.queue.drain(..).map(|id| Entry { id, value: self.items[id as usize].clone() }).collect()
    }

    pub fn start_epoch(&mut self) {
        self.present[1..].fill(false);
    }

    pub fn start_generation(&mut self, generation: Generation) {
        self.generation = generation;
    }

    /// Notes that an item is in use now.
    pub fn keep(&mut self, id: u32) {
        self.keep_through(id, self.generation);
    }

    pub fn keep_forever(&mut self, id: u32) {
        self.keep_through(id, FOREVER);
    }

    /// Keeps an item for as long as one that was last used in `generation`.
    pub fn keep_through(&mut self, id: u32, generation: Generation) {
        if let Some(last_used) = self.last_used.get_mut(id as usize) {
            debug_assert!(*last_used != FREE, "a definition was used after it had been forgotten");
            if *last_used != FREE {
                *last_used = generation.max(*last_used);
            }
        }
    }

    pub fn was_used_since(&self, id: u32, oldest: Generation) -> bool {
        self.last_used.get(id as usize).is_some_and(|&last_used| last_used >= oldest)
    }

    /// The ids of all its places, free or not.
    pub fn ids(&self) -> std::ops::Range<u32> {
        1..self.items.len() as u32
    }

    /// The items that have been used in generation `oldest` or later.
    pub fn used_since(&self, oldest: Generation) -> impl Iterator<Item = (u32, &T)> {
        self.ids().filter(move |&id| self.was_used_since(id, oldest)).map(|id| (id, self.get(id)))
    }

    /// Changes an item without writing it again.
    pub fn edit(&mut self, id: u32) -> &mut T {
        &mut self.items[id as usize]
    }

    /// Frees the items that have not been used since `oldest`, and passes each to `forgotten`.
    pub fn forget_before(&mut self, oldest: Generation, mut forgotten: impl FnMut(u32, T)) {
        for (id, last_used) in (0..).zip(&mut self.last_used) {
            if (FREE + 1..oldest).contains(last_used) {
                *last_used = FREE;
                self.free.insert(id);
                forgotten(id, std::mem::take(&mut self.items[id as usize]));
            }
        }
    }
}
