//! Has a stopped thread open the agent and start it.

use super::libraries::{Libraries, file_name, is_libc};
use super::obstacles::{self, LAUNCH_IT, Refusal};
use super::safe_point::stop_safely;
use super::tracee::Tracee;
use crate::modules::AGENT_PREFIX;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use trace_protocol::{ATTACH_FUNCTION, Attached};

/// The thread's own stack may be a goroutine's or a fiber's, so the calls get one of this size. Their strings are at its bottom.
const STACK_BYTES: u64 = 1 << 20;
/// Before 2.34, libc has only a private `dlopen`, which takes this flag from glibc's `include/dlfcn.h`.
const RTLD_DLOPEN: u64 = 0x8000_0000;

/// The functions of the process's libc.
struct Libc {
    mmap: u64,
    munmap: u64,
    errno_location: u64,
    dlopen: (u64, u64),
    dlerror: Option<u64>,
}

impl Libc {
    fn find(libraries: &mut Libraries) -> Option<Self> {
        // Libraries that are loaded later find the agent only if it is global.
        let (mut find, flags) =
            (|name| libraries.function(name, is_libc), (libc::RTLD_NOW | libc::RTLD_GLOBAL) as u64);
        let dlopen = find("dlopen")
            .map(|public| (public, flags))
            .or_else(|| Some((find("__libc_dlopen_mode")?, flags | RTLD_DLOPEN)))?;
        Some(Self {
            mmap: find("mmap")?,
            munmap: find("munmap")?,
            errno_location: find("__errno_location")?,
            dlopen,
            dlerror: find("dlerror"),
        })
    }
}

/// The agent to open. A process that has one already must use that, since the libraries' tables point into it.
fn choose_path(libraries: &Libraries, ours: &Path) -> Result<PathBuf, Refusal> {
    match libraries.mappings.iter().find(|mapped| file_name(mapped).contains(AGENT_PREFIX)) {
        None => Ok(ours.into()),
        Some(mapped) if ours.ends_with(file_name(mapped)) => {
            Ok(mapped.path.with_file_name(file_name(mapped)))
        }
        Some(_) => Err([
            "it has the agent of another version of trace".into(),
            "use that version, or restart the process".into(),
        ]),
    }
}

fn open_and_start(
    tracee: &mut Tracee,
    libraries: &mut Libraries,
    libc: &Libc,
    bottom: u64,
    [path, session]: [&[u8]; 2],
) -> io::Result<Attached> {
    let (memory, top) = (tracee.memory()?, Some(bottom + STACK_BYTES));
    memory.write_all_at(&[path, &[0], session, &[0]].concat(), bottom)?;
    if tracee.call(libc.dlopen.0, &[bottom, libc.dlopen.1], top)? == 0 {
        let (address, mut text) =
            (libc.dlerror.map_or(Ok(0), |dlerror| tracee.call(dlerror, &[], top))?, [0; 512]);
        let _ = memory.read_at(&mut text[..511], address);
        let why = std::ffi::CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        return Err(io::Error::other(format!("dlopen refused it ({why})")));
    }
    libraries.refresh();
    let start = libraries.function(ATTACH_FUNCTION, |mapped| file_name(mapped).contains(AGENT_PREFIX));
    let start = start.ok_or(io::Error::other("its file has been deleted since it was first loaded"))?;
    Ok(Attached::from_code(tracee.call(start, &[bottom + path.len() as u64 + 1], top)? as u8))
}

fn run(
    mut tracee: Tracee,
    libraries: &mut Libraries,
    libc: &Libc,
    texts: [&[u8]; 2],
) -> io::Result<Attached> {
    let (memory, mut errno) = (tracee.memory()?, [0; 4]);
    let errno_at = tracee.call(libc.errno_location, &[], None)?;
    memory.read_exact_at(&mut errno, errno_at)?;
    let (rights, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let result =
        match tracee.call(libc.mmap, &[0, STACK_BYTES, rights as u64, flags as u64, u64::MAX], None)? {
            u64::MAX => Err(ErrorKind::OutOfMemory.into()),
            bottom => {
                let result = open_and_start(&mut tracee, libraries, libc, bottom, texts);
                tracee.call(libc.munmap, &[bottom, STACK_BYTES], None).and(result)
            }
        };
    memory.write_all_at(&errno, errno_at).and(result)
}

/// `path` is where `agent` has been unpacked, and `session` is in its text form.
pub fn load_agent(pid: u32, path: &Path, agent: &[u8], session: &str) -> Result<(), Refusal> {
    obstacles::check(pid, path, agent)?;
    let mut libraries = Libraries::of(pid);
    let path = choose_path(&libraries, path)?;
    let unreadable = [
        "its libc cannot be read, as happens after an upgrade".into(),
        "run trace with sudo, or restart the process".into(),
    ];
    let libc = Libc::find(&mut libraries).ok_or(unreadable)?;
    let tracee = stop_safely(pid, &mut libraries)?;
    let (why, fix) =
        match run(tracee, &mut libraries, &libc, [path.as_os_str().as_bytes(), session.as_bytes()]) {
            Ok(Attached::Recording) => return Ok(()),
            Ok(Attached::Busy) => ("another trace is recording its API calls", "wait for that to finish"),
            Ok(Attached::WasLaunched) => {
                ("an earlier trace launched it, and its agent still belongs to that", LAUNCH_IT)
            }
            Ok(Attached::Unreachable) => (
                "the agent was loaded, but could not reach the recorder",
                "see whether it has run out of descriptors",
            ),
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                ("another thread kept the loader's lock, so the agent was not loaded", "try again later")
            }
            Err(error) => return Err(obstacles::explain(pid, pid, &error)),
        };
    Err([why.into(), fix.into()])
}
