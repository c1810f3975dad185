//! What every rule needs to know first: the steady state, the slow frames, and where events were lost.

use crate::distribution::{Budget, Distribution};
use crate::frames::hitch_limit;
use crate::gpu::work::{is_command, is_memory};
use crate::selection::Selection;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use trace_format::*;
use trace_vocabulary::{ApiKind, ArgKey, FactKey, LossCause, Role, Source, WarningCode};

/// GPU work is reported, or lost, up to about this long after it ran.
const REPORTING_NS: u64 = 250_000_000;
/// Less than this is never worth a finding.
const MIN_NS: u64 = 5_000_000;

/// Nobody sees a frame that is late by less than this, however quick the others are.
const MIN_LATE_NS: u64 = 8_000_000;
/// On one surface, any slow frames after this many are treated as normal ones.
pub const MAX_SLOW_FRAMES: usize = 20_000;

/// A call's or a range's label, with the API that it came from. Two APIs may use the same label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ApiLabel {
    pub label: LabelId,
    pub source: TextId,
}

impl ApiLabel {
    pub const NONE: Self = Self { label: LabelId::NONE, source: TextId::NONE };

    pub fn of(track: &Track, event: &Event) -> Self {
        Self { label: event.label, source: track.source }
    }
}

/// A surface that has slow frames.
pub struct UnevenSurface {
    pub track: TrackId,
    pub median_ns: u64,
    /// A frame that takes longer than this is slow.
    pub limit_ns: u64,
}

#[derive(Default)]
pub struct Gpu {
    pub processes: FxHashSet<ProcessId>,
    /// Whether single commands were timed, and not only whole frames and debug groups.
    pub has_commands: bool,
    /// Whether some kernels were timed only as whole graphs.
    pub has_graphs: bool,
    pub last_end: Nanos,
    /// The API of its latest work.
    pub source: TextId,
}

pub struct Survey<'a> {
    pub trace: &'a Trace,
    pub catalog: &'a Catalog,
    pub selection: &'a Selection,
    pub span: Window,
    pub devices: BTreeMap<DeviceId, Gpu>,
    frames: BTreeMap<TrackId, Distribution>,
    pub uneven_surfaces: Vec<UnevenSurface>,
    /// In order of their ends.
    slow_frames: Vec<Window>,
    /// The threads that launch GPU work.
    pub launchers: FxHashSet<ThreadId>,
    /// Where each process's steady state begins: with its third frame, or else the first kernel that it repeats.
    steady: FxHashMap<ProcessId, Nanos>,
    /// Where GPU work may be missing. They are in order, and do not overlap.
    loss_windows: Vec<Window>,
    pub lost: u64,
    roles: FxHashMap<ApiLabel, Role>,
}

/// The first three starts of each kernel, and of each process's frames.
type FirstStarts = FxHashMap<(ProcessId, Kind, LabelId), [Nanos; 3]>;

fn steady_states(firsts: FirstStarts) -> FxHashMap<ProcessId, Nanos> {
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
        let mut roles = FxHashMap::default();
        for (label, Label { name, .. }) in catalog.labels().filter(|(_, label)| label.class == Class::PLAIN) {
            for (&source, api) in catalog.apis() {
                if let Some(role) = api.role_of(&catalog[*name]) {
                    roles.insert(ApiLabel { label, source }, role);
                }
            }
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
            uneven_surfaces: Vec::new(),
            slow_frames: Vec::new(),
            launchers: FxHashSet::default(),
            steady: FxHashMap::default(),
            loss_windows: Vec::new(),
            lost: 0,
            roles,
        };
        let (mut firsts, budget) = (FirstStarts::default(), Budget::default());
        read_segments(
            trace,
            selection,
            |track| matches!(track.kind, Kind::GPU | Kind::FRAME | Kind::GAP),
            |segment, events| {
                for event in events {
                    survey.note(segment, event, &mut firsts, &budget);
                }
            },
        );
        // Where a window leaves out the start of a process, it leaves out its start-up too.
        let is_window = survey.span.from > whole.from
            || catalog.fact(FactKey::WindowStartNs.name()).is_some_and(|at| at != "0");
        firsts.retain(|&(process, ..), _| !is_window || catalog[process].start > survey.span.from);
        survey.steady = steady_states(firsts);
        survey.gather_loss_windows();
        survey.find_slow_frames();
        survey
    }

    /// Adds the losses that left no gap, and puts them all in order.
    fn gather_loss_windows(&mut self) {
        let catalog = self.catalog;
        self.loss_windows.extend(self.trace.damage().into_iter().filter_map(|damaged| damaged.events));
        let uses_gpu = |process| self.devices.values().any(|gpu| gpu.processes.contains(&process));
        if catalog.warnings().any(|(_, warning)| {
            &catalog[warning.code] == WarningCode::RingCorrupt.name() && uses_gpu(warning.process)
        }) {
            self.loss_windows.push(self.span);
        }
        self.loss_windows.sort_unstable_by_key(|window| window.from);
        self.loss_windows.dedup_by(|next, kept| {
            let overlaps = next.from <= kept.to;
            if overlaps {
                kept.to = kept.to.max(next.to);
            }
            overlaps
        });
    }

    fn find_slow_frames(&mut self) {
        for (&track, times) in &self.frames {
            let times = times.statistics();
            let limit_ns = hitch_limit(&times).max(times.median as u64 + MIN_LATE_NS);
            if times.max <= limit_ns {
                continue;
            }
            let (surface, mut slow) = (&self.catalog[track], Vec::new());
            let mut frames = self.in_order(self.selection.window, move |other| other == surface);
            while slow.len() < MAX_SLOW_FRAMES
                && let Some((_, frame)) = frames.next_event()
            {
                if frame.duration() > limit_ns && self.is_steady_frame(surface, &frame) {
                    slow.push(Window { from: frame.start, to: frame.end });
                }
            }
            self.slow_frames.extend(slow);
            self.uneven_surfaces.push(UnevenSurface { track, median_ns: times.median as u64, limit_ns });
        }
        self.slow_frames.sort_unstable_by_key(|frame| frame.to);
    }

    /// Whether a frame is in the steady state, and all of it was recorded.
    pub fn is_steady_frame(&self, surface: &Track, frame: &Event) -> bool {
        frame.start >= self.steady_from(surface.process)
            && !frame.open
            && !self.may_have_lost_work(Window { from: frame.start, to: frame.end })
    }

    pub fn is_mostly_in_slow_frame(&self, gap: Window) -> bool {
        let next = self.slow_frames.get(self.slow_frames.partition_point(|frame| frame.to <= gap.from));
        next.is_some_and(|frame| 2 * frame.overlap(gap.from, gap.to) > gap.to.since(gap.from))
    }

    /// Whether the events that a gap's track lost may have been GPU work.
    fn may_be_gpu_work(&self, gaps: &Track) -> bool {
        match self.catalog.api(gaps.source) {
            Some(api) => api.kind == ApiKind::Gpu,
            None => Source::from_name(&self.catalog[gaps.source]).is_none_or(|source| source == Source::Gpu),
        }
    }

    fn note(&mut self, segment: &Segment, event: &Event, firsts: &mut FirstStarts, budget: &Budget) {
        let (track, label) = (&self.catalog[segment.track], &self.catalog[event.label]);
        match track.kind {
            Kind::GAP => {
                self.lost = self.lost.saturating_add(
                    self.catalog.find_arg(segment.args(event), ArgKey::Lost.name()).unwrap_or(0),
                );
                // Work that was still running at the end says nothing about the time before it.
                if self.may_be_gpu_work(track)
                    && self.catalog.loss_cause(event.label) != Some(LossCause::InFlight)
                {
                    self.loss_windows.push(Window {
                        from: Nanos(event.start.0.saturating_sub(REPORTING_NS)),
                        to: event.end,
                    });
                }
                return;
            }
            Kind::FRAME if event.open => return,
            Kind::FRAME => self.frames.entry(segment.track).or_default().add(&[event.duration()], budget),
            _ if !label.class.is_known() => return,
            _ => {
                let device = self.devices.entry(track.device).or_default();
                device.processes.insert(track.process);
                device.has_commands |= is_command(label.class);
                device.has_graphs |= label.class == Class::GRAPH;
                device.source = track.source;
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

    /// Where a process's steady state begins. One that only copies memory is in its steady state throughout.
    pub fn steady_from(&self, process: ProcessId) -> Nanos {
        self.steady.get(&process).copied().unwrap_or(self.span.from)
    }

    pub fn may_have_lost_work(&self, gap: Window) -> bool {
        self.loss_windows
            .get(self.loss_windows.partition_point(|window| window.to < gap.from))
            .is_some_and(|window| window.from <= gap.to)
    }

    #[inline]
    pub fn role(&self, call: ApiLabel) -> Option<Role> {
        self.roles.get(&call).copied()
    }

    /// The name of a source in a sentence.
    pub fn title(&self, source: TextId) -> &'a str {
        self.catalog.api(source).map_or(&self.catalog[source], |api| &api.title)
    }

    pub fn name(&self, label: LabelId) -> &'a str {
        &self.catalog[self.catalog[label].name]
    }

    pub fn length(&self) -> u64 {
        self.span.to.since(self.span.from)
    }

    /// Whether `cost` is at least `percent` of `whole`, and large enough to act on.
    pub fn matters(cost: u64, percent: u64, whole: u64) -> bool {
        cost >= MIN_NS.max(whole / 100 * percent)
    }

    pub fn is_empty(&self) -> bool {
        self.trace
            .parts(self.selection.window, |kind| {
                kind.is_known() && !matches!(kind, Kind::COUNTER | Kind::GAP)
            })
            .is_empty()
    }

    /// The events of the `wanted` tracks, in order of their start.
    pub fn in_order(&self, window: Window, wanted: impl Fn(&Track) -> bool + 'a) -> Merge<'a> {
        let (catalog, selection, kinds) = (self.catalog, self.selection, kinds_of(self.catalog, &wanted));
        let wanted = move |track: &Track| wanted(track) && selection.has_track(catalog, track);
        Merge::new(self.trace, Order::Start, window, move |kind| kinds.contains(&kind), wanted)
    }
}

fn kinds_of(catalog: &Catalog, wanted: impl Fn(&Track) -> bool) -> FxHashSet<Kind> {
    catalog.tracks().filter(|(_, track)| wanted(track)).map(|(_, track)| track.kind).collect()
}

/// Visits the segments of the `wanted` tracks, with those of their events that are selected.
pub fn read_segments(
    trace: &Trace,
    selection: &Selection,
    wanted: impl Fn(&Track) -> bool,
    mut visit: impl FnMut(&Segment, &[Event]),
) {
    let (catalog, mut decoder, mut selected) = (trace.catalog(), Decoder::new(trace), Vec::new());
    let kinds = kinds_of(catalog, &wanted);
    let is_wanted = |id: TrackId| wanted(&catalog[id]) && selection.has_track(catalog, &catalog[id]);
    for part in trace.parts(selection.window, |kind| kinds.contains(&kind)) {
        decoder.read(part, is_wanted, |segment| {
            visit(segment, selection.events_of(catalog, segment, &mut selected))
        });
    }
}
