//! Looks addresses up on the calling thread, and keeps each module's tables for the next lookup. The helper process has
//! one reader. The recorder has another, for when the helper cannot keep up.

use super::cache::{SymbolCache, TableLoading};
use super::code::{Code, CodeSource};
use super::file::FileSymbols;
use super::frame::SourceFrame;
use super::kernel::KernelSymbols;
use super::problem::SearchProblem;
use super::search::DebugFileSearch;
use rkyv::{Archive, Deserialize, Serialize};
use rustc_hash::FxHashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

#[derive(Archive, Serialize, Deserialize, Default)]
pub struct LookupResult {
    /// For each address, the innermost inlined function first. The list may stop short when the rest have no names.
    pub functions: Vec<Vec<SourceFrame>>,
    pub problems: Vec<SearchProblem>,
}

enum ModuleSymbols {
    File(FileSymbols),
    Kernel(KernelSymbols),
}

pub struct SymbolReader {
    search: DebugFileSearch,
    cache: SymbolCache,
    /// By the serial number of the code. `None` for code that has no names.
    modules: FxHashMap<u64, Option<ModuleSymbols>>,
}

impl SymbolReader {
    /// `folders` are searched for debug files.
    pub fn new(folders: Vec<PathBuf>, loading: TableLoading) -> Self {
        Self {
            search: DebugFileSearch::new(folders),
            cache: SymbolCache::new(loading),
            modules: FxHashMap::default(),
        }
    }

    pub fn name(&mut self, code: &Code, addresses: &[u64]) -> LookupResult {
        // If a parser panics on a file, only that file's names are lost.
        let functions =
            catch_unwind(AssertUnwindSafe(|| self.look_up(code, addresses))).unwrap_or_else(|_| {
                self.modules.insert(code.serial, None);
                Vec::new()
            });
        LookupResult { functions, problems: std::mem::take(&mut self.search.problems) }
    }

    fn look_up(&mut self, code: &Code, addresses: &[u64]) -> Vec<Vec<SourceFrame>> {
        let Self { search, cache, modules } = self;
        let names = modules.entry(code.serial).or_insert_with(|| match code.source {
            CodeSource::File { pid, .. } => {
                FileSymbols::of_file(code.elf()?, pid, search, cache).map(ModuleSymbols::File)
            }
            CodeSource::Kernel => KernelSymbols::new(cache).map(ModuleSymbols::Kernel),
            CodeSource::Jit(_) | CodeSource::Missing => None,
        });
        match names {
            Some(ModuleSymbols::File(names)) => {
                addresses.iter().map(|&address| names.functions_at(address)).collect()
            }
            Some(ModuleSymbols::Kernel(names)) => {
                addresses.iter().map(|&address| names.functions_at(address)).collect()
            }
            None => Vec::new(),
        }
    }

    pub fn forget(&mut self, serial: u64) {
        self.modules.remove(&serial);
    }
}
