//! Serves the page and its questions, to whoever has the token and came by this machine's own name.

use super::http::{Reply, Request};
use trace_analysis::Timeline;

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("page/", $name)))),*] };
}

static FILES: &[(&str, &str)] = &files![
    "index.html",
    "style.css",
    "api.js",
    "axis.js",
    "colors.js",
    "details.js",
    "dom.js",
    "findings.js",
    "flame.js",
    "format.js",
    "input.js",
    "layout.js",
    "main.js",
    "names.js",
    "overview.js",
    "paint.js",
    "reports.js",
    "search.js",
    "stage.js",
    "tiles.js",
    "view.js"
];

/// A web page elsewhere can make a name of its own lead here, but cannot then send ours. The port may be a tunnel's.
fn is_local(host: &str) -> bool {
    let name =
        host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    matches!(name, "127.0.0.1" | "localhost" | "[::1]")
}

/// It takes as long however much of a guess is right.
fn is_same(guess: &str, token: &str) -> bool {
    guess.len() == token.len()
        && guess.bytes().zip(token.bytes()).fold(0, |difference, (a, b)| difference | a ^ b) == 0
}

pub fn reply(request: Request, token: &str, timeline: &Timeline) -> Reply {
    let path = request.path.split('?').next().unwrap_or_default().trim_start_matches('/');
    let (guess, name) = path.split_once('/').unwrap_or_default();
    if !is_local(request.host) {
        return Reply::refusal(
            403,
            "trace answers only to 127.0.0.1 and localhost; from another machine, use `ssh -L`",
        );
    }
    if !is_same(guess, token) {
        return Reply::refusal(
            403,
            "the token is missing or wrong; open the whole address that `trace view` printed, with its last slash",
        );
    }
    if request.is_post {
        let answer = timeline.answer(name, request.body);
        return answer.map_or_else(
            |why| Reply::refusal(400, why),
            |body| Reply { status: 200, kind: "application/json", body },
        );
    }
    let name = if name.is_empty() { "index.html" } else { name };
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript",
        Some("css") => "text/css",
        _ => "text/html",
    };
    let file = FILES.iter().find(|(file, _)| *file == name);
    file.map_or(Reply::refusal(404, "there is no such page"), |&(_, text)| Reply {
        status: 200,
        kind,
        body: text.into(),
    })
}
