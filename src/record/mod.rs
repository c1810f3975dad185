//! `trace record`.

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod arguments;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod capture;
#[cfg(target_os = "linux")]
mod console;
#[cfg(target_os = "linux")]
mod local;
mod name;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod nsight;
#[cfg(target_os = "linux")]
mod options;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod python;
#[cfg(target_os = "linux")]
pub mod relay;
mod remote;
mod ssh;

pub use arguments::Arguments;
#[cfg(target_os = "linux")]
pub use {console::event_counts, options::default_options};

use crate::failure::Failure;
use std::ffi::OsString;

pub const RECORDER_FAILED: u8 = 125;

fn failed(message: String) -> Failure {
    Failure { message, status: RECORDER_FAILED }
}

/// `words` are those that `arguments` were parsed from.
pub fn run(arguments: Arguments, words: &[OsString]) -> Result<u8, Failure> {
    if let Some(host) = &arguments.host {
        return remote::run(host, &arguments, words);
    }
    #[cfg(not(target_os = "linux"))]
    return Err(failed("trace records only on Linux; add --host USER@MACHINE to record there".into()));
    #[cfg(target_os = "linux")]
    match local::run(arguments, None)? {
        local::Ending::Status(status) => Ok(status),
        local::Ending::Interrupted => {
            trace_collector::die_of_interrupt();
            Ok(remote::INTERRUPTED)
        }
    }
}
