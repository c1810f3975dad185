//! Reaches another machine with the user's own `ssh`, and starts the right build of `trace` there.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

/// Says which system it is, reads a build's name and size, takes that build unless it is there, and runs it. With a size
/// of 0 it runs the machine's own `trace`. It is one line with no single quote, so that any login shell passes it to `sh`.
const SCRIPT: &str = r#"echo; echo trace-host $(uname -sm); read name size || exit; [ $size = 0 ] && exec trace relay; d=${XDG_CACHE_HOME:-$HOME/.cache}/trace-bin; f=$d/$name/trace; if [ -x "$f" ]; then :; else echo send; umask 077; mkdir -p "$d/$name" && head -c $size >"$f.$$" && [ $(wc -c <"$f.$$") -eq $size ] && chmod 700 "$f.$$" && mv "$f.$$" "$f" || { rm -f "$f.$$"; exit 1; }; fi; exec "$f" relay"#;

pub fn command(host: &str, flags: &[&str], remote_command: &str) -> Command {
    let mut ssh = Command::new("ssh");
    ssh.args(["-e", "none", "-o", "ServerAliveInterval=10"]).args(flags).args(["--", host, remote_command]);
    ssh
}

/// The connection to `trace relay`.
pub struct Connection {
    pub ssh: Child,
    pub to: ChildStdin,
    pub from: BufReader<ChildStdout>,
}

/// A line without its end. `None` when there are no more.
pub fn read_line(from: &mut impl BufRead) -> Option<String> {
    let mut line = Vec::new();
    from.take(1 << 16).read_until(b'\n', &mut line).ok().filter(|&length| length > 0)?;
    Some(String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line)).into())
}

/// The user's choice, or else this build, or else one beside it that is named for that machine.
fn build_for(architecture: &str, chosen: Option<&Path>) -> Option<PathBuf> {
    let own = std::env::current_exe().ok();
    let fits = cfg!(target_os = "linux") && architecture == std::env::consts::ARCH;
    let other = own
        .as_ref()
        .map(|own| own.with_file_name(format!("trace-{architecture}-linux")))
        .filter(|path| path.is_file());
    chosen.map(PathBuf::from).or(other).or(own.filter(|_| fits))
}

impl Connection {
    /// Also gives the command that starts a recorder for this relay.
    pub fn open(host: &str, binary: Option<&Path>) -> Result<(Self, String), String> {
        let mut ssh = command(host, &["-T"], &format!("sh -c '{SCRIPT}'"));
        let mut ssh = ssh
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| format!("cannot run ssh: {error}; install OpenSSH's client"))?;
        let (mut to, mut from) =
            ssh.stdin.take().zip(ssh.stdout.take().map(BufReader::new)).ok_or("ssh has no pipes")?;
        // A login script may print something first.
        let system = std::iter::from_fn(|| read_line(&mut from))
            .find_map(|line| Some(line.strip_prefix("trace-host ")?.to_owned()));
        let system = system.ok_or(format!("cannot reach {host}; check that `ssh {host} true` works"))?;
        let architecture = system
            .strip_prefix("Linux ")
            .ok_or(format!("{host} runs {system}, and trace records only on Linux"))?;
        let path = build_for(architecture, binary);
        let read = |path: &PathBuf| {
            std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
        };
        let bytes = path.as_ref().map(read).transpose()?.unwrap_or_default();
        let _ = writeln!(
            to,
            "{}-{architecture}-{:08x} {}",
            env!("CARGO_PKG_VERSION"),
            crc32fast::hash(&bytes),
            bytes.len()
        );
        let mut reply = read_line(&mut from);
        if reply.as_deref() == Some("send") {
            crate::failure::say(&format!(
                "trace: copying trace to {host}, once ({})",
                trace_analysis::text::size(bytes.len() as f64)
            ));
            reply = to.write_all(&bytes).ok().and_then(|()| read_line(&mut from));
        }
        let fix = format!(
            "give --host-binary the {architecture} build from `tools/package {architecture}`, which runs on older systems too"
        );
        match (reply.as_ref().and_then(|line| line.strip_prefix("ready ")), path) {
            (Some(start), _) => Ok((Self { ssh, to, from }, start.into())),
            (None, Some(path)) => Err(format!(
                "{} could not be copied to {host}, or does not run there; make room in its ~/.cache, or {fix}",
                path.display()
            )),
            (None, None) => Err(format!(
                "{host} is Linux on {architecture}, and has no trace on its PATH; install it there, or {fix}"
            )),
        }
    }
}
