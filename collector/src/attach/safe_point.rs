//! Finds a thread that can call `dlopen` without harm: one that is in the program's own code, or waiting in a call that
//! this code made. It must not be inside the allocator, the loader, a signal handler or a callback from libc.

use super::libraries::{ALLOCATOR, Libraries, file_name, is_libc};
use super::obstacles::{LAUNCH_IT, Refusal, explain};
use super::tracee::Tracee;
use crate::modules::{AGENT_PREFIX, walk_stack};
use crate::procfs;
use std::time::{Duration, Instant};

const SEARCH_TIME: Duration = Duration::from_secs(5);
const STACK_WORDS: usize = 64 << 10;

/// Whether it only waits, so that stopping it and starting it again changes nothing.
fn is_plain_wait((number, args): (i64, [u64; 6])) -> bool {
    match number {
        // glibc's locks wait for a word that is 2.
        libc::SYS_futex => match args[1] as i32 & libc::FUTEX_CMD_MASK {
            libc::FUTEX_WAIT => args[2] as u32 != 2,
            operation => operation == libc::FUTEX_WAIT_BITSET,
        },
        libc::SYS_recvfrom => args[3] as i32 & libc::MSG_WAITALL == 0,
        libc::SYS_recvmsg => args[2] as i32 & libc::MSG_WAITALL == 0,
        libc::SYS_poll | libc::SYS_ppoll | libc::SYS_select | libc::SYS_pselect6 => true,
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => true,
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep | libc::SYS_pause => true,
        libc::SYS_rt_sigsuspend | libc::SYS_rt_sigtimedwait | libc::SYS_wait4 | libc::SYS_waitid => true,
        libc::SYS_read | libc::SYS_readv | libc::SYS_accept | libc::SYS_accept4 => true,
        _ => false,
    }
}

/// Where the thread is, if that is no safe place. The words follow "was".
fn hazard(tracee: &Tracee, pid: u32, libraries: &mut Libraries) -> Option<&'static str> {
    let is_waiting = tracee.system_call().is_some_and(is_plain_wait);
    let stack = procfs::memory(pid, tracee.registers.rsp, STACK_WORDS, &mut Vec::new());
    let (mut addresses, is_whole) =
        walk_stack(tracee.registers_for_unwinding(), &stack, |address| libraries.tables_at(address));
    // The outermost frame is where the thread began.
    addresses.truncate(addresses.len().saturating_sub(is_whole.into()));
    let mut in_libc = Vec::new();
    for (depth, &address) in addresses.iter().enumerate() {
        let Some(index) = libraries.find(address) else { continue };
        let (functions, mapped) = (libraries.functions(index), &libraries.mappings[index]);
        let mut allocator = functions.iter().filter(|(name, _)| ALLOCATOR.contains(name));
        // An allocator's helpers have no names, so a thread that runs in the same file could be inside one.
        let may_be_helper = !is_libc(mapped) && !is_waiting && allocator.clone().next().is_some();
        if may_be_helper || allocator.any(|(_, code)| code.contains(&address)) {
            return Some("inside the allocator");
        }
        match file_name(mapped) {
            name if name.starts_with("ld-") => return Some("inside the dynamic loader"),
            name if name.contains(AGENT_PREFIX) && (depth == 0 || !is_waiting) => {
                return Some("inside the agent");
            }
            _ => in_libc.push(is_libc(mapped)),
        }
    }
    // A safe stack has libc only at its ends: in the wait, and in the code that started the thread.
    let runs: Vec<_> = in_libc.chunk_by(|a, b| a == b).map(|run| run[0]).collect();
    match (&runs[..], is_waiting) {
        ([false] | [false, true], _) | ([true, false] | [true, false, true], true) => None,
        _ => Some("inside libc"),
    }
}

/// The threads that are worth stopping: first those that wait, and then those that run.
fn candidates(pid: u32) -> Vec<u32> {
    let (mut waiting, mut running) = (Vec::new(), Vec::new());
    for tid in procfs::tids(pid) {
        match procfs::stat(pid, tid).map(|stat| stat.state) {
            Some('R') => running.push(tid),
            // Stopping a thread in any other call could cut that short. Whoever may not look finds out why from ptrace.
            Some('S')
                if procfs::kernel_entry(pid, tid)
                    .is_none_or(|entry| entry.call.is_some_and(is_plain_wait)) =>
            {
                waiting.push(tid)
            }
            Some('t') => waiting.push(tid),
            _ => {}
        }
    }
    [waiting, running].concat()
}

/// Why no thread was worth stopping. The words follow "was".
fn why_no_candidate(pid: u32) -> &'static str {
    let is_lock = |(number, _): (i64, _)| number == libc::SYS_futex;
    match (procfs::stat(pid, pid).map(|stat| stat.state), procfs::kernel_entry(pid, pid)) {
        (Some('T'), _) => "stopped by a signal",
        (_, Some(entry)) if entry.call.is_some_and(is_lock) => "waiting for a lock",
        _ => "in a call that must not be interrupted",
    }
}

pub fn stop_safely(pid: u32, libraries: &mut Libraries) -> Result<Tracee, Refusal> {
    let (start, mut place, mut turned_down) = (Instant::now(), None, Vec::new());
    while start.elapsed() < SEARCH_TIME && !procfs::has_ended(pid) {
        for tid in candidates(pid) {
            // A thread that has not run since is still where it was, and each stop would start its time limit again.
            let turns = || {
                (
                    tid,
                    procfs::status(pid, tid, "voluntary_ctxt_switches"),
                    procfs::kernel_entry(pid, tid).map(|entry| entry.sp),
                )
            };
            if turned_down.contains(&turns()) {
                continue;
            }
            libraries.refresh();
            match Tracee::stop(tid) {
                Ok(tracee) if tracee.is_ours => match hazard(&tracee, pid, libraries) {
                    None => return Ok(tracee),
                    Some(hazard) => place = Some((tid, hazard)),
                },
                Err(error) if error.raw_os_error() != Some(libc::ESRCH) => {
                    return Err(explain(pid, tid, &error));
                }
                _ => {}
            }
            std::thread::sleep(Duration::from_millis(1));
            turned_down.extend(Some(turns()).filter(|(.., sp)| sp.is_some()));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    let (tid, place) = place.unwrap_or_else(|| (pid, why_no_candidate(pid)));
    let why = format!(
        "no thread came to a safe point in {} s, so the agent was not loaded; thread {tid} was {place}",
        SEARCH_TIME.as_secs()
    );
    Err([why, format!("if it hangs, `trace analyze` shows where; or try again later, or {LAUNCH_IT}")])
}
