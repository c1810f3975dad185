//! What some strips look like between two moments, written as the page reads it.

use super::blocks::{Block, Lanes, Viewport};
use super::code::ChartOptions;
use super::functions::Functions;
use super::ids::{Shows, StripId, label_number, label_of};
use super::model::Timeline;
use crate::short_names::shorten;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use std::fmt::Write;
use trace_format::Kind;

/// The page draws no more of a name than this.
pub const NAME_LETTERS: usize = 200;

/// Each lane is a flat list, six numbers to a block.
fn write_lanes(text: &mut String, trace: usize, lanes: &Lanes, is_counter: bool) {
    for (number, lane) in lanes.iter().enumerate() {
        text.push_str(if number > 0 { ",[" } else { "[" });
        for (number, &Block { start, end, amount, count, label, flags, .. }) in lane.iter().enumerate() {
            let (comma, label) = (if number > 0 { "," } else { "" }, label_number(trace, label));
            let _ = write!(text, "{comma}{start},{},{label},{count},", end - start);
            let _ = if is_counter {
                write!(text, "{},{flags}", f64::from_bits(amount))
            } else {
                write!(text, "{amount},{flags}")
            };
        }
        text.push(']');
    }
}

impl Timeline {
    /// A function's class says whose it is.
    fn describe_label(&self, number: u64, name_letters: usize) -> Value {
        let (trace, label) = label_of(number);
        let one = self.trace(trace);
        let name = shorten(&one.name(label), name_letters).into_owned();
        match Functions::is_function(label).then(|| one.functions().get(label)).flatten() {
            Some(function) => {
                json!({"name": name, "class": if function.is_own { "own" } else { "library" }, "module": function.module})
            }
            None => json!({"name": name, "class": one.catalog[label].class.name()}),
        }
    }

    /// `strips` are in order of their traces, which share the budget.
    pub(super) fn tile(
        &self,
        strips: &[StripId],
        view: Viewport,
        options: &ChartOptions,
        name_letters: usize,
    ) -> String {
        let by_trace = || strips.chunk_by(|a, b| a.trace == b.trace);
        let view = Viewport { budget: view.budget / by_trace().count().max(1) as u64, ..view };
        let (mut text, mut labels, mut is_pending) = (String::new(), FxHashSet::default(), false);
        for strips in by_trace() {
            let one = self.trace(strips[0].trace);
            for (strip, lanes) in strips.iter().zip(one.gather(strips, view, options)) {
                is_pending |= lanes.is_none();
                let lanes = lanes.unwrap_or_default();
                let is_counter =
                    strip.shows == Shows::Events && one.catalog[strip.track].kind == Kind::COUNTER;
                let _ = write!(text, r#"{}"{}":["#, if text.is_empty() { "" } else { "," }, strip.number());
                write_lanes(&mut text, one.number, &lanes, is_counter);
                text.push(']');
                labels.extend(lanes.iter().flatten().map(|block| label_number(one.number, block.label)));
            }
            if self.inputs.len() > 1 {
                one.trace.release_pages();
            }
        }
        let labels: Value = labels
            .into_iter()
            .map(|number| (number.to_string(), self.describe_label(number, name_letters)))
            .collect();
        format!(r#"{{"pending":{is_pending},"strips":{{{text}}},"labels":{labels}}}"#)
    }
}
