//! Call stacks as names.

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
    Named(&'a str),
    Unnamed { module: &'a str, address: u64 },
}

/// The innermost function that is the program's own and not a library's, or else the leaf.
pub fn find_own_function(catalog: &Catalog, stack: StackId) -> OwnFunction<'_> {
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
    let own = catalog.unwind(stack).filter(|&at| !is_system(catalog, at)).flat_map(functions);
    let mut candidates =
        own.filter(|function| !is_inlined_library(function)).chain(catalog.unwind(stack).flat_map(functions));
    candidates.next().unwrap_or(OwnFunction::Named("[unknown]"))
}

/// The name of that function.
pub fn own_function(catalog: &Catalog, stack: StackId) -> Cow<'_, str> {
    match find_own_function(catalog, stack) {
        OwnFunction::Named(name) => name.into(),
        OwnFunction::Unnamed { module, address } => format!("{module}+{address:#x}").into(),
    }
}

/// Whether a call of libc came from one of the system's libraries, such as a driver.
pub fn is_inside_library(catalog: &Catalog, stack: StackId) -> bool {
    let is_runtime = |module: &str| {
        ["libc.", "libc-", "libpthread", "libstdc++", "libtrace-agent"]
            .iter()
            .any(|start| module.starts_with(start))
    };
    catalog
        .unwind(stack)
        .find(|&at| !is_runtime(module_at(catalog, at)))
        .is_some_and(|caller| is_system(catalog, caller))
}
