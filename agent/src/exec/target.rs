//! Looks at the program that is about to be run.

use super::Path;
use super::environment::agent_path;
use crate::libc::sandbox;
use crate::sys::{self, AT_FDCWD, Descriptor, Number, syscall};
use crate::text::Text;
use crate::{link, settings};
use std::ffi::CStr;
use trace_protocol::{LibcNeed, Obstacle, Program};

const R_OK: usize = 4;
const X_OK: usize = 1;
/// The kernel follows this many `#!` lines.
const MAX_INTERPRETERS: usize = 4;

pub struct Target {
    pub path: Text<512>,
    pub obstacle: Option<Obstacle>,
}

fn accessible(folder: usize, path: Path, mode: usize) -> bool {
    // SAFETY: the kernel checks the pointer.
    unsafe { syscall(Number::Faccessat, [folder, path as usize, mode]) }.is_ok()
}

pub fn agent_in_reach() -> bool {
    !sandbox::is_confined() && agent_path().is_some_and(|agent| accessible(AT_FDCWD, agent.as_ptr(), R_OK))
}

impl Target {
    /// An exec that is going to fail, or that no recorder would hear of.
    const NONE: Self = Self { path: Text::new(), obstacle: None };

    /// The file at `path` in `folder` or, when that is empty, the file that `folder` is.
    ///
    /// # Safety
    /// `path` must be null or a C string.
    pub unsafe fn at(folder: usize, path: Path) -> Self {
        if sandbox::is_confined() {
            return Self { path: Text::of(&[b"?"]), obstacle: Some(Obstacle::Seccomp) };
        }
        if path.is_null() || !link::is_recording() {
            return Self::NONE;
        }
        // SAFETY: the caller vouches for the string.
        let mut path = unsafe { CStr::from_ptr(path) };
        let by_descriptor = Text::<32>::format(format_args!("/proc/self/fd/{}", folder as i32));
        if path.is_empty() {
            path = by_descriptor.c_str();
        }
        if !accessible(folder, path.as_ptr(), X_OK) {
            return Self::NONE;
        }
        let obstacle = if agent_in_reach() {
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
    pub unsafe fn on_path(file: Path) -> Self {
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
    folder: usize,
    path: &'a CStr,
    owner: u32,
    group: u32,
    mode: u32,
    inode: u64,
}

impl<'a> RegularFile<'a> {
    fn at(folder: usize, path: &'a CStr) -> Option<Self> {
        const STATX_TYPE_MODE_UID_GID_INO: usize = 0x11b;
        let mut status = [0_u32; 64];
        let args = [folder, path.as_ptr() as _, 0, STATX_TYPE_MODE_UID_GID_INO, status.as_mut_ptr() as _];
        // SAFETY: the path is a C string, and `status` has the size of a statx.
        unsafe { syscall(Number::Statx, args) }.ok()?;
        let (mode, inode) = (status[7] & 0xffff, u64::from(status[8]) | u64::from(status[9]) << 32);
        (mode & 0o170000 == 0o100000).then_some(Self {
            folder,
            path,
            owner: status[5],
            group: status[6],
            mode,
            inode,
        })
    }

    /// Fills a buffer from an offset, and says how many bytes it got.
    fn reader(&self) -> impl Fn(&mut [u8], u64) -> usize {
        let args = [self.folder, self.path.as_ptr() as _, sys::O_CLOEXEC | sys::O_NONBLOCK];
        // SAFETY: the path is a C string.
        let file = unsafe { syscall(Number::Openat, args) }.map(Descriptor);
        move |buffer, offset| {
            let Ok(file) = &file else { return 0 };
            // SAFETY: the kernel writes at most the buffer's length.
            unsafe { syscall(Number::Pread, [file.0, buffer.as_mut_ptr() as _, buffer.len(), offset as _]) }
                .unwrap_or(0)
        }
    }
}

#[inline(never)]
fn has_old_libc(loader: &[u8]) -> bool {
    let Some(need) = settings::get().map(|session| session.libc).filter(|_| !loader.is_empty()) else {
        return false;
    };
    let verdict = LibcNeed::places(loader).iter().find_map(|pieces| {
        let path = Text::<288>::of(pieces);
        let libc = RegularFile::at(AT_FDCWD, path.c_str())?;
        Some(libc.inode != need.good_inode && LibcNeed::newest_in(libc.reader()) < need.minor)
    });
    verdict == Some(true)
}

fn inspect(folder: usize, path: &CStr, interpreters: usize) -> Option<Obstacle> {
    let file @ RegularFile { owner, group, mode, .. } = RegularFile::at(folder, path)?;
    match Program::inspect(&mut [0; 256], file.reader()) {
        Program::Blocked(obstacle) => Some(obstacle),
        Program::Script(interpreter) => {
            inspect(AT_FDCWD, Text::<256>::of(&[interpreter]).c_str(), interpreters.checked_sub(1)?)
        }
        Program::Loadable(loader) if has_old_libc(loader) => Some(Obstacle::OldLibc),
        Program::Loadable(_) => {
            let user = if mode & 0o4000 != 0 { owner } else { sys::id(Number::Geteuid) };
            let group = if mode & 0o2010 == 0o2010 { group } else { sys::id(Number::Getegid) };
            (user != sys::id(Number::Getuid) || group != sys::id(Number::Getgid)).then_some(Obstacle::Setuid)
        }
    }
}
