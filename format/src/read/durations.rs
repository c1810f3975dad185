//! Decodes a segment into its spans' durations alone, in a third of the time that its events take.
//!
//! Each step becomes one word, its time shifted up, less its code. An end's code is 0, so an end's word less its begin's
//! is the duration shifted up, plus the begin's code.

use crate::payload::{ArchivedOpenRange, ArchivedSegmentPayload, step};
use crate::{LabelId, Nanos, TrackId, limits};

const CODE_BITS: u32 = 20;
const MOST_DEPTH: usize = 255;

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

/// Whether a range begins or ends next cannot be predicted, so every step does the stores of both. Gives the count.
#[inline(never)]
fn subtract(
    steps: &[u32],
    times: &[u64],
    stack: &mut [u64; MOST_DEPTH + 2],
    mut depth: usize,
    spans: &mut [u64],
) -> Option<usize> {
    let mut count = 0;
    for (&code, &at) in steps.iter().zip(times) {
        // An end too many wraps round to here.
        if depth > MOST_DEPTH {
            return None;
        }
        let (word, ends) = ((at << CODE_BITS).wrapping_sub(code.into()), usize::from(code == step::END));
        stack[depth + 1] = word;
        *spans.get_mut(count)? = word.wrapping_sub(stack[depth]);
        (count, depth) = (count + ends, (depth + 1).wrapping_sub(2 * ends));
    }
    (depth <= MOST_DEPTH).then_some(count)
}

impl Durations {
    /// Each span's label and nanoseconds.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (LabelId, u64)> {
        let label = |span: u64| self.labels[step::label(span as u32 % (1 << CODE_BITS)) as usize] as u32;
        self.spans.iter().map(move |&span| (LabelId(label(span)), span >> CODE_BITS))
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
        spans.resize((steps.len() + payload.carried.len()) / 2 + 1, 0);
        let count = subtract(steps, times, &mut stack, payload.carried.len(), spans)?;
        spans.truncate(count);
        *track = TrackId(payload.track.0.to_native());
        Some(())
    }
}
