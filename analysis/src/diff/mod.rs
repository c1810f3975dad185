//! `trace diff`: what got slower or faster between two runs, and whether that is more than noise.

mod items;

use crate::findings::Role;
use crate::render::{self, Format};
use crate::table::{Cell, Table};
use crate::{Input, Selection, text};
use items::{Item, Run, Sort};
use std::collections::BTreeSet;
use std::io::{self, Write};

/// A regression adds more than this share of the old run.
const LEAST_REGRESSION: f64 = 0.05;
/// For people, a change of less than this share of the old run is left out.
const LEAST_SHOWN: f64 = 0.002;
const MOST_SHOWN: usize = 30;

struct Change {
    sort: Sort,
    name: String,
    old: Item,
    new: Item,
    /// The time that it adds.
    effect: f64,
    noise: f64,
}

impl Change {
    fn new((sort, name): (Sort, String), old: Item, new: Item, [before, after]: [&Run; 2]) -> Self {
        // A game that runs for a set time draws fewer frames when it is slower, and their total says nothing.
        let is_per_frame = sort == Sort::Frame && old.count.min(new.count) > 0;
        let effect =
            if is_per_frame { (new.mean() - old.mean()) * old.count as f64 } else { new.total - old.total };
        let scatter = 3.0 * (old.variance + new.variance).sqrt();
        // The slower run may only have had less of the CPUs. That stretches each span by its share of the run.
        let (slower, item, other) = if effect > 0.0 { (after, new, before) } else { (before, old, after) };
        let extra =
            (slower.starved / slower.length.max(1.0) - other.starved / other.length.max(1.0)).max(0.0);
        let starvation = if sort == Sort::Function { 0.0 } else { extra * item.total };
        let floor = match Role::of(&name) {
            // How long threads wait for each other swings with any small change in their timing.
            Role::Lock | Role::Await | Role::Join if sort == Sort::Blocking => {
                old.total.min(new.total).max(0.1 * before.length)
            }
            // Starting a process takes a few milliseconds more or less.
            _ if sort == Sort::Run => (0.05 * old.total).max(20e6),
            _ => 0.05 * old.total,
        };
        Self { sort, name, old, new, effect, noise: scatter.max(floor) + starvation }
    }

    fn is_real(&self) -> bool {
        self.effect.abs() > self.noise
    }

    fn verdict(&self) -> &'static str {
        // A sample or a blocking call that one run happens to lack is no news. Any other count is exact.
        let is_sure = self.is_real() || !matches!(self.sort, Sort::Function | Sort::Blocking);
        match () {
            _ if self.old.count == 0 && is_sure => "new",
            _ if self.new.count == 0 && is_sure => "gone",
            _ if !self.is_real() => "noise",
            _ if self.effect > 0.0 => "slower",
            _ => "faster",
        }
    }

    /// Whether a real change came from how many there were, or from what each cost.
    fn reason(&self) -> Option<&'static str> {
        let by_count = (self.new.count as f64 - self.old.count as f64) * self.old.mean() / self.effect;
        (matches!(self.verdict(), "slower" | "faster") && !matches!(self.sort, Sort::Function | Sort::Run))
            .then_some(match by_count {
                _ if self.sort == Sort::Frame => "cost",
                ..0.25 => "cost",
                0.75.. => "count",
                _ => "both",
            })
    }
}

pub struct Diff {
    /// The largest effect first.
    changes: Vec<Change>,
    old_length: f64,
    /// As a share of an item's old time.
    bound: Option<f64>,
    notes: Vec<String>,
}

/// Whether a trace was recorded in a way that could have items of this sort.
fn could_have(input: &Input, run: &Run, sort: Sort) -> bool {
    let catalog = input.trace.catalog();
    let traced = |names: &[&str]| {
        catalog.fact("apis").is_some_and(|apis| apis.split(',').any(|api| names.contains(&api)))
    };
    run.items.keys().any(|(its, _)| *its == sort)
        || match sort {
            Sort::Function => catalog.fact("sampling").is_some(),
            Sort::Blocking => traced(&["osrt"]),
            Sort::Range => traced(&["nvtx"]),
            _ => traced(&["cuda", "opencl", "opengl", "vulkan"]),
        }
}

/// The share of a run's time in its own ranges, kernels and functions that the other has too.
fn common_share(run: &Run, other: &Run, sorts: &BTreeSet<Sort>) -> Option<f64> {
    let own = || {
        run.items.iter().filter(|((sort, _), _)| {
            matches!(sort, Sort::Range | Sort::Kernel | Sort::Function) && sorts.contains(sort)
        })
    };
    let (shared, all) = (
        own().filter(|(key, _)| other.items.contains_key(key)).map(|(_, item)| item.total).sum::<f64>(),
        own().map(|(_, item)| item.total).sum::<f64>(),
    );
    (all > 0.0).then(|| shared / all)
}

impl Diff {
    /// `bound` is how much slower an item may get, as a share of its old time, before that is a regression.
    pub fn of(inputs: [&Input; 2], selection: &Selection, bound: Option<f64>) -> Self {
        let [old, new] = inputs.map(|input| Run::of(input, selection));
        let (keys, mut notes) =
            (old.items.keys().chain(new.items.keys()).cloned().collect::<BTreeSet<_>>(), Vec::new());
        let mut sorts: BTreeSet<_> = keys.iter().map(|(sort, _)| *sort).collect();
        for (input, run) in inputs.into_iter().zip([&old, &new]) {
            let missing: Vec<_> =
                sorts.extract_if(.., |&sort| !could_have(input, run, sort)).map(Sort::name).collect();
            if !missing.is_empty() {
                notes.push(format!(
                    "{} was recorded without these, so they are not compared: {}",
                    input.name,
                    missing.join(", ")
                ));
            }
            if run.items.len() == 1 {
                notes.push(format!("{} has no events, so only its length is compared", input.name));
            }
            let is_partial = |code: &str| {
                matches!(code, "events-lost" | "truncated" | "damaged" | "tail-missing" | "disk-full")
            };
            if input.warnings().iter().any(|warning| is_partial(&warning.code)) {
                notes.push(format!(
                    "{} lacks some of its events, so its counts and times are too low",
                    input.name
                ));
            }
        }
        let programs = inputs.map(|input| {
            input
                .trace
                .catalog()
                .processes()
                .map(|(_, process)| &input.trace.catalog()[process.name])
                .collect::<BTreeSet<_>>()
        });
        let shares = [common_share(&old, &new, &sorts), common_share(&new, &old, &sorts)];
        if shares
            .into_iter()
            .flatten()
            .reduce(f64::max)
            .map_or(programs[0].is_disjoint(&programs[1]), |share| share < 0.25)
        {
            notes.push("these runs have little in common; check that they are of the same program".into());
        }
        let changes = keys.into_iter().filter(|(sort, _)| sorts.contains(sort)).map(|key| {
            let [before, after] = [&old, &new].map(|run| run.items.get(&key).copied().unwrap_or_default());
            Change::new(key, before, after, [&old, &new])
        });
        let mut changes: Vec<_> = changes.collect();
        changes.sort_by(|a, b| b.effect.abs().total_cmp(&a.effect.abs()));
        Self { changes, old_length: old.length, bound, notes }
    }

    fn is_regression(&self, change: &Change) -> bool {
        let is_over = |bound| {
            change.verdict() == "new" || (change.is_real() && change.effect > bound * change.old.total)
        };
        self.bound.is_some_and(is_over) && change.effect > LEAST_REGRESSION * self.old_length
    }

    pub fn regressions(&self) -> usize {
        self.changes.iter().filter(|change| self.is_regression(change)).count()
    }

    fn table<'a>(&'a self, changes: impl Iterator<Item = &'a Change> + 'a) -> Table<'a> {
        let rows = changes.map(|change @ Change { sort, name, old, new, effect, noise }| {
            let mean = |item: &Item| {
                if item.count == 0 || *sort == Sort::Function {
                    Cell::Empty
                } else {
                    Cell::FineNanos(item.mean())
                }
            };
            let word = |word: Option<&'static str>| word.map_or(Cell::Empty, |word| Cell::Text(word.into()));
            vec![
                Cell::Delta(*effect),
                Cell::Percent(100.0 * effect / self.old_length.max(1.0)),
                Cell::Nanos(*noise as u64),
                word(Some(change.verdict())),
                word(change.reason()),
                Cell::Count(old.count),
                Cell::Count(new.count),
                mean(old),
                mean(new),
                word(self.is_regression(change).then_some("yes")),
                word(Some(sort.name())),
                Cell::Function(name.into()),
            ]
        });
        let figures = ["Old Count", "New Count", "Old Avg (ns)", "New Avg (ns)"];
        Table::new(
            &[
                &["Effect (ns)", "Of Run (%)", "Noise (ns)", "Change", "By"],
                &figures,
                &["Regression", "Kind", "Name"],
            ],
            rows,
        )
    }

    /// A table or Markdown has the changes that matter. The other formats have every item, with notes in `remarks`.
    pub fn write(&self, format: Format, out: &mut dyn Write, remarks: &mut dyn Write) -> io::Result<()> {
        if !matches!(format, Format::Table | Format::Markdown) {
            render::write(self.table(self.changes.iter()), format, usize::MAX, out)?;
            return self.notes.iter().try_for_each(|note| writeln!(remarks, "note: {}", text::inert(note)));
        }
        let plain = |line: &str| {
            if format == Format::Markdown { render::markdown(line) } else { text::inert(line).into() }
        };
        let is_shown = |change: &&Change| {
            change.verdict() != "noise" && change.effect.abs() >= LEAST_SHOWN * self.old_length
        };
        let shown: Vec<_> = self.changes.iter().filter(is_shown).collect();
        let lengths = self
            .changes
            .iter()
            .find(|change| change.sort == Sort::Run)
            .map(|run| [run.old.total, run.new.total].map(text::duration));
        let [old, new] = lengths.unwrap_or_default();
        writeln!(
            out,
            "The run went from {old} to {new}.{}",
            if shown.is_empty() { " Nothing changed by more than noise." } else { "\n" }
        )?;
        if !shown.is_empty() {
            let first = shown
                .iter()
                .copied()
                .enumerate()
                .filter(|(place, change)| *place < MOST_SHOWN || self.is_regression(change));
            render::write(self.table(first.map(|(_, change)| change)), format, usize::MAX, out)?;
        }
        let more = (shown.len() > MOST_SHOWN).then(|| {
            format!("{} smaller changes are left out; -f json has every item", shown.len() - MOST_SHOWN)
        });
        self.notes.iter().chain(&more).try_for_each(|note| writeln!(out, "\nnote: {}", plain(note)))
    }
}
