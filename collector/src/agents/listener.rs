//! The socket on which agents introduce their processes.

#![allow(unsafe_code)]

use crate::procfs;
use memmap2::{MmapOptions, MmapRaw};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::SealFlags;
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketFlags, SocketType,
};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use trace_protocol::{Child, Hello, Obstacle};
use trace_ringbuf::Arena;

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);
const BACKLOG: usize = 4096;

/// A process's arena, mapped here too.
pub struct SharedMemory(MmapRaw);

impl SharedMemory {
    fn map(file: OwnedFd) -> io::Result<Self> {
        // If the process could shrink it, it could kill the recorder with SIGBUS.
        if !rustix::fs::fcntl_get_seals(&file)?.contains(SealFlags::SHRINK) {
            return Err(io::Error::other("it is not sealed"));
        }
        let file = File::from(file);
        // An arena's first word tells its process to stop, and so not to wait for us.
        let memory = Self(MmapOptions::new().map_raw(&file).inspect_err(|_| drop(file.write_at(&[1], 0)))?);
        Arena::new(memory.words()).ok_or(io::Error::other("it is too small"))?;
        Ok(memory)
    }

    /// Two mappings of a new arena.
    #[cfg(any(test, feature = "fuzzing"))]
    pub fn pair(bytes: usize) -> io::Result<[Self; 2]> {
        let file = rustix::fs::memfd_create("trace", rustix::fs::MemfdFlags::ALLOW_SEALING)?;
        rustix::fs::ftruncate(&file, bytes as u64)?;
        rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK)?;
        Ok([Self::map(file.try_clone()?)?, Self::map(file)?])
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned, cannot shrink, and is used only through atomics.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 8) }
    }

    pub fn arena(&self) -> Arena<'_> {
        Arena::new(self.words()).expect("its size was checked when it was mapped")
    }
}

/// What an agent said, about the process `pid`.
pub struct AgentHello {
    pub pid: u32,
    pub path: PathBuf,
    pub kind: HelloKind,
}

pub enum HelloKind {
    Arena(io::Result<SharedMemory>),
    Untraced(Obstacle),
}

pub struct Listener {
    socket: OwnedFd,
    /// Connections that have yet to say anything.
    waiting: Vec<OwnedFd>,
    /// How many connections the kernel holds for us.
    backlog: usize,
    /// The backlog has been found full, so some agents may have been turned away.
    pub has_overflowed: bool,
}

impl Listener {
    /// Only `user`, or else the recorder's own, can connect.
    pub fn bind(path: &Path, user: Option<u32>) -> io::Result<Self> {
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, FLAGS, None)?;
        net::bind(&socket, &net::SocketAddrUnix::new(path)?)?;
        net::sockopt::set_socket_passcred(&socket, true)?;
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o600))?;
        std::os::unix::fs::chown(path, user, None)?;
        let most = procfs::text("/proc/sys/net/core/somaxconn").and_then(|text| text.trim().parse().ok());
        let backlog = most.unwrap_or(BACKLOG).min(BACKLOG);
        net::listen(&socket, backlog as i32)?;
        Ok(Self { socket, waiting: Vec::new(), backlog, has_overflowed: false })
    }

    /// Everything that agents have said so far, in the order in which they connected.
    pub fn hellos(&mut self) -> Vec<AgentHello> {
        let mut hellos = Vec::new();
        // Asking first is much the cheaper, since `accept` makes a socket before it finds that nobody is there.
        let is_anyone_there =
            || poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], Some(&Timespec::default())) != Ok(0);
        let fresh =
            std::iter::from_fn(|| is_anyone_there().then(|| net::accept_with(&self.socket, FLAGS).ok())?);
        for connection in std::mem::take(&mut self.waiting).into_iter().chain(fresh) {
            match receive(&connection) {
                Ok(hello) => hellos.extend(hello),
                Err(Errno::AGAIN) => self.waiting.push(connection),
                Err(_) => {}
            }
        }
        self.has_overflowed |= hellos.len() >= self.backlog;
        hellos
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// `None` when the agent only wanted to know that we are alive.
fn receive(connection: &OwnedFd) -> Result<Option<AgentHello>, Errno> {
    let (mut packet, mut space) =
        ([0; 4200], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1), ScmCredentials(1))]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let length =
        net::recvmsg(connection, &mut [IoSliceMut::new(&mut packet)], &mut control, RecvFlags::CMSG_CLOEXEC)?
            .bytes;
    let sender = net::sockopt::socket_peercred(connection)?.pid.as_raw_pid() as u32;
    let owned = |path| PathBuf::from(OsStr::from_bytes(path));
    Ok(Hello::parse(&packet[..length]).map(|hello| match hello {
        Hello::Arena { path } => {
            let file = control.drain().find_map(|message| match message {
                RecvAncillaryMessage::ScmRights(mut files) => files.next(),
                _ => None,
            });
            let memory = file
                .ok_or(io::Error::other("the recorder has run out of descriptors"))
                .and_then(SharedMemory::map);
            AgentHello { pid: sender, path: owned(path), kind: HelloKind::Arena(memory) }
        }
        Hello::Untraced { child, obstacle, path } => {
            let vouched_for = control.drain().find_map(|message| match message {
                RecvAncillaryMessage::ScmCredentials(credentials) => {
                    Some(credentials.pid.as_raw_pid() as u32)
                }
                _ => None,
            });
            let pid = match child {
                Some(child) => {
                    vouched_for.filter(|&pid| pid != sender).unwrap_or_else(|| find_child(sender, child))
                }
                None => sender,
            };
            AgentHello { pid, path: owned(path), kind: HelloKind::Untraced(obstacle) }
        }
    }))
}

/// The pid that a child of `sender` has in the recorder's namespace. 0 when it has ended in another one.
fn find_child(sender: u32, child: Child) -> u32 {
    if child.parent == sender {
        return child.pid;
    }
    let mut children = procfs::children(sender).into_iter();
    children.find(|&pid| procfs::status(pid, pid, "NSpid") == Some(child.pid)).unwrap_or(0)
}
