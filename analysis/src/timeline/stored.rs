//! The answers that a page needs to work with no server, for the HTML export.

use super::blocks::{SMALL_PIXELS, Viewport};
use super::code::ChartOptions;
use super::flame::flame;
use super::ids::StripId;
use super::model::Timeline;
use super::tables::{Page, reports};
use super::tile::NAME_LETTERS;
use crate::reports::steering::Steering;
use crate::selection::Selection;
use crate::stack_totals::Weight;
use crate::text;
use serde_json::{Value, json};
use trace_format::{Nanos, Window};

/// At the first try, the timeline has about this many blocks and this many rows, and each report this many rows.
const BLOCKS: u64 = 1_500_000;
const TIMELINE_ROWS: usize = 2000;
const REPORT_ROWS: usize = 1000;
/// The instances of this many findings have their critical paths.
const FINDINGS_WITH_PATHS: usize = 6;
/// Decoding more events than this for one picture would take minutes. The rest go by their summaries.
const BUDGET: u64 = 200_000_000;

fn items<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    object[key].as_array().map_or(&[], Vec::as_slice)
}

impl Timeline {
    /// All but the findings get about half as large with each step of `coarseness`.
    fn stored_at(&self, selection: &Selection, coarseness: u32, findings: &Value) -> Result<String, String> {
        let span = self.span();
        let from = selection.window.from.clamp(span.from, span.to);
        let window = Window { from, to: selection.window.to.clamp(from, span.to) };
        let (length, most_rows) = (window.to.since(from), (REPORT_ROWS >> (coarseness / 2)).max(1));
        let mut outline = self.outline((TIMELINE_ROWS >> (coarseness / 2)).max(2), &[]);
        (outline["start"], outline["duration"]) = (from.0.into(), length.into());
        if window != span {
            outline["events"] = Value::Null;
        }
        let rows = items(&outline, "groups").iter().flat_map(|group| items(group, "rows"));
        let strips: Vec<_> =
            rows.flat_map(|row| items(row, "strips")).filter(|strip| strip["kind"] != "sample").collect();
        let lanes: Vec<_> = strips
            .iter()
            .filter_map(|strip| {
                Some((StripId::from_number(strip["id"].as_u64()?)?, strip["lanes"].as_u64()?))
            })
            .collect();
        let pixels = self.pixels_for(&lanes, window, BLOCKS >> coarseness);
        let mut strips: Vec<_> = lanes.iter().map(|&(strip, _)| strip).collect();
        strips.sort_by_key(|strip| strip.trace);
        // Names are whole if there is room, since a table's row looks for its own.
        let name_letters = if coarseness < 4 { usize::MAX } else { NAME_LETTERS };
        let tile = self.tile(
            &strips,
            Viewport { window, pixels, budget: BUDGET },
            &ChartOptions::default(),
            name_letters,
        );
        let page = Page { with_values: true, ..Page::first(most_rows) };
        let tables = reports(&self.inputs, None, selection.clone(), Steering::default(), page)?;

        let small_ns = super::blocks::small_ns(window, pixels);
        let mut folded =
            vec!["Events have their names and times, but not their arguments, stacks or links.".to_owned()];
        folded.extend((small_ns > 1).then(|| {
            format!(
                "Neighbouring events shorter than {} are merged into blocks, which a search and a histogram leave out.",
                text::duration(small_ns as f64)
            )
        }));
        folded.extend(
            tables
                .iter()
                .any(|table| table["more"] == true)
                .then(|| format!("Reports have their first {} rows.", text::count(most_rows as u64))),
        );
        let has_all_rows =
            outline["moreGroups"] == 0 && items(&outline, "groups").iter().all(|group| group["more"] == 0);
        folded.extend((!has_all_rows).then(|| "Only the busiest threads and processes have rows.".into()));
        let [running, blocked] = [Weight::OnCpu, Weight::Blocked].map(|weight| {
            flame(&self.inputs, None, selection, weight, super::flame::MAX_BOXES >> coarseness)
        });
        let rest = json!({
            "outline": outline,
            "overview": self.overview(window),
            "ranks": self.ranks(selection),
            "findings": findings,
            "reports": tables,
            "flames": [running, blocked],
            "paths": self.paths(window, findings, FINDINGS_WITH_PATHS >> coarseness)?,
            "folded": folded,
        });
        Ok(format!(r#"{{"tile":{tile},"answers":{rest}}}"#))
    }

    /// The critical paths of the whole window and of the first few findings' instances, by `FROM_TO`.
    fn paths(&self, window: Window, findings: &Value, count: usize) -> Result<Value, String> {
        let instances =
            items(findings, "findings").iter().take(count).flat_map(|finding| items(finding, "instances"));
        let spans = instances.filter_map(|instance| {
            let (from, to) = (Nanos(instance["from"].as_u64()?), Nanos(instance["to"].as_u64()?));
            Some((Window { from, to }, instance["strip"].as_u64().and_then(StripId::from_number)))
        });
        let path = |(span, strip): (Window, Option<StripId>)| {
            let found = self.trace(0).critical_path(span, strip.map(|strip| strip.track))?;
            Ok((format!("{}_{}", span.from.0, span.to.0), found))
        };
        std::iter::once((window, None)).chain(spans).map(path).collect()
    }

    /// The finest picture that has about `blocks` blocks. A strip has no more than it has events, or than its lanes hold.
    fn pixels_for(&self, strips: &[(StripId, u64)], window: Window, blocks: u64) -> u64 {
        let size = |&(strip, lanes): &(StripId, u64)| {
            let one = self.trace(strip.trace);
            let outlines = one
                .layout
                .strip_with(strip.track)
                .iter()
                .flat_map(|&track| one.index.touching(track, window));
            (outlines.map(|outline| u64::from(outline.events)).sum::<u64>(), lanes)
        };
        let sizes: Vec<_> = strips.iter().map(size).collect();
        let count = |across: u64| {
            sizes.iter().map(|&(events, lanes)| events.min(across.saturating_mul(lanes))).sum::<u64>()
        };
        let mut across = window.to.since(window.from).max(1);
        while across > 1 && count(across) > blocks {
            across -= across.div_ceil(4);
        }
        across * SMALL_PIXELS
    }

    /// Gives what `pack` makes of the answers, as JSON, at the finest detail for which that is at most `max_bytes` long.
    pub fn stored(
        &self,
        selection: &Selection,
        max_bytes: usize,
        pack: impl Fn(&str) -> String,
    ) -> Result<String, String> {
        const MAX_COARSENESS: u32 = 20;
        self.prepare();
        let (findings, mut coarseness) = (self.findings(selection), 0);
        while coarseness <= MAX_COARSENESS {
            let packed = pack(&self.stored_at(selection, coarseness, &findings)?);
            if packed.len() <= max_bytes {
                return Ok(packed);
            }
            coarseness += 1 + (packed.len() / max_bytes).ilog2();
        }
        Err("its names alone are too long for one page; choose less of it with --from and --to".into())
    }
}
