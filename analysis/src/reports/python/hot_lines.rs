//! What the summary says of a Python program: the user's hottest lines, imports and garbage collection.

use super::samples::python_samples;
use crate::python_frames::{PythonFrame, python_frames};
use crate::reports::report::Data;
use crate::text;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const SHOWN_LINES: usize = 3;
/// For people, a smaller share is left out, unless it is that of the hottest line.
const NOTABLE_PERCENT: f64 = 2.0;

#[derive(Default)]
pub struct HotLines<'a> {
    /// The weight of all samples that have Python frames.
    cpu_ns: u64,
    /// The hottest first. Each has the time in the libraries that it called, but none in imports or collections.
    lines: Vec<(PythonFrame<'a>, u64)>,
    imports_ns: u64,
    garbage_collection_ns: u64,
}

impl<'a> HotLines<'a> {
    /// `None` if no sample has a Python frame.
    pub fn of(data: Data<'a>) -> Option<Self> {
        let mut found = Self::default();
        let (mut own_lines, mut library_lines) = (BTreeMap::new(), BTreeMap::new());
        for (catalog, _, stack, samples) in python_samples(data) {
            let add_to = |sum: &mut u64| *sum = sum.saturating_add(samples.weight_ns);
            let frames: Vec<_> = python_frames(catalog, stack).collect();
            add_to(&mut found.cpu_ns);
            // What the user's own module does as it is imported counts for its lines.
            if frames.iter().take_while(|frame| !frame.is_own()).any(PythonFrame::is_import) {
                add_to(&mut found.imports_ns);
            } else if frames[0].is_garbage_collection() {
                add_to(&mut found.garbage_collection_ns);
            } else if let Some(&own) = frames.iter().find(|frame| frame.is_own()) {
                add_to(own_lines.entry(own).or_default());
            } else {
                add_to(library_lines.entry(frames[0]).or_default());
            }
        }
        // An installed program, or one given with `python -c`, has no lines that count as the user's.
        found.lines.extend(if own_lines.is_empty() { library_lines } else { own_lines });
        found.lines.sort_by_key(|&(_, time)| Reverse(time));
        found.lines.truncate(SHOWN_LINES);
        (found.cpu_ns > 0).then_some(found)
    }

    pub fn json(&self) -> Value {
        let lines = self.lines.iter().map(|(PythonFrame { file, line, function, .. }, time)| {
            json!({"function": function, "file": file, "line": line, "cpu_ns": time})
        });
        json!({
            "cpu_ns": self.cpu_ns,
            "lines": lines.collect::<Value>(),
            "imports_ns": self.imports_ns,
            "garbage_collection_ns": self.garbage_collection_ns,
        })
    }

    /// A heading, and then a line of text for each share.
    pub fn readable(&self) -> Vec<String> {
        let mut shown = vec![format!("{} of CPU time, of which", text::duration(self.cpu_ns as f64))];
        let lines = self.lines.iter().map(|(frame, time)| (frame.name_with_line(), *time));
        let others =
            [("imports".into(), self.imports_ns), ("garbage collection".into(), self.garbage_collection_ns)];
        for (place, (name, time)) in lines.chain(others).enumerate() {
            let percent = 100.0 * time as f64 / self.cpu_ns as f64;
            if percent >= NOTABLE_PERCENT || (place == 0 && time > 0) {
                shown.push(format!("{percent:5.1}%  {}", text::clip(&name, 200)));
            }
        }
        shown
    }
}
