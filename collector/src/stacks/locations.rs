//! Turns unwound instructions into the file's locations and stacks, and has them named in the background.

use super::modules::Modules;
use super::unwind::Place;
use crate::symbols::{Answer, Code, Refusal, Source, Symbolizer};
use crate::timeline::Timeline;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use trace_format::{Location, LocationId, ModuleId, StackId, Symbol, TextId};

/// How many samples had their leaf in a module, and how many of those have a name.
#[derive(Default)]
pub struct Coverage {
    pub path: String,
    pub build_id: String,
    pub samples: u64,
    pub named: u64,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    module: ModuleId,
    samples: u64,
    named: bool,
}

pub struct Locations {
    known: FxHashMap<Place, LocationId>,
    /// By location id.
    usage: Vec<Usage>,
    /// A runtime may list a function only after it has run, so these are asked about again.
    generated: FxHashMap<ModuleId, Vec<(LocationId, u64)>>,
    kernel: Arc<Code>,
    pub symbolizer: Symbolizer,
    pub refusals: Vec<Refusal>,
}

impl Locations {
    pub fn new(folders: Vec<PathBuf>, modules: &mut Modules, timeline: &mut Timeline) -> io::Result<Self> {
        Ok(Self {
            known: FxHashMap::default(),
            usage: Vec::new(),
            generated: FxHashMap::default(),
            kernel: modules.add("[kernel]".as_ref(), Source::Kernel, timeline),
            symbolizer: Symbolizer::start(folders)?,
            refusals: Vec::new(),
        })
    }

    /// `places` are leaf first.
    pub fn stack(
        &mut self,
        places: &[Place],
        is_sample: bool,
        modules: &Modules,
        timeline: &mut Timeline,
    ) -> StackId {
        let (mut stack, mut leaf) = (StackId::NONE, LocationId::NONE);
        for &place in places.iter().rev() {
            leaf = self.known.get(&place).copied().unwrap_or_else(|| self.add(place, modules, timeline));
            stack = timeline.writer.catalog.stack(stack, leaf);
        }
        if let Some(usage) = self.usage.get_mut(leaf.0 as usize) {
            usage.samples += u64::from(is_sample);
        }
        stack
    }

    fn add(&mut self, place: Place, modules: &Modules, timeline: &mut Timeline) -> LocationId {
        let mut marker = |name| Location {
            symbols: vec![Symbol { function: timeline.text(name), ..Symbol::default() }],
            ..Location::default()
        };
        let location = match place {
            Place::Code { module, address, function } => {
                Location { module, address, function, symbols: Vec::new() }
            }
            Place::Kernel(address) => {
                Location { module: self.kernel.id, address, function: address, symbols: Vec::new() }
            }
            Place::Nowhere => marker("[unknown]"),
            Place::Truncated => marker("[truncated]"),
        };
        let (module, address) = (location.module, location.address);
        let id = timeline.writer.catalog.add_location(location);
        if id == LocationId::NONE {
            return id;
        }
        self.usage.resize(id.0 as usize + 1, Usage { module, samples: 0, named: module == ModuleId::NONE });
        self.known.insert(place, id);
        if let Some(code) = modules.get(module) {
            self.symbolizer.ask(code.clone(), id, address);
            if matches!(code.source, Source::Jit(_)) {
                self.generated.entry(module).or_default().push((id, address));
            }
        }
        id
    }

    /// The last chance for a process's generated code to get its names.
    pub fn ask_again(&mut self, code: &Arc<Code>) {
        for (id, address) in self.generated.remove(&code.id).into_iter().flatten() {
            if !self.usage[id.0 as usize].named {
                self.symbolizer.ask(code.clone(), id, address);
            }
        }
    }

    pub fn ask_all_again(&mut self, modules: &Modules) {
        let codes: Vec<_> = self.generated.keys().filter_map(|&id| modules.get(id)).collect();
        codes.into_iter().for_each(|code| self.ask_again(code));
    }

    /// Stores the names that are ready, waiting a moment for one if `patient`. Returns how many are still due.
    pub fn collect_names(&mut self, timeline: &mut Timeline, patient: bool) -> u64 {
        let catalog = &mut timeline.writer.catalog;
        for answer in self.symbolizer.answers(patient) {
            match answer {
                Answer::BuildId(module, build_id) => {
                    let build_id = catalog.text(&build_id);
                    catalog.update_module(module, |module| module.build_id = build_id);
                }
                Answer::Refused(refusal) if self.refusals.contains(&refusal) => {}
                Answer::Refused(refusal) => self.refusals.push(refusal),
                Answer::Functions(_, functions) if functions.is_empty() => {}
                Answer::Functions(location, functions) => {
                    self.usage[location.0 as usize].named = true;
                    let symbols =
                        functions.iter().map(|function| function.symbol(|text| catalog.text(text))).collect();
                    catalog.name_location(location, symbols);
                }
            }
        }
        self.symbolizer.unanswered()
    }

    /// By path, so that all processes' generated code counts as one.
    pub fn coverage(&self, timeline: &Timeline) -> Vec<Coverage> {
        let (catalog, mut all) = (&timeline.writer.catalog, BTreeMap::<(TextId, TextId), Coverage>::new());
        for usage in self.usage.iter().filter(|usage| usage.samples > 0) {
            let module = catalog.module(usage.module);
            let coverage = all.entry((module.path, module.build_id)).or_insert_with(|| Coverage {
                path: catalog.text_of(module.path).into(),
                build_id: catalog.text_of(module.build_id).into(),
                ..Coverage::default()
            });
            coverage.samples += usage.samples;
            coverage.named += if usage.named { usage.samples } else { 0 };
        }
        all.into_values().collect()
    }
}
