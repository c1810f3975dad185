//! What many threads were doing, in one pass. No wait is followed.

use super::index::ThreadIndex;
use super::slice::Activity;
use super::states::{Next, Reach, States};
use rustc_hash::FxHashMap;
use trace_format::{Nanos, ThreadId, Window};

/// Visits each thread's stretches in order, from its first event to its last.
pub fn each_stretch<'a>(
    index: &'a ThreadIndex<'a>,
    window: Window,
    threads: impl Fn(ThreadId) -> bool + 'a,
    mut visit: impl FnMut(ThreadId, Activity, Window),
) {
    let reach = Reach { window, threads: Box::new(threads), ranges: Box::new(|_| false), gpu_work: false };
    let (mut states, mut reached) = (States::new(index, reach), FxHashMap::default());
    let mut catch_up = |states: &States, thread: ThreadId, mut from: Nanos, until: Nanos| {
        let state = states.of(thread);
        while from < until && state.next_end(from) < Nanos::MAX {
            let to = state.next_end(from).min(until);
            visit(
                thread,
                state.activity(from),
                Window { from: from.max(window.from), to: to.min(window.to) },
            );
            from = to;
        }
    };
    while let Some(Next { thread, event, .. }) = states.next {
        if let Some(from) = reached.insert(thread, event.start) {
            catch_up(&states, thread, from, event.start);
        }
        states.advance();
    }
    for (thread, from) in reached.into_iter().filter(|&(thread, _)| states.of(thread).id == thread) {
        catch_up(&states, thread, from, Nanos::MAX);
    }
}
