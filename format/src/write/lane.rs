//! Gathers one track's steps, and keeps count of its open ranges.

use super::Step;
use crate::payload::{OpenRange, step};
use crate::{Arg, LabelId, Nanos, limits};

/// A quarter of what the format allows, so that a segment stays in a core's own cache on its way in and out.
pub const SEGMENT_STEPS: usize = limits::SEGMENT_STEPS / 4;
/// A segment also ends at this many arguments.
const SEGMENT_ARGS: usize = 1 << 16;

/// How many steps the fast ways of adding them gather at a time.
const MOST: usize = 256;

/// The steps of one track since its last segment.
#[derive(Default)]
pub struct Steps {
    pub codes: Vec<u32>,
    pub times: Vec<u64>,
    /// Each with the number of its event, counted as they finish.
    pub args: Vec<(u32, Arg)>,
    pub finished: u32,
    pub carried: Vec<OpenRange>,
}

#[derive(Default)]
pub struct Lane {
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
    fn extend(&mut self, codes: &[u32], times: &[u64], finished: usize) {
        self.codes.extend(codes);
        self.times.extend(times.iter().map(|time| time & Nanos::MAX.0));
        self.finished += finished as u32;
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
        let row = self.finished;
        if !args.is_empty() {
            self.args.extend(args.iter().take(limits::ARGS / 2).map(|&arg| (row, arg)));
        }
        self.finished += 1;
    }
}

impl Lane {
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.steps.codes.len() + 2 <= SEGMENT_STEPS && self.steps.args.len() < SEGMENT_ARGS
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
            let row = self.steps.finished;
            self.steps.args.extend(self.open_args.drain(own..).map(|(_, arg)| (row, arg)));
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
        mut step: impl FnMut(&T) -> Option<(Step, Nanos)>,
    ) -> (usize, usize) {
        let (mut codes, mut times) = ([0; MOST], [0; MOST]);
        let room = SEGMENT_STEPS - self.steps.codes.len();
        // A range that has arguments ends the slow way.
        let (floor, mut depth) =
            (self.open_args.last().map_or(floor, |&(depth, _)| depth.max(floor)), self.depth);
        let mut taken = 0;
        if depth + MOST <= limits::DEPTH {
            for ((item, code), time) in items.iter().take(room).zip(&mut codes).zip(&mut times) {
                (*code, *time, depth) = match step(item) {
                    Some((Step::Begin(label), at)) => (step::begin(label.0), at.0, depth + 1),
                    Some((Step::End, at)) if depth > floor => (step::END, at.0, depth - 1),
                    _ => break,
                };
                taken += 1;
            }
        }
        let begun = (taken + depth - self.depth) / 2;
        self.steps.extend(&codes[..taken], &times[..taken], taken - begun);
        self.depth = depth;
        (taken, begun)
    }

    #[inline(always)]
    pub fn extend_spans<T>(
        &mut self,
        items: &[T],
        span: impl Fn(&T) -> Option<(LabelId, Nanos, Nanos)>,
    ) -> usize {
        let (mut codes, mut times, mut taken) = ([[step::END; 2]; MOST / 2], [[0; 2]; MOST / 2], 0);
        let room = (SEGMENT_STEPS - self.steps.codes.len()) / 2;
        for ((item, codes), times) in items.iter().take(room).zip(&mut codes).zip(&mut times) {
            let Some((label, start, end)) = span(item) else { break };
            (codes[0], *times, taken) = (step::begin(label.0), [start.0, end.0], taken + 1);
        }
        self.steps.extend(codes[..taken].as_flattened(), times[..taken].as_flattened(), taken);
        taken
    }
}
