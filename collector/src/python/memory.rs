//! Reads another process's memory in blocks. One system call fetches all the blocks that the previous walk used.

#![allow(unsafe_code)]

use std::io;
use trace_protocol::python::Memory;

/// It divides the size of a page, so a block is either wholly mapped or not at all.
const BLOCK_BYTES: usize = 512;
const MAX_PREFETCHED: usize = 256;
/// A walk that needs more starts again with none.
const MAX_BLOCKS: usize = 2048;

#[derive(Default)]
pub struct RemoteMemory {
    tid: u32,
    /// The address of each block, and whether this walk has used it.
    addresses: Vec<(u64, bool)>,
    /// It may be longer than `addresses`.
    blocks: Vec<[u8; BLOCK_BYTES]>,
    last_used: usize,
    /// The kernel has refused a read for lack of permission.
    pub is_denied: bool,
}

impl RemoteMemory {
    pub fn of_thread(tid: u32) -> Self {
        Self { tid, ..Self::default() }
    }

    /// Begins a walk. Whatever is read after this was in the process at this moment or later.
    pub fn refresh(&mut self) {
        self.addresses.retain_mut(|(_, is_used)| std::mem::take(is_used));
        self.addresses.truncate(MAX_PREFETCHED);
        self.addresses.sort_unstable();
        self.fetch_from(0);
    }

    /// Fetches the blocks from `first` on, and forgets any that could not be read.
    fn fetch_from(&mut self, first: usize) {
        self.blocks.resize(self.blocks.len().max(self.addresses.len()), [0; _]);
        let runs = self.addresses[first..].chunk_by(|a, b| a.0.wrapping_add(BLOCK_BYTES as u64) == b.0);
        let from: Vec<_> = runs
            .map(|run| libc::iovec { iov_base: run[0].0 as _, iov_len: run.len() * BLOCK_BYTES })
            .collect();
        let room = self.blocks[first..].as_flattened_mut();
        let to = libc::iovec { iov_base: room.as_mut_ptr().cast(), iov_len: room.len() };
        // SAFETY: the kernel writes only into `room`, and at most its length. The other addresses are not ours.
        let bytes =
            unsafe { libc::process_vm_readv(self.tid as i32, &to, 1, from.as_ptr(), from.len() as _, 0) };
        self.is_denied |= bytes < 0 && io::Error::last_os_error().kind() == io::ErrorKind::PermissionDenied;
        self.addresses.truncate(first + bytes.max(0) as usize / BLOCK_BYTES);
    }

    #[inline]
    fn block(&mut self, address: u64) -> Option<&[u8; BLOCK_BYTES]> {
        if self.addresses.get(self.last_used).is_none_or(|&(last, _)| last != address) {
            let known = self.addresses.iter().position(|&(known, _)| known == address);
            self.last_used = known.unwrap_or_else(|| self.fetch_one(address));
        }
        self.addresses.get_mut(self.last_used)?.1 = true;
        Some(&self.blocks[self.last_used])
    }

    /// Returns the block's index, which is past the end if it could not be read.
    #[cold]
    fn fetch_one(&mut self, address: u64) -> usize {
        if self.addresses.len() >= MAX_BLOCKS {
            self.addresses.clear();
        }
        let index = self.addresses.len();
        self.addresses.push((address, false));
        self.fetch_from(index);
        index
    }
}

impl Memory for RemoteMemory {
    #[inline]
    fn read(&mut self, mut address: u64, mut out: &mut [u8]) -> Option<()> {
        while !out.is_empty() {
            let offset = address as usize % BLOCK_BYTES;
            let part = out.split_off_mut(..out.len().min(BLOCK_BYTES - offset))?;
            part.copy_from_slice(&self.block(address - offset as u64)?[offset..][..part.len()]);
            address = address.checked_add(part.len() as u64)?;
        }
        Some(())
    }
}
