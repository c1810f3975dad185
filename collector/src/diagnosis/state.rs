//! What has been learnt so far of why events may be missing, and the warnings that say so.

use super::warnings::{Warned, Warnings};
use super::{advice, losses};
use crate::launch::program;
use crate::options::Options;
use crate::output::Catalog;
use crate::processes::ProcessIdentity;
use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;
use trace_format::ProcessId;
use trace_protocol::LibcNeed;
use trace_vocabulary::{Api, Apis, WarningCode};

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
    pub(super) libc: LibcNeed,
    /// The APIs that the user asked for by name, and those together with the default ones.
    pub(super) named: Apis,
    pub(super) wanted: Apis,
    /// Those that need a flag of their own, and were loaded though it was not given.
    pub unasked: Apis,
    pub(super) traced: Apis,
    pub(super) launched: bool,
    /// The agent was loaded into a running process.
    pub has_attached: bool,
    pub(super) has_windows: bool,
    pub(super) has_task_records: bool,
    /// The warning that a table of the trace is full, and the count that it gives.
    pub(super) overflow: Option<(Warned, u64)>,
    findings: Vec<Finding>,
    pub(super) hooked: Apis,
    pub(super) unhooked: Apis,
    pub(super) without_device: Apis,
    /// Some process was open to inspection, by the agent or by its mappings.
    pub(super) saw_inside: bool,
    /// Some agents may have found the recorder too far behind to take them.
    pub(super) has_turned_agents_away: bool,
    has_missed_a_cpu: bool,
    /// The folder that holds the agent and the recorder's socket.
    pub agent_folder: PathBuf,
    /// What the agents said, for `-vv`.
    pub details: Vec<String>,
}

impl Diagnosis {
    pub fn new(options: &Options, has_task_records: bool, catalog: Catalog) -> Self {
        Self {
            warnings: Warnings::new(catalog),
            libc: program::libc_need(options.agent),
            named: options.named_apis(),
            wanted: options.wanted_apis(),
            unasked: Apis::default(),
            traced: options.traced_apis(),
            launched: !options.command.is_empty(),
            has_attached: false,
            has_windows: options.capture.is_some(),
            has_task_records,
            overflow: None,
            findings: Vec::new(),
            hooked: Apis::default(),
            unhooked: Apis::default(),
            without_device: Apis::default(),
            saw_inside: has_task_records,
            has_turned_agents_away: false,
            has_missed_a_cpu: false,
            agent_folder: PathBuf::new(),
            details: Vec::new(),
        }
    }

    /// Warns of a process. `lines` say why, and what to do.
    pub(super) fn find(
        &mut self,
        code: WarningCode,
        headline: String,
        subject: &ProcessIdentity,
        lines: [&str; 2],
    ) {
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

    /// Another tool has set a variable through which an API would have found the agent.
    pub fn warn_of_taken_variable(&mut self, name: &str, value: &OsStr) {
        let uses_it = |api: &Api| api.row().variables.iter().any(|&(variable, _)| variable == name);
        Api::ALL.into_iter().filter(uses_it).for_each(|api| self.unhooked.insert(api));
        let headline =
            format!("another tool has taken {name}, so the API that uses this variable is not traced");
        let why = format!("it is set to {}", value.display());
        let fix = "unset it to record that API with trace";
        self.warnings.add(WarningCode::ApiNotHooked, ProcessId::NONE, &[&headline, &why, fix]);
    }

    pub fn warn_of_full_backlog(&mut self) {
        if !std::mem::replace(&mut self.has_turned_agents_away, true) {
            let lines = [
                "some processes may have no API events, because they could not reach the recorder",
                "it was stopped or starved for so long that its queue of new processes filled up",
                "do not stop the recorder while the program runs",
            ];
            self.warnings.add(WarningCode::EventsLost, ProcessId::NONE, &lines);
        }
    }

    pub fn warn_of_missed_cpu(&mut self) {
        if !std::mem::replace(&mut self.has_missed_a_cpu, true) {
            let lines = [
                "some CPU samples and context switches may be missing, and cannot be counted",
                "a CPU went offline or came online during the recording, as in a suspend",
                "keep the machine awake, and its CPUs as they are, while you record",
            ];
            self.warnings.add(WarningCode::EventsLost, ProcessId::NONE, &lines);
        }
    }

    pub fn warn_of_perf(&mut self, error: &io::Error) {
        let [why, fix] = advice::perf_denied(error);
        let headline = "no CPU samples or context switches, because the kernel refused perf events; API tracing carried on, and threads' times came from /proc";
        self.warnings.add(WarningCode::PerfDenied, ProcessId::NONE, &[headline, &why, &fix]);
    }
}
