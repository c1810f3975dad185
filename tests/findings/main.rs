//! `trace analyze` and `trace diff` on real programs. Their verdicts follow from what the CPUs were doing, so these
//! tests have a binary of their own, and take turns.

mod diff;
mod partial;
mod planted;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use std::sync::{Mutex, MutexGuard, PoisonError};
use support::{Scratch, TRACE, succeed};

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn findings(scratch: &Scratch, files: &[&str]) -> Vec<Value> {
    let found: Vec<Value> =
        serde_json::from_str(&succeed(scratch.command(TRACE).args(["analyze", "-f", "json"]).args(files)))
            .unwrap();
    assert!(found.is_sorted_by_key(|finding| std::cmp::Reverse(finding["cost_ns"].as_u64().unwrap())));
    assert!(
        found
            .iter()
            .all(|finding| finding["start_ns"].as_u64().unwrap() < finding["end_ns"].as_u64().unwrap())
    );
    found
}
