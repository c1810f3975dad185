//! How many CPUs the recorded processes may use, and how busy those are with anyone's work.

use super::files;
use super::reading::{Reading, Sensor, Subject};
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity};
use std::path::{Path, PathBuf};
use trace_vocabulary::CounterName;

const MAX_PROCESSES: usize = 64;

pub struct Load {
    statistics: PathBuf,
    /// Each CPU's number, its busy time and its whole time, as last read.
    times: Vec<(usize, u64, u64)>,
}

/// From the lines of `/proc/stat`, whose fourth and fifth times are idle, and whose ninth and tenth repeat others.
fn times_of_cpus(statistics: &str) -> Vec<(usize, u64, u64)> {
    let of_line = |line: &str| {
        let (number, times) = line.strip_prefix("cpu")?.split_once(' ')?;
        let times: Vec<u64> = times.split(' ').take(8).map_while(|time| time.parse().ok()).collect();
        let whole: u64 = times.iter().sum();
        Some((number.parse().ok()?, whole - times.get(3..5)?.iter().sum::<u64>(), whole))
    };
    statistics.lines().filter_map(of_line).collect()
}

impl Load {
    pub fn new(root: &Path) -> Self {
        Self { statistics: root.join("proc/stat"), times: Vec::new() }
    }
}

impl Sensor for Load {
    fn read(&mut self, pids: &[u32], _elapsed_ns: u64) -> Vec<Reading> {
        let affinity = |&pid: &u32| sched_getaffinity(Some(Pid::from_raw(pid as i32)?)).ok();
        let sets: Vec<_> = pids.iter().take(MAX_PROCESSES).filter_map(affinity).collect();
        let earlier = std::mem::replace(&mut self.times, times_of_cpus(&files::text(&self.statistics)));
        let (mut allowed, mut busy, mut whole) = (0, 0, 0);
        for (now, before) in self.times.iter().zip(earlier).filter(|(now, before)| now.0 == before.0) {
            if now.0 < CpuSet::MAX_CPU && sets.iter().any(|set| set.is_set(now.0)) {
                allowed += 1;
                busy += now.1.saturating_sub(before.1);
                whole += now.2.saturating_sub(before.2);
            }
        }
        let values = [
            (CounterName::CpusAllowed, allowed),
            (CounterName::CpusBusy, 100 * busy.min(whole) / whole.max(1)),
        ];
        Subject::Machine.readings(values.map(|(name, value)| (name, (whole > 0).then_some(value as f64))))
    }

    /// The file takes longer to read, the more CPUs there are.
    fn periods(&self) -> u64 {
        1 + self.times.len() as u64 / 32
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn waiting_for_a_disk_is_idle_and_a_guests_time_counts_once() {
        let statistics = "cpu  9 9 9 9 9 9 9 9 9 9\ncpu2 10 1 2 50 5 1 1 3 7 0\nintr 4 5\n";
        assert_eq!(super::times_of_cpus(statistics), [(2, 18, 73)]);
    }
}
