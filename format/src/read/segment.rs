//! Decodes a segment into events.

use crate::frame::Damage;
use crate::payload::{ArchivedOpenRange, ArchivedSegmentPayload, OpenRange, step};
use crate::*;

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

    pub fn stack(&self, event: &Event) -> Option<StackId> {
        self.bits(event, ArgType::STACK).map(|bits| StackId(bits as u32))
    }

    /// Who woke a blocked thread, or who ran on a CPU.
    pub fn thread(&self, event: &Event) -> Option<ThreadId> {
        self.bits(event, ArgType::THREAD).map(|bits| ThreadId(bits as u32))
    }

    pub fn correlation(&self, event: &Event) -> Option<u64> {
        self.bits(event, ArgType::CORRELATION)
    }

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

    /// How many events and arguments it has room for.
    pub(super) fn weight(&self) -> usize {
        self.events.capacity() + self.args.capacity()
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

fn count_instants(steps: &[u64]) -> usize {
    steps.iter().map(|&code| code & 1).sum::<u64>() as usize
}

/// Pairs begins with ends into the front of `events`, and says how many there are.
#[inline(never)]
fn pair(
    steps: &[u64],
    times: &[u64],
    labels: &[u64],
    open: &mut Vec<OpenRange>,
    events: &mut [Event],
) -> Option<usize> {
    let (times, mut at, mut count) = (times.get(..steps.len())?, 0, 0);
    while at < steps.len() {
        // Most spans have nothing inside them, and need not go through the stack.
        let leaves =
            steps[at..].as_chunks().0.iter().zip(times[at..].as_chunks().0).zip(&mut events[count..]);
        let (depth, mut paired) = (open.len(), 0);
        for ((&[begin, end], &[from, to]), place) in leaves {
            let Some(&label) =
                labels.get(((begin / 2) as usize).wrapping_sub(1)).filter(|_| begin & 1 | end == 0)
            else {
                break;
            };
            *place = event(
                OpenRange { start: Nanos(from), label: LabelId(label as u32) },
                Nanos(to),
                depth,
                false,
            );
            paired += 1;
        }
        (at, count) = (at + 2 * paired, count + paired);
        let Some((&code, &time)) = steps.get(at).zip(times.get(at)) else { break };
        let (code, time) = (code as u32, Nanos(time));
        at += 1;
        if code > step::CUT {
            open.push(OpenRange {
                start: time,
                label: LabelId(*labels.get(step::label(code) as usize)? as u32),
            });
            if !step::is_instant(code) {
                continue;
            }
        }
        let range = open.pop()?;
        *events.get_mut(count)? = event(range, time, open.len(), code == step::CUT);
        count += 1;
    }
    Some(count)
}

/// The buffers for decoding, kept from one segment to the next.
#[derive(Default)]
pub struct SegmentDecoder {
    pub segment: Segment,
    steps: Vec<u64>,
    times: Vec<u64>,
    labels: Vec<u64>,
    open: Vec<OpenRange>,
}

impl SegmentDecoder {
    pub fn decode(&mut self, payload: &ArchivedSegmentPayload) -> Result<(), Damage> {
        payload.steps.decode(limits::SEGMENT_STEPS, &mut self.steps)?;
        payload.times.decode(self.steps.len(), &mut self.times)?;
        payload.labels.decode(self.steps.len(), &mut self.labels)?;
        if self.times.len() != self.steps.len()
            || payload.carried.len() > limits::DEPTH
            || self.times.iter().fold(0, |bits, time| bits | time) > Nanos::MAX.0
            || self.labels.iter().any(|&label| label >= limits::LABELS as u64)
        {
            return Err(Damage("a segment is past the format's limits"));
        }
        self.segment.track = TrackId(payload.track.0.to_native());
        self.open.clear();
        self.open.extend(payload.carried.iter().map(ArchivedOpenRange::get));
        // Stale events are overwritten, so the vector is filled only as it grows.
        let (events, blank) = (
            &mut self.segment.events,
            event(OpenRange { start: Nanos(0), label: LabelId::NONE }, Nanos(0), 0, false),
        );
        events.resize(
            self.steps.len().min(self.steps.len() / 2 + self.open.len() + count_instants(&self.steps)),
            blank,
        );
        let count = pair(&self.steps, &self.times, &self.labels, &mut self.open, events);
        events.truncate(count.ok_or(Damage("a segment lacks a label, or ends a range that is not open"))?);
        self.decode_args(payload)
    }

    /// Turns columns into rows: one pass counts each event's arguments, and the next places them.
    fn decode_args(&mut self, payload: &ArchivedSegmentPayload) -> Result<(), Damage> {
        let Segment { events, args, .. } = &mut self.segment;
        let (rows, values) = (&mut self.steps, &mut self.times);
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
