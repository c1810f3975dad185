//! The collector's copy of a thread's Python stack, which the agent keeps up to date.

use crate::output::Catalog;
use crate::stacks::InterpreterFrame;
use rustc_hash::FxHashMap;
use trace_format::{LocationId, StackId};
use trace_protocol::python::{MAX_FRAMES, Marker, Place};
use trace_ringbuf::{CallStart, Corrupt, PYTHON_PLACES};

#[derive(Default)]
pub struct PythonStack {
    /// By slot. A frame that tracebacks leave out has no location.
    places: FxHashMap<u16, LocationId>,
    /// Outermost first.
    frames: Vec<InterpreterFrame>,
    is_truncated: bool,
    /// The stack that ends at each of the first so many frames.
    ids: Vec<StackId>,
    /// The call that has this stack. Its record is the next one.
    pub call: Option<CallStart>,
}

impl PythonStack {
    pub fn fill(&mut self, slot: u16, place: Place, catalog: &Catalog) -> Result<(), Corrupt> {
        if usize::from(slot) >= PYTHON_PLACES {
            return Err(Corrupt("the slot of a Python frame is out of range"));
        }
        self.places.insert(slot, catalog.python_location(place));
        Ok(())
    }

    /// Keeps the outer `kept` frames. `added` has a slot and a marker for each new one.
    pub fn update(&mut self, kept: usize, added: &[u64], is_truncated: bool) -> Result<(), Corrupt> {
        if kept > self.frames.len() || kept + added.len() / 2 > MAX_FRAMES {
            return Err(Corrupt("a Python stack has an impossible depth"));
        }
        self.frames.truncate(kept);
        self.ids.truncate(if std::mem::replace(&mut self.is_truncated, is_truncated) == is_truncated {
            kept
        } else {
            0
        });
        for &[slot, marker] in added.as_chunks().0 {
            let location =
                *self.places.get(&(slot as u16)).ok_or(Corrupt("a Python frame was never described"))?;
            self.frames.push(InterpreterFrame { location, marker: Marker(marker) });
        }
        Ok(())
    }

    fn cut(&self, catalog: &Catalog) -> Option<LocationId> {
        self.is_truncated.then(|| catalog.python_location(Place::TRUNCATED))
    }

    /// Innermost first, to go among native frames.
    pub fn frames(&self, catalog: &Catalog) -> Vec<InterpreterFrame> {
        let cut = self.cut(catalog).map(|location| InterpreterFrame { location, marker: Marker::OUTERMOST });
        self.frames
            .iter()
            .rev()
            .filter(|frame| frame.location != LocationId::NONE)
            .copied()
            .chain(cut)
            .collect()
    }

    /// The stack of these frames alone.
    pub fn id(&mut self, catalog: &Catalog) -> StackId {
        if self.ids.len() < self.frames.len() {
            let cut = self.cut(catalog);
            catalog.with(|catalog| {
                let root = cut.map_or(StackId::NONE, |cut| catalog.stack(StackId::NONE, cut));
                let mut stack = self.ids.last().copied().unwrap_or(root);
                for frame in &self.frames[self.ids.len()..] {
                    if frame.location != LocationId::NONE {
                        stack = catalog.stack(stack, frame.location);
                    }
                    self.ids.push(stack);
                }
            });
        }
        self.ids.last().copied().unwrap_or(StackId::NONE)
    }

    /// Call it when the catalog may forget stacks.
    pub fn forget_ids(&mut self) {
        self.ids.clear();
    }
}
