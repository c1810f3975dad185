//! Reads what /proc and a few system calls tell about a running process.
//!
//! The `procfs-core` crate parses the files, except for `status` and `maps`. Its parsers for those two reject the whole
//! file if a name or path in it is not UTF-8. It also takes 26 µs for `status`, where finding one line takes 6 µs, and
//! in a container that file is read for every thread whenever a new thread appears.

#![allow(unsafe_code)]

use procfs_core::process::{Schedstat, Stat, StatM};
use procfs_core::{FromRead, LoadAverage};
use std::ffi::OsStr;
use std::io::Read;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

/// An executable mapping.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    pub addresses: Range<u64>,
    /// In the file.
    pub offset: u64,
    pub inode: u64,
    pub path: PathBuf,
}

/// Reads a whole file. Bytes that are not UTF-8 are replaced.
pub fn text(path: &str) -> Option<String> {
    // These files give their size as 0, so `fs::read` would ask for that, and then read 32 bytes at first.
    let mut bytes = Vec::with_capacity(4096);
    std::fs::File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn parse<T: FromRead>(path: &str) -> Option<T> {
    T::from_read(text(path)?.as_bytes()).ok()
}

fn numbers_in(folder: &str) -> Vec<u32> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn pids() -> Vec<u32> {
    numbers_in("/proc")
}

pub fn tids(pid: u32) -> Vec<u32> {
    numbers_in(&format!("/proc/{pid}/task"))
}

pub fn children(pid: u32) -> Vec<u32> {
    let lists = tids(pid).into_iter().filter_map(|tid| text(&format!("/proc/{pid}/task/{tid}/children")));
    lists.collect::<String>().split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

pub fn stat(pid: u32, tid: u32) -> Option<Stat> {
    parse(&format!("/proc/{pid}/task/{tid}/stat"))
}

/// The start of a process's command line. `None` if it has ended, or is no longer the program called `name`.
pub fn command_line(pid: u32, name: &str) -> Option<String> {
    const MAX_LETTERS: usize = 1000;
    let line = text(&format!("/proc/{pid}/cmdline"))?;
    // The name is read last, so that it also shows an exec that came between the two.
    if text(&format!("/proc/{pid}/comm"))?.strip_suffix('\n')? != name {
        return None;
    }
    let line = shlex::try_join(line.strip_suffix('\0')?.split('\0').take(MAX_LETTERS)).ok()?;
    Some(
        line.char_indices()
            .nth(MAX_LETTERS)
            .map_or_else(|| line.clone(), |(end, _)| format!("{}…", &line[..end])),
    )
}

/// How long ago a process started.
pub fn age(pid: u32) -> Option<Duration> {
    let started = Duration::from_secs_f64(
        stat(pid, pid)?.starttime as f64 / rustix::param::clock_ticks_per_second() as f64,
    );
    Duration::try_from(rustix::time::clock_gettime(rustix::time::ClockId::Boottime))
        .ok()?
        .checked_sub(started)
}

/// The last number on a line of a task's `status`.
pub fn status(pid: u32, tid: u32, key: &str) -> Option<u32> {
    let text = text(&format!("/proc/{pid}/task/{tid}/status"))?;
    text.lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?
        .split_whitespace()
        .last()?
        .parse()
        .ok()
}

/// A process's parent, then that one's, and so on.
pub fn ancestors(pid: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(pid), |&pid| Some(stat(pid, pid)?.ppid as u32)).skip(1).take(1000)
}

/// Whether a process has ended and been reaped.
pub fn is_gone(pid: u32) -> bool {
    // SAFETY: it takes and gives only numbers.
    unsafe { libc::getpgid(pid as i32) == -1 && *libc::__errno_location() == libc::ESRCH }
}

/// Whether a process has exited, whether or not it has been reaped.
pub fn has_ended(pid: u32) -> bool {
    stat(pid, pid).is_none_or(|stat| matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1)
}

/// The nanoseconds that all a process's threads have run.
pub fn cpu_time(pid: u32) -> Option<u64> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each pointer is to a value of the right type.
    let read = unsafe {
        libc::clock_getcpuclockid(pid as i32, &mut clock) == 0 && libc::clock_gettime(clock, &mut time) == 0
    };
    read.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// A process's CPU time in nanoseconds, with that of the children that it has waited for.
pub fn cpu_time_with_children(pid: u32) -> Option<u64> {
    let tick_ns = 1_000_000_000 / rustix::param::clock_ticks_per_second();
    let (own_ns, stat) = (cpu_time(pid)?, stat(pid, pid)?);
    Some(own_ns + (stat.cutime + stat.cstime) as u64 * tick_ns)
}

/// The CPU time, in nanoseconds, of the children that the recorder has waited for.
pub fn reaped_cpu_time() -> u64 {
    reaped_user_and_system_time().iter().sum()
}

pub fn reaped_user_and_system_time() -> [u64; 2] {
    // SAFETY: zeros are a valid `rusage`, which the call only fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let nanoseconds = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    [usage.ru_utime, usage.ru_stime].map(nanoseconds)
}

/// How many threads of the whole machine are running or ready to, the caller among them.
pub fn runnable_threads() -> Option<usize> {
    Some(parse::<LoadAverage>("/proc/loadavg")?.cur as usize)
}

pub fn online_cpus() -> Vec<u32> {
    let list = text("/sys/devices/system/cpu/online").unwrap_or_default();
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
    };
    let cpus: Vec<_> = list.trim().split(',').filter_map(range).flatten().collect();
    if cpus.is_empty() {
        (0..std::thread::available_parallelism().map_or(1, usize::from) as u32).collect()
    } else {
        cpus
    }
}

/// Tracepoints and BPF programs report the pids of the initial pid namespace, so they are usable only from there.
pub fn is_in_first_pid_namespace() -> bool {
    const FIRST_NAMESPACE_INODE: u64 = 0xefff_fffc;
    std::fs::metadata("/proc/self/ns/pid").is_ok_and(|found| found.ino() == FIRST_NAMESPACE_INODE)
}

pub fn resident_bytes(pid: u32) -> Option<u64> {
    let pages = parse::<StatM>(&format!("/proc/{pid}/statm"))?.resident;
    Some(pages * rustix::param::page_size() as u64)
}

/// A thread's nanoseconds on a CPU, its nanoseconds waiting for one, and how often it has been given one.
pub fn schedstat(pid: u32, tid: u32) -> Option<[u64; 3]> {
    let times: Schedstat = parse(&format!("/proc/{pid}/task/{tid}/schedstat"))?;
    Some([times.sum_exec_runtime, times.run_delay, times.pcount])
}

/// Reads up to `words` words of a process's memory from `address`, stopping at the first that cannot be read.
/// `copy` is a scratch buffer.
pub fn memory(pid: u32, address: u64, words: usize, copy: &mut Vec<u64>) -> Vec<u64> {
    copy.resize(words, 0);
    let [to, from] =
        [copy.as_mut_ptr().cast(), address as _].map(|iov_base| libc::iovec { iov_base, iov_len: 8 * words });
    // SAFETY: the kernel writes only into the vector, and at most its length.
    let bytes = unsafe { libc::process_vm_readv(pid as i32, &to, 1, &from, 1, 0) };
    copy[..bytes.max(0) as usize / 8].into()
}

/// Where a thread that is off its CPU entered the kernel.
pub struct KernelEntry {
    /// The system call's number and arguments. `None` for a fault.
    pub call: Option<(i64, [u64; 6])>,
    pub sp: u64,
    pub pc: u64,
}

/// `None` if it is running, or may not be looked at.
pub fn kernel_entry(pid: u32, tid: u32) -> Option<KernelEntry> {
    let line = text(&format!("/proc/{pid}/task/{tid}/syscall"))?;
    let (number, rest) = line.split_once(' ')?;
    let words: Vec<_> = rest
        .split_whitespace()
        .filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok())
        .collect();
    let (args, &[sp, pc]) = words.split_last_chunk()?;
    Some(KernelEntry { call: number.parse().ok().zip(args.try_into().ok()), sp, pc })
}

/// A process and all its descendants, parents first. The recorder is left out.
pub fn family(pid: u32) -> Vec<u32> {
    let parents: Vec<_> =
        pids().into_iter().filter_map(|pid| Some((pid, stat(pid, pid)?.ppid as u32))).collect();
    let (mut family, mut done) = (vec![pid], 0);
    while let Some(&parent) = family.get(done) {
        family.extend(
            parents
                .iter()
                .filter(|&&(child, its)| its == parent && child != std::process::id())
                .map(|&(child, _)| child),
        );
        done += 1;
    }
    family
}

/// The executable mappings that a process has now.
pub fn mappings(pid: u32) -> Vec<Mapping> {
    mappings_where(pid, |rights| rights.contains('x'))
}

/// Whether any part of a file is still mapped, as a library's data is until it is unloaded.
pub fn maps_inode(pid: u32, inode: u64) -> bool {
    mappings_where(pid, |_| true).iter().any(|mapped| mapped.inode == inode)
}

fn mappings_where(pid: u32, has_rights: impl Fn(&str) -> bool) -> Vec<Mapping> {
    // If the main thread has exited, its `maps` is empty, so another thread's is read.
    let read =
        |tid| std::fs::read(format!("/proc/{pid}/task/{tid}/maps")).ok().filter(|text| !text.is_empty());
    let text = read(pid).or_else(|| read(tids(pid).pop()?)).unwrap_or_default();
    let parse_line = |line: &[u8]| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut field = || str::from_utf8(fields.next()?).ok();
        let (addresses, rights, offset, _device, inode) = (field()?, field()?, field()?, field()?, field()?);
        let ((start, end), hex) = (addresses.split_once('-')?, |text| u64::from_str_radix(text, 16).ok());
        let path = OsStr::from_bytes(fields.next()?.trim_ascii_start()).into();
        let mapped = Mapping {
            addresses: hex(start)?..hex(end)?,
            offset: hex(offset)?,
            inode: inode.parse().ok()?,
            path,
        };
        has_rights(rights).then_some(mapped)
    };
    text.split(|&byte| byte == b'\n').filter_map(parse_line).collect()
}

/// How many seccomp filters the recorder is under.
pub fn own_filters() -> u32 {
    let mut count = trace_protocol::FilterCount::default();
    count.read(&std::fs::read("/proc/self/status").unwrap_or_default());
    count.get()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::{Command, Stdio};

    #[test]
    fn a_program_with_an_awkward_name_is_read_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(OsStr::from_bytes(b"a) (\xff"));
        assert!(Command::new("cp").arg("/bin/sh").arg(&path).status().unwrap().success());
        let mut command = Command::new(&path);
        let mut child = command
            .args(["-c", "echo; read line"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let pid = child.id();

        let found = stat(pid, pid).unwrap();
        assert_eq!((&*found.comm, found.num_threads), ("a) (\u{fffd}", 1));
        assert_eq!(ancestors(pid).next(), Some(std::process::id()));
        assert_eq!(status(pid, pid, "Tgid"), Some(pid));
        assert!(mappings(pid).iter().any(|mapping| mapping.path == path));
        assert!(resident_bytes(pid) > Some(0) && runnable_threads() > Some(0) && !has_ended(pid));
        child.wait().unwrap();
        assert!(has_ended(pid) && is_gone(pid));
    }
}
