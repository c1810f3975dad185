//! `trace start`, `trace stop`, `trace snapshot` and `trace sessions`.

use crate::failure::{Failure, finish_writing, say};
use serde_json::Value;
use std::io::{self, Write};
use trace_analysis::text;
use trace_collector::{Request, sessions};

#[derive(clap::Args)]
pub struct Arguments {
    /// The session's name, as given to `trace record --session-new` [default: your only session]
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

#[derive(clap::Args)]
pub struct Listing {
    /// Accepted and ignored, so that `sessions list` works as in Nsight Systems
    #[arg(value_parser = ["list"], hide = true)]
    _list: Option<String>,

    /// The output format. `json` is an array of objects with name, state, pid, output and command
    #[arg(short, long, default_value = "table")]
    format: Format,
}

const NONE: &str = "you have no sessions; start one with `trace record --session-new NAME PROGRAM`";

pub fn request(request: Request, Arguments { session }: Arguments) -> Result<u8, Failure> {
    let known = sessions();
    let choice = if known.is_empty() {
        NONE.into()
    } else {
        format!("choose one of these with --session: {}", known.join(", "))
    };
    let name = match (session, &known[..]) {
        (Some(name), _) => name,
        (None, [only]) => only.clone(),
        (None, _) => return Err(Failure::usage(choice)),
    };
    let answer = request.send(&name).ok_or(format!("there is no session called {name}; {choice}"));
    let answer = answer
        .and_then(|answer| answer.map_err(|why| format!("session {name}: {why}")))
        .map_err(Failure::usage)?;
    if request == Request::Start {
        say(&text::inert(&format!("trace: session {name} is {answer}")));
        return Ok(0);
    }
    finish_writing(writeln!(io::stdout(), "{}", text::inert(&answer)), "the trace's name")
}

pub fn list(Listing { format, .. }: Listing) -> Result<u8, Failure> {
    let statuses = sessions().into_iter().filter_map(|name| {
        let status = Request::Status.send(&name)?.ok().and_then(|status| serde_json::from_str(&status).ok());
        Some(status.unwrap_or(serde_json::json!({"name": name, "state": "suspended"})))
    });
    let (statuses, mut out) = (statuses.collect::<Vec<Value>>(), io::stdout().lock());
    if format == Format::Json {
        return finish_writing(writeln!(out, "{:#}", Value::from(statuses)), "the sessions");
    }
    if statuses.is_empty() {
        say(&format!("trace: {NONE}"));
    }
    let written = statuses.iter().try_for_each(|status| {
        let [name, state, command] =
            ["name", "state", "command"].map(|key| text::inert(status[key].as_str().unwrap_or_default()));
        let pid = status["pid"].as_u64().map_or(String::new(), |pid| format!("pid {pid}"));
        writeln!(out, "{name:<20} {state:<10} {pid:<12} {command}")
    });
    finish_writing(written, "the sessions")
}
