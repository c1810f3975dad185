//! Call stacks as names.

use std::borrow::Cow;

use trace_format::{Catalog, LocationId, StackId};

/// A function, and the file name of its module.
pub type Function<'a> = (Cow<'a, str>, &'a str);

pub fn module_at(catalog: &Catalog, location: LocationId) -> &str {
    catalog[catalog[catalog[location].module].path].rsplit('/').next().unwrap_or_default()
}

/// The innermost inlined function first. One with no name is `module+0xoffset`.
pub fn functions_at(catalog: &Catalog, location: LocationId) -> impl Iterator<Item = Function<'_>> {
    let (module, location) = (module_at(catalog, location), &catalog[location]);
    let unnamed = location.symbols.is_empty().then(|| format!("{module}+{:#x}", location.function).into());
    let named = location.symbols.iter().map(|symbol| catalog[symbol.function].into());
    named.chain(unnamed).map(move |function| (function, module))
}

/// Leaf first.
pub fn functions_of(catalog: &Catalog, stack: StackId) -> impl Iterator<Item = Function<'_>> {
    let unknown = (stack == StackId::NONE).then_some(("[unknown]".into(), ""));
    catalog.unwind(stack).flat_map(|location| functions_at(catalog, location)).chain(unknown)
}

/// Whether code is the system's or ours, and so not where a user would look first.
fn is_system(catalog: &Catalog, location: LocationId) -> bool {
    let path = &catalog[catalog[catalog[location].module].path];
    let folders = ["/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "[kernel", "[vdso"];
    path.is_empty()
        || folders.iter().any(|folder| path.starts_with(folder))
        || path.contains("libtrace-agent")
}

/// The innermost function of the program's own, or else the leaf.
pub fn own_function(catalog: &Catalog, stack: StackId) -> Cow<'_, str> {
    let own = catalog.unwind(stack).filter(|&location| !is_system(catalog, location));
    let is_inlined_library = |name: &str| {
        ["std::", "core::", "__gnu_cxx::", "__gthread_"].iter().any(|start| name.starts_with(start))
    };
    let mut functions = own
        .flat_map(|location| functions_at(catalog, location))
        .filter(|(name, _)| !is_inlined_library(name));
    functions.next().or_else(|| functions_of(catalog, stack).next()).unwrap_or_default().0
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
