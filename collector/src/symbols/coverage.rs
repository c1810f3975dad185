//! Counts how many of each module's samples have a function name, and warns about the modules where few do.

use super::code::{JIT_PATH, KERNEL_PATH};
use crate::outcome::Warning;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_vocabulary::WarningCode;

/// A module gets a warning only if it has this many samples, and a twentieth of all of them.
const MIN_SAMPLES: u64 = 50;

/// How many samples had their leaf in a module, and how many of those have a name.
pub struct Coverage {
    pub path: String,
    pub build_id: String,
    pub samples: u64,
    pub named: u64,
}

/// Adds up leaves by module, with the most sampled module first. Each leaf is its module's path and build id, its number
/// of samples, and whether it has a name. Modules are told apart by path, so all processes' generated code counts as one.
pub fn measure_coverage<'a>(leaves: impl Iterator<Item = ((&'a str, &'a str), u64, bool)>) -> Vec<Coverage> {
    let mut totals = BTreeMap::<_, (u64, u64)>::new();
    for (module, count, is_named) in leaves {
        let (samples, named) = totals.entry(module).or_default();
        *samples += count;
        if is_named {
            *named += count;
        }
    }
    let mut modules = Vec::new();
    for ((path, build_id), (samples, named)) in totals {
        modules.push(Coverage { path: path.into(), build_id: build_id.into(), samples, named });
    }
    modules.sort_by_key(|module| Reverse(module.samples));
    modules
}

/// A warning for each module that has a good share of the `total` samples, with names for under a tenth of its own.
pub fn missing_symbol_warnings(modules: &[Coverage], total: u64) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for module in modules {
        if module.named * 10 < module.samples && module.samples >= MIN_SAMPLES.max(total.div_ceil(20)) {
            let message = format!(
                "{} has {}% of the samples and {} function names\n{}",
                module.path.replace('\n', "\\n"),
                100 * module.samples / total,
                if module.named == 0 { "no" } else { "few" },
                cause_and_fix(module)
            );
            warnings.push(Warning { code: WarningCode::NoSymbols, message });
        }
    }
    warnings
}

fn cause_and_fix(module: &Coverage) -> String {
    match module.path.as_str() {
        KERNEL_PATH => "the kernel hides its addresses\nrecord as root".into(),
        // The vDSO, and pages such as `[vsyscall]`.
        path if path.starts_with('[') && path != JIT_PATH => "this code is the kernel's, and has few symbols".into(),
        JIT_PATH => "this code was compiled while the program ran, by a language's runtime or by a software GPU driver\n\
            a runtime names such code in /tmp/perf-PID.map if you ask: run `node --perf-basic-prof --interpreted-frames-native-stack`, `python -X perf`, \
            `java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit`, or .NET with DOTNET_PerfMapEnabled=1"
            .into(),
        _ if module.build_id.is_empty() => "it is stripped and has no build id, or its file could not be read\n\
            record a build that has its symbol table"
            .into(),
        _ => format!(
            "it is stripped, so its functions show as offsets; its build id is {}\n\
             install its debug package, or run `trace symbolize FILE --symbol-path DIR` on a folder with its debug file",
            module.build_id
        ),
    }
}
