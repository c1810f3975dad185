//! This machine's name.

#[cfg(unix)]
pub fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

#[cfg(windows)]
pub fn host() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_default()
}
