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
fn is_interpreter(module: &str) -> bool {
    let version = module.strip_prefix("lib").unwrap_or(module).strip_prefix("python");
    version.is_some_and(|rest| !rest.starts_with(|letter: char| letter.is_alphabetic() || letter == '_'))
}

/// Whether a module is one of those that start a thread, and that blocking calls end in.
fn is_runtime(module: &str) -> bool {
    ["libc.", "libc-", "libpthread", "libstdc++", "libtrace-agent"]
        .iter()
        .any(|start| module.starts_with(start))
}

/// A stack as call trees and flame graphs show it, leaf first.
///
/// If it has Python frames, it loses those that only run them: the interpreter's, those that started the thread, and the
/// mark where the native stack was cut. So a Python function is in one place in a tree, however it was called.
pub fn shown_functions<'a>(
    catalog: &'a Catalog,
    stack: StackId,
    selection: &Selection,
) -> Vec<StackFrame<'a>> {
    let locations: Vec<_> = catalog.unwind(stack).collect();
    let Some(outermost) = locations.iter().rposition(|&at| is_python(catalog, at)) else {
        return functions_of(catalog, stack).collect();
    };
    let mut shown = Vec::new();
    for (depth, at) in locations.into_iter().enumerate() {
        if let Some(frame) = PythonFrame::at(catalog, at) {
            shown.push((frame.name(), frame.file_name()));
            continue;
        }
        let module = module_at(catalog, at);
        let is_cut = || catalog[at].symbols.iter().any(|symbol| &catalog[symbol.function] == "[truncated]");
        let is_hidden =
            is_interpreter(module) || if depth > outermost { is_runtime(module) } else { is_cut() };
        if selection.interpreter_frames || !is_hidden {
            shown.extend(functions_at(catalog, at));
        }
    }
    shown
}

/// Whether code is in a system library, the kernel or our agent. A user would not look there first.
fn is_system(catalog: &Catalog, location: LocationId) -> bool {
    let path = &catalog[catalog[catalog[location].module].path];
    let folders = ["/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "[kernel", "[vdso"];
    path.is_empty()
        || folders.iter().any(|folder| path.starts_with(folder))
        || path.contains("libtrace-agent")
}

/// A function that a stack is blamed on.
pub enum OwnFunction<'a> {
    Python(PythonFrame<'a>),
    Named(&'a str),
    Unnamed { module: &'a str, address: u64 },
}

/// The innermost function that is the program's own and not a library's, or else the leaf. Python frames come before
/// native ones.
pub fn find_own_function<'a>(catalog: &'a Catalog, stack: StackId, selection: &Selection) -> OwnFunction<'a> {
    if !selection.interpreter_frames
        && let Some(frame) = blamed_frame(catalog, stack)
    {
        return OwnFunction::Python(frame);
    }
    let functions = |at: LocationId| {
        let location = &catalog[at];
        let unnamed = OwnFunction::Unnamed { module: module_at(catalog, at), address: location.function };
        let named = location.symbols.iter().map(|symbol| OwnFunction::Named(&catalog[symbol.function]));
        named.chain(location.symbols.is_empty().then_some(unnamed))
    };
    let is_inlined_library = |function: &OwnFunction| {
        let starts = ["std::", "core::", "__gnu_cxx::", "__gthread_"];
        matches!(function, OwnFunction::Named(name) if starts.iter().any(|start| name.starts_with(start)))
    };
    let native = || native_locations(catalog, stack);
    let own = native().filter(|&at| !is_system(catalog, at)).flat_map(functions);
    let mut candidates =
        own.filter(|function| !is_inlined_library(function)).chain(native().flat_map(functions));
    candidates.next().unwrap_or(OwnFunction::Named("[unknown]"))
}

/// The name of that function. One in Python has its file and line too.
pub fn own_function<'a>(catalog: &'a Catalog, stack: StackId, selection: &Selection) -> Cow<'a, str> {
    match find_own_function(catalog, stack, selection) {
        OwnFunction::Python(frame) => frame.name_with_line(),
        OwnFunction::Named(name) => name.into(),
        OwnFunction::Unnamed { module, address } => format!("{module}+{address:#x}").into(),
    }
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
