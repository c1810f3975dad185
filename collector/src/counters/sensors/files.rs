//! Reads the kernel's small text files.

use std::fs;
use std::path::{Path, PathBuf};

/// Empty if it cannot be read.
pub fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// The first word of a file, as a number.
pub fn number(path: impl AsRef<Path>) -> Option<f64> {
    text(path).split_whitespace().next()?.parse().ok()
}

/// The rest of the line that starts with `key`.
pub fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim)
}

/// The entries of a folder whose names are `prefix` and a number, in order of that.
pub fn numbered(folder: impl AsRef<Path>, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let with_number = |entry: fs::DirEntry| {
        Some((entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok()?, entry.path()))
    };
    let mut found: Vec<(u32, _)> = entries.filter_map(with_number).collect();
    found.sort_unstable();
    found.into_iter().map(|(_, path)| path).collect()
}

/// Writes files under `root`, with their folders.
#[cfg(test)]
pub fn write_all(root: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
}
