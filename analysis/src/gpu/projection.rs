//! A program's ranges, projected onto the GPU. A projected range spans the work that its thread launched inside it.
//!
//! Ranges and launches are swept together in order of their start, so only the ranges that are open are held.

use crate::recorded;
use crate::selection::Selection;
use rustc_hash::FxHashMap;
use trace_format::{Event, Kind, Merge, Nanos, Order, TextId, ThreadId, Trace, Track, TrackId, Window};

pub struct ProjectedRange {
    pub range: Event,
    /// The API that the range came from.
    pub source: TextId,
    /// Each queue that it launched work on, with the first start and the last end there.
    pub queues: Vec<(TrackId, Nanos, Nanos)>,
    pub operations: u64,
}

impl ProjectedRange {
    fn add(&mut self, queue: TrackId, work: &Event) {
        match self.queues.iter_mut().find(|(known, ..)| *known == queue) {
            Some((_, first, last)) => (*first, *last) = (work.start.min(*first), work.end.max(*last)),
            None => self.queues.push((queue, work.start, work.end)),
        }
        self.operations += 1;
    }

    /// From the start of its first work to the end of its last.
    pub fn length(&self) -> u64 {
        let (firsts, lasts) =
            (self.queues.iter().map(|queue| queue.1), self.queues.iter().map(|queue| queue.2));
        lasts.max().unwrap_or_default().since(firsts.min().unwrap_or_default())
    }
}

/// Visits each selected range that launched any work. `ranges_api` and `gpu_api` each name one API, or mean all.
pub fn project_ranges(
    trace: &Trace,
    selection: &Selection,
    ranges_api: Option<&str>,
    gpu_api: Option<&str>,
    mut visit: impl FnMut(&ProjectedRange),
) {
    let catalog = trace.catalog();
    let is_from = |track: &Track, api: Option<&str>| api.is_none_or(|api| api == &catalog[track.source]);
    let is_projected = |track: &Track| {
        recorded::names_work(catalog, track)
            && is_from(track, ranges_api)
            && selection.has_track(catalog, track)
    };
    if !catalog.tracks().any(|(_, track)| track.kind == Kind::GPU)
        || !catalog.tracks().any(|(_, track)| is_projected(track))
    {
        return;
    }
    // A range in the window may have launched work that ran outside it.
    let kinds = |kind| matches!(kind, Kind::RANGE | Kind::GPU);
    let mut events = Merge::new(trace, Order::Launch, Window::ALL, kinds, |track| {
        (track.kind == Kind::GPU && is_from(track, gpu_api)) || is_projected(track)
    });
    let mut threads = FxHashMap::<ThreadId, Vec<ProjectedRange>>::default();
    let mut retire = |open: &mut Vec<ProjectedRange>, now: Nanos| {
        for ended in open.extract_if(.., |open| open.range.end < now) {
            if ended.operations > 0 {
                visit(&ended);
            }
        }
    };
    while let Some((segment, event)) = events.next_event() {
        let track = &catalog[segment.track];
        if let Some((launch, open)) =
            segment.launch(&event).and_then(|launch| Some((launch, threads.get_mut(&launch.thread)?)))
        {
            retire(open, launch.start);
            for open in open.iter_mut().filter(|open| launch.end <= open.range.end) {
                open.add(segment.track, &event);
            }
        } else if track.kind == Kind::RANGE
            && !event.open
            && selection.has_span(catalog, track.thread, &event)
        {
            let open = threads.entry(track.thread).or_default();
            if open.len() == open.capacity() {
                retire(open, event.start);
                open.reserve(open.len().max(16));
            }
            open.push(ProjectedRange {
                range: event,
                source: track.source,
                queues: Vec::new(),
                operations: 0,
            });
        }
    }
    for open in threads.values_mut() {
        retire(open, Nanos(u64::MAX));
    }
}
