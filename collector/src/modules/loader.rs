//! The thread that opens the files that processes map, and reads their tables.
//!
//! Each file is held open while it is in use, since it may be deleted or rebuilt before it is first sampled.

use super::cpython::{interpreter_loop, is_interpreter_name};
use super::module::{MappedFile, Module, NotReady};
use super::unwind_tables::UnwindTables;
use crate::output::Catalog;
use crate::procfs::Mapping;
use crate::symbols::{Code, CodeSource, FileVersion, JIT_PATH, JitMap, VDSO_PATH, debug_file_of};
use crossbeam::channel::{Receiver, Sender, unbounded};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};
use trace_format::{self as format, ModuleId};

/// A file that no process maps is closed after this long, and its tables are freed.
const IDLE: Duration = Duration::from_secs(5);
/// How many descriptors are always left free.
const SPARE_DESCRIPTORS: u64 = 12;

enum Job {
    Open {
        file: Arc<MappedFile>,
        pid: u32,
        mapped: Mapping,
    },
    /// A forked process's generated code starts as its `parent`'s.
    OpenGenerated {
        file: Arc<MappedFile>,
        pid: u32,
        parent: Option<Arc<MappedFile>>,
    },
    /// The process has mapped a jitdump, which lists its `generated` code.
    FollowDump {
        generated: Arc<MappedFile>,
        pid: u32,
        mapped: Mapping,
    },
    RenewGenerated {
        file: Arc<MappedFile>,
        names: JitMap,
    },
    ReadTables(Arc<Module>),
    CloseIdle,
}

/// A handle on the thread, which ends when the last is dropped. Nothing here waits.
#[derive(Clone)]
pub struct Loader {
    jobs: Sender<Job>,
    jobs_done: Arc<AtomicU64>,
}

impl Loader {
    /// `symbol_folders` may hold debug files.
    pub fn start(catalog: Catalog, symbol_folders: Vec<PathBuf>) -> io::Result<Self> {
        let ((jobs, queue), jobs_done) = (unbounded(), Arc::<AtomicU64>::default());
        let (by_file, open) = Default::default();
        let (files, count) = (Files { catalog, symbol_folders, by_file, open }, jobs_done.clone());
        std::thread::Builder::new().name("trace-load".into()).spawn(move || files.serve(&queue, &count))?;
        Ok(Self { jobs, jobs_done })
    }

    pub(super) fn open(&self, pid: u32, path: &Path, mapped: &Mapping) -> Arc<MappedFile> {
        let file = Arc::new(MappedFile { path: path.into(), inode: mapped.inode, ..MappedFile::default() });
        let _ = self.jobs.send(Job::Open { file: file.clone(), pid, mapped: mapped.clone() });
        file
    }

    pub(super) fn open_generated(&self, pid: u32, parent: Option<Arc<MappedFile>>) -> Arc<MappedFile> {
        let file = Arc::<MappedFile>::default();
        let _ = self.jobs.send(Job::OpenGenerated { file: file.clone(), pid, parent });
        file
    }

    pub(super) fn follow_dump(&self, generated: Arc<MappedFile>, pid: u32, mapped: &Mapping) {
        let _ = self.jobs.send(Job::FollowDump { generated, pid, mapped: mapped.clone() });
    }

    pub(super) fn renew_generated(&self, names: JitMap) -> Arc<MappedFile> {
        let file = Arc::<MappedFile>::default();
        let _ = self.jobs.send(Job::RenewGenerated { file: file.clone(), names });
        file
    }

    /// A module's unwind tables. The first call asks the thread to read them, and gives [`NotReady`].
    #[inline]
    pub fn unwind_tables<'m>(&self, module: &'m Arc<Module>) -> Result<&'m UnwindTables, NotReady> {
        if let Some(tables) = module.tables.get() {
            return Ok(tables);
        }
        if !module.are_tables_requested.swap(true, Relaxed) {
            let _ = self.jobs.send(Job::ReadTables(module.clone()));
        }
        Err(NotReady)
    }

    /// How many jobs the thread has finished. Retrying something that was [`NotReady`] is pointless until this changes.
    pub fn jobs_done(&self) -> u64 {
        self.jobs_done.load(Acquire)
    }

    pub fn close_idle_files(&self) {
        let _ = self.jobs.send(Job::CloseIdle);
    }
}

/// What the thread owns.
struct Files {
    catalog: Catalog,
    symbol_folders: Vec<PathBuf>,
    /// By path and inode.
    by_file: FxHashMap<(PathBuf, u64), (ModuleId, Option<FileVersion>)>,
    /// The open modules, each with the last time that it was seen to be in use.
    open: FxHashMap<ModuleId, (Arc<Module>, Instant)>,
}

fn open_mapped_file(pid: u32, path: &Path, mapped: &Mapping) -> Option<File> {
    let in_its_root = Path::new(&format!("/proc/{pid}/root")).join(path.strip_prefix("/").ok()?);
    let by_mapping = format!("/proc/{pid}/map_files/{:x}-{:x}", mapped.addresses.start, mapped.addresses.end);
    let paths = [in_its_root, path.into(), by_mapping.into(), format!("/proc/{pid}/exe").into()];
    let is_it =
        |path: &&PathBuf| path.metadata().is_ok_and(|found| found.is_file() && found.ino() == mapped.inode);
    let file = paths
        .iter()
        .filter(is_it)
        .find_map(|path| File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok());
    // Near the limit on open files, give this one up. An agent needs a free descriptor here to send its rings, and
    // events matter more than names.
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    file.filter(|file| file.as_raw_fd() as u64 + SPARE_DESCRIPTORS < limit)
}

impl Files {
    /// Files are opened before any tables are read, since a file can no longer be opened once it has been deleted.
    fn serve(mut self, queue: &Receiver<Job>, jobs_done: &AtomicU64) {
        let mut unread = VecDeque::new();
        loop {
            let job = if unread.is_empty() { queue.recv().ok() } else { queue.try_recv().ok() };
            match job {
                Some(Job::Open { file, pid, mapped }) => {
                    _ = file.module.set(self.module_of(pid, &file.path, &mapped))
                }
                Some(Job::OpenGenerated { file, pid, parent }) => {
                    let parent = parent.and_then(|parent| Some(parent.module().ok()?.code.clone()));
                    let source = CodeSource::Jit(JitMap::of(pid, parent));
                    _ = file.module.set(Arc::new(self.add(JIT_PATH.as_ref(), source)));
                }
                Some(Job::FollowDump { generated, pid, mapped }) => {
                    if let Ok(CodeSource::Jit(names)) = generated.module().map(|module| &module.code.source)
                        && let Some(dump) = open_mapped_file(pid, &mapped.path, &mapped)
                    {
                        names.follow_dump(dump);
                    }
                }
                Some(Job::RenewGenerated { file, names }) => {
                    _ = file.module.set(Arc::new(self.add(JIT_PATH.as_ref(), CodeSource::Jit(names))))
                }
                Some(Job::ReadTables(module)) => unread.push_back(module),
                Some(Job::CloseIdle) => self.close_idle(),
                None => match unread.pop_front() {
                    Some(module) => self.read_tables(&module),
                    None => return,
                },
            }
            jobs_done.fetch_add(1, Release);
        }
    }

    /// The build id is stored at once, so that even a truncated trace can be named afterwards.
    fn read_tables(&self, module: &Module) {
        let read = || {
            let debug_file = || debug_file_of(&module.code, &self.symbol_folders);
            let tables = module.code.reopen().and_then(|file| UnwindTables::read(file, debug_file));
            let (mut tables, path) = (tables.unwrap_or_default(), &module.code.path);
            let python = is_interpreter_name(path).then(|| interpreter_loop(module.code.reopen()?, path));
            tables.interpreter_loop = python.flatten().unwrap_or_default();
            (tables, module.code.build_id())
        };
        // If the parser panics on a file, only the stacks through that file are lost.
        let (tables, build_id) = catch_unwind(AssertUnwindSafe(read)).unwrap_or_default();
        self.catalog.with(|catalog| {
            let build_id = catalog.text(&build_id);
            catalog.update_module(module.id(), |module| module.build_id = build_id);
        });
        _ = module.tables.set(tables);
    }

    fn add(&self, path: &Path, source: CodeSource) -> Module {
        let id = self.catalog.with(|catalog| {
            let path = catalog.text(&path.to_string_lossy());
            catalog.add_module(format::Module { path, ..Default::default() })
        });
        Module::new(Code::new(id, path.into(), source))
    }

    fn module_of(&mut self, pid: u32, path: &Path, mapped: &Mapping) -> Arc<Module> {
        let key = (path.to_owned(), mapped.inode);
        let known = self.by_file.get(&key).copied();
        if let Some((module, used)) = known.and_then(|(id, _)| self.open.get_mut(&id))
            && module.code.is_intact()
        {
            *used = Instant::now();
            return module.clone();
        }
        let source = if path.as_os_str() == VDSO_PATH {
            CodeSource::vdso()
        } else {
            open_mapped_file(pid, path, mapped).and_then(|file| CodeSource::file(file, Some(pid)))
        };
        let source = source.unwrap_or(CodeSource::Missing);
        let version = source.version();
        let module = Arc::new(match known.filter(|&(_, known)| known == version) {
            Some((id, _)) => Module::new(Code::new(id, path.into(), source)),
            None => self.add(path, source),
        });
        self.by_file.insert(key, (module.id(), version));
        self.open.insert(module.id(), (module.clone(), Instant::now()));
        module
    }

    fn close_idle(&mut self) {
        let now = Instant::now();
        self.open.retain(|_, (module, used)| {
            if Arc::strong_count(module) > 1 {
                *used = now;
            }
            now - *used <= IDLE
        });
    }
}
