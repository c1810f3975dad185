//! Which code is where in a process.

use crate::symbols::Code;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use trace_format::Nanos;

#[derive(Clone)]
struct Region {
    end: u64,
    /// The offset in the file, less the address.
    shift: u64,
    /// `None` for code that the process generated.
    code: Option<Arc<Code>>,
}

/// The kernel does not report unmapping, so a mapping lasts until another covers it.
#[derive(Clone, Default)]
pub struct AddressSpace {
    regions: BTreeMap<u64, Region>,
    /// Stands for all that it has generated.
    pub generated: Option<Arc<Code>>,
}

impl AddressSpace {
    fn covered(&self, addresses: &Range<u64>) -> impl Iterator<Item = (&u64, &Region)> {
        self.regions.range(..addresses.end).rev().take_while(|(_, region)| region.end > addresses.start)
    }

    fn insert(&mut self, addresses: Range<u64>, new: Region) {
        for (start, region) in
            self.covered(&addresses).map(|(&start, region)| (start, region.clone())).collect::<Vec<_>>()
        {
            self.regions.remove(&start);
            if start < addresses.start {
                self.regions.insert(start, Region { end: addresses.start, ..region.clone() });
            }
            if region.end > addresses.end {
                self.regions.insert(addresses.end, region);
            }
        }
        self.regions.insert(addresses.start, new);
    }

    /// The code that holds an address, and the offset in its file.
    pub fn find(&self, address: u64) -> Option<(&Arc<Code>, u64)> {
        let (_, region) =
            self.regions.range(..=address).next_back().filter(|(_, region)| address < region.end)?;
        Some((region.code.as_ref().or(self.generated.as_ref())?, address.wrapping_add(region.shift)))
    }
}

/// An address space and its recent past, since a ring may be drained after a library has been replaced.
#[derive(Clone, Default)]
pub struct Spaces {
    pub now: Arc<AddressSpace>,
    /// Each with the moment at which it was changed, in order.
    past: Vec<(Nanos, Arc<AddressSpace>)>,
}

impl Spaces {
    const MOST_PAST: usize = 256;

    pub fn insert(&mut self, addresses: Range<u64>, offset: u64, code: Option<Arc<Code>>, at: Nanos) {
        let shift = if code.is_some() { offset.wrapping_sub(addresses.start) } else { 0 };
        let new = Region { end: addresses.end, shift, code };
        let identity = |region: &Region| (region.shift, region.code.as_ref().map(|code| code.id));
        let holds = |(&start, old): (&u64, &Region)| start <= addresses.start && old.end >= new.end;
        if self.now.covered(&addresses).any(|(_, old)| identity(old) != identity(&new)) {
            self.past.drain(..self.past.len().saturating_sub(Self::MOST_PAST));
            self.past.push((at, self.now.clone()));
        } else if self.now.covered(&addresses).any(holds) {
            return;
        }
        Arc::make_mut(&mut self.now).insert(addresses, new);
    }

    pub fn at(&self, moment: Nanos) -> &Arc<AddressSpace> {
        self.past.iter().find(|(until, _)| moment < *until).map_or(&self.now, |(_, space)| space)
    }

    pub fn forget_before(&mut self, moment: Nanos) {
        self.past.retain(|(until, _)| *until >= moment);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::symbols::Source;
    use trace_format::ModuleId;

    #[test]
    fn a_new_mapping_replaces_just_what_it_covers_from_then_on() {
        let code = |id| Some(Arc::new(Code::new(ModuleId(id), "".into(), Source::Missing)));
        let mut spaces = Spaces::default();
        spaces.insert(100..200, 1000, code(1), Nanos(10));
        spaces.insert(140..160, 0, code(2), Nanos(20));
        let find = |at, address| spaces.at(Nanos(at)).find(address).map(|(code, offset)| (code.id.0, offset));
        let expected =
            [None, Some((1, 1000)), Some((1, 1039)), Some((2, 0)), Some((2, 19)), Some((1, 1060)), None];
        assert_eq!([99, 100, 139, 140, 159, 160, 200].map(|address| find(20, address)), expected);
        assert_eq!(find(19, 140), Some((1, 1040)));
    }
}
