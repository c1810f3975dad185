//! Gathers one track's steps, and keeps count of its open ranges.

use super::args::ArgColumns;
use crate::limits;
use crate::model::{Arg, LabelId, Nanos};
use crate::payload::OpenRange;
use crate::payload::step;

/// A quarter of what the format allows, so that a segment stays in a core's own cache on its way in and out.
pub const SEGMENT_STEPS: usize = limits::SEGMENT_STEPS / 4;
/// A segment also ends at this many arguments.
const SEGMENT_ARGS: usize = 1 << 16;

/// Indexed by eight steps, with a bit set for each begin. Starting from depth 0, it gives the lowest depth that those
/// steps reach, and the depth after them.
const DEPTH_CHANGES: [[i8; 2]; 256] = {
    let (mut changes, mut at) = ([[0; 2]; 256], 0);
    while at < 256 * 8 {
        let [lowest, depth] = &mut changes[at / 8];
        *depth += if (at / 8) >> (at % 8) & 1 == 1 { 1 } else { -1 };
        if *depth < *lowest {
            *lowest = *depth;
        }
        at += 1;
    }
    changes
};

/// Begins and ends of ranges, for `SegmentWriter::extend`. Their number is fixed so that loops over them vectorise.
pub struct Run {
    /// What begins, or [`LabelId::NONE`] for an end.
    pub labels: [LabelId; Self::STEPS],
    pub times: [Nanos; Self::STEPS],
}

impl Run {
    pub const STEPS: usize = 16;
}

/// The steps of one track since its last segment.
#[derive(Default)]
pub struct Steps {
    pub codes: Vec<u32>,
    pub times: Vec<u64>,
    pub args: ArgColumns,
    pub finished: u32,
    pub carried: Vec<OpenRange>,
}

#[derive(Default)]
pub struct TrackBuffer {
    pub steps: Steps,
    /// How many ranges are open.
    pub depth: usize,
    /// The arguments of the open ranges, each with its range's depth. They are written with the end.
    open_args: Vec<(usize, Arg)>,
    /// Ranges that were begun past the limit on depth, and left out.
    pub too_deep: usize,
}

impl Steps {
    #[inline(always)]
    pub fn push(&mut self, code: u32, at: Nanos) {
        self.codes.push(code);
        self.times.push(at.min(Nanos::MAX).0);
    }

    #[inline(always)]
    pub fn push_pair(&mut self, codes: [u32; 2], times: [Nanos; 2]) {
        self.codes.extend_from_slice(&codes);
        self.times.extend_from_slice(&times.map(|at| at.min(Nanos::MAX).0));
    }

    /// The `depth` ranges that are open after the last step, outermost first.
    pub fn open_after(&self, depth: usize) -> Vec<OpenRange> {
        let (mut open, mut ends) = (Vec::new(), 0);
        for (&code, &at) in self.codes.iter().zip(&self.times).rev() {
            match code {
                _ if open.len() == depth => break,
                step::END | step::CUT => ends += 1,
                _ if step::is_instant(code) => {}
                _ if ends > 0 => ends -= 1,
                _ => open.push(OpenRange { start: Nanos(at), label: LabelId(step::label(code)) }),
            }
        }
        self.carried[..depth - open.len()].iter().copied().chain(open.into_iter().rev()).collect()
    }

    #[inline(always)]
    pub fn finish_event(&mut self, args: &[Arg]) {
        self.args.add(self.finished, args.iter().copied().take(limits::ARGS / 2));
        self.finished += 1;
    }
}

impl TrackBuffer {
    pub fn open_args(&self) -> impl Iterator<Item = &Arg> {
        self.open_args.iter().map(|(_, arg)| arg)
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.steps.codes.len() + 2 <= SEGMENT_STEPS && self.steps.args.count < SEGMENT_ARGS
    }

    #[inline(always)]
    pub fn end(&mut self, code: u32, at: Nanos, args: &[Arg]) -> bool {
        if self.too_deep > 0 {
            self.too_deep -= 1;
            return true;
        }
        let Some(depth) = self.depth.checked_sub(1) else { return false };
        self.depth = depth;
        if !self.open_args.is_empty() {
            let own =
                self.open_args.iter().rposition(|&(depth, _)| depth <= self.depth).map_or(0, |at| at + 1);
            self.steps.args.add(self.steps.finished, self.open_args.drain(own..).map(|(_, arg)| arg));
        }
        self.steps.push(code, at);
        self.steps.finish_event(args);
        true
    }

    #[inline(always)]
    pub fn begin(&mut self, label: LabelId, at: Nanos, args: &[Arg]) {
        if self.depth == limits::DEPTH {
            self.too_deep += 1;
            return;
        }
        self.steps.push(step::begin(label.0), at);
        self.depth += 1;
        if !args.is_empty() {
            let depth = self.depth;
            self.open_args.extend(args.iter().take(limits::ARGS / 2).map(|&arg| (depth, arg)));
        }
    }

    #[inline(always)]
    pub fn extend<T>(
        &mut self,
        floor: usize,
        items: &[T],
        run: impl Fn(&T) -> Option<Run>,
    ) -> (usize, usize) {
        let Steps { codes, times, finished, .. } = &mut self.steps;
        // Stop before the end of a range that has arguments, which only `end` can write.
        let floor = self.open_args.last().map_or(floor, |&(depth, _)| depth.max(floor));
        let (mut depth, before) = (self.depth, codes.len());
        for item in items.iter().take((SEGMENT_STEPS - before) / Run::STEPS) {
            let Some(run) = run(item).filter(|_| depth + Run::STEPS <= limits::DEPTH) else { break };
            let begins =
                run.labels.iter().rfold(0, |bits, &label| bits << 1 | u32::from(label != LabelId::NONE));
            let ([fall, net], [later_fall, later_net]) =
                (DEPTH_CHANGES[begins as usize & 255], DEPTH_CHANGES[begins as usize >> 8]);
            if depth < floor + (-fall.min(net + later_fall)) as usize {
                break;
            }
            depth = depth.wrapping_add_signed((net + later_net).into());
            codes.extend(
                run.labels
                    .iter()
                    .map(|&label| if label == LabelId::NONE { step::END } else { step::begin(label.0) }),
            );
            times.extend(run.times.iter().map(|time| time.0 & Nanos::MAX.0));
        }
        let taken = codes.len() - before;
        let begun = (taken + depth - self.depth) / 2;
        (self.depth, *finished) = (depth, *finished + (taken - begun) as u32);
        (taken / Run::STEPS, begun)
    }
}
