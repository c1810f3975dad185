//! What every rule needs to know first, and the reader that gives rules their segments.

use super::{Finding, Role};
use crate::distribution::{Budget, Distribution};
use crate::reports::durations::is_memory;
use crate::{Selection, recorded};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use trace_format::*;

/// GPU work is reported, or lost, up to about this long after it ran.
const REPORTING_NS: u64 = 250_000_000;
/// Less than this is never worth a finding.
const LEAST_NS: u64 = 5_000_000;

/// A rule that needs no order.
pub trait SegmentRule {
    fn wants(survey: &Survey, track: &Track) -> bool;
    /// Every one of `events` is selected.
    fn see(&mut self, survey: &Survey, segment: &Segment, events: &[Event]);
    fn findings(self, survey: &Survey) -> Vec<Finding>;
}

#[derive(Default)]
pub struct Gpu {
    pub processes: FxHashSet<ProcessId>,
    /// More is timed than whole frames and groups, which enclose the GPU's waits too.
    pub has_commands: bool,
    pub last_end: Nanos,
}

pub struct Survey<'a> {
    pub trace: &'a Trace,
    pub catalog: &'a Catalog,
    pub selection: &'a Selection,
    pub span: Window,
    pub devices: BTreeMap<DeviceId, Gpu>,
    pub frames: BTreeMap<TrackId, Distribution>,
    /// The threads that launch GPU work.
    pub launchers: FxHashSet<ThreadId>,
    /// Where each process's steady state begins: with its third frame, or else the first kernel that it repeats.
    steady: FxHashMap<ProcessId, Nanos>,
    /// Where GPU work may be missing, in order and apart.
    doubts: Vec<Window>,
    pub lost: u64,
    /// By label id.
    roles: Vec<Role>,
}

/// The first three starts of each kernel, and of each process's frames.
type Firsts = FxHashMap<(ProcessId, Kind, LabelId), [Nanos; 3]>;

fn steady_states(firsts: Firsts) -> FxHashMap<ProcessId, Nanos> {
    let mut choices = FxHashMap::<_, [Nanos; 3]>::default();
    for ((process, kind, _), [first, second, third]) in firsts {
        let own =
            if kind == Kind::FRAME { [third, Nanos::MAX, Nanos::MAX] } else { [Nanos::MAX, second, first] };
        let best = choices.entry(process).or_insert(own);
        *best = [0, 1, 2].map(|place| best[place].min(own[place]));
    }
    let chosen = |choices: [Nanos; 3]| choices.into_iter().find(|&at| at < Nanos::MAX);
    choices.into_iter().filter_map(|(process, choices)| Some((process, chosen(choices)?))).collect()
}

impl<'a> Survey<'a> {
    pub fn take(trace: &'a Trace, selection: &'a Selection) -> Self {
        let (catalog, whole) = (trace.catalog(), trace.span());
        let mut roles = Vec::new();
        for (id, label) in catalog.labels().filter(|(_, label)| label.class == Class::PLAIN) {
            roles.resize(id.0 as usize, Role::Other);
            roles.push(Role::of(&catalog[label.name]));
        }
        let mut survey = Self {
            trace,
            catalog,
            selection,
            span: Window {
                from: whole.from.max(selection.window.from),
                to: whole.to.min(selection.window.to),
            },
            devices: BTreeMap::new(),
            frames: BTreeMap::new(),
            launchers: FxHashSet::default(),
            steady: FxHashMap::default(),
            doubts: Vec::new(),
            lost: 0,
            roles,
        };
        let (mut firsts, budget) = (Firsts::default(), Budget::default());
        read(
            trace,
            selection,
            |track| matches!(track.kind, Kind::GPU | Kind::FRAME | Kind::GAP),
            |segment, events| {
                events.iter().for_each(|event| survey.note(segment, event, &mut firsts, &budget));
            },
        );
        // Where a window leaves out the start of a process, it leaves out its start-up too.
        let is_window =
            survey.span.from > whole.from || catalog.fact("window_start_ns").is_some_and(|at| at != "0");
        firsts.retain(|&(process, ..), _| !is_window || catalog[process].start > survey.span.from);
        survey.steady = steady_states(firsts);
        survey.gather_doubts();
        survey
    }

    /// Adds the losses that left no gap, and puts them all in order.
    fn gather_doubts(&mut self) {
        let catalog = self.catalog;
        self.doubts.extend(self.trace.damage().into_iter().filter_map(|damaged| damaged.events));
        let uses_gpu = |process| self.devices.values().any(|gpu| gpu.processes.contains(&process));
        if catalog
            .warnings()
            .any(|(_, warning)| &catalog[warning.code] == "ring-corrupt" && uses_gpu(warning.process))
        {
            self.doubts.push(self.span);
        }
        self.doubts.sort_unstable_by_key(|doubt| doubt.from);
        self.doubts
            .dedup_by(|next, kept| (next.from <= kept.to).then(|| kept.to = kept.to.max(next.to)).is_some());
    }

    fn note(&mut self, segment: &Segment, event: &Event, firsts: &mut Firsts, budget: &Budget) {
        let (track, label) = (&self.catalog[segment.track], &self.catalog[event.label]);
        match track.kind {
            Kind::GAP => {
                self.lost =
                    self.lost.saturating_add(self.catalog.find_arg(segment.args(event), "lost").unwrap_or(0));
                // Work that was still running at the end leaves no gap before it.
                if !matches!(&self.catalog[track.source], "nvtx" | "osrt" | "cpu")
                    && self.catalog.loss_cause(event.label) != Some(trace_vocabulary::LossCause::InFlight)
                {
                    self.doubts.push(Window {
                        from: Nanos(event.start.0.saturating_sub(REPORTING_NS)),
                        to: event.end,
                    });
                }
                return;
            }
            Kind::FRAME if event.open => return,
            Kind::FRAME => self.frames.entry(segment.track).or_default().add(&[event.duration()], budget),
            _ => {
                let device = self.devices.entry(track.device).or_default();
                device.processes.insert(track.process);
                device.has_commands |= !matches!(label.class, Class::FRAME | Class::GROUP);
                device.last_end = device.last_end.max(event.end);
                self.launchers.extend(segment.launch(event).map(|launch| launch.thread));
            }
        }
        let starts = firsts.entry((track.process, track.kind, event.label)).or_insert([Nanos::MAX; 3]);
        if !is_memory(label.class) && event.start < starts[2] {
            starts[2] = event.start;
            starts.sort_unstable();
        }
    }

    /// A process that only copies is in its steady state throughout.
    pub fn steady_from(&self, process: ProcessId) -> Nanos {
        self.steady.get(&process).copied().unwrap_or(self.span.from)
    }

    pub fn is_doubtful(&self, gap: Window) -> bool {
        self.doubts
            .get(self.doubts.partition_point(|doubt| doubt.to < gap.from))
            .is_some_and(|doubt| doubt.from <= gap.to)
    }

    #[inline]
    pub fn role(&self, label: LabelId) -> Role {
        self.roles.get(label.0 as usize).copied().unwrap_or(Role::Other)
    }

    pub fn name(&self, label: LabelId) -> &'a str {
        &self.catalog[self.catalog[label].name]
    }

    pub fn length(&self) -> u64 {
        self.span.to.since(self.span.from)
    }

    /// Whether `cost` is at least so many hundredths of `whole`, and large enough to act on.
    pub fn matters(cost: u64, percent: u64, whole: u64) -> bool {
        cost >= LEAST_NS.max(whole / 100 * percent)
    }

    /// Whether any track is of this kind, and from this source if that is not empty.
    pub fn has(&self, kind: Kind, source: &str) -> bool {
        recorded::has_track(self.catalog, kind, source)
    }

    pub fn is_empty(&self) -> bool {
        self.trace.parts(self.selection.window, |kind| !matches!(kind, Kind::COUNTER | Kind::GAP)).is_empty()
    }

    /// The events of the `wanted` tracks, in order of their start.
    pub fn in_order(&self, window: Window, wanted: impl Fn(&Track) -> bool + 'a) -> Merge<'a> {
        let (catalog, selection, kinds) = (self.catalog, self.selection, kinds_of(self.catalog, &wanted));
        let wanted = move |track: &Track| wanted(track) && selection.has_track(catalog, track);
        Merge::new(self.trace, Order::Start, window, move |kind| kinds.contains(&kind), wanted)
    }

    pub fn apply<R: SegmentRule + Default>(&self) -> Vec<Finding> {
        let mut rule = R::default();
        read(
            self.trace,
            self.selection,
            |track| R::wants(self, track),
            |segment, events| rule.see(self, segment, events),
        );
        rule.findings(self)
    }
}

fn kinds_of(catalog: &Catalog, wanted: impl Fn(&Track) -> bool) -> FxHashSet<Kind> {
    catalog.tracks().filter(|(_, track)| wanted(track)).map(|(_, track)| track.kind).collect()
}

/// Visits the segments of the `wanted` tracks, with those of their events that are selected.
fn read(
    trace: &Trace,
    selection: &Selection,
    wanted: impl Fn(&Track) -> bool,
    mut visit: impl FnMut(&Segment, &[Event]),
) {
    let (catalog, mut decoder, mut selected) = (trace.catalog(), Decoder::new(trace), Vec::new());
    let kinds = kinds_of(catalog, &wanted);
    for part in trace.parts(selection.window, |kind| kinds.contains(&kind)) {
        decoder.read(
            part,
            |track| wanted(&catalog[track]) && selection.has_track(catalog, &catalog[track]),
            |segment| {
                if selection.window == Window::ALL {
                    return visit(segment, &segment.events);
                }
                selected.clear();
                selected.extend(
                    segment.events.iter().filter(|event| selection.has_event(catalog, segment, event)),
                );
                visit(segment, &selected);
            },
        );
    }
}
