//! Gives each GPU one id and one number, whichever processes, APIs and counters report it.

use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use trace_format::{CatalogWriter, Device, DeviceId};

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Uuid(Vec<u8>),
    /// For one that has no UUID: its name, and its number in the process or among those that are polled.
    Name(String, u32),
}

#[derive(Default)]
pub struct Devices {
    ids: FxHashMap<Key, DeviceId>,
    by_number: BTreeMap<u32, DeviceId>,
    /// Those that have counters, and those of them that no API has named yet.
    polled: FxHashSet<DeviceId>,
    only_polled: FxHashSet<DeviceId>,
    /// Those that have a queue.
    used: FxHashSet<DeviceId>,
}

impl Devices {
    /// Also says whether it is new.
    fn find_or_add(
        &mut self,
        name: &str,
        uuid: &[u8],
        number: u32,
        out: &mut CatalogWriter,
    ) -> (DeviceId, bool) {
        let uuid = if uuid.iter().any(|&byte| byte != 0) { uuid } else { &[] };
        let key = if uuid.is_empty() { Key::Name(name.into(), number) } else { Key::Uuid(uuid.into()) };
        if let Some(&known) = self.ids.get(&key) {
            return (known, false);
        }
        let uuid: String = uuid.iter().map(|byte| format!("{byte:02x}")).collect();
        let device = Device { number, name: out.text(name), uuid: out.text(&uuid) };
        (*self.ids.entry(key).or_insert(out.add_device(device)), true)
    }

    /// Gives a device the first free number from `wanted` on. One that an API has named may take that of one that is only polled.
    fn assign(&mut self, id: DeviceId, wanted: u32, out: &mut CatalogWriter) {
        let may_take =
            |holder: &DeviceId| !self.only_polled.contains(&id) && self.only_polled.contains(holder);
        let is_free = |number: &u32| self.by_number.get(number).is_none_or(may_take);
        let number = (wanted..u32::MAX).find(is_free).unwrap_or(wanted);
        out.update_device(id, |device| device.number = number);
        if let Some(displaced) = self.by_number.insert(number, id).filter(|_| number != u32::MAX) {
            self.assign(displaced, 0, out);
        }
    }

    /// A device keeps the name and the number that the first API gave it, unless another has that number already. That
    /// happens when each rank sees only its own GPU, as number 0.
    pub fn of_api(&mut self, name: &str, uuid: &[u8], number: u32, out: &mut CatalogWriter) -> DeviceId {
        let (id, is_new) = self.find_or_add(name, uuid, number, out);
        if self.only_polled.remove(&id) {
            self.by_number.retain(|_, holder| *holder != id);
            let name = out.text(name);
            out.update_device(id, |device| device.name = name);
        } else if !is_new {
            return id;
        }
        self.assign(id, number, out);
        id
    }

    /// For a device that has counters. Its name and number hold until an API reports it.
    pub fn of_counters(&mut self, name: &str, uuid: &[u8], out: &mut CatalogWriter) -> DeviceId {
        let (id, is_new) = self.find_or_add(name, uuid, u32::MAX, out);
        self.polled.insert(id);
        if is_new {
            self.only_polled.insert(id);
            self.assign(id, 0, out);
        }
        id
    }

    pub fn note_use(&mut self, id: DeviceId) {
        self.used.insert(id);
    }

    /// Every GPU is polled until the program is seen to use some of them.
    pub fn is_worth_polling(&self, id: DeviceId) -> bool {
        self.used.contains(&id) || self.used.is_disjoint(&self.polled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_was_polled_first_takes_the_programs_number() {
        let (mut devices, out) = (Devices::default(), &mut CatalogWriter::new());
        let polled = [1, 2, 3].map(|uuid| devices.of_counters("GPU", &[uuid], out));
        assert!(polled.iter().all(|&id| devices.is_worth_polling(id)));
        // Two ranks each see only their own GPU.
        assert_eq!([3, 1].map(|uuid| devices.of_api("H100", &[uuid], 0, out)), [polled[2], polled[0]]);
        assert_eq!(devices.by_number, [(0, polled[2]), (1, polled[0]), (2, polled[1])].into());
        devices.note_use(polled[2]);
        assert_eq!(polled.map(|id| devices.is_worth_polling(id)), [false, false, true]);
    }
}
