//! Finds a program's file, and sees whether the agent can enter it.

use crate::StartError;
use rustix::fs::Access;
use rustix::process::{getegid, geteuid, getgid, getuid};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use trace_ringbuf::{Obstacle, Program};

/// The file that a shell would run for `name`, if there is one.
pub fn find(name: &OsStr) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(PathBuf::from(name)).filter(|path| path.exists());
    }
    let search = std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
    let mut candidates = std::env::split_paths(&search).map(|folder| folder.join(name));
    candidates.find(|path| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok())
}

pub fn obstacle(path: &Path) -> Option<Obstacle> {
    let mut path = path.to_owned();
    // The kernel follows a few `#!` lines.
    for _ in 0..5 {
        let found = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
        let file = File::open(&path);
        let read_at = |buffer: &mut [u8], offset| {
            file.as_ref().map_or(0, |file| file.read_at(buffer, offset).unwrap_or(0))
        };
        match Program::inspect(&mut [0; 256], read_at) {
            Program::Blocked(obstacle) => return Some(obstacle),
            Program::Script(interpreter) => path = OsStr::from_bytes(interpreter).into(),
            Program::Loadable => {
                let user = if found.mode() & 0o4000 != 0 { found.uid() } else { geteuid().as_raw() };
                let group = if found.mode() & 0o2010 == 0o2010 { found.gid() } else { getegid().as_raw() };
                let capable = !getuid().is_root()
                    && rustix::fs::getxattr(&path, "security.capability", &mut [0_u8; 64]).is_ok();
                return (user != getuid().as_raw() || group != getgid().as_raw() || capable)
                    .then_some(Obstacle::Setuid);
            }
        }
    }
    None
}

/// Says why `name` did not start, and what to do.
pub fn explain_failure(name: &OsStr, error: &io::Error) -> StartError {
    let (shown, found) = (name.display(), find(name));
    let cause = match (error.kind(), &found) {
        (ErrorKind::NotFound, None) => {
            return StartError::ProgramNotFound(
                match (name.as_bytes().contains(&b'/'), Path::new(name).is_file()) {
                    (true, _) => format!("cannot run {shown}: there is no such file; check the path"),
                    (false, true) => format!(
                        "cannot run {shown}: it is not on PATH; for the file in this folder, write ./{shown}"
                    ),
                    (false, false) => {
                        format!("cannot run {shown}: it is not on PATH; check the name, or give its path")
                    }
                },
            );
        }
        (ErrorKind::NotFound, Some(path)) if has_windows_first_line(path) => {
            "its #! line ends in a carriage return; save it with Unix line endings".into()
        }
        (ErrorKind::NotFound, Some(_)) => {
            "its interpreter or dynamic loader is missing; check its #! line or its architecture".into()
        }
        (_, Some(path)) if path.is_dir() => "it is a folder; name the program inside it".into(),
        (ErrorKind::PermissionDenied, _) => format!("{error}; make it executable with `chmod +x`"),
        _ => error.to_string(),
    };
    StartError::ProgramNotRunnable(format!("cannot run {shown}: {cause}"))
}

fn has_windows_first_line(path: &Path) -> bool {
    let mut head = [0; 256];
    let _ = File::open(path).and_then(|file| file.read_at(&mut head, 0));
    head.starts_with(b"#!")
        && head.split(|&byte| byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r"))
}
