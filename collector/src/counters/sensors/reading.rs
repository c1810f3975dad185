//! What a sensor is, and what it gives.

use trace_format::DeviceId;
use trace_vocabulary::CounterName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Gpu(DeviceId),
    Machine,
    /// They are numbered as they are found.
    Cgroup(usize),
}

pub struct Reading {
    pub subject: Subject,
    pub name: CounterName,
    /// The engine or the region, for a counter that has several.
    pub part: String,
    /// In the name's unit.
    pub value: f64,
}

pub trait Sensor {
    /// `pids` are the processes that are being recorded. It was last read `elapsed_ns` ago.
    fn read(&mut self, pids: &[u32], elapsed_ns: u64) -> Vec<Reading>;

    /// It is read once in this many of the poller's periods.
    fn periods(&self) -> u64 {
        1
    }
}

impl Subject {
    /// A reading for each of the values that could be read.
    pub fn readings(self, values: impl IntoIterator<Item = (CounterName, Option<f64>)>) -> Vec<Reading> {
        let reading =
            |(name, value)| Some(Reading { subject: self, name, part: String::new(), value: value? });
        values.into_iter().filter_map(reading).collect()
    }
}

/// The counters that say why a GPU's clocks are held down, given whether they are for power, heat or another reason.
pub fn throttling(reasons: Option<[bool; 3]>) -> [(CounterName, Option<f64>); 3] {
    let names =
        [CounterName::GpuThrottledByPower, CounterName::GpuThrottledByHeat, CounterName::GpuThrottledByOther];
    [0, 1, 2].map(|place| (names[place], reasons.map(|reasons| if reasons[place] { 100.0 } else { 0.0 })))
}

#[cfg(test)]
pub fn describe(readings: Vec<Reading>) -> Vec<String> {
    readings
        .iter()
        .map(|Reading { name, part, value, .. }| format!("{name} {part} {value}").replace("  ", " "))
        .collect()
}
