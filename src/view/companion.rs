//! The viewer of `trace record --view`. It is a process of its own, and no descendant of the recorder's.
//!
//! So the recorder's signals, exit status and memory are as they are without a viewer, and it does not take a browser for
//! one of the program's children. The viewer outlives it, until nobody is looking any more.

use super::address::{Address, has_desktop};
use super::following::Following;
use crate::failure::{Failure, say};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

const POLL: Duration = Duration::from_millis(200);
/// An open page asks every second or two, but a browser slows a hidden one to once a minute.
const LINGER: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct Arguments {
    /// The recording's first trace
    first: PathBuf,
    /// Serve it. Without this, start the process that will, and exit so that it has no parent
    #[arg(long)]
    detached: bool,
}

fn command(flags: &[&str], first: &Path) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("view-recording").args(flags).arg("--").arg(first);
    Ok(command)
}

/// Starts the viewer for a recording whose first trace is to be `first`, and says where it is.
pub fn start(first: &Path) -> Result<(), String> {
    let failed = |error: io::Error| format!("cannot start the viewer: {error}");
    let mut command = command(&[], first).map_err(failed)?;
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut starter =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(failed)?;
    // The viewer learns that the recording has ended when this closes, as this process exits.
    std::mem::forget(starter.stdin.take());
    let line =
        starter.stdout.take().and_then(|out| BufReader::new(out).lines().next()?.ok()).unwrap_or_default();
    let _ = starter.wait();
    let [url, port, pid] = line.split(' ').collect::<Vec<_>>()[..] else {
        return Err("cannot start the viewer; record without --view, and run `trace view` to see why".into());
    };
    say(&format!("trace: the viewer is at {url}"));
    say(&format!(
        "trace: it stays as pid {pid} until ten minutes after the recording has ended and its page is closed"
    ));
    if !has_desktop() {
        super::address::say_how_to_tunnel(port);
    }
    Ok(())
}

/// Of `NAME.trace` and the numbered traces of capture windows, the last that has been written `since` then.
fn latest_trace(first: &Path, since: SystemTime) -> Option<PathBuf> {
    let numbered =
        std::fs::read_dir(Path::new(".").join(first).parent()?).ok()?.flatten().filter_map(|entry| {
            let number: u32 =
                Path::new(Path::new(&entry.file_name()).file_stem()?).extension()?.to_str()?.parse().ok()?;
            Some(first.with_extension(format!("{number}.trace")))
        });
    let dated = numbered
        .chain([first.into()])
        .filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)));
    dated.max().filter(|&(time, _)| time >= since).map(|(_, path)| path)
}

pub fn run(Arguments { first, detached }: Arguments) -> Result<u8, Failure> {
    if !detached {
        let started = command(&["--detached"], &first).and_then(|mut command| command.spawn());
        return started.map(|_| 0).map_err(|error| Failure::usage(error.to_string()));
    }
    // With --host, the recorder has these blocked, and so would we.
    #[cfg(unix)]
    let _ = nix::sys::signal::SigSet::all().thread_unblock();
    // A file's time comes from a coarser clock.
    let (since, address) = (SystemTime::now() - Duration::from_millis(20), Address::bind(None, &[])?);
    let _ = writeln!(io::stdout(), "{} {} {}", address.url(), address.port, std::process::id());
    let recorder = std::thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let traces = loop {
        let has_ended = recorder.is_finished();
        match latest_trace(&first, since).and_then(|file| Following::open(vec![file]).ok()) {
            Some(traces) => break Arc::new(traces),
            None if has_ended => return Ok(0),
            None => std::thread::sleep(POLL),
        }
    };
    let watched = traces.clone();
    std::thread::spawn(move || {
        let mut ended_for = Duration::ZERO;
        while ended_for.min(watched.unwatched_for()) < LINGER {
            latest_trace(&first, since).into_iter().for_each(|file| watched.turn_to(vec![file]));
            ended_for += if recorder.is_finished() { POLL } else { Duration::ZERO };
            std::thread::sleep(POLL);
        }
        std::process::exit(0);
    });
    Err(address.serve(traces, true))
}
