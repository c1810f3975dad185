//! Answers a viewer's questions about one trace, at the level of detail that its pixels can show.
//!
//! Opening reads only the segments' summaries. A question decodes a segment only where its summary is too coarse,
//! and stops decoding at a budget, so no answer takes long however large the trace.

mod detail;
mod fold;
mod index;
mod layout;
mod search;
mod series;
mod tile;

use crate::export::{Weight, add_up_stacks};
use crate::weighted::Weighted;
use crate::{Analysis, Input, Selection, reports};
use index::Index;
use layout::Layout;
use serde_json::{Value, json};
use std::sync::Mutex;
use trace_format::{Catalog, Kind, Nanos, Window};

/// The most pixels and strips in one question.
const MAX_PIXELS: u64 = 16_384;
const MAX_STRIPS: usize = 512;
const TABLE_ROWS: usize = 100;

/// A trace, ready to be asked about from any number of threads.
pub struct Timeline<'a> {
    input: &'a Input,
    index: Index,
    layout: Layout,
    series: series::Cache,
    last_search: Mutex<Option<std::sync::Arc<search::Matches>>>,
}

/// The fields of a question. An error says what was wrong with one.
struct Question(Value);

impl Question {
    fn number(&self, key: &str, most: u64) -> Result<u64, String> {
        self.0[key]
            .as_u64()
            .filter(|&number| number <= most)
            .ok_or(format!("`{key}` must be a whole number from 0 to {most}"))
    }

    fn window(&self) -> Result<Window, String> {
        let (from, to) = (Nanos(self.number("from", Nanos::MAX.0)?), Nanos(self.number("to", Nanos::MAX.0)?));
        (from <= to).then_some(Window { from, to }).ok_or("`from` must not be after `to`".into())
    }
}

impl<'a> Timeline<'a> {
    pub fn new(input: &'a Input) -> Self {
        let index = Index::read(&input.trace);
        let layout = Layout::new(input.trace.catalog(), &index);
        Self { input, index, layout, series: series::Cache::default(), last_search: Mutex::new(None) }
    }

    /// Does the slow work that the first picture can do without. Answers say `pending` until it has returned.
    pub fn prepare(&self) {
        self.series.project(&self.input.trace);
    }

    fn catalog(&self) -> &'a Catalog {
        self.input.trace.catalog()
    }

    /// Takes a question's name and its fields as JSON, and gives JSON. These are the bundled page's own business,
    /// and change with it.
    pub fn answer(&self, name: &str, fields: &str) -> Result<String, String> {
        let question = Question(
            serde_json::from_str(fields).map_err(|error| format!("the question is not JSON: {error}"))?,
        );
        let strip = |value: &Value| {
            let known =
                value.as_u64().map(|strip| strip as usize).filter(|&strip| strip < self.layout.strips.len());
            known.ok_or(format!("there is no strip {value:.20}"))
        };
        let answer = match name {
            "outline" => self.outline(),
            "overview" => self.overview(),
            "findings" => self.findings(),
            "tile" => {
                let strips = question.0["strips"].as_array().filter(|strips| strips.len() <= MAX_STRIPS);
                let strips = strips.ok_or(format!("`strips` must be a list of at most {MAX_STRIPS}"))?;
                let mut strips = strips.iter().map(strip).collect::<Result<Vec<_>, _>>()?;
                strips.sort_unstable();
                strips.dedup();
                return Ok(self.tile(
                    &strips,
                    question.window()?,
                    question.number("pixels", MAX_PIXELS)?.max(1),
                ));
            }
            "event" => self.event(
                strip(&question.0["strip"])?,
                question.window()?,
                question.number("label", u32::MAX.into())? as u32,
            ),
            "search" => {
                let text = question.0["text"].as_str().filter(|text| (1..=1000).contains(&text.len()));
                let place = (question.number("at", Nanos::MAX.0)?, question.0["rank"].as_i64().unwrap_or(-1));
                self.search(
                    text.ok_or("`text` must be from 1 to 1000 bytes")?,
                    place,
                    question.0["backwards"] == true,
                )
            }
            "reports" => reports::readable(
                std::slice::from_ref(self.input),
                &Selection::of(question.window()?),
                TABLE_ROWS,
            ),
            "flame" => self.flame(
                question.window()?,
                if question.0["blocked"] == true { Weight::Blocked } else { Weight::OnCpu },
            ),
            _ => return Err(format!("there is no question called {name:.40}")),
        };
        Ok(answer.to_string())
    }

    fn outline(&self) -> Value {
        let warnings = self
            .input
            .warnings()
            .into_iter()
            .map(|warning| json!({"code": warning.code, "message": warning.message}));
        json!({
            "file": self.input.name,
            "command": self.catalog().fact("command").unwrap_or_default(),
            "start": self.input.trace.span().from.0,
            "duration": self.input.trace.duration().since(self.input.trace.span().from),
            "events": self.layout.events,
            "warnings": warnings.collect::<Value>(),
            "groups": self.layout.describe(self.catalog()),
        })
    }

    fn findings(&self) -> Value {
        let analysis = Analysis::of(std::slice::from_ref(self.input), &Selection::ALL);
        let findings = analysis.findings.iter().take(TABLE_ROWS).map(|finding| {
            let strips = self
                .catalog()
                .tracks()
                .filter(|(_, track)| track.thread == finding.thread && track.kind != Kind::COUNTER);
            let mut object = finding.json();
            object["strip"] = strips.filter_map(|(id, _)| self.layout.strip_of(id)).max().into();
            object
        });
        json!({"findings": findings.collect::<Value>(), "verdict": analysis.verdict(), "notes": analysis.notes})
    }

    fn flame(&self, window: Window, weight: Weight) -> Value {
        let tree = add_up_stacks(&self.input.trace, &Selection::of(window), weight).tree;
        // A box is drawn by its `weight`, and described by its `total`: a number of samples, or the time blocked.
        let total = |events: Weighted| if weight == Weight::OnCpu { events.count } else { events.weight_ns };
        let boxes = tree.walk(tree.total().weight_ns.div_ceil(4000)).map(|(node, depth, left)| {
            json!({
                "name": node.function.0,
                "module": node.function.1,
                "depth": depth,
                "left": left,
                "weight": node.total.weight_ns,
                "total": total(node.total),
            })
        });
        json!({"weight": tree.total().weight_ns, "total": total(tree.total()), "boxes": boxes.collect::<Value>()})
    }
}
