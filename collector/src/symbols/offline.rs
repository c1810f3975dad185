//! Names the instructions of a trace after it was recorded.

use super::cache::{SymbolCache, TableLoading};
use super::code::{Code, CodeSource, KERNEL_PATH, VDSO_PATH};
use super::coverage::{Leaf, measure_coverage, missing_symbol_warnings};
use super::elf::ElfFile;
use super::file::FileSymbols;
use super::frame::SourceFrame;
use super::kernel::{self, KernelSymbols};
use super::search::DebugFileSearch;
use crate::outcome::Warning;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use trace_format::{Amendment, Kind, Location, LocationId, Merge, ModuleId, Order, Trace, Window};
use trace_vocabulary::{FactKey, WarningCode};

/// What [`symbolize`] found.
pub struct Symbolized {
    pub amendment: Amendment,
    /// The path of each module that gained names or lines, and for how many addresses.
    pub improved: Vec<(String, usize)>,
    /// The path and build id of each that still has addresses with no name.
    pub unnamed: Vec<(String, String)>,
    pub warnings: Vec<Warning>,
}

/// The file that a module's path leads to on this machine, which may be of another build by now.
fn open_module(path: &str) -> Option<ElfFile> {
    if path == VDSO_PATH {
        Code::new(ModuleId::NONE, path.into(), CodeSource::vdso()?).elf()
    } else {
        ElfFile::open(Path::new(path))
    }
}

struct OfflineLookup {
    search: DebugFileSearch,
    cache: SymbolCache,
    is_same_boot: bool,
    /// It was imported on the machine where it was recorded, so a file with no build id is taken to be the same one.
    trusts_paths: bool,
}

impl OfflineLookup {
    /// The functions at each of `addresses`. `None` when nothing here is of the module's build.
    fn look_up(&mut self, path: &str, build_id: &str, addresses: &[u64]) -> Option<Vec<Vec<SourceFrame>>> {
        if path == KERNEL_PATH && self.is_same_boot {
            let names = KernelSymbols::new(&self.cache)?;
            return Some(addresses.iter().map(|&address| names.static_functions_at(address)).collect());
        }
        let names = match open_module(path)
            .filter(|own| (self.trusts_paths || !build_id.is_empty()) && own.build_id == build_id)
        {
            Some(own) => FileSymbols::of_file(own, None, &mut self.search, &self.cache)?,
            None => FileSymbols::of_build(Path::new(path), build_id, &mut self.search, &self.cache)?,
        };
        Some(addresses.iter().map(|&address| names.functions_at(address)).collect())
    }
}

/// Works the `no-symbols` warnings out again from the samples, now that more locations have names.
///
/// A stored warning does not say which module it is about. So the old ones are replaced by those that still apply, and
/// any that are left over are withdrawn.
fn update_warnings(trace: &Trace, newly_named: &FxHashSet<LocationId>, amendment: &mut Amendment) {
    let catalog = trace.catalog();
    let old: Vec<_> =
        catalog.warnings().filter(|(_, old)| &catalog[old.code] == WarningCode::NoSymbols.name()).collect();
    if old.is_empty() {
        return;
    }
    let (mut leaves, mut total) = (FxHashMap::<LocationId, u64>::default(), 0);
    let mut samples = Merge::new(trace, Order::Start, Window::ALL, |kind| kind == Kind::SAMPLE, |_| true);
    while let Some((segment, sample)) = samples.next_event() {
        total += 1;
        let leaf = segment.stack(&sample).map_or(LocationId::NONE, |stack| catalog[stack].location);
        if leaf != LocationId::NONE {
            *leaves.entry(leaf).or_default() += 1;
        }
    }
    let coverage = measure_coverage(leaves.into_iter().map(|(leaf, samples)| {
        let module = &catalog[catalog[leaf].module];
        let is_named = !catalog[leaf].symbols.is_empty() || newly_named.contains(&leaf);
        Leaf {
            module: (&catalog[module.path], &catalog[module.build_id]),
            samples,
            is_named,
            is_reused: false,
            was_unreadable: false,
        }
    }));
    let mut current = missing_symbol_warnings(&coverage, total).into_iter();
    for (id, old) in old {
        match current.next() {
            Some(warning) => {
                let message = amendment.text(&warning.message);
                amendment.replace_warning(id, trace_format::Warning { message, ..old.clone() });
            }
            None => amendment.withdraw_warning(id),
        }
    }
}

/// Finds names for a trace's addresses. They come from this machine's own files, where those have the right build id,
/// and from the debug files in `folders`.
pub fn symbolize(trace: &Trace, folders: Vec<PathBuf>) -> Symbolized {
    let catalog = trace.catalog();
    let is_same_boot =
        kernel::boot_id().is_some_and(|boot| catalog.fact(FactKey::Boot.name()) == Some(&boot));
    let mut finder = OfflineLookup {
        search: DebugFileSearch::new(folders),
        cache: SymbolCache::new(TableLoading::Copy),
        is_same_boot,
        trusts_paths: catalog.fact(FactKey::Imported.name()).is_some()
            && catalog.fact(FactKey::Host.name()) == Some(&crate::host::host()),
    };
    let mut lacking = BTreeMap::<ModuleId, Vec<_>>::new();
    for (id, location) in
        catalog.locations().filter(|(_, location)| location.symbols.iter().all(|symbol| symbol.line == 0))
    {
        lacking.entry(location.module).or_default().push((id, location));
    }
    let (mut amendment, mut improved, mut unnamed) = (Amendment::of(trace), Vec::new(), Vec::new());
    let mut newly_named = FxHashSet::default();
    for (module, locations) in lacking {
        let (path, build_id) = (&catalog[catalog[module].path], &catalog[catalog[module].build_id]);
        let addresses: Vec<_> = locations.iter().map(|(_, location)| location.address).collect();
        // If a parser panics on a file, only that file's names are lost.
        let found = catch_unwind(AssertUnwindSafe(|| finder.look_up(path, build_id, &addresses)));
        let mut found = found.unwrap_or_default().unwrap_or_default().into_iter();
        let (mut gained, mut left) = (0, 0);
        for (id, location) in locations {
            let functions = found.next().unwrap_or_default();
            if functions.iter().any(|function| location.symbols.is_empty() || function.line > 0) {
                let symbols =
                    functions.iter().map(|function| function.symbol(|text| amendment.text(text))).collect();
                amendment.replace_location(id, Location { symbols, ..location.clone() });
                newly_named.insert(id);
                gained += 1;
            } else if location.symbols.is_empty() {
                left += 1;
            }
        }
        if gained > 0 {
            improved.push((path.to_owned(), gained));
        } else if left > 0 && !path.starts_with('[') {
            unnamed.push((path.to_owned(), build_id.to_owned()));
        }
    }
    if !newly_named.is_empty() {
        update_warnings(trace, &newly_named, &mut amendment);
    }
    let warnings = finder
        .search
        .problems
        .iter()
        .map(|problem| Warning { code: problem.code(), message: problem.lines().join("\n") });
    Symbolized { amendment, improved, unnamed, warnings: warnings.collect() }
}
