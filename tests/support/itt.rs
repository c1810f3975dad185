//! Builds C programs that use Intel's ITT.

use super::{Scratch, repository, succeed};
use serde_json::Value;
use std::process::Command;

/// Intel's C source for the part of ITT that programs link. It comes in the `ittapi-sys` crate.
fn linked_part() -> String {
    let arguments = ["metadata", "--format-version=1", "--locked", "--filter-platform=host-tuple"];
    let metadata = succeed(Command::new(env!("CARGO")).current_dir(repository("")).args(arguments));
    let metadata: Value = metadata.parse().unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "ittapi-sys");
    package.unwrap()["manifest_path"].as_str().unwrap().replace("Cargo.toml", "c-library")
}

pub fn build(scratch: &Scratch, program: &str) -> String {
    let library = linked_part();
    let (include, source) =
        (format!("-isystem{library}/include"), format!("{library}/src/ittnotify/ittnotify_static.c"));
    succeed(scratch.command("cc").args(["-c", "-o", "itt.o", &include, &source]));
    scratch.build(program, &[&include, "itt.o"])
}
