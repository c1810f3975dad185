//! Takes a window that has closed through to its file: waits for its late events and names, then has it cut.

use super::control::Caller;
use super::cut::{Cut, Cutter, Name};
use super::outages::Outages;
use super::reels::Reels;
use crate::processes::Processes;
use crate::timeline::Timeline;
use crate::{Warning, Written};
use crossbeam::channel::{Receiver, Sender, unbounded};
use std::collections::VecDeque;
use std::io;
use trace_format::{Nanos, Window};

/// GPU work is reported when it has finished, and CUPTI's every 200 ms.
const GPU_DELAY_NS: u64 = 500_000_000;
/// Long enough for every ring and perf buffer to be drained twice.
const DRAIN_DELAY_NS: u64 = 20_000_000;
/// How long a cut waits for stacks and their names.
const PATIENCE_NS: u64 = 10_000_000_000;
/// How long a capture range waits for the GPU work that it launched.
const GPU_PATIENCE_NS: u64 = 5_000_000_000;
/// A trigger is found at most this long after it fired, unless the recorder is starved.
const HINDSIGHT_NS: u64 = 5_000_000_000;

pub struct Order {
    pub window: Option<Window>,
    pub is_range: bool,
    pub name: Name,
    pub occasion: String,
    pub caller: Option<Caller>,
}

struct Pending {
    order: Order,
    /// When whatever was unfinished was written as open, and how many stacks had been asked for by then.
    glimpse: Option<(Nanos, u64)>,
    /// What the count of GPU work will be once all that was in flight at its end has come.
    expected: Option<u64>,
    /// How much of that has not.
    owed: u64,
}

pub struct Spool {
    pub reels: Reels,
    pub outages: Outages,
    pending: VecDeque<Pending>,
    glimpses: Vec<Nanos>,
    cuts: Sender<(Cut, Option<Caller>)>,
    results: Receiver<Result<Written, String>>,
}

impl Spool {
    pub fn new(reels: Reels, mut cutter: Cutter) -> io::Result<Self> {
        let ((cuts, orders), (finished, results)) = (unbounded::<(Cut, Option<Caller>)>(), unbounded());
        std::thread::Builder::new().name("trace-cut".into()).spawn(move || {
            for (cut, caller) in orders {
                let result = cutter.write(&cut);
                if let Some(caller) = caller {
                    let path = result.as_ref().map(|written| {
                        let path = written.path.clone().unwrap_or_default();
                        path.canonicalize().unwrap_or(path).display().to_string()
                    });
                    caller.answer(path.as_deref().map_err(|why| why.as_str()));
                }
                let _ = finished.send(result);
            }
        })?;
        Ok(Self {
            reels,
            outages: Outages::default(),
            pending: VecDeque::new(),
            glimpses: Vec::new(),
            cuts,
            results,
        })
    }

    pub fn order(&mut self, order: Order) {
        self.pending.push_back(Pending { order, glimpse: None, expected: None, owed: 0 });
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// Whether a window that has closed is still waiting for its late events.
    pub fn is_gathering(&self) -> bool {
        self.pending.iter().any(|pending| pending.glimpse.is_none() && pending.order.window.is_some())
    }

    /// Brings up to date what each window is owed, given how much GPU work is `in_flight`.
    pub fn reckon(&mut self, in_flight: u64, timeline: &Timeline) {
        for pending in self.pending.iter_mut().filter(|pending| pending.glimpse.is_none()) {
            let expected = *pending.expected.get_or_insert(timeline.tally.gpu + in_flight);
            pending.owed = expected.saturating_sub(timeline.tally.gpu).min(in_flight);
        }
    }

    fn cut(&self, Pending { order, glimpse, owed, .. }: Pending) -> (Cut, Option<Caller>) {
        let Order { window, is_range, name, occasion, caller } = order;
        let other_glimpses =
            self.glimpses.iter().copied().filter(|&at| Some(at) != glimpse.map(|(own, _)| own)).collect();
        let delivered = window.map_or(Nanos(0), |window| Nanos(window.to.0 + GPU_DELAY_NS));
        let unfinished = (owed > 0).then(|| Warning {
            code: "tail-missing".into(),
            message: format!(
                "the last {owed} pieces of GPU work are missing from this window\n\
 they were launched by its end, and had not been seen to finish when it was written\n\
 if the GPU is not hung, wait for that work inside the window"
            ),
        });
        let warnings =
            window.and_then(|window| self.outages.warning(window)).into_iter().chain(unfinished).collect();
        let (reels, latest) = (self.reels.all(), glimpse.map_or(Nanos::MAX, |(at, _)| at));
        (Cut { window, is_range, name, occasion, reels, other_glimpses, delivered, latest, warnings }, caller)
    }

    /// The rings have been drained up to `now`.
    pub fn advance(&mut self, now: Nanos, timeline: &mut Timeline, processes: &mut Processes) {
        let delay = if processes.has_gpu_api() { GPU_DELAY_NS } else { DRAIN_DELAY_NS };
        let mut glimpse = None;
        self.outages.observe(timeline.writer.sink().failures(), now);
        if self.is_gathering() {
            self.reckon(processes.in_flight(), timeline);
        }
        for pending in self.pending.iter_mut().filter(|pending| pending.glimpse.is_none()) {
            let delay = if pending.owed > 0 && pending.order.is_range { GPU_PATIENCE_NS } else { delay };
            if pending.order.window.is_some_and(|window| now.since(window.to) >= delay) {
                pending.glimpse = Some(*glimpse.get_or_insert_with(|| processes.glimpse(timeline)));
            }
        }
        self.glimpses.extend(glimpse.map(|(at, _)| at));
        while let Some(pending) = self.pending.pop_front_if(|pending| {
            pending.glimpse.is_some_and(|(at, stacks)| {
                let mut is_named = |processes: &mut Processes| {
                    processes.stacks.as_mut().is_none_or(|all| all.have_names(stacks, timeline))
                };
                now.since(at) > PATIENCE_NS || (now.since(at) > DRAIN_DELAY_NS && is_named(processes))
            })
        }) {
            processes.diagnosis.store(timeline);
            timeline.flush();
            let (cut, cuts) = (self.cut(pending), self.cuts.clone());
            timeline.writer.sink().then(move || drop(cuts.send(cut)));
        }
    }

    /// Starts a new reel, and drops those that have nothing from `wanted` on.
    pub fn turn(&mut self, now: Nanos, wanted: Nanos, timeline: &mut Timeline) {
        let pending = self.pending.iter().filter_map(|pending| Some(pending.order.window?.from));
        let horizon = pending.fold(wanted.min(Nanos(now.0.saturating_sub(HINDSIGHT_NS))), Nanos::min);
        self.glimpses.retain(|&at| at >= horizon);
        self.reels.forget_before(horizon);
        // If there is no room for another, the one that we have will do.
        if let Ok(file) = self.reels.add(now) {
            self.outages.end(now, horizon);
            timeline.writer.start_again(now, |pipeline| pipeline.switch_to(file));
        }
    }

    pub fn results(&self) -> impl Iterator<Item = Result<Written, String>> {
        self.results.try_iter()
    }

    /// Call it once the last reel is complete.
    pub fn finish(mut self) -> Vec<Result<Written, String>> {
        while let Some(pending) = self.pending.pop_front() {
            let _ = self.cuts.send(self.cut(pending));
        }
        drop(self.cuts);
        self.results.iter().collect()
    }
}
