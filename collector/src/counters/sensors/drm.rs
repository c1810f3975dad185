//! Finds the trace's device for a GPU that the kernel knows by its driver and its PCI address.

use crate::output::Catalog;
use trace_format::{DeviceId, Entity, Value};
use trace_vocabulary::AttributeKey;

/// Mesa makes an AMD GPU's UUID from the four numbers of its address, for Vulkan, OpenGL and OpenCL alike.
fn radeon_uuid(address: &str) -> Option<Vec<u8>> {
    let numbers = address.split([':', '.']).map(|number| u32::from_str_radix(number, 16).ok());
    let numbers: [u32; 4] = numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    Some(numbers.map(u32::to_ne_bytes).concat())
}

/// `address` is empty for a GPU that is not on a PCI bus.
pub fn device(driver: &str, address: &str, catalog: &Catalog) -> DeviceId {
    let uuid = radeon_uuid(address).filter(|_| driver == "amdgpu").unwrap_or_default();
    catalog.with_devices(|devices, out| {
        let id = devices.of_counters(format!("{driver} {address}").trim_end(), &uuid, out);
        if !address.is_empty() {
            let address = Value::Text(out.text(address));
            out.set_attribute(Entity::Device(id), AttributeKey::PciAddress.name(), address);
        }
        id
    })
}
