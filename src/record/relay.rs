//! `trace relay`: the far end of `trace record --host`, whose protocol `remote.rs` describes.
//!
//! The relay makes a private folder, and sends on whatever the recorder writes there. The recorder is this command again,
//! given that folder.

use super::local::{self, Ending, Relayed};
use super::name::os_string;
use super::remote::{INTERRUPTED, number_of};
use super::{failed, ssh};
use crate::failure::Failure;
use clap::{Args, FromArgMatches};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(50);
/// The other end is taken to have gone after this much silence.
const SILENCE: Duration = Duration::from_secs(60);
/// How long the program has to exit after a hang-up.
const GRACE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Arguments {
    folder: Option<PathBuf>,
}

/// It holds a lock on the file that has its pid, for as long as it lives.
fn recorder_of(folder: &Path) -> Option<Pid> {
    let file = File::open(folder.join("pid")).ok().filter(|file| file.try_lock_shared().is_err())?;
    Pid::from_raw(io::read_to_string(file).ok()?.parse().ok()?)
}

/// A terminal's signals go to the whole group, and others to the recorder, which passes them on.
fn send_signal(folder: &Path, signal: Signal) {
    if let Some(pid) = recorder_of(folder) {
        let is_for_group = [Signal::INT, Signal::QUIT, Signal::KILL].contains(&signal);
        let _ =
            (is_for_group && kill_process_group(pid, signal).is_ok()) || kill_process(pid, signal).is_ok();
    }
}

fn stop_recorder(folder: &Path) {
    for signal in [Signal::HUP, Signal::KILL] {
        let start = Instant::now();
        send_signal(folder, signal);
        while recorder_of(folder).is_some() && start.elapsed() < GRACE {
            std::thread::sleep(POLL);
        }
    }
}

/// By number: each trace's inode, and how much of it has been sent.
#[derive(Default)]
struct Sent(BTreeMap<u32, (u64, u64)>);

impl Sent {
    fn send_more(&mut self, folder: &Path, out: &mut impl Write) -> io::Result<()> {
        let paths: BTreeMap<_, _> = fs::read_dir(folder)?
            .flatten()
            .filter_map(|entry| Some((number_of(&entry.path())?, entry.path())))
            .collect();
        for (number, _) in self.0.extract_if(.., |number, _| !paths.contains_key(number)) {
            writeln!(out, "removed {number}")?;
        }
        let mut piece = vec![0; 1 << 20];
        for (number, path) in paths {
            let Ok(file) = File::options().read(true).write(true).open(path) else { continue };
            let (inode, sent) = (file.metadata()?.ino(), self.0.entry(number).or_default());
            *sent = if sent.0 == inode { *sent } else { (inode, 0) };
            while let length @ 1.. = file.read_at(&mut piece, sent.1)? {
                writeln!(out, "data {number} {} {length}", sent.1)?;
                out.write_all(&piece[..length])?;
                sent.1 += length as u64;
                // A board's disk is small, so what has been sent is freed.
                let _ = rustix::fs::fallocate(
                    &file,
                    rustix::fs::FallocateFlags::PUNCH_HOLE | rustix::fs::FallocateFlags::KEEP_SIZE,
                    0,
                    sent.1,
                );
            }
        }
        out.flush()
    }
}

fn relay(folder: &Path) -> io::Result<()> {
    let (mut out, words) = (io::stdout().lock(), [std::env::current_exe()?, "relay".into(), folder.into()]);
    let words = words.each_ref().map(|word| word.to_string_lossy());
    writeln!(
        out,
        "ready exec {}",
        shlex::try_join(words.iter().map(|word| &**word)).map_err(io::Error::other)?
    )?;
    let length = ssh::read_line(&mut io::stdin().lock())
        .and_then(|line| line.parse().ok())
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    io::copy(&mut io::stdin().take(length), &mut File::create(folder.join("partial"))?)?;
    fs::rename(folder.join("partial"), folder.join("arguments"))?;
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    let (mut sent, mut heard, mut early_signal) = (Sent::default(), Instant::now(), None);
    loop {
        let line = match lines.recv_timeout(POLL) {
            Ok(line) => {
                heard = Instant::now();
                line
            }
            Err(RecvTimeoutError::Timeout) if heard.elapsed() < SILENCE => String::new(),
            Err(_) => return Ok(()),
        };
        early_signal = line
            .strip_prefix("signal ")
            .and_then(|number| Signal::from_named_raw(number.parse().ok()?))
            .or(early_signal);
        let has_started = folder.join("started").exists();
        early_signal.take_if(|_| has_started).into_iter().for_each(|signal| send_signal(folder, signal));
        // If the recorder still runs at the end, its own connection was lost, and that is no status of the program's.
        let is_over = line == "end" || (folder.join("status").exists() && recorder_of(folder).is_none());
        let status = is_over.then(|| fs::read_to_string(folder.join("status")).unwrap_or("lost".into()));
        if status.is_some() {
            stop_recorder(folder);
        }
        if has_started {
            sent.send_more(folder, &mut out)?;
        }
        if let Some(status) = status {
            return writeln!(out, "{status}");
        }
    }
}

fn record(folder: &Path) -> Result<Ending, Failure> {
    let (start, lost) = (Instant::now(), |error: io::Error| failed(format!("the relay has gone: {error}")));
    let mut pid = File::create(folder.join("pid")).map_err(lost)?;
    write!(pid, "{}", std::process::id()).and_then(|()| pid.lock()).map_err(lost)?;
    std::mem::forget(pid);
    while !folder.join("arguments").exists() && start.elapsed() < GRACE {
        std::thread::sleep(POLL);
    }
    let mut words: Vec<_> =
        fs::read(folder.join("arguments")).map_err(lost)?.split(|&byte| byte == 0).map(os_string).collect();
    let shown_path = PathBuf::from(std::mem::replace(&mut words[0], "trace record".into()));
    let command = super::Arguments::augment_args(clap::Command::new("record")).args_override_self(true);
    let parsed =
        command.try_get_matches_from(words).and_then(|matches| super::Arguments::from_arg_matches(&matches));
    let given = parsed
        .map_err(|error| failed(format!("the trace on that machine is of another version: {error}")))?;
    let output = Some(folder.join("out.trace").to_string_lossy().replace('%', "%%").into());
    let arguments = super::Arguments { output, symbol_path: Vec::new(), stats: false, view: false, ..given };
    local::run(
        arguments,
        Some(Relayed { shown_path: &shown_path, on_start: &|| drop(File::create(folder.join("started"))) }),
    )
}

pub fn run(Arguments { folder }: Arguments) -> Result<u8, Failure> {
    let Some(folder) = folder else {
        let folder = tempfile::Builder::new()
            .prefix("trace-relay-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir();
        let folder = folder.map_err(|error| failed(format!("cannot make a temporary folder: {error}")))?;
        let _ = relay(folder.path());
        stop_recorder(folder.path());
        return Ok(0);
    };
    let ending = record(&folder);
    let line = match ending {
        Ok(Ending::Interrupted) => "interrupted".into(),
        Ok(Ending::Status(status)) | Err(Failure { status, .. }) => format!("status {status}"),
    };
    let _ = fs::write(folder.join("status"), line);
    ending.map(|ending| if let Ending::Status(status) = ending { status } else { INTERRUPTED })
}
