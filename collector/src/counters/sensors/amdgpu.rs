//! An AMD GPU's counters, from the files of the amdgpu driver.

use super::reading::{Reading, Sensor, Subject, throttling};
use super::{drm, files};
use crate::output::Catalog;
use std::path::{Path, PathBuf};
use trace_format::{DeviceId, Entity, Value};
use trace_vocabulary::{AttributeKey, CounterName};

/// Whether power or current, heat, or anything else is throttling it, from the contents of `gpu_metrics`.
///
/// That is one of the structs in the kernel's `kgd_pp_interface.h`, whose version is its third and fourth bytes. Only
/// some have `indep_throttle_status`, the one field whose bits mean the same on every chip.
fn reasons_for_throttling(metrics: &[u8]) -> Option<[bool; 3]> {
    let offset = match metrics.get(2..4)? {
        [1, 3] => 112,
        [2, 2..=4] => 120,
        _ => return None,
    };
    let bits = u64::from_ne_bytes(*metrics.get(offset..)?.first_chunk()?);
    // A field that the chip does not fill has every bit set.
    (bits != u64::MAX).then_some([bits as u32 != 0, bits >> 32 & 0xff_ffff != 0, bits >> 56 != 0])
}

/// From the lines of `pp_dpm_sclk`, such as `2: 2100Mhz *`.
fn highest_clock_hz(levels: &str) -> Option<u64> {
    let megahertz = |word: &str| word.to_ascii_lowercase().strip_suffix("mhz")?.parse::<u64>().ok();
    levels.split_whitespace().filter_map(megahertz).max()?.checked_mul(1_000_000)
}

pub struct Card {
    catalog: Catalog,
    device: DeviceId,
    folder: PathBuf,
    monitor: PathBuf,
    has_highest_clock: bool,
}

impl Card {
    pub fn find_all(root: &Path, catalog: &Catalog) -> Vec<Self> {
        let open = |card: PathBuf| {
            let folder = card.join("device");
            let description = files::text(folder.join("uevent"));
            let driver = files::field(&description, "DRIVER=").filter(|&driver| driver == "amdgpu")?;
            let device = drm::device(driver, files::field(&description, "PCI_SLOT_NAME=")?, catalog);
            let monitor = files::numbered(folder.join("hwmon"), "hwmon").pop().unwrap_or(folder.clone());
            Some(Self { catalog: catalog.clone(), device, folder, monitor, has_highest_clock: false })
        };
        files::numbered(root.join("sys/class/drm"), "card").into_iter().filter_map(open).collect()
    }
}

impl Sensor for Card {
    fn read(&mut self, _pids: &[u32], _elapsed_ns: u64) -> Vec<Reading> {
        let Self { catalog, device, folder, monitor, has_highest_clock } = self;
        // Reading any of the others would wake a laptop's sleeping GPU.
        let is_asleep = files::text(folder.join("power/runtime_status")).starts_with("suspend");
        if is_asleep || !catalog.with_devices(|devices, _| devices.is_worth_polling(*device)) {
            return Vec::new();
        }
        if !std::mem::replace(has_highest_clock, true)
            && let Some(hertz) = highest_clock_hz(&files::text(folder.join("pp_dpm_sclk")))
        {
            let key = AttributeKey::MaxClockHz.name();
            catalog.with(|out| out.set_attribute(Entity::Device(*device), key, Value::Unsigned(hertz)));
        }
        let own = |name| files::number(folder.join(name));
        let first_of = |names: &[&str]| names.iter().find_map(|name| files::number(monitor.join(name)));
        let values = [
            (CounterName::GpuUtilization, own("gpu_busy_percent")),
            (CounterName::GpuMemoryUtilization, own("mem_busy_percent")),
            (CounterName::GpuClock, first_of(&["freq1_input"])),
            (CounterName::GpuMemoryClock, first_of(&["freq2_input"])),
            (
                CounterName::GpuPower,
                first_of(&["power1_input", "power1_average"]).map(|microwatts| microwatts / 1e6),
            ),
            (CounterName::GpuTemperature, first_of(&["temp1_input", "temp2_input"]).map(|milli| milli / 1e3)),
            (CounterName::GpuMemoryUsed, own("mem_info_vram_used")),
        ];
        let reasons = reasons_for_throttling(&std::fs::read(folder.join("gpu_metrics")).unwrap_or_default());
        Subject::Gpu(*device).readings(values.into_iter().chain(throttling(reasons)))
    }
}

#[cfg(test)]
mod tests {
    use super::super::reading::describe;
    use super::*;

    fn metrics(version: [u8; 2], offset: usize, bits: u64) -> Vec<u8> {
        [&[0, 0][..], &version, &vec![0; offset - 4], &bits.to_ne_bytes()].concat()
    }

    #[test]
    fn a_card_is_read_in_our_units_unless_it_is_asleep() {
        let (root, catalog) = (tempfile::tempdir().unwrap(), Catalog::default());
        let cards = root.path().join("sys/class/drm");
        files::write_all(
            &cards,
            &[
                ("card0/device/uevent", "DRIVER=i915\nPCI_SLOT_NAME=0000:00:02.0\n"),
                ("card1-DP-1/device/uevent", "DRIVER=amdgpu\nPCI_SLOT_NAME=0000:0a:00.0\n"),
                ("card1/device/uevent", "DRIVER=amdgpu\nPCI_ID=1002:73BF\nPCI_SLOT_NAME=0000:0a:00.0\n"),
                ("card1/device/gpu_busy_percent", "97\n"),
                ("card1/device/mem_info_vram_used", "1048576\n"),
                ("card1/device/hwmon/hwmon3/freq1_input", "1800000000\n"),
                ("card1/device/hwmon/hwmon3/power1_average", "203500000\n"),
                ("card1/device/hwmon/hwmon3/temp1_input", "71000\n"),
            ],
        );
        std::fs::write(cards.join("card1/device/gpu_metrics"), metrics([1, 3], 112, 1)).unwrap();
        let Ok([mut card]) = <[_; 1]>::try_from(Card::find_all(root.path(), &catalog)) else {
            panic!("one is AMD's")
        };
        let expected = "gpu_utilization 97, gpu_clock 1800000000, gpu_power 203.5, gpu_temperature 71, gpu_memory_used 1048576, \
                        gpu_throttled_by_power 100, gpu_throttled_by_heat 0, gpu_throttled_by_other 0";
        assert_eq!(describe(card.read(&[], 0)).join(", "), expected);

        let uuid = [0_u32, 10, 0, 0].map(u32::to_ne_bytes).concat();
        assert_eq!(catalog.with_devices(|devices, out| devices.of_api("RADV", &uuid, 0, out)), card.device);
        files::write_all(&cards, &[("card1/device/power/runtime_status", "suspended\n")]);
        assert!(card.read(&[], 0).is_empty());
    }

    #[test]
    fn reasons_come_only_from_versions_that_have_them() {
        assert_eq!(reasons_for_throttling(&metrics([2, 3], 120, 1 << 36)), Some([false, true, false]));
        for unknown in
            [metrics([1, 4], 112, 1), metrics([1, 3], 112, u64::MAX), metrics([1, 3], 50, 1), Vec::new()]
        {
            assert_eq!(reasons_for_throttling(&unknown), None);
        }
        assert_eq!(highest_clock_hz("0: 500Mhz\n1: 2660Mhz *\nS: 19Mhz\n"), Some(2_660_000_000));
    }
}
