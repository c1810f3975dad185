//! One thing that cost a run its time.

use serde_json::{Value, json};
use trace_format::{DeviceId, ThreadId, Window};

/// One time that the thing happened.
#[derive(Clone, Copy, Default)]
pub struct Instance {
    pub cost_ns: u64,
    pub at: Window,
    pub thread: ThreadId,
}

#[derive(Default)]
pub struct Finding {
    /// A stable name.
    pub rule: &'static str,
    pub cost_ns: u64,
    /// Its worst instance.
    pub at: Window,
    pub thread: ThreadId,
    /// The next worst few, if the rule keeps them.
    pub runners_up: Vec<Instance>,
    /// The GPU that it is about, if any, and the index of the trace that it is in.
    pub device: DeviceId,
    pub input: usize,
    /// One sentence, with the function or call at fault.
    pub cause: String,
    pub evidence: Vec<String>,
    pub advice: String,
}

impl Finding {
    /// Its cause without the numbers of GPUs and threads.
    pub fn gist(&self) -> String {
        let without_numbers = |text: String, before: &str| {
            let parts = text
                .split(before)
                .map(|part| part.trim_start_matches(|letter: char| letter.is_ascii_digit()));
            parts.collect::<Vec<_>>().join(before)
        };
        ["GPU ", "tid ", "thread "].into_iter().fold(self.cause.clone(), without_numbers)
    }

    pub fn json(&self) -> Value {
        json!({
            "rule": self.rule, "cost_ns": self.cost_ns, "start_ns": self.at.from.0, "end_ns": self.at.to.0,
            "cause": self.cause, "advice": self.advice, "evidence": self.evidence,
        })
    }
}
