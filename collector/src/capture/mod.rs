//! Records only some stretches of a run: after a delay, inside capture ranges, between `trace start` and
//! `trace stop`, or the last so many seconds.
//!
//! Everything that arrives is written to spool files, and each window is cut from them by time afterwards. That puts late
//! events, such as GPU work, in the right window, and lets a window begin before its trigger has been drained. Agents
//! are paused outside a window only to spare the program.

mod control;
mod cut;
mod outages;
mod placeholder;
mod spool;
mod spool_files;
mod watcher;

pub use control::{Request, sessions};
pub use watcher::subscriptions;

use crate::diagnosis::Warnings;
use crate::options::{CapturePlan, Options, RangeEnd, SnapshotRule, Trigger};
use crate::outcome::{Observer, WrittenTrace};
use crate::output::WatchId;
use crate::pipeline::Pipeline;
use control::{Client, Control};
use cut::{Cutter, TraceName};
use placeholder::Placeholder;
use spool::{CutRequest, Spool};
use spool_files::SpoolFiles;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;
use trace_format::{Nanos, ProcessId, Window};
use trace_vocabulary::{LossCause, WarningCode};
use watcher::{RangeWatcher, TriggerEdge};

const SECOND: u64 = 1_000_000_000;
/// Alarms stop after this many snapshots, so that a slow program cannot fill the disk.
const MAX_AUTOMATIC_SNAPSHOTS: u32 = 100;
const NAMES_SHOWN: usize = 20;

fn after(moment: Nanos, time: Duration) -> Nanos {
    Nanos(moment.0.saturating_add(time.as_nanos().min(Nanos::MAX.0.into()) as u64)).min(Nanos::MAX)
}

pub struct Capture {
    plan: CapturePlan,
    duration: Option<Duration>,
    command: String,
    control: Option<Control>,
    spool: Spool,
    watcher: RangeWatcher,
    placeholder: Placeholder,
    /// From then on a window is wanted, or a trigger for one.
    armed_at: Option<Nanos>,
    /// When the present window began.
    open: Option<Nanos>,
    /// The capture ranges that are holding it open.
    open_triggers: Vec<WatchId>,
    windows_closed: u32,
    deadline: Nanos,
    shutdown: Option<Nanos>,
    /// An alarm that has yet to have its snapshot, how many have had one, and when the next may.
    due_rule: Option<usize>,
    automatic_snapshots: u32,
    next_snapshot_at: Nanos,
    results: Vec<Result<WrittenTrace, String>>,
}

impl Capture {
    /// `file` is the trace's. Gives the first spool file too.
    pub fn new(plan: &CapturePlan, options: &Options, file: File) -> Result<(Self, File), String> {
        let control = plan.session.as_deref().map(Control::bind).transpose()?;
        let placeholder = Placeholder::write(&plan.path, file)
            .map_err(|error| format!("cannot write the trace: {error}"))?;
        let mut files = SpoolFiles::new(&plan.path);
        let first = files.add(Nanos(0))?;
        let cutter = Cutter {
            path: plan.path.clone(),
            replace: plan.replace,
            compression: options.compression,
            named_apis: options.apis,
            numbered: 0,
            placeholder: placeholder.clone(),
        };
        let capture = Self {
            plan: plan.clone(),
            placeholder,
            duration: options.duration,
            command: crate::facts::command(options),
            control,
            watcher: RangeWatcher::new(plan),
            spool: Spool::new(files, cutter).map_err(|error| format!("cannot start a thread: {error}"))?,
            armed_at: (!plan.start_later).then(|| after(Nanos(0), plan.delay)),
            open: None,
            open_triggers: Vec::new(),
            windows_closed: 0,
            deadline: Nanos::MAX,
            shutdown: None,
            due_rule: None,
            automatic_snapshots: 0,
            next_snapshot_at: Nanos(0),
            results: Vec::new(),
        };
        Ok((capture, first))
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.control.as_ref().map(AsFd::as_fd)
    }

    /// Whether something may be due at any moment: a trigger, an alarm, the end of a delay, or a cut.
    pub fn is_watching(&self) -> bool {
        let is_waiting = self.armed_at.is_some() && (self.open.is_none() || self.plan.trigger.is_some());
        is_waiting || !self.plan.snapshot_rules.is_empty() || !self.spool.is_idle()
    }

    /// What would be kept of the present window if it ended at `to`.
    fn window(&self, to: Nanos) -> Option<Window> {
        let oldest = self.plan.keep_last.map_or(0, |keep| to.0.saturating_sub(after(Nanos(0), keep).0));
        self.open.map(|from| Window { from: from.max(Nanos(oldest)), to: to.max(from) })
    }

    fn begin(&mut self, at: Nanos) {
        self.open = Some(at);
        self.deadline = self.deadline.min(self.duration.map_or(Nanos::MAX, |duration| after(at, duration)));
    }

    fn close(&mut self, at: Nanos, reason: &str, client: Option<Client>) {
        let Some(window) = self.window(at) else { return };
        let repeats = matches!(self.plan.range_end, RangeEnd::Stop { windows: 2.., .. });
        let name = if self.windows_closed > 0 || (repeats && self.plan.trigger.is_some()) {
            TraceName::Numbered
        } else {
            TraceName::Plain
        };
        let is_range = self.plan.trigger.is_some() && self.plan.keep_last.is_none();
        self.spool.request(CutRequest {
            window: Some(window),
            is_range,
            name,
            reason: reason.into(),
            client,
        });
        (self.open, self.due_rule, self.windows_closed) = (None, None, self.windows_closed + 1);
        self.open_triggers.clear();
    }

    fn snapshot(&mut self, now: Nanos, reason: String, client: Option<Client>) {
        self.spool.request(CutRequest {
            window: self.window(now),
            is_range: false,
            name: TraceName::Numbered,
            reason,
            client,
        });
    }

    fn follow_trigger(&mut self, TriggerEdge { at, id, is_end }: TriggerEdge) {
        if !is_end && self.armed_at.is_some_and(|armed_at| at >= armed_at) && at < self.deadline {
            self.open_triggers.push(id);
            if self.open.is_none() {
                self.begin(at);
            }
        } else if let RangeEnd::Stop { windows, shut_down } = self.plan.range_end
            && self.open_triggers.extract_if(.., |trigger| *trigger == id).count() > 0
            && self.open_triggers.is_empty()
            && at < self.deadline
        {
            self.close(at, "a capture range", None);
            if self.windows_closed >= windows {
                (self.armed_at, self.shutdown) = (None, shut_down.then_some(at));
            }
        }
    }

    fn state(&self) -> &'static str {
        match (self.open, self.armed_at) {
            (Some(_), _) => "recording",
            (None, Some(_)) => "waiting",
            (None, None) => "stopped",
        }
    }

    fn handle_request(
        &mut self,
        request: Request,
        client: Client,
        now: Nanos,
        has_program: bool,
    ) -> Option<Client> {
        match request {
            Request::Status => {
                let (state, pid) = (self.state(), std::process::id());
                let output = std::path::absolute(&self.plan.path).unwrap_or_default();
                let status = serde_json::json!({
                    "name": self.plan.session, "state": state, "pid": pid,
                    "output": output.to_string_lossy(), "command": self.command,
                });
                client.answer(Ok(&status.to_string()));
            }
            Request::Start if self.open.is_some() => {
                client.answer(Err("it is recording already; `trace stop` ends that"))
            }
            Request::Start if self.shutdown.is_some() => client.answer(Err("it is ending")),
            Request::Start => {
                self.armed_at = Some(now);
                if self.plan.trigger.is_none() {
                    self.begin(now);
                }
                return Some(client);
            }
            Request::Stop | Request::Snapshot if self.open.is_none() => {
                client.answer(Err(match self.armed_at {
                    Some(_) => "it is not recording yet; it is waiting for its --delay or its capture range",
                    None => "it is not recording; `trace start` begins that",
                }))
            }
            Request::Stop => {
                self.close(now, "until trace stop", Some(client));
                (self.armed_at, self.shutdown) = (None, (!has_program).then_some(now));
            }
            Request::Snapshot => self.snapshot(now, "trace snapshot".into(), Some(client)),
        }
        None
    }

    /// A snapshot that is put off still has its range, since snapshots are then one kept length apart.
    fn take_due_snapshot(&mut self, now: Nanos, observer: &mut dyn Observer) {
        let Some(due_rule) = self.due_rule.take_if(|_| now >= self.next_snapshot_at) else { return };
        let SnapshotRule { range, limit } = &self.plan.snapshot_rules[due_rule];
        let reason = format!("{range} ran for over {limit:?}");
        observer.notice(&format!("taking a snapshot, because {reason}"));
        self.snapshot(now, reason, None);
        self.automatic_snapshots += 1;
        self.next_snapshot_at = after(now, self.plan.keep_last.unwrap_or_default().mul_f64(0.9));
        if self.automatic_snapshots == MAX_AUTOMATIC_SNAPSHOTS {
            observer.notice(&format!("that makes {MAX_AUTOMATIC_SNAPSHOTS}, so --snapshot-on takes no more"));
            self.next_snapshot_at = Nanos::MAX;
        }
    }

    /// Acts on what has happened up to `drained`. True when the recording is to end.
    pub fn step(
        &mut self,
        drained: Nanos,
        has_program: bool,
        pipeline: &mut Pipeline,
        before_cut: impl FnMut(&Pipeline),
        observer: &mut dyn Observer,
    ) -> bool {
        let now = pipeline.now();
        self.catch_up(now, pipeline);
        let fired = self.watcher.take_due_rule(drained);
        self.due_rule = self.due_rule.or(fired).filter(|_| self.open.is_some());
        self.take_due_snapshot(now, observer);
        let requests = self.control.as_mut().map_or(Vec::new(), Control::requests);
        let awaiting_start: Vec<_> = requests
            .into_iter()
            .filter_map(|(request, client)| self.handle_request(request, client, now, has_program))
            .collect();

        // A delay is over a little early for the agents, so that they miss nothing while we sleep.
        let is_due = self.plan.trigger.is_none()
            && self.armed_at.is_some_and(|armed_at| armed_at.since(now) < SECOND / 10);
        let is_wanted = self.open.is_some() || is_due;
        // A call that spans a window's end is written when it returns. An alarm's range may begin before the window.
        pipeline.stages.agents.set_paused(
            !is_wanted && !self.spool.awaits_late_events() && self.plan.snapshot_rules.is_empty(),
        );
        if let Some(sampler) = &mut pipeline.stages.sampler {
            sampler.is_paused = !is_wanted
                && self.spool.is_idle()
                && (self.armed_at.is_none() || self.plan.trigger.is_none());
        }
        awaiting_start.into_iter().for_each(|client| client.answer(Ok(self.state())));

        self.spool.advance(drained, pipeline, before_cut);
        let file_length =
            self.plan.keep_last.map_or(5 * SECOND, |keep| (after(Nanos(0), keep).0 / 4).max(SECOND));
        let (began, has_failed) = (self.spool.files.newest_began(), self.spool.outages.is_ongoing());
        let is_all_kept = self.plan.keep_last.is_none() && self.open.is_some_and(|from| from <= began);
        if (has_failed && now.since(began) >= SECOND) || (!is_all_kept && now.since(began) >= file_length) {
            self.spool.rotate(now, self.window(now).map_or(now, |window| window.from), pipeline);
        }
        for result in self.spool.results() {
            observer.notice(&match &result {
                Ok(written) => format!("wrote {}", written.path.clone().unwrap_or_default().display()),
                Err(why) => why.clone(),
            });
            self.results.push(result);
        }
        self.shutdown.is_some() && !(pipeline.stages.agents.has_gpu_api() && self.spool.awaits_late_events())
    }

    fn catch_up(&mut self, now: Nanos, pipeline: &mut Pipeline) {
        if let Some(armed_at) = self
            .armed_at
            .filter(|&armed_at| armed_at <= now && self.plan.trigger.is_none() && self.open.is_none())
        {
            self.begin(armed_at);
        }
        for edge in self.watcher.observe(pipeline.take_notices()) {
            self.follow_trigger(edge);
        }
        if now >= self.deadline && self.shutdown.is_none() {
            self.close(self.deadline, "--duration", None);
            (self.armed_at, self.shutdown) = (None, Some(self.deadline));
        }
    }

    /// Closes the last window at `end`, and warns of whatever was waited for in vain.
    pub fn end(&mut self, end: Nanos, pipeline: &mut Pipeline, all_warnings: &mut Warnings) {
        self.control = None;
        self.catch_up(end, pipeline);
        self.spool.outages.observe(pipeline.writer.failures(), end);
        let tally = pipeline.tally();
        let abandoned = tally.missing.iter().filter(|((cause, _), _)| *cause == LossCause::InFlight);
        self.spool.update_pending_gpu(tally.gpu, abandoned.map(|(_, count)| count).sum());
        self.close(end, "until the end", None);
        let names = &self.watcher.names;
        let shown: Vec<_> =
            names.iter().take(NAMES_SHOWN).map(|name| &name[..name.floor_char_boundary(80)]).collect();
        let seen = match names.len() {
            0 => "no NVTX range was seen".into(),
            1..=NAMES_SHOWN => format!("the names that were seen are: {}", shown.join(", ")),
            _ => format!("some of the names that were seen are: {}", shown.join(", ")),
        };
        let mut warnings: Vec<_> = (self.watcher.unseen().filter(|_| self.windows_closed > 0))
            .map(|range| {
                [format!("--snapshot-on never saw {range} begin"), seen.clone(), "check its spelling".into()]
            })
            .collect();
        if self.windows_closed == 0 {
            let missed;
            let [what, why, fix] = match (&self.plan.trigger, self.armed_at) {
                (_, None) => [
                    "`trace start` was never run",
                    "--start-later waits for it",
                    "run it while the program does",
                ],
                (_, Some(armed_at)) if armed_at > end => {
                    ["the program ended during --delay", "", "give a shorter one"]
                }
                (Some(Trigger::Range(range)), _) => {
                    missed = format!("the range {range} never began");
                    [&*missed, &*seen, "give -p one of them; NAME@* matches in any domain"]
                }
                _ => [
                    "cudaProfilerStart was never called",
                    "or CUDA was not being traced, as another warning would say",
                    "call it around the work that matters, or leave out --capture-range",
                ],
            }
            .map(String::from);
            warnings.push([format!("there are no events, because {what}"), why, fix]);
            let reason = "none".into();
            self.spool.request(CutRequest {
                window: None,
                is_range: false,
                name: TraceName::Plain,
                reason,
                client: None,
            });
        }
        for lines in warnings {
            all_warnings.add(
                WarningCode::TriggerNeverFired,
                ProcessId::NONE,
                &lines.each_ref().map(String::as_str),
            );
        }
    }

    /// Call it once the last spool file is complete. Gives every trace that was, or was to be, written.
    pub fn finish(mut self) -> Vec<Result<WrittenTrace, String>> {
        self.results.extend(self.spool.finish());
        self.placeholder.remove();
        self.results
    }
}
