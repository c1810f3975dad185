//! The files of code that processes have mapped. Each is held open while it is in use, since it may be deleted
//! or rebuilt before it is first sampled.

use super::space::Spaces;
use crate::procfs::Mapped;
use crate::symbols::{Code, JitMap, Source, Stamp};
use crate::timeline::Timeline;
use rustc_hash::FxHashMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use trace_format::{Module, ModuleId, Nanos};

/// A file that no process maps is closed after this long, and its tables are freed.
const IDLE_NS: u64 = 5_000_000_000;
const SPARE_DESCRIPTORS: u64 = 12;

#[derive(Default)]
pub struct Modules {
    /// By path and inode.
    by_file: FxHashMap<(PathBuf, u64), (ModuleId, Option<Stamp>)>,
    /// With when each was last seen to be in use.
    open: FxHashMap<ModuleId, (Arc<Code>, Nanos)>,
}

fn open(pid: u32, path: &Path, mapped: &Mapped) -> Option<File> {
    let in_its_root = Path::new(&format!("/proc/{pid}/root")).join(path.strip_prefix("/").ok()?);
    let by_mapping = format!("/proc/{pid}/map_files/{:x}-{:x}", mapped.addresses.start, mapped.addresses.end);
    let paths = [in_its_root, path.into(), by_mapping.into(), format!("/proc/{pid}/exe").into()];
    let is_it =
        |path: &&PathBuf| path.metadata().is_ok_and(|found| found.is_file() && found.ino() == mapped.inode);
    let file = paths
        .iter()
        .filter(is_it)
        .find_map(|path| File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok());
    // Events matter more than names, and an agent cannot hand over its rings without a descriptor of ours.
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    file.filter(|file| file.as_raw_fd() as u64 + SPARE_DESCRIPTORS < limit)
}

fn is_generated(path: &str) -> bool {
    path.is_empty()
        || ["//anon", "[anon", "[heap", "[stack", "/dev/zero", "/memfd:doublemapper"]
            .iter()
            .any(|start| path.starts_with(start))
}

impl Modules {
    pub fn add(&mut self, path: &Path, source: Source, timeline: &mut Timeline) -> Arc<Code> {
        let module = Module { path: timeline.text(&path.to_string_lossy()), ..Module::default() };
        self.hold(Code::new(timeline.writer.catalog.add_module(module), path.into(), source), timeline)
    }

    fn hold(&mut self, code: Code, timeline: &Timeline) -> Arc<Code> {
        let code = Arc::new(code);
        self.open.insert(code.id, (code.clone(), timeline.clock.now()));
        code
    }

    pub fn get(&self, id: ModuleId) -> Option<&Arc<Code>> {
        self.open.get(&id).map(|(code, _)| code)
    }

    /// Gives a process a module of its own for the code that it generates. A fork's starts as its parent's.
    pub fn add_generated(&mut self, pid: u32, spaces: &mut Spaces, timeline: &mut Timeline) {
        let source = Source::Jit(JitMap::of(pid, spaces.now.generated.clone()));
        Arc::make_mut(&mut spaces.now).generated =
            Some(self.add("[generated code]".as_ref(), source, timeline));
    }

    pub fn map(
        &mut self,
        pid: u32,
        mapped: &Mapped,
        spaces: &mut Spaces,
        at: Nanos,
        timeline: &mut Timeline,
    ) {
        let text = mapped.path.to_string_lossy();
        let code = if is_generated(&text) {
            if spaces.now.generated.is_none() {
                self.add_generated(pid, spaces, timeline);
            }
            None
        } else {
            Some(self.of_file(
                pid,
                text.strip_suffix(" (deleted)").map_or(&mapped.path, Path::new),
                mapped,
                timeline,
            ))
        };
        spaces.insert(mapped.addresses.clone(), mapped.offset, code, at);
    }

    fn of_file(&mut self, pid: u32, path: &Path, mapped: &Mapped, timeline: &mut Timeline) -> Arc<Code> {
        let key = (path.to_owned(), mapped.inode);
        let known = self.by_file.get(&key).copied();
        if let Some((code, used)) =
            known.and_then(|(id, _)| self.open.get_mut(&id)).filter(|(code, _)| code.is_intact())
        {
            *used = timeline.clock.now();
            return code.clone();
        }
        let source = match path.as_os_str() == "[vdso]" {
            true => Source::vdso(),
            false => open(pid, path, mapped).and_then(|file| Source::file(file, Some(pid))),
        };
        let source = source.unwrap_or(Source::Missing);
        let stamp = source.stamp();
        let code = match known.filter(|&(_, known)| known == stamp) {
            Some((id, _)) => self.hold(Code::new(id, path.into(), source), timeline),
            None => self.add(path, source, timeline),
        };
        self.by_file.insert(key, (code.id, stamp));
        code
    }

    /// Lets go of the code that no process has any more, and gives it.
    pub fn retire(&mut self, now: Nanos) -> Vec<Arc<Code>> {
        let idle = self.open.extract_if(|_, (code, used)| {
            if Arc::strong_count(code) > 1 {
                *used = now;
            }
            now.since(*used) > IDLE_NS
        });
        idle.map(|(_, (code, _))| code).collect()
    }
}
