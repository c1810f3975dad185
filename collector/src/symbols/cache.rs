//! Keeps name tables between runs, one to a file, in the user's cache folder.
//!
//! A file appears by an atomic rename and is never written again, so recorders need no lock to share the folder.
//! A table that is missing, damaged or cannot be stored only costs the time to make it.

#![allow(unsafe_code)]

use super::table::{Bytes, FORMAT, SymbolTable};
use rkyv::util::AlignedVec;
use rustix::fs::Access;
use rustix::process::{Resource, geteuid, getrlimit};
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const MAX_TOTAL_BYTES: u64 = 256 << 20;
/// So that one table does not push out all the others.
const MAX_TABLE_BYTES: u64 = MAX_TOTAL_BYTES / 2;
/// A file's modification time records when it was last used. It is updated only when it is older than this.
const USE_PRECISION: Duration = Duration::from_secs(60);
/// A partial file that is older than this was left by a writer that was killed.
const MAX_PARTIAL_AGE: Duration = Duration::from_secs(600);
const TABLE_SUFFIX: &str = ".names";
const PARTIAL_SUFFIX: &str = ".partial";

/// How a table gets into memory.
#[derive(Clone, Copy)]
pub enum TableLoading {
    /// Quicker, but the process dies of SIGBUS if the file is truncated, or deleted on a file server.
    Map,
    Copy,
}

pub struct SymbolCache {
    /// `None` when the user has no cache folder.
    folder: Option<PathBuf>,
    loading: TableLoading,
}

/// Under `sudo` the variables may still name the user's folders, and root must leave nothing in those.
fn choose_folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let homes = [variable("HOME"), geteuid().is_root().then(|| "/root".into())];
    let homes = homes.into_iter().flatten().filter(|home| home.is_dir());
    let mut places = variable("XDG_CACHE_HOME").into_iter().chain(homes.map(|home| home.join(".cache")));
    Some(places.find(|place| is_not_another_users(place))?.join("trace"))
}

/// Goes by the nearest folder that exists.
pub(super) fn is_not_another_users(path: &Path) -> bool {
    let nearest = std::path::absolute(path)
        .ok()
        .and_then(|path| path.ancestors().find_map(|folder| folder.metadata().ok()));
    nearest.is_some_and(|found| [0, geteuid().as_raw()].contains(&found.uid()))
}

fn only_we_can_change(found: &Metadata) -> bool {
    found.uid() == geteuid().as_raw() && found.mode() & 0o022 == 0
}

fn is_our_folder(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_dir() && only_we_can_change(&found))
}

fn age(found: &Metadata) -> Duration {
    found.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// A key's first word is a build id, or `kernel`. The table stores its whole key, so two keys with the same file name
/// cannot be confused.
fn file_name(key: &str) -> String {
    let first_word = key.split(' ').next().unwrap_or_default();
    format!("{first_word:.40}-{:08x}{TABLE_SUFFIX}", crc32fast::hash(format!("{FORMAT} {key}").as_bytes()))
}

impl SymbolCache {
    pub fn new(loading: TableLoading) -> Self {
        Self { folder: choose_folder(), loading }
    }

    pub fn load(&self, key: &str) -> Option<SymbolTable> {
        let path = self.folder.as_ref().filter(|folder| is_our_folder(folder))?.join(file_name(key));
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let mut file = File::options().read(true).custom_flags(flags).open(path).ok()?;
        let found = file.metadata().ok()?;
        if !found.is_file() || !only_we_can_change(&found) || found.len() > MAX_TABLE_BYTES {
            return None;
        }
        let bytes = match self.loading {
            TableLoading::Map => {
                // SAFETY: only this user can write to the file, and no recorder does once it has its name.
                Bytes::Mapped(unsafe { memmap2::MmapOptions::new().populate().map(&file) }.ok()?)
            }
            TableLoading::Copy => {
                let mut bytes = AlignedVec::with_capacity(found.len() as usize);
                bytes.extend_from_reader(&mut file).ok()?;
                Bytes::Owned(bytes)
            }
        };
        let table = SymbolTable::check(bytes, key)?;
        if age(&found) > USE_PRECISION {
            let _ = file.set_modified(SystemTime::now());
        }
        Some(table)
    }

    /// Whether a table of this size could be stored. It makes the folder, if that is missing.
    pub fn has_room_for(&self, bytes: u64) -> bool {
        let Some(folder) = &self.folder else { return false };
        // Writing past `ulimit -f` would raise SIGXFSZ.
        let limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        bytes <= limit.min(MAX_TABLE_BYTES)
            && DirBuilder::new().mode(0o700).recursive(true).create(folder).is_ok()
            && is_our_folder(folder)
            && rustix::fs::access(folder, Access::WRITE_OK).is_ok()
            // The trace may be on the same disk, and matters more.
            && rustix::fs::statvfs(folder).is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) / 4 >= bytes)
    }

    pub fn store(&self, key: &str, table: &SymbolTable) {
        if let Some(folder) = &self.folder
            && self.has_room_for(table.bytes().len() as u64)
            && write_atomically(folder, &file_name(key), table.bytes()).is_ok()
        {
            evict(folder);
        }
    }
}

/// There is no `fsync`, since the checksum finds what a power cut leaves.
fn write_atomically(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let mut partial = tempfile::Builder::new().suffix(PARTIAL_SUFFIX).tempfile_in(folder)?;
    partial.write_all(bytes)?;
    partial.persist(folder.join(name))?;
    Ok(())
}

/// Removes the least recently used tables, until the rest are within the bound.
fn evict(folder: &Path) {
    let mut tables = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (Ok(name), Ok(found)) = (entry.file_name().into_string(), entry.metadata()) else { continue };
        if name.ends_with(TABLE_SUFFIX) {
            tables.push((age(&found), found.len(), entry.path()));
        } else if name.ends_with(PARTIAL_SUFFIX) && age(&found) > MAX_PARTIAL_AGE {
            let _ = fs::remove_file(entry.path());
        }
    }
    tables.sort_unstable();
    let mut total = 0_u64;
    for (_, bytes, path) in tables {
        total = total.saturating_add(bytes);
        if total > MAX_TOTAL_BYTES {
            let _ = fs::remove_file(path);
        }
    }
}
