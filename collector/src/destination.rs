//! An output file. It replaces an existing file only when it is committed, and is deleted if it never is.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub struct Destination {
    path: PathBuf,
    /// The file that we made: `path` itself, or a hidden one beside it.
    made: Option<PathBuf>,
    replace: bool,
}

/// Never follows a symbolic link. A trace holds command lines and names, so only its owner may read it.
#[cfg(unix)]
fn create_new(path: &Path) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
    // Under sudo, give it to the user who ran sudo. This fails harmlessly on a file system that has no owners.
    let id = |name| std::env::var(name).ok()?.parse().ok().filter(|_| rustix::process::geteuid().is_root());
    let _ = std::os::unix::fs::fchown(&file, id("SUDO_UID"), id("SUDO_GID"));
    Ok(file)
}

#[cfg(windows)]
fn create_new(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

/// Whether a symbolic link may be replaced by a trace. One such as `/dev/stdout` may not, since other programs need it.
fn is_replaceable_link(path: &Path) -> bool {
    let is_descriptor =
        fs::read_link(path).is_ok_and(|target| target.starts_with("/proc") || target.starts_with("/dev/fd"));
    !is_descriptor && fs::metadata(path).ok().is_none_or(|target| target.is_file())
}

fn explain(path: &Path, error: &io::Error) -> String {
    let path = path.display();
    match error.kind() {
        ErrorKind::AlreadyExists => {
            format!("{path} exists; add --force-overwrite to replace it, or choose another name with -o")
        }
        ErrorKind::NotFound => {
            format!("cannot write {path}: its folder does not exist; create it, or choose another with -o")
        }
        _ => format!("cannot write {path}: {error}; choose another place with -o"),
    }
}

impl Destination {
    /// Creates the file at `path`. If it is to replace a file, it has a hidden name until it is committed.
    pub fn create(path: PathBuf, replace: bool) -> Result<(Self, File), String> {
        let is_hidden = replace && path.symlink_metadata().is_ok();
        Self::open(path, replace, is_hidden)
    }

    /// The file has its [hidden name](Self::hidden_name) until it is committed.
    pub fn hidden(path: PathBuf, replace: bool) -> Result<(Self, File), String> {
        Self::open(path, replace, true)
    }

    pub fn hidden_name(path: &Path) -> PathBuf {
        let name = crc32fast::hash(path.as_os_str().as_encoded_bytes());
        path.with_file_name(format!(".trace-{}-{name:x}.partial", std::process::id()))
    }

    fn open(path: PathBuf, replace: bool, is_hidden: bool) -> Result<(Self, File), String> {
        match path.symlink_metadata() {
            Ok(found) if !(found.is_file() || found.is_symlink() && is_replaceable_link(&path)) => {
                return Err(format!("{} is not a regular file; choose another name with -o", path.display()));
            }
            Ok(_) if !replace => return Err(explain(&path, &ErrorKind::AlreadyExists.into())),
            _ => {}
        }
        let made = if is_hidden { Self::hidden_name(&path) } else { path.clone() };
        let file = create_new(&made).map_err(|error| explain(&path, &error))?;
        Ok((Self { path, made: Some(made), replace }, file))
    }

    /// Creates the first of `paths` that does not exist. It is safe for several recorders to do so at once.
    pub fn first_free(paths: impl Iterator<Item = PathBuf>) -> Result<(Self, File), String> {
        for path in paths {
            match create_new(&path) {
                Ok(file) => return Ok((Self { made: Some(path.clone()), path, replace: false }, file)),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(explain(&path, &error)),
            }
        }
        Err("every default name is taken; choose one with -o".into())
    }

    /// The name that it will have.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives the file its name, and keeps it.
    pub fn commit(mut self) -> Result<PathBuf, String> {
        let made = self.made.take().unwrap_or_default();
        let renamed = if made == self.path {
            Ok(())
        } else if !self.replace && self.path.symlink_metadata().is_ok() {
            Err(ErrorKind::AlreadyExists.into())
        } else {
            fs::rename(&made, &self.path)
        };
        renamed.map_err(|error| {
            format!("cannot replace {}: {error}; the new file is {}", self.path.display(), made.display())
        })?;
        Ok(self.path.clone())
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if let Some(made) = &self.made {
            let _ = fs::remove_file(made);
        }
    }
}
