//! `stalled-loop`: an event loop made a call that blocked, so nothing else that it serves could go on.

use crate::activity::ApiLabel;
use crate::findings::costs::Cost;
use crate::findings::finding::Finding;
use crate::findings::path::CriticalPath;
use crate::findings::rule::{SegmentRule, over_segments};
use crate::findings::survey::Survey;
use crate::findings::words::{caller_name, counted, thread_name, time};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use trace_format::{Event, Kind, Segment, StackId, ThreadId, Track, Window};
use trace_vocabulary::{ApiKind, Role, Transfer};

const MIN_STALL_NS: u64 = 50_000_000;
const MIN_TURNS: u64 = 20;
const MAX_STALLS: usize = 1 << 16;

#[derive(Default)]
struct Stalls {
    /// By thread: how often it waited in epoll, and the time from the first of those waits to the last.
    loops: FxHashMap<ThreadId, (u64, Window)>,
    long_calls: Vec<(ThreadId, Event, StackId)>,
}

/// In a program with steps, the rule on slow instances tells of these.
pub fn find(survey: &Survey, path: &CriticalPath) -> Vec<Finding> {
    if path.steps.is_some() { Vec::new() } else { over_segments::<Stalls>(survey) }
}

impl SegmentRule for Stalls {
    fn wants(survey: &Survey, track: &Track) -> bool {
        track.kind == Kind::CALL && survey.catalog.is_from(track, ApiKind::Blocking)
    }

    fn see(&mut self, survey: &Survey, segment: &Segment, events: &[Event]) {
        let track @ &Track { thread, .. } = &survey.catalog[segment.track];
        for call in events {
            let name = survey.name(call.label);
            if name.starts_with("epoll_") {
                let (turns, at) =
                    self.loops.entry(thread).or_insert((0, Window { from: call.start, to: call.start }));
                (*turns, at.from, at.to) = (*turns + 1, at.from.min(call.start), at.to.max(call.start));
            } else if call.duration() >= MIN_STALL_NS && self.long_calls.len() < MAX_STALLS {
                // Polling, and waiting to be handed work, are other ways to be idle.
                let is_idle = match Transfer::of(name) {
                    Some(transfer) => transfer == Transfer::Poll,
                    None => survey.role(ApiLabel::of(track, call)) == Some(Role::Await),
                };
                self.long_calls
                    .extend((!is_idle).then(|| (thread, *call, segment.stack(call).unwrap_or_default())));
            }
        }
    }

    fn findings(self, survey: &Survey) -> Vec<Finding> {
        let mut sites = BTreeMap::<_, Cost>::new();
        for (thread, call, stack) in &self.long_calls {
            let Some((turns, at)) = self.loops.get(thread) else { continue };
            if call.start > at.from && call.end <= at.to {
                let site = (*stack != StackId::NONE)
                    .then(|| format!(", called from {}", caller_name(survey, *stack)));
                let key = (*thread, *turns, survey.name(call.label), site.unwrap_or_default());
                sites.entry(key).or_default().add_event(call, *thread);
            }
        }
        // A loop that blocks at most of its turns is pacing itself.
        sites.retain(|(_, turns, ..), cost| *turns >= MIN_TURNS.max(4 * cost.count));
        let found = sites.into_iter().map(|((thread, turns, call, site), cost)| {
            let name = thread_name(survey.catalog, thread);
            let size = format!(
                "{} of up to {}, in {} of the loop",
                counted(cost.count, "stall"),
                time(cost.worst),
                counted(turns, "turn")
            );
            cost.finding(
                "stalled-loop",
                format!("the event loop of {name} was blocked in {call}{site}"),
                vec![size],
                "use a call that does not block, or make this one on another thread",
            )
        });
        found.collect()
    }
}
