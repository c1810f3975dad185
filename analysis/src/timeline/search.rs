//! Steps to the next or the previous match, in order of time.

use super::ids::Place;
use super::matches::{Matches, MatchingSegment};
use super::model::Timeline;
use serde_json::{Value, json};
use trace_format::Decoder;

/// A match's start, and a number that orders those that start together.
pub type Position = (u64, i64);

impl Timeline {
    /// Visits each match in one segment.
    pub(super) fn each_match(
        &self,
        matches: &Matches,
        wanted: &MatchingSegment,
        mut visit: impl FnMut(Position, Place),
    ) {
        let (one, labels) = (self.trace(wanted.trace), &matches.labels[wanted.trace]);
        let Some(strip) = one.strip_of(wanted.track) else { return };
        // A track's id has 22 bits, and a part has up to 2^20 events.
        let mut rank = ((wanted.trace as i64) << 22 | i64::from(wanted.track.0)) << 20;
        Decoder::new(one.trace).read(
            wanted.part,
            |track| track == wanted.track,
            |segment| {
                for event in segment.events.iter().filter(|event| labels.contains(&event.label)) {
                    visit(
                        (event.start.0, rank),
                        Place { strip, label: event.label, start: event.start, end: event.end },
                    );
                    rank += 1;
                }
            },
        );
    }

    /// The nearest match strictly after or before `from`.
    fn step(&self, matches: &Matches, from: Position, backwards: bool) -> Option<(Position, Place)> {
        // To search backwards, negate every position and search forwards.
        let key = |(time, rank): Position| {
            if backwards { (-i128::from(time), -i128::from(rank)) } else { (time.into(), rank.into()) }
        };
        let listed = (0..).zip(&matches.listed).map(|(rank, &place)| ((place.start.0, rank), place));
        let mut best = listed
            .filter(|&(position, _)| key(position) > key(from))
            .min_by_key(|&(position, _)| key(position));
        let reach = |segment: &MatchingSegment| {
            let [one, other] = [segment.span.from, segment.span.to].map(|time| key((time.0, 0)).0);
            (one.min(other), one.max(other))
        };
        let mut ahead: Vec<_> =
            matches.segments.iter().filter(|segment| reach(segment).1 >= key(from).0).collect();
        ahead.sort_unstable_by_key(|segment| reach(segment));
        for segment in ahead {
            if best.is_some_and(|(position, _)| reach(segment).0 > key(position).0) {
                break;
            }
            self.each_match(matches, segment, |position, place| {
                if key(position) > key(from) && best.is_none_or(|(known, _)| key(position) < key(known)) {
                    best = Some((position, place));
                }
            });
        }
        best
    }

    /// Which match this is, from 1.
    fn number_of(&self, matches: &Matches, position: Position) -> u64 {
        let mut number = if matches.listed.is_empty() { 0 } else { position.1 as u64 + 1 };
        for segment in matches.segments.iter().filter(|segment| segment.span.from.0 <= position.0) {
            if segment.span.to.0 < position.0 {
                number += segment.count;
            } else {
                self.each_match(matches, segment, |other, _| number += u64::from(other <= position));
            }
        }
        number
    }

    /// Past the last match it goes round to the first.
    pub(super) fn search(&self, text: &str, from: Position, backwards: bool) -> Value {
        let matches = self.matches(text, false);
        let round = || self.step(&matches, if backwards { (u64::MAX, 0) } else { (0, -1) }, backwards);
        let found = self.step(&matches, from, backwards).or_else(round);
        json!({
            "count": matches.count(),
            "kind": matches.kind,
            "lit": matches.lit(),
            "number": found.map(|(position, _)| self.number_of(&matches, position)),
            "rank": found.map(|((_, rank), _)| rank),
            "place": found.map(|(_, place)| self.describe_place(place)),
        })
    }
}
