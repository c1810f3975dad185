//! Folded stacks for other tools, and the flame graph that inferno draws from them.

use crate::selection::Selection;
use crate::stack_totals::{StackTotals, Weight, add_up_stacks};
use crate::stacks::StackFrame;
use crate::text;
use inferno::flamegraph::color::{BasicPalette, Palette};
use inferno::flamegraph::{self, Options};
use std::io::{self, Write};
use trace_format::Trace;

/// inferno holds all of a graph's boxes and all of its folded text in memory, so a graph has at most this much of each.
const MAX_BOXES: usize = 200_000;
const MAX_TEXT_BYTES: usize = 64 << 20;

/// Each distinct stack, as its frames' names with semicolons between, and its samples or its microseconds.
///
/// A branch that weighs less than `least` counts towards its caller. Other tools take every sample to weigh the same, so
/// one that weighs four times the lightest counts as four.
fn folded(
    totals: &StackTotals,
    least: u64,
    name_of: fn(&StackFrame) -> String,
) -> impl Iterator<Item = (String, u64)> {
    let (mut path, mut remainder) = (Vec::new(), 0);
    totals.tree.walk(least).filter_map(move |node| {
        path.truncate(node.depth);
        path.push(name_of(&node.function));
        let weight = node.own.weight_ns.saturating_add(node.skipped_ns);
        let count = match totals.lightest_ns {
            Some(unit) => {
                // What does not divide evenly goes to a later line, so that rounding errors do not add up.
                let time = weight.saturating_add(remainder);
                remainder = time % unit;
                time / unit
            }
            None => weight.saturating_add(500) / 1000,
        };
        (count > 0).then(|| (path.join(";"), count))
    })
}

/// Writes a line for each distinct stack, with its samples or its microseconds.
pub fn write_folded(
    trace: &Trace,
    selection: &Selection,
    weight: Weight,
    out: &mut dyn Write,
) -> io::Result<()> {
    let name_of = |(function, _): &StackFrame| text::inert(function).replace(';', ":");
    for (stack, count) in folded(&add_up_stacks(trace, selection, weight), 1, name_of) {
        writeln!(out, "{stack} {count}")?;
    }
    out.flush()
}

/// A frame's name, in a form that inferno will show as it is.
///
/// inferno reads folded text. It splits frames at a semicolon, skips a line that starts with `# `, and takes a name that
/// ends in a space and a number for a second count. So those characters are swapped for ones that look the same.
fn name_for_inferno((function, module): &StackFrame) -> String {
    const LIKE_SEMICOLON: &str = "\u{37e}";
    const LIKE_SPACE: &str = "\u{a0}";
    let name = match (&**function, *module) {
        ("", "") => "[unknown]".into(),
        (function, "") => function.into(),
        // A Python frame's name has its file already.
        (function, module) if function.ends_with(&format!(" ({module})")) => function.into(),
        (function, module) => format!("{function} in {module}"),
    };
    // XML has no way at all to write U+FFFE and U+FFFF.
    let mut name =
        text::inert(name.trim()).replace(';', LIKE_SEMICOLON).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    if let Some(space) = name.rfind(' ')
        && name[space + 1..].bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
    {
        name.replace_range(space..=space, LIKE_SPACE);
    }
    if name.starts_with("# ") {
        name.replace_range(1..2, LIKE_SPACE);
    }
    if name.is_empty() || name == "#" { format!("[{name}]") } else { name }
}

/// The folded lines of the branches that weigh at least `least`. `None` if they are too long.
fn lines_for_inferno(totals: &StackTotals, least: u64) -> Option<Vec<String>> {
    let processes = totals.tree.walk(least).filter(|node| node.depth == 0);
    let left_out =
        processes.fold(totals.tree.total().weight_ns, |rest, node| rest.saturating_sub(node.total.weight_ns));
    let others = ("[other processes]".to_owned(), left_out / totals.lightest_ns.unwrap_or(1000));
    let (mut lines, mut sum, mut bytes) = (Vec::new(), 0_u64, 0);
    for (stack, count) in folded(totals, least, name_for_inferno).chain((others.1 > 0).then_some(others)) {
        // inferno adds the counts up, and those of a damaged file could overflow.
        let count = count.min(u64::MAX - sum);
        sum += count;
        bytes += stack.len();
        if bytes > MAX_TEXT_BYTES && least < u64::MAX {
            return None;
        }
        lines.push([stack, count.to_string()].join(" "));
    }
    Some(lines)
}

/// Writes an SVG that can be zoomed and searched in a browser.
pub fn write_flame_graph(
    trace: &Trace,
    selection: &Selection,
    weight: Weight,
    out: &mut dyn Write,
) -> io::Result<()> {
    let totals = add_up_stacks(trace, selection, weight);
    let mut least = totals.tree.least_for(MAX_BOXES).max(1);
    let lines = loop {
        match lines_for_inferno(&totals, least) {
            Some(lines) => break lines,
            None => least = least.saturating_mul(2).max(totals.tree.total().weight_ns / 10_000),
        }
    };
    let (total, mut options) = (totals.tree.total(), Options::default());
    options.deterministic = true;
    match weight {
        Weight::OnCpu => options.title = format!("Time on a CPU: {} samples", text::count(total.count)),
        Weight::Blocked => {
            options.title = format!("Time in blocking calls: {}", text::duration(total.weight_ns as f64));
            options.count_name = "µs".into();
            options.colors = Palette::Basic(BasicPalette::Io);
        }
    }
    let mut notes = Vec::new();
    if totals.lightest_ns.is_some_and(|unit| total.weight_ns / unit != total.count) {
        notes.push("A sample that was taken at a lower rate counts as several".into());
    }
    if least > 1 {
        notes.push(format!(
            "Branches of about {} or less count towards their callers",
            text::duration(least as f64)
        ));
    }
    options.subtitle = (!notes.is_empty()).then(|| notes.join(". "));
    if lines.is_empty() {
        // inferno fails when it has nothing to draw.
        let svg = r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1200 40"><text x="10" y="24">"#;
        writeln!(out, "{svg}{}</text></svg>", options.title)?;
    } else {
        flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut *out)?;
    }
    out.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_look_like_folded_syntax_are_drawn_whole() {
        for name in ["worker 3", "# notes", "a;b", "<script>&", "v 1.5", "#"] {
            let line = format!("{} 7", name_for_inferno(&(name.into(), "")));
            let mut svg = Vec::new();
            flamegraph::from_lines(&mut Options::default(), [&*line], &mut svg).unwrap();
            let svg = String::from_utf8(svg).unwrap().replace('\u{a0}', " ").replace('\u{37e}', ";");
            let shown = name.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            let is_drawn =
                |shown: &str| svg.contains(&format!("<title>{shown} (7 samples, 100.00%)</title>"));
            assert!(is_drawn(&shown) || is_drawn(&format!("[{shown}]")), "{name}");
        }
    }
}
