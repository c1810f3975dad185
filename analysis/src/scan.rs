//! One pass over the traces, on every core, for whatever does not depend on the order of events.

use crate::batches::{self, Batches};
use crate::distribution::{Budget, Distribution};
use crate::{Input, Selection, parallel};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use trace_format::*;

/// The spans of one label.
#[derive(Default)]
pub struct Spans {
    pub label: LabelId,
    pub durations: Distribution,
    /// Those that never ended, which are not among the durations.
    pub open: u64,
}

/// The spans of one kind and source.
#[derive(Default)]
pub struct Family {
    /// By label id: its place in `spans`, plus 1.
    places: Vec<u32>,
    pub spans: Vec<Spans>,
}

/// Durations wait in this many small buffers, each for one label at a time. All are looked at after each segment.
const SHARED_BUFFERS: usize = 64;
const BUFFERED: usize = 64;

/// Its size is no power of two, which would make all the buffers compete for a few lines of the cache.
#[derive(Clone, Copy)]
struct Buffer {
    label: LabelId,
    length: usize,
    durations: [u64; BUFFERED],
}

impl Family {
    fn of(&mut self, label: LabelId) -> &mut Spans {
        self.places.resize(self.places.len().max(label.0 as usize + 1), 0);
        let place = &mut self.places[label.0 as usize];
        if *place == 0 {
            self.spans.push(Spans { label, ..Spans::default() });
            *place = self.spans.len() as u32;
        }
        &mut self.spans[*place as usize - 1]
    }

    /// Takes each span's label and duration. Returns how many there were.
    #[inline(never)]
    fn add(
        &mut self,
        spans: impl Iterator<Item = (LabelId, u64)>,
        buffers: &mut [Buffer],
        budget: &Budget,
    ) -> u64 {
        let (mut count, buffers) = (0, &mut buffers[..SHARED_BUFFERS]);
        for (label, duration) in spans {
            let buffer = &mut buffers[label.0 as usize % SHARED_BUFFERS];
            if buffer.label != label || buffer.length >= BUFFERED {
                count += self.empty(buffer, budget);
                buffer.label = label;
            }
            buffer.durations[buffer.length] = duration;
            buffer.length += 1;
        }
        count
            + buffers
                .iter_mut()
                .filter(|buffer| buffer.length > 0)
                .map(|buffer| self.empty(buffer, budget))
                .sum::<u64>()
    }

    /// The same, but with a buffer for each of the segment's labels, of which there are at most [`batches::MAX_LABELS`].
    #[inline(never)]
    fn add_all(&mut self, spans: &Durations, batches: &mut Batches, budget: &Budget) -> u64 {
        let mut count = 0;
        batches.for_each(spans, |place, durations| {
            self.of(spans.label(place)).durations.add(durations, budget);
            count += durations.len() as u64;
        });
        count
    }

    #[inline(never)]
    fn empty(&mut self, buffer: &mut Buffer, budget: &Budget) -> u64 {
        if buffer.length > 0 {
            self.of(buffer.label).durations.add(&buffer.durations[..buffer.length], budget);
        }
        std::mem::take(&mut buffer.length) as u64
    }
}

#[derive(Clone, Copy, Default)]
pub struct ThreadTimes {
    pub running: u64,
    pub blocked: u64,
    pub preempted: u64,
    pub switches: u64,
}

impl ThreadTimes {
    pub fn add(&mut self, other: &Self) {
        self.running = self.running.saturating_add(other.running);
        self.blocked = self.blocked.saturating_add(other.blocked);
        self.preempted = self.preempted.saturating_add(other.preempted);
        self.switches = self.switches.saturating_add(other.switches);
    }
}

/// A kernel, as launched by one function on one thread.
#[derive(PartialEq, Eq, Hash)]
pub struct Launched<'a> {
    pub source: &'a str,
    pub thread: ThreadId,
    pub device: DeviceId,
    pub call: LabelId,
    pub kernel: LabelId,
}

/// What one worker found in one trace.
pub struct Totals<'a> {
    /// Which input.
    pub input: usize,
    pub catalog: &'a Catalog,
    /// By source: each API, `gpu`, `samples` and so on.
    pub events: BTreeMap<&'a str, u64>,
    pub lost: u64,
    pub families: FxHashMap<(Kind, &'a str), Family>,
    /// The number of samples, by thread, stack and the nanoseconds that each stands for.
    pub samples: FxHashMap<(ThreadId, StackId, u64), u64>,
    /// The time that each thread ran, by the label that names the CPU.
    pub turns: FxHashMap<(ThreadId, LabelId), u64>,
    /// Blocked time and a count, by thread and by the thread that woke it, or else what did.
    pub wakeups: FxHashMap<(ThreadId, ThreadId, TextId), (u64, u64)>,
    pub threads: FxHashMap<ThreadId, ThreadTimes>,
    pub frames: FxHashMap<TrackId, Distribution>,
    /// The bytes of memory operations, by source and label.
    pub sizes: FxHashMap<(&'a str, LabelId), Distribution>,
    /// The whole, the call, the wait in the queue when there was one, and the kernel.
    pub launches: FxHashMap<Launched<'a>, [Distribution; 4]>,
}

/// Reads the selected events of `wanted` kinds.
pub fn scan<'a>(
    inputs: &'a [Input],
    selection: &Selection,
    wanted: &(dyn Fn(Kind) -> bool + Sync),
) -> Vec<Totals<'a>> {
    let parts = inputs.iter().enumerate().flat_map(|(input, Input { trace, .. })| {
        trace.parts(selection.window, wanted).into_iter().map(move |part| (input, part))
    });
    let (parts, budget) = (parts.collect::<Vec<_>>(), Budget::default());
    parallel::share(&parts, |mine| {
        let (mut found, mut current) = (Vec::new(), None::<(Totals, Decoder)>);
        let blank = Buffer { label: LabelId::NONE, length: 0, durations: [0; BUFFERED] };
        let mut buffers = vec![blank; SHARED_BUFFERS];
        let mut batches = Batches::new();
        for &(input, part) in mine {
            let (trace, catalog) = (&inputs[input].trace, inputs[input].trace.catalog());
            found.extend(current.take_if(|(totals, _)| totals.input != input).map(|(totals, _)| totals));
            let (totals, decoder) =
                current.get_or_insert_with(|| (Totals::new(input, catalog), Decoder::new(trace)));
            decoder.skim(
                part,
                &|track| wanted(catalog[track].kind) && selection.has_track(catalog, &catalog[track]),
                &|track| {
                    selection.window == Window::ALL
                        && selection.tids.is_empty()
                        && matches!(catalog[track].kind, Kind::RANGE | Kind::CALL)
                },
                &mut |decoded| match decoded {
                    Decoded::Events(segment) => totals.add(segment, selection, &mut buffers, &budget),
                    Decoded::Durations(spans) => {
                        totals.add_durations(spans, &mut buffers, &mut batches, &budget)
                    }
                },
            );
        }
        found.extend(current.map(|(totals, _)| totals));
        found
    })
}

impl<'a> Totals<'a> {
    fn new(input: usize, catalog: &'a Catalog) -> Self {
        Self {
            input,
            catalog,
            events: BTreeMap::new(),
            lost: 0,
            families: FxHashMap::default(),
            samples: FxHashMap::default(),
            turns: FxHashMap::default(),
            wakeups: FxHashMap::default(),
            threads: FxHashMap::default(),
            frames: FxHashMap::default(),
            sizes: FxHashMap::default(),
            launches: FxHashMap::default(),
        }
    }

    fn add_work(&mut self, segment: &Segment, work: &Event, source: &'a str, budget: &Budget) {
        if self.catalog[work.label].class != Class::KERNEL {
            if let Some(bytes) = self.catalog.find_arg(segment.args(work), "bytes") {
                self.sizes.entry((source, work.label)).or_default().add(&[bytes], budget);
            }
        } else if let Some(Launch { thread, label, start, end, .. }) = segment.launch(work) {
            let launched = Launched {
                source,
                thread,
                device: self.catalog[segment.track].device,
                call: label,
                kernel: work.label,
            };
            let [whole, call, queue, kernel] = self.launches.entry(launched).or_default();
            whole.add(&[end.max(work.end).since(start)], budget);
            call.add(&[end.since(start)], budget);
            kernel.add(&[work.duration()], budget);
            if work.start > end {
                queue.add(&[work.start.since(end)], budget);
            }
        }
    }

    /// Takes `time` of a span between context switches.
    fn add_state(&mut self, segment: &Segment, event: &Event, time: u64) {
        let (thread, none) = (self.catalog[segment.track].thread, ThreadTimes::default());
        let times = match self.catalog[event.label].class {
            Class::RUNNING => {
                let sum = self.turns.entry((thread, event.label)).or_default();
                *sum = sum.saturating_add(time);
                ThreadTimes { running: time, ..none }
            }
            Class::RUNNABLE => ThreadTimes { preempted: time, ..none },
            Class::PREEMPTED => ThreadTimes { preempted: time, switches: 1, ..none },
            _ => ThreadTimes { blocked: time, switches: 1, ..none },
        };
        self.threads.entry(thread).or_default().add(&times);
        if !segment.args(event).is_empty() {
            let otherwise = match self.catalog.value(segment.args(event), "woken_by") {
                Some(Value::Text(text)) => text,
                _ => TextId::NONE,
            };
            let sum = self
                .wakeups
                .entry((thread, segment.thread(event).unwrap_or_default(), otherwise))
                .or_default();
            *sum = (sum.0.saturating_add(time), sum.1 + 1);
        }
    }

    fn add(&mut self, segment: &Segment, selection: &Selection, buffers: &mut [Buffer], budget: &Budget) {
        let (catalog, window) = (self.catalog, selection.window);
        let track = &catalog[segment.track];
        let source = &catalog[track.source];
        let events = segment.events.iter().filter(|event| selection.has_event(catalog, segment, event));
        let mut count =
            if matches!(track.kind, Kind::RANGE | Kind::CALL) { 0 } else { events.clone().count() as u64 };
        match track.kind {
            Kind::RANGE | Kind::CALL | Kind::GPU => {
                if track.kind == Kind::GPU {
                    events
                        .clone()
                        .filter(|event| !event.open)
                        .for_each(|event| self.add_work(segment, event, source, budget));
                }
                let family = self.families.entry((track.kind, source)).or_default();
                let mut open = Vec::new();
                let ended = events.filter(|event| {
                    open.extend(event.open.then_some(event.label));
                    !event.open
                });
                count = family.add(ended.map(|event| (event.label, event.duration())), buffers, budget)
                    + open.len() as u64;
                open.into_iter().for_each(|label| family.of(label).open += 1);
            }
            Kind::SAMPLE => {
                for event in events {
                    let stack = segment.stack(event).unwrap_or_default();
                    *self
                        .samples
                        .entry((track.thread, stack, catalog.sample_weight(event.label)))
                        .or_default() += 1;
                }
            }
            Kind::FRAME => events.filter(|frame| !frame.open).for_each(|frame| {
                self.frames.entry(segment.track).or_default().add(&[frame.duration()], budget)
            }),
            Kind::SWITCH => events
                .for_each(|event| self.add_state(segment, event, window.overlap(event.start, event.end))),
            Kind::COUNTER if &catalog[track.name] == counters::THREAD_TIMES => {
                for event in events {
                    let time = window.overlap(event.start, event.end);
                    let share = time as f64 / event.duration().max(1) as f64;
                    let read =
                        |key| (catalog.find_arg(segment.args(event), key).unwrap_or(0) as f64 * share) as u64;
                    let [running, preempted, switches] = counters::THREAD_KEYS.map(read);
                    let blocked = time.saturating_sub(running.saturating_add(preempted));
                    self.threads.entry(track.thread).or_default().add(&ThreadTimes {
                        running,
                        blocked,
                        preempted,
                        switches,
                    });
                }
            }
            Kind::GAP => {
                let lost = events.map(|event| catalog.find_arg(segment.args(event), "lost").unwrap_or(0));
                self.lost = lost.fold(self.lost, u64::saturating_add);
                return;
            }
            _ => {}
        }
        self.count(track, count);
    }

    fn add_durations(
        &mut self,
        spans: &Durations,
        buffers: &mut [Buffer],
        batches: &mut Batches,
        budget: &Budget,
    ) {
        let track = &self.catalog[spans.track];
        let family = self.families.entry((track.kind, &self.catalog[track.source])).or_default();
        let count = if spans.label_count() <= batches::MAX_LABELS {
            family.add_all(spans, batches, budget)
        } else {
            family.add(spans.iter(), buffers, budget)
        };
        self.count(track, count);
    }

    fn count(&mut self, track: &Track, count: u64) {
        if let Some(heading) = self.catalog.heading(track).filter(|_| count > 0) {
            *self.events.entry(heading).or_default() += count;
        }
    }
}
