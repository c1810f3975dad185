//! What each process of a perf.data file had mapped, and its samples' stacks. The files are read from this machine.

use super::file::{Survey, hex};
use crate::modules::{UnwindTables, walk_stack};
use crate::registers::{PERF_MASK, Registers};
use crate::symbols::{Code as KnownCode, CodeSource, ElfFile, KERNEL_PATH, VDSO_PATH};
use crate::{facts, procfs};
use linux_perf_event_reader::{CpuMode, SampleRecord};
use perf_event_open_sys::bindings as abi;
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use trace_format::{CatalogWriter, Location, LocationId, Module, ModuleId, StackId, Symbol};
use trace_vocabulary::FactKey;

/// perf's name for the kernel's own code. The name of the symbol at which that starts follows.
const KERNEL_PREFIX: &str = "[kernel.kallsyms]";

struct MappedFile {
    path: String,
    build_id: String,
    /// These are made for the first sample in it. There are no tables unless this machine has the same build.
    found: OnceCell<(ModuleId, Option<Rc<UnwindTables>>)>,
}

/// By start: the end, the offset in the file, and the file.
type Mappings = BTreeMap<u64, (u64, u64, Rc<MappedFile>)>;

pub struct Code<'a> {
    survey: &'a Survey,
    files: FxHashMap<Vec<u8>, Rc<MappedFile>>,
    processes: FxHashMap<i32, Mappings>,
    kernel: Option<ModuleId>,
    /// The symbol at the kernel's start, and its address then.
    kernel_start: Option<(String, u64)>,
    locations: FxHashMap<(ModuleId, u64), LocationId>,
}

impl MappedFile {
    fn open(&self, catalog: &mut CatalogWriter) -> &(ModuleId, Option<Rc<UnwindTables>>) {
        self.found.get_or_init(|| {
            let own = match self.path == VDSO_PATH {
                true => CodeSource::vdso()
                    .and_then(|source| KnownCode::new(ModuleId::NONE, VDSO_PATH.into(), source).elf()),
                false => ElfFile::open(Path::new(&self.path)),
            };
            let same = own.filter(|own| self.build_id.is_empty() || own.build_id == self.build_id);
            let build_id = catalog.text(same.as_ref().map_or(&self.build_id, |own| &own.build_id));
            let module = Module { path: catalog.text(&self.path), build_id };
            let file =
                if same.is_some() { Some(self.path.clone().into()) } else { cached_copy(&self.build_id) };
            (
                catalog.add_module(module),
                file.and_then(|path| UnwindTables::read(File::open(path).ok()?, || None)).map(Rc::new),
            )
        })
    }
}

/// The folder in which perf keeps a copy of each file that it has sampled.
pub fn perf_cache() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".debug")).filter(|folder| folder.is_dir())
}

fn cached_copy(build_id: &str) -> Option<PathBuf> {
    let (folder, rest) = build_id.split_at_checked(2)?;
    Some(perf_cache()?.join(format!(".build-id/{folder}/{rest}/elf")))
}

fn find(mappings: Option<&Mappings>, address: u64) -> Option<(&MappedFile, u64)> {
    let (start, (end, offset, file)) = mappings?.range(..=address).next_back()?;
    (address < *end).then(|| (&**file, (address - start).wrapping_add(*offset)))
}

impl<'a> Code<'a> {
    pub fn new(survey: &'a Survey) -> Self {
        let (files, processes, kernel, kernel_start, locations) = Default::default();
        Self { survey, files, processes, kernel, kernel_start, locations }
    }

    pub fn map(&mut self, pid: i32, (start, length, offset): (u64, u64, u64), path: &[u8], build_id: &[u8]) {
        let name = String::from_utf8_lossy(path);
        if let Some(symbol) = name.strip_prefix(KERNEL_PREFIX) {
            self.kernel_start = Some((symbol.into(), offset));
        }
        let file = self.files.entry(path.into()).or_insert_with(|| {
            let build_id = self.survey.build_ids.get(path).cloned().unwrap_or_else(|| hex(build_id));
            Rc::new(MappedFile { path: name.into(), build_id, found: OnceCell::new() })
        });
        let (mappings, end) = (self.processes.entry(pid).or_default(), start.saturating_add(length));
        // What lies beyond the new mapping stays.
        let overlapped = mappings.range(..end).next_back().filter(|(_, old)| old.0 > end);
        let rest = overlapped
            .map(|(from, (to, offset, file))| (end, (*to, offset.wrapping_add(end - from), file.clone())));
        mappings.extract_if(start..end, |_, _| true).count();
        mappings.extend(rest.into_iter().chain([(start, (end, offset, file.clone()))]));
    }

    pub fn fork(&mut self, parent: i32, child: i32) {
        if parent != child {
            self.processes.insert(child, self.processes.get(&parent).cloned().unwrap_or_default());
        }
    }

    pub fn exec(&mut self, pid: i32) {
        self.processes.remove(&pid);
    }

    fn location(
        &mut self,
        pid: i32,
        (address, in_kernel): (u64, bool),
        catalog: &mut CatalogWriter,
    ) -> LocationId {
        let (module, tables, offset) = match find(self.processes.get(&pid), address) {
            _ if in_kernel => {
                let path = catalog.text(KERNEL_PATH);
                (
                    *self
                        .kernel
                        .get_or_insert_with(|| catalog.add_module(Module { path, ..Module::default() })),
                    None,
                    address,
                )
            }
            Some((file, offset)) => {
                let (module, tables) = file.open(catalog);
                (*module, tables.as_ref(), offset)
            }
            None => (ModuleId::NONE, None, 0),
        };
        *self.locations.entry((module, offset)).or_insert_with(|| {
            let address = tables.map_or(offset, |tables| tables.address_of(offset));
            let rule = tables.and_then(|tables| tables.rule(address, &mut gimli::UnwindContext::new()));
            let unknown = (module == ModuleId::NONE)
                .then(|| Symbol { function: catalog.text("[unknown]"), ..Symbol::default() });
            catalog.add_location(Location {
                module,
                address,
                function: rule.map_or(address, |rule| rule.function),
                symbols: unknown.into_iter().collect(),
            })
        })
    }

    /// The frames of a stack that perf copied, as `--call-graph dwarf` has it do.
    fn unwind(&self, sample: &SampleRecord, catalog: &mut CatalogWriter) -> Option<Vec<u64>> {
        let (given, (bytes, used)) =
            sample.user_regs.as_ref().zip(sample.user_stack).filter(|_| self.survey.is_same_architecture)?;
        let values = (0..64)
            .filter(|bit| PERF_MASK >> bit & 1 == 1)
            .map(|bit| given.get(bit))
            .collect::<Option<Vec<_>>>()?;
        let words: Vec<_> = bytes
            .as_slice()
            .get(..used as usize)?
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u64::from_ne_bytes)
            .collect();
        let tables_at = |address| {
            let (file, offset) = find(self.processes.get(&sample.pid?), address)?;
            Some((file.open(catalog).1.clone()?, offset))
        };
        Some(walk_stack(Registers::of_perf(values.into_iter()), &words, tables_at).0)
    }

    pub fn stack_of(&mut self, sample: &SampleRecord, catalog: &mut CatalogWriter) -> StackId {
        // Each address, leaf first, and whether it is the kernel's.
        let (mut frames, mut in_kernel, mut is_return) = (Vec::new(), false, false);
        for address in
            sample.callchain.iter().flat_map(|chain| (0..chain.len()).filter_map(|index| chain.get(index)))
        {
            if address >= abi::PERF_CONTEXT_MAX {
                (in_kernel, is_return) = (address == abi::PERF_CONTEXT_KERNEL, false);
            } else {
                frames
                    .push((address.wrapping_sub(std::mem::replace(&mut is_return, true).into()), in_kernel));
            }
        }
        frames.extend(self.unwind(sample, catalog).into_iter().flatten().map(|address| (address, false)));
        if frames.is_empty() {
            frames.extend(sample.ip.map(|address| (address, sample.cpu_mode == CpuMode::Kernel)));
        }
        // Past an address where no code is, a chain of frame pointers is garbage.
        let (pid, most) = (sample.pid.unwrap_or(0), trace_format::limits::STACK_DEPTH);
        let is_code = |&(address, in_kernel): &(u64, bool)| {
            in_kernel || find(self.processes.get(&pid), address).is_some()
        };
        frames.truncate(frames.iter().take_while(|frame| is_code(frame)).count().clamp(1, most));
        frames.into_iter().rev().fold(StackId::NONE, |caller, frame| {
            let location = self.location(pid, frame, catalog);
            catalog.stack(caller, location)
        })
    }

    /// The kernel's addresses can be named only if it is still where it was. The trace then gets this boot's id.
    pub fn finish(self, catalog: &mut CatalogWriter) {
        let Some((symbol, address @ 1..)) =
            self.kernel_start.filter(|_| self.kernel.is_some() && self.survey.host == facts::host())
        else {
            return;
        };
        let lines = File::open("/proc/kallsyms")
            .into_iter()
            .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
        let line = lines.into_iter().find(|line| line.split(' ').nth(2) == Some(&symbol));
        if line.is_some_and(|line| line.starts_with(&format!("{address:016x}"))) {
            catalog.add_fact(
                FactKey::Boot.name(),
                procfs::text("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim(),
            );
        }
    }
}
