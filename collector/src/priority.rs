//! The priority of the threads that must keep up with the program.

#![allow(unsafe_code)]

use rustix::thread::CpuSet;

/// Raises the priority of the calling thread and of the threads that it starts later, so that a program with many
/// threads cannot starve them. It does nothing without privileges. Launch the program first, or it inherits the
/// priority too.
pub fn raise() {
    let _ = rustix::process::nice(-10);
}

/// Pins the calling thread to a CPU, and asks for a short time slice. From Linux 6.12, that lets it preempt the thread
/// that is running there as soon as it wakes. It needs no privileges.
pub fn preempt_on(cpu: u32) {
    const SLICE_NS: u64 = 100_000;
    if (cpu as usize) < CpuSet::MAX_CPU {
        let mut only = CpuSet::new();
        only.set(cpu as usize);
        let _ = rustix::thread::sched_setaffinity(None, &only);
    }
    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: libc::SCHED_OTHER as u32,
        sched_flags: 0,
        sched_nice: rustix::process::getpriority_process(None).unwrap_or(0),
        sched_priority: 0,
        sched_runtime: SLICE_NS,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: the kernel only reads the struct, which states its size.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
}
