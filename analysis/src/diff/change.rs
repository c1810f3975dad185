//! How one item changed, and whether that is more than noise.

use super::items::{Item, Key, Run, Sort};
use crate::findings::Role;

pub struct Change {
    pub sort: Sort,
    pub name: String,
    pub old: Item,
    pub new: Item,
    /// The time that it adds.
    pub effect: f64,
    pub noise: f64,
    /// Only the cost of each was compared, and not how many there were.
    is_each: bool,
}

impl Change {
    pub fn new(key: Key, [before, after]: [&Run; 2]) -> Self {
        let [old, new] = [before, after].map(|run| run.items.get(&key).copied().unwrap_or_default());
        let lacks_events = before.may_lack(&key) || after.may_lack(&key);
        let (sort, name, _) = key;
        // A game that runs for a set time draws fewer frames when it is slower, and their total says nothing. Nor
        // does the total of a run that lacks events.
        let is_each = sort == Sort::Frame || lacks_events;
        let effect = match is_each && old.count.min(new.count) > 0 {
            true => (new.mean() - old.mean()) * old.count as f64,
            false => new.total - old.total,
        };
        let mut scatter = 3.0 * (old.variance + new.variance).sqrt();
        if !matches!(sort, Sort::Function | Sort::Blocking) {
            // One very slow instance widens the spread by as much as it adds, and must not hide behind that.
            scatter = scatter.min(
                (3.0 * (2.0 * old.variance.min(new.variance)).sqrt()).max(0.5 * old.total.min(new.total)),
            );
        }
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
        Self { sort, name, old, new, effect, is_each, noise: scatter.max(floor) + starvation }
    }

    pub fn is_real(&self) -> bool {
        self.effect.abs() > self.noise
    }

    pub fn verdict(&self) -> &'static str {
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
    pub fn reason(&self) -> Option<&'static str> {
        let by_count = (self.new.count as f64 - self.old.count as f64) * self.old.mean() / self.effect;
        (matches!(self.verdict(), "slower" | "faster") && !matches!(self.sort, Sort::Function | Sort::Run))
            .then_some(match by_count {
                _ if self.is_each => "cost",
                ..0.25 => "cost",
                0.75.. => "count",
                _ => "both",
            })
    }
}
