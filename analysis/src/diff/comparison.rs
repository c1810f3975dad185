//! Compares two runs item by item, and decides which changes are regressions.

use super::budget::{Budget, Outcome};
use super::change::{Change, Verdict};
use super::items::{ItemKind, Key, Metric, Run, SAMPLES};
use crate::findings::analysis::gpu_busy_shares;
use crate::input::Input;
use crate::selection::Selection;
use crate::{parallel, recorded};
use std::collections::BTreeSet;
use trace_format::Kind;

/// A regression adds more than this share of the old run.
const MIN_REGRESSION: f64 = 0.05;

/// Repeats of one run, and which of their processes count.
pub struct Side<'a> {
    pub inputs: &'a [Input],
    pub selection: Selection,
}

/// What makes a comparison fail.
pub struct Gate {
    /// How much slower an item may get, as a share of its old time.
    pub bound: Option<f64>,
    pub budgets: Vec<Budget>,
    pub by_cpu_time: bool,
}

pub struct Diff {
    /// The largest effect first.
    pub(super) changes: Vec<Change>,
    pub(super) metric: Metric,
    /// Of the middle old and new runs: by the metric, and in wall time.
    pub(super) lengths: [f64; 2],
    pub(super) wall_lengths: [f64; 2],
    pub(super) run_counts: [usize; 2],
    /// Each GPU's old number, and the shares of its steady state in which it was busy.
    pub(super) gpus: Vec<(u32, [f64; 2])>,
    pub(super) budgets: Vec<Outcome>,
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

fn choose_metric<'a>(
    mut runs: impl Iterator<Item = &'a Run<'a>> + Clone,
    by_cpu_time: bool,
) -> Result<Metric, String> {
    let without_switches =
        runs.clone().find(|run| !recorded::has_track(run.input.trace.catalog(), Kind::SWITCH));
    match without_switches {
        Some(run) if by_cpu_time => Err(format!(
            "{} has no context switches, which --metric cpu needs\nrecord it with `--cpuctxsw process-tree`; `trace doctor` says whether this machine allows that",
            run.input.name
        )),
        None if by_cpu_time => Ok(Metric::Cpu),
        None if runs.any(|run| run.is_shared) => Ok(Metric::WallWithoutWaits),
        _ => Ok(Metric::Wall),
    }
}

fn middle<'r, 'a>(runs: &'r [Run<'a>]) -> &'r Run<'a> {
    let mut runs: Vec<_> = runs.iter().collect();
    runs.sort_by(|a, b| a.whole().total_cmp(&b.whole()));
    runs[(runs.len() - 1) / 2]
}

impl Diff {
    /// `new` has at least one input. If `old` has none, only the budgets are checked. The error is for the user.
    pub fn of(old: &Side, new: &Side, Gate { bound, budgets, by_cpu_time }: Gate) -> Result<Self, String> {
        let sides = [old, new];
        let mut runs = sides.map(|side| parallel::map(side.inputs, |input| Run::of(input, &side.selection)));
        let metric = choose_metric(runs.iter().flatten(), by_cpu_time)?;
        for (runs, side) in runs.iter_mut().zip(sides).filter(|_| metric != Metric::Wall) {
            runs.iter_mut().for_each(|run| run.measure_by(metric, &side.selection));
        }
        let budgets = budgets.iter().map(|budget| budget.check(&runs[1])).collect::<Result<_, _>>()?;
        let (changes, gpus, mut notes, lengths, wall_lengths) = Default::default();
        if metric == Metric::WallWithoutWaits {
            notes = vec![
                "other processes kept the CPUs busy, so the time that threads waited for one is left out"
                    .into(),
            ];
        }
        let mut diff = Self {
            changes,
            metric,
            lengths,
            wall_lengths,
            run_counts: sides.map(|side| side.inputs.len()),
            gpus,
            budgets,
            bound,
            notes,
        };
        if !old.inputs.is_empty() {
            diff.compare([&runs[0], &runs[1]], sides);
        }
        Ok(diff)
    }

    fn compare(&mut self, runs: [&[Run]; 2], sides: [&Side; 2]) {
        let typical @ [old, new] = runs.map(middle);
        for (runs, other) in runs.into_iter().zip([new, old]) {
            self.notes.extend(runs.iter().flat_map(|run| notes_on(run, other)));
        }
        if have_little_in_common(typical) {
            self.notes
                .push("these runs have little in common; check that they are of the same program".into());
        }
        let all = || runs.into_iter().flatten();
        let keys: BTreeSet<_> = all().flat_map(|run| run.items.keys()).collect();
        let known = keys.into_iter().filter(|key| all().all(|run| is_known(run, key)));
        self.changes = known
            .map(|key| Change::new(key.clone(), runs))
            .filter(|change| change.old.count + change.new.count > 0)
            .collect();
        self.changes.sort_by(|a, b| b.effect.abs().total_cmp(&a.effect.abs()));
        (self.lengths, self.wall_lengths) = (typical.map(Run::whole), typical.map(|run| run.length));
        let [before, after] = [0, 1].map(|side| gpu_busy_shares(typical[side].input, &sides[side].selection));
        if before.len() == after.len() {
            self.gpus =
                before.into_iter().zip(after).map(|((number, old), (_, new))| (number, [old, new])).collect();
        }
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

    pub fn overspent_budgets(&self) -> usize {
        self.budgets.iter().filter(|budget| budget.is_over).count()
    }

    pub fn regressions(&self) -> usize {
        self.changes.iter().filter(|change| self.is_regression(change)).count()
    }
}
