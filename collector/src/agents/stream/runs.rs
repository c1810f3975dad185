//! Takes runs of the commonest records, which is where a busy collector spends its time.

use super::Stream;
use crate::timeline::Timeline;
use trace_format::{Step, TrackId};
use trace_ringbuf::{Api, CallStart, Record, Ticks};

impl Stream {
    /// The hot loop: begins and ends on the lane that was used last, with known names and no arguments.
    /// It stops at anything else.
    #[inline(never)]
    pub(super) fn parse_plain_ranges(&mut self, words: &mut &[u64], now: Ticks, timeline: &mut Timeline) {
        let (ranges, line, (own_lane, track)) =
            (&self.tenant.ranges[..], timeline.clock.line(), self.tenant.last_lane);
        let step = |word: &u64| match Record::read(&mut std::slice::from_ref(word)) {
            Ok(Some(Record::Begin { slot, at })) => {
                let &(_, label) =
                    ranges.get(usize::from(slot)).filter(|(its_track, _)| *its_track == track)?;
                Some((Step::Begin(label), line.of_ticks(at.near(now))?))
            }
            Ok(Some(Record::End { lane, at })) if lane == own_lane => {
                Some((Step::End, line.of_ticks(at.near(now))?))
            }
            _ => None,
        };
        let floor =
            self.tenant.watched.iter().rfind(|watched| watched.0 == track).map_or(0, |watched| watched.1);
        // It pays only for a run of them.
        while track != TrackId::NONE
            && words.first_chunk::<4>().is_some_and(|run| run.iter().all(|word| step(word).is_some()))
        {
            let (taken, begun) = timeline.writer.extend(track, floor, words, step);
            let Some((_, at)) = words.split_off(..taken).and_then(|taken| step(taken.last()?)) else {
                return;
            };
            timeline.tally.api[Api::Nvtx as usize] += begun as u64;
            self.latest = at;
        }
    }

    /// As hot: calls with no arguments, of the API that was called last.
    #[inline(never)]
    pub(super) fn parse_plain_calls(&mut self, words: &mut &[u64], now: Ticks, timeline: &mut Timeline) {
        let Timeline { writer, clock, tally, call_labels, .. } = timeline;
        let Some(api) = self.last_call.and_then(|last| Some(call_labels[usize::from(last.call().0)]?.1))
        else {
            return;
        };
        let (line, track) = (clock.line(), self.tenant.calls[api as usize]);
        let span = |record: &[u64; 2]| {
            let Ok(Some(Record::Call { start, end, open: false })) = Record::read(&mut &record[..]) else {
                return None;
            };
            let (label, _) =
                call_labels[usize::from(start.call().0)].filter(|&(_, its_api)| its_api == api)?;
            Some((label, line.of_ticks(start.at().near(now))?, line.of_ticks(end.near(now))?))
        };
        while track != TrackId::NONE
            && words
                .as_chunks()
                .0
                .first_chunk::<2>()
                .is_some_and(|run| run.iter().all(|call| span(call).is_some()))
        {
            let taken = writer.extend_spans(track, words.as_chunks().0, span);
            let Some(last) = words.split_off(..2 * taken).and_then(|taken| taken.last_chunk()) else {
                return;
            };
            tally.api[api as usize] += taken as u64;
            (self.last_call, self.latest) =
                (Some(CallStart(last[1])), span(last).map_or(self.latest, |(_, _, end)| end));
        }
    }
}
