//! Time by module. It is added up for each chain of modules, and shared out among the classes at the end.

use super::totals::{Times, Totals, add_to};
use rustc_hash::FxHashMap;
use trace_format::{Catalog, LabelId, Value};
use trace_vocabulary::ArgKey;

/// The modules that an operator ran in.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct ChainId(u32);

impl ChainId {
    /// Of an operator that ran in no module.
    pub const NONE: Self = Self(0);
}

struct Chain<'a> {
    /// Outermost first.
    classes: Vec<&'a str>,
    /// How many of the innermost modules are called anew for each of `times.instances`.
    entered: usize,
    times: Times,
}

pub struct Modules<'a> {
    catalog: &'a Catalog,
    chains: Vec<Chain<'a>>,
    by_label: FxHashMap<LabelId, ChainId>,
}

impl<'a> Modules<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        let none = Chain { classes: Vec::new(), entered: 0, times: Times::default() };
        Self { catalog, chains: vec![none], by_label: FxHashMap::default() }
    }

    /// The chain that a label states. Only outermost operators state one.
    pub fn chain_of(&mut self, label: LabelId) -> ChainId {
        let (catalog, args) = (self.catalog, &self.catalog[label].args);
        if !args.iter().any(|arg| &catalog[arg.key] == ArgKey::Module.name()) {
            return ChainId::NONE;
        }
        *self.by_label.entry(label).or_insert_with(|| {
            let items = args.iter().filter(|arg| &catalog[arg.key] == ArgKey::Module.name());
            let classes = items.filter_map(|arg| match arg.value()? {
                Value::Text(class) => Some(&catalog[class]),
                _ => None,
            });
            let entered = catalog.find_arg(args, ArgKey::ModulesEntered.name()).unwrap_or(0) as usize;
            self.chains.push(Chain { classes: classes.collect(), entered, times: Times::default() });
            ChainId(self.chains.len() as u32 - 1)
        })
    }

    pub fn times(&mut self, chain: ChainId) -> &mut Times {
        &mut self.chains[chain.0 as usize].times
    }

    pub fn add_into(self, totals: &mut Totals) {
        for Chain { classes, entered, times } in self.chains {
            if classes.is_empty() {
                totals.outside_modules.add(&times);
            }
            if times == Times::default() {
                continue;
            }
            let from_innermost: Vec<_> = classes.into_iter().rev().collect();
            for (place, &class) in from_innermost.iter().enumerate() {
                let row = totals.modules.entry(class.into()).or_default();
                add_to(&mut row.instances, if place < entered { times.instances } else { 0 });
                // A class that is in the chain twice, as `Sequential` often is, gets the time once.
                if place == 0 {
                    row.add(&Times { instances: 0, ..times });
                } else if !from_innermost[..place].contains(&class) {
                    row.add(&Times { instances: 0, own: 0, own_gpu: 0, ..times });
                }
            }
        }
    }
}
