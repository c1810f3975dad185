//! The ways in which a rule can read a trace. A rule keeps its own totals, and gives its findings at the end.

use super::costs::CostByActivity;
use super::finding::Finding;
use super::path::CriticalPath;
use super::survey::Survey;
use crate::activity::ApiLabel;
use crate::input::Input;
use crate::job::Waits;
use crate::ranks::{Rank, Ranks};
use crate::selection::{Selection, read_segments};
use trace_format::{Class, DeviceId, Event, Launch, Segment, TextId, ThreadId, Track, Window};

#[derive(Clone, Copy)]
pub enum Rule {
    /// Reads one trace as it likes. For most, [`over_segments`] does the reading.
    OneTrace(fn(&Survey) -> Vec<Finding>),
    /// Is shown each GPU's work and gaps, in order.
    Gpu(NewGpuRule),
    /// Is given all the time of the thread that matters.
    Path(fn(&Survey, &CriticalPath) -> Vec<Finding>),
    /// Compares the traces of a job's ranks. It also gives the index of the trace that its finding is about.
    AllTraces(CompareTraces),
}

type CompareTraces = fn(&Job) -> Option<(Finding, usize)>;

/// What is known of all the ranks.
pub struct Job<'a> {
    pub inputs: &'a [Input],
    pub selection: &'a Selection,
    pub ranks: Ranks<'a>,
    pub waits: Waits<'a>,
}

impl<'a> Job<'a> {
    /// `None` unless there are several ranks or traces.
    pub fn of(inputs: &'a [Input], selection: &'a Selection) -> Option<Self> {
        let ranks = Ranks::of(inputs, selection);
        (!ranks.all.is_empty()).then(|| Self {
            inputs,
            selection,
            ranks,
            waits: Waits::of(inputs, selection),
        })
    }

    pub fn rank(&self, number: u64) -> Option<&Rank<'a>> {
        self.ranks.all.iter().find(|rank| rank.number == Some(number))
    }
}

/// A rule that is shown whole segments, in any order.
pub trait SegmentRule: Default {
    fn wants(survey: &Survey, track: &Track) -> bool;
    /// `events` are those of the segment that are selected.
    fn see(&mut self, survey: &Survey, segment: &Segment, events: &[Event]);
    fn findings(self, survey: &Survey) -> Vec<Finding>;
}

pub fn over_segments<R: SegmentRule>(survey: &Survey) -> Vec<Finding> {
    let mut rule = R::default();
    read_segments(
        survey.trace,
        survey.selection,
        |track| R::wants(survey, track),
        |segment, events| rule.see(survey, segment, events),
    );
    rule.findings(survey)
}

/// A rule about one GPU. Each GPU gets a new one.
pub trait GpuRule {
    /// Is shown each piece of work in the steady state, in order of its start.
    fn see_work(&mut self, _survey: &Survey, _work: &Work, _segment: &Segment) {}

    /// Says whether this rule explains a bubble. If it does, no later rule is asked, and the bubble is not idle time.
    fn claim(&mut self, _survey: &Survey, _bubble: &Bubble) -> bool {
        false
    }

    /// If it wants to know what the launching threads did while the GPU was idle in this phase: where to add that up.
    fn idle_costs(&mut self, _phase: Phase) -> Option<&mut CostByActivity> {
        None
    }

    /// Words to add to the overview's clause on this GPU.
    fn remark(&self, _survey: &Survey, _gpu: &GpuSummary) -> Option<String> {
        None
    }

    /// Time in which the timestamps show the GPU idle, and other evidence shows it working.
    fn doubtful_time(&self, _survey: &Survey) -> u64 {
        0
    }

    fn findings(&mut self, survey: &Survey, gpu: &GpuSummary) -> Vec<Finding>;
}

pub type NewGpuRule = fn() -> Box<dyn GpuRule>;

pub fn new_gpu_rule<R: GpuRule + Default + 'static>() -> Box<dyn GpuRule> {
    Box::new(R::default())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Startup,
    Steady,
}

/// A piece of GPU work.
#[derive(Clone, Copy)]
pub struct Work {
    pub event: Event,
    pub class: Class,
    /// Its API.
    pub source: TextId,
    pub launch: Option<Launch>,
    pub bytes: Option<u64>,
    /// Whether it moves pages of managed memory.
    pub is_migration: bool,
}

impl Work {
    /// The thread that launched it.
    pub fn thread(&self) -> ThreadId {
        self.launch.map_or(ThreadId::NONE, |launch| launch.thread)
    }

    /// The call that launched it.
    pub fn call(&self) -> ApiLabel {
        self.launch.map_or(ApiLabel::NONE, |launch| ApiLabel { label: launch.label, source: self.source })
    }
}

/// A short gap between two pieces of work, caused by the cost of launching and waiting and not by the program's own code.
pub struct Bubble {
    pub at: Window,
    pub before: Work,
    pub after: Work,
    /// If a call was waiting for the work before: that call, and the range that it was in.
    pub wait: Option<(ApiLabel, ApiLabel)>,
}

impl Bubble {
    pub fn length(&self) -> u64 {
        self.at.to.since(self.at.from)
    }
}

/// The GPU that the findings are about.
pub struct GpuSummary {
    pub id: DeviceId,
    pub name: String,
    /// From the start of its first process to the start of its steady state.
    pub startup: Window,
    /// The length of its steady state.
    pub steady: u64,
    /// It was timed by whole frames or submissions, and samples contradict those times. Where each began and ended then
    /// says nothing about the cost of launching and waiting.
    pub has_wrong_frame_times: bool,
}
