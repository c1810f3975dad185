//! The library, the drivers and the device of each API in the table that has a library.

use super::check::{Check, Health};
use super::cupti;
use super::files::{files_in, library, listed_in, xdg_folders};
use std::path::PathBuf;
use trace_vocabulary::{Api, Drivers, Row};

pub fn checks() -> Vec<Check> {
    Api::ALL
        .into_iter()
        .filter(|api| !api.row().libraries.is_empty() && api.row().flag.is_none())
        .map(check)
        .collect()
}

fn check(api: Api) -> Check {
    let (name, Row { libraries, drivers, advice, .. }) = (api.title(), api.row());
    let without_driver = |finding: String| Check::new(name, Health::Limited, finding, advice.no_driver);
    let Some(found) = libraries.iter().find_map(|stem| library(&format!("{stem}.so"))) else {
        if !drivers.devices.is_empty() && drivers.has_device() {
            return without_driver(format!("there is a GPU for it, but no {}.so", libraries[0]));
        }
        let hint = if drivers.devices.is_empty() { "; a program may bring its own" } else { "" };
        return Check::new(name, Health::Absent, format!("no {}.so is installed{hint}", libraries[0]), "");
    };
    if !drivers.has_device() {
        return without_driver(format!("{}, with no device", found.display()));
    }
    if let Some(advice) = &advice.profiling_library {
        return cupti::check(name, &found, advice);
    }
    if drivers.folders.is_empty() {
        return Check::good(name, found.display().to_string());
    }
    match &installed(drivers)[..] {
        [] => without_driver(format!("{}, with no driver", found.display())),
        names => Check::good(name, format!("{}; drivers: {}", found.display(), names.join(", "))),
    }
}

/// The names of the drivers whose manifests a loader would find.
fn installed(drivers: &Drivers) -> Vec<String> {
    let chosen = drivers.variables.iter().map(|name| listed_in(name)).find(|places| !places.is_empty());
    let expand = |&folder: &&str| {
        if folder.starts_with('/') { vec![PathBuf::from(folder)] } else { xdg_folders(folder) }
    };
    let places = chosen.unwrap_or_else(|| drivers.folders.iter().flat_map(expand).collect());
    let manifests =
        places.iter().flat_map(|place| files_in(place).chain(place.is_file().then(|| place.clone())));
    let mut names: Vec<_> =
        manifests.filter_map(|path| Some(path.file_prefix()?.to_string_lossy().into_owned())).collect();
    names.sort();
    names.dedup();
    names
}
