//! Finds what some text stands for: events, or else functions, or else processes, threads and counters.

use super::blocks::{Block, HITCH};
use super::code::read_stretches;
use super::ids::{Place, StripId};
use super::layout::RowKind;
use super::matches::{HITCHES, Matches, MatchingSegment};
use super::model::{OneTrace, Timeline};
use super::pattern::{Likeness, Pattern, without_line};
use crate::names::is_called;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{Arc, PoisonError};
use trace_format::{Decoder, Kind, LabelId, Nanos, Window};

/// The most stretches in functions that are listed. Past that, the shortest are left out.
const MAX_STRETCHES: usize = 1 << 19;
/// The stacks of this many threads are held at once.
const THREADS_AT_ONCE: usize = 16;

fn is_searched(kind: Kind) -> bool {
    matches!(kind, Kind::RANGE | Kind::MARK | Kind::CALL | Kind::GPU | Kind::FRAME | Kind::GAP)
}

/// Counts from the summaries, where there are any.
fn segments_with(one: OneTrace, labels: &FxHashSet<LabelId>) -> Vec<MatchingSegment> {
    let (mut decoder, mut counts) = (Decoder::new(one.trace), FxHashMap::<_, u64>::default());
    let mut left_open = FxHashMap::default();
    for part in one.trace.parts(Window::ALL, is_searched).into_iter().filter(|_| !labels.is_empty()) {
        let Some(summaries) = decoder.summaries(part) else {
            decoder.read(
                part,
                |track| is_searched(one.catalog[track].kind),
                |segment| {
                    let found = segment.events.iter().filter(|event| labels.contains(&event.label));
                    *counts.entry((segment.track, part)).or_default() += found.count() as u64;
                },
            );
            continue;
        };
        for summary in summaries.into_iter().filter(|summary| is_searched(one.catalog[summary.track].kind)) {
            let begun = summary
                .counts
                .iter()
                .filter(|(label, _)| labels.contains(label))
                .map(|&(_, count)| u64::from(count));
            // A range is counted where it begins, but stored where it ends.
            let still_open = summary.open.iter().filter(|label| labels.contains(label)).count() as u64;
            let carried = if still_open > 0 {
                left_open.insert(summary.track, still_open)
            } else {
                left_open.remove(&summary.track)
            };
            if let ended @ 1.. = (begun.sum::<u64>() + carried.unwrap_or(0)).saturating_sub(still_open) {
                *counts.entry((summary.track, part)).or_default() += ended;
            }
        }
    }
    one.trace.release_pages();
    let describe = |((track, part), count)| {
        // A part can hold several segments of one track.
        let rest = &one.index.outlines(track)
            [one.index.outlines(track).partition_point(|outline| outline.part < part)..];
        let spans = rest
            .iter()
            .take_while(|outline| outline.part == part)
            .map(|outline| (outline.start, outline.end));
        let (from, to) = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        (count > 0).then_some(MatchingSegment {
            trace: one.number,
            part,
            track,
            span: Window { from, to },
            count,
        })
    };
    counts.into_iter().filter_map(describe).collect()
}

/// Adds each unbroken stretch of time in which one of the functions was on a thread's stack.
fn add_stretches(one: OneTrace, labels: &FxHashSet<LabelId>, found: &mut Vec<Place>) {
    let rows = one.layout.all_rows().iter().filter(|_| !labels.is_empty());
    let (strips, mut outermost): (Vec<StripId>, _) =
        (rows.filter_map(|row| one.code_strip(row)).collect(), FxHashMap::default());
    // Threads that have few stacks share parts, which are then read once for many of them.
    let at_once = THREADS_AT_ONCE.max(strips.len() / THREADS_AT_ONCE);
    for strips in strips.chunks(at_once) {
        for (&strip, stretches) in strips.iter().zip(read_stretches(&one, strips, Window::ALL, u64::MAX)) {
            for stretch in stretches.all {
                let find = || {
                    one.functions()
                        .in_stack(one.catalog, stretch.stack)
                        .filter(|label| labels.contains(label))
                        .last()
                };
                let Some(label) = *outermost.entry(stretch.stack).or_insert_with(find) else { continue };
                let (start, end) = (Nanos(stretch.start), Nanos(stretch.end));
                match found
                    .last_mut()
                    .filter(|last| (last.strip, last.label, last.end) == (strip, label, start))
                {
                    Some(last) => last.end = end,
                    None => found.push(Place { strip, label, start, end }),
                }
            }
            if found.len() > 2 * MAX_STRETCHES {
                found.sort_unstable_by_key(|place| std::cmp::Reverse(place.end.since(place.start)));
                found.truncate(MAX_STRETCHES);
            }
        }
    }
}

impl Matches {
    fn of_events(timeline: &Timeline, pattern: &Pattern) -> Self {
        let labels_in = |one: OneTrace| {
            one.catalog
                .labels()
                .filter(|(_, label)| pattern.matches_label(one.catalog, label))
                .map(|(id, _)| id)
                .collect()
        };
        let labels: Vec<_> = timeline.traces().map(labels_in).collect();
        let segments =
            timeline.traces().zip(&labels).flat_map(|(one, labels)| segments_with(one, labels)).collect();
        Self { kind: "event", labels, segments, ..Self::default() }
    }

    fn of_functions(timeline: &Timeline, pattern: &Pattern) -> Self {
        let labels_in = |one: OneTrace| {
            let found = one.functions().iter().filter(|(_, function)| pattern.matches_function(function));
            found.map(|(label, _)| label).collect()
        };
        let mut matches =
            Self { kind: "function", labels: timeline.traces().map(labels_in).collect(), ..Self::default() };
        for (one, labels) in timeline.traces().zip(&matches.labels) {
            add_stretches(one, labels, &mut matches.listed);
        }
        matches
    }

    fn of_rows(timeline: &Timeline, pattern: &Pattern) -> Self {
        let mut listed = Vec::new();
        for one in timeline.traces() {
            listed.extend(
                one.layout
                    .all_rows()
                    .iter()
                    .filter(|row| pattern.matches_row(&one, row))
                    .map(|row| one.place_of_row(row)),
            );
        }
        Self { kind: "track", listed, ..Self::default() }
    }

    fn of_hitches(timeline: &Timeline, pattern: &Pattern) -> Self {
        let mut matches = Self {
            kind: "event",
            labels: vec![FxHashSet::default(); timeline.inputs.len()],
            ..Self::default()
        };
        for one in timeline.traces().filter(|_| [HITCHES, "hitches"].contains(&&*pattern.lowered)) {
            for row in one.layout.all_rows().iter().filter(|row| matches!(row.kind, RowKind::Frames(_))) {
                let frames = one.series.whole(one.trace, one.index, one.layout.tracks(row));
                for &Block { label, start, end, .. } in frames.iter().filter(|frame| frame.flags & HITCH != 0)
                {
                    matches.labels[one.number].insert(label);
                    matches.listed.push(Place {
                        strip: one.first_strip(row),
                        label,
                        start: Nanos(start),
                        end: Nanos(end),
                    });
                }
            }
        }
        matches
    }

    /// The first way of looking that finds anything is the one that counts. `is_name` tries whole names first.
    fn find(timeline: &Timeline, text: &str, is_name: bool) -> Option<Self> {
        type Look = fn(&Timeline, &Pattern) -> Matches;
        let [events, functions, rows]: [Look; 3] = [Self::of_events, Self::of_functions, Self::of_rows];
        let [whole, part, words] = [Likeness::Whole, Likeness::Part, Likeness::Words];
        let looks: &[_] = if is_name {
            &[
                (whole, events),
                (whole, functions),
                (whole, rows),
                (part, events),
                (part, functions),
                (words, events),
                (words, functions),
            ]
        } else if Self::names_event(timeline, text) {
            &[(part, events), (part, functions), (part, rows)]
        } else {
            // A process's name or id would otherwise be hidden by any longer name that has it inside.
            &[
                (whole, rows),
                (part, events),
                (part, functions),
                (part, rows),
                (words, events),
                (words, functions),
            ]
        };
        let look = |&(likeness, look): &(Likeness, Look)| {
            let found = look(timeline, &Pattern::new(text, likeness));
            Self { is_partial: likeness != whole, ..found }
        };
        let hitches = [(whole, Self::of_hitches as Look)];
        let mut matches = hitches.iter().chain(looks).map(look).find(|matches| matches.count() > 0)?;
        matches.listed.sort_by_key(|place| place.start);
        Some(matches)
    }

    fn names_event(timeline: &Timeline, text: &str) -> bool {
        timeline
            .traces()
            .any(|one| one.catalog.labels().any(|(_, label)| is_called(one.catalog, label, text)))
    }
}

impl Timeline {
    /// What some text stands for. The last answer is remembered, since stepping asks again and again.
    pub(super) fn matches(&self, text: &str, is_name: bool) -> Arc<Matches> {
        let (key, mut last) =
            ((text.to_owned(), is_name), self.last_search.lock().unwrap_or_else(PoisonError::into_inner));
        let known = last.take().filter(|(its_key, _)| *its_key == key);
        let find = |text| Matches::find(self, text, is_name);
        let look = || (key, Arc::new(find(text).or_else(|| find(without_line(text)?)).unwrap_or_default()));
        last.insert(known.unwrap_or_else(look)).1.clone()
    }
}
