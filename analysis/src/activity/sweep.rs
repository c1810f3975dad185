//! Divides stretches of a thread's time by what it was doing, and follows each wait to its cause.

use super::index::ThreadIndex;
use super::slice::{Activity, ActivitySlice, Sample, Whose};
use super::states::{Change, Next, Reach, States};
use super::wakers::GuessedWakers;
use trace_format::{Class, Nanos, ThreadId, Window};

const MAX_CHAIN: usize = 32;

pub struct ActivitySweep<'a> {
    states: States<'a>,
    guessed: &'a GuessedWakers,
    /// By their last ids: the thread that was asked about, the one that it waits for, and so on.
    chain: Vec<ThreadId>,
    /// Whether the chain's last thread waits for a GPU or the GIL, so that other threads' events can change its cause.
    waits_for_gpu: bool,
    waits_for_gil: bool,
    /// Samples that were taken at the very moment at which a slice begins.
    early: Vec<Next>,
}

impl<'a> ActivitySweep<'a> {
    pub fn new(index: &'a ThreadIndex<'a>, guessed: &'a GuessedWakers, reach: Reach<'a>) -> Self {
        let (chain, early, waits_for_gpu, waits_for_gil) = Default::default();
        Self { states: States::new(index, reach), guessed, chain, waits_for_gpu, waits_for_gil, early }
    }

    fn waker_of(&self, thread: ThreadId, now: Nanos) -> ThreadId {
        let state = self.states.of(thread);
        match state.state.2 {
            _ if state.class_at(now) != Class::BLOCKED => ThreadId::NONE,
            ThreadId::NONE => self.guessed.of(self.states.index.last_id(thread), state.state_start),
            waker => waker,
        }
    }

    /// Adds a thread to the chain. One that has not begun yet leads on to the main thread that will start it.
    fn join_chain(&mut self, mut thread: ThreadId) -> Option<ThreadId> {
        let index = self.states.index;
        loop {
            thread = index.last_id(thread);
            if thread == ThreadId::NONE || self.chain.len() == MAX_CHAIN || self.chain.contains(&thread) {
                return None;
            }
            self.chain.push(thread);
            if self.states.of(thread).id != ThreadId::NONE {
                return Some(thread);
            }
            thread = if index.is_main(thread) {
                index.parent_of(thread)?
            } else {
                index.main_thread(index.catalog[thread].process)?
            };
        }
    }

    /// What a thread is doing at `now`, as a slice that lasts until that may change, or `limit`.
    fn at(&mut self, thread: ThreadId, now: Nanos, limit: Nanos) -> ActivitySlice {
        let (range_end, range) = self.states.of_mut(thread).range(now);
        let activity = match self.states.of(thread).activity(now) {
            Activity::Running if self.states.is_past_its_record(thread, now) => Activity::Unwritten,
            activity => activity,
        };
        let call_end = Some(self.states.of(thread).blocking.0).filter(|&end| end > now);
        let mut slice = ActivitySlice {
            range,
            call_end,
            waker: self.waker_of(thread, now),
            ..ActivitySlice::of(activity, 0)
        };
        let (mut until, mut last, mut doing) = (limit.min(range_end), thread, activity);
        self.chain.clear();
        self.chain.push(self.states.index.last_id(thread));
        (self.waits_for_gpu, self.waits_for_gil) = (false, false);
        loop {
            let state = self.states.of(last);
            until = until.min(state.next_end(now));
            self.waits_for_gpu |= state.waits_for_gpu(now);
            if let Some((end, work)) =
                state.waits_for_gpu(now).then(|| self.states.gpu_work(state.id, now)).flatten()
            {
                // A thread that is preempted while its GPU works loses nothing by that.
                if last == thread {
                    slice.activity = Activity::Api(state.call());
                }
                (until, slice.cause) = (until.min(end), Some((ThreadId::NONE, work)));
                break;
            }
            self.waits_for_gil |= doing == Activity::WaitingForGil;
            let holder =
                (doing == Activity::WaitingForGil).then(|| self.states.gil_holder(state.id, now)).flatten();
            let holder = holder.or_else(|| self.states.last_worker(state.id, now));
            let (end, next) = holder.unwrap_or_else(|| (Nanos::MAX, self.waker_of(last, now)));
            until = until.min(end);
            let Some(next) = self.join_chain(next) else { break };
            (last, doing) = (next, self.states.of(next).activity(now));
            slice.cause = Some((self.states.of(next).id, doing));
        }
        ActivitySlice { time: until.since(now), ..slice }
    }

    /// `None` if it is no sample, or of a thread that has nothing to do with the slice.
    fn sample_in(&self, slice: &ActivitySlice, thread: ThreadId, next: &Next) -> Option<ActivitySlice> {
        let (Change::Sample(stack, weight_ns), index) = (next.change, self.states.index) else { return None };
        let process = |thread: ThreadId| index.catalog[thread].process;
        let whose =
            if index.last_id(next.thread) == index.last_id(slice.cause.map_or(thread, |cause| cause.0)) {
                Whose::Doer
            } else if next.thread != thread
                && (process(next.thread) == process(thread)
                    || index.parent_of(next.thread) == index.main_thread(process(thread)))
            {
                Whose::Bystander
            } else {
                return None;
            };
        Some(ActivitySlice { time: 0, sample: Some(Sample { stack, weight_ns, whose }), ..*slice })
    }

    fn is_in_chain(&self, thread: ThreadId) -> bool {
        self.chain.contains(&self.states.index.last_id(thread))
    }

    /// Applies the events that come before `until`, as long as they leave the slice as it is. Returns how far that is.
    fn extend(
        &mut self,
        slice: &ActivitySlice,
        thread: ThreadId,
        until: Nanos,
        visit: &mut impl FnMut(ActivitySlice),
    ) -> Nanos {
        while let Some(next) = self.states.next.filter(|next| next.event.start < until) {
            match next.change {
                Change::Sample(..) => {
                    let waited = self.states.of(next.thread).rank_wait.stack(next.event.start);
                    self.states.advance();
                    if self.states.of(next.thread).rank_wait.stack(next.event.start) != waited
                        && self.is_in_chain(next.thread)
                    {
                        self.early.push(next);
                        return next.event.start;
                    }
                    self.sample_in(slice, thread, &next).into_iter().for_each(&mut *visit);
                }
                Change::Work(..) if self.waits_for_gpu => return next.event.start,
                Change::Gil(_) if self.waits_for_gil => return next.event.start,
                _ if self.is_in_chain(next.thread) => return next.event.start,
                _ => self.states.advance(),
            }
        }
        until
    }

    /// Gives slices that add up to `stretch`, in order, with its samples among them. It must not begin before the last one ended.
    pub fn split(&mut self, thread: ThreadId, stretch: Window, mut visit: impl FnMut(ActivitySlice)) {
        let mut now = stretch.from;
        while now < stretch.to {
            while let Some(next) = self.states.next.filter(|next| next.event.start <= now) {
                if next.event.start == now && matches!(next.change, Change::Sample(..)) {
                    self.early.push(next);
                }
                self.states.advance();
            }
            let slice = self.at(thread, now, stretch.to);
            while let Some(next) = self.early.pop() {
                self.sample_in(&slice, thread, &next).into_iter().for_each(&mut visit);
            }
            let until = self.extend(&slice, thread, Nanos(now.0 + slice.time), &mut visit);
            visit(ActivitySlice { time: until.since(now), ..slice });
            now = until;
        }
    }
}
