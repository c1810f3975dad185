//! Gives each instruction that has been on a stack its id in the trace. All threads share this.

use crate::modules::Module;
use crate::output::Catalog;
use crate::symbols::{Code, CodeSource, KERNEL_PATH};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use trace_format::{self as format, Location, LocationId, ModuleId, Symbol};

/// The locations of one module that have yet to be sent for naming, each with its address.
pub struct UnnamedLocations {
    pub code: Arc<Code>,
    /// This can no longer be upgraded once no process maps the code.
    pub module: Weak<Module>,
    pub addresses: Vec<(LocationId, u64)>,
}

/// Stands in a stack for something that is not an instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Marker {
    /// An address in no mapping that we know of.
    Unknown,
    /// Callers that could not be found.
    Truncated,
}

#[derive(Default)]
struct LocationTable {
    /// By module and address.
    known: FxHashMap<(ModuleId, u64), LocationId>,
    markers: FxHashMap<Marker, LocationId>,
    unnamed: FxHashMap<ModuleId, UnnamedLocations>,
}

#[derive(Clone)]
pub struct Locations {
    table: Arc<Mutex<LocationTable>>,
    kernel: Arc<Code>,
    catalog: Catalog,
}

impl Locations {
    pub fn new(catalog: Catalog) -> Self {
        let id = catalog.with(|catalog| {
            let path = catalog.text(KERNEL_PATH);
            catalog.add_module(format::Module { path, ..Default::default() })
        });
        Self {
            table: Arc::default(),
            kernel: Arc::new(Code::new(id, KERNEL_PATH.into(), CodeSource::Kernel)),
            catalog,
        }
    }

    fn table(&self) -> MutexGuard<'_, LocationTable> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The addresses are those of the module's own tables. `function` is `address` when its start is not known.
    pub fn in_module(&self, module: &Arc<Module>, address: u64, function: u64) -> LocationId {
        self.intern(&module.code, Arc::downgrade(module), address, function)
    }

    pub fn in_kernel(&self, address: u64) -> LocationId {
        self.intern(&self.kernel, Weak::new(), address, address)
    }

    fn intern(&self, code: &Arc<Code>, module: Weak<Module>, address: u64, function: u64) -> LocationId {
        let table = &mut *self.table();
        if let Some(&id) = table.known.get(&(code.id, address)) {
            return id;
        }
        let location = Location { module: code.id, address, function, symbols: Vec::new() };
        let id = self.catalog.with(|catalog| catalog.add_location(location));
        if id != LocationId::NONE {
            table.known.insert((code.id, address), id);
            let fresh = || UnnamedLocations { code: code.clone(), module, addresses: Vec::new() };
            table.unnamed.entry(code.id).or_insert_with(fresh).addresses.push((id, address));
        }
        id
    }

    pub fn marker(&self, marker: Marker) -> LocationId {
        *self.table().markers.entry(marker).or_insert_with(|| {
            self.catalog.with(|catalog| {
                let function =
                    catalog.text(if marker == Marker::Unknown { "[unknown]" } else { "[truncated]" });
                catalog.add_location(Location {
                    symbols: vec![Symbol { function, ..Symbol::default() }],
                    ..Location::default()
                })
            })
        })
    }

    /// Takes the locations that have not been sent for naming, from the modules that `wanted` selects.
    pub fn take_unnamed(&self, wanted: impl Fn(&Code) -> bool) -> Vec<UnnamedLocations> {
        self.table()
            .unnamed
            .extract_if(|_, unnamed| wanted(&unnamed.code))
            .map(|(_, unnamed)| unnamed)
            .collect()
    }
}
