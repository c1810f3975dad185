//! Ends the program when its time is up, so that each of its processes gets the signal once.
//!
//! A launcher such as `uv run` passes the signal on to its child, and a shell does not. So only the recorder's own
//! children are signalled. Those that they leave behind become its children in turn.

use super::family::Family;
use super::signals::Signals;
use rustc_hash::FxHashSet;
use std::time::{Duration, Instant};

/// After this long, every process that remains is signalled. After as long again, they are left running.
const GRACE: Duration = Duration::from_secs(5);
/// A parent that handled the signal may have passed it on. So the children that it leaves get this long to exit.
const ORPHANS_GRACE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(5);

/// Returns whether every process has exited. Ctrl-C or SIGTERM ends the wait early.
pub fn end_program(family: &mut Family, signal: i32, signals: &mut Signals) -> bool {
    let start = Instant::now();
    let (mut signalled, mut next_look) = (FxHashSet::default(), start);
    while !family.is_over && start.elapsed() < 2 * GRACE {
        if Instant::now() >= next_look {
            let is_late = start.elapsed() >= GRACE;
            for member in family.members(signals) {
                if (is_late || member.parent == std::process::id()) && signalled.insert(member.pid) {
                    member.signal(signal);
                }
            }
            next_look = Instant::now() + ORPHANS_GRACE / 4;
        }
        std::thread::sleep(POLL);
        if signals.next().is_some_and(|received| matches!(received.number, libc::SIGINT | libc::SIGTERM)) {
            break;
        }
        let ended = family.reap(signals);
        if !ended.is_empty() {
            let handled_it = ended.iter().any(|child| child.signal != Some(signal));
            let grace = if handled_it { ORPHANS_GRACE } else { Duration::ZERO };
            next_look = (Instant::now() + grace).min(start + GRACE);
        }
    }
    family.is_over
}
