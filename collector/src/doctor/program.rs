//! Whether the agent can enter a program, and whether its functions will have names.

use super::check::{Check, Health};
use crate::diagnosis::advice;
use crate::launch::program;
use crate::symbols::{self, SymbolDetail};
use std::ffi::OsStr;
use std::io;

pub fn checks(name: &OsStr, agent: &[u8]) -> Vec<Check> {
    let failed = |kind: io::ErrorKind| {
        vec![Check::new(
            "program",
            Health::Broken,
            program::explain_failure(name, &kind.into()).to_string(),
            "",
        )]
    };
    let Some(path) = program::find(name) else { return failed(io::ErrorKind::NotFound) };
    if path.is_dir() || rustix::fs::access(&path, rustix::fs::Access::EXEC_OK).is_err() {
        return failed(io::ErrorKind::PermissionDenied);
    }
    let (file, obstacle) = program::examine(&path, program::libc_need(agent));
    if !file.exists() {
        return failed(io::ErrorKind::NotFound);
    }
    let shown = if file == path {
        path.display().to_string()
    } else {
        format!("{}, run by {}", path.display(), file.display())
    };
    let entry = match (obstacle, advice::runs_elsewhere(name)) {
        (_, Some([why, fix])) => Check::new("program", Health::Limited, format!("{shown}: {why}"), fix),
        (Some(obstacle), _) => {
            let (_, [why, fix]) = advice::obstacle(obstacle);
            Check::new("program", Health::Limited, format!("{shown}: {why}"), fix)
        }
        _ => Check::good(
            "program",
            format!("{shown}: for this architecture and glibc, dynamically linked, and not setuid"),
        ),
    };
    let names = match symbols::symbol_detail_of(&file) {
        SymbolDetail::Lines => Check::good("symbols", "function names, files and lines"),
        SymbolDetail::Functions => {
            Check::good("symbols", "function names; build it with -g for lines and inlined functions")
        }
        SymbolDetail::Stripped => Check::new(
            "symbols",
            Health::Limited,
            "it is stripped, so most of its own functions will show as addresses",
            "install its debug package, or record with --symbol-path DIR",
        ),
    };
    vec![entry, names]
}
