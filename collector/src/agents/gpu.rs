//! GPU queues, and the clocks of their devices.

use crate::output::Catalog;
use rustc_hash::FxHashMap;
use trace_format::{DeviceId, Entity, Kind, Nanos, ProcessId, Track, TrackId, Value};
use trace_ringbuf::{Corrupt, Message};
use trace_vocabulary::{Api, AttributeKey};

/// How fast a device's clock is taken to drift from ours at most: 1 in 5,000, or 200 ppm.
const DRIFT_DIVISOR: i128 = 5000;

const NO_QUEUE: Corrupt = Corrupt("a record uses a queue that was never described");

/// Nanoseconds on a device's clock, with the bounds that the host saw.
#[derive(Clone, Copy)]
pub struct DeviceTimes {
    /// Read no earlier than `launch`.
    pub queued: u64,
    pub start: u64,
    /// Read no later than `seen`.
    pub end: u64,
    pub launch: Nanos,
    pub seen: Nanos,
}

/// The offset from a device's clock to ours.
///
/// A command is queued after its launch began, so the offset is at least `launch - queued`. We keep the highest such
/// bound, and lower it by as much as the clocks may have drifted since. The estimate is then never too high, so work
/// never ends after the wait that saw it finish. It is also at least each command's own bound, so work never starts
/// before its launch.
#[derive(Default)]
struct DeviceClock {
    /// The bound, and the device's time when it was taken.
    best: Option<(i128, u64)>,
}

impl DeviceClock {
    fn offset(&mut self, times: &DeviceTimes) -> i128 {
        let own = i128::from(times.launch.0) - i128::from(times.queued);
        let older =
            self.best.map(|(offset, at)| offset - i128::from(at.abs_diff(times.queued)) / DRIFT_DIVISOR);
        // A bound that would put the start after the wait was taken before the clock jumped.
        let ceiling = i128::from(times.seen.0) - i128::from(times.start);
        older
            .filter(|&older| own < older && older <= ceiling)
            .unwrap_or_else(|| self.best.insert((own, times.queued)).0)
    }
}

#[derive(Default)]
struct Queue {
    track: TrackId,
    clock: u64,
    /// The process's number for its device.
    device: u32,
    /// The end of the last command, on the device's clock and on ours.
    last_end: (u64, Nanos),
}

impl Queue {
    /// The command's start and end: as long as the device says if that fits between its launch and `seen`.
    fn place(&mut self, times: &DeviceTimes, offset: i128) -> (Nanos, Nanos) {
        let length = times.end.saturating_sub(times.start);
        let mut start = Nanos((i128::from(times.start) + offset).clamp(0, Nanos::MAX.0.into()) as u64);
        // The offset moves a little between commands, which must not make neighbours overlap.
        if times.start >= self.last_end.0 {
            start = start.max(self.last_end.1);
        }
        let start = start.min(Nanos(times.seen.0.saturating_sub(length))).max(times.launch);
        let end = Nanos(start.0.saturating_add(length)).min(times.seen).max(start);
        self.last_end = (times.end, end);
        (start, end)
    }
}

/// The queues of one process.
#[derive(Default)]
pub struct Queues {
    queues: FxHashMap<(Api, u64), Queue>,
    clocks: FxHashMap<(Api, u64), DeviceClock>,
    devices: FxHashMap<(Api, u32), DeviceId>,
}

impl Queues {
    /// Takes a [`Message::Queue`]. Each ring that uses a queue sends its own.
    pub fn describe(&mut self, message: Message, process: ProcessId, catalog: &Catalog) {
        let Message::Queue { api, id, clock, name, device, device_name, uuid } = message else { return };
        if !device_name.is_empty() {
            self.name_device(api, device, device_name, uuid, catalog);
        }
        self.queues.entry((api, id)).or_insert_with(|| {
            let (number, device) = (device, self.devices.get(&(api, device)).copied().unwrap_or_default());
            catalog.with_devices(|devices, _| devices.note_use(device));
            let (source, name) = (catalog.text(api.name()), catalog.text(&String::from_utf8_lossy(name)));
            let track = Track {
                number: id as u32 as u64,
                process,
                device,
                source,
                name,
                kind: Kind::GPU,
                ..Track::default()
            };
            Queue {
                track: catalog.with(|catalog| catalog.add_or_share_track(track)),
                clock,
                device: number,
                ..Queue::default()
            }
        });
    }

    /// A device's name may come before its queues or after them.
    pub fn name_device(&mut self, api: Api, number: u32, name: &[u8], uuid: &[u8], catalog: &Catalog) {
        let device = catalog
            .with_devices(|devices, out| devices.of_api(&String::from_utf8_lossy(name), uuid, number, out));
        if self.devices.insert((api, number), device).is_none() {
            for (_, queue) in
                self.queues.iter().filter(|((its_api, _), queue)| (*its_api, queue.device) == (api, number))
            {
                catalog.with(|catalog| catalog.update_track(queue.track, |track| track.device = device));
                catalog.with_devices(|devices, _| devices.note_use(device));
            }
        }
    }

    pub fn set_device_attribute(&self, device: (Api, u32), key: &[u8], value: u64, catalog: &Catalog) {
        let key = str::from_utf8(key).ok().and_then(AttributeKey::from_name);
        if let Some((&device, key)) = self.devices.get(&device).zip(key) {
            catalog.with(|out| out.set_attribute(Entity::Device(device), key.name(), Value::Unsigned(value)));
        }
    }

    /// Gives a name to each device that the driver never described, so that reports can tell them apart.
    pub fn finish(&mut self, catalog: &Catalog) {
        for (api, number) in
            self.queues.iter().map(|((api, _), queue)| (*api, queue.device)).collect::<Vec<_>>()
        {
            if !self.devices.contains_key(&(api, number)) {
                self.name_device(api, number, format!("{} device", api.title()).as_bytes(), &[], catalog);
            }
        }
    }

    pub fn track(&self, api: Api, queue: u64) -> Result<TrackId, Corrupt> {
        self.queues.get(&(api, queue)).map(|queue| queue.track).ok_or(NO_QUEUE)
    }

    /// A command's track, start and end.
    pub fn place(
        &mut self,
        api: Api,
        queue: u64,
        times: DeviceTimes,
    ) -> Result<(TrackId, Nanos, Nanos), Corrupt> {
        let queue = self.queues.get_mut(&(api, queue)).ok_or(NO_QUEUE)?;
        let offset = self.clocks.entry((api, queue.clock)).or_default().offset(&times);
        let (start, end) = queue.place(&times, offset);
        Ok((queue.track, start, end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs commands on a device whose clock is `device(true time)`, and gives the worst error in a start.
    fn worst_error(device: impl Fn(u64) -> u64) -> u64 {
        let (mut clock, mut queue, mut now, mut worst) = (DeviceClock::default(), Queue::default(), 1000, 0);
        for number in 0..5000_u64 {
            let noise = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
            let (launch, queued) = (now, now + 1000 + noise % 20_000);
            let (start, end) = (queued + 3000, queued + 3000 + noise % 5_000_000);
            now = end + 2000;
            let times = DeviceTimes {
                queued: device(queued),
                start: device(start),
                end: device(end),
                launch: Nanos(launch),
                seen: Nanos(now),
            };
            let placed = queue.place(&times, clock.offset(&times));
            assert!(launch <= placed.0.0 && placed.0 <= placed.1 && placed.1.0 <= now, "command {number}");
            worst = worst.max(placed.0.0.abs_diff(start));
        }
        worst
    }

    #[test]
    fn work_stays_between_launch_and_wait_under_offset_drift_and_jumps() {
        assert!(worst_error(|time| time + 141_000_000) <= 24_000);
        assert!(worst_error(|time| u64::MAX / 2 + time + time / 10_000) <= 24_000);
        assert!(worst_error(|time| 5 + time - time / 10_000) <= 24_000);
        assert!(worst_error(|time| time + time / 3_000_000_000 * 1_000_000_000) <= 24_000);
    }
}
