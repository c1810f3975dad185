//! Remembers where recent forward operators ran, until their backward ones come.

use super::modules::ChainId;
use super::ranges::RowId;
use rustc_hash::FxHashMap;
use std::rc::Rc;
use trace_format::ThreadId;

/// At least this many of a process's latest ids are kept, and at most twice as many. An id cannot be dropped when it is
/// used, since a graph may be run backward again, and in inference it is never used.
const KEPT: usize = 200_000;

/// Where a forward operator ran.
#[derive(Clone)]
pub struct Origin {
    pub thread: ThreadId,
    pub modules: ChainId,
    pub regions: Rc<[RowId]>,
}

/// The forward operators of one process, by the id of their link.
#[derive(Default)]
pub struct ForwardOperators {
    newer: FxHashMap<u64, Origin>,
    older: FxHashMap<u64, Origin>,
}

impl ForwardOperators {
    /// Replaces an earlier operator with the same id.
    pub fn insert(&mut self, id: u64, origin: Origin) {
        if self.newer.len() >= KEPT {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(id, origin);
    }

    pub fn get(&self, id: u64) -> Option<&Origin> {
        self.newer.get(&id).or_else(|| self.older.get(&id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_ids_are_kept_and_old_ones_are_dropped() {
        let (mut operators, count) = (ForwardOperators::default(), 2 * KEPT as u64 + 1);
        let origin = Origin { thread: ThreadId::NONE, modules: ChainId::NONE, regions: Rc::default() };
        for id in 0..count {
            operators.insert(id, origin.clone());
        }
        let kept = [0, KEPT as u64 - 1, KEPT as u64, count - 1].map(|id| operators.get(id).is_some());
        assert_eq!(kept, [false, false, true, true]);
    }
}
