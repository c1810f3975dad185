//! Every function in a trace's stacks. Each has a label, so that the page can treat a stretch in one as an event.

use crate::python_frames::{PythonFrame, has_python_frames};
use crate::selection::Selection;
use crate::stacks::{
    StackFrame, is_inlined_library, is_interpreter, is_runtime, is_system, shown_functions_at,
    shown_locations,
};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, PoisonError};
use trace_format::{Catalog, LabelId, LocationId, StackId};

/// No event's label has this bit.
const FUNCTION_BIT: u32 = 1 << 31;
/// The paths of this many stacks are remembered.
const MAX_PATHS: usize = 1 << 16;
/// A brief path keeps this many of the program's outermost functions, and its innermost.
const OUTERMOST_KEPT: usize = 3;

pub struct Function {
    pub name: String,
    pub module: String,
    /// Whether the user wrote it, as far as its path and its name tell.
    pub is_own: bool,
    pub is_python: bool,
    /// False for one that is known only by its address, and for those that start every thread.
    is_telling: bool,
}

impl Function {
    /// A Python function's name has its file after it, which can be left out.
    pub fn is_called(&self, name: &str) -> bool {
        self.name
            .strip_prefix(name)
            .is_some_and(|rest| rest.is_empty() || (self.is_python && rest.starts_with(" (")))
    }
}

#[derive(Default)]
pub struct Functions {
    all: Vec<Function>,
    /// Each location's functions, innermost first, are `labels[starts[id]..starts[id + 1]]`.
    starts: Vec<u32>,
    labels: Vec<LabelId>,
    paths: Mutex<FxHashMap<StackId, Arc<[LabelId]>>>,
}

/// The function at one `depth` of inlining.
fn describe(
    catalog: &Catalog,
    (at, depth): (LocationId, usize),
    (name, module): &StackFrame,
    has_python: bool,
) -> Function {
    let (python, symbol) = (PythonFrame::at(catalog, at), catalog[at].symbols.get(depth));
    let is_telling = symbol.is_some() && !is_runtime(module) && !["_start", "[truncated]"].contains(&&**name);
    // A Python program brings its interpreter and its libraries with it, in an environment of its own.
    let is_installed = || {
        has_python && (is_interpreter(module) || catalog[catalog[catalog[at].module].path].contains("/lib/"))
    };
    let is_own = match (python, symbol) {
        (Some(frame), _) => frame.is_own(),
        (None, Some(symbol)) => {
            is_telling
                && !is_system(catalog, at)
                && !is_installed()
                && !is_inlined_library(name, &catalog[symbol.file])
        }
        (None, None) => false,
    };
    Function {
        name: name.to_string(),
        module: module.to_string(),
        is_own,
        is_python: python.is_some(),
        is_telling,
    }
}

impl Functions {
    pub fn of(catalog: &Catalog) -> Self {
        let (mut functions, mut known) = (Self::default(), FxHashMap::default());
        let has_python = has_python_frames(catalog);
        for (at, _) in catalog.locations() {
            functions.starts.resize(at.0 as usize + 1, functions.labels.len() as u32);
            for (depth, frame) in shown_functions_at(catalog, at).enumerate() {
                let label = known.entry(frame).or_insert_with_key(|frame| {
                    functions.all.push(describe(catalog, (at, depth), frame, has_python));
                    LabelId(FUNCTION_BIT | (functions.all.len() - 1) as u32)
                });
                functions.labels.push(*label);
            }
        }
        functions.starts.push(functions.labels.len() as u32);
        functions
    }

    pub fn is_function(label: LabelId) -> bool {
        label.0 & FUNCTION_BIT != 0
    }

    pub fn get(&self, label: LabelId) -> Option<&Function> {
        self.all.get((label.0 ^ FUNCTION_BIT) as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = (LabelId, &Function)> {
        (FUNCTION_BIT..).map(LabelId).zip(&self.all)
    }

    /// In the order of the location's symbols.
    pub fn at(&self, location: LocationId) -> &[LabelId] {
        match self.starts.get(location.0 as usize..) {
            Some(&[start, end, ..]) => &self.labels[start as usize..end as usize],
            _ => &[],
        }
    }

    /// All of a stack's functions, with the interpreter's own, innermost first.
    pub fn in_stack(&self, catalog: &Catalog, stack: StackId) -> impl Iterator<Item = LabelId> {
        catalog.unwind(stack).flat_map(|at| self.at(at)).copied()
    }

    /// A stack's functions as a flame graph shows them, outermost first.
    pub fn path(&self, catalog: &Catalog, stack: StackId) -> Arc<[LabelId]> {
        let mut paths = self.paths.lock().unwrap_or_else(PoisonError::into_inner);
        if paths.len() >= MAX_PATHS {
            paths.clear();
        }
        let work_out = || {
            let locations = shown_locations(catalog, stack, &Selection::ALL);
            locations.into_iter().rev().flat_map(|at| self.at(at).iter().rev().copied()).collect()
        };
        paths.entry(stack).or_insert_with(work_out).clone()
    }

    /// The few functions of a path that say what the program was doing: some of its own, the library function that those
    /// called, the leaf if it `has_leaf`, and any that are `wanted`.
    pub fn brief(&self, path: &[LabelId], has_leaf: bool, wanted: impl Fn(LabelId) -> bool) -> Vec<LabelId> {
        let functions: Vec<_> = path.iter().filter_map(|&label| self.get(label)).collect();
        // Under Python, native code is a library's wherever it is installed.
        let has_python = functions.iter().any(|function| function.is_python);
        let is_own = |function: &Function| function.is_own && function.is_python == has_python;
        let innermost = functions.iter().rposition(|function| is_own(function));
        let innermost = innermost.or_else(|| functions.iter().rposition(|function| function.is_python));
        let called = (innermost.map_or(0, |place| place + 1)..functions.len())
            .find(|&place| functions[place].is_telling);
        let (leaf, mut own_count) = (functions.len().checked_sub(1).filter(|_| has_leaf), 0);
        let mut kept = Vec::new();
        for (place, (&label, function)) in path.iter().zip(&functions).enumerate() {
            own_count += usize::from(is_own(function));
            let is_outermost = is_own(function) && own_count <= OUTERMOST_KEPT;
            if is_outermost
                || [innermost, called, leaf].contains(&Some(place))
                || (wanted(label) && !kept.contains(&label))
            {
                kept.push(label);
            }
        }
        kept
    }
}
