//! What keeps the agent out of a running process, and what to do about it.

#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

use crate::diagnosis::advice;
use crate::launch::program;
use crate::procfs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Why, and what to do.
pub type Refusal = [String; 2];

pub const LAUNCH_IT: &str =
    "start it with `trace record --start-later PROGRAM`, and record it with `trace start` when you like";

/// The user whose files it can open.
pub fn user_of(pid: u32) -> Option<u32> {
    let status = procfs::text(&format!("/proc/{pid}/status"))?;
    status.lines().find_map(|line| line.strip_prefix("Uid:"))?.split_whitespace().nth(3)?.parse().ok()
}

/// Whether a path leads to the same file for the process as for us.
pub fn can_see(pid: u32, path: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    identity(path) == identity(Path::new(&format!("/proc/{pid}/root{}", path.display())))
}

/// Whatever can be told without touching the process.
pub fn check(pid: u32, agent_path: &Path, agent: &[u8]) -> Result<(), Refusal> {
    let refuse = |why: &str, fix: &str| Err([why.into(), fix.into()]);
    if let (_, Some(obstacle)) =
        program::examine(Path::new(&format!("/proc/{pid}/exe")), program::libc_need(agent))
    {
        return Err(advice::obstacle(obstacle).1.map(String::from));
    }
    let mut filters = trace_protocol::FilterCount::default();
    filters.read(&std::fs::read(format!("/proc/{pid}/status")).unwrap_or_default());
    if filters.get() > procfs::own_filters() {
        return refuse(
            "it is under a seccomp filter, which might kill it for the agent's system calls",
            "leave -t out, or turn its sandbox off",
        );
    }
    if !can_see(pid, agent_path) {
        let fix = format!("run trace beside it, as with `docker exec` or `nsenter -t {pid} -m`");
        return refuse("it is in a container or a chroot, and cannot see the agent's file", &fix);
    }
    Ok(())
}

/// `scope` is Yama's setting, if the kernel has Yama. `tracer` is the pid of its debugger, or 0.
fn explain_denial(scope: Option<u32>, tracer: u32, is_root: bool) -> Refusal {
    let (why, fix) = match (tracer, scope, is_root) {
        (1.., ..) => {
            return [
                format!("pid {tracer} is debugging it, and it can have only one debugger"),
                "detach that first".into(),
            ];
        }
        (_, Some(3), _) => {
            ("kernel.yama.ptrace_scope is 3, which forbids debugging until the next boot", LAUNCH_IT)
        }
        (_, Some(2), false) => {
            ("kernel.yama.ptrace_scope is 2, which lets only root debug a process", "run trace with sudo")
        }
        (_, Some(1), false) => (
            "kernel.yama.ptrace_scope is 1, which lets a process debug only its own descendants",
            "run trace with sudo, or allow it with `sudo sysctl kernel.yama.ptrace_scope=0`",
        ),
        (.., false) => ("you may not debug it", "run trace with sudo"),
        (.., true) => ("ptrace is refused here, even to root", "in a container, add `--cap-add SYS_PTRACE`"),
    };
    [why.into(), fix.into()]
}

pub fn explain(pid: u32, tid: u32, error: &io::Error) -> Refusal {
    if error.kind() != io::ErrorKind::PermissionDenied {
        return [format!("loading the agent failed: {error}"), "try again".into()];
    }
    let scope = procfs::text("/proc/sys/kernel/yama/ptrace_scope").and_then(|text| text.trim().parse().ok());
    explain_denial(
        scope,
        procfs::status(pid, tid, "TracerPid").unwrap_or(0),
        rustix::process::geteuid().is_root(),
    )
}

#[cfg(test)]
mod tests {
    use super::explain_denial;

    #[test]
    fn each_denial_has_its_own_cause() {
        for (scope, tracer, is_root, words) in [
            (Some(1), 0, false, "ptrace_scope is 1"),
            (Some(2), 0, false, "ptrace_scope is 2"),
            (Some(3), 0, true, "ptrace_scope is 3"),
            (Some(1), 0, true, "SYS_PTRACE"),
            (Some(1), 77, false, "pid 77 is debugging"),
            (None, 0, false, "sudo"),
        ] {
            assert!(explain_denial(scope, tracer, is_root).concat().contains(words), "{words}");
        }
    }
}
