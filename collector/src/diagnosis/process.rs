//! Examines each process when it ends, to say whether it was traced, and if not, why.

use super::advice;
use super::reach::Reach;
use super::state::Diagnosis;
use crate::agents::Evidence;
use crate::launch::program;
use crate::pipeline::ProcessReport;
use crate::processes::{AgentHistory, EndedProcess, Origin, ProcessIdentity, file_name};
use trace_protocol::Obstacle;
use trace_vocabulary::{UntracedReason, WarningCode};

impl Diagnosis {
    /// Takes a process that has ended, and stores why it was not traced, if it was not.
    pub fn observe(&mut self, ProcessReport { process, agent }: ProcessReport) {
        let EndedProcess { mut subject, history, next_program, .. } = process;
        let catalog = self.warnings.catalog.clone();
        let reach = match next_program {
            _ if history.origin != Origin::Launched && !history.had_agent => Reach::NotLaunched,
            // Perf events stop at the exec of a setuid program, so that is never seen to begin.
            Some((obstacle, path)) if history.had_agent && (agent.has_own_events || !history.is_fork) => {
                self.blocked(&ProcessIdentity { name: file_name(&path), path, ..subject }, obstacle);
                Reach::Traced
            }
            Some((obstacle, path)) => {
                subject.describe(&file_name(&path), &path, &catalog);
                Reach::Blocked(obstacle)
            }
            None if history.had_agent => Reach::Traced,
            None if history.inherits_agent => {
                // Another recorder takes a process over only at its exec.
                let obstacle = history.inherited_obstacle.filter(|&found| found != Obstacle::OtherRecorder);
                obstacle.map_or(Reach::Traced, Reach::Blocked)
            }
            None => {
                let own = || program::examine(&subject.path, self.libc).1;
                let obstacle = match history.inherited_obstacle {
                    // These are guesses: from the name of an ancestor, and from a root that it may since have left.
                    guess @ Some(Obstacle::OtherRecorder | Obstacle::AgentOutOfReach) => own().or(guess),
                    inherited => inherited.or_else(own),
                };
                obstacle.map_or(Reach::Absent, Reach::Blocked)
            }
        };
        let reason = self.examine(&subject, reach, &history, &agent.evidence);
        let untraced = catalog.text(reason.map_or("", UntracedReason::name));
        catalog.with(|catalog| catalog.update_process(subject.id, |stored| stored.untraced = untraced));
    }

    /// Notes a program that the agent cannot enter, and gives the code for that.
    fn blocked(&mut self, subject: &ProcessIdentity, obstacle: Obstacle) -> UntracedReason {
        let (code, [why, fix]) = advice::obstacle(obstacle);
        let fix = fix.replace(advice::FOLDER, &self.agent_folder.to_string_lossy());
        // Python's ctypes runs this static program to find libraries, and it uses no API.
        if !self.traced.is_empty() && subject.name != "ldconfig" {
            self.find(code, "no API events from".into(), subject, [why, &fix]);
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
            _ if self.traced.is_empty() => Some(UntracedReason::NotAsked),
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
            (Reach::Absent, _) if self.has_turned_agents_away => {
                Some(UntracedReason::Warning(WarningCode::EventsLost))
            }
            // The shell that `system` starts with a cleared environment. Its children do get the agent.
            (Reach::Absent, _) if subject.name == "sh" => {
                Some(UntracedReason::Warning(WarningCode::AgentNotLoaded))
            }
            (Reach::Absent, _) => {
                // Without perf events, only the launched program is seen, and that was certainly given the agent.
                let [why, fix] = advice::agent_absent(history.has_mapped_agent || !self.has_task_records);
                let fix = fix.replace(advice::FOLDER, &self.agent_folder.to_string_lossy());
                self.find(WarningCode::AgentNotLoaded, "no API events from".into(), subject, [why, &fix]);
                Some(UntracedReason::Warning(WarningCode::AgentNotLoaded))
            }
        }
    }
}
