//! The quick path for the commonest records, which is where a busy collector spends its time.
//!
//! A run is a fixed number of records of one sort. It is checked and converted as a whole, with vector instructions.

use super::known_ranges::LABEL_BITS;
use super::state::Ring;
use crate::agents::context::Context;
use crate::clock::Interpolation;
use trace_format::{LabelId, Run, TrackId};
use trace_ringbuf::{CallStart, Record, Ticks};

type Words = [u64; Run::STEPS];

impl Ring {
    /// Takes what it can from the front of `words`.
    pub(super) fn take_runs(&mut self, words: &mut &[u64], now: Ticks, context: &mut Context) {
        while let (runs @ [first, ..], Some(line)) =
            (words.as_chunks::<{ Run::STEPS }>().0, context.sink.clock.line(now))
        {
            let taken = if Record::are_ranges(first) {
                self.take_ranges(runs, line, context)
            } else if Record::are_calls(first.as_chunks().0) {
                self.take_calls(runs, line, context)
            } else {
                0
            };
            let Some(last) = runs[..taken].last() else { return };
            // A call's end comes before its start.
            let latest = last[Run::STEPS - if Record::are_ranges(first) { 1 } else { 2 }];
            self.latest = context.sink.clock.of_ticks(Record::stamp(latest).near(now));
            *words = &words[taken * Run::STEPS..];
            context.sink.send_frames();
        }
    }

    /// Begins and ends on the lane that was used last, with known names.
    #[inline(never)]
    fn take_ranges(&mut self, runs: &[Words], line: Interpolation, context: &mut Context) -> usize {
        let (Some(known), Some((lane, track, api))) =
            (self.thread.ranges.0.as_deref(), self.thread.last_lane)
        else {
            return 0;
        };
        let mark = (u32::from(lane) + 1) << LABEL_BITS;
        let floor =
            self.thread.watched.iter().rfind(|watched| watched.0 == track).map_or(0, |watched| watched.1);
        let (taken, begun) = context.sink.segments.extend(
            track,
            floor,
            runs,
            #[inline(always)]
            |words| {
                let mut labels = [LabelId::NONE; _];
                labels
                    .iter_mut()
                    .zip(words)
                    .for_each(|(label, &word)| label.0 = known[Record::range_key(word)] ^ mark);
                let are_known = labels.iter().fold(0, |bits, label| bits | label.0) >> LABEL_BITS == 0;
                let times = line.of_stamps(|place| Record::stamp(words[place]))?;
                (are_known && Record::are_ranges(words)).then_some(Run { labels, times })
            },
        );
        context.sink.tally.api[api as usize] += begun as u64;
        taken
    }

    /// Calls of the API that was called last.
    #[inline(never)]
    fn take_calls(&mut self, runs: &[Words], line: Interpolation, context: &mut Context) -> usize {
        let Context { sink, call_labels, .. } = context;
        let api = self.last_call.and_then(|last| Some(call_labels[usize::from(last.call().0)]?.1));
        let is_plain = self.thread.details.is_empty();
        let Some(api) = api.filter(|&api| is_plain && self.thread.calls[api as usize] != TrackId::NONE)
        else {
            return 0;
        };
        let (taken, begun) = sink.segments.extend(
            self.thread.calls[api as usize],
            0,
            runs,
            #[inline(always)]
            |words| {
                let (calls, mut labels) = (words.as_chunks().0, [LabelId::NONE; _]);
                for ([label, _], &[_, start]) in labels.as_chunks_mut().0.iter_mut().zip(calls) {
                    let known = call_labels[usize::from(CallStart(start).call().0)];
                    *label = known.filter(|&(label, its_api)| its_api == api && label != LabelId::NONE)?.0;
                }
                let times = line.of_stamps(|place| Record::stamp(words[place ^ 1]))?;
                Record::are_calls(calls).then_some(Run { labels, times })
            },
        );
        sink.tally.api[api as usize] += begun as u64;
        self.last_call = runs[..taken].last().map(|&[.., start]| CallStart(start)).or(self.last_call);
        taken
    }
}
