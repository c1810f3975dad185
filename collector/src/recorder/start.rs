//! Sets a recording up, and launches or attaches to its program.

use super::{Recorder, Step};
use crate::agents::Listener;
use crate::clock::{self, Clock};
use crate::cpu::Perf;
use crate::diagnosis::{self, advice};
use crate::launch::{self, Family, Folder, Signals, program};
use crate::pipeline::Pipeline;
use crate::processes::{Origin, Processes};
use crate::stacks::Stacks;
use crate::timeline::Timeline;
use crate::windows::{Watch, Windows};
use crate::{Api, Backtrace, Observer, Options, StartError, facts, procfs};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::fs::File;
use std::io::ErrorKind;
use trace_format::{Nanos, ProcessId};
use trace_ringbuf::{Apis, Variable};

fn refuse(what: &str, [why, fix]: [String; 2]) -> StartError {
    StartError::Recorder(format!("cannot {what}: {why}\n  {fix}"))
}

/// Says why `pid` cannot be attached to, if it cannot.
fn check_attachable(pid: u32) -> Result<(), StartError> {
    let lines = match (File::open(format!("/proc/{pid}/maps")), procfs::status(pid, pid, "Tgid")) {
        _ if procfs::has_ended(pid) => {
            ["there is no such process, or it has ended".into(), "find its pid with `pgrep -a NAME`".into()]
        }
        (Err(error), _) if error.kind() == ErrorKind::PermissionDenied => [
            "it belongs to another user, or has more privileges than you".into(),
            "run trace with sudo".into(),
        ],
        (_, Some(process)) if process != pid => {
            [format!("that is a thread of process {process}"), format!("use --pid {process}")]
        }
        _ => return Ok(()),
    };
    Err(refuse(&format!("attach to pid {pid}"), lines))
}

fn listen(options: &Options, folder: Folder) -> Result<(Listener, Folder), StartError> {
    let user = options.user.as_ref().map(|user| user.uid);
    options
        .cupti
        .iter()
        .try_for_each(|path| folder.choose_cupti(path))
        .map_err(StartError::doing("pass on --cupti"))?;
    Ok((Listener::bind(&folder.socket(), user).map_err(StartError::doing("listen for the agent"))?, folder))
}

impl Recorder {
    /// Call it on the main thread, before starting any other.
    pub fn start(mut options: Options, file: File, observer: &mut dyn Observer) -> Result<Self, StartError> {
        options.pid.map(check_attachable).transpose()?;
        let signals = Signals::intercept().map_err(StartError::doing("take over signals"))?;
        // We hold a descriptor for each library and each perf event. The program gets its own limit back.
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
        let (windows, file) = match &options.windows {
            Some(plan) => Windows::new(plan, &options, file).map(|(windows, reel)| (Some(windows), reel)),
            None => Ok((None, file)),
        }
        .map_err(StartError::Recorder)?;
        let pipeline =
            Pipeline::new(file, options.compression).map_err(StartError::doing("write the trace"))?;
        let folder = (options.traced_apis() != Apis::default())
            .then(|| Folder::create(options.agent, options.user.is_some()));
        let (agents, no_folder) = match folder.transpose() {
            Ok(folder) => (folder.map(|folder| listen(&options, folder)).transpose()?, None),
            Err(failures) => (None, Some(failures)),
        };
        let perf = options.samples.or(options.switches).map(|_| Perf::open(&options)).transpose();

        let mut timeline = Timeline::new(pipeline, Clock::start(clock::counter_is_trusted()));
        timeline.watch = options.windows.as_ref().map(Watch::new).unwrap_or_default();
        facts::write(&mut timeline.writer.catalog, &options);
        if let Some(failures) = no_folder {
            let headline = "no API events, because there is nowhere to unpack the agent";
            timeline.warn("agent-not-loaded", ProcessId::NONE, &[headline, &failures, advice::NEEDS_FOLDER]);
            options.apis = Some(Apis::default());
        }
        if agents.as_ref().is_some_and(|(_, folder)| folder.is_in_memory()) {
            observer.notice(&format!("{}; {}", advice::IN_MEMORY, advice::NEEDS_FOLDER));
        }
        let perf = match perf {
            Err(error) if options.is_system_wide() => {
                return Err(refuse("record every process", advice::system_wide_denied(&error)));
            }
            perf => {
                perf.inspect_err(|error| diagnosis::warn_of_perf(error, &mut timeline)).unwrap_or_default()
            }
        };
        let clock = if timeline.clock.uses_counter() { "the CPU's counter" } else { "CLOCK_MONOTONIC" };
        observer.detail(1, format_args!("the agent stamps events with {clock}"));
        let sampling = perf.as_ref().and_then(Perf::sampling).map(|sampling| sampling.summary());
        if let Some(sampling) = &sampling {
            observer.detail(1, format_args!("sampling {sampling}"));
            timeline.writer.catalog.add_fact("sampling", sampling);
        }
        if perf.as_ref().is_some_and(Perf::sees_wakeups) {
            observer.detail(1, format_args!("recording who wakes whom"));
            timeline.writer.catalog.add_fact("wakeups", "recorded");
        }
        let has_stacks = sampling.is_some()
            || (options.traced_apis().contains(Api::Osrt) && options.backtrace != Backtrace::None);
        let stacks = has_stacks.then(|| Stacks::new(options.symbol_folders.clone(), &mut timeline));
        let stacks = stacks.transpose().map_err(StartError::doing("start a thread"))?;
        let processes = Processes::new(&options, perf.is_some(), stacks, &mut timeline);

        let mut recorder = Self {
            options,
            timeline,
            processes,
            family: None,
            perf,
            agents,
            windows,
            steps: Vec::new(),
            settled: Nanos(0),
            signals,
        };
        recorder.watch_others()?;
        if !recorder.options.command.is_empty() {
            recorder.launch(files, observer)?;
        }
        Ok(recorder)
    }

    /// Begins on whatever is running already.
    fn watch_others(&mut self) -> Result<(), StartError> {
        let Self { options, timeline, processes, perf, steps, .. } = self;
        let start = timeline.clock.now();
        if let Some(perf) = perf {
            perf.enable().map_err(StartError::doing("start perf events"))?;
            if let Some(pid) = options.pid.filter(|_| !options.is_system_wide()) {
                let attached = perf.attach(pid, |time, happening| {
                    steps.push((timeline.clock.of_monotonic(time), Step::Perf(happening)))
                });
                attached
                    .map_err(|error| refuse(&format!("attach to pid {pid}"), advice::perf_denied(&error)))?;
            }
        }
        options.pid.inspect(|&pid| processes.adopt(pid, Origin::Attached, start, timeline));
        Ok(())
    }

    fn launch(&mut self, files: Rlimit, observer: &mut dyn Observer) -> Result<(), StartError> {
        let Self { options, timeline, .. } = self;
        let path = program::find(&options.command[0]).unwrap_or(options.command[0].clone().into());
        let (_, obstacle) = program::examine(&path, program::libc_need(options.agent));
        if let Some([why, fix]) = advice::runs_elsewhere(&options.command[0]) {
            let headline =
                format!("the program that {} runs is not in this recording", options.command[0].display());
            timeline.warn("runs-elsewhere", ProcessId::NONE, &[&headline, &why, &fix]);
        }
        let mut environment = self
            .agents
            .as_ref()
            .map_or(Vec::new(), |(_, folder)| launch::environment(options, folder, timeline));
        environment.retain(|(name, _)| {
            *name != Variable::PRELOAD || !obstacle.is_some_and(|found| found.forbids_preload())
        });
        self.settled = timeline.clock.now();
        let family = Family::launch(options, environment, &self.signals, files, observer)?;
        self.processes.launched(family.pid, &path, obstacle, self.settled, timeline);
        self.family = Some(family);
        Ok(())
    }
}
