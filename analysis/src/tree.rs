//! Call stacks, merged into a tree.
//!
//! Deep stacks that differ near their roots have millions of frames between them, and nearly all of those have one
//! child. So a run of frames with no fork in it is stored as one branch, at four bytes a frame.

use crate::stacks::StackFrame;
use crate::weighted::Weighted;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

/// A function at one place in the tree.
pub struct Node<'a> {
    pub function: StackFrame<'a>,
    /// The paths that end here, and all that pass through.
    pub own: Weighted,
    pub total: Weighted,
    /// From 0.
    pub depth: usize,
    /// The weight that lies to its left.
    pub left_ns: u64,
    /// The weight of its children that the walk leaves out.
    pub skipped_ns: u64,
}

/// An index into [`Tree::functions`].
type FunctionId = u32;

/// Frames that all the same paths pass through.
#[derive(Default)]
struct Branch {
    /// Where its frames are in [`Tree::frames`].
    frames: Range<usize>,
    /// The paths that end at its last frame.
    own: Weighted,
    total: Weighted,
}

const ROOT: usize = 0;

/// Paths of functions, merged from their first.
pub struct Tree<'a> {
    functions: Vec<StackFrame<'a>>,
    function_ids: FxHashMap<StackFrame<'a>, FunctionId>,
    frames: Vec<FunctionId>,
    /// The root, which has no frames, comes first.
    branches: Vec<Branch>,
    /// Each branch, by its parent and its first function.
    children: BTreeMap<(usize, FunctionId), usize>,
}

impl<'a> Tree<'a> {
    pub fn new() -> Self {
        Self {
            functions: Vec::new(),
            function_ids: FxHashMap::default(),
            frames: Vec::new(),
            branches: vec![Branch::default()],
            children: BTreeMap::new(),
        }
    }

    fn id_of(&mut self, function: StackFrame<'a>) -> FunctionId {
        *self.function_ids.entry(function).or_insert_with_key(|function| {
            self.functions.push(function.clone());
            (self.functions.len() - 1) as FunctionId
        })
    }

    pub fn add(&mut self, path: impl IntoIterator<Item = StackFrame<'a>>, events: Weighted) {
        let path: Vec<_> = path.into_iter().map(|function| self.id_of(function)).collect();
        let (mut place, mut rest) = (ROOT, &path[..]);
        self.branches[ROOT].total += events;
        while !rest.is_empty() {
            place = self.follow(place, rest);
            self.branches[place].total += events;
            rest = &rest[self.branches[place].frames.len()..];
        }
        self.branches[place].own += events;
    }

    /// The child of `parent` with whose frames `path` begins. It is made, or split from a longer one, if need be.
    fn follow(&mut self, parent: usize, path: &[FunctionId]) -> usize {
        let new = self.branches.len();
        let branch = match self.children.get(&(parent, path[0])) {
            None => {
                let start = self.frames.len();
                self.frames.extend(path);
                Branch { frames: start..self.frames.len(), ..Branch::default() }
            }
            Some(&child) => {
                let Branch { frames, total, .. } = &mut self.branches[child];
                let shared = self.frames[frames.clone()].iter().zip(path).take_while(|(a, b)| a == b).count();
                if shared == frames.len() {
                    return child;
                }
                // The old branch keeps its last frames, and so its children.
                let first_frames = frames.start..frames.start + shared;
                frames.start += shared;
                self.children.insert((new, self.frames[frames.start]), child);
                Branch { frames: first_frames, own: Weighted::default(), total: *total }
            }
        };
        self.branches.push(branch);
        self.children.insert((parent, path[0]), new);
        new
    }

    pub fn total(&self) -> Weighted {
        self.branches[ROOT].total
    }

    /// The lowest weight from which a walk gives no more than `max_nodes`.
    pub fn least_for(&self, max_nodes: usize) -> u64 {
        let mut sizes: Vec<_> =
            self.branches.iter().map(|branch| (branch.total.weight_ns, branch.frames.len())).collect();
        sizes.sort_unstable();
        let mut nodes = 0;
        for (weight, frames) in sizes.into_iter().rev() {
            nodes += frames;
            if nodes > max_nodes {
                return weight.saturating_add(1);
            }
        }
        0
    }

    /// Each node of at least the weight `least`, before its children and after heavier siblings.
    pub fn walk(&self, least: u64) -> impl Iterator<Item = Node<'a>> {
        let mut walk = Walk::new(self, least);
        std::iter::from_fn(move || walk.next(self))
    }

    /// The same, for nodes that are wanted after the tree's maker has returned.
    pub fn into_walk(self, least: u64) -> impl Iterator<Item = Node<'a>> {
        let mut walk = Walk::new(&self, least);
        std::iter::from_fn(move || walk.next(&self))
    }
}

/// A frame that a walk has yet to visit.
struct Unseen {
    branch: usize,
    /// Its index in [`Tree::frames`].
    frame: usize,
    depth: usize,
    left_ns: u64,
}

struct Walk {
    least: u64,
    /// The next is last.
    unseen: Vec<Unseen>,
}

impl Walk {
    fn new(tree: &Tree, least: u64) -> Self {
        let mut walk = Self { least, unseen: Vec::new() };
        walk.push_children(tree, ROOT, 0, 0);
        walk
    }

    /// Returns the weight of those that are too light.
    fn push_children(&mut self, tree: &Tree, parent: usize, depth: usize, mut left_ns: u64) -> u64 {
        let all = tree.children.range((parent, 0)..=(parent, FunctionId::MAX));
        let mut children: Vec<_> = all
            .map(|(&(_, function), &child)| {
                (Reverse(tree.branches[child].total.weight_ns), &tree.functions[function as usize], child)
            })
            .collect();
        children.sort_unstable();
        let (first, mut skipped_ns) = (self.unseen.len(), 0_u64);
        for (Reverse(weight), _, branch) in children {
            if weight < self.least {
                skipped_ns = skipped_ns.saturating_add(weight);
            } else {
                self.unseen.push(Unseen {
                    branch,
                    frame: tree.branches[branch].frames.start,
                    depth,
                    left_ns,
                });
                left_ns = left_ns.saturating_add(weight);
            }
        }
        self.unseen[first..].reverse();
        skipped_ns
    }

    fn next<'a>(&mut self, tree: &Tree<'a>) -> Option<Node<'a>> {
        let Unseen { branch, frame, depth, left_ns } = self.unseen.pop()?;
        let Branch { ref frames, own, total } = tree.branches[branch];
        let (own, skipped_ns) = if frame + 1 == frames.end {
            (own, self.push_children(tree, branch, depth + 1, left_ns))
        } else {
            self.unseen.push(Unseen { branch, frame: frame + 1, depth: depth + 1, left_ns });
            (Weighted::default(), 0)
        };
        let function = tree.functions[tree.frames[frame] as usize].clone();
        Some(Node { function, own, total, depth, left_ns, skipped_ns })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_that_fork_or_end_inside_a_branch_split_it() {
        let mut tree = Tree::new();
        for (path, count) in
            [("a b c d", 1), ("a b x", 4), ("a", 2), ("a b c d e", 1), ("z", 1), ("a b x", 1)]
        {
            tree.add(path.split(' ').map(|name| (name.into(), "")), Weighted::new(count, 1));
        }
        // Each node's name, depth, own weight, total, weight to its left and skipped weight.
        let describe = |Node { function, own, total, depth, left_ns, skipped_ns }: Node| {
            format!("{} {depth} {} {} {left_ns} {skipped_ns}", function.0, own.weight_ns, total.weight_ns)
        };
        let walk = |least| tree.walk(least).map(describe).collect::<Vec<_>>().join(", ");
        assert_eq!(
            walk(0),
            "a 0 2 9 0 0, b 1 0 7 0 0, x 2 5 5 0 0, c 2 0 2 5 0, d 3 1 2 5 0, e 4 1 1 5 0, z 0 1 1 9 0"
        );
        assert_eq!(walk(tree.least_for(4)), "a 0 2 9 0 0, b 1 0 7 0 2, x 2 5 5 0 0");
    }
}
