//! The `bpf` system call. Each struct is the start of one arm of `union bpf_attr`, and the kernel takes the rest as zero.

#![allow(unsafe_code)]

use super::assembler::Instruction;
use memmap2::{MmapOptions, MmapRaw};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const MAP_CREATE: i32 = 0;
const PROG_LOAD: i32 = 5;
const RAW_TRACEPOINT_OPEN: i32 = 17;

/// # Safety
/// `attributes` must be what `command` takes, with valid pointers, and the command must give a descriptor.
unsafe fn bpf<T>(command: i32, attributes: &T) -> io::Result<OwnedFd> {
    // SAFETY: the caller vouches for the attributes, and a new descriptor has no other owner.
    unsafe {
        match libc::syscall(libc::SYS_bpf, command, std::ptr::from_ref(attributes), size_of::<T>()) {
            ..0 => Err(io::Error::last_os_error()),
            file => Ok(OwnedFd::from_raw_fd(file as i32)),
        }
    }
}

/// An array that programs and the recorder share.
pub struct SharedArray {
    file: OwnedFd,
    memory: MmapRaw,
}

impl SharedArray {
    /// Its values lie end to end, as zeros. `value_bytes` is a multiple of 8.
    pub fn new(values: usize, value_bytes: usize) -> io::Result<Self> {
        const ARRAY: u32 = 2;
        const MMAPABLE: u32 = 1 << 10;
        // SAFETY: these are the type, the key's size, the value's size, the number of values and the flags.
        let file = unsafe { bpf(MAP_CREATE, &[ARRAY, 4, value_bytes as u32, values as u32, MMAPABLE]) }?;
        let memory = MmapOptions::new().len(values * value_bytes).map_raw(&file)?;
        Ok(Self { file, memory })
    }

    #[inline]
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned, keeps its size, and is used here only through atomics.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), self.memory.len() / 8) }
    }
}

impl AsFd for SharedArray {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

/// A descriptor that a program can make readable. It is one of BPF's ring buffers, whose contents are never read.
pub struct Doorbell {
    file: OwnedFd,
    /// A page that begins with the consumer's position, and one with the producers'.
    consumer: MmapRaw,
    producer: MmapRaw,
}

impl Doorbell {
    pub fn new() -> io::Result<Self> {
        const RING_BUFFER: u32 = 27;
        let page = rustix::param::page_size();
        // SAFETY: these are the type, two sizes that it has no use for, and its size.
        let file = unsafe { bpf(MAP_CREATE, &[RING_BUFFER, 0, 0, page as u32]) }?;
        let consumer = MmapOptions::new().len(page).map_raw(&file)?;
        let producer = MmapOptions::new().offset(page as u64).len(page).map_raw_read_only(&file)?;
        Ok(Self { file, consumer, producer })
    }

    pub fn clear(&self) {
        // SAFETY: each page begins with a word that the kernel uses atomically, and the read-only one is only loaded.
        let [consumer, producer] = [&self.consumer, &self.producer]
            .map(|page| unsafe { AtomicU64::from_ptr(page.as_mut_ptr().cast()) });
        consumer.store(producer.load(Relaxed), Relaxed);
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

#[derive(Default)]
#[repr(C)]
struct ProgramAttributes {
    kind: u32,
    instruction_count: u32,
    instructions: u64,
    licence: u64,
    log_and_flags: [u32; 6],
    name: [u8; 16],
    interface: u32,
    attach_type: u32,
    debug_information: [u32; 9],
    attach_btf_id: u32,
}

/// `tracepoint` is the BTF id of the one that the program is for. With none, it is for a perf event.
pub fn load(instructions: &[Instruction], tracepoint: Option<u32>) -> io::Result<OwnedFd> {
    const PERF_EVENT: u32 = 7;
    const TRACING: u32 = 26;
    const TRACE_RAW_TP: u32 = 23;
    let attributes = ProgramAttributes {
        kind: if tracepoint.is_some() { TRACING } else { PERF_EVENT },
        instruction_count: instructions.len() as u32,
        instructions: instructions.as_ptr() as u64,
        // The kernel lets a program read a task only under a licence that is compatible with its own, as MIT's is.
        licence: c"Dual MIT/GPL".as_ptr() as u64,
        name: *b"trace_record\0\0\0\0",
        attach_type: if tracepoint.is_some() { TRACE_RAW_TP } else { 0 },
        attach_btf_id: tracepoint.unwrap_or(0),
        ..ProgramAttributes::default()
    };
    // SAFETY: both pointers outlive the call.
    unsafe { bpf(PROG_LOAD, &attributes) }
}

/// The program runs at its tracepoint until the result is closed, as it also is if the recorder is killed.
pub fn attach(program: &OwnedFd) -> io::Result<OwnedFd> {
    // SAFETY: these are a null name, since the program names its tracepoint, and the program.
    unsafe { bpf(RAW_TRACEPOINT_OPEN, &[0, 0, program.as_raw_fd(), 0]) }
}

pub fn attach_to_perf_event(program: &OwnedFd, event: &File) -> io::Result<()> {
    // SAFETY: the request takes only numbers.
    match unsafe { perf_event_open_sys::ioctls::SET_BPF(event.as_raw_fd(), program.as_raw_fd() as u32) } {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Runs `read` on the kernel's BTF.
pub fn with_kernel_btf<T>(read: impl FnOnce(&[u8]) -> T) -> io::Result<T> {
    const PATH: &str = "/sys/kernel/btf/vmlinux";
    // SAFETY: the kernel never changes it. It can be mapped from Linux 6.16, which saves copying 6 MB.
    match unsafe { MmapOptions::new().map_copy_read_only(&File::open(PATH)?) } {
        Ok(mapped) => Ok(read(&mapped)),
        Err(_) => Ok(read(&std::fs::read(PATH)?)),
    }
}
