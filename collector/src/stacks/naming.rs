//! Sends new locations off to be named, and stores the names as they come back.

use super::locations::{Locations, UnnamedLocations};
use crate::output::Catalog;
use crate::symbols::{Answer, Code, CodeSource, Coverage, Leaf, SearchProblem, Symbolizer, measure_coverage};
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::{LocationId, ModuleId};

pub struct Naming {
    pub(super) locations: Locations,
    pub symbolizer: Symbolizer,
    catalog: Catalog,
    /// Addresses in generated code. A runtime may list a function only after it has run, so these are looked up again
    /// later.
    generated: FxHashMap<ModuleId, UnnamedLocations>,
    /// Those among them at which more than one function has been.
    reused: FxHashSet<LocationId>,
    /// The modules whose files could not be opened.
    unreadable: FxHashSet<ModuleId>,
    pub problems: Vec<SearchProblem>,
}

fn is_generated(code: &Code) -> bool {
    matches!(code.source, CodeSource::Jit(_))
}

impl Naming {
    pub fn new(symbolizer: Symbolizer, catalog: Catalog) -> Self {
        let locations = Locations::new(catalog.clone());
        Self {
            locations,
            symbolizer,
            catalog,
            generated: FxHashMap::default(),
            reused: FxHashSet::default(),
            unreadable: FxHashSet::default(),
            problems: Vec::new(),
        }
    }

    /// Requests names for new addresses in generated code. Call it often, since a runtime may reuse an address for
    /// another function.
    pub fn request_jit_names(&mut self) {
        for UnnamedLocations { code, module, addresses } in self.locations.take_unnamed(is_generated) {
            self.symbolizer.ask(code.clone(), addresses.clone());
            let fresh = || UnnamedLocations { code: code.clone(), module, addresses: Vec::new() };
            self.generated.entry(code.id).or_insert_with(fresh).addresses.extend(addresses);
        }
    }

    /// Requests names for all new locations. They are looked up when a core is idle.
    pub fn ask(&mut self) {
        self.request_jit_names();
        for UnnamedLocations { code, addresses, .. } in
            self.locations.take_unnamed(|code| !is_generated(code))
        {
            if matches!(code.source, CodeSource::Missing) {
                self.unreadable.insert(code.id);
            }
            self.symbolizer.ask(code, addresses);
        }
        self.retry_jit_names(|unnamed| unnamed.module.strong_count() == 0);
    }

    /// Makes a last request for the addresses of each generated module that `is_due` selects.
    fn retry_jit_names(&mut self, is_due: impl Fn(&UnnamedLocations) -> bool) {
        for (_, UnnamedLocations { code, addresses, .. }) in
            self.generated.extract_if(|_, unnamed| is_due(unnamed))
        {
            self.symbolizer.ask(code, addresses);
        }
    }

    /// Requests every name that is still missing, at once, because a trace is about to be written.
    pub fn request_all_urgently(&mut self) {
        self.ask();
        self.retry_jit_names(|_| true);
        self.symbolizer.hurry();
    }

    /// Stores the names that are ready, after waiting a moment for one if `wait`. Returns how many are still due.
    pub fn collect(&mut self, wait: bool) -> u64 {
        for answer in self.symbolizer.answers(wait) {
            match answer {
                Answer::Problem(problem) if self.problems.contains(&problem) => {}
                Answer::Problem(problem) => self.problems.push(problem),
                Answer::Reused(location) => _ = self.reused.insert(location),
                Answer::Functions(_, functions) if functions.is_empty() => {}
                Answer::Functions(location, functions) => self.catalog.with(|catalog| {
                    if catalog.location(location).symbols.is_empty() {
                        let symbols =
                            functions.iter().map(|function| function.symbol(|text| catalog.text(text)));
                        let symbols = symbols.collect();
                        catalog.name_location(location, symbols);
                    }
                }),
            }
        }
        self.symbolizer.unanswered()
    }

    /// How well each module is named, given the number of samples at each leaf.
    pub fn coverage(&self, leaves: &FxHashMap<LocationId, u64>) -> Vec<Coverage> {
        self.catalog.with(|catalog| {
            let known = leaves.iter().filter(|(leaf, _)| **leaf != LocationId::NONE);
            measure_coverage(known.map(|(&leaf, &samples)| {
                let location = catalog.location(leaf);
                let module = catalog.module(location.module);
                let identity = (catalog.text_of(module.path), catalog.text_of(module.build_id));
                Leaf {
                    module: identity,
                    samples,
                    is_named: !location.symbols.is_empty(),
                    is_reused: self.reused.contains(&leaf),
                    was_unreadable: self.unreadable.contains(&location.module),
                }
            }))
        })
    }
}
