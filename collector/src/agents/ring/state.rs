//! What the collector knows of one ring between its records.

use super::details::Details;
use super::known_ranges::KnownRanges;
use super::python::PythonStack;
use crate::agents::agent::Agent;
use crate::agents::context::Context;
use crate::agents::names::Slots;
use crate::modules::AddressSpaceHistory;
use crate::output::{Owner, WatchId};
use crate::stacks::InterpreterFrame;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use trace_format::{Arg, CatalogWriter, Nanos, TrackId};
use trace_ringbuf::{CallStart, Consumer, LossReader, Site};
use trace_vocabulary::Api;

/// The thread that has the ring, and its tracks, each made on first use.
#[derive(Default)]
pub struct RingThread {
    pub(super) owner: Owner,
    pub(super) tid: u32,
    pub(super) slots: Slots,
    pub(super) ranges: KnownRanges,
    /// The lane, track and source of the last range that was begun.
    pub(super) last_lane: Option<(u16, TrackId, Api)>,
    /// The open ranges that are being watched, with their tracks and depths. They begin and end the slow way.
    pub(super) watched: Vec<(TrackId, usize, WatchId)>,
    /// By lane.
    pub(super) lanes: Vec<TrackId>,
    /// Some lane has no track, because the trace has too many. Its ranges are counted as lost.
    pub(super) lacks_tracks: bool,
    pub(super) calls: [TrackId; Api::COUNT],
    pub(super) marks: [TrackId; Api::COUNT],
    pub(super) async_ranges: [TrackId; Api::COUNT],
    /// Debug groups.
    pub(super) groups: [TrackId; Api::COUNT],
    pub(super) python: PythonStack,
    pub(super) details: Details,
    pub(super) polls: Option<PollLoop>,
    /// By tid: the tracks of the threads that have been in its parallel regions.
    pub(super) team_tracks: FxHashMap<u32, TrackId>,
}

/// A loop of polls that may go on.
#[derive(Clone, Copy)]
pub struct PollLoop {
    /// What the agent knows it by, and its first poll that has not been written.
    pub first: CallStart,
    pub from: CallStart,
    pub to: Nanos,
    pub count: u64,
}

/// The track in `place`, which `make` makes on first use.
#[inline]
pub fn track(place: &mut TrackId, make: impl FnOnce() -> TrackId) -> TrackId {
    if *place == TrackId::NONE {
        *place = make();
    }
    *place
}

/// The reading side of one ring. A worker owns it, and writes its tracks.
pub struct Ring {
    pub(super) agent: Arc<Agent>,
    pub(super) consumer: Consumer,
    /// The words that were waiting when we last looked, less those that have been read since.
    pub backlog: usize,
    pub(super) losses: LossReader,
    /// The start of a record whose end has not been copied out yet.
    pub(super) partial: Vec<u64>,
    pub(super) thread: RingThread,
    /// The arguments of the next record.
    pub(super) args: Vec<Arg>,
    /// The process's mappings, fetched for the first stack of each turn.
    pub(super) spaces: Option<Arc<AddressSpaceHistory>>,
    pub(super) rebuilt_stack: Vec<u64>,
    pub(super) blocked: Option<BlockedCall>,
    pub(super) last_call: Option<CallStart>,
    /// The time of the last record.
    pub latest: Nanos,
    pub(super) is_quarantined: bool,
}

/// A call that is in progress, and the stack that we read from its process.
pub struct BlockedCall {
    pub(super) call: CallStart,
    pub(super) site: Site,
    pub(super) words: Vec<u64>,
    pub(super) python: Vec<InterpreterFrame>,
}

impl Ring {
    pub fn new(agent: Arc<Agent>, index: usize) -> Self {
        Self {
            consumer: agent.memory.arena().consumer(index),
            agent,
            backlog: 0,
            losses: LossReader::default(),
            partial: Vec::new(),
            thread: RingThread::default(),
            args: Vec::new(),
            spaces: None,
            rebuilt_stack: Vec::new(),
            blocked: None,
            last_call: None,
            latest: Nanos(0),
            is_quarantined: false,
        }
    }

    /// The tracks on which it may have ranges open.
    pub fn nested_tracks(&self) -> impl Iterator<Item = TrackId> {
        self.thread.lanes.iter().copied().filter(|&lane| lane != TrackId::NONE)
    }

    pub fn keep_ids(&mut self, catalog: &mut CatalogWriter) {
        catalog.keep_thread(self.thread.owner.thread);
        catalog.keep_args(&self.args);
        self.thread.slots.keep_ids(catalog);
        self.thread.ranges = KnownRanges::default();
        self.thread.python.forget_ids();
        self.thread.team_tracks.clear();
    }

    /// Cuts the ranges that the thread has open, and forgets it.
    pub(super) fn end_thread(&mut self, at: Nanos, Context { sink, .. }: &mut Context) {
        for &(.., id) in &self.thread.watched {
            sink.notices.end(Some(id), at);
        }
        for track in self.nested_tracks() {
            sink.segments.cut(track, at);
        }
        sink.send_frames();
        self.thread = RingThread { owner: self.thread.owner, ..RingThread::default() };
    }
}
