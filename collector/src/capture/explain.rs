//! The wording of the warnings about triggers that never fired. Each is three lines: what happened, why, and the fix.

use crate::options::{RangeName, Trigger, apis_of_kind, join_words};
use std::collections::BTreeSet;
use trace_format::Nanos;
use trace_vocabulary::{Api, ApiKind};

const MAX_NAMES_SHOWN: usize = 20;

/// Lists the ranges that the program did have, so that the user can spot a misspelling.
fn ranges_seen(names: &BTreeSet<String>) -> String {
    let shown: Vec<_> =
        names.iter().take(MAX_NAMES_SHOWN).map(|name| &name[..name.floor_char_boundary(80)]).collect();
    match names.len() {
        0 => format!(
            "no {} range was seen",
            join_words(apis_of_kind(ApiKind::Annotations).iter().map(Api::title), "or")
        ),
        1..=MAX_NAMES_SHOWN => format!("the names that were seen are: {}", shown.join(", ")),
        _ => format!("some of the names that were seen are: {}", shown.join(", ")),
    }
}

pub fn unseen_snapshot_range(range: &RangeName, names: &BTreeSet<String>) -> [String; 3] {
    [format!("--snapshot-on never saw {range} begin"), ranges_seen(names), "check its spelling".into()]
}

/// For a recording that reached its `end` without opening a window. `armed_at` is when one could first have opened.
pub fn no_window(
    trigger: Option<&Trigger>,
    armed_at: Option<Nanos>,
    end: Nanos,
    names: &BTreeSet<String>,
) -> [String; 3] {
    let lines = |what: &str, why: &str, fix: &str| {
        [format!("there are no events, because {what}"), why.into(), fix.into()]
    };
    match (trigger, armed_at) {
        (_, None) => lines(
            "`trace start` was never run",
            "--start-later records nothing until then",
            "run `trace start` while the program is running",
        ),
        (_, Some(armed_at)) if armed_at > end => {
            lines("the program ended during --delay", "", "give a shorter delay")
        }
        (Some(Trigger::Range(range)), _) => lines(
            &format!("the range {range} never began"),
            &ranges_seen(names),
            "give -p the name of a range that the program has; NAME@* matches in any domain, and a record_function range \
             needs --pytorch",
        ),
        _ => lines(
            "cudaProfilerStart was never called",
            "if CUDA could not be traced, another warning says why",
            "call it before the work that matters, or leave out --capture-range",
        ),
    }
}
