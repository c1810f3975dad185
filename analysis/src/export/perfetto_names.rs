//! Perfetto's interned names and stacks. Each is written once, and then goes by its number.

use super::perfetto_protos::{Callstack, Frame, InternedData, InternedName, Mapping};
use crate::selection::Selection;
use crate::stacks::{StackFrame, shown_functions};
use rustc_hash::FxHashMap;
use trace_format::{Catalog, StackId};

/// Arguments may never repeat, so only this many names of them, and this many values, are remembered.
const MAX_ARGUMENTS: usize = 1 << 18;

#[derive(Default)]
struct Table(FxHashMap<String, u64>);

impl Table {
    /// If the text is new, it is also added to `fresh`.
    fn intern(&mut self, text: &str, fresh: &mut Vec<InternedName>) -> u64 {
        if let Some(&known) = self.0.get(text) {
            return known;
        }
        let iid = self.0.len() as u64 + 1;
        self.0.insert(text.into(), iid);
        fresh.push(InternedName { iid, name: text.into() });
        iid
    }

    fn intern_if_room(&mut self, text: &str, fresh: &mut Vec<InternedName>) -> Option<u64> {
        if self.0.len() < MAX_ARGUMENTS { Some(self.intern(text, fresh)) } else { self.0.get(text).copied() }
    }
}

pub struct Names<'a> {
    catalog: &'a Catalog,
    selection: &'a Selection,
    categories: Table,
    events: Table,
    arguments: Table,
    values: Table,
    functions: Table,
    modules: Table,
    frames: FxHashMap<StackFrame<'a>, u64>,
    /// Stacks that differ only in their addresses share a callstack.
    callstacks: FxHashMap<Vec<u64>, u64>,
    by_stack: FxHashMap<StackId, u64>,
    /// What has been given a number, and has not been written yet.
    fresh: InternedData,
}

impl<'a> Names<'a> {
    pub fn new(catalog: &'a Catalog, selection: &'a Selection) -> Self {
        let (categories, events, arguments, values, functions, modules, frames, callstacks, by_stack, fresh) =
            Default::default();
        Self {
            catalog,
            selection,
            categories,
            events,
            arguments,
            values,
            functions,
            modules,
            frames,
            callstacks,
            by_stack,
            fresh,
        }
    }

    pub fn category(&mut self, text: &str) -> u64 {
        self.categories.intern(text, &mut self.fresh.event_categories)
    }

    pub fn event(&mut self, text: &str) -> u64 {
        self.events.intern(text, &mut self.fresh.event_names)
    }

    pub fn argument(&mut self, text: &str) -> Option<u64> {
        self.arguments.intern_if_room(text, &mut self.fresh.debug_annotation_names)
    }

    pub fn value(&mut self, text: &str) -> Option<u64> {
        self.values.intern_if_room(text, &mut self.fresh.debug_annotation_string_values)
    }

    fn frame(&mut self, frame: StackFrame<'a>) -> u64 {
        let iid = self.frames.len() as u64 + 1;
        *self.frames.entry(frame).or_insert_with_key(|(function, module)| {
            let known_modules = self.modules.0.len() as u64;
            let mapping_id = self.modules.intern(module, &mut self.fresh.mapping_paths);
            if mapping_id > known_modules {
                self.fresh.mappings.push(Mapping { iid: mapping_id, path_string_ids: vec![mapping_id] });
            }
            let function_name_id = self.functions.intern(function, &mut self.fresh.function_names);
            // A frame stands for a whole function, and so has no address. Perfetto needs one that no other frame has.
            self.fresh.frames.push(Frame { iid, function_name_id, mapping_id, rel_pc: iid });
            iid
        })
    }

    /// It has the functions that a flame graph would show.
    pub fn callstack(&mut self, stack: StackId) -> u64 {
        if let Some(&known) = self.by_stack.get(&stack) {
            return known;
        }
        let functions = shown_functions(self.catalog, stack, self.selection);
        let frame_ids = functions.into_iter().rev().map(|frame| self.frame(frame)).collect();
        let next = self.callstacks.len() as u64 + 1;
        let iid = *self.callstacks.entry(frame_ids).or_insert_with_key(|frame_ids| {
            self.fresh.callstacks.push(Callstack { iid: next, frame_ids: frame_ids.clone() });
            next
        });
        self.by_stack.insert(stack, iid);
        iid
    }

    #[inline]
    pub fn take_fresh(&mut self) -> Option<InternedData> {
        let InternedData {
            event_categories,
            event_names,
            debug_annotation_names,
            debug_annotation_string_values,
            callstacks,
            ..
        } = &self.fresh;
        // Frames and modules are new only with a callstack.
        let lists = [event_categories, event_names, debug_annotation_names, debug_annotation_string_values];
        (!(callstacks.is_empty() && lists.iter().all(|list| list.is_empty())))
            .then(|| std::mem::take(&mut self.fresh))
    }
}
