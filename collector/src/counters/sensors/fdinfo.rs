//! The recorded processes' own use of any GPU whose driver fills in DRM's fdinfo, as `drm-usage-stats.rst` describes it.

use super::reading::{Reading, Sensor, Subject};
use super::{drm, files};
use crate::output::Catalog;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use trace_format::DeviceId;
use trace_vocabulary::CounterName;

/// Listing every descriptor is slow, so it is done only at one reading in this many.
const READINGS_BETWEEN_SEARCHES: u64 = 5;

/// A number, and its unit if it has one, as bytes or as it stands.
fn quantity(text: &str) -> Option<u64> {
    let (number, unit) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    let scale = match unit {
        "KiB" => 1 << 10,
        "MiB" => 1 << 20,
        _ => 1,
    };
    number.parse::<u64>().ok()?.checked_mul(scale)
}

/// Each key that starts with `prefix`, without it, and its value.
fn fields<'a>(info: &'a str, prefix: &'a str) -> impl Iterator<Item = (&'a str, u64)> {
    let pairs = info.lines().filter_map(move |line| line.strip_prefix(prefix)?.split_once(':'));
    pairs.filter_map(|(name, value)| Some((name, quantity(value)?)))
}

/// For each engine: its busy time, and the GPU's own clock if that is in cycles and not in nanoseconds.
fn engines(info: &str) -> impl Iterator<Item = (&str, u64, Option<u64>)> {
    let timed = fields(info, "drm-engine-").filter(|(name, _)| !name.starts_with("capacity-"));
    let counted = fields(info, "drm-total-cycles-").filter_map(|(name, clock)| {
        Some((name, fields(info, "drm-cycles-").find(|&(other, _)| other == name)?.1, Some(clock)))
    });
    timed.map(|(name, busy)| (name, busy, None)).chain(counted)
}

pub struct Clients {
    catalog: Catalog,
    root: PathBuf,
    /// The fdinfo files of the descriptors that are open on a GPU.
    files: Vec<PathBuf>,
    readings: u64,
    /// By driver and PCI address.
    devices: BTreeMap<[String; 2], DeviceId>,
    /// By device, client and engine: the busy time and the clock at the last reading.
    last: BTreeMap<(DeviceId, u64, String), (u64, u64)>,
}

impl Clients {
    pub fn find(root: &Path, catalog: &Catalog) -> Option<Self> {
        let (files, readings, devices, last) = Default::default();
        let clients = Self { catalog: catalog.clone(), root: root.into(), files, readings, devices, last };
        root.join("dev/dri").exists().then_some(clients)
    }

    fn search(&self, pid: u32) -> impl Iterator<Item = PathBuf> {
        let process = self.root.join(format!("proc/{pid}"));
        let descriptors = files::numbered(process.join("fd"), "").into_iter();
        let on_gpu =
            descriptors.filter(|link| link.read_link().is_ok_and(|file| file.starts_with("/dev/dri")));
        on_gpu.filter_map(move |link| Some(process.join("fdinfo").join(link.file_name()?)))
    }

    /// The device and the id of the client that an fdinfo describes.
    fn client_in(&mut self, info: &str) -> Option<(DeviceId, u64)> {
        let client = files::field(info, "drm-client-id:")?.parse().ok()?;
        let key = [files::field(info, "drm-driver:")?, files::field(info, "drm-pdev:").unwrap_or_default()];
        let device = self.devices.entry(key.map(String::from));
        Some((*device.or_insert_with(|| drm::device(key[0], key[1], &self.catalog)), client))
    }
}

impl Sensor for Clients {
    fn read(&mut self, pids: &[u32], elapsed_ns: u64) -> Vec<Reading> {
        if self.readings.is_multiple_of(READINGS_BETWEEN_SEARCHES) {
            self.files = pids.iter().flat_map(|&pid| self.search(pid)).collect();
        }
        self.readings += 1;
        let (earlier, mut seen) = (std::mem::take(&mut self.last), BTreeSet::new());
        let mut sums = BTreeMap::<_, f64>::new();
        for info in self.files.iter().map(files::text).collect::<Vec<_>>() {
            // Descriptors that were duplicated or inherited all describe one client.
            let Some((device, client)) = self.client_in(&info).filter(|&found| seen.insert(found)) else {
                continue;
            };
            for (engine, busy, clock) in engines(&info) {
                let key = (device, client, engine.to_owned());
                let before = earlier.get(&key).copied();
                // A driver may let the time go back for a while.
                let busy = busy.max(before.map_or(0, |(busy, _)| busy));
                self.last.insert(key, (busy, clock.unwrap_or(0)));
                let Some((was_busy, was_at)) = before else { continue };
                let elapsed = clock.map_or(elapsed_ns, |clock| clock.saturating_sub(was_at));
                let capacity = fields(&info, "drm-engine-capacity-").find(|&(name, _)| name == engine);
                let available = elapsed.saturating_mul(capacity.map_or(1, |(_, count)| count)).max(1);
                *sums.entry((device, CounterName::GpuEngine, engine.to_owned())).or_default() +=
                    100.0 * (busy - was_busy) as f64 / available as f64;
            }
            // The first is an older name for the second, and amdgpu gives both.
            let regions: BTreeMap<_, _> =
                fields(&info, "drm-memory-").chain(fields(&info, "drm-resident-")).collect();
            for (region, bytes) in regions {
                *sums.entry((device, CounterName::GpuResident, region.to_owned())).or_default() +=
                    bytes as f64;
            }
        }
        let reading = |((device, name, part), sum): (_, f64)| {
            let value =
                if name == CounterName::GpuEngine { (10.0 * sum.min(100.0)).round() / 10.0 } else { sum };
            Reading { subject: Subject::Gpu(device), name, part, value }
        };
        sums.into_iter().map(reading).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::reading::describe;
    use super::*;

    /// Each step has the rest of the fdinfo of client 1, which three descriptors share, and of client 2.
    fn readings(driver: &str, steps: &[[&str; 2]]) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        files::write_all(root.path(), &[("dev/dri/renderD128", "")]);
        let mut clients = Clients::find(root.path(), &Catalog::default()).unwrap();
        let read = |step: &[&str; 2]| {
            for (pid, descriptor, client) in [(7, 3, 1), (7, 4, 1), (8, 3, 1), (8, 5, 2)] {
                let (process, rest) = (root.path().join(format!("proc/{pid}")), step[client - 1]);
                let info = format!("pos:\t0\ndrm-driver:\t{driver}\ndrm-client-id:\t{client}\n{rest}");
                files::write_all(&process, &[(&format!("fdinfo/{descriptor}"), &info), ("fd/0", "")]);
                let _ = std::os::unix::fs::symlink(
                    "/dev/dri/renderD128",
                    process.join(format!("fd/{descriptor}")),
                );
            }
            describe(clients.read(&[7, 8], 1000)).join(", ")
        };
        steps.iter().map(read).collect()
    }

    #[test]
    fn each_client_counts_once_and_its_time_never_goes_back() {
        let steps = [
            [
                "drm-engine-gfx:\t5000 ns\ndrm-memory-vram:\t2 KiB\ndrm-resident-vram:\t2 KiB",
                "drm-engine-gfx:\t0 ns",
            ],
            ["drm-engine-gfx:\t5300 ns", "drm-engine-gfx:\t100 ns\ndrm-resident-vram:\t1 MiB"],
            ["drm-engine-gfx:\t5100 ns", "drm-engine-gfx:\t100 ns"],
            ["drm-engine-gfx:\t5400 ns", "drm-engine-gfx:\t100 ns"],
        ];
        let expected = [
            "gpu_resident vram 2048",
            "gpu_engine gfx 40, gpu_resident vram 1048576",
            "gpu_engine gfx 0",
            "gpu_engine gfx 10",
        ];
        assert_eq!(readings("amdgpu", &steps), expected);
    }

    #[test]
    fn cycles_are_a_share_of_the_gpus_own_clock_on_all_the_engines_of_a_kind() {
        let first = "drm-cycles-ccs:\t0\ndrm-total-cycles-ccs:\t7000\ndrm-engine-capacity-ccs:\t4";
        let second = "drm-cycles-ccs:\t100\ndrm-total-cycles-ccs:\t7050\ndrm-engine-capacity-ccs:\t4";
        assert_eq!(readings("xe", &[[first, ""], [second, ""]]), ["", "gpu_engine ccs 50"]);
    }
}
