//! The routes of the viewer's server: checks each request's fields, and answers it.

use super::blocks::Viewport;
use super::code::ChartOptions;
use super::flame::{MAX_BOXES, flame};
use super::ids::{Place, StripId, label_of};
use super::instances::Wanted;
use super::model::Timeline;
use super::outline::FIRST_ROWS;
use super::tables::{self, Page};
use super::tile::NAME_LETTERS;
use crate::input::Input;
use crate::reports::steering::Steering;
use crate::selection::Selection;
use crate::sql::sql_tables;
use crate::stack_totals::Weight;
use regex::RegexBuilder;
use serde_json::Value;
use trace_format::{Nanos, Window};

/// The most pixels, strips and rows in one request.
const MAX_PIXELS: u64 = 16_384;
const MAX_STRIPS: usize = 512;
const MAX_ROWS: u64 = 1 << 22;
const MAX_TABLE_ROWS: u64 = 10_000;
const TABLE_ROWS: u64 = 100;
/// How many events one tile may decode.
const TILE_BUDGET: u64 = 1_000_000;

/// The fields of a request. An error says what was wrong with one.
struct Fields<'a> {
    values: Value,
    timeline: &'a Timeline,
}

impl<'a> Fields<'a> {
    fn number(&self, key: &str, max: u64) -> Result<u64, String> {
        self.values[key]
            .as_u64()
            .filter(|&number| number <= max)
            .ok_or(format!("`{key}` must be a whole number from 0 to {max}"))
    }

    fn optional(&self, key: &str, max: u64) -> Result<Option<u64>, String> {
        (!self.values[key].is_null()).then(|| self.number(key, max)).transpose()
    }

    fn text(&self, key: &str, max_bytes: usize) -> Result<&str, String> {
        let text = self.values[key].as_str().filter(|text| (1..=max_bytes).contains(&text.len()));
        text.ok_or(format!("`{key}` must be from 1 to {max_bytes} bytes"))
    }

    /// It is empty if it was left out.
    fn list(&self, key: &str) -> Result<&[Value], String> {
        match &self.values[key] {
            Value::Null => Ok(&[]),
            Value::Array(items) if items.len() <= MAX_STRIPS => Ok(items),
            _ => Err(format!("`{key}` must be a list of at most {MAX_STRIPS}")),
        }
    }

    fn numbers(&self, key: &str) -> Result<Vec<u64>, String> {
        Ok(self.list(key)?.iter().filter_map(Value::as_u64).collect())
    }

    fn window(&self) -> Result<Window, String> {
        let (from, to) = (Nanos(self.number("from", Nanos::MAX.0)?), Nanos(self.number("to", Nanos::MAX.0)?));
        (from <= to).then_some(Window { from, to }).ok_or("`from` must not be after `to`".into())
    }

    fn strip(&self, value: &Value) -> Result<StripId, String> {
        let is_known = |strip: &StripId| {
            strip.trace < self.timeline.inputs.len()
                && self.timeline.trace(strip.trace).layout.row_of(strip.track).is_some()
        };
        value
            .as_u64()
            .and_then(StripId::from_number)
            .filter(is_known)
            .ok_or(format!("there is no strip {value:.20}"))
    }

    fn trace(&self, key: &str) -> Result<Option<usize>, String> {
        Ok(self.optional(key, self.timeline.inputs.len() as u64 - 1)?.map(|trace| trace as usize))
    }

    /// The one trace that `key` names. `None` if it was left out.
    fn only(&self, key: &str) -> Result<Option<&'a [Input]>, String> {
        Ok(self.trace(key)?.map(|trace| &self.timeline.inputs[trace..=trace]))
    }

    fn inputs(&self) -> Result<&'a [Input], String> {
        Ok(self.only("trace")?.unwrap_or(&self.timeline.inputs))
    }

    fn page(&self) -> Result<Page, String> {
        let rows = self.optional("rows", MAX_TABLE_ROWS)?.unwrap_or(TABLE_ROWS);
        Ok(Page {
            skip: self.optional("skip", u32::MAX.into())?.unwrap_or(0) as usize,
            ..Page::first(rows as usize)
        })
    }

    /// The filter is text to find in any case, and not a pattern.
    fn steering(&self) -> Result<Steering, String> {
        let filter = self.values["filter"].as_str().filter(|text| !text.is_empty());
        let name = filter.map(|text| RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build());
        Ok(Steering {
            name: name.transpose().map_err(|_| "the filter is too long")?,
            sort: self.values["sort"].as_str().map(String::from),
            top: Some(self.page()?.reach()),
        })
    }
}

impl Timeline {
    fn answer_tile(&self, fields: &Fields) -> Result<String, String> {
        let mut strips =
            fields.list("strips")?.iter().map(|strip| fields.strip(strip)).collect::<Result<Vec<_>, _>>()?;
        strips.sort_unstable_by_key(|strip| strip.number());
        strips.dedup();
        let view = Viewport {
            window: fields.window()?,
            pixels: fields.number("pixels", MAX_PIXELS)?.max(1),
            budget: TILE_BUDGET,
        };
        Ok(self.tile(
            &strips,
            view,
            &ChartOptions { full: fields.numbers("full")?, kept: fields.numbers("kept")? },
            NAME_LETTERS,
        ))
    }

    fn answer_table(&self, fields: &Fields) -> Result<Value, String> {
        let (name, steering, page) = (fields.text("report", 200)?, fields.steering()?, fields.page()?);
        if name == tables::CHANGES {
            return tables::changes(&self.inputs, &steering, page);
        }
        let found =
            tables::reports(fields.inputs()?, Some(name), Selection::of(fields.window()?), steering, page)?
                .pop();
        found.ok_or(format!("there is no report called {name:.40}"))
    }

    /// Takes a route's name and its fields as JSON, and gives JSON. The routes are only for the bundled page.
    pub fn answer(&self, name: &str, body: &str) -> Result<String, String> {
        const MAX_NAME_BYTES: usize = 60_000;
        let values =
            serde_json::from_str(body).map_err(|error| format!("the request is not JSON: {error}"))?;
        let fields = Fields { values, timeline: self };
        let selection = || fields.window().map(Selection::of);
        let answer = match name {
            "outline" => {
                // An address may name strips of a trace that has since been replaced.
                let wanted: Vec<_> =
                    fields.list("wanted")?.iter().filter_map(|strip| fields.strip(strip).ok()).collect();
                self.outline(
                    fields.optional("rows", MAX_ROWS)?.map_or(FIRST_ROWS, |rows| rows as usize),
                    &wanted,
                )
            }
            "overview" => self.overview(self.span()),
            "ranks" => self.ranks(&Selection::ALL),
            "findings" => self.findings(&Selection::ALL),
            "tile" => return self.answer_tile(&fields),
            "event" => {
                let (strip, Window { from, to }) = (fields.strip(&fields.values["strip"])?, fields.window()?);
                self.event(Place {
                    strip,
                    label: label_of(fields.number("label", u64::MAX)?).1,
                    start: from,
                    end: to,
                })
            }
            "search" => {
                let from = (fields.number("at", Nanos::MAX.0)?, fields.values["rank"].as_i64().unwrap_or(-1));
                self.search(fields.text("text", MAX_NAME_BYTES)?, from, fields.values["backwards"] == true)
            }
            "instances" => {
                let [shortest, longest] = ["shortest", "longest"].map(|key| fields.optional(key, u64::MAX));
                let durations = shortest?.unwrap_or(0)..=longest?.unwrap_or(u64::MAX);
                let at = fields.optional("at", Nanos::MAX.0)?.map(Nanos);
                let wanted =
                    Wanted { window: fields.window()?, trace: fields.trace("trace")?, durations, at };
                self.instances(fields.text("name", MAX_NAME_BYTES)?, &wanted)
            }
            "source" => self.source(fields.text("name", MAX_NAME_BYTES)?, fields.window()?),
            "reports" => {
                tables::reports(fields.inputs()?, None, selection()?, Steering::default(), fields.page()?)?
                    .into()
            }
            "table" => self.answer_table(&fields)?,
            "flame" => {
                let weight = if fields.values["blocked"] == true { Weight::Blocked } else { Weight::OnCpu };
                flame(fields.inputs()?, fields.only("against")?, &selection()?, weight, MAX_BOXES)
            }
            "path" => {
                let strip = Some(&fields.values["strip"])
                    .filter(|strip| !strip.is_null())
                    .map(|strip| fields.strip(strip))
                    .transpose()?;
                let trace = strip.map(|strip| strip.trace).or(fields.trace("trace")?).unwrap_or(0);
                self.trace(trace).critical_path(fields.window()?, strip.map(|strip| strip.track))?
            }
            "schema" => {
                sql_tables().into_iter().map(|(table, columns)| (table, Value::from(columns))).collect()
            }
            "query" => tables::query(
                fields.inputs()?,
                &selection()?,
                fields.text("sql", MAX_NAME_BYTES)?,
                fields.page()?,
            )?,
            _ => return Err(format!("there is no route called {name:.40}")),
        };
        Ok(answer.to_string())
    }
}
