//! Builds small programs and runs the real `trace` on them, as a user would.

#![allow(dead_code)]

mod closing_lines;
mod compile;
pub mod cuda;
pub mod display;
pub mod itt;
pub mod mpi;
mod recording;
pub mod viewer;

pub use recording::*;

use serde_json::Value;
use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

pub const TRACE: &str = env!("CARGO_BIN_EXE_trace");
pub static AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libtrace_agent.so"));

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Something that `tests/install` puts in place.
pub fn tool(path: &str) -> String {
    let path = repository("target/test-tools").join(path);
    assert!(path.exists(), "{} is missing; run tests/install", path.display());
    path.display().to_string()
}

/// A file of NVIDIA's Debian packages, which `tools/unpack-nvidia` puts in place.
pub fn nvidia(path: &str) -> String {
    tool(&format!("../nvidia/{path}"))
}

pub fn python() -> String {
    tool("venv/bin/python")
}

/// One of conda-forge's, such as `3.14t`. The one called `3.12` has PyTorch.
pub fn conda_python(version: &str) -> String {
    tool(&format!("pythons/{version}/bin/python"))
}

/// The number of the one line of a test program that has this text.
pub fn line_of(name: &str, text: &str) -> u64 {
    let source = std::fs::read_to_string(program(name)).unwrap();
    let found: Vec<_> = (1..).zip(source.lines()).filter(|(_, line)| line.contains(text)).collect();
    assert_eq!(found.len(), 1, "{text}");
    found[0].0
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
            .env_remove("DEBUGINFOD_URLS")
            .env("XDG_CACHE_HOME", repository("target/test-cache"))
            .envs(self.environment.iter().cloned());
        command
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

    /// The rows of each statement, from an export that Perfetto's trace processor has opened.
    #[track_caller]
    pub fn query_perfetto(&self, file: &str, statements: &[&str]) -> Vec<Value> {
        let driver = [&program("query_perfetto.py"), &tool("perfetto"), file];
        let lines = succeed(self.command(python()).args(driver).args(statements));
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// For a recording into `out.trace` that has ended.
    pub fn recording(&self, output: Output) -> Recording<'_> {
        let recording = Recording {
            scratch: self,
            file: "out.trace".into(),
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        };
        closing_lines::check(self, &recording.stderr);
        recording
    }
}
