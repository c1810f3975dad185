//! Call stacks, merged into a tree.

use crate::stacks::StackFrame;
use crate::weighted::Weighted;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

#[derive(Default)]
pub struct Node<'a> {
    pub function: StackFrame<'a>,
    /// The paths that end here, and all that pass through.
    pub own: Weighted,
    pub total: Weighted,
    children: Vec<usize>,
}

/// Paths of functions, merged from their first.
pub struct Tree<'a> {
    /// The root, which has no function, comes first.
    nodes: Vec<Node<'a>>,
    places: FxHashMap<(usize, StackFrame<'a>), usize>,
}

impl<'a> Tree<'a> {
    pub fn new() -> Self {
        Self { nodes: vec![Node::default()], places: FxHashMap::default() }
    }

    pub fn add(&mut self, path: impl IntoIterator<Item = StackFrame<'a>>, events: Weighted) {
        let mut place = 0;
        for function in path {
            self.nodes[place].total += events;
            place = *self.places.entry((place, function)).or_insert_with_key(|(parent, function)| {
                let child = self.nodes.len();
                self.nodes[*parent].children.push(child);
                self.nodes.push(Node { function: function.clone(), ..Node::default() });
                child
            });
        }
        let node = &mut self.nodes[place];
        node.own += events;
        node.total += events;
    }

    pub fn total(&self) -> Weighted {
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
                .filter(|child| child.total.weight_ns >= least)
                .collect();
            children.sort_by_key(|child| (Reverse(child.total.weight_ns), &child.function));
            let (first, mut next) = (unseen.len(), left);
            for child in children {
                unseen.push((child, depth + 1, next));
                next = u64::saturating_add(next, child.total.weight_ns);
            }
            unseen[first..].reverse();
            Some((node, depth, left))
        });
        all.skip(1).map(|(node, depth, left)| (node, depth - 1, left))
    }
}
