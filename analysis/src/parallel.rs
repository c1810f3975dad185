//! Work on every core.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Each worker keeps buffers and totals of its own, so more would cost memory for little.
const MAX_WORKERS: usize = 16;

/// Runs `work` on several threads, each with an iterator that takes the next of `items`, and joins what they give.
pub(crate) fn share<'a, T: Sync, R: Send>(
    items: &'a [T],
    work: impl Fn(&mut dyn Iterator<Item = &'a T>) -> Vec<R> + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let work = || work(&mut std::iter::from_fn(|| items.get(next.fetch_add(1, Relaxed))));
    let workers =
        std::thread::available_parallelism().map_or(1, usize::from).min(items.len()).min(MAX_WORKERS);
    std::thread::scope(|scope| {
        let helpers: Vec<_> =
            (1..workers).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let own = work();
        let joined = helpers
            .into_iter()
            .flat_map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        own.into_iter().chain(joined).collect()
    })
}

/// The results are in the order of `items`.
pub(crate) fn map<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    let numbered: Vec<_> = items.iter().enumerate().collect();
    let mut results = share(&numbered, |mine| mine.map(|&(place, item)| (place, work(item))).collect());
    results.sort_unstable_by_key(|&(place, _)| place);
    results.into_iter().map(|(_, result)| result).collect()
}
