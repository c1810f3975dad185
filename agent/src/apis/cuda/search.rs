//! Where a CUPTI might be, the most fitting first.

use crate::{hook, session};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use trace_protocol::Session;
use trace_vocabulary::library_stem;

/// From the folder of a CUDA runtime: in 13.x wheels and toolkits, in older wheels, and in older toolkits.
const BESIDE_RUNTIME: [&str; 4] =
    [".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"];
/// From a folder of Python packages.
const IN_PACKAGES: [&str; 2] = ["nvidia/cu13/lib", "nvidia/cuda_cupti/lib"];
const IN_TOOLKIT: [&str; 3] = ["extras/CUPTI/lib64", "lib64", "lib"];
const BY_LINKER: [&str; 5] =
    ["libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8", "libcupti.so.11.7", "libcupti.so"];

/// A file to try, or a name for the linker to look for; and the folders that held none.
#[derive(Default)]
pub struct Search {
    pub candidates: Vec<PathBuf>,
    pub empty: Vec<PathBuf>,
    /// The user named it.
    pub is_chosen: bool,
}

impl Search {
    pub fn run() -> Self {
        let mut search = Self::default();
        let chosen =
            session::get().map(|session| Path::new(session.socket).with_file_name(Session::CUPTI_LINK));
        if let Some(chosen) = chosen.and_then(|link| link.read_link().ok()) {
            if chosen.is_dir() {
                search.look_in(chosen)
            } else {
                search.candidates.push(chosen)
            }
            return Self { is_chosen: true, ..search };
        }
        let loaded = hook::loaded_libraries();
        let named = |stem: &'static [u8]| {
            loaded
                .iter()
                .filter(move |path| library_stem(path) == stem)
                .map(|path| Path::new(OsStr::from_bytes(path)))
        };
        search.candidates.extend(named(b"libcupti").map(PathBuf::from));
        for runtime in named(b"libcudart").filter_map(Path::parent) {
            BESIDE_RUNTIME.iter().for_each(|folder| search.look_in(runtime.join(folder)));
        }
        search.look_among_packages(&loaded);
        let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
        for toolkit in toolkits.chain(["/usr/local/cuda".into()]) {
            IN_TOOLKIT.iter().for_each(|folder| search.look_in(toolkit.join(folder)));
        }
        search.candidates.extend(BY_LINKER.map(PathBuf::from));
        search
    }

    /// A runtime that is linked statically, as CuPy's is, has no folder. So this looks wherever Python's packages are.
    fn look_among_packages(&mut self, loaded: &[Vec<u8>]) {
        let mut seen = BTreeSet::new();
        let folders = loaded.iter().flat_map(|path| Path::new(OsStr::from_bytes(path)).ancestors().skip(1));
        for folder in folders.filter(|&folder| folder.is_absolute() && seen.insert(folder)) {
            for place in
                IN_PACKAGES.map(|place| folder.join(place)).into_iter().filter(|place| place.is_dir())
            {
                self.look_in(place);
            }
            // conda puts it in the environment's own `lib`.
            if folder.ends_with("site-packages") {
                folder.ancestors().nth(2).into_iter().for_each(|lib| self.look_in(lib.into()));
            }
        }
    }

    fn look_in(&mut self, folder: PathBuf) {
        let files = std::fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut found: Vec<_> = files
            .filter(|path| path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libcupti.so")))
            .collect();
        if found.is_empty() {
            return self.empty.push(folder);
        }
        found.sort_by(|a, b| b.cmp(a));
        for path in found.into_iter().filter_map(|path| path.canonicalize().ok()) {
            if !self.candidates.contains(&path) {
                self.candidates.push(path);
            }
        }
    }
}
