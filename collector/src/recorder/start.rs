//! Sets a recording up, and launches or attaches to its program.

use super::state::{NoticesGiven, Recorder};
use crate::agents::Listener;
use crate::capture::{self, Capture};
use crate::clock::{self, Clock};
use crate::diagnosis::{Diagnosis, advice};
use crate::kernel::{KernelEvents, PromptSampling, SwitchSource};
use crate::launch::{self, Family, Folder, Signals, program};
use crate::modules::is_interpreter_name;
use crate::options::{Backtrace, Options};
use crate::outcome::{Observer, StartError};
use crate::overhead::{self, OverheadMonitor};
use crate::pipeline::{BackgroundThreads, Inputs, Pipeline};
use crate::processes::Origin;
use crate::symbols::Symbolizer;
use crate::{attach, facts, heap, procfs};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::ffi::OsString;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;
use trace_format::{Nanos, ProcessId};
use trace_protocol::Variable;
use trace_vocabulary::{ApiKind, Apis, FactKey, WarningCode};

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

/// After `unshare -p` with no fork, a process cannot start threads, and its first child would be the namespace's init.
fn check_pid_namespace() -> Result<(), StartError> {
    let is_own = |link| std::fs::read_link(link).ok() == std::fs::read_link("/proc/self/ns/pid").ok();
    let children = "/proc/self/ns/pid_for_children";
    if Path::new(children).is_symlink() && !is_own(children) {
        let why = "trace's children would be in a new pid namespace, and trace itself is not".into();
        return Err(refuse("record", [why, "run `unshare -pf --mount-proc trace record ...`".into()]));
    }
    Ok(())
}

/// The user that the agent will run as, if that is not ours.
fn other_user(options: &Options) -> Option<u32> {
    let of_target = options
        .agent_target()
        .and_then(attach::user_of)
        .filter(|&user| user != rustix::process::geteuid().as_raw());
    options.user.as_ref().map(|user| user.uid).or(of_target)
}

fn listen(options: &Options, folder: &Folder) -> Result<Listener, StartError> {
    if let Some(path) = &options.cupti {
        folder.choose_cupti(path).map_err(StartError::doing("pass on --cupti"))?;
    }
    Listener::bind(&folder.socket(), other_user(options)).map_err(StartError::doing("listen for the agent"))
}

/// Whether to set locked memory aside for samples of Python threads, before the main buffers take all that they can.
fn expects_python(options: &Options) -> bool {
    let is_attached = |pid| procfs::mappings(pid).iter().any(|mapped| is_interpreter_name(&mapped.path));
    let is_launched = |command: &OsString| {
        let is_python = |path: PathBuf| {
            is_interpreter_name(&program::examine(&path, program::libc_need(options.agent)).0)
        };
        Path::new(command).extension().is_some_and(|end| end == "py")
            || program::find(command).is_some_and(is_python)
    };
    options.python_sampling_hz().is_some()
        && (options.python.is_expected
            || options.pid.is_some_and(is_attached)
            || options.command.first().is_some_and(is_launched))
}

/// Stores how the kernel's events are recorded, and says so under `-v`.
fn describe_inputs(pipeline: &Pipeline, observer: &mut dyn Observer) {
    let clock = if pipeline.clock().uses_counter() { "the CPU's counter" } else { "CLOCK_MONOTONIC" };
    observer.detail(1, format_args!("the agent stamps events with {clock}"));
    let Some(kernel) = &pipeline.inputs.kernel else { return };
    let add_fact = |key, value: &str| pipeline.catalog().with(|catalog| catalog.add_fact(key, value));
    if let Some(sampling) = kernel.sampling() {
        let whom = if sampling.by_cpu { "each CPU" } else { "each thread" };
        observer.detail(1, format_args!("sampling {}, on a timer for {whom}", sampling.summary()));
        add_fact(FactKey::Sampling.name(), &sampling.summary());
    }
    if pipeline.stages.switches.is_some() {
        let means = if kernel.switch_source() == SwitchSource::Bpf { "BPF" } else { "perf events" };
        observer.detail(1, format_args!("recording context switches through {means}"));
    }
    if kernel.sees_blocked_stacks() {
        observer.detail(1, format_args!("recording the stack at which each thread blocks"));
    }
    if kernel.sees_wakeups() {
        observer.detail(1, format_args!("recording which thread wakes which"));
        add_fact(FactKey::Wakeups.name(), "recorded");
    }
}

/// Attaches to the processes of `--pid`, and enables the perf events that cover whole CPUs. Returns their pids.
fn attach_and_enable(options: &Options, pipeline: &mut Pipeline) -> Result<Vec<u32>, StartError> {
    let start = pipeline.now();
    let pids: Vec<_> = options
        .pid
        .into_iter()
        .flat_map(|pid| if options.has_children { procfs::family(pid) } else { vec![pid] })
        .collect();
    if let Some(kernel) = &mut pipeline.inputs.kernel {
        for &pid in &pids {
            kernel
                .attach(pid)
                .map_err(|error| refuse(&format!("attach to pid {pid}"), advice::perf_denied(&error)))?;
        }
        kernel.enable().map_err(StartError::doing("start perf events"))?;
    }
    if !pids.is_empty() {
        let list: Vec<_> = pids.iter().map(u32::to_string).collect();
        pipeline.catalog().with(|catalog| catalog.add_fact(FactKey::Attached.name(), &list.join(",")));
    }
    for &pid in &pids {
        pipeline.with_table(|table, _, _| table.adopt(pid, Origin::Attached, start));
    }
    Ok(pids)
}

impl Recorder {
    /// The trace goes to `file`, which may be a pipe or a socket unless there are capture windows.
    ///
    /// Call it on the main thread, before starting any other.
    pub fn start(mut options: Options, file: File, observer: &mut dyn Observer) -> Result<Self, StartError> {
        let cpu_time_before = overhead::own_cpu_time();
        heap::keep_freed_memory();
        heap::fit_address_space();
        check_pid_namespace()?;
        if let Some(pid) = options.pid {
            check_attachable(pid)?;
        }
        let signals = Signals::intercept().map_err(StartError::doing("set up signal handling"))?;
        // The recorder holds a descriptor for each library and perf event, so it raises its limit. The program gets the
        // original limit.
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
        let calls_have_stacks =
            options.traces_kind(ApiKind::Blocking) && options.backtrace != Backtrace::None;
        let mut symbolizer = None;
        if options.samples.is_some() || calls_have_stacks {
            let started = Symbolizer::start(options.symbol_folders.clone());
            symbolizer = Some(started.map_err(StartError::doing("start the symbolizer"))?);
        }
        // With capture windows, the pipeline writes to a spool file instead.
        let (capture, file) = match &options.capture {
            Some(plan) => {
                let (capture, spool_file) =
                    Capture::new(plan, &options, file).map_err(StartError::Recorder)?;
                (Some(capture), spool_file)
            }
            None => (None, file),
        };
        let background = BackgroundThreads::start(file, &options, symbolizer)
            .map_err(StartError::doing("write the trace"))?;

        let needs_agent = options.traced_apis() != Apis::default();
        let folder = if needs_agent {
            // A service may have a /tmp of its own.
            let is_visible =
                |place: &Path| options.agent_target().is_none_or(|pid| attach::can_see(pid, place));
            Folder::create_where(options.agent, other_user(&options).is_some(), is_visible).map(Some)
        } else {
            Ok(None)
        };
        let listener = match &folder {
            Ok(Some(folder)) => Some(listen(&options, folder)?),
            _ => None,
        };
        let python_buffers = expects_python(&options).then(|| PromptSampling::open(&options).ok()).flatten();
        // The kernel cannot exempt one thread from an inherited timer, so Python threads pay for ordinary samples too.
        if python_buffers.is_some() && options.python.limits_other_threads && !options.is_system_wide() {
            options.sampling_hz = options.sampling_hz.min(options.python.sampling_hz.unwrap_or(u32::MAX));
        }
        let (mut kernel, mut perf_error) = (None, None);
        if options.samples.is_some() || options.switches.is_some() {
            match KernelEvents::open(&options) {
                Ok(events) => kernel = Some(events),
                Err(error) if options.is_system_wide() => {
                    return Err(refuse("record every process", advice::system_wide_denied(&error)));
                }
                Err(error) => perf_error = Some(error),
            }
        }

        let subscriptions = options.capture.as_ref().map_or(Vec::new(), capture::subscriptions);
        let (inputs, clock) =
            (Inputs { kernel, listener, python_buffers }, Clock::start(clock::counter_is_trusted()));
        let mut pipeline = Pipeline::new(&options, background, inputs, clock, subscriptions);
        pipeline.catalog().with(|catalog| facts::write(catalog, &options));
        describe_inputs(&pipeline, observer);
        if folder.is_err() {
            (options.apis, options.added_apis) = (Some(Apis::default()), Apis::default());
        }
        let mut diagnosis =
            Diagnosis::new(&options, pipeline.inputs.kernel.is_some(), pipeline.catalog().clone());
        if let Err(failures) = &folder {
            let headline = "no API events, because there is no folder to unpack the agent library into";
            diagnosis.warnings.add(
                WarningCode::AgentNotLoaded,
                ProcessId::NONE,
                &[headline, failures, advice::NEEDS_FOLDER],
            );
        }
        let folder = folder.unwrap_or(None);
        diagnosis.agent_folder = folder.as_ref().map(Folder::shared_path).unwrap_or_default();
        if folder.as_ref().is_some_and(Folder::is_in_memory) {
            observer.notice(&format!("{}; {}", advice::IN_MEMORY, advice::NEEDS_FOLDER));
        }
        if let Some(error) = perf_error {
            diagnosis.warn_of_perf(&error);
        }

        let attached = attach_and_enable(&options, &mut pipeline)?;
        let overhead_monitor = OverheadMonitor::new(&options, &pipeline, cpu_time_before);
        let mut recorder = Self {
            options,
            pipeline,
            diagnosis,
            overhead_monitor,
            capture,
            family: None,
            folder,
            signals,
            is_asked_to_stop: false,
            got_interrupt: false,
            notices_given: NoticesGiven::default(),
        };
        if !recorder.options.command.is_empty() {
            recorder.launch(files, observer)?;
        } else if recorder.options.pid.is_some() {
            recorder.load_agents(&attached, observer);
        }
        Ok(recorder)
    }

    /// Loads the agent into running processes. One that it cannot enter is still sampled.
    fn load_agents(&mut self, pids: &[u32], observer: &mut dyn Observer) {
        let Self { options, pipeline, diagnosis, folder, .. } = self;
        for api in options.named_apis().iter().filter(|api| !api.row().when_attached.is_empty()) {
            let verb = if api.row().attaches { "is traced in part" } else { "cannot be traced" };
            observer.notice(&format!(
                "{} {verb} in a running process: {}",
                api.title(),
                api.row().when_attached
            ));
        }
        let Some(folder) = folder else { return };
        let session = launch::with_session(options, folder, pipeline.clock(), |session| session.to_string());
        pipeline.stages.agents.are_attached = true;
        let mut have_all_agents = true;
        for &pid in pids {
            let set_agent_since = |pipeline: &mut Pipeline, at| {
                pipeline.stages.blocked.iter_mut().for_each(|blocked| _ = blocked.agent_since.insert(pid, at))
            };
            set_agent_since(pipeline, Nanos::MAX);
            // Rounds go on meanwhile, since the search for a safe point can take seconds.
            let result = std::thread::scope(|scope| {
                let loading = scope.spawn(|| attach::load_agent(pid, &folder.agent, options.agent, &session));
                while !loading.is_finished() {
                    pipeline.round(&[]);
                    std::thread::sleep(Duration::from_millis(2));
                }
                loading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            // The thread that was stopped goes back to its wait, and only the kernel sees that.
            std::thread::sleep(Duration::from_millis(2));
            let now = pipeline.now();
            set_agent_since(pipeline, now);
            diagnosis.has_attached |= result.is_ok();
            have_all_agents &= result.is_ok();
            if let Err([why, fix]) = result {
                let headline = format!("no API events from pid {pid}");
                diagnosis.warnings.add(
                    WarningCode::AgentNotLoaded,
                    ProcessId::NONE,
                    &[&headline, &why, &fix],
                );
                observer.notice(&format!("{headline}: {why}"));
            }
        }
        if have_all_agents && options.traces_kind(ApiKind::Blocking) && !options.is_system_wide() {
            pipeline.inputs.kernel.iter_mut().for_each(|kernel| kernel.stop_blocked_stacks());
        }
        options.duration =
            options.duration.map(|duration| duration.saturating_add(Duration::from_nanos(pipeline.now().0)));
    }

    fn launch(&mut self, files: Rlimit, observer: &mut dyn Observer) -> Result<(), StartError> {
        let Self { options, pipeline, signals, diagnosis, .. } = self;
        let path = program::find(&options.command[0]).unwrap_or(options.command[0].clone().into());
        let (_, obstacle) = program::examine(&path, program::libc_need(options.agent));
        if let Some([why, fix]) = advice::runs_elsewhere(&options.command[0]) {
            let headline =
                format!("the program that {} runs is not in this recording", options.command[0].display());
            diagnosis.warnings.add(WarningCode::RunsElsewhere, ProcessId::NONE, &[&headline, &why, &fix]);
        }
        let folder = self.folder.as_ref();
        let mut environment =
            folder.map(|folder| launch::environment(options, folder, pipeline.clock())).unwrap_or_default();
        for (name, value) in &environment.taken {
            diagnosis.warn_of_taken_variable(name, value);
        }
        if obstacle.is_some_and(|found| found.forbids_preload()) {
            environment.changes.retain(|(name, _)| !Variable::needs_agent(name));
        }
        let mut family = pipeline.with_table(|table, kernel, now| {
            let launch = || Family::launch(options, environment.changes, signals, files, observer);
            let family = match kernel {
                Some(kernel) => kernel.follow_launch(launch),
                None => launch(),
            }?;
            table.launched(family.pid, &path, obstacle, now);
            Ok(family)
        })?;
        family.naming_helper = pipeline.naming.as_ref().and_then(|naming| naming.symbolizer.helper_pid());
        self.family = Some(family);
        Ok(())
    }
}
