//! `trace analyze` and `trace diff` on real programs. Their verdicts follow from what the CPUs were doing, so these
//! tests have a binary of their own, and take turns.

mod answers;
mod corpus;
mod diff;
mod figures;
mod jobs;
mod partial;
mod planted;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};
use support::{Scratch, TRACE, succeed};

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Other processes that keep every CPU busy, for as long as this lives.
struct BusyMachine(Vec<Child>);

impl BusyMachine {
    fn start() -> Self {
        let spin = |_| Command::new("sh").args(["-c", "while :; do :; done"]).spawn().unwrap();
        Self((0..std::thread::available_parallelism().unwrap().get()).map(spin).collect())
    }
}

impl Drop for BusyMachine {
    fn drop(&mut self) {
        for spinner in &mut self.0 {
            spinner.kill().unwrap();
            spinner.wait().unwrap();
        }
    }
}

fn analyze(scratch: &Scratch, files: &[&str]) -> String {
    succeed(scratch.command(TRACE).arg("analyze").args(files))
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
    figures::check(scratch, files, &found);
    found
}
