//! A file that never touches a disk.

use std::fs::File;
use std::os::fd::AsRawFd;

/// The file, and a path that opens it for as long as it lives.
pub fn file() -> (File, String) {
    let file = File::from(rustix::fs::memfd_create("trace", rustix::fs::MemfdFlags::empty()).unwrap());
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    (file, path)
}
