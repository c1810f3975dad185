//! The libraries and drivers of each GPU API. None is loaded, since a broken one could crash the check-up.

use super::{Check, Health};
use crate::diagnosis::advice;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use trace_vocabulary::Api;

pub fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn listed_in(variable: &str) -> Vec<PathBuf> {
    std::env::var_os(variable)
        .filter(|list| !list.is_empty())
        .map_or(Vec::new(), |list| std::env::split_paths(&list).collect())
}

/// What the dynamic loader would find for a file name that starts with `prefix`.
pub fn library(prefix: &str) -> Option<PathBuf> {
    // The cache holds each library's path as a C string.
    let cache = std::fs::read("/etc/ld.so.cache").unwrap_or_default();
    let cached = cache
        .split(|&byte| byte == 0)
        .filter(|text| text.starts_with(b"/"))
        .map(|path| OsStr::from_bytes(path).into());
    let mut all = listed_in("LD_LIBRARY_PATH").into_iter().flat_map(|folder| files_in(&folder)).chain(cached);
    all.find(|path| {
        path.file_name().is_some_and(|name| name.as_bytes().starts_with(prefix.as_bytes())) && path.exists()
    })
}

/// The folders in which the Vulkan loader looks for `kind` of manifest.
pub fn vulkan_folders(kind: &str) -> Vec<PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let places = [
        ("XDG_CONFIG_HOME", vec![home.join(".config")]),
        ("XDG_CONFIG_DIRS", vec!["/etc/xdg".into()]),
        ("XDG_DATA_HOME", vec![home.join(".local/share")]),
        ("XDG_DATA_DIRS", vec!["/usr/local/share".into(), "/usr/share".into()]),
    ];
    let bases = places
        .into_iter()
        .flat_map(|(name, default)| Some(listed_in(name)).filter(|set| !set.is_empty()).unwrap_or(default));
    bases.chain(["/etc".into()]).map(|base| base.join("vulkan").join(kind)).collect()
}

/// `overrides` are the variables that replace the `folders` of drivers' manifests.
fn api(api: Api, loaders: &[&str], overrides: &[&str], folders: Vec<PathBuf>) -> Check {
    let Some(loader) = loaders.iter().find_map(|name| library(name)) else {
        return Check::new(
            api.title(),
            Health::Absent,
            format!("no {} is installed; a program may bring its own", loaders[0]),
            "",
        );
    };
    let places =
        overrides.iter().map(|name| listed_in(name)).find(|places| !places.is_empty()).unwrap_or(folders);
    let manifests =
        places.iter().flat_map(|place| files_in(place).chain(place.is_file().then(|| place.clone())));
    let mut drivers: Vec<_> =
        manifests.filter_map(|path| Some(path.file_prefix()?.to_string_lossy().into_owned())).collect();
    drivers.sort();
    drivers.dedup();
    match drivers.is_empty() {
        true => Check::new(
            api.title(),
            Health::Limited,
            format!("{}, with no driver", loader.display()),
            advice::init_failed(api),
        ),
        false => Check::good(api.title(), format!("{}; drivers: {}", loader.display(), drivers.join(", "))),
    }
}

fn cuda() -> Check {
    let name = Api::Cuda.title();
    let Some(driver) = library("libcuda.so") else {
        return match advice::has_nvidia_device() {
            true => Check::new(
                name,
                Health::Limited,
                "there is an NVIDIA GPU, but no libcuda",
                advice::init_failed(Api::Cuda),
            ),
            false => Check::new(name, Health::Absent, "no NVIDIA driver is installed", ""),
        };
    };
    let toolkits = [listed_in("CUDA_HOME"), listed_in("CUDA_PATH"), vec!["/usr/local/cuda".into()]].concat();
    let mut files = toolkits
        .iter()
        .flat_map(|toolkit| ["extras/CUPTI/lib64", "lib64", "lib"].map(|folder| toolkit.join(folder)))
        .flat_map(|folder| files_in(&folder));
    let cupti = files
        .find(|path| trace_vocabulary::library_stem(path.as_os_str().as_bytes()) == b"libcupti")
        .or_else(|| library("libcupti.so"));
    match cupti {
        _ if !advice::has_nvidia_device() => Check::new(
            name,
            Health::Limited,
            format!("{}, with no device", driver.display()),
            advice::init_failed(Api::Cuda),
        ),
        _ if trace_protocol::is_jetson() && !rustix::process::geteuid().is_root() => Check::new(
            name,
            Health::Limited,
            "on a Jetson board, CUPTI works only for root",
            advice::CUPTI_DENIED,
        ),
        Some(cupti) => Check::good(name, format!("{}; {}", driver.display(), cupti.display())),
        None => Check::new(
            name,
            Health::Limited,
            format!("{}; no CUPTI, unless the program brings one, as PyTorch does", driver.display()),
            advice::CUPTI_MISSING,
        ),
    }
}

pub fn checks() -> Vec<Check> {
    let egl = ["/etc/glvnd/egl_vendor.d", "/usr/share/glvnd/egl_vendor.d"].map(PathBuf::from).into();
    vec![
        cuda(),
        api(Api::OpenCl, &["libOpenCL.so"], &["OCL_ICD_VENDORS"], vec!["/etc/OpenCL/vendors".into()]),
        api(
            Api::OpenGl,
            &["libGL.so", "libEGL.so"],
            &["__EGL_VENDOR_LIBRARY_FILENAMES", "__EGL_VENDOR_LIBRARY_DIRS"],
            egl,
        ),
        api(
            Api::Vulkan,
            &["libvulkan.so"],
            &["VK_DRIVER_FILES", "VK_ICD_FILENAMES"],
            vulkan_folders("icd.d"),
        ),
    ]
}
