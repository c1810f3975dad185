//! Opens perf events, and copies records out of their buffers.
//!
//! The events are opened on the recorder's own thread, disabled, to be inherited and enabled on exec. So the
//! program is followed from its first instruction, and the recorder never is.

#![allow(unsafe_code)]

use super::records::{self, Happening};
use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings as abi;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Buffers are locked memory, so on a large machine each gets less.
const BYTES_IN_ALL: usize = 32 << 20;
const BYTES_EACH: std::ops::RangeInclusive<usize> = 512 << 10..=2 << 20;

#[derive(Clone, Copy)]
pub struct Request {
    pub sampling_hz: Option<u32>,
    pub switches: bool,
}

struct Buffer {
    file: File,
    map: MmapRaw,
}

/// One event on each CPU, since an inherited event cannot have one buffer for all of them.
pub struct Perf {
    buffers: Vec<Buffer>,
    /// Whether time in the kernel is sampled too, which takes privileges.
    pub sees_kernel: bool,
    copy: Vec<u8>,
}

fn open(request: Request, cpu: i32, sees_kernel: bool, bytes: usize) -> io::Result<File> {
    let mut attr = abi::perf_event_attr {
        size: size_of::<abi::perf_event_attr>() as u32,
        type_: abi::PERF_TYPE_SOFTWARE,
        config: abi::PERF_COUNT_SW_DUMMY.into(),
        sample_type: records::SAMPLE_TYPE,
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    if let Some(hz) = request.sampling_hz {
        attr.config = abi::PERF_COUNT_SW_CPU_CLOCK.into();
        attr.__bindgen_anon_1.sample_period = 1_000_000_000 / u64::from(hz);
    }
    attr.__bindgen_anon_2.wakeup_watermark = (bytes / 4) as u32;
    attr.set_watermark(1);
    attr.set_disabled(1);
    attr.set_inherit(1);
    attr.set_enable_on_exec(1);
    attr.set_exclude_kernel((!sees_kernel).into());
    attr.set_exclude_callchain_kernel((!sees_kernel).into());
    attr.set_exclude_hv(1);
    attr.set_use_clockid(1);
    attr.set_sample_id_all(1);
    attr.set_task(1);
    attr.set_comm(1);
    attr.set_comm_exec(1);
    attr.set_mmap(1);
    attr.set_mmap2(1);
    attr.set_context_switch(request.switches.into());
    // SAFETY: `attr` is initialised and states its size, and a new descriptor has no other owner.
    unsafe {
        match perf_event_open_sys::perf_event_open(&mut attr, 0, cpu, -1, abi::PERF_FLAG_FD_CLOEXEC.into()) {
            ..0 => Err(io::Error::last_os_error()),
            file => Ok(File::from_raw_fd(file)),
        }
    }
}

impl Perf {
    /// Follows every program that this thread goes on to launch.
    pub fn for_children(request: Request) -> io::Result<Self> {
        // SAFETY: it only reads a setting.
        let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }.max(1) as usize;
        let page = rustix::param::page_size();
        let mut bytes = 1 << (BYTES_IN_ALL / cpus).clamp(*BYTES_EACH.start(), *BYTES_EACH.end()).ilog2();
        let mut sees_kernel = request.sampling_hz.is_some();
        'again: loop {
            let mut buffers = Vec::new();
            for cpu in 0..cpus as i32 {
                let file = match open(request, cpu, sees_kernel, bytes) {
                    // The CPU is offline.
                    Err(error) if error.raw_os_error() == Some(libc::ENODEV) && cpu > 0 => continue,
                    Err(_) if sees_kernel => {
                        sees_kernel = false;
                        continue 'again;
                    }
                    result => result?,
                };
                match MmapOptions::new().len(page + bytes).map_raw(&file) {
                    Ok(map) => buffers.push(Buffer { file, map }),
                    Err(_) if bytes > page => {
                        bytes /= 2;
                        continue 'again;
                    }
                    Err(error) => return Err(io::Error::new(io::ErrorKind::OutOfMemory, error)),
                }
            }
            return Ok(Self { buffers, sees_kernel, copy: Vec::new() });
        }
    }

    /// They become readable when a buffer is a quarter full.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.buffers.iter().map(|buffer| buffer.file.as_fd())
    }

    /// Visits every new record, with its CLOCK_MONOTONIC time. They are in order for each CPU only.
    pub fn drain(&mut self, mut visit: impl FnMut(u64, Happening)) {
        for buffer in &self.buffers {
            buffer.take(&mut self.copy);
            if self.copy.len() > buffer.map.len() / 4 * 3 {
                visit(0, Happening::Overflow);
            }
            records::parse(&self.copy, &mut visit);
        }
    }
}

impl Buffer {
    fn take(&self, out: &mut Vec<u8>) {
        let page = rustix::param::page_size();
        let (control, size) =
            (self.map.as_mut_ptr().cast::<abi::perf_event_mmap_page>(), self.map.len() - page);
        out.clear();
        // SAFETY: the mapping is a control page and then the data. The kernel does not write between the tail
        // and the head, and the orderings are those that perf_event.h asks for.
        unsafe {
            let (head, tail) = (
                AtomicU64::from_ptr(&raw mut (*control).data_head),
                AtomicU64::from_ptr(&raw mut (*control).data_tail),
            );
            let (from, to) = (tail.load(Acquire), head.load(Acquire));
            let (start, length) = (from as usize % size, (to - from) as usize);
            let (data, first) = (self.map.as_ptr().add(page), length.min(size - start));
            out.extend_from_slice(std::slice::from_raw_parts(data.add(start), first));
            out.extend_from_slice(std::slice::from_raw_parts(data, length - first));
            tail.store(to, Release);
        }
    }
}
