//! How much a CPU quota, such as a container's, holds the recorded processes back. It reads both versions of cgroups.

use super::files;
use super::reading::{Reading, Sensor, Subject};
use rustc_hash::FxHashSet;
use std::path::{Path, PathBuf};
use trace_vocabulary::CounterName;

const MAX_GROUPS_SEEN: usize = 4096;

/// A control group that has a quota.
struct Group {
    folder: PathBuf,
    /// How many CPUs' worth of time it may use.
    cpus: f64,
    /// The time for which it has been throttled so far, added up over its CPUs.
    throttled_ns: f64,
}

fn quota_of(folder: &Path) -> Option<f64> {
    let both = files::text(folder.join("cpu.max"));
    let (quota, period): (f64, f64) = match both.trim().split_once(' ') {
        Some((quota, period)) => (quota.parse().ok()?, period.parse().ok()?),
        None => (
            files::number(folder.join("cpu.cfs_quota_us"))?,
            files::number(folder.join("cpu.cfs_period_us"))?,
        ),
    };
    (quota > 0.0 && period > 0.0).then_some(quota / period)
}

fn throttled_ns(folder: &Path) -> Option<f64> {
    let statistics = files::text(folder.join("cpu.stat"));
    let number = |key| files::field(&statistics, key)?.parse::<f64>().ok();
    number("throttled_usec ").map(|micros| 1e3 * micros).or_else(|| number("throttled_time "))
}

pub struct Quotas {
    root: PathBuf,
    groups: Vec<Group>,
    pids_seen: FxHashSet<u32>,
    folders_seen: FxHashSet<PathBuf>,
}

impl Quotas {
    pub fn new(root: &Path) -> Self {
        let (groups, pids_seen, folders_seen) = Default::default();
        Self { root: root.into(), groups, pids_seen, folders_seen }
    }

    /// A quota may be on the process's own group, or on any above it.
    fn look_at(&mut self, pid: u32) {
        for line in files::text(self.root.join(format!("proc/{pid}/cgroup"))).lines() {
            let Some((controllers, path)) = line.split_once(':').and_then(|(_, rest)| rest.split_once(':'))
            else {
                continue;
            };
            let mount = match controllers {
                "" => "sys/fs/cgroup",
                _ if controllers.split(',').any(|name| name == "cpu") => "sys/fs/cgroup/cpu",
                _ => continue,
            };
            for group in Path::new(path.trim_start_matches('/')).ancestors() {
                let folder = self.root.join(mount).join(group);
                if self.folders_seen.len() < MAX_GROUPS_SEEN
                    && self.folders_seen.insert(folder.clone())
                    && let Some((cpus, throttled_ns)) = quota_of(&folder).zip(throttled_ns(&folder))
                {
                    self.groups.push(Group { folder, cpus, throttled_ns });
                }
            }
        }
    }
}

impl Sensor for Quotas {
    fn read(&mut self, pids: &[u32], elapsed_ns: u64) -> Vec<Reading> {
        let (elapsed, mut readings) = (elapsed_ns.max(1) as f64, Vec::new());
        for (number, group) in self.groups.iter_mut().enumerate() {
            let Some(total) = throttled_ns(&group.folder) else { continue };
            let throttled = (total - std::mem::replace(&mut group.throttled_ns, total)).max(0.0);
            // Several threads are held back at once, so this is a share of all the CPU time that they wanted.
            let wanted = (throttled + group.cpus * elapsed).max(elapsed);
            let percent = (1000.0 * throttled / wanted).round() / 10.0;
            readings.extend(Subject::Cgroup(number).readings([(CounterName::CpuThrottled, Some(percent))]));
        }
        let earlier = std::mem::replace(&mut self.pids_seen, pids.iter().copied().collect());
        pids.iter().filter(|pid| !earlier.contains(pid)).for_each(|&pid| self.look_at(pid));
        readings
    }
}

#[cfg(test)]
mod tests {
    use super::super::reading::describe;
    use super::*;

    #[test]
    fn a_quota_is_found_above_the_process_in_either_version() {
        let root = tempfile::tempdir().unwrap();
        let write = |files: &[_]| files::write_all(root.path(), files);
        write(&[
            ("proc/7/cgroup", "0::/pod/app\n"),
            ("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"),
            ("sys/fs/cgroup/pod/app/cpu.stat", "throttled_usec 0\n"),
            ("sys/fs/cgroup/pod/cpu.max", "200000 100000\n"),
            ("sys/fs/cgroup/pod/cpu.stat", "usage_usec 5\nnr_throttled 1\nthrottled_usec 1000\n"),
            // Without a cgroup namespace, a container sees the host's path, and its own group as the root.
            ("proc/8/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/ab\n"),
            ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "25000\n"),
            ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
            ("sys/fs/cgroup/cpu/cpu.stat", "nr_periods 0\nthrottled_time 0\n"),
        ]);
        let mut quotas = Quotas::new(root.path());
        assert!(quotas.read(&[7, 8], 100_000_000).is_empty());
        // Eight threads share two CPUs' worth, and one thread has a quarter of a CPU.
        write(&[
            ("sys/fs/cgroup/pod/cpu.stat", "throttled_usec 601000\n"),
            ("sys/fs/cgroup/cpu/cpu.stat", "throttled_time 75000000\n"),
        ]);
        assert_eq!(describe(quotas.read(&[7, 8], 100_000_000)), ["cpu_throttled 75"; 2]);
        assert_eq!(describe(quotas.read(&[7, 8], 100_000_000)), ["cpu_throttled 0"; 2]);
    }
}
