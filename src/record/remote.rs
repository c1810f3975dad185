//! `trace record --host`: records on another machine, and writes the trace here as it grows.
//!
//! There are two connections. One runs the recorder, and carries the program's own input and output. The other runs the
//! relay, which sends lines of three kinds: `data NUMBER OFFSET LENGTH`, followed by those bytes of a trace; `removed NUMBER`;
//! and at the end `status N` or `interrupted`. It is sent the recorder's arguments, and then `signal N`, `end`, or an empty line to
//! show that we are still here.

use super::arguments::{Arguments, WaitFor};
use super::ssh::{self, Connection, read_line};
use super::{failed, name};
use crate::failure::Failure;
use crate::{inputs, stats, view};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use trace_analysis::Query;
use trace_collector::Destination;

/// The status of a shell for a program that SIGINT ended.
pub const INTERRUPTED: u8 = 130;
const SSH_FAILED: i32 = 255;
/// How long the recorder's closing lines get to arrive, when its connection will stay open.
const LAST_OUTPUT: Duration = Duration::from_millis(500);
const HEARTBEAT: Duration = Duration::from_secs(2);

/// A recording's traces are `NAME.trace`, which is number 0, and `NAME.1.trace` onwards.
pub fn path_of(first: &Path, number: u32) -> PathBuf {
    if number == 0 { first.into() } else { first.with_extension(format!("{number}.trace")) }
}

#[cfg(target_os = "linux")]
pub fn number_of(path: &Path) -> Option<u32> {
    match path.file_name()?.to_str()?.strip_prefix("out.")?.strip_suffix("trace")? {
        "" => Some(0),
        number => number.strip_suffix('.')?.parse().ok(),
    }
}

/// The traces that have arrived.
struct Traces {
    /// It takes its name when its first bytes arrive.
    first: Option<(Destination, File)>,
    first_path: PathBuf,
    replace: bool,
    open: BTreeMap<u32, (PathBuf, File)>,
}

impl Traces {
    fn file(&mut self, number: u32) -> io::Result<&mut File> {
        if !self.open.contains_key(&number) {
            // A number that an earlier run has used is passed over, as it is in a local recording.
            let (destination, file) = match self.first.take_if(|_| number == 0) {
                Some(first) => first,
                None if self.replace => {
                    Destination::create(path_of(&self.first_path, number), true).map_err(io::Error::other)?
                }
                None => Destination::first_free((number..).map(|number| path_of(&self.first_path, number)))
                    .map_err(io::Error::other)?,
            };
            self.open.insert(number, (destination.commit().map_err(io::Error::other)?, file));
        }
        self.open.get_mut(&number).map(|(_, file)| file).ok_or(io::ErrorKind::NotFound.into())
    }

    /// Replaces a trace that has begun to arrive with an empty file. A viewer may have it mapped, so it cannot be shortened.
    fn begin_again(&mut self, number: u32) -> Result<(), String> {
        if let Some((path, file)) = self.open.get_mut(&number) {
            let (destination, fresh) = Destination::create(path.clone(), true)?;
            destination.commit()?;
            *file = fresh;
        }
        Ok(())
    }

    /// Takes all that the relay sends. Gives its last line, unless the connection is lost first.
    fn receive(&mut self, from: &mut impl BufRead) -> io::Result<Option<String>> {
        while let Some(line) = read_line(from) {
            let (word, rest) = line.split_once(' ').unwrap_or((&line, ""));
            match (
                word,
                &rest.split(' ').map_while(|number| number.parse::<u64>().ok()).collect::<Vec<_>>()[..],
            ) {
                ("data", &[number, offset, length]) => {
                    if offset == 0 {
                        self.begin_again(number as u32).map_err(io::Error::other)?;
                    }
                    io::copy(&mut from.take(length), self.file(number as u32)?)?;
                }
                ("removed", &[number]) => self
                    .open
                    .remove(&(number as u32))
                    .map_or(Ok(()), |(path, _)| std::fs::remove_file(path))?,
                _ => return Ok(Some(line)),
            }
        }
        Ok(None)
    }
}

#[cfg(unix)]
mod signals {
    use nix::sys::signal::{SigSet, Signal};
    use std::sync::mpsc::Sender;
    use std::sync::{Arc, OnceLock};

    const PASSED_ON: [Signal; 4] = [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGHUP];

    /// Blocks them here, and so in each `ssh`, which Ctrl-C would otherwise end. Once the result is filled, they go to
    /// the program. Before that, one ends this process.
    pub fn pass_on() -> Arc<OnceLock<Sender<String>>> {
        let (signals, relay) = (SigSet::from_iter(PASSED_ON), Arc::new(OnceLock::<Sender<String>>::new()));
        let (shared, _) = (relay.clone(), signals.thread_block());
        std::thread::spawn(move || {
            while let Ok(signal) = signals.wait() {
                if shared.get().is_none_or(|relay| relay.send(format!("signal {}", signal as i32)).is_err()) {
                    let _ = signal_hook::low_level::emulate_default_handler(signal as i32);
                }
            }
        });
        relay
    }

    /// A shell leaves a loop only if its command died of the signal.
    pub fn die_of_interrupt() {
        let _ = signal_hook::low_level::emulate_default_handler(Signal::SIGINT as i32);
    }
}

/// A job in the background would be stopped if `ssh` set the terminal up.
fn has_terminal() -> bool {
    #[cfg(unix)]
    if rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group != rustix::process::getpgrp()) {
        return false;
    }
    io::stdin().is_terminal() && io::stdout().is_terminal() && io::stderr().is_terminal()
}

/// Starts the thread that writes to the relay.
fn talk(mut to: impl Write + Send + 'static) -> Sender<String> {
    let (sender, lines) = mpsc::channel::<String>();
    std::thread::spawn(move || {
        loop {
            let line = lines.recv_timeout(HEARTBEAT);
            if line == Err(RecvTimeoutError::Disconnected)
                || writeln!(to, "{}", line.unwrap_or_default()).is_err()
            {
                return;
            }
        }
    });
    sender
}

fn finish(paths: &[PathBuf], folders: Vec<PathBuf>, wants_stats: bool) -> Result<(), Failure> {
    for path in paths.iter().filter(|_| !folders.is_empty()) {
        #[cfg(target_os = "linux")]
        for module in crate::symbolize::add_names(path, path, true, folders.clone())? {
            let line = format!("trace: {module} now has its function names, from --symbol-path");
            crate::failure::say(&trace_analysis::text::inert(&line));
        }
        #[cfg(not(target_os = "linux"))]
        crate::failure::say(&format!(
            "trace: --symbol-path works only on Linux; run `trace symbolize` on {} there",
            path.display()
        ));
    }
    if wants_stats {
        stats::print(&inputs::open_all(paths)?, &Query::overview())?;
    }
    Ok(())
}

/// `words` are those that `arguments` were parsed from.
pub fn run(host: &str, arguments: &Arguments, words: &[OsString]) -> Result<u8, Failure> {
    let folders = inputs::all_existing("--symbol-path", &arguments.symbol_path).map_err(failed)?;
    // Nothing is made until there is a connection, so that Ctrl-C at a password prompt leaves no file.
    drop(name::create(arguments.output.as_deref(), arguments.force_overwrite).map_err(failed)?);
    #[cfg(unix)]
    let signals = signals::pass_on();
    let (Connection { ssh: mut relay, mut to, mut from }, start) =
        Connection::open(host, arguments.host_binary.as_deref()).map_err(failed)?;
    let first = name::create(arguments.output.as_deref(), arguments.force_overwrite).map_err(failed)?;
    let first_path = first.0.path().to_owned();
    if arguments.view {
        view::companion::start(&first_path).map_err(failed)?;
    }
    let given: Vec<_> = [first_path.as_os_str()]
        .into_iter()
        .chain(words.iter().map(|word| &**word))
        .map(|word| word.as_encoded_bytes())
        .collect();
    let given = given.join(&0);
    let _ = writeln!(to, "{}", given.len()).and_then(|()| to.write_all(&given));
    let to_relay = talk(to);
    #[cfg(unix)]
    signals.get_or_init(|| to_relay.clone());

    // A terminal there would hang up when the recorder exits, and so end such a program.
    let may_outlive = arguments.kill == 0 || arguments.wait == WaitFor::Primary;
    let is_on_terminal = !may_outlive && has_terminal();
    let mut recorder =
        ssh::command(host, &[if is_on_terminal { "-t" } else { "-T" }, "-o", "LogLevel=ERROR"], &start);
    let mut recorder = recorder.spawn().map_err(|error| failed(format!("cannot run ssh: {error}")))?;
    let (ended, end) = mpsc::channel();
    std::thread::spawn(move || {
        let _ = ended.send(recorder.wait().ok().and_then(|status| status.code()));
        let _ = to_relay.send("end".into());
    });
    let mut traces =
        Traces { first: Some(first), first_path, replace: arguments.force_overwrite, open: BTreeMap::new() };
    let last_line = traces.receive(&mut from);
    // The relay stops the recorder when it loses us.
    let _ = (relay.kill(), relay.wait());
    // For a program that runs on, `ssh` stays behind and carries its output.
    let is_left = may_outlive && matches!(&last_line, Ok(Some(line)) if line.starts_with("status "));
    let ssh_status = if is_left { end.recv_timeout(LAST_OUTPUT).ok() } else { end.recv().ok() }.flatten();
    let paths: Vec<_> = std::mem::take(&mut traces.open).into_values().map(|(path, _)| path).collect();
    drop(traces);
    let last_line = last_line.map_err(|error| {
        failed(format!("cannot write the trace: {error}; the recording on {host} was stopped"))
    })?;
    let status = match (last_line.as_deref(), ssh_status) {
        (Some("interrupted"), _) => INTERRUPTED,
        (Some(line), _) if line.starts_with("status ") => {
            line["status ".len()..].parse().unwrap_or(super::RECORDER_FAILED)
        }
        (Some(_), Some(status)) if status != SSH_FAILED && paths.is_empty() => status as u8,
        _ => {
            let kept = paths
                .first()
                .map_or(String::new(), |path| format!("; {} has what had arrived", path.display()));
            return Err(failed(format!(
                "the connection to {host} was lost, or its recorder was killed{kept}"
            )));
        }
    };
    if !paths.is_empty() {
        finish(&paths, folders, arguments.stats).map_err(|failure| failed(failure.message))?;
    }
    #[cfg(unix)]
    if last_line.as_deref() == Some("interrupted") {
        signals::die_of_interrupt();
    }
    Ok(status)
}
