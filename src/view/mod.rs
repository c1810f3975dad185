//! `trace view`.

mod http;
mod server;

use crate::failure::{Failure, say};
use crate::{booleans, inputs};
use std::io::{ErrorKind, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use trace_analysis::{Timeline, text};

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The trace to show
    file: PathBuf,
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

fn token() -> Result<String, Failure> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Failure::usage(format!("cannot make a token: {error}")))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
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

pub fn run(Arguments { file, port, no_open }: Arguments) -> Result<u8, Failure> {
    // The server's threads use these until the process ends.
    let input: &'static _ = Box::leak(Box::new(inputs::open(&file)?));
    let ((listener, port), token) = (listen(port.unwrap_or(0))?, token()?);
    let timeline: &'static _ = Box::leak(Box::new(Timeline::new(input)));
    let url = format!("http://127.0.0.1:{port}/{token}/");
    let _ = writeln!(std::io::stdout(), "{url}");
    say(&text::inert(&format!("trace: serving {} until Ctrl-C", input.name)));
    std::thread::spawn(|| timeline.prepare());
    std::thread::spawn(move || {
        if no_open || !open_browser(&url) {
            let tunnel = format!("ssh -N -L {port}:127.0.0.1:{port} {}", trace_collector::host());
            say(&text::inert(&format!(
                "trace: to view it from another machine, run `{tunnel}` there and open the same address"
            )));
        }
    });
    let Err(error) = http::serve(listener, move |request| server::reply(request, &token, timeline));
    Err(Failure::usage(format!("cannot start the server: {error}")))
}
