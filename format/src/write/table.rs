//! A table of definitions that knows which of them the current epoch has yet to write.

use crate::payload::Entry;

pub struct Table<T> {
    /// Item 0 stands for "none", and is never written.
    items: Vec<T>,
    /// Whether each item is in the current epoch, or queued for it.
    present: Vec<bool>,
    queue: Vec<u32>,
    limit: usize,
}

impl<T: Default + Clone> Table<T> {
    pub fn new(limit: usize) -> Self {
        Self { items: vec![T::default()], present: vec![true], queue: Vec::new(), limit }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Adds an item, which is written once something uses it. Returns 0 when the table is full.
    pub fn add(&mut self, item: T) -> u32 {
        if self.items.len() >= self.limit {
            return 0;
        }
        self.items.push(item);
        self.present.push(false);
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
        }
    }

    /// Makes sure that the current epoch defines `id`. True when it did not before.
    #[inline]
    pub fn need(&mut self, id: u32) -> bool {
        let Some(present @ false) = self.present.get_mut(id as usize) else { return false };
        *present = true;
        self.queue.push(id);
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
}
