//! Explains what is missing from a recording, from the evidence that each process left.

pub mod advice;
mod evidence;
mod losses;

pub use evidence::{Evidence, Reach, Subject};
pub use losses::loss;

use crate::stacks::Coverage;
use crate::symbols::Refusal;
use crate::timeline::{Timeline, Warned};
use crate::{ApiState, Options};
use std::io;
use trace_format::ProcessId;
use trace_ringbuf::{Api, Apis, Obstacle, Status};

/// Past this many different findings, more are only counted.
const MOST_FINDINGS: usize = 100;

/// A warning about a process, which stands for every process that earned the same one.
struct Finding {
    code: &'static str,
    /// Comes before the process's name.
    headline: String,
    subject: Subject,
    lines: [String; 2],
    others: u64,
    /// Its warning, and how many others that tells of.
    stored: Option<(Warned, u64)>,
}

pub struct Diagnosis {
    named: Option<Apis>,
    traced: Apis,
    launched: bool,
    findings: Vec<Finding>,
    mapped: Apis,
    hooked: Apis,
    unhooked: Apis,
    /// Some process was open to inspection, by the agent or by its mappings.
    saw_inside: bool,
    /// What the agents said, for `-vv`.
    pub details: Vec<String>,
}

impl Diagnosis {
    pub fn new(options: &Options, followed: bool) -> Self {
        Self {
            named: options.apis,
            traced: options.traced_apis(),
            launched: !options.command.is_empty(),
            findings: Vec::new(),

            mapped: Apis::default(),
            hooked: Apis::default(),
            unhooked: Apis::default(),
            saw_inside: followed,
            details: Vec::new(),
        }
    }

    fn find(&mut self, code: &'static str, headline: String, subject: &Subject, lines: [&str; 2]) {
        let full = self.findings.len() >= MOST_FINDINGS;
        let same = |known: &&mut Finding| {
            known.code == code
                && (full
                    || (known.headline == headline
                        && known.subject.name == subject.name
                        && known.lines == lines))
        };
        match self.findings.iter_mut().find(same) {
            Some(known) => known.others += u64::from(known.subject.pid != subject.pid),
            None => self.findings.push(Finding {
                code,
                headline,
                subject: subject.clone(),
                lines: lines.map(String::from),
                others: 0,
                stored: None,
            }),
        }
    }

    /// Notes a program that the agent cannot enter, and gives the code for that.
    pub fn blocked(&mut self, subject: &Subject, obstacle: Obstacle) -> &'static str {
        let [code, why, fix] = advice::obstacle(obstacle);
        // Python's ctypes runs this static program to find libraries, and it uses no API.
        if self.traced != Apis::default() && subject.name != "ldconfig" {
            self.find(code, "no API events from".into(), subject, [why, fix]);
        }
        code
    }

    /// Takes the evidence of a process that has ended. Returns why it was not traced, or nothing if it was.
    pub fn examine(&mut self, subject: &Subject, reach: Reach, evidence: Evidence) -> &'static str {
        if reach == Reach::NotLaunched {
            return "not-launched";
        }
        self.saw_inside |= reach == Reach::Traced;
        evidence.libraries.iter().for_each(|(api, ..)| self.mapped.insert(*api));
        for (api, _, path) in &evidence.hooked {
            self.hooked.insert(*api);
            self.details.push(format!("{subject}: following {} {path}", api.title()));
        }
        for &(tid, reason) in &evidence.corrupt_rings {
            let why = format!(
                "the ring of thread {tid} was set aside, because {reason}; other threads' events are kept"
            );
            let fix = "something in the program wrote over memory that is not its own; run it under AddressSanitizer";
            self.find(
                "ring-corrupt",
                "an unknown number of events were lost from".into(),
                subject,
                [&why, fix],
            );
        }
        self.examine_hooks(subject, reach, &evidence);
        match (reach, &evidence.arena_error) {
            _ if self.traced == Apis::default() => "no API was asked for",
            (_, Some(error)) => {
                let why = format!("the recorder could not map its rings: {error}");
                self.find(
                    "events-lost",
                    "no API events from".into(),
                    subject,
                    [&why, "raise `ulimit -v` and `ulimit -n`"],
                );
                "its rings could not be mapped"
            }
            (Reach::Traced | Reach::NotLaunched, _) => "",
            (Reach::Blocked(obstacle), _) => self.blocked(subject, obstacle),
            // The shell that `system` starts with a cleared environment. Its children do get the agent.
            (Reach::Absent, _) if subject.name == "sh" => "agent-not-loaded",
            (Reach::Absent, _) => {
                let why = "the agent never started in it: it failed to load its libraries, its environment was cleared \
                           by a raw system call, or it could not reach the recorder";
                let fix = "check that it runs untraced, and that LD_PRELOAD and TRACE_SESSION reach it (-v shows them)";
                self.find("agent-not-loaded", "no API events from".into(), subject, [why, fix]);
                "agent-not-loaded"
            }
        }
    }

    fn examine_hooks(&mut self, subject: &Subject, reach: Reach, evidence: &Evidence) {
        let said = |api, wanted| {
            evidence.statuses.iter().any(|&(about, status, _)| (about, status) == (api, wanted))
        };
        let missing = |api: Api| format!("{} events are missing from", api.title());
        for (api, status, detail) in &evidence.statuses {
            self.details.push(format!("{subject}: {}: {detail}", api.title()));
            match status {
                Status::InitFailed if !said(*api, Status::InitSucceeded) => {
                    let headline = format!("{} found no driver or device in", api.title());
                    self.find("gpu-init-failed", headline, subject, [detail, advice::init_failed(*api)]);
                }
                Status::Missing | Status::Busy => {
                    self.unhooked.insert(*api);
                    let (code, fix) = if *status == Status::Busy {
                        ("cupti-busy", advice::CUPTI_BUSY)
                    } else {
                        ("cupti-missing", advice::CUPTI_MISSING)
                    };
                    self.find(code, missing(*api), subject, [detail, fix]);
                }
                Status::Buffering if !said(*api, Status::Flushed) => {
                    self.find(
                        "tail-missing",
                        format!("the last {} events may be missing from", api.title()),
                        subject,
                        advice::TAIL_MISSING,
                    );
                }
                Status::NoTimestamps => {
                    let fix = "GPU times need OpenGL 3.3 or a timer query extension, or a Vulkan graphics or compute queue with timestamps";
                    self.find(
                        "no-timestamps",
                        format!("no {} GPU times from", api.title()),
                        subject,
                        [detail, fix],
                    );
                }
                Status::Confined => {
                    let why = "it put itself under seccomp, so the agent makes no more system calls there: new threads \
                               and children give no events, and in strict mode nor does the thread that asked";
                    self.find("seccomp", "the agent stood down in".into(), subject, [why, advice::SECCOMP]);
                }
                Status::NotHooked => {
                    self.unhooked.insert(*api);
                    self.find(
                        "api-not-hooked",
                        missing(*api),
                        subject,
                        [detail, "everything else in it was recorded"],
                    );
                }
                _ => {}
            }
        }
        // The CUDA driver comes to the agent when it is initialised, which it cannot be without a GPU.
        let has_driver = evidence.libraries.iter().any(|(api, ..)| *api == Api::Cuda);
        if has_driver && reach == Reach::Traced && self.traced.contains(Api::Cuda) {
            self.hooked.insert(Api::Cuda);
            if evidence.statuses.iter().all(|(api, ..)| *api != Api::Cuda) && !advice::has_nvidia_device() {
                let lines =
                    ["it loaded libcuda, but there is no /dev/nvidiactl", advice::init_failed(Api::Cuda)];
                self.find("gpu-init-failed", "CUDA found no driver or device in".into(), subject, lines);
            }
        }
        let traced =
            self.traced.iter().filter(|&api| api != Api::Cuda || reach != Reach::Traced).collect::<Apis>();
        for (api, path) in
            evidence.unhooked().filter(|&(api, _)| traced.contains(api) && !said(api, Status::NotHooked))
        {
            self.unhooked.insert(api);
            let (why, fix) = match reach {
                Reach::Traced => (
                    "the agent did not see it load: it was opened with dlmopen or built without the usual start files, \
                     or the program was built with -pg",
                    "link the program to it, load it with dlopen, or add it to LD_PRELOAD",
                ),
                _ => ("the agent is not in that process", "see the other warning about it"),
            };
            self.find(
                "api-not-hooked",
                missing(api),
                subject,
                [&format!("it mapped {}, but {why}", path.display()), fix],
            );
        }
    }

    /// Stores the findings that are new or have grown, so that even a truncated trace has them.
    pub fn store(&mut self, timeline: &mut Timeline) {
        for Finding { code, headline, subject, lines: [why, fix], others, stored } in &mut self.findings {
            let more = if *others > 0 { format!(" and {others} more like it") } else { String::new() };
            let lines = [&*format!("{headline} {subject}{more}"), why, fix];
            let (warned, told) =
                stored.get_or_insert_with(|| (timeline.warn(code, subject.id, &lines), *others));
            if std::mem::replace(told, *others) != *others {
                timeline.reword(*warned, &lines);
            }
        }
    }

    fn state(&self, api: Api, timeline: &Timeline) -> ApiState {
        let recorded = timeline.tally.api[api as usize];
        match () {
            _ if self.named.is_some_and(|named| !named.contains(api)) => ApiState::NotAsked,
            _ if recorded > 0 || timeline.tally.lost(|source| source == api.name()) > 0 => {
                ApiState::Used(recorded)
            }
            _ if !self.launched => ApiState::NeedsLaunch,
            _ if self.unhooked.contains(api) => ApiState::NotHooked,
            _ if self.hooked.contains(api) || (api == Api::Osrt && self.saw_inside) => ApiState::NeverCalled,
            _ if self.saw_inside => ApiState::NotLoaded,
            _ => ApiState::Unknown,
        }
    }

    /// Stores every remaining warning, and gives each API's state.
    pub fn conclude(
        mut self,
        options: &Options,
        (coverage, refusals): (Vec<Coverage>, Vec<Refusal>),
        timeline: &mut Timeline,
    ) -> Vec<(Api, ApiState)> {
        self.store(timeline);
        let states = Api::ALL.map(|api| (api, self.state(api, timeline)));
        let named = states.iter().filter(|(api, _)| self.named.is_some_and(|named| named.contains(*api)));
        let mut reasons = Vec::new();
        for &(api, state) in &states {
            reasons.extend(self.explain(api, state, timeline));
        }
        let tally = &timeline.tally;
        let used = |(_, state): &(Api, ApiState)| matches!(state, ApiState::Used(_));
        if named.clone().count() > 0 && !named.clone().any(used) {
            let titles: Vec<_> = named.map(|(api, _)| api.title()).collect();
            let headline = format!("there were no events from {}", titles.join(" or "));
            timeline.warn("no-events", ProcessId::NONE, &[&headline, &reasons.join("; "), advice::NO_EVENTS]);
        } else if !states.iter().any(used)
            && tally.gpu + tally.samples == 0
            && (self.launched || tally.switches + tally.counters == 0)
        {
            let why = match options.samples.map(|_| options.sampling_hz) {
                _ if timeline.warnings.iter().any(|warning| warning.code == "perf-denied") => {
                    "it could not be sampled".into()
                }
                Some(hz) => format!("it ran too briefly to be sampled at {hz} Hz"),
                None => "sampling was off".into(),
            };
            let why = format!("the program called no traced API, and {why}");
            let fix = "record a longer run with sampling on, or mark its phases with NVTX ranges";
            timeline.warn(
                "no-events",
                ProcessId::NONE,
                &["there were no events from any API, and no samples", &why, fix],
            );
        }
        losses::warn(options.windows.is_some(), timeline);
        warn_of_missing_symbols(&coverage, timeline);
        for lines in refusals.iter().map(Refusal::lines) {
            timeline.warn(Refusal::CODE, ProcessId::NONE, &lines.each_ref().map(String::as_str));
        }
        states.into()
    }

    /// Warns of an API that gave nothing, if that could be a surprise. Returns the reason, in brief.
    fn explain(&self, api: Api, state: ApiState, timeline: &mut Timeline) -> Option<String> {
        let (title, named) = (api.title(), self.named.is_some_and(|named| named.contains(api)));
        let (code, what, lines) = match state {
            ApiState::NeedsLaunch if named => {
                return Some(format!("{title} calls need a launch: `trace record PROGRAM`"));
            }
            ApiState::NeverCalled if api == Api::Osrt && named => {
                return Some("no blocking call lasted as long as --osrt-threshold".into());
            }
            ApiState::NotLoaded if named => ("api-not-loaded", "was never loaded", advice::not_loaded(api)),
            ApiState::NeverCalled if named => (
                "api-not-called",
                "was loaded and hooked, but never called",
                [
                    "the program ended early, or took a path that does not use it",
                    "check its output, and the options that choose its back end",
                ],
            ),
            ApiState::NotHooked | ApiState::Unknown if named => {
                return Some(format!("the agent could not follow {title}"));
            }
            _ => return None,
        };
        let reason = format!("{title} {what}");
        timeline.warn(code, ProcessId::NONE, &[&reason, lines[0], lines[1]]);
        Some(reason)
    }
}

pub fn warn_of_perf(error: &io::Error, timeline: &mut Timeline) {
    let [why, fix] = advice::perf_denied(error);
    let headline = "no CPU samples or context switches, because the kernel refused perf events; API tracing carried on, and threads' times came from /proc";
    timeline.warn("perf-denied", ProcessId::NONE, &[headline, &why, &fix]);
}

fn warn_of_missing_symbols(coverage: &[Coverage], timeline: &mut Timeline) {
    let total = timeline.tally.samples;
    for module in coverage
        .iter()
        .filter(|module| module.named * 10 < module.samples && module.samples >= 50.max(total.div_ceil(20)))
    {
        let headline = format!(
            "{} has {}% of the samples and {} function names",
            module.path,
            100 * module.samples / total,
            if module.named == 0 { "no" } else { "few" }
        );
        let [why, fix] = advice::no_symbols(module);
        timeline.warn("no-symbols", ProcessId::NONE, &[&headline, &why, &fix]);
    }
}
