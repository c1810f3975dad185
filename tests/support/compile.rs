//! Builds the tests' C and C++ programs.

use super::{Scratch, program, succeed, tool};
use std::collections::BTreeMap;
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
        static OBJECTS: Mutex<BTreeMap<String, (usize, Arc<Once>)>> = Mutex::new(BTreeMap::new());
        let is_for_linker =
            |flag: &str| !flag.starts_with('-') || flag.starts_with("-l") || flag.starts_with("-Wl,");
        let flags: Vec<_> = flags.iter().copied().filter(|flag| !is_for_linker(flag)).collect();
        let (number, compiled) = {
            let mut objects = OBJECTS.lock().unwrap();
            let next = objects.len();
            objects.entry(format!("{source} {flags:?}")).or_insert((next, Arc::new(Once::new()))).clone()
        };
        let object = format!("{}/{}-{number}.o", env!("CARGO_TARGET_TMPDIR"), env!("CARGO_CRATE_NAME"));
        compiled.call_once_force(|_| {
            drop(succeed(self.compiler(source).args(["-c", "-o", &object, &program(source)]).args(flags)))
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
