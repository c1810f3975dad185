//! Finds the next or the previous event whose name has some text in it.

use super::Timeline;
use crate::reports::durations::full_name;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use std::sync::{Arc, PoisonError};
use trace_format::{Decoder, Event, Kind, LabelId, Nanos, Part, TrackId, Window};

/// Where the events of some text can be, from the summaries.
pub struct Matches {
    text: String,
    labels: FxHashSet<LabelId>,
    count: u64,
    /// Each segment's first start, last end, part and track.
    pieces: Vec<(Nanos, Nanos, Part, TrackId)>,
}

/// An event's start, and a number that orders those that start together.
type Place = (u64, i64);

impl Timeline<'_> {
    fn matches(&self, text: &str) -> Matches {
        let (catalog, trace, lowered) = (self.catalog(), &self.input.trace, text.to_lowercase());
        let labels =
            catalog.labels().filter(|(_, label)| full_name(catalog, label).to_lowercase().contains(&lowered));
        let labels: FxHashSet<_> = labels.map(|(id, _)| id).collect();
        let is_searched = |kind| {
            matches!(kind, Kind::RANGE | Kind::MARK | Kind::CALL | Kind::GPU | Kind::FRAME | Kind::GAP)
        };
        let (mut decoder, mut count, mut wanted, mut carrying) =
            (Decoder::new(trace), 0, FxHashSet::default(), FxHashSet::default());
        for part in trace.parts(Window::ALL, is_searched).into_iter().filter(|_| !labels.is_empty()) {
            let Some(summaries) = decoder.summaries(part) else {
                decoder.read(part, |_| true, |segment| _ = wanted.insert((part, segment.track)));
                continue;
            };
            for summary in summaries.into_iter().filter(|summary| is_searched(catalog[summary.track].kind)) {
                let begun: u64 = summary
                    .counts
                    .iter()
                    .filter(|(label, _)| labels.contains(label))
                    .map(|&(_, count)| u64::from(count))
                    .sum();
                // A range is stored where it ends, which may be a later segment than the one that counts it.
                if carrying.remove(&summary.track) || begun > 0 {
                    wanted.insert((part, summary.track));
                }
                carrying
                    .extend(summary.open.iter().any(|label| labels.contains(label)).then_some(summary.track));
                count += begun;
            }
        }
        let tracks: FxHashSet<_> = wanted.iter().map(|&(_, track)| track).collect();
        let pieces = tracks.into_iter().flat_map(|track| {
            self.index.pieces(track).iter().map(move |piece| (piece.start, piece.end, piece.part, track))
        });
        Matches {
            text: text.into(),
            labels,
            count,
            pieces: pieces.filter(|&(_, _, part, track)| wanted.contains(&(part, track))).collect(),
        }
    }

    /// The nearest match strictly after or before `from`.
    fn step(&self, matches: &Matches, from: Place, backwards: bool) -> Option<(Place, usize, Event)> {
        // Mirrored in time, looking backwards is looking forwards.
        let key = |(time, rank): Place| {
            if backwards { (-i128::from(time), -i128::from(rank)) } else { (time.into(), rank.into()) }
        };
        let mut pieces: Vec<_> = matches
            .pieces
            .iter()
            .map(|&(start, end, part, track)| {
                let [one, other] = [start, end].map(|time| key((time.0, 0)).0);
                (one.min(other), one.max(other), part, track)
            })
            .filter(|&(_, last, ..)| last >= key(from).0)
            .collect();
        pieces.sort_unstable();
        let (mut decoder, mut best) = (Decoder::new(&self.input.trace), None::<(Place, usize, Event)>);
        for (first, _, part, track) in pieces {
            let Some(strip) =
                self.layout.strip_of(track).filter(|_| best.is_none_or(|(place, ..)| first <= key(place).0))
            else {
                break;
            };
            decoder.read(
                part,
                |other| other == track,
                |segment| {
                    let events = segment
                        .events
                        .iter()
                        .enumerate()
                        .filter(|(_, event)| matches.labels.contains(&event.label));
                    let placed = events.map(|(row, event)| {
                        ((event.start.0, (strip as i64) << 20 | row as i64), strip, *event)
                    });
                    best = placed
                        .filter(|&(place, ..)| key(place) > key(from))
                        .chain(best)
                        .min_by_key(|&(place, ..)| key(place));
                },
            );
        }
        best
    }

    /// Past the last match it goes round to the first.
    pub(super) fn search(&self, text: &str, from: Place, backwards: bool) -> Value {
        let mut last = self.last_search.lock().unwrap_or_else(PoisonError::into_inner);
        let matches = last
            .take()
            .filter(|matches| matches.text == text)
            .unwrap_or_else(|| Arc::new(self.matches(text)));
        *last = Some(matches.clone());
        drop(last);
        let round = || self.step(&matches, if backwards { (u64::MAX, 0) } else { (0, -1) }, backwards);
        let found = self.step(&matches, from, backwards).or_else(round);
        json!({
            "count": matches.count,
            "rank": found.map(|((_, rank), ..)| rank),
            "place": found.map(|(_, strip, event)| self.place(strip, event.label, event.start, event.end)),
        })
    }
}
