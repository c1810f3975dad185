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
    let Some(socket) = session::get().and_then(|session| connect(session).ok()) else { return };
    // The kernel translates a pid in credentials into the recorder's namespace, even after that process has ended. But
    // only a privileged sender may give any pid but its own.
    if let Hello::Untraced { child: Some(child), .. } = hello {
        let [uid, gid] = [c::SYS_getuid, c::SYS_getgid].map(sys::id);
        let credentials = c::ucred { pid: child.pid as i32, uid, gid };
        if send_with(&socket, hello, Some((c::SCM_CREDENTIALS, credentials))).is_ok() {
            return;
        }
    }
    let _ = send(&socket, hello, None);
}

pub fn send(socket: &Descriptor, hello: Hello, file: Option<&Descriptor>) -> Result<(), Errno> {
    send_with(socket, hello, file.map(|file| (c::SCM_RIGHTS, file.0 as i32)))
}

#[repr(C)]
struct ControlMessage<T> {
    header: c::cmsghdr,
    data: T,
}

/// `control` is the type and the data of a control message.
fn send_with<T>(socket: &Descriptor, hello: Hello, control: Option<(u32, T)>) -> Result<(), Errno> {
    let (head, tail) = hello.to_bytes();
    let mut pieces =
        [&head[..], tail].map(|piece| c::iovec { iov_base: piece.as_ptr() as _, iov_len: piece.len() });
    let mut control = control.map(|(kind, data)| ControlMessage {
        header: c::cmsghdr {
            cmsg_len: size_of::<c::cmsghdr>() + size_of::<T>(),
            cmsg_level: c::SOL_SOCKET as i32,
            cmsg_type: kind as i32,
            ..Default::default()
        },
        data,
    });
    let mut message =
        c::msghdr { msg_iov: pieces.as_mut_ptr(), msg_iovlen: pieces.len(), ..Default::default() };
    if let Some(control) = &mut control {
        (message.msg_control, message.msg_controllen) =
            (std::ptr::from_mut(control).cast(), size_of::<ControlMessage<T>>());
    }
    // SAFETY: all that the message points to outlives the call, which only reads it.
    unsafe { syscall!(SYS_sendmsg, socket.0, &raw const message, c::MSG_NOSIGNAL) }.map(drop)
}
