//! Which code is where in a process.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// An executable mapping, as the kernel describes it.
pub struct Mapped {
    pub addresses: Range<u64>,
    /// In the file.
    pub offset: u64,
    pub inode: u64,
    /// Tells apart files that have had the same inode in turn. 0 when it is not known.
    pub generation: u64,
    pub path: PathBuf,
}

/// The executable mappings that a process has now, for when there are no perf events to tell of them.
pub fn read_from_proc(pid: u32) -> Vec<Mapped> {
    let text = std::fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    let parse = |line: &[u8]| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut field = || str::from_utf8(fields.next()?).ok();
        let (addresses, rights, offset, _device, inode) = (field()?, field()?, field()?, field()?, field()?);
        let ((start, end), hex) = (addresses.split_once('-')?, |text| u64::from_str_radix(text, 16).ok());
        let path = OsStr::from_bytes(fields.next()?.trim_ascii_start()).into();
        let mapped = Mapped {
            addresses: hex(start)?..hex(end)?,
            offset: hex(offset)?,
            inode: inode.parse().ok()?,
            generation: 0,
            path,
        };
        rights.contains('x').then_some(mapped)
    };
    text.split(|&byte| byte == b'\n').filter_map(parse).collect()
}

#[derive(Clone, Copy)]
struct Region {
    end: u64,
    /// The offset in the module, less the address.
    shift: u64,
    module: usize,
}

/// The kernel does not report unmapping, so a mapping lasts until another covers it.
#[derive(Clone, Default)]
pub struct AddressSpace(BTreeMap<u64, Region>);

impl AddressSpace {
    pub fn insert(&mut self, addresses: Range<u64>, offset: u64, module: usize) {
        let covered =
            self.0.range(..addresses.end).rev().take_while(|(_, region)| region.end > addresses.start);
        for (start, region) in covered.map(|(&start, &region)| (start, region)).collect::<Vec<_>>() {
            self.0.remove(&start);
            if start < addresses.start {
                self.0.insert(start, Region { end: addresses.start, ..region });
            }
            if region.end > addresses.end {
                self.0.insert(addresses.end, region);
            }
        }
        self.0.insert(
            addresses.start,
            Region { end: addresses.end, shift: offset.wrapping_sub(addresses.start), module },
        );
    }

    /// The module that holds an address, and the offset in it.
    pub fn find(&self, address: u64) -> Option<(usize, u64)> {
        let (_, region) = self.0.range(..=address).next_back().filter(|(_, region)| address < region.end)?;
        Some((region.module, address.wrapping_add(region.shift)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_mapping_replaces_just_what_it_covers() {
        let mut space = AddressSpace::default();
        space.insert(100..200, 1000, 1);
        space.insert(140..160, 0, 2);
        let found = [99, 100, 139, 140, 159, 160, 199, 200].map(|address| space.find(address));
        let expected = [
            None,
            Some((1, 1000)),
            Some((1, 1039)),
            Some((2, 0)),
            Some((2, 19)),
            Some((1, 1060)),
            Some((1, 1099)),
            None,
        ];
        assert_eq!(found, expected);
    }
}
