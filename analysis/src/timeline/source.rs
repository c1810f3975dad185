//! A function's source file, with the samples on each of its lines.

use super::model::Timeline;
use crate::selection::{Selection, read_segments};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use trace_format::{Kind, LabelId, StackId, Window};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// The samples on one line, with those in what it called, and the time that it was blocked.
#[derive(Clone, Copy, Default)]
struct LineTotals {
    samples: u64,
    blocked_ns: u64,
}

/// The error says why the file cannot be shown.
fn read_text(path: &str) -> Result<String, String> {
    let found = std::fs::metadata(path).map_err(|error| format!("{path} cannot be read here: {error}"))?;
    // Files under /proc give their size as 0, and reading some of them never ends.
    if !found.is_file() || !(1..=MAX_FILE_BYTES).contains(&found.len()) {
        return Err(format!("{path} is empty, over 4 MB, or not a regular file"));
    }
    let bytes = std::fs::read(path).map_err(|error| format!("{path} cannot be read here: {error}"))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl Timeline {
    /// If several files have a function of this name, the one with most samples is given. Null if no line is known.
    pub(super) fn source(&self, name: &str, window: Window) -> Value {
        let (selection, mut files) =
            (Selection::of(window), BTreeMap::<&str, BTreeMap<u32, LineTotals>>::new());
        for one in self.traces() {
            let named = one.functions().iter().filter(|(_, function)| function.is_called(name));
            let functions: Vec<LabelId> = named.map(|(label, _)| label).collect();
            if functions.is_empty() {
                continue;
            }
            let mut stacks = FxHashMap::<StackId, LineTotals>::default();
            let has_stacks = |track: &_| {
                crate::recorded::is_blocking_calls(one.catalog, track) || track.kind == Kind::SAMPLE
            };
            read_segments(one.trace, &selection, has_stacks, |segment, events| {
                let is_sample = one.catalog[segment.track].kind == Kind::SAMPLE;
                for event in events {
                    let totals = stacks.entry(segment.stack(event).unwrap_or_default()).or_default();
                    totals.samples += u64::from(is_sample);
                    totals.blocked_ns =
                        totals.blocked_ns.saturating_add(window.overlap(event.start, event.end));
                }
            });
            for (stack, more) in stacks {
                let frames = one
                    .catalog
                    .unwind(stack)
                    .flat_map(|at| one.functions().at(at).iter().zip(&one.catalog[at].symbols));
                let own = frames.filter(|(label, symbol)| symbol.line > 0 && functions.contains(label));
                // A line that recurses still counts once.
                for (file, line) in own.map(|(_, symbol)| (symbol.file, symbol.line)).collect::<BTreeSet<_>>()
                {
                    let totals = files.entry(&one.catalog[file]).or_default().entry(line).or_default();
                    totals.samples += more.samples;
                    totals.blocked_ns = totals.blocked_ns.saturating_add(more.blocked_ns);
                }
            }
        }
        let hottest = files
            .into_iter()
            .max_by_key(|(_, lines)| lines.values().map(|totals| totals.samples).sum::<u64>());
        let Some((file, lines)) = hottest else { return Value::Null };
        let lines = lines.iter().map(
            |(line, totals)| json!({"line": line, "samples": totals.samples, "blocked": totals.blocked_ns}),
        );
        let text = read_text(file);
        json!({"file": file, "text": text.as_ref().ok(), "problem": text.as_ref().err(), "lines": lines.collect::<Value>()})
    }
}
