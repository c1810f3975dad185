//! `blocked-at-end`: calls that had been waiting for a long time when the recording or their process ended.

use crate::activity::{Activity, ApiLabel};
use crate::findings::costs::Cost;
use crate::findings::finding::Finding;
use crate::findings::rule::SegmentRule;
use crate::findings::survey::Survey;
use crate::findings::words::{call_name, place_name, place_of_call, thread_name, time};
use crate::selection::{Selection, read_segments};
use crate::stacks::{functions_of, is_inside_library};
use std::collections::BTreeMap;
use trace_format::{Class, Event, Kind, Segment, StackId, ThreadId, Track, Window};
use trace_vocabulary::{Api, ApiKind, Role, Source, Transfer};

const MIN_NS: u64 = 100_000_000;
const SHOWN: usize = 6;

/// A thread's outermost unfinished call.
struct StuckCall {
    thread: ThreadId,
    call: Event,
    role: Option<Role>,
    /// The stack of whichever of the thread's unfinished calls has one.
    stack: StackId,
}

#[derive(Default)]
pub struct Stuck(BTreeMap<ThreadId, StuckCall>);

/// For a stack that the kernel took: the function of libc in which it waits for a lock.
fn lock_in(survey: &Survey, stack: StackId) -> Option<String> {
    let names = functions_of(survey.catalog, stack).map(|(name, _)| name.trim_start_matches('_').to_owned());
    let blocking = || Api::ALL.into_iter().filter(|api| api.kind() == ApiKind::Blocking);
    names.filter(|name| blocking().any(|api| api.description().role_of(name) == Some(Role::Lock))).last()
}

impl StuckCall {
    /// A pool's workers wait for work until the end, a server for requests, and a parent for its children. None is a fault.
    fn is_suspect(&self, survey: &Survey) -> bool {
        let catalog = survey.catalog;
        let is_main = catalog[self.thread].tid == catalog[catalog[self.thread].process].pid;
        match self.role {
            Some(Role::Lock | Role::Sync) => is_main || !is_inside_library(catalog, self.stack),
            Some(Role::Join | Role::Sleep | Role::Barrier) => false,
            // Such a wait spins, so its own thread is running.
            Some(Role::Communicate) => is_main && self.call.duration() >= survey.length() / 4,
            _ if survey.name(self.call.label) == Source::BLOCKED_LABEL => false,
            _ if Transfer::of(survey.name(self.call.label)) == Some(Transfer::Poll) => false,
            _ => is_main && self.call.duration() >= survey.length() / 4 && !self.are_others_working(survey),
        }
    }

    /// Whether other threads of its process ran for a tenth of its wait. It may then be waiting for them.
    fn are_others_working(&self, survey: &Survey) -> bool {
        let (catalog, wait, mut running) =
            (survey.catalog, Window { from: self.call.start, to: self.call.end }, 0_u64);
        let is_wanted =
            |track: &Track| track.kind == Kind::SWITCH && track.process == catalog[self.thread].process;
        read_segments(survey.trace, &Selection::of(wait), is_wanted, |_, states| {
            let turns = states.iter().filter(|state| catalog[state.label].class == Class::RUNNING);
            running = turns.fold(running, |sum, turn| sum.saturating_add(wait.overlap(turn.start, turn.end)));
        });
        running >= self.call.duration() / 10
    }

    fn call_site(&self, survey: &Survey) -> String {
        let call = ApiLabel { label: self.call.label, ..ApiLabel::NONE };
        let name = match survey.name(call.label) {
            Source::BLOCKED_LABEL => lock_in(survey, self.stack)
                .unwrap_or_else(|| call_name(Activity::Blocked(call, self.stack), survey)),
            name => name.into(),
        };
        match self.stack {
            StackId::NONE => name,
            stack => format!("{name}, called from {}", place_name(&place_of_call(survey, call, stack))),
        }
    }
}

impl SegmentRule for Stuck {
    fn wants(_: &Survey, track: &Track) -> bool {
        track.kind == Kind::CALL
    }

    fn see(&mut self, survey: &Survey, segment: &Segment, events: &[Event]) {
        let track = &survey.catalog[segment.track];
        let (end, min_ns) = (survey.trace.end_of(track.process), MIN_NS.max(survey.length() / 50));
        // A call that began before a capture window, or was left by a jump, is marked open too. So check its end.
        for &call in events.iter().filter(|call| call.open && call.end >= end && call.duration() >= min_ns) {
            let (thread, mut role) = (track.thread, survey.role(ApiLabel::of(track, &call)));
            if role.is_some_and(Role::runs_own_code) {
                continue;
            }
            if survey.name(call.label) == Source::BLOCKED_LABEL {
                role = segment.stack(&call).and_then(|stack| lock_in(survey, stack)).map(|_| Role::Lock);
            }
            let known =
                self.0.entry(thread).or_insert(StuckCall { thread, call, role, stack: StackId::NONE });
            if call.start < known.call.start {
                (known.call, known.role) = (call, role);
            }
            known.stack = segment.stack(&call).unwrap_or(known.stack);
        }
    }

    fn findings(self, survey: &Survey) -> Vec<Finding> {
        let catalog = survey.catalog;
        let (mut suspects, others): (Vec<_>, Vec<_>) =
            self.0.into_values().partition(|stuck| stuck.is_suspect(survey));
        suspects.sort_by_key(|stuck| (stuck.role != Some(Role::Lock), stuck.call.start));
        let Some(first) = suspects.first() else { return Vec::new() };
        let others = others.iter().filter(|stuck| !is_inside_library(catalog, stuck.stack));
        let evidence = suspects.iter().chain(others).take(SHOWN).map(|stuck| {
            format!(
                "{} for {} in {}",
                thread_name(catalog, stuck.thread),
                time(stuck.call.duration()),
                stuck.call_site(survey)
            )
        });
        let locked = suspects.iter().filter(|stuck| stuck.role == Some(Role::Lock)).count();
        let advice = match (locked, first.role) {
            (2.., _) => "this looks like a deadlock; take the locks in one order everywhere",
            (1, _) => "find the path on which that lock is not released",
            (_, Some(Role::Sync)) => {
                "look for GPU work that never ends, or that waits for an event or a rank that never comes"
            }
            (_, Some(Role::Communicate)) => {
                "see what the other ranks were doing; if each waits for another, it is a deadlock, and one must send first"
            }
            _ => "unless it was simply idle, find what should have woken it",
        };
        let mut cost = Cost::default();
        cost.add_event(&first.call, first.thread);
        let cause = format!(
            "at the end, {} was still blocked in {}",
            thread_name(catalog, first.thread),
            first.call_site(survey)
        );
        vec![cost.finding("blocked-at-end", cause, evidence.collect(), advice)]
    }
}
