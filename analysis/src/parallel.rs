//! Runs work on several cores, with rayon.

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::OnceLock;

/// Each thread keeps buffers and totals of its own, so more threads would cost memory and gain little.
const MAX_THREADS: usize = 16;

/// `None` when there is nothing to share out, or no thread can be started. The work is then done on this thread.
fn pool_for(items: usize) -> Option<&'static ThreadPool> {
    static POOL: OnceLock<Option<ThreadPool>> = OnceLock::new();
    if items < 2 {
        return None;
    }
    let start = || {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        if threads > 1 { ThreadPoolBuilder::new().num_threads(threads).build().ok() } else { None }
    };
    POOL.get_or_init(start).as_ref()
}

/// Gives each thread a state from `start`, and calls `add` for each item on one of them. Returns the states.
///
/// Threads take the items in order, one at a time, so neighbouring items are read at about the same time.
pub fn fold<T: Sync, S: Send>(
    items: &[T],
    start: impl Fn() -> S + Sync + Send,
    add: impl Fn(&mut S, &T) + Sync + Send,
) -> Vec<S> {
    let step = |mut state, item| {
        add(&mut state, item);
        state
    };
    match pool_for(items.len()) {
        Some(pool) => pool.install(|| items.iter().par_bridge().fold(start, step).collect()),
        None => vec![items.iter().fold(start(), step)],
    }
}

/// The results are in the order of `items`.
pub fn map<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync + Send) -> Vec<R> {
    match pool_for(items.len()) {
        Some(pool) => pool.install(|| items.par_iter().with_max_len(1).map(work).collect()),
        None => items.iter().map(work).collect(),
    }
}
