//! How `trace start`, `stop`, `snapshot` and `sessions` reach a recording.
//!
//! A session is an abstract Unix socket, so it needs no folder that both sides agree on and leaves nothing behind.
//! Anyone can connect to one or take its name, so each side checks who the other is.

use rustix::process::geteuid;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

/// What can be asked of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Start,
    Stop,
    Snapshot,
    /// The answer is a JSON object.
    Status,
}

const REQUESTS: [Request; 4] = [Request::Start, Request::Stop, Request::Snapshot, Request::Status];
const GRANTED: char = '+';
const REFUSED: char = '-';

fn prefix() -> String {
    format!("trace-session-{}-", geteuid().as_raw())
}

fn address(name: &str) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(prefix() + name)
}

fn is_ours(stream: &UnixStream) -> bool {
    rustix::net::sockopt::socket_peercred(stream).is_ok_and(|peer| peer.uid == geteuid())
}

/// The names of this user's sessions.
pub fn sessions() -> Vec<String> {
    let (table, prefix) =
        (crate::procfs::text("/proc/net/unix").unwrap_or_default(), format!(" @{}", prefix()));
    let names = table.lines().filter_map(|line| Some(line.split_once(&prefix)?.1.to_owned()));
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

impl Request {
    /// Sends the request and waits until it has been carried out. `None` when there is no such session.
    pub fn send(self, session: &str) -> Option<Result<String, String>> {
        let mut stream = UnixStream::connect_addr(&address(session).ok()?).ok().filter(is_ours)?;
        // A recorder that has been stopped never answers, and a listing must not wait for it.
        stream.set_read_timeout((self == Self::Status).then_some(Duration::from_secs(5))).ok()?;
        let mut answer = String::new();
        let _ = stream.write_all(&[self as u8]).and_then(|()| stream.read_to_string(&mut answer));
        Some(answer.strip_prefix(GRANTED).map(String::from).ok_or_else(|| {
            answer.strip_prefix(REFUSED).unwrap_or("it did not answer; it has ended or is suspended").into()
        }))
    }
}

/// A command that is waiting for its answer.
pub struct Client(UnixStream);

impl Client {
    pub fn answer(mut self, answer: Result<&str, &str>) {
        let text = answer.map_or_else(|why| format!("{REFUSED}{why}"), |text| format!("{GRANTED}{text}"));
        let _ = self.0.write_all(text.as_bytes());
    }
}

pub struct Control {
    listener: UnixListener,
    /// Connections that have not sent their request yet.
    awaiting_request: Vec<UnixStream>,
}

impl Control {
    pub fn bind(name: &str) -> Result<Self, String> {
        let bound = address(name).and_then(|address| UnixListener::bind_addr(&address));
        let listener = bound.and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
        listener.map(|listener| Self { listener, awaiting_request: Vec::new() }).map_err(|error| match error
            .kind()
        {
            ErrorKind::AddrInUse => format!("there is a session called {name} already; choose another name"),
            _ => format!("cannot start the session {name}: {error}"),
        })
    }

    pub fn requests(&mut self) -> Vec<(Request, Client)> {
        let fresh = std::iter::from_fn(|| self.listener.accept().ok()).take(64).map(|(stream, _)| stream);
        let fresh = fresh.filter(|stream| is_ours(stream) && stream.set_nonblocking(true).is_ok());
        let mut requests = Vec::new();
        for mut stream in std::mem::take(&mut self.awaiting_request).into_iter().chain(fresh) {
            let mut code = [u8::MAX];
            match stream.read(&mut code) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.awaiting_request.push(stream),
                _ => {
                    if let Some(&request) = REQUESTS.get(usize::from(code[0])) {
                        requests.push((request, Client(stream)));
                    }
                }
            }
        }
        requests
    }
}

impl AsFd for Control {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}
