//! Finds a module's debug files, in the places where gdb looks and in the folders of `--symbol-path`.
//!
//! Only if none is there, and the user has named servers, is it [downloaded](super::debuginfod).

use super::debuginfod::Debuginfod;
use super::elf::ElfFile;
use super::problem::SearchProblem;
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};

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

impl ModuleIdentity<'_> {
    fn is_build_of(&self, file: &ElfFile) -> bool {
        if self.build_id.is_empty() {
            self.link.is_some_and(|(_, checksum)| file.checksum() == Some(checksum))
        } else {
            file.build_id == self.build_id
        }
    }
}

pub struct DebugFileSearch {
    folders: Vec<PathBuf>,
    debuginfod: Debuginfod,
    /// Every ELF file in those folders, by build id. It is built the first time that a search by name fails.
    index: Option<FxHashMap<String, Vec<PathBuf>>>,
    pub problems: Vec<SearchProblem>,
}

impl DebugFileSearch {
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders, debuginfod: Debuginfod::new(), index: None, problems: Vec::new() }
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
        paths.extend(self.debuginfod.cached_path(build_id));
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

    /// Looks only by name, which is quick.
    pub fn find_by_name(&self, wanted: ModuleIdentity) -> impl Iterator<Item = ElfFile> {
        let files = self.candidates(wanted).into_iter().filter_map(|path| ElfFile::open(&path));
        files.filter(move |file| wanted.is_build_of(file))
    }

    /// Returns the files that have the same build id as the module, and have DWARF or a full symbol table.
    pub fn find(&mut self, wanted: ModuleIdentity) -> Vec<ElfFile> {
        let (mut found, mut mismatch) = (Vec::new(), None);
        for file in self.candidates(wanted).iter().filter_map(|path| ElfFile::open(path)) {
            if !wanted.is_build_of(&file) {
                mismatch.get_or_insert(SearchProblem::OtherBuild {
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
        if found.is_empty() {
            found.extend(self.debuginfod.fetch(wanted.build_id, &mut self.problems));
        }
        if found.is_empty()
            && let Some(mismatch) = mismatch
        {
            self.problems.push(mismatch);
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
