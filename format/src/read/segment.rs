//! Decodes a segment into events.

use crate::frame::Damage;
use crate::limits;
use crate::link::Link;
use crate::model::{Arg, ArgType, LabelId, Launch, Nanos, StackId, TextId, ThreadId, TrackId};
use crate::payload::step;
use crate::payload::{ArchivedOpenRange, ArchivedSegmentPayload, OpenRange};

/// A span, or an instant, which ends where it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub start: Nanos,
    pub end: Nanos,
    pub label: LabelId,
    /// How many ranges of its track were open around it.
    pub depth: u16,
    /// It had not ended by `end`, when its process or the recording did.
    pub open: bool,
    first_arg: u32,
    arg_count: u32,
}

impl Event {
    /// In nanoseconds.
    #[inline]
    pub fn duration(&self) -> u64 {
        self.end.0 - self.start.0
    }
}

/// Some events of one track, in the order in which the writer learnt that they had ended.
#[derive(Clone, Debug, Default)]
pub struct Segment {
    pub track: TrackId,
    pub events: Vec<Event>,
    args: Vec<Arg>,
}

impl Segment {
    /// An event's own arguments. Its label may have more.
    #[inline]
    pub fn args(&self, event: &Event) -> &[Arg] {
        self.args
            .get(event.first_arg as usize..)
            .and_then(|args| args.get(..event.arg_count as usize))
            .unwrap_or(&[])
    }

    #[inline]
    fn bits(&self, event: &Event, kind: ArgType) -> Option<u64> {
        self.args(event).iter().find(|arg| arg.kind == kind).map(|arg| arg.bits)
    }

    /// The call stack of a sample, or of a slow blocking call.
    pub fn stack(&self, event: &Event) -> Option<StackId> {
        self.bits(event, ArgType::STACK).map(|bits| StackId(bits as u32))
    }

    /// Who woke a blocked thread, or who ran on a CPU.
    pub fn thread(&self, event: &Event) -> Option<ThreadId> {
        self.bits(event, ArgType::THREAD).map(|bits| ThreadId(bits as u32))
    }

    /// The id that a call shares with the GPU work that it launched.
    pub fn correlation(&self, event: &Event) -> Option<u64> {
        self.bits(event, ArgType::CORRELATION)
    }

    /// For GPU work, the call that launched it.
    #[inline]
    pub fn launch(&self, event: &Event) -> Option<Launch> {
        let start = Nanos(event.start.0.saturating_sub(self.bits(event, ArgType::LAUNCH_LEAD)?));
        Some(Launch {
            thread: ThreadId(self.bits(event, ArgType::LAUNCH_THREAD)? as u32),
            label: LabelId(self.bits(event, ArgType::LAUNCH_LABEL)? as u32),
            start,
            end: Nanos(start.0.saturating_add(self.bits(event, ArgType::LAUNCH_DURATION)?)).min(Nanos::MAX),
        })
    }

    /// The event's links to other events. The launch of GPU work is not among them.
    #[inline]
    pub fn links(&self, event: &Event) -> impl Iterator<Item = Link> {
        self.args(event).iter().filter_map(Link::of_arg)
    }

    /// How many events and arguments it has room for.
    pub(super) fn weight(&self) -> usize {
        self.events.capacity() + self.args.capacity()
    }

    pub(super) fn delay(&mut self, nanoseconds: u64) {
        if nanoseconds == 0 {
            return;
        }
        for event in &mut self.events {
            (event.start, event.end) = (event.start.later_by(nanoseconds), event.end.later_by(nanoseconds));
        }
    }

    /// The ranges that a truncated file left open.
    pub(super) fn unfinished(track: TrackId, ranges: &[OpenRange], end: Nanos) -> Self {
        let events = (0..).zip(ranges).map(|(depth, &range)| event(range, end, depth, true));
        Self { track, events: events.collect(), args: Vec::new() }
    }
}

#[inline(always)]
fn event(range: OpenRange, end: Nanos, depth: usize, open: bool) -> Event {
    let OpenRange { start, label } = range;
    Event { start, end: end.max(start), label, depth: depth as u16, open, first_arg: 0, arg_count: 0 }
}

impl ArchivedOpenRange {
    pub(super) fn get(&self) -> OpenRange {
        let start = Nanos(self.start.0.to_native()).min(Nanos::MAX);
        OpenRange { start, label: LabelId(self.label.0.to_native() % limits::LABELS as u32) }
    }
}

impl ArchivedSegmentPayload {
    /// What decoding it would count against [`limits::FRAME_ITEMS`].
    pub(super) fn items(&self) -> usize {
        let args = self.args.iter().map(|column| column.rows.len().max(1)).sum::<usize>();
        self.steps.len().max(self.labels.len()).max(1) + self.carried.len() + args
    }
}

/// Steps are paired this many at a time, so that the pairs stay in the nearest cache.
const BLOCK: usize = 255;

/// An event, as the places of the steps that begin and end it.
#[derive(Clone, Copy, Default)]
struct Pair {
    begin: u32,
    end: u16,
    depth: u16,
}

/// Pairs a block of steps, whose first has the place `first`, into the front of `pairs`. `stack` has the places of the
/// `depth` open ranges, after one that is unused. Gives the number of pairs, and the new depth.
///
/// Whether a range begins or ends next cannot be predicted, so every step does the stores of both.
#[inline(never)]
fn pair(
    steps: &[u32],
    first: u32,
    mut depth: usize,
    stack: &mut [u32],
    pairs: &mut [Pair; BLOCK + 1],
) -> Option<(usize, usize)> {
    let (mut count, most) = (0_u8, stack.len().checked_sub(1)?);
    for (at, &code) in (first..).zip(steps) {
        // An end too many wraps round to here.
        if depth >= most {
            return None;
        }
        let begins = usize::from(code > step::CUT);
        let ends = (1 - begins) | usize::from(step::is_instant(code));
        stack[depth + 1] = at;
        let begin = std::hint::select_unpredictable(code > step::CUT, at, stack[depth]);
        depth = (depth + begins).wrapping_sub(ends);
        pairs[usize::from(count)] = Pair { begin, end: at as u16, depth: depth as u16 };
        count = count.wrapping_add(ends as u8);
    }
    (depth <= limits::DEPTH + 1).then_some((count.into(), depth))
}

#[inline(never)]
fn fill(pairs: &[Pair], steps: &[u32], times: &[u64], labels: &[u64], events: &mut [Event]) -> Option<()> {
    let (times, mut bits) = (times.get(..steps.len())?, 0);
    for (place, &Pair { begin, end, depth }) in events.iter_mut().zip(pairs) {
        let (begin, end) = (begin as usize, usize::from(end));
        let label = LabelId(*labels.get(step::label(*steps.get(begin)?) as usize)? as u32);
        let is_cut = *steps.get(end)? == step::CUT;
        *place =
            event(OpenRange { start: Nanos(times[begin]), label }, Nanos(times[end]), depth.into(), is_cut);
        bits |= place.end.0;
    }
    (bits <= Nanos::MAX.0).then_some(())
}

/// The buffers for decoding, kept from one segment to the next.
#[derive(Default)]
pub struct SegmentDecoder {
    pub segment: Segment,
    steps: Vec<u32>,
    times: Vec<u64>,
    labels: Vec<u64>,
    stack: Vec<u32>,
}

impl SegmentDecoder {
    pub fn decode(&mut self, payload: &ArchivedSegmentPayload) -> Result<(), Damage> {
        let Self { segment, steps, times, labels, stack } = self;
        payload.steps.decode_narrow(limits::SEGMENT_STEPS, steps)?;
        payload.times.decode(steps.len(), times)?;
        payload.labels.decode(steps.len(), labels)?;
        let (length, carried) = (steps.len(), payload.carried.len());
        if times.len() != length
            || carried > limits::DEPTH
            || labels.iter().any(|&label| label >= limits::LABELS as u64)
        {
            return Err(Damage("a segment is past the format's limits"));
        }
        segment.track = TrackId(payload.track.0.to_native());
        stack.resize(stack.len().max(carried + 1), 0);
        // A carried range gets a begin of its own, after the last step.
        for (place, range) in stack[1..].iter_mut().zip(payload.carried.iter().map(ArchivedOpenRange::get)) {
            *place = steps.len() as u32;
            steps.push(step::begin(labels.len() as u32));
            times.push(range.start.0);
            labels.push(range.label.0.into());
        }
        let (events, mut pairs, mut count, mut depth) =
            (&mut segment.events, [Pair::default(); _], 0, carried);
        let blank = event(OpenRange { start: Nanos(0), label: LabelId::NONE }, Nanos(0), 0, false);
        for (first, block) in (0..).step_by(BLOCK).zip(steps[..length].chunks(BLOCK)) {
            stack.resize(stack.len().max(depth + BLOCK + 2), 0);
            let paired;
            (paired, depth) = pair(block, first, depth, stack, &mut pairs)
                .ok_or(Damage("a segment ends a range that is not open, or nests too deeply"))?;
            // Stale events are overwritten, so the vector is filled only as it grows.
            events.resize(events.len().max(count + paired), blank);
            fill(&pairs[..paired], steps, times, labels, &mut events[count..])
                .ok_or(Damage("a segment lacks a label, or has an impossible time"))?;
            count += paired;
        }
        events.truncate(count);
        self.decode_args(payload)
    }

    /// Turns columns into rows: one pass counts each event's arguments, and the next places them.
    fn decode_args(&mut self, payload: &ArchivedSegmentPayload) -> Result<(), Damage> {
        let Segment { events, args, .. } = &mut self.segment;
        let (rows, values) = (&mut self.labels, &mut self.times);
        args.clear();
        if payload.args.is_empty() {
            return Ok(());
        }
        for column in payload.args.iter() {
            column.rows.decode(limits::FRAME_ITEMS, rows)?;
            for &row in rows.iter() {
                events.get_mut(row as usize).ok_or(Damage("an argument has no event"))?.arg_count += 1;
            }
        }
        let mut total = 0;
        for event in events.iter_mut() {
            (event.first_arg, total) = (total, total + std::mem::take(&mut event.arg_count));
        }
        args.resize(total as usize, Arg::default());
        for column in payload.args.iter() {
            column.rows.decode(limits::FRAME_ITEMS, rows)?;
            column.values.decode(rows.len(), values)?;
            let (key, kind) = (TextId(column.key.0.to_native()), ArgType(column.kind.0));
            for (&row, &bits) in rows.iter().zip(values.iter()) {
                let event = &mut events[row as usize];
                args[(event.first_arg + event.arg_count) as usize] =
                    Arg { bits, key, kind, item: column.item };
                event.arg_count += 1;
            }
        }
        Ok(())
    }
}
