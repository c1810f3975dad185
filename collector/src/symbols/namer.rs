//! Names addresses on the calling thread, and keeps each module's tables for the next question.
//! The helper process has one of these, and so has the recorder for when the helper cannot keep up.

use super::cache::{Cache, Loading};
use super::code::{Code, Source};
use super::function::Function;
use super::kernel::KernelNames;
use super::names::FileNames;
use super::search::{Refusal, Search};
use rkyv::{Archive, Deserialize, Serialize};
use rustc_hash::FxHashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

#[derive(Archive, Serialize, Deserialize, Default)]
pub struct Named {
    /// For each address, the innermost inlined function first. The list may stop short when the rest have no names.
    pub functions: Vec<Vec<Function>>,
    pub refusals: Vec<Refusal>,
}

enum Names {
    File(FileNames),
    Kernel(KernelNames),
}

pub struct Namer {
    search: Search,
    cache: Cache,
    /// By the serial number of the code. `None` for code that has no names.
    modules: FxHashMap<u64, Option<Names>>,
}

impl Namer {
    /// `folders` are searched for debug files.
    pub fn new(folders: Vec<PathBuf>, loading: Loading) -> Self {
        Self { search: Search::new(folders), cache: Cache::new(loading), modules: FxHashMap::default() }
    }

    pub fn name(&mut self, code: &Code, addresses: &[u64]) -> Named {
        // A file that makes a parser panic costs only its own names.
        let functions =
            catch_unwind(AssertUnwindSafe(|| self.look_up(code, addresses))).unwrap_or_else(|_| {
                self.modules.insert(code.serial, None);
                Vec::new()
            });
        Named { functions, refusals: std::mem::take(&mut self.search.refusals) }
    }

    fn look_up(&mut self, code: &Code, addresses: &[u64]) -> Vec<Vec<Function>> {
        let Self { search, cache, modules } = self;
        let names = modules.entry(code.serial).or_insert_with(|| match code.source {
            Source::File { pid, .. } => FileNames::of_file(code.elf()?, pid, search, cache).map(Names::File),
            Source::Kernel => KernelNames::new(cache).map(Names::Kernel),
            Source::Jit(_) | Source::Missing => None,
        });
        match names {
            Some(Names::File(names)) => {
                addresses.iter().map(|&address| names.functions_at(address)).collect()
            }
            Some(Names::Kernel(names)) => {
                addresses.iter().map(|&address| names.functions_at(address)).collect()
            }
            None => Vec::new(),
        }
    }

    pub fn forget(&mut self, serial: u64) {
        self.modules.remove(&serial);
    }
}
