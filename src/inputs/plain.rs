//! Makes a plain file of an input that is compressed or comes through a pipe.
//!
//! Traces and databases are both read out of order, so such an input is first copied to a temporary file. So is JSON,
//! so that a damaged stream is refused before any work is done on it.

use super::content::{Content, HEAD_BYTES};
use crate::output;
use std::fs::File;
use std::io::{self, Cursor, ErrorKind, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

/// The name that stands for standard input.
const STDIN: &str = "-";
/// A file can be made that decompresses to itself, so there has to be a limit.
const MAX_LAYERS: usize = 4;

/// An input as a regular file that is not compressed.
pub struct PlainFile {
    pub path: PathBuf,
    pub content: Content,
    /// It was compressed, and the compressed data stopped before its end.
    pub is_cut: bool,
    /// Removes the copy, if one was made.
    _copy: Option<TempPath>,
}

impl PlainFile {
    /// An input that does not hold what is `wanted` is refused before any of it is copied.
    pub fn of(path: &Path, wanted: Content) -> Result<Self, String> {
        Self::accepting(path, wanted, |content| content == wanted)
    }

    /// The same for any of the things that `trace import` reads.
    pub fn to_import(path: &Path) -> Result<Self, String> {
        Self::accepting(path, Content::Sqlite, |content| {
            matches!(content, Content::Sqlite | Content::Json | Content::Perf | Content::NsightReport)
        })
    }

    fn accepting(path: &Path, wanted: Content, accepts: impl Fn(Content) -> bool) -> Result<Self, String> {
        let file = open(path)?;
        let is_regular = path != STDIN && file.metadata().is_ok_and(|found| found.is_file());
        let (mut content, mut stream) = identify(Box::new(file))?;
        // A trace whose first bytes are damaged can still be read, so its reader has the last word.
        if is_regular && (accepts(content) || (content, wanted) == (Content::Unknown, Content::Trace)) {
            return Ok(Self { path: path.into(), content, is_cut: false, _copy: None });
        }
        for _ in 0..MAX_LAYERS {
            (content, stream) = identify(match content {
                Content::Gzip => Box::new(flate2::read::MultiGzDecoder::new(stream)),
                Content::Zstd => Box::new(zstd::Decoder::new(stream).map_err(cannot_read)?),
                _ => break,
            })?;
        }
        if !accepts(content) {
            return Err(content.refusal(wanted));
        }
        Self::copy_of(stream, content)
    }

    fn copy_of(mut stream: impl Read, content: Content) -> Result<Self, String> {
        let cannot_copy = |error: io::Error| {
            let folder = std::env::temp_dir();
            format!(
                "it has to be copied to {} first, which failed: {error}; set TMPDIR to a folder with room",
                folder.display()
            )
        };
        let (mut file, copy) = NamedTempFile::with_prefix("trace-input-").map_err(cannot_copy)?.into_parts();
        output::remove_when_interrupted(copy.to_path_buf());
        let mut buffer = vec![0; 1 << 16];
        let is_cut = loop {
            match stream.read(&mut buffer) {
                Ok(0) => break false,
                Ok(length) => file.write_all(&buffer[..length]).map_err(cannot_copy)?,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => break true,
                Err(error) => return Err(cannot_read(error)),
            }
        };
        Ok(Self { path: copy.to_path_buf(), content, is_cut, _copy: Some(copy) })
    }
}

fn open(path: &Path) -> Result<File, String> {
    let opened = if path == STDIN {
        #[cfg(unix)]
        let copy = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
        #[cfg(windows)]
        let copy = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
        copy.map(File::from)
    } else {
        File::open(path)
    };
    let file = opened.map_err(|error| error.to_string())?;
    if file.is_terminal() {
        return Err("it is a terminal; pipe a file in, or give its path".into());
    }
    if file.metadata().is_ok_and(|found| found.is_dir()) {
        return Err("it is a folder and not a regular file; give the path of a file in it".into());
    }
    Ok(file)
}

/// An error that is not the system's comes from a decompressor.
fn cannot_read(error: io::Error) -> String {
    match error.raw_os_error() {
        Some(_) => error.to_string(),
        None => format!("it cannot be decompressed: {error}; copy it again, or decompress it yourself"),
    }
}

/// Looks at a stream's first bytes, and gives the whole stream back.
fn identify(mut stream: Box<dyn Read>) -> Result<(Content, Box<dyn Read>), String> {
    let mut head = Vec::new();
    stream.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head).map_err(cannot_read)?;
    Ok((Content::of(&head), Box::new(Cursor::new(head).chain(stream))))
}

/// An input's path without its endings, to name outputs after. `None` for a pipe or a descriptor, which has no name.
pub fn stem(path: &Path) -> Option<PathBuf> {
    let is_descriptor = ["/dev/fd", "/dev/stdin", "/proc"].iter().any(|start| path.starts_with(start));
    if path == STDIN || is_descriptor || !path.is_file() {
        return None;
    }
    let is_compressed = path.extension().is_some_and(|ending| ending == "gz" || ending == "zst");
    let stem = path.with_extension("");
    Some(if is_compressed { stem.with_extension("") } else { stem })
}
