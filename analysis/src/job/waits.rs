//! Who waited for whom. One pass finds when each collective's last rank came, and the next divides up every rank's time.

use super::alignment::Alignment;
use super::exchanges::{Exchange, read_exchanges};
use super::matches::{Instance, Matches};
use super::overlap::Overlap;
use super::part::{Communicator, Part, rank_of};
use super::runs::Runs;
use super::totals::{CollectiveTotals, Delay, Hang, Lateness, RankTotals};
use crate::input::Input;
use crate::parallel;
use crate::selection::Selection;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use trace_format::{Nanos, ThreadId, Window};

#[derive(Default)]
pub struct Waits<'a> {
    /// By source, operation and communicator.
    pub collectives: BTreeMap<(&'a str, &'a str, Communicator<'a>), CollectiveTotals>,
    /// The rest are by rank.
    pub ranks: BTreeMap<u64, RankTotals>,
    pub last_ranks: BTreeMap<u64, Lateness<'a>>,
    pub late_senders: BTreeMap<u64, Lateness<'a>>,
    /// By the collective's id.
    pub hangs: BTreeMap<u64, Hang<'a>>,
    /// The communicators of those, with the ranks that are known to be in them.
    pub members: BTreeMap<Communicator<'a>, BTreeSet<u64>>,
    /// The longest that any rank was in a collective that ended.
    pub longest: u64,
    /// There were more collectives or receives than can be matched.
    pub is_partial: bool,
}

/// What the threads of the second pass share.
struct Pass<'a, 's> {
    inputs: &'a [Input],
    selection: &'s Selection,
    clock: Alignment,
    runs: Runs,
    matches: Matches<'a>,
}

impl<'a> Pass<'a, '_> {
    /// The rank that a part had to wait for, and when that came.
    fn awaited(instance: &Instance, part: &Part, exit: i64) -> Option<(u64, i64)> {
        match (instance.last <= exit || part.open, part.root.zip(instance.root_entered)) {
            (true, _) => Some((instance.last_rank, instance.last)),
            // It left before the last had come, so only the root can have held it.
            (false, root) => root.filter(|&(_, entered)| entered <= exit),
        }
    }

    fn add_part(
        &self,
        waits: &mut Waits<'a>,
        totals: &mut CollectiveTotals,
        input: usize,
        part: Part<'a>,
        rank: Option<u64>,
    ) {
        let (id, time) = (self.matches.id_of(&self.runs, input, &part), part.wait.to.since(part.wait.from));
        let [entered, from, exit] =
            [part.entered, part.wait.from, part.wait.to].map(|at| self.clock.place(input, at));
        let instance = self.matches.instances.get(&id);
        let is_last = instance
            .is_none_or(|instance| instance.last == entered && Some(instance.last_rank) == rank.or(Some(0)));
        (totals.calls, totals.instances) =
            (totals.calls + 1, totals.instances + u64::from(is_last || self.selection.rank.is_some()));
        totals.time = totals.time.saturating_add(time);
        totals.bytes = totals.bytes.into_iter().chain(part.bytes).reduce(u64::saturating_add);
        (totals.ranks, totals.ranks_seen) =
            (totals.ranks.max(part.ranks), totals.ranks_seen.max(instance.map_or(1, |all| all.count.into())));
        let Some((instance, rank)) = instance.zip(rank) else { return };
        if instance.has_open {
            let hang = waits.hangs.entry(id).or_insert(Hang {
                first: (part, input),
                inside: BTreeMap::new(),
                entered: BTreeSet::new(),
            });
            hang.entered.insert(rank);
            if part.open {
                hang.inside.entry(part.operation).or_default().insert(rank);
            }
            hang.keep_longer((part, input));
        } else {
            waits.longest = waits.longest.max(time);
        }
        if part.open || (instance.count < 2 && part.ranks != Some(1)) {
            return;
        }
        let (late, came) = Self::awaited(instance, &part, exit).unwrap_or((rank, entered));
        let waiting = (came.saturating_sub(from).max(0) as u64).min(time);
        (totals.matched, totals.waiting, totals.moving) = (
            totals.matched + 1,
            totals.waiting.saturating_add(waiting),
            totals.moving.saturating_add(time - waiting),
        );
        if let Some(bytes) = part.bytes {
            let flowing = exit.saturating_sub(came.max(entered)).max(0) as u64;
            totals.flow = (totals.flow.0.saturating_add(bytes), totals.flow.1.saturating_add(flowing));
        }
        if waiting > 0 {
            let (own, lateness) =
                (waits.ranks.entry(rank).or_default(), waits.last_ranks.entry(late).or_default());
            own.for_last = own.for_last.saturating_add(waiting);
            lateness.cost = lateness.cost.saturating_add(waiting / u64::from(instance.count - 1).max(1));
            let in_call = lateness.calls.entry(part.operation).or_default();
            *in_call = in_call.saturating_add(waiting);
        }
        let is_awaited = is_last || (part.root == Some(rank) && instance.first_exit < instance.last);
        *totals.last.entry(rank).or_default() += u64::from(is_last && instance.count > 1);
        if is_awaited && entered > instance.first {
            let from = Nanos(part.entered.0.saturating_sub(entered.abs_diff(instance.first)));
            let lateness = waits.last_ranks.entry(rank).or_default();
            lateness.count += 1;
            lateness.add_delay(Delay {
                input,
                thread: part.thread,
                at: Window { from, to: part.entered },
                asked: part.asked,
            });
        }
    }

    fn read(&self, waits: &mut Waits<'a>, input: usize) {
        let (trace, selection) = (&self.inputs[input].trace, self.selection);
        let (catalog, mut overlaps) = (trace.catalog(), FxHashMap::<_, Overlap>::default());
        let ranks: FxHashMap<_, _> = catalog.processes().map(|(id, _)| (id, rank_of(catalog, id))).collect();
        let is_selected = |thread: ThreadId, process, at: Window| {
            selection.window.touches(at.from, at.to)
                && selection.has_process(catalog, process)
                && selection.has_thread(catalog, thread)
        };
        let mut collectives = FxHashMap::<_, CollectiveTotals>::default();
        read_exchanges(trace, |exchange| match exchange {
            Exchange::Collective(part) => {
                let rank = ranks.get(&part.process).copied().flatten();
                if self.matches.open_communicators.contains(&part.communicator) {
                    waits.members.entry(part.communicator).or_default().extend(rank);
                }
                if is_selected(part.thread, part.process, part.wait) {
                    let totals =
                        collectives.entry((part.source, part.operation, part.communicator)).or_default();
                    self.add_part(waits, totals, input, part, rank);
                }
            }
            Exchange::Joined(thread, communicator)
                if self.matches.open_communicators.contains(&communicator) =>
            {
                waits
                    .members
                    .entry(communicator)
                    .or_default()
                    .extend(rank_of(catalog, catalog[thread].process))
            }
            Exchange::Sent(id, thread, at) => {
                let process = catalog[thread].process;
                let rank = ranks.get(&process).copied().flatten();
                self.matches.note_send(
                    self.runs.id(input, process, id),
                    self.clock.place(input, at.from),
                    (rank, input, thread, at.from),
                );
            }
            Exchange::Call(thread, at, posted) if is_selected(thread, catalog[thread].process, at) => {
                overlaps.entry(thread).or_default().add(at, posted)
            }
            _ => {}
        });
        collectives
            .into_iter()
            .for_each(|(key, totals)| waits.collectives.entry(key).or_default().join(totals));
        for (thread, overlap) in overlaps {
            let Some(own) =
                rank_of(catalog, catalog[thread].process).map(|rank| waits.ranks.entry(rank).or_default())
            else {
                continue;
            };
            own.in_flight = own.in_flight.saturating_add(overlap.inside).saturating_add(overlap.outside);
            own.overlapped = own.overlapped.saturating_add(overlap.outside);
        }
        trace.release_pages();
    }
}

impl<'a> Waits<'a> {
    /// Ranks that are not selected are still matched, and only left out of the totals.
    pub fn of(inputs: &'a [Input], selection: &Selection) -> Self {
        let (runs, clock) =
            (Runs::of(inputs), Alignment::of(inputs).unwrap_or_else(|_| Alignment::none(inputs)));
        let Some(matches) = Matches::of(inputs, selection, &clock, &runs) else { return Self::default() };
        let (pass, indexes): (_, Vec<_>) =
            (Pass { inputs, selection, clock, runs, matches }, (0..inputs.len()).collect());
        let mut all = Self { is_partial: pass.matches.is_partial, ..Self::default() };
        parallel::fold(&indexes, Self::default, |waits, &input| pass.read(waits, input))
            .into_iter()
            .for_each(|some| all.join(some));
        for receive in pass.matches.into_receives() {
            let (Some(waiter), Some((sent, (Some(sender), input, thread, at)))) =
                (receive.rank, receive.last_send)
            else {
                continue;
            };
            let waiting = sent.min(receive.end).saturating_sub(receive.start).max(0) as u64;
            if waiting > 0 && waiter != sender {
                let (own, lateness) =
                    (all.ranks.entry(waiter).or_default(), all.late_senders.entry(sender).or_default());
                for sum in [
                    &mut own.for_senders,
                    lateness.calls.entry(receive.call).or_default(),
                    lateness.waiters.entry(waiter).or_default(),
                ] {
                    *sum = sum.saturating_add(waiting);
                }
                (lateness.count, lateness.cost) =
                    (lateness.count + 1, lateness.cost.max(lateness.waiters[&waiter]));
                lateness.add_delay(Delay {
                    input,
                    thread,
                    at: Window { from: Nanos(at.0.saturating_sub(waiting)), to: at },
                    asked: at,
                });
            }
        }
        all
    }

    /// A note, if some of a communicator's ranks have no trace.
    pub fn missing_ranks(&self) -> Option<String> {
        let totals = self
            .collectives
            .values()
            .filter(|totals| totals.ranks > Some(totals.ranks_seen))
            .max_by_key(|totals| totals.time)?;
        let (seen, ranks) = (totals.ranks_seen, totals.ranks?);
        Some(format!(
            "only {seen} of {ranks} ranks were seen in a collective, so a wait for any other is not known as one; give every rank's trace"
        ))
    }

    fn join(&mut self, other: Self) {
        other
            .collectives
            .into_iter()
            .for_each(|(key, totals)| self.collectives.entry(key).or_default().join(totals));
        for (rank, more) in other.ranks {
            let own = self.ranks.entry(rank).or_default();
            own.for_last = own.for_last.saturating_add(more.for_last);
            own.in_flight = own.in_flight.saturating_add(more.in_flight);
            own.overlapped = own.overlapped.saturating_add(more.overlapped);
        }
        for (rank, more) in other.last_ranks {
            let own = self.last_ranks.entry(rank).or_default();
            (own.cost, own.count) = (own.cost.saturating_add(more.cost), own.count + more.count);
            more.delays.into_iter().for_each(|delay| own.add_delay(delay));
            for (call, time) in more.calls {
                let sum = own.calls.entry(call).or_default();
                *sum = sum.saturating_add(time);
            }
        }
        for (id, more) in other.hangs {
            let own = self.hangs.entry(id).or_insert(Hang {
                first: more.first,
                inside: BTreeMap::new(),
                entered: BTreeSet::new(),
            });
            own.keep_longer(more.first);
            own.entered.extend(more.entered);
            more.inside
                .into_iter()
                .for_each(|(call, ranks)| own.inside.entry(call).or_default().extend(ranks));
        }
        other
            .members
            .into_iter()
            .for_each(|(communicator, ranks)| self.members.entry(communicator).or_default().extend(ranks));
        self.longest = self.longest.max(other.longest);
    }
}
