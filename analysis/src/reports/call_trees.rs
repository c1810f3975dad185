//! The samples as a tree, from the roots or from the leaves. For people, a chain of calls with no fork is one row.

use super::cpu::{COUNT_COLUMNS, count_cells, samples};
use super::report::{Data, KnownApi, Report};
use crate::accumulators::samples::SampleCounts;
use crate::short_names::shorten;
use crate::stacks::shown_functions;
use crate::table::{Cell, Table};
use crate::text;
use crate::tree::{Node, Tree};
use crate::weighted::Weighted;
use std::cmp::Reverse;

/// A tree leaves out branches with less than one in this many of the samples' weight.
const SMALLEST_BRANCH: u64 = 1000;
const CHAIN_WIDTH: usize = 78;

pub fn reports(_: &[KnownApi]) -> Vec<Report> {
    let reports = [
        Report::new("cpu_top_down", "Call tree: each function above those that it called", |data| {
            table(data, false)
        }),
        Report::new("cpu_bottom_up", "Call tree: each function above its callers", |data| table(data, true)),
    ];
    reports.map(|report| Report { is_tree: true, ..report.accumulating::<SampleCounts>() }).into()
}

/// Such as `_start > (4 more) > main > solve`. The functions nearest to the leaf are kept.
fn chain_name(chain: &[Node], from_leaves: bool) -> String {
    let mut names: Vec<String> =
        chain.iter().map(|node| shorten(&node.function.0, CHAIN_WIDTH / 2 - 8).into()).collect();
    if !from_leaves {
        names.reverse();
    }
    let (mut width, root) = (text::width(&names[names.len() - 1]) + 12, names.len() - 1);
    let fits = |name: &&String| {
        width += text::width(name) + 3;
        width <= CHAIN_WIDTH
    };
    let kept = names[..root].iter().take_while(fits).count().max(1);
    if root > kept {
        names.splice(kept..root, [format!("({} more)", root - kept)]);
    }
    if !from_leaves {
        names.reverse();
    }
    names.join(if from_leaves { " < " } else { " > " })
}

/// Joins each node to its only child, if nearly all of its weight is that child's.
fn fold_chains<'a>(nodes: Vec<Node<'a>>, from_leaves: bool) -> Vec<Node<'a>> {
    let has_one_child = |node: &Node, first_child: &Node| {
        let rest = node.own.weight_ns.saturating_add(node.skipped_ns);
        first_child.depth == node.depth + 1
            && first_child.total.weight_ns.saturating_add(rest) >= node.total.weight_ns
            && rest <= node.total.weight_ns / 100
    };
    // The depth at which each of the last row's ancestors begins.
    let mut ancestors = Vec::new();
    let fold = |chain: &[Node<'a>]| {
        let (first, last) = (&chain[0], &chain[chain.len() - 1]);
        ancestors.retain(|&depth| depth < first.depth);
        ancestors.push(first.depth);
        let name =
            if chain.len() == 1 { first.function.0.clone() } else { chain_name(chain, from_leaves).into() };
        let module = if from_leaves { first } else { last }.function.1;
        Node { function: (name, module), own: last.own, depth: ancestors.len() - 1, ..*first }
    };
    nodes.chunk_by(has_one_child).map(fold).collect()
}

/// The `count` heaviest, in the order that they had. A node's ancestors are at least as heavy, so they stay too.
fn keep_heaviest(nodes: Vec<Node>, count: usize) -> Vec<Node> {
    let mut numbered: Vec<_> = nodes.into_iter().enumerate().collect();
    numbered.sort_by_key(|(_, node)| Reverse(node.total.weight_ns));
    numbered.truncate(count);
    numbered.sort_by_key(|&(number, _)| number);
    numbered.into_iter().map(|(_, node)| node).collect()
}

fn table(data: Data, from_leaves: bool) -> Table {
    let (mut tree, mut whole) = (Tree::new(), Weighted::default());
    for (catalog, _, stack, samples) in samples(data) {
        whole += samples;
        let mut path = shown_functions(catalog, stack, data.selection);
        if !from_leaves {
            path.reverse();
        }
        if data
            .steering
            .name
            .as_ref()
            .is_none_or(|pattern| path.iter().any(|(name, _)| pattern.is_match(name)))
        {
            tree.add(path, samples);
        }
    }
    let least = tree.total().weight_ns.div_ceil(SMALLEST_BRANCH);
    let (mut nodes, mut note): (Box<dyn Iterator<Item = Node>>, _) = (Box::new(tree.into_walk(least)), None);
    if data.is_for_people {
        nodes = Box::new(fold_chains(nodes.collect(), from_leaves).into_iter());
    }
    if data.max_rows < usize::MAX {
        let all: Vec<_> = nodes.collect();
        note = (data.is_for_people && all.len() > data.max_rows)
            .then(|| format!("these are the {} heaviest rows; --top gives more", data.max_rows));
        nodes = Box::new(keep_heaviest(all, data.max_rows).into_iter());
    }
    let rows = nodes.map(move |Node { function: (function, module), own, total, depth, .. }| {
        let own = match (from_leaves, depth) {
            (false, _) => own,
            (true, 0) => total,
            (true, _) => Weighted::default(),
        };
        let mut row = count_cells(own, total, whole);
        row.extend([Cell::Id(depth as u64), Cell::Branch(depth, function), Cell::Text(module.into())]);
        row
    });
    Table { note, ..Table::new(&[&COUNT_COLUMNS, &["Depth", "Function", "Module"]], rows) }
}
