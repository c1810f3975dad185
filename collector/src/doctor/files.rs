//! Finds libraries and manifests where their loaders would. Nothing is loaded, since a broken driver could crash us.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The paths in an environment variable.
pub fn listed_in(variable: &str) -> Vec<PathBuf> {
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

/// A `relative` folder under each of the XDG configuration and data folders, as Vulkan's loader searches them.
pub fn xdg_folders(relative: &str) -> Vec<PathBuf> {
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
    bases.chain(["/etc".into()]).map(|base| base.join(relative)).collect()
}
