//! Puts the times of several traces on one clock.
//!
//! Machines are first placed by UTC. Then the job itself corrects that: no rank leaves a barrier or an allreduce before the
//! last has entered it, and no message is received before it is sent. Each machine is fitted to those before it.

use super::clock_fit::{Bounds, Line};
use super::exchanges::{Exchange, read_exchanges};
use super::runs::Runs;
use crate::input::Input;
use crate::text;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};
use trace_format::{Anchor, Catalog, Nanos, ThreadId};
use trace_vocabulary::FactKey;

/// Past this many barriers and messages, no new ones are remembered.
const MAX_MEETINGS: usize = 1 << 22;

pub struct Alignment {
    /// The UTC from which [`Self::place`] counts.
    pub zero: i128,
    /// By input: where its time 0 is, and its machine's correction.
    places: Vec<(i64, Line)>,
    /// A sentence on how closely the traces line up.
    pub accuracy: String,
}

fn machine_of(catalog: &Catalog) -> Option<&str> {
    catalog.fact(FactKey::Boot.name())
}

/// For a barrier or a message: the latest entry or send so far, and the earliest exit or receipt.
type Meetings = FxHashMap<u64, (Option<i64>, Option<i64>)>;

fn note(meetings: &mut Meetings, id: u64, (cause, effect): (Option<i64>, Option<i64>)) {
    if meetings.len() < MAX_MEETINGS || meetings.contains_key(&id) {
        let known = meetings.entry(id).or_default();
        *known = (known.0.max(cause), known.1.into_iter().chain(effect).min());
    }
}

impl Alignment {
    /// For traces that do not say when they were recorded.
    pub(crate) fn none(inputs: &[Input]) -> Self {
        Self { zero: 0, places: vec![Default::default(); inputs.len()], accuracy: String::new() }
    }

    /// Traces from one boot of one machine share its monotonic clock. Only the first of them is placed by UTC.
    pub fn of(inputs: &[Input]) -> Result<Self, String> {
        let (mut origins, mut utc_less_monotonic) = (Vec::new(), BTreeMap::new());
        let (mut errors, mut unsure, mut wander) = (Vec::new(), Vec::new(), 0);
        let mut by_machine = BTreeMap::<_, Vec<_>>::new();
        for Input { name, trace } in inputs {
            let catalog = trace.catalog();
            let offset = |anchor: &Anchor| i128::from(anchor.utc_ns) - i128::from(anchor.monotonic_ns);
            let first = catalog.anchors().first().filter(|anchor| anchor.utc_ns > 0);
            let first = first.ok_or(format!("{name} does not say when it was recorded; leave it out"))?;
            let machine = machine_of(catalog).unwrap_or(name);
            if !utc_less_monotonic.contains_key(machine) {
                match catalog.fact(FactKey::UtcErrorNs.name()).and_then(|text| text.parse::<u64>().ok()) {
                    Some(error) => errors.push(error),
                    None => unsure.push(catalog.fact(FactKey::Host.name()).unwrap_or(name)),
                }
            }
            by_machine.entry(machine).or_default().push(origins.len());
            let shared = *utc_less_monotonic.entry(machine).or_insert(offset(first));
            origins.push(shared + i128::from(first.monotonic_ns) - i128::from(first.at.0));
            wander = catalog
                .anchors()
                .iter()
                .map(|anchor| offset(anchor).abs_diff(offset(first)))
                .fold(wander, u128::max);
        }
        errors.sort_unstable();
        let (machines, wander) = (utc_less_monotonic.len(), text::duration(wander as f64));
        let accuracy = match &unsure[..] {
            _ if machines == 1 => {
                "these traces share one machine's monotonic clock, so they line up exactly".into()
            }
            [] => format!(
                "these {machines} machines line up by UTC, to within {} as their time daemons claim; \
                 their clocks were stepped by at most {wander} meanwhile",
                text::duration(errors.iter().rev().take(2).sum::<u64>() as f64)
            ),
            [first, ..] => format!(
                "these {machines} machines line up by UTC, but {} of them, such as {first}, \
                 did not say how accurate their clock was; \
                 NTP is usually good to a few ms and PTP to a few µs, so do not trust a finer order between machines",
                unsure.len()
            ),
        };
        let zero = origins.iter().copied().min().unwrap_or(0);
        let place = |origin: &i128| (i64::try_from(origin - zero).unwrap_or(i64::MAX), Line::default());
        let mut alignment = Self { zero, places: origins.iter().map(place).collect(), accuracy };
        if machines > 1 {
            let mut machines: Vec<_> = by_machine.into_values().collect();
            machines.sort_unstable();
            alignment.correct(inputs, machines.into());
        }
        Ok(alignment)
    }

    /// Where a moment of an input is on the one clock.
    #[inline]
    pub fn place(&self, input: usize, at: Nanos) -> i64 {
        let (origin, line) = self.places[input];
        let time = origin.saturating_add_unsigned(at.0);
        time.saturating_add(line.at(time as f64) as i64)
    }

    /// What one machine's ranks did in each barrier and message, by its clock as it now stands.
    fn meetings_of(&self, inputs: &[Input], machine: &[usize], runs: &Runs) -> Meetings {
        let mut meetings = Meetings::default();
        for &input in machine {
            let (trace, place) = (&inputs[input].trace, |at| Some(self.place(input, at)));
            let id_of = |thread: ThreadId, id| runs.id(input, trace.catalog()[thread].process, id);
            read_exchanges(trace, |exchange| match exchange {
                Exchange::Collective(part) if part.is_numbered && part.is_barrier() => {
                    let exit = place(part.wait.to).filter(|_| !part.open);
                    note(&mut meetings, runs.id(input, part.process, part.id), (place(part.entered), exit))
                }
                Exchange::Sent(id, thread, at) => {
                    note(&mut meetings, id_of(thread, id), (place(at.from), None))
                }
                Exchange::Received(ids, thread, at, _) => {
                    ids.iter().for_each(|&id| note(&mut meetings, id_of(thread, id), (None, place(at.to))))
                }
                _ => {}
            });
            trace.release_pages();
        }
        meetings
    }

    /// `machines` has each machine's inputs. The first keeps its clock.
    fn correct(&mut self, inputs: &[Input], mut machines: VecDeque<Vec<usize>>) {
        let (runs, all) = (Runs::of(inputs), machines.len());
        let mut placed =
            machines.pop_front().map(|first| self.meetings_of(inputs, &first, &runs)).unwrap_or_default();
        let (mut passed_over, mut moved, mut drift, mut error, mut missed) = (0, 0_f64, 0_f64, 0_f64, 0_f64);
        // A machine that has met none of those placed so far may have met a later one.
        while !placed.is_empty()
            && passed_over < machines.len()
            && let Some(machine) = machines.pop_front()
        {
            let (own, mut bounds) = (self.meetings_of(inputs, &machine, &runs), Bounds::default());
            for (id, &(cause, effect)) in &own {
                let (their_cause, their_effect) = placed.get(id).copied().unwrap_or_default();
                if let Some((ours, theirs)) = effect.zip(their_cause) {
                    bounds.at_least(ours as f64, theirs.saturating_sub(ours) as f64);
                }
                if let Some((ours, theirs)) = cause.zip(their_effect) {
                    bounds.at_most(ours as f64, theirs.saturating_sub(ours) as f64);
                }
            }
            let Some(fit) = bounds.fit() else {
                machines.push_back(machine);
                passed_over += 1;
                continue;
            };
            let corrected =
                |time: Option<i64>| time.map(|time| time.saturating_add(fit.line.at(time as f64) as i64));
            own.into_iter().for_each(|(id, (cause, effect))| {
                note(&mut placed, id, (corrected(cause), corrected(effect)))
            });
            machine.iter().for_each(|&input| self.places[input].1 = fit.line);
            let worst = if fit.is_contradicted { &mut missed } else { &mut error };
            *worst = worst.max(fit.error);
            moved = moved.max(fit.line.at(self.places[machine[0]].0 as f64).abs());
            (passed_over, drift) = (0, drift.max(fit.line.drift.abs()));
        }
        if machines.len() + 1 == all {
            return;
        }
        let mut words = format!(
            "{} machines line up by the job's own barriers and messages, to within {}; that moved a clock by up to {}, and {:.1} ppm",
            all - machines.len(),
            text::duration(error.max(missed)),
            text::duration(moved),
            drift * 1e6
        );
        if missed > 0.0 {
            words += &format!(
                "; no steady drift fits all the run, so events may be up to {} out of order",
                text::duration(missed)
            );
        }
        if !machines.is_empty() {
            words += &format!(
                "; {} more had no barrier with those, nor messages both ways, and are placed by UTC alone",
                machines.len()
            );
        }
        self.accuracy = words;
    }
}
