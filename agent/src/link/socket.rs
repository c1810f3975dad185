//! Talks to the recorder's Unix socket. Each message has a connection of its own, so no descriptor stays open.
//!
//! It uses only the stack, so a `vfork` child may call it.

use crate::sys::{self, Descriptor, Errno, c, syscall};
use crate::{seccomp, session};
use trace_protocol::{Hello, Session};

fn try_connect(session: &Session) -> Result<Descriptor, Errno> {
    if seccomp::is_confined() {
        return Err(c::ENOSYS);
    }
    let mut address = c::sockaddr_un { sun_family: c::AF_UNIX as u16, ..Default::default() };
    for (place, byte) in address.sun_path.iter_mut().zip(session.socket.bytes()) {
        *place = byte as _;
    }
    // SAFETY: the address is a struct of the size given.
    unsafe {
        let socket = Descriptor(syscall!(
            SYS_socket,
            c::AF_UNIX,
            c::SOCK_SEQPACKET | c::SOCK_CLOEXEC | c::SOCK_NONBLOCK
        )?);
        syscall!(SYS_connect, socket.0, &raw const address, size_of_val(&address))?;
        Ok(socket)
    }
}

/// If the recorder's backlog of connections is full, it fails at once. Under `--when-full wait` it tries for a second.
pub fn connect(session: &Session) -> Result<Descriptor, Errno> {
    for _ in 0..1000 {
        match try_connect(session) {
            Err(c::EAGAIN) if session.wait_when_full => sys::sleep_micros(1000),
            result => return result,
        }
    }
    Err(c::EAGAIN)
}

/// A socket listens for exactly as long as its process lives, even if that is stopped.
pub fn recorder_is_alive(session: &Session) -> bool {
    matches!(try_connect(session), Ok(_) | Err(c::EAGAIN))
}

/// Tells the recorder something that needs no arena.
pub fn tell(hello: Hello) {
    if let Some(socket) = session::get().and_then(|session| connect(session).ok()) {
        let _ = send(&socket, hello, None);
    }
}

/// A control message that passes one descriptor.
#[repr(C)]
struct Rights {
    header: c::cmsghdr,
    descriptor: i32,
}

pub fn send(socket: &Descriptor, hello: Hello, file: Option<&Descriptor>) -> Result<(), Errno> {
    let (head, tail) = hello.to_bytes();
    let mut pieces =
        [&head[..], tail].map(|piece| c::iovec { iov_base: piece.as_ptr() as _, iov_len: piece.len() });
    let mut rights = file.map(|file| Rights {
        header: c::cmsghdr {
            cmsg_len: size_of::<c::cmsghdr>() + size_of::<i32>(),
            cmsg_level: c::SOL_SOCKET as i32,
            cmsg_type: c::SCM_RIGHTS as i32,
            ..Default::default()
        },
        descriptor: file.0 as i32,
    });
    let mut message =
        c::msghdr { msg_iov: pieces.as_mut_ptr(), msg_iovlen: pieces.len(), ..Default::default() };
    if let Some(rights) = &mut rights {
        (message.msg_control, message.msg_controllen) =
            (std::ptr::from_mut(rights).cast(), size_of::<Rights>());
    }
    // SAFETY: all that the message points to outlives the call, which only reads it.
    unsafe { syscall!(SYS_sendmsg, socket.0, &raw const message, c::MSG_NOSIGNAL) }.map(drop)
}
