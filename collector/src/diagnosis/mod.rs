//! Explains what is missing from a recording, from the evidence that each process left.

pub mod advice;
mod conclusion;
mod hooks;
mod losses;
mod reach;
mod warnings;

pub use losses::loss;
pub use warnings::Warnings;

use crate::agents::Evidence;
use crate::launch::program;
use crate::options::Options;
use crate::output::Catalog;
use crate::processes::{AgentHistory, ProcessIdentity};
use reach::Reach;
use std::io;
use trace_format::ProcessId;
use trace_protocol::{LibcNeed, Obstacle};
use trace_vocabulary::{Apis, UntracedReason, WarningCode};
use warnings::Warned;

/// Past this many different findings, more are only counted.
const MAX_FINDINGS: usize = 100;

/// A warning about a process, which stands for every process that earned the same one.
struct Finding {
    code: WarningCode,
    /// Comes before the process's name.
    headline: String,
    subject: ProcessIdentity,
    lines: [String; 2],
    others: u64,
    /// Its warning, and how many others that tells of.
    stored: Option<(Warned, u64)>,
}

pub struct Diagnosis {
    pub warnings: Warnings,
    libc: LibcNeed,
    named: Option<Apis>,
    traced: Apis,
    launched: bool,
    has_windows: bool,
    /// The warning that a table of the trace is full, and the count that it gives.
    overflow: Option<(Warned, u64)>,
    findings: Vec<Finding>,
    hooked: Apis,
    unhooked: Apis,
    /// Some process was open to inspection, by the agent or by its mappings.
    saw_inside: bool,
    /// What the agents said, for `-vv`.
    pub details: Vec<String>,
}

impl Diagnosis {
    pub fn new(options: &Options, has_task_records: bool, catalog: Catalog) -> Self {
        Self {
            warnings: Warnings::new(catalog),
            libc: program::libc_need(options.agent),
            named: options.apis,
            traced: options.traced_apis(),
            launched: !options.command.is_empty(),
            has_windows: options.capture.is_some(),
            overflow: None,
            findings: Vec::new(),
            hooked: Apis::default(),
            unhooked: Apis::default(),
            saw_inside: has_task_records,
            details: Vec::new(),
        }
    }

    fn find(&mut self, code: WarningCode, headline: String, subject: &ProcessIdentity, lines: [&str; 2]) {
        let full = self.findings.len() >= MAX_FINDINGS;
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
    fn blocked(&mut self, subject: &ProcessIdentity, obstacle: Obstacle) -> UntracedReason {
        let (code, [why, fix]) = advice::obstacle(obstacle);
        // Python's ctypes runs this static program to find libraries, and it uses no API.
        if self.traced != Apis::default() && subject.name != "ldconfig" {
            self.find(code, "no API events from".into(), subject, [why, fix]);
        }
        UntracedReason::Warning(code)
    }

    /// Takes the evidence of a process that has ended. Returns why it was not traced, or nothing if it was.
    fn examine(
        &mut self,
        subject: &ProcessIdentity,
        reach: Reach,
        history: &AgentHistory,
        evidence: &Evidence,
    ) -> Option<UntracedReason> {
        if reach == Reach::NotLaunched {
            return Some(UntracedReason::NotLaunched);
        }
        self.saw_inside |= reach == Reach::Traced;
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
                WarningCode::RingCorrupt,
                "an unknown number of events were lost from".into(),
                subject,
                [&why, fix],
            );
        }
        self.examine_hooks(subject, reach, history, evidence);
        match (reach, &history.arena_error) {
            _ if self.traced == Apis::default() => Some(UntracedReason::NotAsked),
            (_, Some(error)) => {
                let why = format!("the recorder could not map its rings: {error}");
                self.find(
                    WarningCode::EventsLost,
                    "no API events from".into(),
                    subject,
                    [&why, "raise `ulimit -v` and `ulimit -n`"],
                );
                Some(UntracedReason::RingsNotMapped)
            }
            (Reach::Traced | Reach::NotLaunched, _) => None,
            (Reach::Blocked(obstacle), _) => Some(self.blocked(subject, obstacle)),
            // The shell that `system` starts with a cleared environment. Its children do get the agent.
            (Reach::Absent, _) if subject.name == "sh" => {
                Some(UntracedReason::Warning(WarningCode::AgentNotLoaded))
            }
            (Reach::Absent, _) => {
                let why = "the agent never started in it: it failed to load its libraries, its environment was cleared \
                           by a raw system call, or it could not reach the recorder";
                let fix = "check that it runs untraced, and that LD_PRELOAD and TRACE_SESSION reach it (-v shows them)";
                self.find(WarningCode::AgentNotLoaded, "no API events from".into(), subject, [why, fix]);
                Some(UntracedReason::Warning(WarningCode::AgentNotLoaded))
            }
        }
    }

    /// Stores the findings that are new or have grown, so that even a truncated trace has them.
    pub fn store(&mut self) {
        losses::warn_of_overflow(&mut self.overflow, false, &mut self.warnings);
        for Finding { code, headline, subject, lines: [why, fix], others, stored } in &mut self.findings {
            let more = if *others > 0 { format!(" and {others} more like it") } else { String::new() };
            let lines = [&*format!("{headline} {subject}{more}"), why, fix];
            let (warned, told) =
                stored.get_or_insert_with(|| (self.warnings.add(*code, subject.id, &lines), *others));
            if std::mem::replace(told, *others) != *others {
                self.warnings.reword(*warned, &lines);
            }
        }
    }

    pub fn warn_of_perf(&mut self, error: &io::Error) {
        let [why, fix] = advice::perf_denied(error);
        let headline = "no CPU samples or context switches, because the kernel refused perf events; API tracing carried on, and threads' times came from /proc";
        self.warnings.add(WarningCode::PerfDenied, ProcessId::NONE, &[headline, &why, &fix]);
    }
}
