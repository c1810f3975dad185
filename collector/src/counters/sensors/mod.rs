//! The sources of counters that belong to a GPU, the machine or a control group. Each has a file here.

mod amdgpu;
mod cgroup;
mod cpufreq;
mod drm;
mod fdinfo;
mod files;
mod load;
mod nvml;
mod reading;

pub use reading::{Reading, Sensor, Subject};

use crate::output::Catalog;
use std::path::Path;

/// Those that this machine has. `root` is the folder that holds `sys`, `proc` and `dev`.
pub fn find(root: &Path, catalog: &Catalog) -> Vec<Box<dyn Sensor>> {
    let mut sensors: Vec<Box<dyn Sensor>> =
        vec![Box::new(cgroup::Quotas::new(root)), Box::new(load::Load::new(root))];
    sensors.extend(cpufreq::Frequencies::find(root).map(|found| Box::new(found) as _));
    sensors.extend(amdgpu::Card::find_all(root, catalog).into_iter().map(|found| Box::new(found) as _));
    sensors.extend(fdinfo::Clients::find(root, catalog).map(|found| Box::new(found) as _));
    sensors.extend(nvml::Gpu::find_all(catalog).into_iter().map(|found| Box::new(found) as _));
    sensors
}
