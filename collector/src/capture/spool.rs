//! Turns a closed window into a trace. It waits for late events and function names, and then passes the window to the
//! cutting thread.

use super::control::Client;
use super::cut::{Cut, Cutter, TraceName};
use super::outages::Outages;
use super::spool_files::SpoolFiles;
use crate::outcome::{Warning, WrittenTrace};
use crate::pipeline::Pipeline;
use crossbeam::channel::{Receiver, Sender, unbounded};
use std::collections::VecDeque;
use std::io;
use trace_format::{Nanos, Window};
use trace_vocabulary::WarningCode;

/// How long to wait for late GPU work. It is reported only after it has finished, and some drivers report in batches,
/// every 200 ms.
const GPU_DELAY_NS: u64 = 500_000_000;
/// Long enough for every ring and perf buffer to be drained twice.
const DRAIN_DELAY_NS: u64 = 20_000_000;
/// How long a cut waits for stacks and their names.
const MAX_NAMING_WAIT_NS: u64 = 10_000_000_000;
/// How long a capture range waits for the GPU work that it launched.
const MAX_GPU_WAIT_NS: u64 = 5_000_000_000;
/// A trigger is found at most this long after it fired, unless the recorder is starved.
const MAX_TRIGGER_DELAY_NS: u64 = 5_000_000_000;

pub struct CutRequest {
    pub window: Option<Window>,
    pub is_range: bool,
    pub name: TraceName,
    pub reason: String,
    pub slow_range: Option<String>,
    pub client: Option<Client>,
}

struct PendingCut {
    request: CutRequest,
    /// The time of its checkpoint, at which the spans that had not ended were written as open.
    checkpoint: Option<Nanos>,
    /// Its stacks have all been unwound, and their names asked for.
    has_asked_for_names: bool,
    /// What the total count of GPU work will be once everything in flight at the end of the window has been reported.
    expected: Option<u64>,
    /// How much of that work has not been reported yet.
    pending_gpu: u64,
}

impl PendingCut {
    /// Whether its events have their stacks and names, or have waited too long for them.
    fn is_ready(&mut self, now: Nanos, pipeline: &mut Pipeline) -> bool {
        let Some(at) = self.checkpoint else { return false };
        if now.since(at) > MAX_NAMING_WAIT_NS {
            return true;
        }
        if now.since(at) <= DRAIN_DELAY_NS || pipeline.pending_stacks(at) > 0 {
            return false;
        }
        let Some(naming) = &mut pipeline.naming else { return true };
        if !self.has_asked_for_names {
            self.has_asked_for_names = true;
            naming.request_all_urgently();
        }
        naming.symbolizer.hurry();
        naming.collect(false) == 0
    }
}

pub struct Spool {
    pub files: SpoolFiles,
    pub outages: Outages,
    pending: VecDeque<PendingCut>,
    checkpoints: Vec<Nanos>,
    cuts: Sender<(Cut, Option<Client>)>,
    results: Receiver<Result<WrittenTrace, String>>,
}

impl Spool {
    pub fn new(files: SpoolFiles, mut cutter: Cutter) -> io::Result<Self> {
        let ((cuts, queue), (finished, results)) = (unbounded::<(Cut, Option<Client>)>(), unbounded());
        std::thread::Builder::new().name("trace-cut".into()).spawn(move || {
            for (cut, client) in queue {
                let result = cutter.write(&cut);
                if let Some(client) = client {
                    let path = result.as_ref().map(|written| {
                        let path = written.path.clone().unwrap_or_default();
                        path.canonicalize().unwrap_or(path).display().to_string()
                    });
                    client.answer(path.as_deref().map_err(|why| why.as_str()));
                }
                let _ = finished.send(result);
            }
        })?;
        Ok(Self {
            files,
            outages: Outages::default(),
            pending: VecDeque::new(),
            checkpoints: Vec::new(),
            cuts,
            results,
        })
    }

    pub fn request(&mut self, request: CutRequest) {
        self.pending.push_back(PendingCut {
            request,
            checkpoint: None,
            has_asked_for_names: false,
            expected: None,
            pending_gpu: 0,
        });
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// Whether a window that has closed is still waiting for its late events.
    pub fn awaits_late_events(&self) -> bool {
        self.pending.iter().any(|pending| pending.checkpoint.is_none() && pending.request.window.is_some())
    }

    /// Works out how much GPU work each window still lacks, from how much has been `written` and how much is `in_flight`.
    pub fn update_pending_gpu(&mut self, written: u64, in_flight: u64) {
        for pending in self.pending.iter_mut().filter(|pending| pending.checkpoint.is_none()) {
            let expected = *pending.expected.get_or_insert(written + in_flight);
            pending.pending_gpu = expected.saturating_sub(written).min(in_flight);
        }
    }

    fn cut(&self, PendingCut { request, checkpoint, pending_gpu, .. }: PendingCut) -> (Cut, Option<Client>) {
        let CutRequest { window, is_range, name, reason, slow_range, client } = request;
        let other_checkpoints =
            self.checkpoints.iter().copied().filter(|&at| Some(at) != checkpoint).collect();
        let delivered = window.map_or(Nanos(0), |window| Nanos(window.to.0 + GPU_DELAY_NS));
        let unfinished = (pending_gpu > 0).then(|| Warning {
            code: WarningCode::TailMissing,
            message: format!(
                "the last {pending_gpu} pieces of GPU work are missing from this window\n\
                 they were launched before the window ended, but had not finished when it was written\n\
                 if the GPU is not hung, wait for that work inside the window"
            ),
        });
        let warnings =
            window.and_then(|window| self.outages.warning(window)).into_iter().chain(unfinished).collect();
        let (files, latest) = (self.files.all(), checkpoint.unwrap_or(Nanos::MAX));
        (
            Cut {
                window,
                is_range,
                name,
                reason,
                slow_range,
                files,
                other_checkpoints,
                delivered,
                latest,
                warnings,
            },
            client,
        )
    }

    /// Moves each closed window a step closer to being cut. The rings have been drained up to `now`. `before_cut` is
    /// called just before a cut, to store the latest warnings and overhead.
    pub fn advance(&mut self, now: Nanos, pipeline: &mut Pipeline, mut before_cut: impl FnMut(&Pipeline)) {
        self.outages.observe(pipeline.writer.failures(), now);
        if self.awaits_late_events() {
            self.update_pending_gpu(pipeline.tally().gpu, pipeline.stages.agents.in_flight());
            self.take_checkpoint(now, pipeline);
        }
        while let Some(pending) = self.pending.pop_front_if(|pending| pending.is_ready(now, pipeline)) {
            before_cut(pipeline);
            pipeline.flush();
            let (cut, cuts) = (self.cut(pending), self.cuts.clone());
            pipeline.writer.then(move || drop(cuts.send(cut)));
        }
    }

    /// Takes a checkpoint for the windows that have waited long enough for late events.
    fn take_checkpoint(&mut self, now: Nanos, pipeline: &mut Pipeline) {
        let delay = if pipeline.stages.agents.has_gpu_api() { GPU_DELAY_NS } else { DRAIN_DELAY_NS };
        let mut checkpoint = None;
        for pending in self.pending.iter_mut().filter(|pending| pending.checkpoint.is_none()) {
            let delay =
                if pending.pending_gpu > 0 && pending.request.is_range { MAX_GPU_WAIT_NS } else { delay };
            if pending.request.window.is_some_and(|window| now.since(window.to) >= delay) {
                pending.checkpoint =
                    Some(*checkpoint.get_or_insert_with(|| pipeline.checkpoint_open_spans()));
            }
        }
        if let Some(at) = checkpoint {
            self.checkpoints.push(at);
        }
    }

    /// Starts a new spool file, and drops those that have nothing from `wanted` on. Unless it `is_short_of_names`, it
    /// keeps a few seconds more, for a trigger that is found late.
    pub fn rotate(&mut self, now: Nanos, wanted: Nanos, is_short_of_names: bool, pipeline: &mut Pipeline) {
        let margin = if is_short_of_names { DRAIN_DELAY_NS } else { MAX_TRIGGER_DELAY_NS };
        let pending = self.pending.iter().filter_map(|pending| Some(pending.request.window?.from));
        let horizon = pending.fold(wanted.min(Nanos(now.0.saturating_sub(margin))), Nanos::min);
        self.checkpoints.retain(|&at| at >= horizon);
        self.files.forget_before(horizon);
        // If there is no room for another, the one that we have will do.
        if let Ok(file) = self.files.add(now) {
            self.outages.end(now, horizon);
            pipeline.switch_to(file, self.files.newest(), self.files.oldest());
        }
    }

    pub fn results(&self) -> impl Iterator<Item = Result<WrittenTrace, String>> {
        self.results.try_iter()
    }

    /// Call it once the last spool file is complete.
    pub fn finish(mut self) -> Vec<Result<WrittenTrace, String>> {
        while let Some(pending) = self.pending.pop_front() {
            let _ = self.cuts.send(self.cut(pending));
        }
        drop(self.cuts);
        self.results.iter().collect()
    }
}
