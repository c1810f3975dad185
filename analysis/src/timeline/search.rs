//! Finds the next or the previous event whose name has some text in it.

use super::matches::Matches;
use super::model::Timeline;
use serde_json::{Value, json};
use std::sync::{Arc, PoisonError};
use trace_format::{Decoder, Event};

/// An event's start, and a number that orders those that start together.
type Position = (u64, i64);

impl Timeline<'_> {
    /// The nearest match strictly after or before `from`.
    fn step(&self, matches: &Matches, from: Position, backwards: bool) -> Option<(Position, usize, Event)> {
        // To search backwards, negate every position and search forwards.
        let key = |(time, rank): Position| {
            if backwards { (-i128::from(time), -i128::from(rank)) } else { (time.into(), rank.into()) }
        };
        let mut outlines: Vec<_> = matches
            .outlines
            .iter()
            .map(|&(start, end, part, track)| {
                let [one, other] = [start, end].map(|time| key((time.0, 0)).0);
                (one.min(other), one.max(other), part, track)
            })
            .filter(|&(_, last, ..)| last >= key(from).0)
            .collect();
        outlines.sort_unstable();
        let (mut decoder, mut best) = (Decoder::new(&self.input.trace), None::<(Position, usize, Event)>);
        for (first, _, part, track) in outlines {
            let Some(strip) = self
                .layout
                .strip_of(track)
                .filter(|_| best.is_none_or(|(position, ..)| first <= key(position).0))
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
                    let positioned = events.map(|(row, event)| {
                        ((event.start.0, (strip as i64) << 20 | row as i64), strip, *event)
                    });
                    best = positioned
                        .filter(|&(position, ..)| key(position) > key(from))
                        .chain(best)
                        .min_by_key(|&(position, ..)| key(position));
                },
            );
        }
        best
    }

    /// Past the last match it goes round to the first.
    pub(super) fn search(&self, text: &str, from: Position, backwards: bool) -> Value {
        let mut last = self.last_search.lock().unwrap_or_else(PoisonError::into_inner);
        let matches = last
            .take()
            .filter(|matches| matches.text == text)
            .unwrap_or_else(|| Arc::new(Matches::find(&self.input.trace, &self.index, text)));
        *last = Some(matches.clone());
        drop(last);
        let round = || self.step(&matches, if backwards { (u64::MAX, 0) } else { (0, -1) }, backwards);
        let found = self.step(&matches, from, backwards).or_else(round);
        json!({
            "count": matches.count,
            "rank": found.map(|((_, rank), ..)| rank),
            "place": found.map(|(_, strip, event)| self.event_ref(strip, event.label, event.start, event.end)),
        })
    }
}
