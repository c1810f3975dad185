//! `trace view`.

mod following;
mod http;
pub mod page_files;
mod server;
mod token;

pub use following::Stamp;

use crate::booleans;
use crate::failure::{Failure, say};
use following::Following;
use std::convert::Infallible;
use std::io::{ErrorKind, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use trace_analysis::text;

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The trace to show. Several, such as a job's ranks, are lined up, and two can be compared
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The port to serve on, on this machine only [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Do not open a browser
    #[arg(long)]
    no_open: bool,
}

fn listen(port: u16) -> Result<(TcpListener, u16), Failure> {
    let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).and_then(|listener| {
        let port = listener.local_addr()?.port();
        Ok((listener, port))
    });
    bound.map_err(|error| {
        let cause =
            if error.kind() == ErrorKind::AddrInUse { "it is in use".into() } else { error.to_string() };
        Failure::usage(format!("cannot serve on port {port}: {cause}; choose another, or leave --port out"))
    })
}

/// False when there is no desktop here, or it has no browser.
fn open_browser(url: &str) -> bool {
    let has_desktop = cfg!(any(windows, target_os = "macos"))
        || ["DISPLAY", "WAYLAND_DISPLAY"]
            .into_iter()
            .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    let (program, args): (_, &[&str]) = match std::env::consts::OS {
        "macos" => ("open", &[]),
        "windows" => ("rundll32", &["url.dll,FileProtocolHandler"]),
        _ => ("xdg-open", &[]),
    };
    let mut opener = Command::new(program);
    has_desktop
        && opener
            .args(args)
            .arg(url)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
            .is_ok_and(|status| status.success())
}

/// Serves some traces until the process ends. `announce` is given the address.
pub fn serve(
    files: Vec<PathBuf>,
    port: u16,
    opens_browser: bool,
    announce: fn(&str),
) -> Result<Infallible, Failure> {
    let what = match &files[..] {
        [only] => only.display().to_string(),
        several => format!("{} traces", several.len()),
    };
    let traces = Following::open(files.clone())?;
    let ((listener, port), token) = (listen(port)?, token::for_files(&files)?);
    let url = format!("http://127.0.0.1:{port}/{token}/");
    announce(&url);
    say(&text::inert(&format!("trace: serving {what} until Ctrl-C")));
    std::thread::spawn(move || {
        if !opens_browser || !open_browser(&url) {
            let tunnel = format!("ssh -N -L {port}:127.0.0.1:{port} {}", trace_collector::host());
            say(&text::inert(&format!(
                "trace: to view it from another machine, run `{tunnel}` there and open the same address"
            )));
        }
    });
    http::serve(listener, move |request| server::reply(request, &token, &traces))
        .map_err(|error| Failure::usage(format!("cannot start the server: {error}")))
}

pub fn run(Arguments { files, port, no_open }: Arguments) -> Result<u8, Failure> {
    let Err(failure) =
        serve(files, port.unwrap_or(0), !no_open, |url| _ = writeln!(std::io::stdout(), "{url}"));
    Err(failure)
}
