//! What the commands that read traces have in common.

mod content;
mod filters;
pub mod lists;
mod plain;

pub use content::Content;
pub use filters::{Filters, Scope, check_ids};
pub use plain::{PlainFile, stem};

use crate::failure::{Failure, say};
use std::path::{Path, PathBuf};
use trace_analysis::{Input, text};

pub fn open(path: &Path) -> Result<Input, Failure> {
    Ok(open_all(&[path.into()])?.remove(0))
}

pub fn open_all(paths: &[PathBuf]) -> Result<Vec<Input>, Failure> {
    let plain = |path: &PathBuf| PlainFile::of(path, Content::Trace).map_err(|why| unreadable(path, &why));
    // A trace is mapped, so it outlives a temporary copy's name.
    let files = paths.iter().map(plain).collect::<Result<Vec<_>, _>>()?;
    let opened = Input::open_all(&files.iter().map(|file| file.path.clone()).collect::<Vec<_>>());
    let named = paths.iter().zip(opened).map(|(path, input)| match input {
        Ok(input) => Ok(Input { name: path.display().to_string(), ..input }),
        Err(error) => Err(unreadable(path, &error.to_string())),
    });
    named.collect()
}

fn unreadable(path: &Path, why: &str) -> Failure {
    let is_nsight_name = path.extension().is_some_and(|ending| ending == "nsys-rep");
    let meant =
        if is_nsight_name { path.with_extension("trace") } else { path.with_added_extension("trace") };
    let hint = if meant.is_file() { format!("; did you mean {}?", meant.display()) } else { String::new() };
    Failure::usage(format!("cannot read {}: {why}{hint}", path.display()))
}

/// Prints the traces' warnings. Call it last, since damage is found as a file is read.
pub fn repeat_warnings(inputs: &[Input]) {
    for warning in inputs.iter().flat_map(Input::warnings) {
        say(&text::warning(&warning.code, &warning.message));
    }
}

pub fn existing(text: &str) -> Result<PathBuf, String> {
    std::fs::canonicalize(text).map_err(|error| format!("{error}; check the path"))
}

/// The same for the paths of a flag that may be meant for another machine, and so cannot be checked as it is parsed.
pub fn all_existing(flag: &str, paths: &[PathBuf]) -> Result<Vec<PathBuf>, String> {
    let check = |path: &PathBuf| {
        path.canonicalize()
            .map_err(|error| format!("cannot use {flag} {}: {error}; check the path", path.display()))
    };
    paths.iter().map(check).collect()
}

/// Adds `.trace` unless it is there.
pub fn with_extension(path: PathBuf) -> PathBuf {
    if path.as_os_str().as_encoded_bytes().ends_with(b".trace") {
        path
    } else {
        path.with_added_extension("trace")
    }
}
