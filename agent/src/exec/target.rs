//! Looks at the program that is about to be run.

use crate::sys::c::AT_FDCWD;
use crate::sys::{self, Descriptor, c, syscall};
use crate::text::Text;
use crate::{agent_file, link, seccomp, session};
use std::ffi::{CStr, c_char};
use trace_protocol::{LibcNeed, Obstacle, Program};

/// The kernel follows this many `#!` lines.
const MAX_INTERPRETERS: usize = 4;

pub struct Target {
    pub path: Text<512>,
    pub obstacle: Option<Obstacle>,
}

impl Target {
    /// An exec that is going to fail, or that no recorder would hear of.
    const NONE: Self = Self { path: Text::new(), obstacle: None };

    /// The file at `path` in `folder` or, when that is empty, the file that `folder` is.
    ///
    /// # Safety
    /// `path` must be null or a C string.
    pub unsafe fn at(folder: i32, path: *const c_char) -> Self {
        if seccomp::is_confined() {
            return Self { path: Text::of(&[b"?"]), obstacle: Some(Obstacle::Seccomp) };
        }
        if path.is_null() || !link::is_recording() {
            return Self::NONE;
        }
        // SAFETY: the caller vouches for the string.
        let mut path = unsafe { CStr::from_ptr(path) };
        let by_descriptor = Text::<32>::format(format_args!("/proc/self/fd/{folder}"));
        if path.is_empty() {
            path = by_descriptor.c_str();
        }
        if !sys::is_accessible(folder, path, c::X_OK) {
            return Self::NONE;
        }
        let obstacle = if agent_file::is_readable() {
            inspect(folder, path, MAX_INTERPRETERS)
        } else {
            Some(Obstacle::AgentOutOfReach)
        };
        Self { path: Text::of(&[path.to_bytes()]), obstacle }
    }

    /// The file that `execvp` would find.
    ///
    /// # Safety
    /// `file` must be null or a C string.
    pub unsafe fn on_path(file: *const c_char) -> Self {
        // SAFETY: the caller vouches for the string, and each candidate is one too.
        unsafe {
            if file.is_null() || CStr::from_ptr(file).to_bytes().contains(&b'/') {
                return Self::at(AT_FDCWD, file);
            }
            let folders = sys::variable("PATH").unwrap_or(b"/bin:/usr/bin").split(|&byte| byte == b':');
            let candidates = folders.map(|folder| {
                Text::<1024>::of(&[
                    if folder.is_empty() { b"." } else { folder },
                    b"/",
                    CStr::from_ptr(file).to_bytes(),
                ])
            });
            let mut targets = candidates.map(|path| Self::at(AT_FDCWD, path.c_str().as_ptr()));
            targets.find(|target| !target.path.bytes().is_empty()).unwrap_or(Self::NONE)
        }
    }
}

/// What `statx` says of a regular file. Opening anything else could have effects.
struct RegularFile<'a> {
    folder: i32,
    path: &'a CStr,
    owner: u32,
    group: u32,
    mode: u32,
    inode: u64,
}

impl<'a> RegularFile<'a> {
    fn at(folder: i32, path: &'a CStr) -> Option<Self> {
        let wanted = c::STATX_TYPE | c::STATX_MODE | c::STATX_UID | c::STATX_GID | c::STATX_INO;
        let mut status = c::statx::default();
        // SAFETY: the path is a C string, and the call only fills the struct.
        unsafe { syscall!(SYS_statx, folder, path.as_ptr(), 0, wanted, &raw mut status) }.ok()?;
        let (owner, group, mode, inode) =
            (status.stx_uid, status.stx_gid, status.stx_mode.into(), status.stx_ino);
        (mode & c::S_IFMT == c::S_IFREG).then_some(Self { folder, path, owner, group, mode, inode })
    }

    /// Fills a buffer from an offset, and says how many bytes it got.
    fn reader(&self) -> impl Fn(&mut [u8], u64) -> usize {
        let file = Descriptor::open(self.folder, self.path, c::O_NONBLOCK);
        move |buffer, offset| file.as_ref().map_or(0, |file| file.read_at(buffer, offset))
    }
}

#[inline(never)]
fn has_old_libc(loader: &[u8]) -> bool {
    let Some(need) = session::get().map(|session| session.libc).filter(|_| !loader.is_empty()) else {
        return false;
    };
    let verdict = LibcNeed::places(loader).iter().find_map(|pieces| {
        let path = Text::<288>::of(pieces);
        let libc = RegularFile::at(AT_FDCWD, path.c_str())?;
        Some(libc.inode != need.good_inode && LibcNeed::newest_in(libc.reader()) < need.minor)
    });
    verdict == Some(true)
}

fn inspect(folder: i32, path: &CStr, interpreters: usize) -> Option<Obstacle> {
    let file @ RegularFile { owner, group, mode, .. } = RegularFile::at(folder, path)?;
    match Program::inspect(&mut [0; 256], file.reader()) {
        Program::Blocked(obstacle) => Some(obstacle),
        Program::Script(interpreter) => {
            inspect(AT_FDCWD, Text::<256>::of(&[interpreter]).c_str(), interpreters.checked_sub(1)?)
        }
        Program::Loadable(loader) if has_old_libc(loader) => Some(Obstacle::OldLibc),
        Program::Loadable(_) => {
            let user = if mode & c::S_ISUID != 0 { owner } else { sys::id(c::SYS_geteuid) };
            // Without the right to execute, the set-group-id bit means something else.
            let sets_group = c::S_ISGID | c::S_IXGRP;
            let group = if mode & sets_group == sets_group { group } else { sys::id(c::SYS_getegid) };
            (user != sys::id(c::SYS_getuid) || group != sys::id(c::SYS_getgid)).then_some(Obstacle::Setuid)
        }
    }
}
