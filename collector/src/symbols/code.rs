//! A module's code, shared by the threads that unwind through it and name it. Its tables are read on first
//! use, and go when the last process that maps it does.

use super::jit::JitMap;
use super::names::Names;
use crate::procfs;
use crate::stacks::CallFrames;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use trace_format::ModuleId;

/// Tells a file from what it may be overwritten with.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp([i64; 3]);

impl Stamp {
    fn of(file: &File) -> Option<Self> {
        file.metadata().ok().map(|found| Self([found.size() as i64, found.mtime(), found.mtime_nsec()]))
    }
}

pub enum Source {
    /// `pid` is a process that has mapped it, and whose root may hold its debug file.
    File {
        file: File,
        stamp: Stamp,
        pid: Option<u32>,
    },
    Kernel,
    Jit(JitMap),
    Missing,
}

impl Source {
    pub fn file(file: File, pid: Option<u32>) -> Option<Self> {
        Some(Self::File { stamp: Stamp::of(&file)?, file, pid })
    }

    /// Every 64-bit process has the same one.
    pub fn vdso() -> Option<Self> {
        let mapped = procfs::mappings(std::process::id())
            .into_iter()
            .find(|mapped| mapped.path.as_os_str() == "[vdso]")?;
        let mut image = vec![0; (mapped.addresses.end - mapped.addresses.start) as usize];
        File::open("/proc/self/mem")
            .and_then(|memory| memory.read_exact_at(&mut image, mapped.addresses.start))
            .ok()?;
        let mut file = File::from(rustix::fs::memfd_create("vdso", rustix::fs::MemfdFlags::CLOEXEC).ok()?);
        file.write_all(&image).and_then(|()| file.set_modified(std::time::UNIX_EPOCH)).ok()?;
        Self::file(file, None)
    }

    pub fn stamp(&self) -> Option<Stamp> {
        if let Self::File { stamp, .. } = self { Some(*stamp) } else { None }
    }
}

pub struct Code {
    pub id: ModuleId,
    pub path: PathBuf,
    pub source: Source,
    pub is_agent: bool,
    /// It is one of this system's own files, and not a container's or the user's.
    pub(super) is_installed: bool,
    frames: OnceLock<CallFrames>,
    pub(super) names: Mutex<Option<Names>>,
}

impl Code {
    pub fn new(id: ModuleId, path: PathBuf, source: Source) -> Self {
        let is_agent =
            path.file_name().is_some_and(|name| name.to_string_lossy().contains(crate::launch::AGENT_PREFIX));
        let identity = |found: std::fs::Metadata| (found.dev(), found.ino());
        let is_installed = ["/usr/lib", "/usr/lib64", "/usr/bin", "/lib", "/lib64"]
            .iter()
            .any(|folder| path.starts_with(folder))
            && matches!(&source, Source::File { file, .. } if file.metadata().map(identity).ok() == path.metadata().map(identity).ok());
        Self { id, path, source, is_agent, is_installed, frames: OnceLock::new(), names: Mutex::new(None) }
    }

    /// Whether its file is open, and still as it was mapped.
    pub fn is_intact(&self) -> bool {
        matches!(&self.source, Source::File { file, stamp, .. } if Stamp::of(file) == Some(*stamp))
    }

    /// The file, with a position of its own. It is read rather than mapped, since a build may truncate it.
    pub(super) fn reopen(&self) -> Option<File> {
        let Source::File { file, .. } = &self.source else { return None };
        File::open(format!("/proc/self/fd/{}", file.as_raw_fd())).ok().filter(|_| self.is_intact())
    }

    pub fn frames(&self) -> &CallFrames {
        self.frames.get_or_init(|| self.reopen().and_then(CallFrames::read).unwrap_or_default())
    }
}
