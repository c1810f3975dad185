//! Follows the few ranges that a plan names, as the rings are drained.

use super::plan::{Plan, RangeName, Trigger};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use trace_format::Nanos;

/// Enough names to show a user which one they meant.
const MOST_NAMES: usize = 200;

/// The parts of a plan that a range matches: its trigger, then a bit for each alarm.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Matches(u64);

const TRIGGER: u64 = 1 << Plan::MOST_ALARMS;

/// A watched range that has begun.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token(u64);

/// A trigger's beginning or end. At one moment, an end comes before the next beginning.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Sighting {
    pub at: Nanos,
    pub token: Token,
    pub is_end: bool,
}

#[derive(Default)]
pub struct Watch {
    trigger: Option<Trigger>,
    alarms: Vec<(RangeName, u64)>,
    serial: u64,
    open: FxHashMap<Token, (Matches, Nanos)>,
    pub sightings: Vec<Sighting>,
    /// An alarm whose range has run too long.
    rung: Option<usize>,
    /// Everything that has begun.
    matched: Matches,
    pub names: BTreeSet<String>,
}

impl Watch {
    pub fn new(plan: &Plan) -> Self {
        let alarms = plan.alarms.iter().take(Plan::MOST_ALARMS);
        let alarms = alarms.map(|alarm| (alarm.range.clone(), alarm.limit.as_nanos() as u64)).collect();
        Self { trigger: plan.trigger.clone(), alarms, ..Self::default() }
    }

    fn matches(&self, name: &str, domain: &str, may_trigger: bool) -> Matches {
        let is =
            |range: &RangeName| range.name == name && range.domain.as_ref().is_none_or(|its| its == domain);
        let triggers = may_trigger && matches!(&self.trigger, Some(Trigger::Range(range)) if is(range));
        let alarms = self.alarms.iter().enumerate().filter(|(_, (range, _))| is(range));
        Matches(alarms.fold(if triggers { TRIGGER } else { 0 }, |bits, (place, _)| bits | 1 << place))
    }

    /// Takes the name of an NVTX range.
    pub fn range(&mut self, name: &str, domain: &str) -> Matches {
        if (self.trigger.is_some() || !self.alarms.is_empty()) && self.names.len() < MOST_NAMES {
            self.names.insert(RangeName { name: name.into(), domain: Some(domain.into()) }.to_string());
        }
        self.matches(name, domain, true)
    }

    pub fn frame(&self) -> Matches {
        self.matches("frame", "", false)
    }

    pub fn cuda_profiler(&self) -> Matches {
        Matches(if self.trigger == Some(Trigger::CudaProfiler) { TRIGGER } else { 0 })
    }

    /// `None` when it is not watched.
    pub fn begin(&mut self, matches: Matches, at: Nanos) -> Option<Token> {
        (matches != Matches::default()).then(|| {
            (self.serial, self.matched.0) = (self.serial + 1, self.matched.0 | matches.0);
            let token = Token(self.serial);
            self.open.insert(token, (matches, at));
            self.sightings.extend((matches.0 & TRIGGER != 0).then_some(Sighting {
                at,
                token,
                is_end: false,
            }));
            token
        })
    }

    pub fn end(&mut self, token: Token, at: Nanos) {
        let Some((mut matches, start)) = self.open.remove(&token) else { return };
        self.sightings.extend((matches.0 & TRIGGER != 0).then_some(Sighting { at, token, is_end: true }));
        self.rung = self.rung.or(ring(&self.alarms, &mut matches, at.since(start)));
    }

    /// An alarm that has gone off since the last call. The rings have been drained up to `now`.
    pub fn take_alarm(&mut self, now: Nanos) -> Option<usize> {
        let rung = self
            .open
            .values_mut()
            .filter_map(|(matches, start)| ring(&self.alarms, matches, now.since(*start)));
        rung.chain(self.rung.take()).min()
    }

    /// The ranges of the alarms that never began.
    pub fn unseen(&self) -> impl Iterator<Item = &RangeName> {
        let unseen = self.alarms.iter().enumerate().filter(|(place, _)| self.matched.0 & 1 << place == 0);
        unseen.map(|(_, (range, _))| range)
    }
}

/// An alarm goes off once for each range.
fn ring(alarms: &[(RangeName, u64)], matches: &mut Matches, length: u64) -> Option<usize> {
    let place = (0..alarms.len()).find(|&place| matches.0 & 1 << place != 0 && length > alarms[place].1)?;
    matches.0 &= !(1 << place);
    Some(place)
}
