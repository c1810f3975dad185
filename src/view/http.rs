//! As much of HTTP/1.1 as a browser on this machine needs, with a thread for each connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

const MAX_CONNECTIONS: usize = 128;
/// Cookies of other servers on localhost come to us too.
const MAX_HEAD_BYTES: u64 = 256 << 10;
const MAX_BODY_BYTES: u64 = 64 << 10;
const IDLE: Duration = Duration::from_secs(60);
const HEADERS: &str = "Content-Security-Policy: default-src 'self'; img-src data:; frame-ancestors 'none'\r\n\
    X-Content-Type-Options: nosniff\r\nReferrer-Policy: no-referrer\r\nCache-Control: no-store\r\n";

pub struct Request<'a> {
    pub is_post: bool,
    pub path: &'a str,
    pub host: &'a str,
    pub body: &'a str,
}

pub struct Reply {
    pub status: u16,
    pub kind: &'static str,
    pub body: String,
}

impl Reply {
    pub fn refusal(status: u16, why: impl Into<String>) -> Self {
        Self { status, kind: "text/plain", body: why.into() }
    }

    fn send(&self, mut stream: &TcpStream) -> io::Result<()> {
        let Self { status, kind, body } = self;
        let head = format!(
            "HTTP/1.1 {status} \r\nContent-Type: {kind}; charset=utf-8\r\nContent-Length: {}\r\n",
            body.len()
        );
        stream.write_all([&head, HEADERS, "\r\n", body].concat().as_bytes())
    }
}

fn converse(stream: &TcpStream, reply: &impl Fn(Request) -> Reply) -> io::Result<()> {
    // Otherwise the end of an answer can wait 40 ms for an acknowledgement.
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(IDLE))?;
    let mut reader = BufReader::new(stream);
    loop {
        let (mut head, mut limited) = (Vec::new(), reader.by_ref().take(MAX_HEAD_BYTES));
        while limited.read_until(b'\n', &mut head)? > 2 {}
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut parsed = httparse::Request::new(&mut headers);
        match parsed.parse(&head) {
            _ if head.is_empty() => return Ok(()),
            Ok(httparse::Status::Complete(_)) => {}
            _ => return Reply::refusal(400, "that is not an HTTP request").send(stream),
        }
        let header = |name: &str| {
            str::from_utf8(parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?.value)
                .ok()
        };
        let (length, mut body) =
            (header("Content-Length").and_then(|length| length.parse().ok()).unwrap_or(0), String::new());
        if length > MAX_BODY_BYTES {
            Reply::refusal(413, format!("a question is at most {MAX_BODY_BYTES} bytes")).send(stream)?;
            // Closing with input unread would take the refusal with it.
            return io::copy(&mut reader.take(length.min(16 * MAX_BODY_BYTES)), &mut io::sink()).map(drop);
        }
        reader.by_ref().take(length).read_to_string(&mut body)?;
        let (is_post, path, host) = (
            parsed.method == Some("POST"),
            parsed.path.unwrap_or_default(),
            header("Host").unwrap_or_default(),
        );
        reply(Request { is_post, path, host, body: &body }).send(stream)?;
        if parsed.version == Some(0)
            || header("Connection").is_some_and(|value| value.eq_ignore_ascii_case("close"))
        {
            return Ok(());
        }
    }
}

/// Never returns.
pub fn serve(listener: &TcpListener, reply: impl Fn(Request) -> Reply + Sync) {
    let (open, reply) = (&AtomicUsize::new(0), &reply);
    std::thread::scope(|scope| {
        for stream in listener.incoming().flatten().filter(|_| open.load(Relaxed) < MAX_CONNECTIONS) {
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                open.fetch_add(1, Relaxed);
                let _ = converse(&stream, reply);
                open.fetch_sub(1, Relaxed);
            });
        }
    });
}
