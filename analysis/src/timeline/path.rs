//! The critical path of a span, as pieces that each say which thread or queue was doing the work.

use super::ids::StripId;
use super::layout::RowKind;
use super::model::OneTrace;
use super::tables::{Page, reports};
use crate::activity::{Activity, ActivitySlice, Whose};
use crate::findings::path::CriticalPath;
use crate::findings::survey::Survey;
use crate::findings::words::{activity_words, caller_name, short_name};
use crate::recorded::has_track;
use crate::reports::steering::Steering;
use crate::selection::{Selection, read_segments};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use trace_format::{DeviceId, Kind, LabelId, StackId, ThreadId, TrackId, Window};

/// The path is drawn in at most about this many pieces.
const MAX_PIECES: u64 = 4000;
const TABLE_ROWS: usize = 1000;

/// A thread, or none for a GPU, and what it was doing.
type Doer = (ThreadId, Activity);

struct Piece {
    start: u64,
    end: u64,
    doer: Doer,
    /// The weight of the doer's samples.
    samples: FxHashMap<StackId, u64>,
}

/// Joins slices into pieces. Slices too short to see go to whichever of their doers took longest.
struct Pieces {
    small_ns: u64,
    done: Vec<Piece>,
    /// Where the slices that are not yet in a piece begin, and each doer's time and samples in them.
    start: u64,
    pending: Vec<(Doer, u64)>,
    samples: Vec<(Doer, StackId, u64)>,
}

impl Pieces {
    /// A slice's samples come just before it.
    fn add(&mut self, thread: ThreadId, slice: ActivitySlice) {
        let doer = slice.cause.unwrap_or((thread, slice.activity));
        let sample = slice.sample.filter(|sample| sample.whose == Whose::Doer);
        self.samples.extend(sample.map(|sample| (doer, sample.stack, sample.weight_ns)));
        if slice.time == 0 {
            return;
        }
        if slice.time > self.small_ns {
            self.close();
        }
        match self.pending.iter_mut().find(|(other, _)| *other == doer) {
            Some((_, sum)) => *sum += slice.time,
            None => self.pending.push((doer, slice.time)),
        }
        if self.pending.iter().map(|(_, time)| time).sum::<u64>() > self.small_ns {
            self.close();
            self.samples.clear();
        }
    }

    fn close(&mut self) {
        let end = self.start + self.pending.iter().map(|(_, time)| time).sum::<u64>();
        let Some((doer, _)) = self.pending.drain(..).max_by_key(|&(_, time)| time) else { return };
        let earlier = self.done.pop_if(|last| last.doer == doer);
        let mut piece =
            earlier.unwrap_or(Piece { start: self.start, end, doer, samples: FxHashMap::default() });
        for (_, stack, weight) in self.samples.extract_if(.., |sample| sample.0 == doer) {
            let sum = piece.samples.entry(stack).or_default();
            *sum = sum.saturating_add(weight);
        }
        (piece.end, self.start) = (end, end);
        self.done.push(piece);
    }
}

/// Words that follow "it was". A thread that ran has the line with most of its samples.
fn words_for(survey: &Survey, piece: &Piece, has_states: bool) -> String {
    let mut lines = BTreeMap::<String, u64>::new();
    for (&stack, weight) in piece.samples.iter().filter(|_| piece.doer.1 == Activity::Running) {
        let sum = lines.entry(caller_name(survey, stack)).or_default();
        *sum = sum.saturating_add(*weight);
    }
    match (piece.doer.1, lines.iter().max_by_key(|(_, weight)| **weight)) {
        (Activity::Gpu(_, label), _) => format!("running {}", short_name(survey.name(label))),
        (_, Some((line, _))) => format!("running {line}{}", if lines.len() > 1 { " and others" } else { "" }),
        (Activity::Running, None) if !has_states => "outside any call that is traced".into(),
        (activity, None) => activity_words(activity, survey),
    }
}

impl OneTrace<'_> {
    /// A queue on which each GPU ran each kind of work.
    fn queues_of_work(&self, window: Window) -> FxHashMap<(DeviceId, LabelId), TrackId> {
        let mut queues = FxHashMap::default();
        read_segments(
            self.trace,
            &Selection::of(window),
            |track| track.kind == Kind::GPU,
            |segment, events| {
                queues.extend(
                    events
                        .iter()
                        .map(|work| ((self.catalog[segment.track].device, work.label), segment.track)),
                );
            },
        );
        queues
    }

    fn strips_of_threads(&self, threads: &FxHashSet<ThreadId>) -> FxHashMap<ThreadId, StripId> {
        let rows = self.layout.all_rows().iter();
        let wanted = rows.filter_map(|row| match row.kind {
            RowKind::Thread(id) if threads.contains(&id) => Some((id, self.first_strip(row))),
            _ => None,
        });
        wanted.collect()
    }

    /// It starts from the thread that has this track, or else from the one that matters. Null if there is no thread.
    pub fn critical_path(&self, window: Window, from_track: Option<TrackId>) -> Result<Value, String> {
        let chosen =
            from_track.map(|track| self.catalog[track].thread).filter(|&thread| thread != ThreadId::NONE);
        let tids = chosen.map(|thread| self.catalog[thread].tid).into_iter().collect();
        let selection = Selection { tids, ..Selection::of(window) };
        let survey = Survey::take(self.input, &selection);
        let Some(CriticalPath { thread, life, .. }) = CriticalPath::of(&survey) else {
            return Ok(Value::Null);
        };
        let (done, pending, samples) = Default::default();
        let mut pieces = Pieces {
            small_ns: life.to.since(life.from) / MAX_PIECES,
            done,
            start: life.from.0,
            pending,
            samples,
        };
        survey.sweep_all(life, thread).split(thread, life, |slice| pieces.add(thread, slice));
        pieces.close();
        let (queues, has_states) = (self.queues_of_work(window), has_track(self.catalog, Kind::SWITCH));
        let threads =
            self.strips_of_threads(&pieces.done.iter().map(|piece| piece.doer.0).chain([thread]).collect());
        let describe = |piece: &Piece| {
            let strip = match piece.doer {
                (_, Activity::Gpu(device, label)) => {
                    queues.get(&(device, label)).and_then(|&queue| self.strip_of(queue))
                }
                (doer, _) => threads.get(&doer).copied(),
            };
            json!({
                "start": piece.start,
                "end": piece.end,
                "strip": strip.or(threads.get(&thread).copied()).map(StripId::number),
                "words": words_for(&survey, piece, has_states),
                "isWork": matches!(piece.doer.1, Activity::Running | Activity::Api(_) | Activity::Gpu(..)),
            })
        };
        let (inputs, page) = (std::slice::from_ref(self.input), Page::first(TABLE_ROWS));
        let table =
            reports(inputs, Some("critical_path"), selection.clone(), Steering::default(), page)?.pop();
        Ok(json!({"pieces": pieces.done.iter().map(describe).collect::<Value>(), "table": table}))
    }
}
