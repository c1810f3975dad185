//! Merges tracks into one stream in order of time.

use super::decoder::Decoder;
use super::segment::{Event, Segment};
use super::trace::{Part, Trace};
use crate::frame::Damage;
use crate::model::{Kind, Track, Window};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

/// The most events and arguments to hold at once. Even hundreds of fully busy threads stay below it.
const MAX_HELD: usize = 1 << 24;

/// Which of its times an event is sorted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Of two ranges that end together, the inner is first.
    End,
    /// Of two ranges that start together, the outer is first.
    Start,
    /// As `Start`, but GPU work comes just after whatever started with its launch.
    Launch,
}

impl Order {
    /// The sort key. It is twice the time, which leaves the lowest bit free for breaking ties.
    #[inline]
    fn key(self, segment: &Segment, event: &Event) -> u64 {
        match self {
            Self::End => 2 * event.end.0,
            Self::Start => 2 * event.start.0,
            Self::Launch => segment.launch(event).map_or(2 * event.start.0, |launch| 2 * launch.start.0 + 1),
        }
    }
}

/// Every event that touches a window, in order. Only segments that overlap in time are in memory together.
pub struct Merge<'a> {
    trace: &'a Trace,
    decoder: Decoder<'a>,
    order: Order,
    window: Window,
    wanted: Box<dyn Fn(&Track) -> bool + 'a>,
    /// Each with the lowest key that it can hold, the lowest last.
    unread: Vec<(u64, Part)>,
    /// The events of each are sorted with the next one last.
    segments: Vec<Segment>,
    spare: Vec<usize>,
    /// The next key of each segment, the order in which it was read, and its place in `segments`.
    heap: BinaryHeap<Reverse<(u64, u64, usize)>>,
    loaded: u64,
    held: usize,
    /// The segment whose last event was just handed out.
    exhausted: Option<usize>,
}

impl<'a> Merge<'a> {
    /// Merges the `wanted` tracks, which are all of `kinds`.
    pub fn new(
        trace: &'a Trace,
        order: Order,
        window: Window,
        kinds: impl Fn(Kind) -> bool + 'a,
        wanted: impl Fn(&Track) -> bool + 'a,
    ) -> Self {
        let lowest = |part| match order {
            Order::End => 2 * trace.extent(part).first_end.0,
            Order::Start | Order::Launch => 2 * trace.extent(part).start.0,
        };
        let mut unread: Vec<_> =
            trace.parts(window, &kinds).into_iter().map(|part| (lowest(part), part)).collect();
        unread.sort_unstable_by_key(|&entry| Reverse(entry));
        Self {
            trace,
            decoder: Decoder::new(trace),
            order,
            window,
            wanted: Box::new(move |track| kinds(track.kind) && wanted(track)),
            unread,
            segments: Vec::new(),
            spare: Vec::new(),
            heap: BinaryHeap::new(),
            loaded: 0,
            held: 0,
            exhausted: None,
        }
    }

    /// The next event, and the segment that has its track and arguments.
    pub fn next_event(&mut self) -> Option<(&Segment, Event)> {
        if let Some(place) = self.exhausted.take() {
            self.held -= std::mem::take(&mut self.segments[place]).weight();
            self.spare.push(place);
        }
        while let Some((lowest, part)) = self
            .unread
            .pop_if(|(lowest, _)| self.heap.peek().is_none_or(|Reverse((key, ..))| *lowest <= *key))
        {
            if self.held > MAX_HELD {
                self.trace
                    .note(0, Damage("too many segments overlap in time, so events may be out of order"));
                self.unread.push((lowest, part));
                break;
            }
            self.load(part);
        }
        let mut top = self.heap.peek_mut()?;
        let place = top.0.2;
        let segment = &mut self.segments[place];
        let event = segment.events.pop()?;
        match segment.events.last() {
            Some(next) => top.0.0 = self.order.key(segment, next),
            None => {
                PeekMut::pop(top);
                self.exhausted = Some(place);
            }
        }
        Some((segment, event))
    }

    fn load(&mut self, part: Part) {
        let wanted = |track| (self.wanted)(&self.trace.catalog()[track]);
        self.decoder.read(part, wanted, |decoded| {
            let mut segment = decoded.clone();
            segment.events.retain(|event| self.window.touches(event.start, event.end));
            // The sort is stable, and a range is written after those inside it.
            if self.order == Order::End {
                segment.events.reverse();
            }
            segment.events.sort_by_cached_key(|event| Reverse(self.order.key(decoded, event)));
            let Some(next) = segment.events.last() else { return };
            let place = self.spare.pop().unwrap_or(self.segments.len());
            self.heap.push(Reverse((self.order.key(decoded, next), self.loaded, place)));
            self.loaded += 1;
            self.held += segment.weight();
            match self.segments.get_mut(place) {
                Some(spare) => *spare = segment,
                None => self.segments.push(segment),
            }
        });
    }
}
