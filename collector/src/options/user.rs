//! The user that the program is to run as.

#![allow(unsafe_code)]

use std::ffi::OsString;
#[cfg(target_os = "linux")]
use std::{
    ffi::{CStr, CString, OsStr},
    io,
    os::unix::ffi::OsStrExt,
};

#[derive(Clone, Debug)]
pub struct User {
    name: OsString,
    home: OsString,
    pub(crate) uid: u32,
    gid: u32,
    groups: Vec<u32>,
}

#[cfg(target_os = "linux")]
impl User {
    /// By name or by number. Call it before starting any thread.
    pub fn find(name: &str) -> Result<Self, String> {
        let unknown = || format!("cannot run as {name}: there is no such user; `getent passwd` lists them");
        let c_name = CString::new(name).map_err(|_| unknown())?;
        // SAFETY: the entry is null or valid until the next such call, and is copied at once. `count` is the
        // room in `groups`.
        let user = unsafe {
            let by_number = || libc::getpwuid(name.parse().ok()?).as_ref();
            let entry = libc::getpwnam(c_name.as_ptr()).as_ref().or_else(by_number).ok_or_else(unknown)?;
            let [name, home] = [entry.pw_name, entry.pw_dir].map(|text| CStr::from_ptr(text).to_owned());
            let (uid, gid, mut groups, mut count) = (entry.pw_uid, entry.pw_gid, vec![0; 65536], 65536);
            libc::getgrouplist(name.as_ptr(), gid, groups.as_mut_ptr(), &mut count);
            groups.truncate(count as usize);
            let [name, home] = [name, home].map(|text| OsStr::from_bytes(text.as_bytes()).into());
            Self { name, home, uid, gid, groups }
        };
        if !rustix::process::geteuid().is_root() {
            return Err(format!(
                "cannot run as {name}: only root can change user; run trace with sudo, or leave --run-as out"
            ));
        }
        Ok(user)
    }

    /// The environment variables that a login would set.
    pub(crate) fn variables(&self) -> [(&'static str, OsString); 3] {
        [("HOME", self.home.clone()), ("USER", self.name.clone()), ("LOGNAME", self.name.clone())]
    }

    /// Makes the calling process run as this user. It is safe to call between fork and exec.
    pub(crate) fn assume(&self) -> io::Result<()> {
        // SAFETY: the list is as long as it is said to be.
        let failed = unsafe {
            libc::setgroups(self.groups.len(), self.groups.as_ptr()) != 0
                || libc::setgid(self.gid) != 0
                || libc::setuid(self.uid) != 0
        };
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}
