//! What the page needs before it can draw: the groups, rows and strips, and the warnings.
//!
//! Only the busiest rows are described. The page asks again for more, or for the row of something that it has found.

use super::ids::{Shows, StripId};
use super::layout::{Group, Row, RowKind};
use super::model::{OneTrace, Timeline};
use super::titles::{api_title, strip_key, unit_of};
use crate::ranks::Ranks;
use crate::recorded::{command_of, is_blocking_calls};
use crate::selection::Selection;
use crate::text;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::path::Path;
use trace_format::{Kind, TrackId};
use trace_vocabulary::FactKey;

/// How many rows are described unless more are asked for.
pub const FIRST_ROWS: usize = 4000;
/// A folded group shows at most this many strips, of which this many may be queues.
const SUMMARY_STRIPS: usize = 7;
const SUMMARY_QUEUES: usize = 4;
const MAX_WARNINGS: usize = 100;

/// The most threads that each group may show, if they are all to fit in `room`.
fn threads_for_each(mut counts: Vec<usize>, mut room: usize) -> usize {
    counts.sort_unstable();
    for (done, &count) in counts.iter().enumerate() {
        let share = room / (counts.len() - done);
        if count > share {
            return share.max(1);
        }
        room -= count;
    }
    usize::MAX
}

fn is_thread(row: &Row) -> bool {
    matches!(row.kind, RowKind::Thread(_))
}

impl OneTrace<'_> {
    fn rank_of(&self, group: &Group) -> Option<u64> {
        self.catalog[self.catalog[group.process].rank].parse().ok()
    }

    fn describe_strip(&self, id: TrackId, shows: Shows) -> Value {
        let (catalog, track) = (self.catalog, &self.catalog[id]);
        let (kind, name, deepest) = match shows {
            Shows::Events => {
                let outlines =
                    self.layout.strip_with(id).iter().flat_map(|&track| self.index.outlines(track));
                let deepest =
                    outlines.filter_map(|outline| Some(self.index.cells(outline).last()?.depth)).max();
                (track.kind.name(), strip_key(catalog, track).1, deepest.unwrap_or(0))
            }
            Shows::Code if track.kind == Kind::SAMPLE => ("code", "code, from samples".into(), 0),
            Shows::Code => ("code", "code that waited".into(), 0),
            Shows::Projection(place) => (
                "projection",
                format!("{}, projected", api_title(catalog, self.layout.projected_source(place))),
                0,
            ),
        };
        json!({
            "id": StripId { trace: self.number, track: id, shows }.number(),
            "kind": kind,
            "source": &catalog[track.source],
            "name": name,
            "lanes": u32::from(deepest) + 1,
            "isBlocking": shows == Shows::Events && is_blocking_calls(catalog, track),
            "unit": unit_of(catalog, id),
        })
    }

    /// The strips that say most about a process: its busiest queues, and then its main or busiest thread's own events.
    fn summary_strips(&self, rows: &[&Row]) -> Vec<u64> {
        let queues = rows.iter().filter(|row| matches!(row.kind, RowKind::Queue(_)));
        let mut tracks: Vec<_> = queues.take(SUMMARY_QUEUES).map(|row| self.layout.tracks(row)[0]).collect();
        // Ranks are easiest to compare by the same thread of each.
        let is_main = |row: &Row| matches!(row.kind, RowKind::Thread(id) if self.is_main(id));
        let main = rows.iter().find(|row| is_main(row) && !self.layout.is_idle(row.busyness));
        if let Some(thread) = main.or_else(|| rows.iter().find(|row| is_thread(row))) {
            let firsts = self.layout.event_strips(thread).map(|tracks| tracks[0]);
            tracks.extend(firsts.filter(|&id| {
                let track = &self.catalog[id];
                matches!(track.kind, Kind::RANGE | Kind::CALL) && !is_blocking_calls(self.catalog, track)
            }));
            if tracks.is_empty() {
                tracks.push(self.layout.tracks(thread)[0]);
            }
        }
        tracks
            .into_iter()
            .filter_map(|track| Some(self.strip_of(track)?.number()))
            .take(SUMMARY_STRIPS)
            .collect()
    }

    fn describe_rows(&self, group: &Group, rows: &[&Row]) -> Value {
        let mut times_used = FxHashMap::<_, u32>::default();
        let describe = |row: &&Row| {
            let (mut name, note) = self.row_name(row);
            let times = times_used.entry((name.clone(), note.clone())).or_default();
            *times += 1;
            if *times > 1 {
                name += &format!(" ({times})");
            }
            let strips = self.layout.strips(self.catalog, row).into_iter();
            let oldest = self.layout.tracks(row).iter().min().copied().unwrap_or_default();
            json!({
                "key": StripId { track: oldest, ..self.first_strip(row) }.number(),
                "name": name,
                "note": note,
                "idle": is_thread(row) && self.layout.is_idle(row.busyness) && !self.layout.is_idle(group.busyness),
                "strips": strips.map(|(track, shows)| self.describe_strip(track, shows)).collect::<Value>(),
            })
        };
        rows.iter().map(describe).collect()
    }

    /// It has its first `max_threads` threads, its main thread, and those that are `wanted`.
    fn describe_group(
        &self,
        group: &Group,
        max_threads: usize,
        wanted: &[StripId],
        names_file: bool,
    ) -> Value {
        let (catalog, all, mut threads) = (self.catalog, self.layout.rows(group), 0);
        let wanted = wanted.iter().filter(|strip| strip.trace == self.number);
        let wanted: Vec<_> = wanted.filter_map(|strip| Some(self.layout.row_of(strip.track)?.kind)).collect();
        let is_shown = |row: &&Row| {
            threads += usize::from(is_thread(row));
            let is_main = matches!(row.kind, RowKind::Thread(id) if self.is_main(id));
            !is_thread(row) || threads <= max_threads || is_main || wanted.contains(&row.kind)
        };
        let rows: Vec<_> = all.iter().filter(is_shown).collect();
        let (process, is_cpus) = (&catalog[group.process], matches!(all[0].kind, RowKind::Cpu(_)));
        let (name, mut note) = match (&catalog[process.name], &catalog[process.rank]) {
            _ if is_cpus => ("CPUs", String::new()),
            ("", _) if process.pid == 0 => ("The recording", String::new()),
            (name, "") => (name, format!("pid {}", process.pid)),
            (name, rank) => (name, format!("rank {rank}, pid {}", process.pid)),
        };
        if names_file {
            let file = Path::new(&self.input.name).file_name().unwrap_or_default().display();
            note = if note.is_empty() { file.to_string() } else { format!("{file}, {note}") };
        }
        json!({
            "key": format!("{}{}-{}", if is_cpus { "c" } else { "g" }, self.number, group.process.0),
            "name": name,
            "note": note,
            "command": command_of(catalog, group.process),
            "rank": self.rank_of(group),
            "idle": self.layout.is_idle(group.busyness) && !is_cpus,
            "summary": self.summary_strips(&rows),
            "rows": self.describe_rows(group, &rows),
            "more": all.len() - rows.len(),
        })
    }
}

impl Timeline {
    /// Warnings that several traces have word for word are given once.
    fn warnings(&self) -> Vec<Value> {
        let mut all = Vec::new();
        for warning in self.inputs.iter().flat_map(|input| input.warnings()) {
            let warning = json!({"code": warning.code, "message": warning.message});
            if (all.len() < MAX_WARNINGS || self.inputs.len() == 1) && !all.contains(&warning) {
                all.push(warning);
            }
        }
        all
    }

    /// Describes about `max_rows` rows, and also those of the `wanted` strips.
    pub(super) fn outline(&self, max_rows: usize, wanted: &[StripId]) -> Value {
        let groups_of = |one: OneTrace<'_>| {
            (0..one.layout.groups.len()).map(move |place| (place, one.number)).collect::<Vec<_>>()
        };
        // Each trace's busiest process comes before any trace's second.
        let mut order: Vec<_> = self.traces().flat_map(groups_of).collect();
        order.sort_unstable();
        let holds_wanted = |one: &OneTrace, group: &Group| {
            wanted
                .iter()
                .any(|strip| strip.trace == one.number && one.catalog[strip.track].process == group.process)
        };
        let mut groups = Vec::new();
        for &(place, number) in &order {
            let (one, group) = (self.trace(number), &self.trace(number).layout.groups[place]);
            if groups.len() < max_rows.div_ceil(2) || holds_wanted(&one, group) {
                groups.push((one, group));
            }
        }
        if self.is_job {
            groups.sort_by_key(|(one, group)| one.rank_of(group).unwrap_or(u64::MAX));
        }
        let max_threads = threads_for_each(
            groups.iter().map(|(one, group)| one.layout.rows(group).len()).collect(),
            max_rows,
        );
        let describe = |(one, group): &(OneTrace, &Group)| {
            let is_rank = self.is_job && one.rank_of(group).is_some();
            one.describe_group(group, max_threads, wanted, self.inputs.len() > 1 && !is_rank)
        };
        let span = self.span();
        json!({
            "file": self.inputs[0].name,
            "files": self.inputs.iter().map(|input| &*input.name).collect::<Value>(),
            "linedUp": self.lined_up,
            "isJob": self.is_job,
            "command": self.trace(0).catalog.fact(FactKey::Command.name()).unwrap_or_default(),
            "start": span.from.0,
            "duration": span.to.since(span.from),
            "events": self.traces().map(|one| one.layout.events).sum::<u64>(),
            "warnings": self.warnings(),
            "groups": groups.iter().map(describe).collect::<Value>(),
            "moreGroups": order.len() - groups.len(),
        })
    }

    /// How long each rank worked, not counting its waits for the others, and which one stands out.
    pub(super) fn ranks(&self, selection: &Selection) -> Value {
        let ranks = Ranks::of(&self.inputs, selection);
        let (odd, median) = (ranks.straggler().and_then(|rank| rank.number), ranks.median_working());
        let describe = |rank: &crate::ranks::Rank| {
            let excess = text::duration(ranks.working(rank).saturating_sub(median) as f64);
            let remark = (rank.number == odd).then(|| format!("worked {excess} longer than the median rank"));
            json!({"rank": rank.number, "trace": rank.input, "working": ranks.working(rank), "remark": remark})
        };
        ranks.all.iter().filter(|rank| rank.number.is_some()).map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::threads_for_each;

    #[test]
    fn large_groups_share_the_room_that_small_ones_leave() {
        assert_eq!(threads_for_each(vec![2, 900, 8, 400], 100), 45);
        assert_eq!(threads_for_each(vec![2, 90, 8], 100), usize::MAX);
        assert_eq!(threads_for_each(vec![5; 300], 100), 1);
    }
}
