//! The routes of the viewer's server: checks each request's fields, and answers it.

use super::model::Timeline;
use super::operators::refine_detail;
use crate::findings::analysis::Analysis;
use crate::reports::write::tables_for_viewer;
use crate::selection::Selection;
use crate::stack_totals::{Weight, add_up_stacks};
use crate::weighted::Weighted;
use serde_json::{Value, json};
use trace_format::{Kind, LabelId, Nanos, Window};
use trace_vocabulary::FactKey;

/// The most pixels and strips in one request.
const MAX_PIXELS: u64 = 16_384;
const MAX_STRIPS: usize = 512;
const TABLE_ROWS: usize = 100;
/// Beyond this many boxes, a flame graph leaves out its narrowest.
const MAX_FLAME_BOXES: usize = 50_000;

/// The fields of a request. An error says what was wrong with one.
struct Fields(Value);

impl Fields {
    fn number(&self, key: &str, max: u64) -> Result<u64, String> {
        self.0[key]
            .as_u64()
            .filter(|&number| number <= max)
            .ok_or(format!("`{key}` must be a whole number from 0 to {max}"))
    }

    fn window(&self) -> Result<Window, String> {
        let (from, to) = (Nanos(self.number("from", Nanos::MAX.0)?), Nanos(self.number("to", Nanos::MAX.0)?));
        (from <= to).then_some(Window { from, to }).ok_or("`from` must not be after `to`".into())
    }
}

impl Timeline<'_> {
    /// Takes a route's name and its fields as JSON, and gives JSON. The routes are only for the bundled page.
    pub fn answer(&self, name: &str, body: &str) -> Result<String, String> {
        let fields =
            Fields(serde_json::from_str(body).map_err(|error| format!("the request is not JSON: {error}"))?);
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
                let strips = fields.0["strips"].as_array().filter(|strips| strips.len() <= MAX_STRIPS);
                let strips = strips.ok_or(format!("`strips` must be a list of at most {MAX_STRIPS}"))?;
                let mut strips = strips.iter().map(strip).collect::<Result<Vec<_>, _>>()?;
                strips.sort_unstable();
                strips.dedup();
                return Ok(self.tile(&strips, fields.window()?, fields.number("pixels", MAX_PIXELS)?.max(1)));
            }
            "event" => {
                let (strip, window) = (strip(&fields.0["strip"])?, fields.window()?);
                let label = fields.number("label", u32::MAX.into())? as u32;
                let mut detail = self.event(strip, window, label);
                refine_detail(self.catalog(), LabelId(label), &mut detail);
                detail
            }
            "search" => {
                let text = fields.0["text"].as_str().filter(|text| (1..=1000).contains(&text.len()));
                let place = (fields.number("at", Nanos::MAX.0)?, fields.0["rank"].as_i64().unwrap_or(-1));
                self.search(
                    text.ok_or("`text` must be from 1 to 1000 bytes")?,
                    place,
                    fields.0["backwards"] == true,
                )
            }
            "reports" => tables_for_viewer(
                std::slice::from_ref(self.input),
                Selection::of(fields.window()?),
                TABLE_ROWS,
            ),
            "flame" => self.flame(
                fields.window()?,
                if fields.0["blocked"] == true { Weight::Blocked } else { Weight::OnCpu },
            ),
            _ => return Err(format!("there is no route called {name:.40}")),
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
            "command": self.catalog().fact(FactKey::Command.name()).unwrap_or_default(),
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
        json!({
            "overview": analysis.overview, "findings": findings.collect::<Value>(), "verdict": analysis.verdict(),
            "notes": analysis.notes,
        })
    }

    fn flame(&self, window: Window, weight: Weight) -> Value {
        let tree = add_up_stacks(&self.input.trace, &Selection::of(window), weight).tree;
        // A box is drawn by its `weight`, and described by its `total`: a number of samples, or the time blocked.
        let total = |events: Weighted| if weight == Weight::OnCpu { events.count } else { events.weight_ns };
        let least = tree.total().weight_ns.div_ceil(4000).max(tree.least_for(MAX_FLAME_BOXES));
        let boxes = tree.walk(least).map(|node| {
            json!({
                "name": node.function.0,
                "module": node.function.1,
                "depth": node.depth,
                "left": node.left_ns,
                "weight": node.total.weight_ns,
                "total": total(node.total),
            })
        });
        json!({"weight": tree.total().weight_ns, "total": total(tree.total()), "boxes": boxes.collect::<Value>()})
    }
}
