//! Other tools know a process by its pid alone, which two hosts of a merged trace may both have used.

use rustc_hash::FxHashMap;
use trace_format::{Catalog, ProcessId};

/// Above any that Linux gives, and within Nsight's 24 bits.
const FIRST_MADE_UP: u32 = 5_000_000;

pub struct Pids(FxHashMap<ProcessId, u32>);

impl Pids {
    /// A pid stays with the first host that has it.
    pub fn new(catalog: &Catalog) -> Self {
        let (mut owners, mut made_up) = (FxHashMap::default(), FxHashMap::default());
        let pids = catalog.processes().map(|(id, process)| {
            let (host, next) = (&catalog[process.host], FIRST_MADE_UP + made_up.len() as u32);
            let is_first = *owners.entry(process.pid).or_insert(host) == host;
            (id, if is_first { process.pid } else { *made_up.entry((host, process.pid)).or_insert(next) })
        });
        Self(pids.collect())
    }

    pub fn of(&self, process: ProcessId) -> u32 {
        self.0.get(&process).copied().unwrap_or(0)
    }
}
