//! Serves the page and its data. A request must have the token, and must name this machine as its host.

use super::following::Following;
use super::http::{Reply, Request};
use super::page_files::FILES;
use hyper::StatusCode;

/// Guards against DNS rebinding: another site can make its own name resolve to this machine, but its requests then have
/// that name as their host. Any port is allowed, since it may be that of an SSH tunnel.
fn is_local(host: &str) -> bool {
    let name =
        host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    matches!(name, "127.0.0.1" | "localhost" | "[::1]")
}

/// Compares in constant time, so that timing does not reveal how much of a guess is right.
fn is_same(guess: &str, token: &str) -> bool {
    guess.len() == token.len()
        && guess.bytes().zip(token.bytes()).fold(0, |difference, (a, b)| difference | a ^ b) == 0
}

pub fn reply(request: Request, token: &str, traces: &Following) -> Reply {
    let path = request.path.trim_start_matches('/');
    let (guess, name) = path.split_once('/').unwrap_or_default();
    if !is_local(&request.host) {
        return Reply::refusal(
            StatusCode::FORBIDDEN,
            "trace answers only to 127.0.0.1 and localhost; from another machine, use `ssh -L`",
        );
    }
    if !is_same(guess, token) {
        return Reply::refusal(
            StatusCode::FORBIDDEN,
            "the token is missing or wrong; open the whole address that `trace view` printed, with its last slash",
        );
    }
    if request.is_post {
        let answer = if name == "version" {
            Ok(traces.catch_up())
        } else {
            traces.timeline().answer(name, &request.body)
        };
        return answer.map_or_else(
            |why| Reply::refusal(StatusCode::BAD_REQUEST, why),
            |body| Reply { status: StatusCode::OK, content_type: "application/json; charset=utf-8", body },
        );
    }
    let name = if name.is_empty() { "index.html" } else { name };
    let content_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "text/html; charset=utf-8",
    };
    let file = FILES.iter().find(|(file, _)| *file == name);
    file.map_or(Reply::refusal(StatusCode::NOT_FOUND, "there is no such page"), |&(_, text)| Reply {
        status: StatusCode::OK,
        content_type,
        body: text.into(),
    })
}
