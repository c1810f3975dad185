//! A module's code: an open file, the kernel, or what a process has generated.

use super::elf::{ElfFile, FileVersion};
use super::frame::SourceFrame;
use super::jit::PerfMap;
use crate::procfs;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;
use trace_format::ModuleId;

/// What a trace has as the path of each module that is not a file.
pub const KERNEL_PATH: &str = "[kernel]";
pub const VDSO_PATH: &str = "[vdso]";
pub const JIT_PATH: &str = "[generated code]";

/// The names of a process's generated code, in one generation of its map.
pub struct JitMap {
    own: Arc<Mutex<PerfMap>>,
    generation: usize,
    /// That of the process that it was forked from.
    pub parent: Option<Arc<Code>>,
}

impl JitMap {
    pub fn of(pid: u32, parent: Option<Arc<Code>>) -> Self {
        Self { own: Arc::new(Mutex::new(PerfMap::of(pid))), generation: 0, parent }
    }

    pub fn follow_dump(&self, dump: File) {
        if let Ok(mut map) = self.own.lock() {
            map.offer_dump(dump);
        }
    }

    /// If the runtime has reused an address since this generation: the newest one, and when that began.
    ///
    /// It never waits, and leaves the first read of a map, which may be long, to whoever looks names up.
    pub fn successor(&self) -> Option<(Self, SystemTime)> {
        const MAX_LINES: usize = 4096;
        let mut map = self.own.try_lock().ok().filter(|map| map.is_open())?;
        map.read_new_lines(MAX_LINES);
        let (generation, began) = map.generation();
        (generation > self.generation)
            .then(|| (Self { own: self.own.clone(), generation, parent: self.parent.clone() }, began))
    }

    pub(super) fn is_reused(&self, address: u64) -> bool {
        self.own.lock().is_ok_and(|map| {
            map.function_at(address, self.generation).is_some_and(|function| function.is_ambiguous)
        })
    }

    /// For each address, its function or nothing.
    pub(super) fn functions_at(&self, addresses: &[u64]) -> Vec<Vec<SourceFrame>> {
        let mut found: Vec<Vec<SourceFrame>> = addresses.iter().map(|_| Vec::new()).collect();
        let ancestry = std::iter::successors(Some(self), |map| match &map.parent.as_ref()?.source {
            CodeSource::Jit(parent) => Some(parent),
            _ => None,
        });
        for map in ancestry {
            if found.iter().all(|functions| !functions.is_empty()) {
                break;
            }
            let (Ok(mut map), generation) = (map.own.lock(), map.generation) else { continue };
            map.read_new_lines(usize::MAX);
            for (functions, &address) in found.iter_mut().zip(addresses) {
                if functions.is_empty() {
                    functions.extend(
                        map.function_at(address, generation)
                            .map(|function| SourceFrame::named(&function.name)),
                    );
                }
            }
        }
        found
    }
}

pub enum CodeSource {
    /// `pid` is a process that has mapped it, and whose root may hold its debug file.
    File {
        file: File,
        version: FileVersion,
        pid: Option<u32>,
    },
    Kernel,
    Jit(JitMap),
    Missing,
}

impl CodeSource {
    pub fn file(file: File, pid: Option<u32>) -> Option<Self> {
        Some(Self::File { version: FileVersion::of(&file)?, file, pid })
    }

    /// The vDSO. Every 64-bit process has the same one, so this copies the recorder's own.
    pub fn vdso() -> Option<Self> {
        let mapped = procfs::mappings(std::process::id())
            .into_iter()
            .find(|mapped| mapped.path.as_os_str() == VDSO_PATH)?;
        let mut image = vec![0; (mapped.addresses.end - mapped.addresses.start) as usize];
        File::open("/proc/self/mem")
            .and_then(|memory| memory.read_exact_at(&mut image, mapped.addresses.start))
            .ok()?;
        let mut file = File::from(rustix::fs::memfd_create("vdso", rustix::fs::MemfdFlags::CLOEXEC).ok()?);
        file.write_all(&image).and_then(|()| file.set_modified(std::time::UNIX_EPOCH)).ok()?;
        Self::file(file, None)
    }

    pub fn version(&self) -> Option<FileVersion> {
        if let Self::File { version, .. } = self { Some(*version) } else { None }
    }
}

pub struct Code {
    pub id: ModuleId,
    pub path: PathBuf,
    pub source: CodeSource,
    /// Identifies this opening of the module. Unlike `id`, it changes if the module is closed and opened again.
    pub(super) serial: u64,
}

impl Code {
    pub fn new(id: ModuleId, path: PathBuf, source: CodeSource) -> Self {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
        Self { id, path, source, serial: NEXT_SERIAL.fetch_add(1, Relaxed) }
    }

    /// Whether its file is open, and still as it was mapped.
    pub fn is_intact(&self) -> bool {
        matches!(&self.source, CodeSource::File { file, version, .. } if FileVersion::of(file) == Some(*version))
    }

    /// The file, with a position of its own. Read it rather than map it, since a build may truncate it.
    pub fn reopen(&self) -> Option<File> {
        let CodeSource::File { file, .. } = &self.source else { return None };
        File::open(format!("/proc/self/fd/{}", file.as_raw_fd())).ok().filter(|_| self.is_intact())
    }

    /// In hexadecimal, or empty when it has none. This reads the file's headers.
    pub fn build_id(&self) -> String {
        self.elf().map(|elf| elf.build_id).unwrap_or_default()
    }

    pub fn elf(&self) -> Option<ElfFile> {
        ElfFile::read(self.reopen()?, &self.path).filter(|elf| Some(elf.version) == self.source.version())
    }
}
