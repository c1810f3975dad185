//! Which code is where in a process.

use super::module::MappedFile;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use trace_format::Nanos;

#[derive(Clone)]
struct Region {
    addresses: Range<u64>,
    /// The offset in the file, less the address.
    shift: u64,
    /// `None` for code that the process generated.
    file: Option<Arc<MappedFile>>,
}

impl Region {
    fn identity(&self) -> (u64, Option<(&std::path::Path, u64)>) {
        (self.shift, self.file.as_ref().map(|file| (file.path.as_path(), file.inode)))
    }
}

/// Identifies one layout of a process's code, so that cached stacks can be tied to it. Mapping more code keeps the
/// version. Replacing any code gives a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MapsVersion(u64);

impl Default for MapsVersion {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// The kernel does not report unmapping, so a mapping lasts until another covers it.
#[derive(Clone, Default)]
pub struct AddressSpace {
    /// By address. None overlaps another.
    regions: Vec<Region>,
    /// The one module that stands for all the code that the process has generated.
    pub(super) generated: Option<Arc<MappedFile>>,
    pub version: MapsVersion,
}

impl AddressSpace {
    /// The indices of the regions that overlap `addresses`.
    fn covered(&self, addresses: &Range<u64>) -> Range<usize> {
        let first = self.regions.partition_point(|region| region.addresses.end <= addresses.start);
        first..first + self.regions[first..].partition_point(|region| region.addresses.start < addresses.end)
    }

    fn insert(&mut self, new: Region) {
        let covered = self.covered(&new.addresses);
        let (Range { start, end }, old) = (new.addresses.clone(), &self.regions[covered.clone()]);
        let part = |region: &Region, addresses: Range<u64>| {
            (!addresses.is_empty()).then(|| Region { addresses, ..region.clone() })
        };
        let before = old.first().and_then(|first| part(first, first.addresses.start..start));
        let after = old.last().and_then(|last| part(last, end..last.addresses.end));
        self.regions.splice(covered, [before, Some(new), after].into_iter().flatten());
    }

    /// The file that holds an address, and the offset in it.
    #[inline]
    pub fn find(&self, address: u64) -> Option<(&MappedFile, u64)> {
        let region = self.region_at(address)?;
        Some((region.file.as_ref().or(self.generated.as_ref())?, address.wrapping_add(region.shift)))
    }

    /// `None` for generated code too.
    pub(super) fn file_at(&self, address: u64) -> Option<&MappedFile> {
        self.region_at(address)?.file.as_deref()
    }

    #[inline]
    fn region_at(&self, address: u64) -> Option<&Region> {
        let index = self.regions.partition_point(|region| region.addresses.end <= address);
        self.regions.get(index).filter(|region| region.addresses.start <= address)
    }
}

/// An address space and its recent past, since a ring may be drained after a library has been replaced.
#[derive(Clone, Default)]
pub struct AddressSpaceHistory {
    pub(super) now: Arc<AddressSpace>,
    /// Earlier layouts, oldest first, each with the time at which it was replaced.
    past: Vec<(Nanos, Arc<AddressSpace>)>,
    /// When /proc was last read, if that is how we learn of mappings. Code that was mapped since is missing.
    pub polled_at: Option<Nanos>,
}

impl AddressSpaceHistory {
    const MAX_PAST: usize = 256;

    /// Whether these addresses are known to hold this part of this file, or with no `file`, generated code.
    pub(super) fn has(
        &self,
        addresses: &Range<u64>,
        offset: u64,
        file: Option<(&std::path::Path, u64)>,
    ) -> bool {
        let shift = if file.is_some() { offset.wrapping_sub(addresses.start) } else { 0 };
        let mut reached = addresses.start;
        for region in &self.now.regions[self.now.covered(addresses)] {
            if region.addresses.start > reached || region.identity() != (shift, file) {
                return false;
            }
            reached = region.addresses.end;
        }
        reached >= addresses.end
    }

    pub(super) fn insert(
        &mut self,
        addresses: Range<u64>,
        offset: u64,
        file: Option<Arc<MappedFile>>,
        at: Nanos,
    ) {
        let shift = if file.is_some() { offset.wrapping_sub(addresses.start) } else { 0 };
        // A file may have been rebuilt in place, so even the same one again counts as a change.
        let covered = &self.now.regions[self.now.covered(&addresses)];
        if covered.iter().any(|old| old.file.is_some() || file.is_some()) {
            self.new_version(at);
        }
        Arc::make_mut(&mut self.now).insert(Region { addresses, shift, file });
    }

    /// Keeps the present layout for the moments before `at`, and gives the one to change.
    pub(super) fn new_version(&mut self, at: Nanos) -> &mut AddressSpace {
        self.past.drain(..self.past.len().saturating_sub(Self::MAX_PAST));
        self.past.push((at, self.now.clone()));
        let now = Arc::make_mut(&mut self.now);
        now.version = MapsVersion::default();
        now
    }

    /// What a child starts with.
    pub(super) fn fork(&self) -> Self {
        let now = AddressSpace { version: MapsVersion::default(), ..AddressSpace::clone(&self.now) };
        Self { now: Arc::new(now), past: Vec::new(), polled_at: self.polled_at }
    }

    #[inline]
    pub fn at(&self, moment: Nanos) -> &Arc<AddressSpace> {
        let index = self.past.partition_point(|&(until, _)| until <= moment);
        self.past.get(index).map_or(&self.now, |(_, space)| space)
    }

    /// A copy with only the layout at `moment`, which stays valid however long it is kept.
    pub fn only_at(&self, moment: Nanos) -> Self {
        Self { now: self.at(moment).clone(), past: Vec::new(), polled_at: self.polled_at }
    }

    /// Drops the layouts that were replaced before `moment`. Returns whether there were any.
    pub(super) fn forget_before(&mut self, moment: Nanos) -> bool {
        self.past.extract_if(.., |(until, _)| *until < moment).count() > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_mapping_replaces_just_what_it_covers_from_then_on() {
        let file = |inode| Some(Arc::new(MappedFile { inode, ..MappedFile::default() }));
        let mut spaces = AddressSpaceHistory::default();
        spaces.insert(100..200, 1000, file(1), Nanos(10));
        let first = spaces.now.version;
        spaces.insert(300..400, 0, file(3), Nanos(15));
        assert_eq!(spaces.now.version, first);
        spaces.insert(140..160, 0, file(2), Nanos(20));
        let find =
            |at, address| spaces.at(Nanos(at)).find(address).map(|(file, offset)| (file.inode, offset));
        let expected =
            [None, Some((1, 1000)), Some((1, 1039)), Some((2, 0)), Some((2, 19)), Some((1, 1060)), None];
        assert_eq!([99, 100, 139, 140, 159, 160, 200].map(|address| find(20, address)), expected);
        assert_eq!(find(19, 140), Some((1, 1040)));
        assert!(spaces.at(Nanos(19)).version == first && spaces.now.version != first);
        let has = |addresses, offset, inode| spaces.has(&addresses, offset, Some(("".as_ref(), inode)));
        assert_eq!(
            [has(160..200, 1060, 1), has(100..200, 1000, 1), has(300..401, 0, 3)],
            [true, false, false]
        );

        let kept = spaces.only_at(Nanos(19));
        spaces.forget_before(Nanos(100));
        assert_eq!([&kept, &spaces].map(|spaces| spaces.at(Nanos(19)).find(140).unwrap().0.inode), [1, 2]);
    }
}
