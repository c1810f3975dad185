//! The first pass over a job: when each collective's ranks came, and which receives had to wait.

use super::alignment::Alignment;
use super::exchanges::{Exchange, read_exchanges};
use super::part::{Communicator, Part, rank_of};
use super::runs::Runs;
use crate::input::Input;
use crate::parallel;
use crate::selection::Selection;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{Mutex, PoisonError};
use trace_format::{Nanos, ProcessId, ThreadId};

/// The most collectives, and the most receives, that are matched.
const MAX_MATCHED: usize = 1 << 21;
/// A quicker receive did not wait for its sender.
const MIN_RECEIVE_NS: u64 = 20_000;
const BATCH: usize = 4096;

/// One collective, on all its ranks. Times are on the one clock.
#[derive(Clone, Copy)]
pub struct Instance {
    pub count: u32,
    /// The first entry, and the last.
    pub first: i64,
    pub last: i64,
    pub last_rank: u64,
    pub first_exit: i64,
    pub root_entered: Option<i64>,
    pub has_open: bool,
}

impl Instance {
    fn join(&mut self, other: Self) {
        (self.last, self.last_rank) = (self.last, self.last_rank).max((other.last, other.last_rank));
        (self.first, self.first_exit) = (self.first.min(other.first), self.first_exit.min(other.first_exit));
        (self.count, self.root_entered) =
            (self.count + other.count, self.root_entered.or(other.root_entered));
        self.has_open |= other.has_open;
    }
}

/// A part that is not numbered: its input, its process and its id.
type Unnumbered = (usize, ProcessId, u64);

/// A rank, its input, its thread, and the time there.
pub type Sender = (Option<u64>, usize, ThreadId, Nanos);

pub struct Receive<'a> {
    pub rank: Option<u64>,
    pub call: &'a str,
    pub start: i64,
    pub end: i64,
    /// The latest send of its messages.
    pub last_send: Option<(i64, Sender)>,
}

#[derive(Default)]
pub struct Matches<'a> {
    pub instances: FxHashMap<u64, Instance>,
    /// Those with a collective that some rank never left.
    pub open_communicators: FxHashSet<Communicator<'a>>,
    pub is_partial: bool,
    receives: Vec<Mutex<Receive<'a>>>,
    /// By a message's id: its place in `receives`.
    messages: FxHashMap<u64, u32>,
    has_exchanges: bool,
    /// Each with its series, until it has been given the id of its instance.
    unnumbered: Vec<(u64, Instance, Unnumbered)>,
    ids: FxHashMap<Unnumbered, u64>,
}

impl<'a> Matches<'a> {
    fn add_instances(&mut self, batch: &mut Vec<(u64, Instance)>) {
        for (id, one) in batch.drain(..) {
            let has_room = self.instances.len() < MAX_MATCHED || one.has_open;
            match self.instances.get_mut(&id) {
                Some(known) => known.join(one),
                None if has_room => _ = self.instances.insert(id, one),
                None => self.is_partial = true,
            }
        }
    }

    /// The parts of one collective end at about the same time, and there is a moment at which all are in it.
    fn match_by_time(&mut self) {
        let mut parts = std::mem::take(&mut self.unnumbered);
        parts.sort_unstable_by_key(|&(series, one, _)| (series, one.first_exit, one.first));
        let (mut id, mut last_series, mut members) = (1 << 63, None, FxHashSet::default());
        for (series, one, part @ (input, process, _)) in parts {
            let is_same = last_series.replace(series) == Some(series) && !members.contains(&(input, process));
            match self.instances.get_mut(&id).filter(|known| is_same && one.last <= known.first_exit) {
                Some(known) => known.join(one),
                None => {
                    id += 1;
                    members.clear();
                    self.instances.insert(id, one);
                }
            }
            members.insert((input, process));
            self.ids.insert(part, id);
        }
    }

    /// The id of a part's instance.
    #[inline]
    pub fn id_of(&self, runs: &Runs, input: usize, part: &Part) -> u64 {
        match part.is_numbered {
            true => runs.id(input, part.process, part.id),
            false => self.ids.get(&(input, part.process, part.id)).copied().unwrap_or(0),
        }
    }

    /// `None` if no rank did anything with another.
    pub fn of(inputs: &'a [Input], selection: &Selection, clock: &Alignment, runs: &Runs) -> Option<Self> {
        let (all, indexes): (_, Vec<_>) = (Mutex::new(Self::default()), (0..inputs.len()).collect());
        let lock = || all.lock().unwrap_or_else(PoisonError::into_inner);
        parallel::map(&indexes, |&input| {
            let (trace, mut batch, mut has_exchanges) = (&inputs[input].trace, Vec::new(), false);
            let (catalog, place) = (trace.catalog(), |at| clock.place(input, at));
            let ranks: FxHashMap<_, _> =
                catalog.processes().map(|(id, _)| (id, rank_of(catalog, id))).collect();
            read_exchanges(trace, |exchange| {
                has_exchanges = true;
                match exchange {
                    Exchange::Collective(part) => {
                        let (rank, entered) =
                            (ranks.get(&part.process).copied().flatten(), place(part.entered));
                        let one = Instance {
                            count: 1,
                            first: entered,
                            last: entered,
                            last_rank: rank.unwrap_or(0),
                            first_exit: if part.open { i64::MAX } else { place(part.wait.to) },
                            root_entered: Some(entered).filter(|_| rank.is_some() && part.root == rank),
                            has_open: part.open,
                        };
                        if part.is_numbered {
                            batch.push((runs.id(input, part.process, part.id), one));
                        } else {
                            let mut all = lock();
                            let has_room = all.unnumbered.len() < MAX_MATCHED;
                            all.unnumbered.extend(has_room.then_some((
                                part.series(),
                                one,
                                (input, part.process, part.id),
                            )));
                            all.is_partial |= !has_room;
                        }
                        if part.open {
                            lock().open_communicators.insert(part.communicator);
                        }
                        if batch.len() == BATCH {
                            lock().add_instances(&mut batch);
                        }
                    }
                    Exchange::Received(ids, thread, at, call)
                        if at.to.since(at.from) >= MIN_RECEIVE_NS
                            && selection.window.touches(at.from, at.to) =>
                    {
                        let (process, mut all) = (catalog[thread].process, lock());
                        if all.messages.len() >= MAX_MATCHED {
                            return all.is_partial = true;
                        }
                        let (rank, index) =
                            (ranks.get(&process).copied().flatten(), all.receives.len() as u32);
                        all.receives.push(Mutex::new(Receive {
                            rank,
                            call,
                            start: place(at.from),
                            end: place(at.to),
                            last_send: None,
                        }));
                        // Where a probe came before the receive, it was the probe that waited.
                        ids.iter().for_each(|&id| {
                            _ = all.messages.entry(runs.id(input, process, id)).or_insert(index)
                        });
                    }
                    _ => {}
                }
            });
            trace.release_pages();
            let mut all = lock();
            all.add_instances(&mut batch);
            all.has_exchanges |= has_exchanges;
        });
        let mut all = all.into_inner().unwrap_or_else(PoisonError::into_inner);
        all.match_by_time();
        all.has_exchanges.then_some(all)
    }

    pub fn note_send(&self, id: u64, at: i64, sender: Sender) {
        if let Some(&index) = self.messages.get(&id) {
            let mut receive = self.receives[index as usize].lock().unwrap_or_else(PoisonError::into_inner);
            receive.last_send = receive.last_send.max(Some((at, sender)));
        }
    }

    pub fn into_receives(self) -> impl Iterator<Item = Receive<'a>> {
        self.receives.into_iter().map(|receive| receive.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
