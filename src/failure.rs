//! How a command fails, and how it talks to the user.

use std::io::{self, Write};

/// The status for a usage error or an unreadable input, outside `record`.
pub const USAGE: u8 = 2;

/// What went wrong and what to do, and the status to exit with.
pub struct Failure {
    pub message: String,
    pub status: u8,
}

impl Failure {
    pub fn usage(message: String) -> Self {
        Self { message, status: USAGE }
    }
}

/// Prints to stderr. Unlike `eprintln!`, it does not panic when nobody is listening.
pub fn say(message: &str) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// A closed pipe ends a command quietly.
pub fn finish_writing(result: io::Result<()>, destination: &str) -> Result<u8, Failure> {
    match result {
        // The analysis refused a flag.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput && error.get_ref().is_some() => {
            Err(Failure::usage(error.to_string()))
        }
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::usage(format!("cannot write {destination}: {error}")))
        }
        _ => Ok(0),
    }
}
