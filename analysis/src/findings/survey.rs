//! What every rule needs to know first: the steady state, the slow frames, and where events were lost.

use super::totals::Totals;
use crate::activity::{Activity, ActivitySweep, ApiLabel, GuessedWakers, Reach, ThreadIndex};
use crate::distribution::{Budget, Distribution};
use crate::frames::hitch_limit;
use crate::gpu::work::{is_command, is_memory};
use crate::input::Input;
use crate::load::Load;
use crate::recorded;
use crate::selection::{Selection, kinds_of, read_segments};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::sync::OnceLock;
use trace_format::*;
use trace_vocabulary::{ApiKind, ArgKey, FactKey, LossCause, Role, Source, UntracedReason, WarningCode};

/// GPU work is reported, or lost, up to about this long after it ran.
const REPORTING_NS: u64 = 250_000_000;
/// Less than this is never worth a finding.
const MIN_NS: u64 = 5_000_000;

/// Nobody sees a frame that is late by less than this, however quick the others are.
const MIN_LATE_NS: u64 = 8_000_000;
/// On one surface, any slow frames after this many are treated as normal ones.
pub const MAX_SLOW_FRAMES: usize = 20_000;

/// The starts of this many runs of each kernel are kept, for this many kernels.
const KERNEL_STARTS: usize = 256;
const MAX_KERNELS: usize = 10_000;
/// An import does not say when its processes began. One whose first event comes later than this is a window of a run,
/// and so is a profile of torch.profiler's whose work repeats sooner.
const MIN_IMPORTED_STARTUP_NS: u64 = 1_000_000_000;
/// With no samples, a thread's ranges say what it was doing, unless there are more than this to read.
const MAX_RANGES_SWEPT: u64 = 5_000_000;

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

#[derive(Default)]
pub struct KernelRuns {
    pub count: u64,
    /// The first few starts, in order, and the last.
    pub starts: Vec<Nanos>,
    pub last: Nanos,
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
    /// How much GPU work each thread launched.
    pub launches: FxHashMap<ThreadId, u64>,
    pub kernels: FxHashMap<(ProcessId, LabelId), KernelRuns>,
    pub index: ThreadIndex<'a>,
    pub totals: Totals<'a>,
    pub load: Load,
    guessed_wakers: OnceLock<GuessedWakers>,
    /// Whether the trace, or what is selected of it, begins some way into the run.
    is_window: bool,
    /// Where each process's steady state begins: with its third frame, or else the first kernel that it repeats.
    steady: FxHashMap<ProcessId, Nanos>,
    /// Where GPU work may be missing. They are in order, and do not overlap.
    loss_windows: Vec<Window>,
    pub lost: u64,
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
    pub fn take(input: &'a Input, selection: &'a Selection) -> Self {
        let (trace, catalog, whole) = (&input.trace, input.trace.catalog(), input.trace.span());
        let span =
            Window { from: whole.from.max(selection.window.from), to: whole.to.min(selection.window.to) };
        let index = ThreadIndex::new(trace);
        let totals = Totals::of(input, selection, &index);
        let imported = catalog.fact(FactKey::Imported.name());
        let mut survey = Self {
            trace,
            catalog,
            selection,
            span,
            load: Load::of(trace, selection, &totals.sum, span.to.since(span.from)),
            index,
            totals,
            guessed_wakers: OnceLock::new(),
            is_window: span.from > whole.from
                || catalog.fact(FactKey::WindowStartNs.name()).is_some_and(|at| at != "0")
                || (imported.is_some() && whole.from.0 >= MIN_IMPORTED_STARTUP_NS),
            kernels: FxHashMap::default(),
            devices: BTreeMap::new(),
            frames: BTreeMap::new(),
            uneven_surfaces: Vec::new(),
            slow_frames: Vec::new(),
            launches: FxHashMap::default(),
            steady: FxHashMap::default(),
            loss_windows: Vec::new(),
            lost: 0,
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
        firsts.retain(|&(process, ..), _| survey.has_start_of(process));
        survey.steady = steady_states(firsts);
        if imported.is_some_and(|from| from.ends_with("Chrome JSON")) {
            survey.steady.retain(|_, from| from.since(span.from) >= MIN_IMPORTED_STARTUP_NS);
            survey.is_window |= survey.steady.is_empty();
        }
        survey.kernels.values_mut().for_each(|runs| runs.starts.sort_unstable());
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
                segment
                    .launch(event)
                    .into_iter()
                    .for_each(|launch| *self.launches.entry(launch.thread).or_default() += 1);
                if matches!(label.class, Class::KERNEL | Class::GRAPH) && self.kernels.len() < MAX_KERNELS {
                    let runs = self.kernels.entry((track.process, event.label)).or_default();
                    runs.starts.extend((runs.starts.len() < KERNEL_STARTS).then_some(event.start));
                    (runs.count, runs.last) = (runs.count + 1, runs.last.max(event.start));
                }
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

    /// From the start of a GPU's first process to the start of its steady state.
    pub fn startup_of(&self, device: DeviceId) -> Window {
        let earliest = |time_of: &dyn Fn(ProcessId) -> Nanos| {
            let times = self.devices[&device].processes.iter().map(|&process| time_of(process));
            times.min().unwrap_or_default().max(self.span.from)
        };
        Window {
            from: earliest(&|process| self.catalog[process].start),
            to: earliest(&|process| self.steady_from(process)),
        }
    }

    /// Whether a process's start-up and warm-up are in what is being looked at.
    pub fn has_start_of(&self, process: ProcessId) -> bool {
        let was_running = self.catalog[self.catalog[process].untraced] == *UntracedReason::NotLaunched.name();
        let is_attached = self
            .catalog
            .fact(FactKey::Attached.name())
            .is_some_and(|pids| pids.split(',').any(|pid| pid.parse() == Ok(self.catalog[process].pid)));
        !is_attached && (!(self.is_window || was_running) || self.catalog[process].start > self.span.from)
    }

    /// Whether what is being looked at ends before a thread's process does.
    pub fn is_cut_short(&self, thread: ThreadId) -> bool {
        let end = self.catalog[self.catalog[thread].process].end;
        end == Nanos(0) || end > self.span.to
    }

    /// Whether it is a wait for a CPU on a machine that other processes were keeping busy.
    pub fn is_someone_elses_doing(&self, activity: Activity) -> bool {
        self.load.is_shared && activity == Activity::Preempted
    }

    /// The thread that launches GPU work. A main thread comes first, since a framework's other threads work for it.
    pub fn top_launcher(&self) -> Option<ThreadId> {
        let most = self.launches.values().max()?;
        let often =
            self.launches.iter().filter(|&(&thread, count)| thread != ThreadId::NONE && *count >= most / 10);
        often
            .max_by_key(|&(&thread, count)| (self.index.is_main(thread), count, thread))
            .map(|(&thread, _)| thread)
    }

    pub fn busiest_surface(&self) -> Option<TrackId> {
        self.frames.iter().max_by_key(|(_, frames)| frames.count()).map(|(&surface, _)| surface)
    }

    /// The thread of a process that presents most.
    pub fn presenter(&self, process: ProcessId) -> ThreadId {
        let (mut decoder, mut counts) = (Decoder::new(self.trace), FxHashMap::<_, u64>::default());
        let parts = self.trace.parts(self.selection.window, |kind| kind == Kind::CALL);
        for summary in parts.into_iter().flat_map(|part| decoder.summaries(part).unwrap_or_default()) {
            let track = &self.catalog[summary.track];
            let is_present =
                |label| self.role(ApiLabel { label, source: track.source }) == Some(Role::Present);
            let presents = summary.counts.iter().filter(|(call, _)| is_present(*call));
            if track.process == process && track.kind == Kind::CALL {
                *counts.entry(track.thread).or_default() +=
                    presents.map(|&(_, count)| u64::from(count)).sum::<u64>();
            }
        }
        counts.into_iter().max_by_key(|&(_, count)| count).map_or(ThreadId::NONE, |(thread, _)| thread)
    }

    pub fn guessed_wakers(&self) -> &GuessedWakers {
        self.guessed_wakers.get_or_init(|| GuessedWakers::find(&self.index, self.span))
    }

    pub fn sweep<'s>(&'s self, reach: Reach<'s>) -> ActivitySweep<'s> {
        ActivitySweep::new(&self.index, self.guessed_wakers(), reach)
    }

    /// A sweep that follows waits to any thread or GPU, whether or not that is selected. It is chiefly for `thread`.
    pub fn sweep_all(&self, window: Window, thread: ThreadId) -> ActivitySweep<'_> {
        let count: u64 = self.totals.ranges.iter().map(|named| named.durations.count()).sum();
        let wants_ranges = count <= MAX_RANGES_SWEPT && !recorded::has_track(self.catalog, Kind::SAMPLE);
        let ranges = Box::new(move |other| wants_ranges && other == thread);
        self.sweep(Reach { window, threads: Box::new(|_| true), ranges, gpu_work: true })
    }

    pub fn may_have_lost_work(&self, gap: Window) -> bool {
        self.loss_windows
            .get(self.loss_windows.partition_point(|window| window.to < gap.from))
            .is_some_and(|window| window.from <= gap.to)
    }

    #[inline]
    pub fn role(&self, call: ApiLabel) -> Option<Role> {
        self.index.role(call)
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
