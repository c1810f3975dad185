//! A running `trace view`.

use super::{Scratch, TRACE, repository, succeed};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

pub const BROWSERS: [&str; 2] = ["chromium", "firefox"];

/// Runs one of the scenarios in `tests/viewer`, and gives what it printed.
#[track_caller]
pub fn drive(scenario: &str, url: &str, browser: &str) -> String {
    succeed(Command::new("node").arg(repository("tests/viewer/scenarios.js")).args([scenario, url, browser]))
}

pub struct Viewer {
    pub server: Child,
    pub url: String,
    /// With `record --view`, `server` is the recorder, and this is the pid of the viewer that it started.
    companion: Option<u32>,
}

impl Viewer {
    pub fn start(scratch: &Scratch) -> Self {
        Self::start_with(scratch, &["out.trace"])
    }

    pub fn start_with(scratch: &Scratch, args: &[&str]) -> Self {
        let mut command = scratch.command(TRACE);
        command.arg("view").args(args).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        let (mut server, mut url) =
            (command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        Self { server, url: url.trim().into(), companion: None }
    }

    /// Starts a `trace record --view`, and waits for its address.
    pub fn of_recorder(command: &mut Command) -> Self {
        command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").process_group(0);
        let mut server =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(server.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let url =
            lines.find_map(|line| Some(line.strip_prefix("trace: the viewer is at ")?.to_owned())).unwrap();
        let companion = lines.next().unwrap().split(' ').find_map(|word| word.parse().ok());
        Self { server, url, companion }
    }

    #[track_caller]
    pub fn drive(&self, scenario: &str) -> String {
        drive(scenario, &self.url, "chromium")
    }

    #[track_caller]
    pub fn drive_both_browsers(&self, scenario: &str) {
        for browser in BROWSERS {
            drive(scenario, &self.url, browser);
        }
    }

    #[track_caller]
    pub fn json(&self, question: &str, fields: serde_json::Value) -> serde_json::Value {
        self.ask(question, &fields).parse().unwrap()
    }

    /// The address and port, and the token.
    pub fn parts(&self) -> (&str, &str) {
        self.url.trim_start_matches("http://").trim_end_matches('/').split_once('/').unwrap()
    }

    #[track_caller]
    pub fn ask(&self, question: &str, fields: &serde_json::Value) -> String {
        let reply = self.request(
            "POST",
            &format!("/{}/{question}", self.parts().1),
            "localhost",
            &fields.to_string(),
        );
        assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
        reply.split_once("\r\n\r\n").unwrap().1.into()
    }

    pub fn request(&self, method: &str, path: &str, host: &str, body: &str) -> String {
        let (mut socket, mut reply) = (std::net::TcpStream::connect(self.parts().0).unwrap(), String::new());
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        socket.write_all(request.as_bytes()).unwrap();
        socket.read_to_string(&mut reply).unwrap();
        reply
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.companion.into_iter().for_each(|pid| super::signal(pid, rustix::process::Signal::TERM));
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
