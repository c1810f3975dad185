//! The scheduler's `sched_waking` tracepoint, which says who woke whom and needs privileges. It is used where BPF cannot be.

use rustix::fs::{Mode, OFlags};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags};
use std::fs::File;
use std::os::fd::OwnedFd;

const FORMAT: &str = "events/sched/sched_waking/format";

/// Its number, and where the fields that we read are in its records.
#[derive(Clone, Copy)]
pub struct Tracepoint {
    pub id: u64,
    pub flags_at: usize,
    pub tid_at: usize,
}

/// Mounts tracefs without attaching it to any folder, so that only the returned descriptor reaches it.
fn private_tracefs() -> rustix::io::Result<OwnedFd> {
    let context = rustix::mount::fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    rustix::mount::fsconfig_create(&context)?;
    rustix::mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_RDONLY)
}

pub fn find() -> Option<Tracepoint> {
    if !crate::procfs::is_in_first_pid_namespace() {
        return None;
    }
    let mounted = ["tracing", "debug/tracing"]
        .into_iter()
        .find_map(|folder| File::open(format!("/sys/kernel/{folder}/{FORMAT}")).ok());
    let private = || rustix::fs::openat(private_tracefs()?, FORMAT, OFlags::CLOEXEC, Mode::empty());
    let format = std::io::read_to_string(mounted.or_else(|| private().ok().map(File::from))?).ok()?;
    let offset =
        |field: &str| format.split_once(field)?.1.split_once("offset:")?.1.split_once(';')?.0.parse().ok();
    Some(Tracepoint {
        id: format.lines().find_map(|line| line.strip_prefix("ID: "))?.parse().ok()?,
        flags_at: offset(" common_flags;")?,
        tid_at: offset(" pid;")?,
    })
}
