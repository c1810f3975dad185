//! What the recorder and its helper process say to each other over a socket pair.
//!
//! Each message is a length and an rkyv archive. The recorder sends one [`Request`], with the module's descriptor
//! attached, and sends no other until the helper has replied with a [`LookupResult`]. So a request always fits in the
//! socket's buffer, and the recorder never blocks on a helper that is getting no CPU time.

use super::code::{Code, CodeSource};
use super::elf::FileVersion;
use super::reader::{LookupResult, SymbolReader};
use rkyv::rancor::Error;
use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use trace_format::ModuleId;

/// How many addresses, or serial numbers, one request may have.
pub const MAX_BATCH: usize = 2048;
const LENGTH_BYTES: usize = size_of::<usize>();

#[derive(Archive, Serialize, Deserialize)]
enum Request {
    File { serial: u64, path: Vec<u8>, version: FileVersion, pid: Option<u32>, addresses: Vec<u64> },
    Kernel { serial: u64, addresses: Vec<u64> },
    Forget { serials: Vec<u64> },
}

fn with_length(archive: Result<AlignedVec, Error>) -> io::Result<Vec<u8>> {
    let archive = archive.map_err(io::Error::other)?;
    Ok([&archive.len().to_ne_bytes(), &archive[..]].concat())
}

fn aligned(bytes: &[u8]) -> AlignedVec {
    let mut aligned = AlignedVec::with_capacity(bytes.len());
    aligned.extend_from_slice(bytes);
    aligned
}

/// The recorder's end. Nothing here blocks, and after an error it is of no more use.
pub struct Client {
    socket: UnixStream,
    /// As much of the reply as has arrived.
    received: Vec<u8>,
}

impl Client {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self { socket, received: Vec::new() })
    }

    /// `code` is a file or the kernel.
    pub fn ask(&self, code: &Code, addresses: Vec<u64>) -> io::Result<()> {
        let serial = code.serial;
        let &CodeSource::File { ref file, version, pid } = &code.source else {
            return self.send(&Request::Kernel { serial, addresses }, &[]);
        };
        let path = code.path.as_os_str().as_bytes().into();
        self.send(&Request::File { serial, path, version, pid, addresses }, &[file.as_fd()])
    }

    pub fn forget(&self, serials: Vec<u64>) -> io::Result<()> {
        self.send(&Request::Forget { serials }, &[])
    }

    fn send(&self, request: &Request, files: &[BorrowedFd]) -> io::Result<()> {
        let message = with_length(rkyv::to_bytes(request))?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !files.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(files));
        }
        let sent =
            rustix::net::sendmsg(&self.socket, &[IoSlice::new(&message)], &mut control, SendFlags::NOSIGNAL)?;
        if sent == message.len() { Ok(()) } else { Err(ErrorKind::WriteZero.into()) }
    }

    /// The reply, once all of it has arrived.
    pub fn reply(&mut self) -> io::Result<Option<LookupResult>> {
        match self.socket.read_to_end(&mut self.received) {
            Ok(_) => return Err(ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        match self.received.split_first_chunk::<LENGTH_BYTES>() {
            Some((length, archive)) if archive.len() == usize::from_ne_bytes(*length) => {
                let reply =
                    rkyv::from_bytes::<LookupResult, Error>(&aligned(archive)).map_err(io::Error::other)?;
                self.received.clear();
                Ok(Some(reply))
            }
            _ => Ok(None),
        }
    }
}

impl AsFd for Client {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn receive(mut socket: &UnixStream) -> io::Result<(Request, Option<File>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let (mut control, mut length) = (RecvAncillaryBuffer::new(&mut space), [0; LENGTH_BYTES]);
    let received = rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut control, RecvFlags::empty())
    })?;
    socket.read_exact(&mut length[received.bytes..])?;
    let file = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut files)) => files.next().map(File::from),
        _ => None,
    };
    let mut archive = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut archive)?;
    Ok((rkyv::from_bytes::<Request, Error>(&aligned(&archive)).map_err(io::Error::other)?, file))
}

/// The helper's end. It replies to requests until the recorder has gone. The reader is made when the first request
/// arrives.
pub fn serve(mut socket: &UnixStream, make_reader: impl FnOnce() -> SymbolReader) -> io::Result<()> {
    let mut next = receive(socket)?;
    let mut reader = make_reader();
    loop {
        let (request, file) = next;
        let reply = match request {
            Request::File { serial, path, version, pid, addresses } => {
                let source = CodeSource::File { file: file.ok_or(ErrorKind::InvalidData)?, version, pid };
                let path = OsString::from_vec(path).into();
                reader.name(&Code { id: ModuleId::NONE, path, source, serial }, &addresses)
            }
            Request::Kernel { serial, addresses } => reader.name(
                &Code { id: ModuleId::NONE, path: "".into(), source: CodeSource::Kernel, serial },
                &addresses,
            ),
            Request::Forget { serials } => {
                for serial in serials {
                    reader.forget(serial);
                }
                LookupResult::default()
            }
        };
        socket.write_all(&with_length(rkyv::to_bytes(&reply))?)?;
        next = receive(socket)?;
    }
}
