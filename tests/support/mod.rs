//! Builds small programs and runs the real `trace` on them, as a user would.

#![allow(dead_code)]

pub mod cuda;
pub mod display;
pub mod mpi;
pub mod viewer;

use serde_json::Value;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

pub const TRACE: &str = env!("CARGO_BIN_EXE_trace");

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Something that `tests/install` puts in place.
pub fn tool(path: &str) -> String {
    let path = repository("target/test-tools").join(path);
    assert!(path.exists(), "{} is missing; run tests/install", path.display());
    path.display().to_string()
}

pub fn python() -> String {
    tool("venv/bin/python")
}

pub fn program(name: &str) -> String {
    repository("tests/programs").join(name).display().to_string()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}{}",
        output.status,
        text(&output.stdout),
        text(&output.stderr)
    );
    text(&output.stdout)
}

/// Waits for something that is bound to happen.
#[track_caller]
pub fn eventually(mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn require_root() {
    assert!(
        rustix::process::geteuid().is_root(),
        "this test needs root, and is not skipped without it; run the tests as root"
    );
}

/// `pid` must be of a process that the test started.
pub fn signal(pid: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

pub const NOBODY: u32 = 65534;

/// A folder to work in.
pub struct Scratch {
    folder: tempfile::TempDir,
    environment: Vec<(String, String)>,
    /// Who runs its commands, if that is not us.
    user: Option<u32>,
}

impl Scratch {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), environment: Vec::new(), user: None }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Its commands run as an ordinary user, whoever runs the tests.
    pub fn unprivileged(mut self) -> Self {
        if rustix::process::geteuid().is_root() {
            // A copy made by this process could still be open for writing in another test's fork.
            succeed(self.command("cp").args([TRACE, "trace"]));
            std::os::unix::fs::chown(self.path(""), Some(NOBODY), Some(NOBODY)).unwrap();
            self.user = Some(NOBODY);
        }
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let Some(user) = self.user else { return self.own_command(program) };
        let mut command = self.own_command(if program.as_ref() == TRACE {
            self.path("trace")
        } else {
            program.as_ref().into()
        });
        command.uid(user).gid(user);
        command
    }

    fn own_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env("XDG_RUNTIME_DIR", self.folder.path());
        command
            .env_remove("XDG_DATA_DIRS")
            .env("XDG_CACHE_HOME", repository("target/test-cache"))
            .envs(self.environment.iter().cloned());
        command
    }

    /// Compiles a C or C++ file of `tests/programs`, or one given by its full path, into `output` here.
    #[track_caller]
    pub fn build_as(&self, output: &str, source: &str, flags: &[&str]) -> String {
        let mut compiler = self.own_command(if source.ends_with(".cpp") { "c++" } else { "cc" });
        compiler.args([
            "-O2",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-pthread",
            "-D_GNU_SOURCE",
            "-isystem",
            &tool("include"),
        ]);
        succeed(compiler.args(["-o", output, &program(source)]).args(flags).arg("-ldl"));
        format!("./{output}")
    }

    #[track_caller]
    pub fn build(&self, source: &str, flags: &[&str]) -> String {
        self.build_as(Path::new(source).file_stem().unwrap().to_str().unwrap(), source, flags)
    }

    pub fn trace(&self, args: &[&str]) -> Output {
        self.command(TRACE).args(args).output().unwrap()
    }

    /// Starts a recording into `out.trace`, and waits until it is under way.
    pub fn start_recording(&self, args: &[&str]) -> Child {
        let _ = std::fs::remove_file(self.path("out.trace"));
        let mut command = self.command(TRACE);
        command.args(["record", "-o", "out"]).args(args);
        let recorder =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually(|| self.path("out.trace").metadata().is_ok_and(|file| file.len() > 64));
        recorder
    }

    /// Records, whatever the exit status.
    pub fn try_record(&self, args: &[&str]) -> Recording<'_> {
        self.recording(self.trace(&[&["record", "-f", "-o", "out"], args].concat()))
    }

    #[track_caller]
    pub fn record(&self, args: &[&str]) -> Recording<'_> {
        let recording = self.try_record(args);
        assert_eq!(recording.status, Some(0), "{}{}", recording.stdout, recording.stderr);
        recording
    }

    /// Records with no loss and no warning, and with the output that the program gives untraced.
    #[track_caller]
    pub fn record_cleanly(&self, flags: &[&str], command: &[&str]) -> Recording<'_> {
        let recording = self.record(&[flags, &["--"], command].concat());
        assert_eq!(recording.stdout, succeed(self.command(command[0]).args(&command[1..])));
        recording.assert_clean();
        recording
    }

    /// A trace that is there already.
    pub fn open(&self, file: &str) -> Recording<'_> {
        Recording {
            scratch: self,
            file: file.into(),
            status: None,
            stdout: String::new(),
            stderr: String::new(),
        }
    }

    /// The rows of each statement, from an SQLite file or from `duckdb`.
    #[track_caller]
    pub fn query(&self, database: &str, statements: &[&str]) -> Vec<Value> {
        let lines = succeed(self.command(python()).args([&program("query.py"), database]).args(statements));
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// For a recording into `out.trace` that has ended.
    pub fn recording(&self, output: Output) -> Recording<'_> {
        Recording {
            scratch: self,
            file: "out.trace".into(),
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

pub struct Recording<'a> {
    scratch: &'a Scratch,
    file: String,
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A line of the `jsonl` export.
#[derive(Clone, Debug)]
pub struct Event {
    pub kind: String,
    pub source: String,
    pub name: String,
    pub start: u64,
    pub end: u64,
    pub pid: u64,
    pub tid: u64,
    pub open: bool,
    pub correlation: Option<u64>,
    pub stack: Value,
    pub args: Value,
}

impl Event {
    pub fn has_caller(&self, name: &str) -> bool {
        self.stack.as_array().is_some_and(|stack| stack.iter().any(|function| function == name))
    }
}

impl Recording<'_> {
    #[track_caller]
    pub fn stats(&self, args: &[&str]) -> String {
        succeed(self.scratch.command(TRACE).args(["stats", &self.file]).args(args))
    }

    #[track_caller]
    pub fn export(&self, args: &[&str]) -> String {
        succeed(self.scratch.command(TRACE).args(["export", &self.file]).args(args))
    }

    pub fn summary(&self) -> Value {
        serde_json::from_str(&self.stats(&["-r", "summary", "-f", "json"])).unwrap()
    }

    pub fn report(&self, name: &str) -> Vec<Value> {
        serde_json::from_str(&self.stats(&["-r", name, "-f", "json"])).unwrap()
    }

    /// One column of a report, by another.
    pub fn column(&self, report: &str, key: &str, value: &str) -> BTreeMap<String, u64> {
        self.report(report)
            .iter()
            .map(|row| (row[key].as_str().unwrap().into(), row[value].as_u64().unwrap()))
            .collect()
    }

    pub fn ranges(&self) -> BTreeMap<String, u64> {
        self.column("nvtx_sum", "Range", "Instances")
    }

    pub fn calls(&self, api: &str) -> BTreeMap<String, u64> {
        self.column(&format!("{api}_api_sum").replace("osrt_api", "osrt"), "Name", "Num Calls")
    }

    /// The codes of the warnings, but for two that depend on the machine's speed and libraries.
    pub fn warnings(&self) -> Vec<String> {
        let summary = self.summary();
        let warnings = summary["warnings"].as_array().unwrap().iter();
        let said = warnings.filter(|warning| !warning["message"].as_str().unwrap().contains("too briefly"));
        said.map(|warning| warning["code"].as_str().unwrap().to_owned())
            .filter(|code| code != "no-symbols")
            .collect()
    }

    /// The name of each process that was not traced, and why.
    pub fn untraced(&self) -> Vec<(String, String)> {
        let summary = self.summary();
        let untraced =
            summary["processes"].as_array().unwrap().iter().filter(|process| process["traced"] == false);
        untraced
            .map(|process| ["name", "reason"].map(|key| process[key].as_str().unwrap().to_owned()).into())
            .collect()
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        let summary = self.summary();
        assert!(
            self.warnings().is_empty() && summary["lost"] == 0 && summary["complete"] == true,
            "{}",
            self.stderr
        );
    }

    pub fn events(&self) -> Vec<Event> {
        let lines = self.export(&["--format", "jsonl"]);
        let events = lines.lines().map(|line| {
            let mut event: Value = serde_json::from_str(line).unwrap();
            let [kind, source, name] =
                ["kind", "source", "name"].map(|key| event[key].as_str().unwrap().to_owned());
            let [start, end, pid, tid] =
                ["start_ns", "end_ns", "pid", "tid"].map(|key| event[key].as_u64().unwrap());
            let (open, correlation) = (event["open"] == true, event["correlation"].as_u64());
            Event {
                kind,
                source,
                name,
                start,
                end,
                pid,
                tid,
                open,
                correlation,
                stack: event["stack"].take(),
                args: event["args"].take(),
            }
        });
        let events: Vec<_> = events.collect();
        assert!(events.is_sorted_by_key(|event| event.end));
        events
    }

    pub fn samples(&self) -> Vec<Event> {
        self.events().into_iter().filter(|event| event.kind == "sample").collect()
    }

    pub fn events_of(&self, source: &str) -> Vec<Event> {
        self.events().into_iter().filter(|event| event.source == source).collect()
    }
}

#[track_caller]
pub fn only<'a>(events: &'a [Event], name: &str) -> &'a Event {
    let found: Vec<_> = events.iter().filter(|event| event.name == name).collect();
    assert_eq!(found.len(), 1, "{name}: {found:?}");
    found[0]
}

pub fn counts(pairs: &[(&str, u64)]) -> BTreeMap<String, u64> {
    pairs.iter().map(|&(name, count)| (name.into(), count)).collect()
}

/// Checks that all GPU work starts after its launch does, and ends before the next of `waits` on that thread.
#[track_caller]
pub fn assert_between_launch_and_wait(events: &[Event], waits: &[&str]) {
    let calls = || events.iter().filter(|event| event.kind == "call");
    let launches: BTreeMap<_, _> =
        calls().filter_map(|call| Some(((call.pid, call.correlation?), call))).collect();
    let waits: BTreeMap<_, _> = calls()
        .filter(|call| waits.contains(&&*call.name))
        .map(|call| ((call.tid, call.start), call.end))
        .collect();
    assert!(events.iter().any(|event| event.kind == "gpu"));
    for work in events.iter().filter(|event| event.kind == "gpu") {
        let launch = launches[&(work.pid, work.correlation.unwrap())];
        let (_, &waited) =
            waits.range((launch.tid, launch.start)..(launch.tid + 1, 0)).next().expect("a wait");
        assert!(
            launch.start <= work.start && work.start <= work.end && work.end <= waited,
            "{launch:?} {work:?} {waited}"
        );
    }
}
