//! Puts work off while the program has every core.
//!
//! A low priority would do that better. But a starved thread can hold a lock that the draining thread needs, if only the
//! allocator's, and then events are lost.

use crossbeam::channel::Receiver;
use std::time::{Duration, Instant};

/// Names must reach the file, in case the recorder is killed.
const LONGEST: Duration = Duration::from_secs(5);
const LOOK: Duration = Duration::from_millis(100);
/// Of one core's time.
const IDLE_SHARE: f64 = 0.85;

/// Of all CPUs, since the machine started.
fn idle_seconds() -> Option<f64> {
    crate::procfs::text("/proc/uptime")?.split_whitespace().nth(1)?.parse().ok()
}

/// Returns when a core is free, or the sender of `patience` has been dropped.
pub fn wait(patience: &Receiver<()>) {
    let start = Instant::now();
    while start.elapsed() < LONGEST {
        let (idle, at) = (idle_seconds(), Instant::now());
        if patience.recv_timeout(LOOK).is_err_and(|error| error.is_disconnected())
            || idle
                .zip(idle_seconds())
                .is_none_or(|(before, after)| after - before >= IDLE_SHARE * at.elapsed().as_secs_f64())
        {
            return;
        }
    }
}
