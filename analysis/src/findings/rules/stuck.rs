//! `blocked-at-end`: calls that had been waiting for a good while when the recording or their process ended.

use crate::findings::evidence::Toll;
use crate::findings::survey::{SegmentRule, Survey};
use crate::findings::words::{brief, thread_name, time};
use crate::findings::{Finding, Role};
use crate::stacks::{is_inside_library, own_function};
use std::collections::BTreeMap;
use trace_format::{Event, Kind, Segment, StackId, ThreadId, Track};

const LEAST_NS: u64 = 100_000_000;
const SHOWN: usize = 6;

/// By thread: the outermost call, and the stack of whichever has one.
#[derive(Default)]
pub struct Stuck(BTreeMap<ThreadId, (Event, StackId)>);

impl SegmentRule for Stuck {
    fn wants(_: &Survey, track: &Track) -> bool {
        track.kind == Kind::CALL
    }

    fn see(&mut self, survey: &Survey, segment: &Segment, events: &[Event]) {
        let track = &survey.catalog[segment.track];
        let end = survey.trace.end_of(track.process);
        // A call that began before a window, or was left by a jump, is marked open too.
        let is_last = |call: &&Event| call.open && call.end >= end;
        for call in
            events.iter().filter(is_last).filter(|call| call.duration() >= LEAST_NS.max(survey.length() / 50))
        {
            let (outer, stack) = self.0.entry(track.thread).or_insert((*call, StackId::NONE));
            (*outer, *stack) = (
                std::cmp::min_by_key(*outer, *call, |call| call.start),
                segment.stack(call).unwrap_or(*stack),
            );
        }
    }

    fn findings(self, survey: &Survey) -> Vec<Finding> {
        let catalog = survey.catalog;
        let is_main = |thread: ThreadId| catalog[thread].tid == catalog[catalog[thread].process].pid;
        // A pool's workers wait for work until the end, and a parent for its children. Neither is a fault by itself.
        let is_telling = |thread, call: &Event, stack| match survey.role(call.label) {
            Role::Lock | Role::Sync => is_main(thread) || !is_inside_library(catalog, stack),
            Role::Join => false,
            _ => is_main(thread) && call.duration() >= survey.length() / 4,
        };
        let (mut telling, others): (Vec<_>, Vec<_>) =
            self.0.into_iter().partition(|(thread, (call, stack))| is_telling(*thread, call, *stack));
        telling.sort_by_key(|(_, (call, _))| (survey.role(call.label) != Role::Lock, call.start));
        let Some(&(thread, (call, stack))) = telling.first() else { return Vec::new() };
        let place = |call: &Event, stack| match stack {
            StackId::NONE => survey.name(call.label).into(),
            _ => format!("{}, called from {}", survey.name(call.label), brief(&own_function(catalog, stack))),
        };
        let locked = telling.iter().filter(|(_, (call, _))| survey.role(call.label) == Role::Lock).count();
        let shown = telling
            .iter()
            .chain(others.iter().filter(|(_, (_, stack))| !is_inside_library(catalog, *stack)))
            .take(SHOWN);
        let evidence = shown.map(|(thread, (call, stack))| {
            format!(
                "{} for {} in {}",
                thread_name(catalog, *thread),
                time(call.duration()),
                place(call, *stack)
            )
        });
        let advice = match (locked, survey.role(call.label)) {
            (2.., _) => "this looks like a deadlock; take the locks in one order everywhere",
            (1, _) => "find the path on which that lock is not released",
            (_, Role::Sync) => {
                "look for GPU work that never ends, or that waits for an event or a rank that never comes"
            }
            _ => "unless it was simply idle, find what should have woken it",
        };
        let mut toll = Toll::default();
        toll.add_event(&call, thread);
        let cause = format!(
            "at the end, {} was still blocked in {}",
            thread_name(catalog, thread),
            place(&call, stack)
        );
        vec![toll.finding("blocked-at-end", cause, evidence.collect(), advice)]
    }
}
