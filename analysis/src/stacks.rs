//! Call stacks as names, and trees of them.

use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::cmp::Reverse;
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

#[derive(Default)]
pub struct Node<'a> {
    pub function: Function<'a>,
    /// The weight of the paths that end here, and of all that pass through.
    pub own: u64,
    pub total: u64,
    children: Vec<usize>,
}

/// Paths of functions, merged from their first.
pub struct Tree<'a> {
    /// The root, which has no function, comes first.
    nodes: Vec<Node<'a>>,
    places: FxHashMap<(usize, Function<'a>), usize>,
}

impl<'a> Tree<'a> {
    pub fn new() -> Self {
        Self { nodes: vec![Node::default()], places: FxHashMap::default() }
    }

    pub fn add(&mut self, path: impl IntoIterator<Item = Function<'a>>, weight: u64) {
        let mut place = 0;
        for function in path {
            self.nodes[place].total = self.nodes[place].total.saturating_add(weight);
            place = *self.places.entry((place, function)).or_insert_with_key(|(parent, function)| {
                let child = self.nodes.len();
                self.nodes[*parent].children.push(child);
                self.nodes.push(Node { function: function.clone(), ..Node::default() });
                child
            });
        }
        let node = &mut self.nodes[place];
        (node.own, node.total) = (node.own.saturating_add(weight), node.total.saturating_add(weight));
    }

    pub fn total(&self) -> u64 {
        self.nodes[0].total
    }

    /// Each node of at least the weight `least`, before its children and after heavier siblings. With it come its
    /// depth, from 0, and the weight that lies to its left.
    pub fn walk(&self, least: u64) -> impl Iterator<Item = (&Node<'a>, usize, u64)> {
        let mut unseen = vec![(&self.nodes[0], 0, 0)];
        let all = std::iter::from_fn(move || {
            let (node, depth, left) = unseen.pop()?;
            let mut children: Vec<_> = node
                .children
                .iter()
                .map(|&child| &self.nodes[child])
                .filter(|child| child.total >= least)
                .collect();
            children.sort_by_key(|child| (Reverse(child.total), &child.function));
            let (first, mut next) = (unseen.len(), left);
            for child in children {
                unseen.push((child, depth + 1, next));
                next = u64::saturating_add(next, child.total);
            }
            unseen[first..].reverse();
            Some((node, depth, left))
        });
        all.skip(1).map(|(node, depth, left)| (node, depth - 1, left))
    }
}
