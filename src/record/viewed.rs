//! `trace record --view`: this process is the viewer, and the recorder is its child.
//!
//! That way the recorder is the same as without a viewer. It has no more threads or memory, and it does not take the
//! browser for one of the program's children.

use super::arguments::Arguments;
use super::{RECORDER_FAILED, failed, name};
use crate::failure::{Failure, say};
use crate::inputs;
use crate::view::{self, Stamp};
use std::ffi::OsString;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(50);

#[cfg(unix)]
struct Signals(signal_hook::iterator::Signals);

#[cfg(unix)]
impl Signals {
    fn catch() -> std::io::Result<Self> {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
        signal_hook::iterator::Signals::new([SIGINT, SIGQUIT, SIGTERM, SIGHUP]).map(Self)
    }

    /// The terminal sends Ctrl-C to the recorder too. A signal to end is passed on, and then this gives true.
    fn pass_on(&mut self, recorder: &Child) -> bool {
        use rustix::process::{Pid, Signal, kill_process};
        let signals = self.0.pending().filter_map(Signal::from_named_raw);
        let ending: Vec<_> = signals.filter(|signal| [Signal::TERM, Signal::HUP].contains(signal)).collect();
        for &signal in &ending {
            let _ = kill_process(Pid::from_child(recorder), signal);
        }
        !ending.is_empty()
    }

    fn wait(&mut self) {
        self.0.forever().next();
    }
}

/// Elsewhere, Ctrl-C ends the recorder and the viewer together.
#[cfg(not(unix))]
struct Signals;

#[cfg(not(unix))]
impl Signals {
    fn catch() -> std::io::Result<Self> {
        Ok(Self)
    }

    fn pass_on(&mut self, _: &Child) -> bool {
        false
    }

    fn wait(&mut self) {
        loop {
            std::thread::park();
        }
    }
}

fn status_of(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().map_or(RECORDER_FAILED, |code| code as u8)
}

/// Starts the viewer once the recorder has written a trace in place of what was there `before`.
fn start_viewer(path: &Path, before: Stamp) -> bool {
    if Stamp::of(path) == before || inputs::open(path).is_err() {
        return false;
    }
    let files = vec![path.into()];
    // Standard output is the program's.
    std::thread::spawn(|| {
        let Err(failure) = view::serve(files, 0, true, |url| say(&format!("trace: the viewer is at {url}")));
        say(&trace_analysis::text::inert(&format!("trace: {}", failure.message)));
    });
    true
}

/// `words` are those that `arguments` were parsed from. The status is the recorder's.
pub fn run(arguments: &Arguments, words: &[OsString]) -> Result<u8, Failure> {
    let path = name::create(arguments.output.as_deref(), arguments.force_overwrite)
        .map_err(failed)?
        .0
        .path()
        .to_owned();
    let (before, cannot_run) =
        (Stamp::of(&path), |error| failed(format!("cannot run the recorder: {error}")));
    let mut flag = OsString::from("--viewed-as=");
    flag.push(&path);
    let program = std::env::current_exe().map_err(cannot_run)?;
    let mut recorder =
        Command::new(program).arg("record").arg(flag).args(words).spawn().map_err(cannot_run)?;
    // They are caught only now, so that the program inherits them as they were.
    let mut signals = Signals::catch().map_err(cannot_run)?;
    let (mut is_viewing, mut is_ending) = (false, false);
    let status = loop {
        is_ending |= signals.pass_on(&recorder);
        let status = recorder.try_wait().map_err(cannot_run)?;
        is_viewing = is_viewing || start_viewer(&path, before);
        match status {
            Some(status) => break status,
            None => std::thread::sleep(POLL),
        }
    };
    if is_viewing && !is_ending {
        say("trace: the recording has ended; Ctrl-C stops the viewer");
        signals.wait();
    }
    Ok(status_of(status))
}
