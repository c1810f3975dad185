//! Stacks added up over time: as folded lines for other tools, and as a flame graph.

use crate::stacks::functions_of;
use crate::tree::Tree;
use crate::weighted::Weighted;
use crate::{Selection, text};
use rustc_hash::FxHashMap;
use std::io::{self, Write};
use trace_format::{Decoder, Kind, StackId, Trace};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const ROW: usize = 17;
const HEADING: usize = 40;
/// Of the monospaced 11-pixel font.
const LETTER: f64 = 6.7;

/// What the stacks are weighed by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    /// The CPU time that samples stand for.
    OnCpu,
    /// The time in blocking calls.
    Blocked,
}

pub struct Stacks<'a> {
    /// Each path starts with its process's name. A blocking call's ends in the call's name.
    pub tree: Tree<'a>,
    /// The weight of the lightest sample, if there is a sample.
    lightest_ns: Option<u64>,
}

pub fn add_up_stacks<'a>(trace: &'a Trace, selection: &Selection, weight: Weight) -> Stacks<'a> {
    let (catalog, mut decoder, mut sums) =
        (trace.catalog(), Decoder::new(trace), FxHashMap::<_, Weighted>::default());
    let (kind, source) = if weight == Weight::OnCpu { (Kind::SAMPLE, "cpu") } else { (Kind::CALL, "osrt") };
    let wanted = |track| {
        let track: &trace_format::Track = &catalog[track];
        track.kind == kind && &catalog[track.source] == source && selection.has_track(catalog, track)
    };
    for part in trace.parts(selection.window, |other| other == kind) {
        decoder.read(part, wanted, |segment| {
            let process = catalog[catalog[segment.track].process].name;
            for event in segment.events.iter().filter(|event| selection.has_event(catalog, segment, event)) {
                let time = if kind == Kind::SAMPLE {
                    catalog.sample_weight(event.label)
                } else {
                    selection.window.overlap(event.start, event.end)
                };
                *sums.entry((process, segment.stack(event), event.label)).or_default() +=
                    Weighted::new(1, time);
            }
        });
    }
    let lightest_ns = match weight {
        Weight::OnCpu => sums.keys().map(|&(.., label)| catalog.sample_weight(label)).min(),
        Weight::Blocked => None,
    };
    let mut tree = Tree::new();
    for ((process, stack, label), sum) in sums {
        let mut path: Vec<_> =
            (kind == Kind::CALL).then(|| (catalog[catalog[label].name].into(), "")).into_iter().collect();
        match stack {
            None if kind == Kind::CALL => path.push(("[no stack]".into(), "")),
            _ => path.extend(functions_of(catalog, stack.unwrap_or(StackId::NONE))),
        }
        tree.add([(catalog[process].into(), "")].into_iter().chain(path.into_iter().rev()), sum);
    }
    Stacks { tree, lightest_ns }
}

/// A line for each distinct stack, with its samples or its microseconds.
///
/// Other tools take every sample to weigh the same, so one that weighs four times the lightest counts as four.
pub fn write_folded(
    trace: &Trace,
    selection: &Selection,
    weight: Weight,
    out: &mut dyn Write,
) -> io::Result<()> {
    let Stacks { tree, lightest_ns } = add_up_stacks(trace, selection, weight);
    let (mut path, mut remainder) = (Vec::new(), 0);
    for (node, depth, _) in tree.walk(1) {
        path.truncate(depth);
        path.push(text::inert(&node.function.0).replace(';', ":"));
        let count = match lightest_ns {
            Some(unit) => {
                // What does not divide evenly goes to a later line, so that rounding does not add up.
                let time = node.own.weight_ns.saturating_add(remainder);
                remainder = time % unit;
                time / unit
            }
            None => node.own.weight_ns.saturating_add(500) / 1000,
        };
        if count > 0 {
            writeln!(out, "{} {count}", path.join(";"))?;
        }
    }
    out.flush()
}

fn escaped(name: &str) -> String {
    // XML has no way at all to write the last two.
    text::inert(name)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// An SVG with no script in it. Each box says the rest when pointed at.
pub fn write_flame_graph(
    trace: &Trace,
    selection: &Selection,
    weight: Weight,
    out: &mut dyn Write,
) -> io::Result<()> {
    let tree = add_up_stacks(trace, selection, weight).tree;
    let (whole, inner) = (tree.total().weight_ns.max(1) as f64, WIDTH - 2.0 * MARGIN);
    let amount = |total: Weighted| match weight {
        Weight::OnCpu => format!("{} samples", text::count(total.count)),
        Weight::Blocked => text::duration(total.weight_ns as f64),
    };
    let nodes: Vec<_> = tree.walk((whole / inner / 4.0).ceil() as u64).collect();
    let height = HEADING + ROW * (2 + nodes.iter().map(|(_, depth, _)| *depth).max().unwrap_or(0));
    let (title, hues) =
        if weight == Weight::OnCpu { ("Time on a CPU", 0) } else { ("Time in blocking calls", 180) };
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="monospace" font-size="11">
<style>g:hover rect {{ stroke: black }}</style><rect width="100%" height="100%" fill="white"/>
<text x="{MARGIN}" y="24" font-size="15">{title}: {}</text>"#,
        amount(tree.total())
    )?;
    for (node, depth, left) in nodes {
        let ((name, module), share) = (&node.function, node.total.weight_ns as f64 / whole);
        let (x, y, width) =
            (MARGIN + inner * left as f64 / whole, height - ROW * (depth + 1) - ROW / 2, inner * share);
        let hue = hues
            + name.bytes().fold(0_u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())) % 55;
        let module = if module.is_empty() { String::new() } else { format!(" in {}", escaped(module)) };
        write!(
            out,
            "<g><title>{}{module}: {}, {:.1}%</title>",
            escaped(name),
            amount(node.total),
            100.0 * share
        )?;
        write!(
            out,
            r#"<rect x="{x:.1}" y="{y}" width="{width:.1}" height="{}" rx="2" fill="hsl({hue},80%,72%)"/>"#,
            ROW - 1
        )?;
        if let letters @ 3.. = ((width - 6.0) / LETTER) as usize {
            let label = escaped(&text::shorten_function(&text::inert(name), letters));
            write!(out, r#"<text x="{:.1}" y="{}">{label}</text>"#, x + 3.0, y + 12)?;
        }
        writeln!(out, "</g>")?;
    }
    writeln!(out, "</svg>")?;
    out.flush()
}
