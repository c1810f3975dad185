//! Why a file could not be opened.

use std::{fmt, io};

/// Why a file could not be opened at all. One that is merely cut short or damaged does open.
#[derive(Debug)]
#[non_exhaustive]
pub enum OpenError {
    Io(io::Error),
    NotAFile,
    Empty,
    NotATrace,
    Newer { found: u32, supported: u32 },
}

impl fmt::Display for OpenError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::NotAFile => write!(f, "it is not a regular file; give the path of a .trace file"),
            Self::Empty => write!(f, "it is empty; record again, or copy it again if it was copied"),
            Self::NotATrace => write!(f, "it is not a trace; give a file that `trace record` wrote"),
            Self::Newer { found, supported } => write!(
                f,
                "it has format version {found}, and this trace reads up to version {supported}; install a newer trace"
            ),
        }
    }
}

impl std::error::Error for OpenError {}

impl From<io::Error> for OpenError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
