//! Records only some windows of a run: after a delay, inside capture ranges, between `trace start` and `trace stop`, or
//! the last few seconds.
//!
//! All events are written to spool files, and each window's trace is cut from those afterwards, by time. So an event
//! that is reported late, such as GPU work, lands in the right window. A window can also start before the recorder has
//! drained its trigger from the ring. Agents are paused outside a window, but only to lower the overhead.

mod control;
mod cut;
mod explain;
mod late_work;
mod outages;
mod placeholder;
mod spool;
mod spool_files;
mod watcher;

pub use control::{Request, sessions};
pub use watcher::subscriptions;

use crate::diagnosis::Warnings;
use crate::options::{CapturePlan, Options, RangeEnd, SnapshotRule};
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
use watcher::{FiredRule, RangeWatcher, TriggerEdge};

const SECOND: u64 = 1_000_000_000;
/// `--snapshot-on` stops after this many snapshots, so that a slow program cannot fill the disk.
const MAX_AUTOMATIC_SNAPSHOTS: u32 = 100;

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
    /// From this time a window opens, or if there is a trigger, may open. `None` while waiting for `trace start`, or
    /// when no more windows are wanted.
    armed_at: Option<Nanos>,
    /// When the present window began.
    open: Option<Nanos>,
    /// The capture ranges that are holding it open.
    open_triggers: Vec<WatchId>,
    windows_closed: u32,
    /// When `--duration` runs out.
    deadline: Nanos,
    /// When the last window closed, if the recording is to end with it.
    shutdown: Option<Nanos>,
    /// A `--snapshot-on` rule that has fired and is waiting for its snapshot.
    due_rule: Option<FiredRule>,
    /// How many snapshots those rules have taken, and the earliest time for the next.
    automatic_snapshots: u32,
    next_snapshot_at: Nanos,
    results: Vec<Result<WrittenTrace, String>>,
}

impl Capture {
    /// `file` is the trace's own file. It also returns the first spool file, which the pipeline writes to instead.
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
            last_number: 0,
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

    /// Whether the recorder should sleep only briefly, because a trigger, a snapshot, the end of a delay or a cut may
    /// come at any moment.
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
            slow_range: None,
            client,
        });
        (self.open, self.due_rule, self.windows_closed) = (None, None, self.windows_closed + 1);
        self.open_triggers.clear();
    }

    fn snapshot(&mut self, now: Nanos, reason: String, slow_range: Option<String>, client: Option<Client>) {
        self.spool.request(CutRequest {
            window: self.window(now),
            is_range: false,
            name: TraceName::Numbered,
            reason,
            slow_range,
            client,
        });
    }

    fn follow_trigger(&mut self, TriggerEdge { at, id, is_end }: TriggerEdge) {
        if !is_end && self.armed_at.is_some_and(|armed_at| at >= armed_at) && at < self.deadline {
            self.open_triggers.push(id);
            if self.open.is_none() {
                self.begin(at);
            }
            return;
        }
        let RangeEnd::Stop { windows, shut_down } = self.plan.range_end else { return };
        let Some(index) = self.open_triggers.iter().position(|&trigger| trigger == id) else { return };
        self.open_triggers.remove(index);
        if self.open_triggers.is_empty() && at < self.deadline {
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

    /// Carries out a request. After `Start` it returns the client, which is answered once the agents have resumed.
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
                client.answer(Err("it is already recording; run `trace stop` first"))
            }
            Request::Start if self.shutdown.is_some() => client.answer(Err("it is shutting down")),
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
                    None => "it is not recording; run `trace start` first",
                }))
            }
            Request::Stop => {
                self.close(now, "until trace stop", Some(client));
                (self.armed_at, self.shutdown) = (None, (!has_program).then_some(now));
            }
            Request::Snapshot => self.snapshot(now, "trace snapshot".into(), None, Some(client)),
        }
        None
    }

    /// Takes the snapshot for a rule that has fired. Snapshots are spaced by a little less than `--keep-last`, so one
    /// that has to wait still contains its slow range.
    fn take_due_snapshot(&mut self, now: Nanos, observer: &mut dyn Observer) {
        let Some(due_rule) = self.due_rule.take_if(|_| now >= self.next_snapshot_at) else { return };
        let SnapshotRule { range, limit } = &self.plan.snapshot_rules[due_rule.index];
        let reason = format!("{range} ran for over {limit:?}");
        observer.notice(&format!("taking a snapshot, because {reason}"));
        let at = due_rule.at.max(self.next_snapshot_at);
        self.snapshot(at, reason, Some(range.name.to_string()), None);
        self.automatic_snapshots += 1;
        self.next_snapshot_at = after(at, self.plan.keep_last.unwrap_or_default().mul_f64(0.9));
        if self.automatic_snapshots == MAX_AUTOMATIC_SNAPSHOTS {
            observer.notice(&format!("--snapshot-on has reached its limit of {MAX_AUTOMATIC_SNAPSHOTS} snapshots, and will take no more"));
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
        let mut awaiting_start = Vec::new();
        for (request, client) in requests {
            if let Some(client) = self.handle_request(request, client, now, has_program) {
                awaiting_start.push(client);
            }
        }

        // Agents resume a little before the delay ends, so that they miss nothing if the recorder is asleep at that
        // moment.
        let is_due = self.plan.trigger.is_none()
            && self.armed_at.is_some_and(|armed_at| armed_at.since(now) < SECOND / 10);
        let is_wanted = self.open.is_some() || is_due;
        // Agents stay on after a window closes, since a call that spans its end is written only when it returns. With
        // `--snapshot-on` they are never paused, since the range may begin before the window.
        pipeline.stages.agents.set_paused(
            !is_wanted && !self.spool.awaits_late_events() && self.plan.snapshot_rules.is_empty(),
        );
        if let Some(sampler) = &mut pipeline.stages.sampler {
            sampler.is_paused = !is_wanted
                && self.spool.is_idle()
                && (self.armed_at.is_none() || self.plan.trigger.is_none());
        }
        for client in awaiting_start {
            client.answer(Ok(self.state()));
        }

        self.spool.advance(drained, pipeline, before_cut);
        self.rotate_if_due(now, pipeline);
        for result in self.spool.results() {
            observer.notice(&match &result {
                Ok(written) => format!("wrote {}", written.path.clone().unwrap_or_default().display()),
                Err(why) => why.clone(),
            });
            self.results.push(result);
        }
        self.shutdown.is_some() && !(pipeline.stages.agents.has_gpu_api() && self.spool.awaits_late_events())
    }

    /// Starts a new spool file when that lets old events go, or gives a full disk another try.
    fn rotate_if_due(&mut self, now: Nanos, pipeline: &mut Pipeline) {
        let file_length =
            self.plan.keep_last.map_or(5 * SECOND, |keep| (after(Nanos(0), keep).0 / 4).max(SECOND));
        let (began, has_failed) = (self.spool.files.newest_began(), self.spool.outages.is_ongoing());
        let is_all_kept = self.plan.keep_last.is_none() && self.open.is_some_and(|from| from <= began);
        let (is_filling_fast, is_short_of_names) =
            pipeline.catalog().with(|catalog| (catalog.is_filling_fast(), catalog.is_short_of_labels()));
        let is_long = now.since(began) >= file_length || is_filling_fast;
        if (has_failed && now.since(began) >= SECOND) || (is_long && !is_all_kept) {
            let window = self.window(pipeline.stages.program_end().unwrap_or(now));
            self.spool.rotate(now, window.map_or(now, |window| window.from), is_short_of_names, pipeline);
        }
    }

    /// Opens and closes windows for the delay, the triggers and the duration, up to `now`.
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

    /// Closes the last window at `end`, and warns about any trigger or `--snapshot-on` range that was never seen.
    pub fn end(&mut self, end: Nanos, pipeline: &mut Pipeline, warnings: &mut Warnings) {
        self.control = None;
        self.catch_up(end, pipeline);
        self.spool.outages.observe(pipeline.writer.failures(), end);
        let tally = pipeline.tally();
        let abandoned = tally.missing.iter().filter(|((cause, _), _)| *cause == LossCause::InFlight);
        self.spool.update_pending_gpu(tally.gpu, abandoned.map(|(_, count)| count).sum());
        let program_end = pipeline.stages.program_end().filter(|_| self.plan.keep_last.is_some());
        self.close(program_end.unwrap_or(end), "until the end", None);

        let mut warn = |lines: [String; 3]| {
            warnings.add(
                WarningCode::TriggerNeverFired,
                ProcessId::NONE,
                &lines.each_ref().map(String::as_str),
            );
        };
        if self.windows_closed > 0 {
            for range in self.watcher.unseen() {
                warn(explain::unseen_snapshot_range(range, &self.watcher.names));
            }
        } else {
            warn(explain::no_window(self.plan.trigger.as_ref(), self.armed_at, end, &self.watcher.names));
            // A trace is still written, with the processes and this warning.
            let (name, reason) = (TraceName::Plain, "none".into());
            self.spool.request(CutRequest {
                window: None,
                is_range: false,
                name,
                reason,
                slow_range: None,
                client: None,
            });
        }
    }

    /// Call it once the last spool file is complete. Returns each trace that was written, or the error that prevented
    /// it.
    pub fn finish(mut self) -> Vec<Result<WrittenTrace, String>> {
        self.results.extend(self.spool.finish());
        self.placeholder.remove();
        self.results
    }
}
