//! Call stacks as names.

use crate::python_frames::{PythonFrame, blamed_frame, is_python, python_frames};
use crate::selection::Selection;
use std::borrow::Cow;
use trace_format::{Catalog, LocationId, StackId};

/// A function, and the file name of its module.
pub type StackFrame<'a> = (Cow<'a, str>, &'a str);

pub fn module_at(catalog: &Catalog, location: LocationId) -> &str {
    catalog[catalog[catalog[location].module].path].rsplit('/').next().unwrap_or_default()
}

/// The innermost inlined function first. One with no name is `module+0xoffset`.
pub fn functions_at(catalog: &Catalog, location: LocationId) -> impl Iterator<Item = StackFrame<'_>> {
    let (module, location) = (module_at(catalog, location), &catalog[location]);
    let unnamed = location.symbols.is_empty().then(|| format!("{module}+{:#x}", location.function).into());
    let named = location.symbols.iter().map(|symbol| catalog[symbol.function].into());
    named.chain(unnamed).map(move |function| (function, module))
}

/// Leaf first.
pub fn functions_of(catalog: &Catalog, stack: StackId) -> impl Iterator<Item = StackFrame<'_>> {
    let unknown = (stack == StackId::NONE).then_some(("[unknown]".into(), ""));
    catalog.unwind(stack).flat_map(|location| functions_at(catalog, location)).chain(unknown)
}

/// The locations of a stack's native code, leaf first. A stack that has only Python frames keeps those.
pub fn native_locations(catalog: &Catalog, stack: StackId) -> impl Iterator<Item = LocationId> {
    let has_native = catalog.unwind(stack).any(|at| !is_python(catalog, at));
    catalog.unwind(stack).filter(move |&at| !has_native || !is_python(catalog, at))
}

/// The functions of [`native_locations`].
pub fn native_functions_of(catalog: &Catalog, stack: StackId) -> impl Iterator<Item = StackFrame<'_>> {
    let unknown = (stack == StackId::NONE).then_some(("[unknown]".into(), ""));
    native_locations(catalog, stack).flat_map(|location| functions_at(catalog, location)).chain(unknown)
}

/// Whether a module is Python's executable or library. A stripped one has no function names to go by.
pub fn is_interpreter(module: &str) -> bool {
    let version = module.strip_prefix("lib").unwrap_or(module).strip_prefix("python");
    version.is_some_and(|rest| !rest.starts_with(|letter: char| letter.is_alphabetic() || letter == '_'))
}

/// Whether a module is one of those that start a thread, and that blocking calls end in.
pub fn is_runtime(module: &str) -> bool {
    ["libc.", "libc-", "libpthread", "libstdc++", "libtrace-agent"]
        .iter()
        .any(|start| module.starts_with(start))
}

/// The locations of a stack that call trees and flame graphs show, leaf first.
///
/// If it has Python frames, it loses those that only run them: the interpreter's, those that started the thread, and the
/// mark where the native stack was cut. So a Python function is in one place in a tree, however it was called.
pub fn shown_locations(catalog: &Catalog, stack: StackId, selection: &Selection) -> Vec<LocationId> {
    let locations: Vec<_> = catalog.unwind(stack).collect();
    let outermost = locations.iter().rposition(|&at| is_python(catalog, at));
    let Some(outermost) = outermost.filter(|_| !selection.interpreter_frames) else { return locations };
    let is_hidden = |depth, at| {
        let module = module_at(catalog, at);
        let is_cut = || catalog[at].symbols.iter().any(|symbol| &catalog[symbol.function] == "[truncated]");
        is_interpreter(module) || if depth > outermost { is_runtime(module) } else { is_cut() }
    };
    let numbered = locations.into_iter().enumerate();
    numbered
        .filter(|&(depth, at)| is_python(catalog, at) || !is_hidden(depth, at))
        .map(|(_, at)| at)
        .collect()
}

/// The same as [`functions_at`], but a Python function's name has its file.
pub fn shown_functions_at(catalog: &Catalog, at: LocationId) -> impl Iterator<Item = StackFrame<'_>> {
    let python = PythonFrame::at(catalog, at).map(|frame| (frame.name(), frame.file_name()));
    let native = python.is_none().then(|| functions_at(catalog, at));
    python.into_iter().chain(native.into_iter().flatten())
}

/// The functions of [`shown_locations`].
pub fn shown_functions<'a>(
    catalog: &'a Catalog,
    stack: StackId,
    selection: &Selection,
) -> Vec<StackFrame<'a>> {
    if stack == StackId::NONE {
        return functions_of(catalog, stack).collect();
    }
    shown_locations(catalog, stack, selection)
        .into_iter()
        .flat_map(|at| shown_functions_at(catalog, at))
        .collect()
}

/// Whether code is in a system library, the kernel or our agent. A user would not look there first.
pub fn is_system(catalog: &Catalog, location: LocationId) -> bool {
    let path = &catalog[catalog[catalog[location].module].path];
    let folders = ["/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "[kernel", "[vdso"];
    path.is_empty()
        || folders.iter().any(|folder| path.starts_with(folder))
        || path.contains("libtrace-agent")
}

/// A line that a stack is blamed on.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place<'a> {
    /// One with no name is `module+0xoffset`.
    pub function: Cow<'a, str>,
    /// The path, and as much of its end as people need. They are empty, and the line is 0, where these are not known.
    pub file: &'a str,
    pub file_name: &'a str,
    pub line: u32,
    /// For a helper from another file, such as a header: the function that it was inlined in.
    pub inlined_in: Option<Cow<'a, str>>,
    /// Its module, if the function has no name.
    pub unnamed_in: Option<&'a str>,
    pub is_python: bool,
    /// False if the whole stack is in the system's libraries.
    pub is_own: bool,
}

fn places_at(catalog: &Catalog, at: LocationId, is_own: bool) -> impl Iterator<Item = Place<'_>> {
    let symbols = catalog[at].symbols.iter().map(Some).chain([None]);
    symbols.zip(functions_at(catalog, at)).map(move |(symbol, (function, module))| {
        let (file, line) = symbol
            .filter(|symbol| symbol.line > 0)
            .map_or(("", 0), |symbol| (&catalog[symbol.file], symbol.line));
        let (file_name, unnamed_in) =
            (file.rsplit('/').next().unwrap_or_default(), symbol.is_none().then_some(module));
        Place { function, file, file_name, line, inlined_in: None, unnamed_in, is_python: false, is_own }
    })
}

/// Whether a function is the standard library's, though it was compiled into the program.
pub fn is_inlined_library(function: &str, file: &str) -> bool {
    ["std::", "core::", "__gnu_cxx::", "__gthread_"].iter().any(|start| function.starts_with(start))
        || file.starts_with("/usr/include/")
}

/// The native functions that are the program's own and not a library's, leaf first.
fn own_native_places(catalog: &Catalog, stack: StackId) -> impl Iterator<Item = Place<'_>> {
    let own = native_locations(catalog, stack).filter(|&at| !is_system(catalog, at));
    own.flat_map(move |at| {
        let places = move || {
            places_at(catalog, at, true).filter(|place| !is_inlined_library(&place.function, place.file))
        };
        places().enumerate().map(move |(depth, place)| {
            let outer = places().skip(depth).find(|outer| outer.file != place.file);
            Place { inlined_in: outer.map(|outer| outer.function), ..place }
        })
    })
}

/// The same as [`own_place`], for a stack whose leaf is the call that blocked. In a static program, libc looks like the
/// program's own code, but it seldom has lines.
pub fn own_caller<'a>(catalog: &'a Catalog, stack: StackId, selection: &Selection) -> Place<'a> {
    let (place, leaf) = (own_place(catalog, stack, selection), functions_of(catalog, stack).next());
    if place.is_python || leaf.is_none_or(|(leaf, _)| leaf != place.function) {
        return place;
    }
    let callers = || own_native_places(catalog, stack).skip(1);
    callers().find(|caller| caller.line > 0).or_else(|| callers().next()).unwrap_or(place)
}

/// The innermost line that is the program's own, or else the leaf. Python frames come before native ones.
pub fn own_place<'a>(catalog: &'a Catalog, stack: StackId, selection: &Selection) -> Place<'a> {
    let nowhere = Place {
        function: "[unknown]".into(),
        file: "",
        file_name: "",
        line: 0,
        inlined_in: None,
        unnamed_in: None,
        is_python: false,
        is_own: false,
    };
    if let Some(frame) = blamed_frame(catalog, stack).filter(|_| !selection.interpreter_frames) {
        let (function, file_name) = (frame.function.into(), frame.file_name());
        return Place {
            function,
            file: frame.file,
            file_name,
            line: frame.line,
            is_python: true,
            is_own: frame.is_own(),
            ..nowhere
        };
    }
    let any = native_locations(catalog, stack).flat_map(|at| places_at(catalog, at, false));
    let place = own_native_places(catalog, stack).chain(any).next().unwrap_or(nowhere);
    // A packaged program is often a stripped `main` around a library of its own, which has names.
    let is_basic = |at| {
        ["libc.so", "libc-", "libm.so", "libm-", "ld-", "libtrace-agent", "["]
            .iter()
            .any(|start| module_at(catalog, at).starts_with(start))
    };
    let in_libraries =
        native_locations(catalog, stack).take_while(|&at| is_system(catalog, at)).filter(|&at| !is_basic(at));
    let mut named =
        in_libraries.flat_map(|at| places_at(catalog, at, true)).filter(|place| place.unnamed_in.is_none());
    (place.is_own && place.unnamed_in.is_some()).then(|| named.next()).flatten().unwrap_or(place)
}

/// The names of all the program's own functions in a stack, leaf first.
pub fn own_functions<'a>(catalog: &'a Catalog, stack: StackId, selection: &Selection) -> Vec<Cow<'a, str>> {
    if selection.interpreter_frames || python_frames(catalog, stack).next().is_none() {
        return own_native_places(catalog, stack)
            .filter(|place| place.unnamed_in.is_none())
            .map(|place| place.function)
            .collect();
    }
    python_frames(catalog, stack).filter(PythonFrame::is_own).map(|frame| frame.name()).collect()
}

/// Whether a call of libc came from one of the system's libraries, such as a driver.
pub fn is_inside_library(catalog: &Catalog, stack: StackId) -> bool {
    let Some(caller) = catalog.unwind(stack).find(|&at| !is_runtime(module_at(catalog, at))) else {
        return false;
    };
    // Where the interpreter is installed says nothing of whose code it was running.
    let is_from_python = is_python(catalog, caller) || is_interpreter(module_at(catalog, caller));
    if is_from_python && python_frames(catalog, stack).next().is_some() {
        return !python_frames(catalog, stack).any(|frame| frame.is_own());
    }
    is_system(catalog, caller)
}
