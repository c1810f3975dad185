//! Compares two runs item by item, and decides which changes are regressions.

use super::change::{Change, Verdict};
use super::items::{ItemKind, Key, Run, SAMPLES};
use crate::input::Input;
use crate::recorded;
use crate::selection::Selection;
use std::collections::BTreeSet;

/// A regression adds more than this share of the old run.
const MIN_REGRESSION: f64 = 0.05;

pub struct Diff {
    /// The largest effect first.
    pub(super) changes: Vec<Change>,
    pub(super) lengths: [f64; 2],
    /// How much slower an item may get, as a share of its old time.
    bound: Option<f64>,
    pub(super) notes: Vec<String>,
}

/// Whether a run's figures for an item can be trusted. An item may be absent only because it was lost, or never ended.
fn is_known(run: &Run, key @ (kind, _, source): &Key) -> bool {
    match kind {
        ItemKind::Run => !run.input.is_truncated(),
        _ if run.is_empty() || !run.could_have(source) => false,
        ItemKind::Function => !run.is_partial,
        _ => run.items.contains_key(key) || !(run.may_lack(key) || run.unfinished.contains(key)),
    }
}

/// What could not be compared because of how `run` was recorded.
fn notes_on(run: &Run, other: &Run) -> impl Iterator<Item = String> + use<> {
    let list = |names: BTreeSet<&str>| names.into_iter().take(6).collect::<Vec<_>>().join(", ");
    let missing =
        list(other.items.keys().map(|key| key.2).filter(|source| !run.could_have(source)).collect());
    let keys = run.items.keys().chain(other.items.keys());
    let shed = list(keys.filter(|key| run.has_shed(key)).map(|key| key.2).collect());
    let unfinished =
        run.unfinished.iter().filter(|(kind, ..)| matches!(kind, ItemKind::Range | ItemKind::Kernel));
    let unfinished = list(unfinished.map(|(_, name, _)| &**name).collect());
    let is_guessed =
        !recorded::sample_weights(run.input.trace.catalog()) && run.items.keys().any(|key| key.2 == SAMPLES);
    let notes = [
        (!missing.is_empty(), format!("was recorded without these, so they are not compared: {missing}")),
        (
            !unfinished.is_empty(),
            format!("ends in the middle of these, so their unfinished instances are left out: {unfinished}"),
        ),
        (
            !shed.is_empty(),
            format!(
                "shed some of these for --max-overhead, so only their mean durations are compared: {shed}"
            ),
        ),
        (run.is_empty(), "has no events, so only its length is compared".into()),
        (
            run.is_partial,
            "lacks some of its events, so only mean durations are compared, and a regression may be missed"
                .into(),
        ),
        (is_guessed, "does not say how often it was sampled, so 1 kHz is assumed".into()),
    ];
    notes.map(|(holds, note)| holds.then(|| format!("{} {note}", run.input.name))).into_iter().flatten()
}

/// The share of a run's time in its own ranges, kernels and functions that the other has too.
fn common_share(run: &Run, other: &Run) -> Option<f64> {
    let own = run.items.iter().filter(|((kind, _, source), _)| {
        matches!(kind, ItemKind::Range | ItemKind::Kernel | ItemKind::Function) && other.could_have(source)
    });
    let all: f64 = own.clone().map(|(_, item)| item.total).sum();
    let shared: f64 = own.filter(|(key, _)| other.items.contains_key(key)).map(|(_, item)| item.total).sum();
    (all > 0.0).then(|| shared / all)
}

fn have_little_in_common([old, new]: [&Run; 2]) -> bool {
    let [before, after] = [old, new].map(|run| {
        let catalog = run.input.trace.catalog();
        catalog.processes().map(|(_, process)| &catalog[process.name]).collect::<BTreeSet<_>>()
    });
    let most = common_share(old, new).into_iter().chain(common_share(new, old)).reduce(f64::max);
    most.map_or(before.is_disjoint(&after), |share| share < 0.25)
}

impl Diff {
    /// `bound` is how much slower an item may get, as a share of its old time, before that is a regression.
    pub fn of(inputs: [&Input; 2], selection: &Selection, bound: Option<f64>) -> Self {
        let [old, new] = &inputs.map(|input| Run::of(input, selection));
        let mut notes: Vec<_> = notes_on(old, new).chain(notes_on(new, old)).collect();
        if have_little_in_common([old, new]) {
            notes.push("these runs have little in common; check that they are of the same program".into());
        }
        let keys: BTreeSet<_> = old.items.keys().chain(new.items.keys()).collect();
        let known = keys.into_iter().filter(|key| is_known(old, key) && is_known(new, key));
        let mut changes: Vec<_> = known.map(|key| Change::new(key.clone(), [old, new])).collect();
        changes.sort_by(|a, b| b.effect.abs().total_cmp(&a.effect.abs()));
        Self { changes, lengths: [old.length, new.length], bound, notes }
    }

    pub(super) fn is_regression(&self, change: &Change) -> bool {
        let is_over = |bound| {
            change.verdict() == Verdict::New || (change.is_real() && change.effect > bound * change.old.total)
        };
        self.bound.is_some_and(is_over)
            && change.effect > MIN_REGRESSION * self.lengths[0]
            && !(change.kind == ItemKind::Run && self.is_unexplained(change.effect))
    }

    /// Whether sampled runs differ in length by time that their items do not show, as when the machine stalled.
    fn is_unexplained(&self, effect: f64) -> bool {
        let items = self.changes.iter().filter(|change| change.kind != ItemKind::Run);
        items.clone().any(|change| change.kind == ItemKind::Function)
            && items.filter(|change| change.is_real()).map(|change| change.effect.max(0.0)).sum::<f64>()
                < effect / 4.0
    }

    pub fn regressions(&self) -> usize {
        self.changes.iter().filter(|change| self.is_regression(change)).count()
    }
}
