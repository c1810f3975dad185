//! Builds the tests' C and C++ programs.

use super::{Scratch, program, succeed, tool};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, Once};

impl Scratch {
    fn compiler(&self, source: &str) -> Command {
        let mut compiler = self.own_command(if source.ends_with(".cpp") { "c++" } else { "cc" });
        compiler.args([
            "-O2",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-pthread",
            "-D_GNU_SOURCE",
            "-isystem",
            &tool("include"),
        ]);
        compiler
    }

    /// Many tests run the same program, so it is compiled once for each set of flags.
    pub fn object(&self, source: &str, flags: &[&str]) -> String {
        static OBJECTS: Mutex<BTreeMap<u64, Arc<Once>>> = Mutex::new(BTreeMap::new());
        let is_for_linker =
            |flag: &str| !flag.starts_with('-') || flag.starts_with("-l") || flag.starts_with("-Wl,");
        let flags: Vec<_> = flags.iter().copied().filter(|flag| !is_for_linker(flag)).collect();
        let key = BuildHasherDefault::<DefaultHasher>::default().hash_one((source, &flags));
        let compiled = OBJECTS.lock().unwrap().entry(key).or_insert_with(|| Arc::new(Once::new())).clone();
        let object = format!("{}/{key:x}.o", env!("CARGO_TARGET_TMPDIR"));
        compiled.call_once_force(|_| {
            // Another process of tests may be linking the same object.
            let unfinished = format!("{object}.{}", std::process::id());
            succeed(self.compiler(source).args(["-c", "-o", &unfinished, &program(source)]).args(flags));
            std::fs::rename(unfinished, &object).unwrap();
        });
        object
    }

    /// Builds a C or C++ file of `tests/programs`, or one given by its full path, into `output` here. Each flag is one word.
    #[track_caller]
    pub fn build_as(&self, output: &str, source: &str, flags: &[&str]) -> String {
        let input = if Path::new(source).is_absolute() { source.into() } else { self.object(source, flags) };
        succeed(self.compiler(source).args(["-o", output, &input]).args(flags).arg("-ldl"));
        format!("./{output}")
    }

    #[track_caller]
    pub fn build(&self, source: &str, flags: &[&str]) -> String {
        self.build_as(Path::new(source).file_stem().unwrap().to_str().unwrap(), source, flags)
    }
}
