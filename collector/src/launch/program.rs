//! Finds a program's file, and sees whether the agent can enter it.

use crate::outcome::StartError;
use rustix::fs::Access;
use rustix::process::{getegid, geteuid, getgid, getuid};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use trace_protocol::{LibcNeed, Obstacle, Program};

/// The file that a shell would run for `name`, if there is one.
pub fn find(name: &OsStr) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(PathBuf::from(name)).filter(|path| path.exists());
    }
    let search = std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
    let mut candidates = std::env::split_paths(&search).map(|folder| folder.join(name));
    candidates.find(|path| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok())
}

fn reader(path: &Path) -> impl Fn(&mut [u8], u64) -> usize + use<> {
    let file = File::open(path);
    move |buffer, offset| file.as_ref().map_or(0, |file| file.read_at(buffer, offset).unwrap_or(0))
}

/// The path and inode of a dynamic loader's libc.
fn libc_of(loader: &[u8]) -> Option<(PathBuf, u64)> {
    let mut paths =
        LibcNeed::places(loader).into_iter().map(|pieces| PathBuf::from(OsStr::from_bytes(&pieces.concat())));
    paths
        .find_map(|path| Some((path.clone(), path.metadata().ok().filter(fs::Metadata::is_file)?.ino())))
        .filter(|_| !loader.is_empty())
}

/// What the agent needs of glibc. The recorder was built with the agent, so its own libc is known to be new enough.
pub fn libc_need(mut agent: &[u8]) -> LibcNeed {
    agent = &agent[..agent.len().min(32 << 10)];
    let minor = LibcNeed::newest_in(|buffer, offset| {
        io::Read::read(&mut agent.get(offset as usize..).unwrap_or_default(), buffer).unwrap_or(0)
    });
    let good_inode = match Program::inspect(&mut [0; 256], reader("/proc/self/exe".as_ref())) {
        Program::Loadable(loader) => libc_of(loader).map_or(0, |(_, inode)| inode),
        _ => 0,
    };
    LibcNeed { minor, good_inode }
}

/// The file that runs in the end, which for a script is its interpreter, and what keeps the agent out of it.
pub fn examine(path: &Path, need: LibcNeed) -> (PathBuf, Option<Obstacle>) {
    let mut path = path.to_owned();
    let is_old = |(libc, inode): (PathBuf, u64)| {
        inode != need.good_inode && LibcNeed::newest_in(reader(&libc)) < need.minor
    };
    // The kernel follows a few `#!` lines.
    for _ in 0..5 {
        let Some(found) = fs::metadata(&path).ok().filter(fs::Metadata::is_file) else { break };
        match Program::inspect(&mut [0; 256], reader(&path)) {
            Program::Blocked(obstacle) => return (path, Some(obstacle)),
            Program::Script(interpreter) => path = OsStr::from_bytes(interpreter).into(),
            Program::Loadable(loader) if libc_of(loader).is_some_and(is_old) => {
                return (path, Some(Obstacle::OldLibc));
            }
            Program::Loadable(_) => {
                let user = if found.mode() & 0o4000 != 0 { found.uid() } else { geteuid().as_raw() };
                let group = if found.mode() & 0o2010 == 0o2010 { found.gid() } else { getegid().as_raw() };
                let capable = !getuid().is_root()
                    && rustix::fs::getxattr(&path, "security.capability", &mut [0_u8; 64]).is_ok();
                let is_privileged = user != getuid().as_raw() || group != getgid().as_raw() || capable;
                return (path, is_privileged.then_some(Obstacle::Setuid));
            }
        }
    }
    (path, None)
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
