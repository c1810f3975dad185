//! The boxes of a flame graph, by itself or against another run's.

use crate::input::Input;
use crate::selection::Selection;
use crate::stack_totals::{Weight, add_stacks_to};
use crate::tree::{Node, Tree};
use crate::weighted::Weighted;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::hash::{DefaultHasher, Hash, Hasher};

/// Beyond this many boxes, a flame graph leaves out its narrowest.
pub const MAX_BOXES: usize = 50_000;

fn tree_of<'a>(inputs: &'a [Input], selection: &Selection, weight: Weight) -> Tree<'a> {
    let mut tree = Tree::new();
    for input in inputs {
        add_stacks_to(&mut tree, &input.trace, selection, weight);
        input.trace.release_pages();
    }
    tree
}

/// Each node, with a number for the names that lead to it. Two builds may have different files and programs, so modules
/// do not count, and nor does the heaviest process's name.
fn with_path_keys<'a>(tree: &Tree<'a>, least: u64) -> impl Iterator<Item = (u64, Node<'a>)> {
    let mut keys = Vec::new();
    tree.walk(least).map(move |node| {
        keys.truncate(node.depth);
        let mut hasher = DefaultHasher::new();
        (keys.last(), Some(&node.function.0).filter(|_| node.depth > 0 || node.left_ns > 0))
            .hash(&mut hasher);
        keys.push(hasher.finish());
        (hasher.finish(), node)
    })
}

/// With inputs to hold it `against`, each box also has the weight that it has there.
pub fn flame(
    inputs: &[Input],
    against: Option<&[Input]>,
    selection: &Selection,
    weight: Weight,
    max_boxes: usize,
) -> Value {
    let tree = tree_of(inputs, selection, weight);
    let other = against.map(|inputs| tree_of(inputs, selection, weight));
    let mut others = FxHashMap::<u64, u64>::default();
    for (key, node) in other.iter().flat_map(|other| with_path_keys(other, 1)) {
        let sum = others.entry(key).or_default();
        *sum = sum.saturating_add(node.total.weight_ns);
    }
    // A box is drawn by its `weight`, and described by its `total`: a number of samples, or the time blocked.
    let total = |events: Weighted| if weight == Weight::OnCpu { events.count } else { events.weight_ns };
    let least = tree.total().weight_ns.div_ceil(4000).max(tree.least_for(max_boxes));
    let boxes = with_path_keys(&tree, least).map(|(key, node)| {
        let mut object = json!({
            "name": node.function.0,
            "module": node.function.1,
            "depth": node.depth,
            "left": node.left_ns,
            "weight": node.total.weight_ns,
            "total": total(node.total),
        });
        if other.is_some() {
            object["other"] = others.get(&key).copied().unwrap_or(0).into();
        }
        object
    });
    json!({
        "weight": tree.total().weight_ns,
        "total": total(tree.total()),
        "other": other.as_ref().map(|other| other.total().weight_ns),
        "boxes": boxes.collect::<Value>(),
    })
}
