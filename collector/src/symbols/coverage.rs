//! Counts how many of each module's samples have a function name, and warns about the modules where few do.

use super::code::{JIT_PATH, KERNEL_PATH};
use super::debuginfod;
use crate::outcome::Warning;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_vocabulary::WarningCode;

/// A module gets a warning only if it has this many samples, and a twentieth of all of them.
const MIN_SAMPLES: u64 = 50;

/// What generates code: how the names of its modules begin, and how to have it name that code.
const GENERATORS: &[(&[&str], &str)] = &[
    (
        &["node", "libnode"],
        "Node names it if you run `node --perf-basic-prof --interpreted-frames-native-stack`",
    ),
    (&["libjvm"], "Java names it if you run `java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit`"),
    (&["libcoreclr", "libclrjit"], ".NET names it if you set DOTNET_PerfMapEnabled=1"),
    (
        &["swrast_dri", "libgallium", "libvulkan_lvp"],
        "Mesa's software driver runs shaders this way, so read these samples as time spent in shaders",
    ),
];
const UNKNOWN_GENERATOR: &str = "to name it, have whatever compiled it write /tmp/perf-PID.map or a jitdump";

/// How many samples had their leaf in a module, and how many of those have a name.
pub struct Coverage {
    pub path: String,
    pub build_id: String,
    pub samples: u64,
    pub named: u64,
    /// How many are at addresses where a runtime has put more than one function.
    reused: u64,
    was_unreadable: bool,
}

/// An address at which samples were taken.
pub struct Leaf<'a> {
    /// Its path and build id.
    pub module: (&'a str, &'a str),
    pub samples: u64,
    pub is_named: bool,
    pub is_reused: bool,
    /// The module's file could not be opened.
    pub was_unreadable: bool,
}

/// Adds up leaves by module, with the most sampled module first. Modules are told apart by path, so all processes'
/// generated code counts as one.
pub fn measure_coverage<'a>(leaves: impl Iterator<Item = Leaf<'a>>) -> Vec<Coverage> {
    let mut totals = BTreeMap::new();
    for Leaf { module: module @ (path, build_id), samples, is_named, is_reused, was_unreadable } in leaves {
        let empty = || Coverage {
            path: path.into(),
            build_id: build_id.into(),
            samples: 0,
            named: 0,
            reused: 0,
            was_unreadable,
        };
        let total = totals.entry(module).or_insert_with(empty);
        total.samples += samples;
        total.named += if is_named { samples } else { 0 };
        total.reused += if is_reused { samples } else { 0 };
    }
    let mut modules: Vec<_> = totals.into_values().collect();
    modules.sort_by_key(|module| Reverse(module.samples));
    modules
}

/// A warning for each module that has a good share of the `total` samples, with names for under a tenth of its own.
/// Another if a good share may have the wrong name.
pub fn missing_symbol_warnings(modules: &[Coverage], total: u64) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for module in modules {
        let good_share = MIN_SAMPLES.max(total.div_ceil(20));
        if module.reused >= good_share {
            let message = format!(
                "{}% of the samples may have the wrong function's name\n\
                 the runtime put several functions at their addresses in quick succession, and its perf map does not say when\n\
                 have it keep its compiled code, or record a shorter run",
                100 * module.reused / total
            );
            warnings.push(Warning { code: WarningCode::AmbiguousNames, message });
        }
        if module.named * 10 < module.samples && module.samples >= good_share {
            let message = format!(
                "{} has {}% of the samples and {} function names\n{}",
                module.path.replace('\n', "\\n"),
                100 * module.samples / total,
                if module.named == 0 { "no" } else { "few" },
                cause_and_fix(module, modules)
            );
            warnings.push(Warning { code: WarningCode::NoSymbols, message });
        }
    }
    warnings
}

fn cause_and_fix(module: &Coverage, all: &[Coverage]) -> String {
    match module.path.as_str() {
        KERNEL_PATH => "the kernel hides its addresses\nrecord as root".into(),
        // The vDSO, and pages such as `[vsyscall]`.
        path if path.starts_with('[') && path != JIT_PATH => {
            "this code is the kernel's, and has few symbols".into()
        }
        JIT_PATH => {
            let file_names = || all.iter().filter_map(|module| module.path.rsplit('/').next());
            let is_present =
                |starts: &[&str]| file_names().any(|name| starts.iter().any(|start| name.starts_with(start)));
            let present = GENERATORS.iter().filter(|(starts, _)| is_present(starts));
            let lines: Vec<_> = present.map(|&(_, advice)| advice).collect();
            let advice = if lines.is_empty() { UNKNOWN_GENERATOR.into() } else { lines.join("\n") };
            format!("this code was compiled while the program ran\n{advice}")
        }
        _ if module.was_unreadable => {
            "its file was deleted or unreadable before the recorder could open it, as when a runtime unpacks a library and removes it once loaded\n\
            have the program keep the file, or record as root, who can open it through the process"
                .into()
        }
        _ if module.build_id.is_empty() => {
            "it is stripped and has no build id\nrecord a build that has its symbol table".into()
        }
        _ => format!(
            "it is stripped, so its functions show as offsets; its build id is {}{}\n\
             install its debug package, or run `trace symbolize FILE --symbol-path DIR` on a folder with its debug file",
            module.build_id,
            if debuginfod::has_servers() { ", and no server in DEBUGINFOD_URLS gave its debug file" } else { "" }
        ),
    }
}
