//! The address at which the viewer is served, and how the user gets there.

use super::following::Following;
use super::{http, server, token};
use crate::failure::{Failure, say};
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use trace_analysis::text;

pub struct Address {
    listener: TcpListener,
    pub port: u16,
    token: String,
}

pub fn has_desktop() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    cfg!(any(windows, target_os = "macos")) || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

/// False when there is no desktop here, or it has no browser.
fn open_browser(url: &str) -> bool {
    let (program, args): (_, &[&str]) = match std::env::consts::OS {
        "macos" => ("open", &[]),
        "windows" => ("rundll32", &["url.dll,FileProtocolHandler"]),
        _ => ("xdg-open", &[]),
    };
    let mut opener = Command::new(program);
    opener.args(args).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // Otherwise the Ctrl-C that stops the viewer would also end a browser that it had started.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut opener, 0);
    has_desktop() && opener.status().is_ok_and(|status| status.success())
}

pub fn say_how_to_tunnel(port: impl std::fmt::Display) {
    let tunnel = format!("ssh -N -L {port}:127.0.0.1:{port} {}", trace_collector::host());
    say(&text::inert(&format!(
        "trace: to view it from another machine, run `{tunnel}` there and open the same address"
    )));
}

impl Address {
    /// Only an address whose port was chosen can come again, so only then is the token for the `files` kept.
    pub fn bind(port: Option<u16>, files: &[PathBuf]) -> Result<Self, Failure> {
        let (token, wanted) =
            (if port.is_some() { token::kept_for(files)? } else { token::new()? }, port.unwrap_or(0));
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted))
            .and_then(|listener| Ok(Self { port: listener.local_addr()?.port(), listener, token }));
        bound.map_err(|error| {
            let cause =
                if error.kind() == ErrorKind::AddrInUse { "it is in use".into() } else { error.to_string() };
            Failure::usage(format!(
                "cannot serve on port {wanted}: {cause}; choose another, or leave --port out"
            ))
        })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Returns only if the server cannot start.
    pub fn serve(self, traces: Arc<Following>, opens_browser: bool) -> Failure {
        let (url, Self { listener, port, token }) = (self.url(), self);
        std::thread::spawn(move || {
            if !opens_browser || !open_browser(&url) {
                say_how_to_tunnel(port);
            }
        });
        let Err(error) = http::serve(listener, move |request| server::reply(request, &token, &traces));
        Failure::usage(format!("cannot start the server: {error}"))
    }
}
