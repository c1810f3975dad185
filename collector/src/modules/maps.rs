//! A process's mappings: the copy that the process table changes, and the snapshots that everyone else reads.

use super::loader::Loader;
use super::space::AddressSpaceHistory;
use crate::procfs::{self, Mapping};
use crate::symbols::{CodeSource, JitMap, is_jitdump};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;
use trace_format::Nanos;

/// The latest snapshot of one program's mappings. A snapshot never changes.
#[derive(Clone, Default)]
pub struct PublishedMaps(Arc<Mutex<Arc<AddressSpaceHistory>>>);

impl PublishedMaps {
    pub fn latest(&self) -> Arc<AddressSpaceHistory> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// The mappings of one program. After an exec, the process gets a new, empty set.
#[derive(Default)]
pub struct ProcessMaps {
    spaces: AddressSpaceHistory,
    published: PublishedMaps,
    has_changed: bool,
}

fn is_generated(path: &str) -> bool {
    path.is_empty()
        || ["//anon", "[anon", "[heap", "[stack", "/dev/zero", "/memfd:doublemapper"]
            .iter()
            .any(|start| path.starts_with(start))
}

impl ProcessMaps {
    /// The current mappings, which may be newer than the last published snapshot.
    pub fn spaces(&self) -> &AddressSpaceHistory {
        &self.spaces
    }

    pub fn published(&self) -> &PublishedMaps {
        &self.published
    }

    /// `is_new` is true for a mapping that a perf record has just reported. It is false for one read from /proc, which
    /// may be known already.
    pub fn insert(&mut self, pid: u32, mapped: &Mapping, is_new: bool, at: Nanos, loader: &Loader) {
        let text = mapped.path.to_string_lossy();
        let path = text.strip_suffix(" (deleted)").map_or(&*mapped.path, Path::new);
        let identity = (!is_generated(&text)).then_some((path, mapped.inode));
        if !(is_new && identity.is_some()) && self.spaces.has(&mapped.addresses, mapped.offset, identity) {
            return;
        }
        if identity.is_none() && self.is_moved_code(pid, mapped) {
            return;
        }
        let is_dump = is_jitdump(path);
        if (identity.is_none() || is_dump) && self.spaces.now.generated.is_none() {
            Arc::make_mut(&mut self.spaces.now).generated = Some(loader.open_generated(pid, None));
        }
        if is_dump && let Some(generated) = &self.spaces.now.generated {
            loader.follow_dump(generated.clone(), pid, mapped);
        }
        let file = identity.map(|_| loader.open(pid, path, mapped));
        self.spaces.insert(mapped.addresses.clone(), mapped.offset, file, at);
        self.has_changed = true;
    }

    /// Whether anonymous memory has replaced code of a module that is still loaded. A program does that to move its
    /// own code onto huge pages, so the addresses keep their meaning.
    fn is_moved_code(&self, pid: u32, mapped: &Mapping) -> bool {
        let inode_at = |address| self.spaces.now.file_at(address).map(|file| file.inode);
        let first = inode_at(mapped.addresses.start);
        first.is_some_and(|inode| {
            inode_at(mapped.addresses.end - 1) == first && procfs::maps_inode(pid, inode)
        })
    }

    /// If the process has put new generated code where other code was: the names from then on, and when that was.
    pub fn newer_generated_names(&self) -> Option<(JitMap, SystemTime)> {
        match &self.spaces.now.generated.as_ref()?.module().ok()?.code.source {
            CodeSource::Jit(names) => names.successor(),
            _ => None,
        }
    }

    /// From `at` on, generated code is a new module, so that its addresses are named afresh.
    pub fn renew_generated(&mut self, names: JitMap, at: Nanos, loader: &Loader) {
        if self.spaces.now.generated.is_some() {
            self.spaces.new_version(at).generated = Some(loader.renew_generated(names));
            self.has_changed = true;
        }
    }

    /// Notes when /proc was last read, for a process whose mappings are known only from there.
    pub fn set_polled_at(&mut self, at: Nanos) {
        (self.spaces.polled_at, self.has_changed) = (Some(at), true);
    }

    /// The mappings that a child starts with.
    pub fn fork(&self, child_pid: u32, loader: Option<&Loader>) -> Self {
        let mut spaces = self.spaces.fork();
        if let (Some(parent), Some(loader)) = (spaces.now.generated.clone(), loader) {
            Arc::make_mut(&mut spaces.now).generated = Some(loader.open_generated(child_pid, Some(parent)));
        }
        Self { spaces, published: PublishedMaps::default(), has_changed: true }
    }

    pub fn forget_before(&mut self, moment: Nanos) {
        self.has_changed |= self.spaces.forget_before(moment);
    }

    pub fn publish(&mut self) {
        if std::mem::take(&mut self.has_changed) {
            let snapshot = Arc::new(self.spaces.clone());
            *self.published.0.lock().unwrap_or_else(PoisonError::into_inner) = snapshot;
        }
    }
}

impl Drop for ProcessMaps {
    /// Publishes a last snapshot that is not marked as polled, so that no stack keeps waiting for a newer one.
    fn drop(&mut self) {
        self.has_changed |= self.spaces.polled_at.take().is_some();
        self.publish();
    }
}
