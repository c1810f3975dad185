//! Names the instructions of a trace after it was recorded.

use super::Refusal;
use super::names::Names;
use super::search::Search;
use crate::Warning;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use trace_format::{Amendment, Location, ModuleId, Trace};

/// What [`symbolize`] found.
pub struct Symbolized {
    pub amendment: Amendment,
    /// The path of each module that gained names or lines, and for how many addresses.
    pub improved: Vec<(String, usize)>,
    /// The path and build id of each that still has addresses with no name.
    pub unnamed: Vec<(String, String)>,
    pub warnings: Vec<Warning>,
}

/// Looks in `folders` for the debug files of a trace's modules, by their build ids.
pub fn symbolize(trace: &Trace, folders: Vec<PathBuf>) -> Symbolized {
    let (catalog, mut search) = (trace.catalog(), Search::new(folders));
    let mut lacking = BTreeMap::<ModuleId, Vec<_>>::new();
    for (id, location) in
        catalog.locations().filter(|(_, location)| location.symbols.iter().all(|symbol| symbol.line == 0))
    {
        lacking.entry(location.module).or_default().push((id, location));
    }
    let (mut amendment, mut improved, mut unnamed) = (Amendment::of(trace), Vec::new(), Vec::new());
    for (module, locations) in lacking {
        let (path, build_id) = (&catalog[catalog[module].path], &catalog[catalog[module].build_id]);
        let names = Names::of_build(Path::new(path), build_id, &mut search).unwrap_or_default();
        let (mut gained, mut left) = (0, 0);
        for (id, location) in locations {
            let functions = names.functions_at(location.address);
            if functions.iter().any(|function| location.symbols.is_empty() || function.line > 0) {
                let symbols =
                    functions.iter().map(|function| function.symbol(|text| amendment.text(text))).collect();
                amendment.replace_location(id, Location { symbols, ..location.clone() });
                gained += 1;
            } else {
                left += usize::from(location.symbols.is_empty());
            }
        }
        if gained > 0 {
            improved.push((path.to_owned(), gained));
            for (id, warning) in catalog.warnings() {
                if &catalog[warning.code] == "no-symbols"
                    && catalog[warning.message].starts_with(&format!("{path} has "))
                {
                    amendment.withdraw_warning(id);
                }
            }
        } else if left > 0 && !path.starts_with('[') {
            unnamed.push((path.to_owned(), build_id.to_owned()));
        }
    }
    let warnings = search
        .refusals
        .iter()
        .map(|refusal| Warning { code: Refusal::CODE.into(), message: refusal.lines().join("\n") });
    Symbolized { amendment, improved, unnamed, warnings: warnings.collect() }
}
