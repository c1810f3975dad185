//! Decodes a segment into its spans' durations alone, which is quicker than making its events.
//!
//! Each step becomes one word, its time shifted up, less its code. An end's code is 0, so an end's word less its begin's
//! is the duration shifted up, plus the begin's code.

use crate::payload::{ArchivedOpenRange, ArchivedSegmentPayload, step};
use crate::{LabelId, Nanos, TrackId, limits};

const CODE_BITS: u32 = 20;
/// The depth is kept in a byte, whose top bit then shows a range too many or an end too many.
const MOST_DEPTH: usize = 127;
const BLOCK: usize = 128;

const _: () = assert!(2 * (limits::SEGMENT_STEPS + MOST_DEPTH + 1) < 1 << CODE_BITS && step::END == 0);

/// The spans that end in one segment. None is open.
#[doc(hidden)]
#[derive(Default)]
pub struct Durations {
    pub track: TrackId,
    spans: Vec<u64>,
    labels: Vec<u64>,
    steps: Vec<u32>,
    times: Vec<u64>,
}

/// Pairs a block of steps into the front of `spans`, and gives their number. `stack` has the words of the open ranges,
/// after one that is unused.
///
/// Whether a range begins or ends next cannot be predicted, so every step does the stores of both.
#[inline(always)]
fn subtract(
    steps: &[u32],
    times: &[u64],
    stack: &mut [u64; 257],
    depth: &mut u8,
    spans: &mut [u64; 256],
) -> Option<usize> {
    let (mut words, mut ends, mut rises) = ([0; BLOCK], [0_u8; BLOCK], [0_u8; BLOCK]);
    // This part vectorises. The rest of a short block has steps that change nothing.
    for ((((word, end), rise), &code), &at) in
        words.iter_mut().zip(&mut ends).zip(&mut rises).zip(steps).zip(times)
    {
        *word = (at << CODE_BITS).wrapping_sub(code.into());
        (*end, *rise) = if code == step::END { (1, u8::MAX) } else { (0, 1) };
    }
    let (mut count, mut level, mut levels) = (0_u8, *depth, 0);
    for ((&word, &end), &rise) in words.iter().zip(&ends).zip(&rises) {
        stack[usize::from(level) + 1] = word;
        spans[usize::from(count)] = word.wrapping_sub(stack[usize::from(level)]);
        (count, level) = (count.wrapping_add(end), level.wrapping_add(rise));
        levels |= level;
    }
    *depth = level;
    (usize::from(levels) <= MOST_DEPTH).then_some(count.into())
}

impl Durations {
    /// The labels that spans refer to by their place. One may be there twice.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = LabelId> {
        self.labels.iter().map(|&label| LabelId(label as u32))
    }

    /// Each span's place among the labels, and its nanoseconds.
    #[inline]
    pub fn by_place(&self) -> impl Iterator<Item = (usize, u64)> {
        self.spans
            .iter()
            .map(|&span| (step::label(span as u32 % (1 << CODE_BITS)) as usize, span >> CODE_BITS))
    }

    /// Each span's label and nanoseconds.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (LabelId, u64)> {
        self.by_place().map(|(place, duration)| (LabelId(self.labels[place] as u32), duration))
    }

    /// `None` unless the segment is sound, and all plain ranges that nest, in order of time and no more than hours long.
    pub(super) fn decode(&mut self, payload: &ArchivedSegmentPayload) -> Option<()> {
        let Self { track, spans, labels, steps, times } = self;
        if !payload.times.rises() || payload.carried.len() > MOST_DEPTH {
            return None;
        }
        payload.steps.decode_narrow(limits::SEGMENT_STEPS, steps).ok()?;
        payload.labels.decode(steps.len(), labels).ok()?;
        let (bits, highest) = crate::with_wide_vectors(
            #[inline(always)]
            || steps.iter().fold((0, 0), |(bits, highest), &code| (bits | code, code.max(highest))),
        );
        // Cuts and instants have odd codes.
        if bits & 1 != 0
            || highest >= step::begin(labels.len() as u32)
            || labels.iter().any(|&label| label >= limits::LABELS as u64)
        {
            return None;
        }
        payload.times.decode(steps.len(), times).ok().filter(|()| times.len() == steps.len())?;
        let (&first, &last, mut stack) = (times.first()?, times.last()?, [0; _]);
        let is_near = |start: u64| start <= first && last.wrapping_sub(start) < 1 << (64 - CODE_BITS);
        if last > Nanos::MAX.0 || !is_near(first) {
            return None;
        }
        for (place, range) in stack[1..].iter_mut().zip(payload.carried.iter().map(ArchivedOpenRange::get)) {
            let code = step::begin(labels.len() as u32);
            *place =
                is_near(range.start.0).then(|| (range.start.0 << CODE_BITS).wrapping_sub(code.into()))?;
            labels.push(range.label.0.into());
        }
        let (mut depth, mut paired) = (payload.carried.len() as u8, [0; _]);
        spans.clear();
        crate::with_wide_vectors(
            #[inline(always)]
            || {
                for (steps, times) in steps.chunks(BLOCK).zip(times.chunks(BLOCK)) {
                    let count = subtract(steps, times, &mut stack, &mut depth, &mut paired)?;
                    spans.extend(&paired[..count]);
                }
                Some(())
            },
        )?;
        *track = TrackId(payload.track.0.to_native());
        Some(())
    }
}
