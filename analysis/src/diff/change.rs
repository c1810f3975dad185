//! How one item changed, and whether that is more than noise.

use super::items::{Item, ItemKind, Key, Run};
use trace_vocabulary::Role;

const SPREADS_OF_NOISE: f64 = 2.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    New,
    Gone,
    Noise,
    Slower,
    Faster,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["new", "gone", "noise", "slower", "faster"][self as usize]
    }
}

pub struct Change {
    pub kind: ItemKind,
    pub name: String,
    pub old: Item,
    pub new: Item,
    /// The time that it adds.
    pub effect: f64,
    pub noise: f64,
    /// Only the mean durations were compared, and not the counts.
    compares_means: bool,
}

/// One item in the repeats of a run.
struct Repeats<'a> {
    /// That of its middle run.
    item: Item,
    run: &'a Run<'a>,
    /// How far from that a run usually is. `None` if there is only one.
    spread: Option<f64>,
}

impl<'a> Repeats<'a> {
    fn of(key: &Key, runs: &'a [Run], compares_means: bool) -> Self {
        let mut items: Vec<_> =
            runs.iter().map(|run| (run.items.get(key).copied().unwrap_or_default(), run)).collect();
        let time = |item: &Item| if compares_means { item.mean() } else { item.total };
        items.sort_by(|(a, _), (b, _)| time(a).total_cmp(&time(b)));
        let (item, run) = items[(items.len() - 1) / 2];
        let scale = if compares_means { item.count as f64 } else { 1.0 };
        let mut distances: Vec<_> =
            items.iter().map(|(other, _)| scale * (time(other) - time(&item)).abs()).collect();
        distances.sort_by(f64::total_cmp);
        Self { item, run, spread: (runs.len() > 1).then_some(distances[distances.len() / 2]) }
    }
}

impl Change {
    pub fn new(key: Key, sides: [&[Run]; 2]) -> Self {
        let runs = || sides.into_iter().flatten();
        let role = runs().find_map(|run| run.role_of(&key));
        // A game that runs for a set time draws fewer frames when it is slower, so their total time does not change.
        // The total of a run that lacks events is no use either.
        let compares_means = key.0 == ItemKind::Frame || runs().any(|run| run.may_lack(&key));
        let repeats = sides.map(|runs| Repeats::of(&key, runs, compares_means));
        let ([(old, before), (new, after)], (kind, name, _)) =
            (repeats.each_ref().map(|side| (side.item, side.run)), key);
        let effect = if compares_means && old.count.min(new.count) > 0 {
            (new.mean() - old.mean()) * old.count as f64
        } else {
            new.total - old.total
        };
        let mut scatter = 3.0 * (old.variance + new.variance).sqrt();
        // A few long blocking calls may be chance, unless the whole run changed by about as much.
        let moved_the_run =
            effect.abs() >= 0.2 * before.whole() && (after.whole() - before.whole()) / effect >= 0.5;
        if kind != ItemKind::Function && (kind != ItemKind::Blocking || moved_the_run) {
            // One very slow instance widens the spread by as much as it adds to the total. Cap the spread, so that
            // such an instance is not dismissed as noise.
            scatter = scatter.min(
                (3.0 * (2.0 * old.variance.min(new.variance)).sqrt()).max(0.5 * old.total.min(new.total)),
            );
        }
        // The slower run may just have waited longer for CPUs. That stretches every span in proportion, so it is noise.
        let (slower, item, other) = if effect > 0.0 { (after, new, before) } else { (before, old, after) };
        let starved = |run: &Run| run.starved / run.length.max(1.0);
        let starvation = (starved(slower)
            - if slower.is_shared && other.is_shared { 0.0 } else { starved(other) })
        .max(0.0)
            * item.exposed;
        // Repeats show the noise itself. An item with few samples can agree in them by chance.
        if let Some(spread) = repeats.iter().filter_map(|side| side.spread).reduce(f64::max) {
            let least = if kind == ItemKind::Function {
                scatter / (sides[0].len().min(sides[1].len()) as f64).sqrt()
            } else {
                0.0
            };
            scatter = (SPREADS_OF_NOISE * spread).max(least);
        }
        let floor = match role {
            // How long threads wait for each other swings with any small change in their timing.
            Some(Role::Lock | Role::Await | Role::Join) if kind == ItemKind::Blocking => {
                old.total.min(new.total).max(0.1 * before.whole())
            }
            // Starting a process takes a few milliseconds more or less.
            _ if kind == ItemKind::Run => (0.05 * old.total).max(20e6),
            _ => 0.05 * old.total,
        };
        Self { kind, name, old, new, effect, compares_means, noise: scatter.max(floor) + starvation }
    }

    pub fn is_real(&self) -> bool {
        self.effect.abs() > self.noise
    }

    pub fn verdict(&self) -> Verdict {
        // One run can lack a sample or a short blocking call by chance. Any other count is exact.
        let is_sure = self.is_real() || !matches!(self.kind, ItemKind::Function | ItemKind::Blocking);
        if self.old.count == 0 && is_sure {
            Verdict::New
        } else if self.new.count == 0 && is_sure {
            Verdict::Gone
        } else if !self.is_real() {
            Verdict::Noise
        } else if self.effect > 0.0 {
            Verdict::Slower
        } else {
            Verdict::Faster
        }
    }

    /// Whether a real change came from how many there were, or from what each cost.
    pub fn reason(&self) -> Option<&'static str> {
        let by_count = (self.new.count as f64 - self.old.count as f64) * self.old.mean() / self.effect;
        (matches!(self.verdict(), Verdict::Slower | Verdict::Faster)
            && !matches!(self.kind, ItemKind::Function | ItemKind::Run))
        .then_some(match by_count {
            _ if self.compares_means => "cost",
            ..0.25 => "cost",
            0.75.. => "count",
            _ => "both",
        })
    }
}
