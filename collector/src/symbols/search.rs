//! Finds a module's debug files, in the places where gdb looks and in the folders of `--symbol-path`.
//!
//! Nothing is downloaded. Files that `debuginfod-find`, gdb or perf have already fetched are found in their shared cache.

use super::elf::ElfFile;
use rkyv::{Archive, Deserialize, Serialize};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use trace_vocabulary::WarningCode;

const SYSTEM_FOLDER: &str = "usr/lib/debug";
/// How many entries of the user's folders are looked at for their build ids.
const MAX_ENTRIES: usize = 1_000_000;
/// How many files of one build are used.
const MAX_FILES: usize = 16;

/// What is known of the module whose debug files are wanted.
#[derive(Clone, Copy)]
pub struct ModuleIdentity<'a> {
    pub path: &'a Path,
    /// In hexadecimal, or empty.
    pub build_id: &'a str,
    /// The file name and checksum of its `.gnu_debuglink`.
    pub link: Option<(&'a Path, u32)>,
    /// Its process, which may have another root.
    pub pid: Option<u32>,
}

/// A file that has the right name and is of another build.
#[derive(Archive, Serialize, Deserialize, Clone, PartialEq)]
pub struct BuildIdMismatch {
    file: String,
    found: String,
    module: String,
    wanted: String,
}

impl BuildIdMismatch {
    pub const CODE: WarningCode = WarningCode::WrongBuildId;

    pub fn lines(&self) -> [String; 3] {
        let [found, wanted] = [&self.found, &self.wanted].map(|id| if id.is_empty() { "none" } else { id });
        [
            format!("{} was not used to name {}", self.file, self.module),
            format!("it is from another build: its build id is {found}, and the module's is {wanted}"),
            "use the debug file or unstripped copy from exactly the build that was recorded".into(),
        ]
    }
}

pub struct DebugFileSearch {
    folders: Vec<PathBuf>,
    debuginfod_cache: Option<PathBuf>,
    /// Every ELF file in those folders, by build id. It is built the first time that a search by name fails.
    index: Option<FxHashMap<String, Vec<PathBuf>>>,
    pub mismatches: Vec<BuildIdMismatch>,
}

/// The folder in which elfutils' debuginfod client keeps what it has downloaded.
fn debuginfod_cache() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_cache = || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    variable("DEBUGINFOD_CACHE_PATH").or_else(|| Some(user_cache()?.join("debuginfod_client")))
}

impl DebugFileSearch {
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders, debuginfod_cache: debuginfod_cache(), index: None, mismatches: Vec::new() }
    }

    fn candidates(&self, ModuleIdentity { path, build_id, link, pid }: ModuleIdentity) -> Vec<PathBuf> {
        let inside = path.strip_prefix("/").unwrap_or(path);
        let (folder, name) =
            (inside.parent().unwrap_or(inside), Path::new(inside.file_name().unwrap_or_default()));
        let by_id = build_id
            .split_at_checked(2)
            .map(|(first, rest)| PathBuf::from(format!(".build-id/{first}/{rest}.debug")));
        let (link, mut paths) = (link.map(|(name, _)| name), Vec::new());
        for root in
            pid.map(|pid| PathBuf::from(format!("/proc/{pid}/root"))).into_iter().chain(["/".into()]).rev()
        {
            let (system, own) = (root.join(SYSTEM_FOLDER), root.join(folder));
            paths.extend(by_id.iter().map(|by_id| system.join(by_id)));
            paths.extend(link.iter().flat_map(|link| {
                [own.join(link), own.join(".debug").join(link), system.join(folder).join(link)]
            }));
        }
        if let Some(cache) = self.debuginfod_cache.as_ref().filter(|_| !build_id.is_empty()) {
            paths.push(cache.join(build_id).join("debuginfo"));
        }
        let debug = name.with_added_extension("debug");
        let names = [by_id.as_deref(), link, Some(&debug), Some(name), Some(inside)];
        for place in &self.folders {
            paths.extend(names.iter().flatten().map(|name| place.join(name)));
            // The user may have given the file itself, rather than its folder.
            if place.file_name().is_some_and(|own| names.contains(&Some(Path::new(own)))) {
                paths.push(place.clone());
            }
        }
        paths
    }

    /// Returns the files that have the same build id as the module, and have DWARF or a full symbol table.
    pub fn find(&mut self, wanted: ModuleIdentity) -> Vec<ElfFile> {
        let (mut found, mut mismatch) = (Vec::new(), None);
        for file in self.candidates(wanted).iter().filter_map(|path| ElfFile::open(path)) {
            let is_same_build = if wanted.build_id.is_empty() {
                wanted.link.is_some_and(|(_, checksum)| file.checksum() == Some(checksum))
            } else {
                file.build_id == wanted.build_id
            };
            if !is_same_build {
                mismatch.get_or_insert(BuildIdMismatch {
                    file: file.path.display().to_string(),
                    found: file.build_id,
                    module: wanted.path.display().to_string(),
                    wanted: wanted.build_id.into(),
                });
            } else if file.has_dwarf || file.has_dwarf_strings {
                return vec![file];
            } else {
                add_if_useful(&mut found, file);
            }
        }
        if !wanted.build_id.is_empty() {
            let index = self.index.get_or_insert_with(|| index(&self.folders));
            for file in
                index.get(wanted.build_id).into_iter().flatten().filter_map(|path| ElfFile::open(path))
            {
                // It may have been rebuilt since the index was made.
                if file.build_id == wanted.build_id {
                    add_if_useful(&mut found, file);
                }
            }
        }
        if found.is_empty()
            && let Some(mismatch) = mismatch
        {
            self.mismatches.push(mismatch);
        }
        found
    }
}

/// Adds a file that has DWARF or symbols, unless it has already been found by another path.
fn add_if_useful(found: &mut Vec<ElfFile>, file: ElfFile) {
    let is_useful = file.has_dwarf || file.has_dwarf_strings || file.has_all_symbols;
    if is_useful && found.len() < MAX_FILES && found.iter().all(|known| known.version != file.version) {
        found.push(file);
    }
}

/// Finds every ELF file under `folders`. It does not follow links to folders, so it cannot loop.
fn index(folders: &[PathBuf]) -> FxHashMap<String, Vec<PathBuf>> {
    let (mut index, mut unseen) = (FxHashMap::<_, Vec<_>>::default(), folders.to_vec());
    for _ in 0..MAX_ENTRIES {
        let Some(path) = unseen.pop() else { break };
        if let Some(file) = ElfFile::open(&path) {
            index.entry(file.build_id).or_default().push(path);
        } else if !path.is_symlink() || folders.contains(&path) {
            unseen.extend(std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    index
}
