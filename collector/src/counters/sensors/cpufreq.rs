//! The frequency of the CPUs, from cpufreq. Most virtual machines have none.

use super::files;
use super::reading::{Reading, Sensor, Subject};
use std::path::{Path, PathBuf};
use trace_vocabulary::CounterName;

/// A larger machine has only some of its policies read, evenly spread.
const MAX_POLICIES: usize = 64;

/// A file for each policy, which is a set of CPUs that share a clock.
pub struct Frequencies(Vec<PathBuf>);

impl Frequencies {
    pub fn find(root: &Path) -> Option<Self> {
        let policies = files::numbered(root.join("sys/devices/system/cpu/cpufreq"), "policy");
        let step = policies.len().div_ceil(MAX_POLICIES);
        (step > 0).then(|| {
            Self(policies.iter().step_by(step).map(|policy| policy.join("scaling_cur_freq")).collect())
        })
    }
}

impl Sensor for Frequencies {
    fn read(&mut self, _pids: &[u32], _elapsed_ns: u64) -> Vec<Reading> {
        let hertz: Vec<_> =
            self.0.iter().filter_map(files::number).map(|kilohertz| 1e3 * kilohertz).collect();
        let highest = hertz.iter().copied().reduce(f64::max);
        let mean = highest.map(|_| (hertz.iter().sum::<f64>() / hertz.len() as f64).round());
        Subject::Machine
            .readings([(CounterName::CpuFrequency, mean), (CounterName::CpuFrequencyMax, highest)])
    }

    fn periods(&self) -> u64 {
        3
    }
}

#[cfg(test)]
mod tests {
    use super::super::reading::describe;
    use super::*;

    #[test]
    fn a_policy_whose_cpus_are_offline_is_left_out() {
        let root = tempfile::tempdir().unwrap();
        assert!(Frequencies::find(root.path()).is_none());
        let policies = [
            ("policy0/scaling_cur_freq", "3600000\n"),
            ("policy4/scaling_cur_freq", "800000\n"),
            ("policy8/scaling_cur_freq", ""),
        ];
        files::write_all(&root.path().join("sys/devices/system/cpu/cpufreq"), &policies);
        let readings = Frequencies::find(root.path()).unwrap().read(&[], 0);
        assert_eq!(describe(readings), ["cpu_frequency 2200000000", "cpu_frequency_max 3600000000"]);
    }
}
