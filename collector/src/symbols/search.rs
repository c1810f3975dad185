//! Finds a module's debug files, in the places that gdb looks and in the user's folders.

use super::Elf;
use crate::timeline::hex;
use object::{Object, ReadCache};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

const SYSTEM_FOLDER: &str = "usr/lib/debug";
const DWARF: [&str; 2] = [".debug_info", ".debug_str"];
const SYMBOLS: [&str; 2] = [".symtab", ".gnu_debugdata"];
/// How many entries of the user's folders are looked at for their build ids.
const MOST_ENTRIES: usize = 1_000_000;

/// What is known of the module whose debug files are wanted.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub path: &'a Path,
    /// In hexadecimal, or empty.
    pub build_id: &'a str,
    /// The file name and checksum of its `.gnu_debuglink`.
    pub link: Option<(&'a Path, u32)>,
    /// Its process, which may have another root.
    pub pid: Option<u32>,
}

/// A file that has the right name and is of another build.
#[derive(Clone, PartialEq)]
pub struct Refusal {
    file: PathBuf,
    found: String,
    module: PathBuf,
    wanted: String,
}

impl Refusal {
    pub const CODE: &str = "wrong-build-id";

    pub fn lines(&self) -> [String; 3] {
        let [found, wanted] = [&self.found, &self.wanted].map(|id| if id.is_empty() { "none" } else { id });
        [
            format!("{} was not used to name {}", self.file.display(), self.module.display()),
            format!("it is of another build: its build id is {found}, and the module's is {wanted}"),
            "use the debug file, or the unstripped copy, of the very build that ran".into(),
        ]
    }
}

#[derive(Clone)]
pub struct Search {
    folders: Vec<PathBuf>,
    /// Every ELF file in them, by build id. It is made when a name is not enough, and shared with clones.
    index: Arc<OnceLock<FxHashMap<String, Vec<PathBuf>>>>,
    pub refusals: Vec<Refusal>,
}

/// Looked at before opening, which could wait for ever on a named pipe.
pub fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

pub fn build_id(elf: &Elf) -> String {
    hex(elf.build_id().ok().flatten().unwrap_or_default())
}

/// `None` when it is no ELF file.
fn build_id_at(path: &Path) -> Option<String> {
    Some(build_id(&Elf::parse(&ReadCache::new(open(path)?)).ok()?))
}

fn checksum(path: &Path) -> Option<u32> {
    let (mut file, mut hasher, mut piece) = (open(path)?, crc32fast::Hasher::new(), vec![0; 1 << 16]);
    while let length @ 1.. = file.read(&mut piece).ok()? {
        hasher.update(&piece[..length]);
    }
    Some(hasher.finalize())
}

impl Search {
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders, index: Arc::default(), refusals: Vec::new() }
    }

    fn candidates(&self, Wanted { path, build_id, link, pid }: Wanted) -> Vec<PathBuf> {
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
        let debug = name.with_added_extension("debug");
        let names = [by_id.as_deref(), link, Some(&debug), Some(name), Some(inside)];
        for place in &self.folders {
            paths.extend(names.iter().flatten().map(|name| place.join(name)));
            paths.extend(
                place.file_name().filter(|own| names.contains(&Some(Path::new(own)))).map(|_| place.clone()),
            );
        }
        paths
    }

    /// The files that are of the same build, and say more than the module's own.
    pub fn find(&mut self, wanted: Wanted) -> Vec<PathBuf> {
        let (mut found, mut refusals) = (Vec::new(), Vec::new());
        for path in self.candidates(wanted) {
            let Some(its_id) = build_id_at(&path) else { continue };
            let is_same = match wanted.link {
                _ if !wanted.build_id.is_empty() => its_id == wanted.build_id,
                Some((_, sum)) => checksum(&path) == Some(sum),
                None => false,
            };
            match is_same {
                true if has_any(&path, &DWARF) => return vec![path],
                true => found.extend(has_any(&path, &SYMBOLS).then_some(path)),
                false => refusals.push(Refusal {
                    file: path,
                    found: its_id,
                    module: wanted.path.into(),
                    wanted: wanted.build_id.into(),
                }),
            }
        }
        if !wanted.build_id.is_empty() {
            let index = self.index.get_or_init(|| index(&self.folders));
            found.extend(
                index
                    .get(wanted.build_id)
                    .into_iter()
                    .flatten()
                    .filter(|path| has_any(path, &[DWARF, SYMBOLS].concat()))
                    .cloned(),
            );
        }
        if found.is_empty() {
            self.refusals.extend(refusals.into_iter().take(1));
        }
        found
    }
}

fn has_any(path: &Path, sections: &[&str]) -> bool {
    let Some(data) = open(path).map(ReadCache::new) else { return false };
    Elf::parse(&data).is_ok_and(|elf| sections.iter().any(|name| elf.section_by_name(name).is_some()))
}

/// Links to folders are not followed, so there is no loop.
fn index(folders: &[PathBuf]) -> FxHashMap<String, Vec<PathBuf>> {
    let (mut index, mut unseen) = (FxHashMap::<_, Vec<_>>::default(), folders.to_vec());
    for _ in 0..MOST_ENTRIES {
        let Some(path) = unseen.pop() else { break };
        if let Some(build_id) = build_id_at(&path) {
            index.entry(build_id).or_default().push(path);
        } else if !path.is_symlink() || folders.contains(&path) {
            unseen.extend(std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    index
}
