//! Gives each line of Python that has been on a stack its id in the trace.
//!
//! A source file is a module, and its lines are its addresses.

use rustc_hash::FxHashMap;
use trace_format::{CatalogWriter, Entity, Location, LocationId, Module, ModuleId, Symbol, TextId, Value};
use trace_protocol::python::Place;
use trace_vocabulary::{AttributeKey, Language};

#[derive(Default)]
pub struct PythonLocations {
    files: FxHashMap<TextId, ModuleId>,
    /// By file, function, its first line and the line.
    known: FxHashMap<(TextId, TextId, u32, u32), LocationId>,
}

impl PythonLocations {
    pub fn intern(&mut self, place: Place, catalog: &mut CatalogWriter) -> LocationId {
        let Place { line, first_line, .. } = place;
        let [function, file] =
            [place.function, place.file].map(|text| catalog.text(&String::from_utf8_lossy(text)));
        if let Some(&id) = self.known.get(&(file, function, first_line, line)) {
            return id;
        }
        let new_module = || catalog.add_module(Module { path: file, ..Module::default() });
        let module = if place.file.is_empty() {
            ModuleId::NONE
        } else {
            *self.files.entry(file).or_insert_with(new_module)
        };
        let symbols = vec![Symbol { function, file, line }];
        let id = catalog.add_location(Location {
            address: line.into(),
            function: first_line.into(),
            module,
            symbols,
        });
        if id != LocationId::NONE {
            let language = Value::Text(catalog.text(Language::Python.name()));
            catalog.set_attribute(Entity::Location(id), AttributeKey::Language.name(), language);
            self.known.insert((file, function, first_line, line), id);
        }
        id
    }
}
