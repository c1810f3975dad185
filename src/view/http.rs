//! The viewer's HTTP server. hyper speaks the protocol on this thread, and each answer is worked out on another.

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

const MAX_CONNECTIONS: usize = 128;
/// It is this large because a browser also sends us the cookies of other servers on localhost.
const MAX_HEAD_BYTES: usize = 256 << 10;
const MAX_BODY_BYTES: usize = 64 << 10;
/// A connection is closed if a request's head, or its body, takes longer than this to arrive.
const TIMEOUT: Duration = Duration::from_secs(60);
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Request {
    pub is_post: bool,
    pub path: String,
    pub host: String,
    pub body: String,
}

pub struct Reply {
    pub status: StatusCode,
    pub content_type: &'static str,
    pub body: String,
}

type Handler = Arc<dyn Fn(Request) -> Reply + Send + Sync>;

impl Reply {
    pub fn refusal(status: StatusCode, why: impl Into<String>) -> Self {
        Self { status, content_type: "text/plain; charset=utf-8", body: why.into() }
    }

    fn into_response(self) -> Response<Full<Bytes>> {
        let mut response = Response::new(Full::from(self.body));
        *response.status_mut() = self.status;
        for (name, value) in HEADERS.into_iter().chain([(header::CONTENT_TYPE, self.content_type)]) {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }
}

async fn read_body(mut body: Incoming) -> Result<String, Reply> {
    // A body that is somewhat too long is still read and thrown away. Closing a socket with input unread resets it,
    // and the client would never see the refusal.
    const MAX_DISCARDED_BYTES: usize = 16 * MAX_BODY_BYTES;
    let (mut bytes, mut length) = (Vec::new(), 0);
    while length <= MAX_DISCARDED_BYTES
        && let Some(frame) = body.frame().await
    {
        let frame =
            frame.map_err(|_| Reply::refusal(StatusCode::BAD_REQUEST, "the request was cut short"))?;
        let data = frame.into_data().unwrap_or_default();
        length += data.len();
        if length <= MAX_BODY_BYTES {
            bytes.extend(data);
        }
    }
    if length > MAX_BODY_BYTES {
        return Err(Reply::refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a request's body is at most {MAX_BODY_BYTES} bytes"),
        ));
    }
    String::from_utf8(bytes).map_err(|_| Reply::refusal(StatusCode::BAD_REQUEST, "the request is not UTF-8"))
}

async fn answer(request: hyper::Request<Incoming>, handler: Handler) -> Result<Reply, Reply> {
    let (head, body) = request.into_parts();
    let body = tokio::time::timeout(TIMEOUT, read_body(body)).await;
    let request = Request {
        is_post: head.method == Method::POST,
        path: head.uri.path().into(),
        host: head.headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default().into(),
        body: body.map_err(|_| {
            Reply::refusal(StatusCode::REQUEST_TIMEOUT, "the request took too long to arrive")
        })??,
    };
    let reply = tokio::task::spawn_blocking(move || handler(request)).await;
    reply.map_err(|_| {
        Reply::refusal(StatusCode::INTERNAL_SERVER_ERROR, "trace failed to answer; see its terminal")
    })
}

async fn serve_connection(stream: TcpStream, handler: Handler) {
    // Otherwise the end of an answer can wait 40 ms for an acknowledgement.
    let _ = stream.set_nodelay(true);
    let service = hyper::service::service_fn(|request| {
        let handler = handler.clone();
        async {
            let (Ok(reply) | Err(reply)) = answer(request, handler).await;
            Ok::<_, Infallible>(reply.into_response())
        }
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .half_close(true);
    // An error ends only this connection, and the client is the one that needs to know of it.
    let _ = builder.serve_connection(TokioIo::new(stream), service).await;
}

/// Returns only if the server cannot start.
pub fn serve(
    listener: std::net::TcpListener,
    handler: impl Fn(Request) -> Reply + Send + Sync + 'static,
) -> io::Result<Infallible> {
    let (handler, slots): (Handler, _) = (Arc::new(handler), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_CONNECTIONS)
        .build()?;
    runtime.block_on(async {
        let listener = TcpListener::from_std(listener)?;
        loop {
            let Ok((stream, _)) = listener.accept().await else { continue };
            let Ok(slot) = slots.clone().try_acquire_owned() else { continue };
            let handler = handler.clone();
            tokio::spawn(async move {
                serve_connection(stream, handler).await;
                drop(slot);
            });
        }
    })
}
