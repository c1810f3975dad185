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
mod watch;

pub use control::{Request, sessions};
pub use watch::subscriptions;

use crate::diagnosis::Warnings;
use crate::options::{Alarm, Options, Plan, RangeEnd, Trigger};
use crate::outcome::{Observer, Written};
use crate::output::WatchId;
use crate::pipeline::Pipeline;
use control::{Caller, Control};
use cut::{Cutter, Name};
use placeholder::Placeholder;
use spool::{Order, Spool};
use spool_files::SpoolFiles;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;
use trace_format::{Nanos, ProcessId, Window};
use trace_vocabulary::{LossCause, WarningCode};
use watch::{TriggerEdge, Watch};

const SECOND: u64 = 1_000_000_000;
/// Alarms stop after this many snapshots, so that a slow program cannot fill the disk.
const MAX_ALARMS: u32 = 100;
const NAMES_SHOWN: usize = 20;

fn after(moment: Nanos, time: Duration) -> Nanos {
    Nanos(moment.0.saturating_add(time.as_nanos().min(Nanos::MAX.0.into()) as u64)).min(Nanos::MAX)
}

pub struct Capture {
    plan: Plan,
    duration: Option<Duration>,
    command: String,
    control: Option<Control>,
    spool: Spool,
    watch: Watch,
    placeholder: Placeholder,
    /// From then on a window is wanted, or a trigger for one.
    armed: Option<Nanos>,
    /// When the present window began.
    open: Option<Nanos>,
    /// The capture ranges that are holding it open.
    holders: Vec<WatchId>,
    closed: u32,
    deadline: Nanos,
    shutdown: Option<Nanos>,
    /// An alarm that has yet to have its snapshot, how many have had one, and when the next may.
    alarm: Option<usize>,
    alarms_answered: u32,
    next_alarm: Nanos,
    results: Vec<Result<Written, String>>,
}

impl Capture {
    /// `file` is the trace's. Gives the first spool file too.
    pub fn new(plan: &Plan, options: &Options, file: File) -> Result<(Self, File), String> {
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
            watch: Watch::new(plan),
            spool: Spool::new(files, cutter).map_err(|error| format!("cannot start a thread: {error}"))?,
            armed: (!plan.start_later).then(|| after(Nanos(0), plan.delay)),
            open: None,
            holders: Vec::new(),
            closed: 0,
            deadline: Nanos::MAX,
            shutdown: None,
            alarm: None,
            alarms_answered: 0,
            next_alarm: Nanos(0),
            results: Vec::new(),
        };
        Ok((capture, first))
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.control.as_ref().map(AsFd::as_fd)
    }

    /// Whether something may be due at any moment: a trigger, an alarm, the end of a delay, or a cut.
    pub fn is_watching(&self) -> bool {
        let is_waiting = self.armed.is_some() && (self.open.is_none() || self.plan.trigger.is_some());
        is_waiting || !self.plan.alarms.is_empty() || !self.spool.is_idle()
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

    fn close(&mut self, at: Nanos, occasion: &str, caller: Option<Caller>) {
        let Some(window) = self.window(at) else { return };
        let repeats = matches!(self.plan.range_end, RangeEnd::Stop { windows: 2.., .. });
        let name = if self.closed > 0 || (repeats && self.plan.trigger.is_some()) {
            Name::Numbered
        } else {
            Name::Plain
        };
        let is_range = self.plan.trigger.is_some() && self.plan.keep_last.is_none();
        self.spool.order(Order { window: Some(window), is_range, name, occasion: occasion.into(), caller });
        (self.open, self.alarm, self.closed) = (None, None, self.closed + 1);
        self.holders.clear();
    }

    fn snapshot(&mut self, now: Nanos, occasion: String, caller: Option<Caller>) {
        self.spool.order(Order {
            window: self.window(now),
            is_range: false,
            name: Name::Numbered,
            occasion,
            caller,
        });
    }

    fn follow_trigger(&mut self, TriggerEdge { at, id, is_end }: TriggerEdge) {
        if !is_end && self.armed.is_some_and(|armed| at >= armed) && at < self.deadline {
            self.holders.push(id);
            if self.open.is_none() {
                self.begin(at);
            }
        } else if let RangeEnd::Stop { windows, shut_down } = self.plan.range_end
            && self.holders.extract_if(.., |holder| *holder == id).count() > 0
            && self.holders.is_empty()
            && at < self.deadline
        {
            self.close(at, "a capture range", None);
            if self.closed >= windows {
                (self.armed, self.shutdown) = (None, shut_down.then_some(at));
            }
        }
    }

    fn state(&self) -> &'static str {
        match (self.open, self.armed) {
            (Some(_), _) => "recording",
            (None, Some(_)) => "waiting",
            (None, None) => "stopped",
        }
    }

    fn obey(&mut self, request: Request, caller: Caller, now: Nanos, has_program: bool) -> Option<Caller> {
        match request {
            Request::Status => {
                let (state, pid) = (self.state(), std::process::id());
                let output = std::path::absolute(&self.plan.path).unwrap_or_default();
                let status = serde_json::json!({
                    "name": self.plan.session, "state": state, "pid": pid,
                    "output": output.to_string_lossy(), "command": self.command,
                });
                caller.answer(Ok(&status.to_string()));
            }
            Request::Start if self.open.is_some() => {
                caller.answer(Err("it is recording already; `trace stop` ends that"))
            }
            Request::Start if self.shutdown.is_some() => caller.answer(Err("it is ending")),
            Request::Start => {
                self.armed = Some(now);
                if self.plan.trigger.is_none() {
                    self.begin(now);
                }
                return Some(caller);
            }
            Request::Stop | Request::Snapshot if self.open.is_none() => {
                caller.answer(Err(match self.armed {
                    Some(_) => "it is not recording yet; it is waiting for its --delay or its capture range",
                    None => "it is not recording; `trace start` begins that",
                }))
            }
            Request::Stop => {
                self.close(now, "until trace stop", Some(caller));
                (self.armed, self.shutdown) = (None, (!has_program).then_some(now));
            }
            Request::Snapshot => self.snapshot(now, "trace snapshot".into(), Some(caller)),
        }
        None
    }

    /// A snapshot that is put off still has its range, since snapshots are then one kept length apart.
    fn answer_alarm(&mut self, now: Nanos, observer: &mut dyn Observer) {
        let Some(alarm) = self.alarm.take_if(|_| now >= self.next_alarm) else { return };
        let Alarm { range, limit } = &self.plan.alarms[alarm];
        let occasion = format!("{range} ran for over {limit:?}");
        observer.notice(&format!("taking a snapshot, because {occasion}"));
        self.snapshot(now, occasion, None);
        self.alarms_answered += 1;
        self.next_alarm = after(now, self.plan.keep_last.unwrap_or_default().mul_f64(0.9));
        if self.alarms_answered == MAX_ALARMS {
            observer.notice(&format!("that makes {MAX_ALARMS}, so --snapshot-on takes no more"));
            self.next_alarm = Nanos::MAX;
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
        let rung = self.watch.take_alarm(drained);
        self.alarm = self.alarm.or(rung).filter(|_| self.open.is_some());
        self.answer_alarm(now, observer);
        let requests = self.control.as_mut().map_or(Vec::new(), Control::requests);
        let starters: Vec<_> = requests
            .into_iter()
            .filter_map(|(request, caller)| self.obey(request, caller, now, has_program))
            .collect();

        // A delay is over a little early for the agents, so that they miss nothing while we sleep.
        let is_due =
            self.plan.trigger.is_none() && self.armed.is_some_and(|armed| armed.since(now) < SECOND / 10);
        let is_wanted = self.open.is_some() || is_due;
        // A call that spans a window's end is written when it returns. An alarm's range may begin before the window.
        pipeline
            .stages
            .agents
            .set_paused(!is_wanted && !self.spool.is_gathering() && self.plan.alarms.is_empty());
        if let Some(sampler) = &mut pipeline.stages.sampler {
            sampler.is_paused =
                !is_wanted && self.spool.is_idle() && (self.armed.is_none() || self.plan.trigger.is_none());
        }
        starters.into_iter().for_each(|caller| caller.answer(Ok(self.state())));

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
        self.shutdown.is_some() && !(pipeline.stages.agents.has_gpu_api() && self.spool.is_gathering())
    }

    fn catch_up(&mut self, now: Nanos, pipeline: &mut Pipeline) {
        if let Some(armed) =
            self.armed.filter(|&armed| armed <= now && self.plan.trigger.is_none() && self.open.is_none())
        {
            self.begin(armed);
        }
        for edge in self.watch.observe(pipeline.take_notices()) {
            self.follow_trigger(edge);
        }
        if now >= self.deadline && self.shutdown.is_none() {
            self.close(self.deadline, "--duration", None);
            (self.armed, self.shutdown) = (None, Some(self.deadline));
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
        let names = &self.watch.names;
        let shown: Vec<_> =
            names.iter().take(NAMES_SHOWN).map(|name| &name[..name.floor_char_boundary(80)]).collect();
        let seen = match names.len() {
            0 => "no NVTX range was seen".into(),
            1..=NAMES_SHOWN => format!("the names that were seen are: {}", shown.join(", ")),
            _ => format!("some of the names that were seen are: {}", shown.join(", ")),
        };
        let mut warnings: Vec<_> = (self.watch.unseen().filter(|_| self.closed > 0))
            .map(|range| {
                [format!("--snapshot-on never saw {range} begin"), seen.clone(), "check its spelling".into()]
            })
            .collect();
        if self.closed == 0 {
            let missed;
            let [what, why, fix] = match (&self.plan.trigger, self.armed) {
                (_, None) => [
                    "`trace start` was never run",
                    "--start-later waits for it",
                    "run it while the program does",
                ],
                (_, Some(armed)) if armed > end => {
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
            let occasion = "none".into();
            self.spool.order(Order {
                window: None,
                is_range: false,
                name: Name::Plain,
                occasion,
                caller: None,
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
    pub fn finish(mut self) -> Vec<Result<Written, String>> {
        self.results.extend(self.spool.finish());
        self.placeholder.remove();
        self.results
    }
}
