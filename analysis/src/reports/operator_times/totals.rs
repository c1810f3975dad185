//! What a sweep adds up.

use std::collections::BTreeMap;

/// One row's figures. Times are in nanoseconds.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Times {
    pub instances: u64,
    pub total: u64,
    /// The part of `total` that was in nothing further in.
    pub own: u64,
    /// The part of a module's `total` that was in backward operators.
    pub backward: u64,
    pub gpu: u64,
    pub own_gpu: u64,
    pub backward_gpu: u64,
}

/// A damaged file can hold any durations, so sums stop at the largest number.
pub fn add_to(sum: &mut u64, amount: u64) {
    *sum = sum.saturating_add(amount);
}

impl Times {
    pub fn add(&mut self, other: &Self) {
        add_to(&mut self.instances, other.instances);
        add_to(&mut self.total, other.total);
        add_to(&mut self.own, other.own);
        add_to(&mut self.backward, other.backward);
        add_to(&mut self.gpu, other.gpu);
        add_to(&mut self.own_gpu, other.own_gpu);
        add_to(&mut self.backward_gpu, other.backward_gpu);
    }

    pub fn add_gpu_work(&mut self, duration: u64, is_own: bool, is_backward: bool) {
        add_to(&mut self.gpu, duration);
        add_to(&mut self.own_gpu, if is_own { duration } else { 0 });
        add_to(&mut self.backward_gpu, if is_backward { duration } else { 0 });
    }
}

#[derive(Default)]
pub struct Totals {
    /// By name and shapes. The shapes are empty unless rows are grouped by them.
    pub operators: BTreeMap<(String, String), Times>,
    /// By class.
    pub modules: BTreeMap<String, Times>,
    /// The operators that belong to no module.
    pub outside_modules: Times,
    /// How many ranges never ended. They are in no row.
    pub still_open: u64,
}

impl Totals {
    pub fn add(&mut self, other: Self) {
        for (key, times) in other.operators {
            self.operators.entry(key).or_default().add(&times);
        }
        for (class, times) in other.modules {
            self.modules.entry(class).or_default().add(&times);
        }
        self.outside_modules.add(&other.outside_modules);
        self.still_open += other.still_open;
    }
}
