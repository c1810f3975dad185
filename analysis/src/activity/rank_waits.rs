//! Tells when a thread is waiting for other ranks. Such libraries spin as they wait, so without their calls only stacks show that.

use super::slice::ApiLabel;
use crate::stacks::functions_of;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use trace_format::{Catalog, Class, Nanos, StackId};

/// A thread with one of these on its stack is waiting for other ranks.
const MODULES: [&str; 6] = ["libmpi", "libopen-pal", "libnccl", "librccl", "libucp", "libgloo"];
const FUNCTIONS: [&str; 4] = ["MPI_", "PMPI_", "c10d::", "gloo::"];
/// The scheduler gives a thread far longer than this. One that runs for less between two preemptions has yielded.
const MAX_YIELDING_RUN_NS: u64 = 100_000;

/// The outermost function of such a library in a stack, which is the one that the program called.
pub fn call_among_ranks(catalog: &Catalog, stack: StackId) -> Option<Cow<'_, str>> {
    let calls = functions_of(catalog, stack).filter(|(function, module)| {
        MODULES.iter().any(|name| module.starts_with(name))
            || FUNCTIONS.iter().any(|name| function.starts_with(name))
    });
    // A library has two names for each MPI function, and the program uses the shorter.
    calls.last().map(|(function, _)| {
        function.strip_prefix("PMPI_").map_or(function.clone(), |rest| format!("MPI_{rest}").into())
    })
}

/// The name of the call of an [`Activity::WaitingForRanks`](super::Activity::WaitingForRanks).
pub fn call_of_wait(catalog: &Catalog, call: ApiLabel, stack: StackId) -> Option<Cow<'_, str>> {
    if call == ApiLabel::NONE {
        call_among_ranks(catalog, stack)
    } else {
        Some(catalog[catalog[call.label].name].into())
    }
}

/// Remembers which stacks are waiting.
#[derive(Default)]
pub struct WaitingStacks(FxHashMap<StackId, bool>);

impl WaitingStacks {
    pub fn has(&mut self, catalog: &Catalog, stack: StackId) -> bool {
        *self.0.entry(stack).or_insert_with(|| call_among_ranks(catalog, stack).is_some())
    }
}

/// One thread's wait. After a sample that shows it, it lasts until one that does not, however long the thread is preempted.
#[derive(Default)]
pub struct RankWait {
    pub until: Nanos,
    /// That of its latest wait.
    stack: StackId,
    is_yielding: bool,
    was_preempted: bool,
}

impl RankWait {
    /// `until` is how long the stack holds at most, or `None` if it shows no wait.
    pub fn see_stack(&mut self, stack: StackId, until: Option<Nanos>) {
        self.until = until.unwrap_or_default();
        if until.is_some() {
            self.stack = stack;
        }
    }

    /// A thread that yields as it waits uses too little CPU time to be sampled.
    pub fn see_state(&mut self, state: Class, duration: u64) {
        match state {
            Class::RUNNING => self.is_yielding = self.was_preempted && duration < MAX_YIELDING_RUN_NS,
            // A sample says nothing about why the thread blocked after it.
            Class::BLOCKED if self.until == Nanos::MAX => (self.is_yielding, self.until) = (false, Nanos(0)),
            Class::BLOCKED => self.is_yielding = false,
            _ => {}
        }
        self.was_preempted = state == Class::PREEMPTED;
    }

    pub fn stack(&self, now: Nanos) -> Option<StackId> {
        Some(self.stack).filter(|&stack| stack != StackId::NONE && (self.until > now || self.is_yielding))
    }
}
