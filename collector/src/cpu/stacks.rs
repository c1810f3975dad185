//! Turns addresses into stacks in the file, and has their locations named in the background.

use super::maps::{AddressSpace, Mapped};
use crate::symbols::{Answer, Code, Symbolizer};
use crate::timeline::Timeline;
use perf_event_open_sys::bindings as abi;
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use trace_format::{LocationId, Module, ModuleId, StackId, Symbol};

const KERNEL: usize = 0;
const NOWHERE: usize = 1;

struct Known {
    id: ModuleId,
    path: String,
    /// Until the symbolizer is given it, at the first sample there.
    code: Option<Code>,
}

/// How many samples had their leaf in a module, and how many of those have a name.
pub struct Coverage {
    pub path: String,
    pub samples: u64,
    pub named: u64,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    module: usize,
    samples: u64,
    named: bool,
}

pub struct Stacks {
    modules: Vec<Known>,
    by_file: FxHashMap<(PathBuf, u64, u64), usize>,
    locations: FxHashMap<(usize, u64), LocationId>,
    /// By location id.
    usage: Vec<Usage>,
    symbolizer: Symbolizer,
}

/// Opens the file now, since it may be deleted or rebuilt before it is first sampled.
fn open(pid: u32, mapped: &Mapped) -> Option<File> {
    let in_its_root = Path::new(&format!("/proc/{pid}/root")).join(mapped.path.strip_prefix("/").ok()?);
    let by_mapping = format!("/proc/{pid}/map_files/{:x}-{:x}", mapped.addresses.start, mapped.addresses.end);
    let paths = [in_its_root, mapped.path.clone(), by_mapping.into(), format!("/proc/{pid}/exe").into()];
    let is_it =
        |path: &&PathBuf| path.metadata().is_ok_and(|found| found.is_file() && found.ino() == mapped.inode);
    paths
        .iter()
        .filter(is_it)
        .find_map(|path| File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok())
}

impl Stacks {
    pub fn new(timeline: &mut Timeline) -> io::Result<Self> {
        let mut stacks = Self {
            modules: Vec::new(),
            by_file: FxHashMap::default(),
            locations: FxHashMap::default(),
            usage: Vec::new(),
            symbolizer: Symbolizer::start()?,
        };
        stacks.add_module("[kernel]", Some(Code::Kernel), timeline);
        stacks.add_module("[unknown]", None, timeline);
        Ok(stacks)
    }

    fn add_module(&mut self, path: &str, code: Option<Code>, timeline: &mut Timeline) -> usize {
        let module = Module { path: timeline.text(path), ..Module::default() };
        self.modules.push(Known { id: timeline.writer.catalog.add_module(module), path: path.into(), code });
        self.modules.len() - 1
    }

    pub fn map(&mut self, pid: u32, mapped: &Mapped, space: &mut AddressSpace, timeline: &mut Timeline) {
        let key = (mapped.path.clone(), mapped.inode, mapped.generation);
        let module = self.by_file.get(&key).copied().unwrap_or_else(|| {
            let (path, code) = match mapped.path.to_string_lossy() {
                path if path == "[vdso]" => (path, Some(Code::Vdso)),
                path if path == "//anon" => ("[generated code]".into(), None),
                path => (path, open(pid, mapped).map(Code::File)),
            };
            self.add_module(&path, code, timeline)
        });
        self.by_file.insert(key, module);
        space.insert(mapped.addresses.clone(), mapped.offset, module);
    }

    /// Takes a sample's call chain, as perf gives it.
    pub fn intern(&mut self, addresses: &[u64], space: &AddressSpace, timeline: &mut Timeline) -> StackId {
        let (mut locations, mut in_kernel, mut is_return) =
            (Vec::with_capacity(addresses.len()), false, false);
        for &address in addresses {
            if address >= abi::PERF_CONTEXT_MAX {
                (in_kernel, is_return) = (address == abi::PERF_CONTEXT_KERNEL, false);
                continue;
            }
            // A return address may be in the next function, so we take one that is inside the call.
            let address = address.wrapping_sub(is_return.into());
            let place = match space.find(address) {
                _ if in_kernel => (KERNEL, address),
                Some(place) => place,
                // A frame pointer that was really something else. Nothing further up can be believed.
                None if is_return => break,
                None => (NOWHERE, 0),
            };
            locations.push(self.locate(place, timeline));
            is_return = true;
        }
        if let Some(leaf) = locations.first() {
            self.usage[leaf.0 as usize].samples += 1;
        }
        locations
            .into_iter()
            .rfold(StackId::NONE, |caller, location| timeline.writer.catalog.stack(caller, location))
    }

    fn locate(&mut self, (module, offset): (usize, u64), timeline: &mut Timeline) -> LocationId {
        if let Some(&known) = self.locations.get(&(module, offset)) {
            return known;
        }
        let known = &mut self.modules[module];
        let location = timeline.writer.catalog.add_location(known.id, offset);
        self.usage
            .resize(self.usage.len().max(location.0 as usize + 1), Usage { module, ..Usage::default() });
        if location != LocationId::NONE {
            self.locations.insert((module, offset), location);
            self.symbolizer.ask(known.id, known.code.take(), location, offset);
        }
        location
    }

    /// Stores the names that are ready, waiting a moment for one if `patient`. Returns how many are still due.
    pub fn collect_names(&mut self, timeline: &mut Timeline, patient: bool) -> u64 {
        let catalog = &mut timeline.writer.catalog;
        for answer in self.symbolizer.answers(patient) {
            match answer {
                Answer::BuildId(module, build_id) => {
                    let build_id = catalog.text(&build_id);
                    catalog.update_module(module, |module| module.build_id = build_id);
                }
                Answer::Function(location, Some(function)) => {
                    self.usage[location.0 as usize].named = true;
                    let symbol = Symbol { function: catalog.text(&function), ..Symbol::default() };
                    catalog.name_location(location, vec![symbol]);
                }
                Answer::Function(_, None) => {}
            }
        }
        self.symbolizer.unanswered()
    }

    pub fn coverage(&self) -> Vec<Coverage> {
        let mut all: Vec<_> = self
            .modules
            .iter()
            .map(|known| Coverage { path: known.path.clone(), samples: 0, named: 0 })
            .collect();
        for usage in &self.usage {
            all[usage.module].samples += usage.samples;
            all[usage.module].named += if usage.named { usage.samples } else { 0 };
        }
        all
    }
}
