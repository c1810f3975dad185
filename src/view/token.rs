//! The secret in the viewer's address. It can be kept for the next time that the same traces are shown, so that a saved
//! address works again.

use crate::failure::Failure;
use std::io::Write;
use std::path::PathBuf;

const LENGTH: usize = 32;

/// Where the token for these traces is kept. Two lists may share one, which does no harm, since both are this user's.
fn place_for(files: &[PathBuf]) -> Option<PathBuf> {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = cache.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("trace/viewer-tokens");
    std::fs::create_dir_all(&folder).ok()?;
    let mut name = crc32fast::Hasher::new();
    for file in files {
        name.update(file.canonicalize().ok()?.as_os_str().as_encoded_bytes());
    }
    Some(folder.join(format!("{:08x}", name.finalize())))
}

/// A file that someone else owns or can read holds no secret.
fn read_private(place: &PathBuf) -> Option<String> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let found = place.symlink_metadata().ok()?;
        if found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o077 != 0 {
            return None;
        }
    }
    let token = std::fs::read_to_string(place).ok()?;
    (token.len() == LENGTH && token.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(token)
}

pub fn new() -> Result<String, Failure> {
    let mut bytes = [0; LENGTH / 2];
    getrandom::fill(&mut bytes).map_err(|error| Failure::usage(format!("cannot make a token: {error}")))?;
    Ok(format!("{:0LENGTH$x}", u128::from_ne_bytes(bytes)))
}

pub fn kept_for(files: &[PathBuf]) -> Result<String, Failure> {
    let place = place_for(files);
    if let Some(token) = place.as_ref().and_then(read_private) {
        return Ok(token);
    }
    let token = new()?;
    // If it cannot be kept, the address still works for as long as this server runs.
    let _ = place.map(|place| {
        let mut file = tempfile::NamedTempFile::new_in(place.parent().unwrap_or(&place))?;
        file.write_all(token.as_bytes())?;
        file.persist(place).map(drop).map_err(std::io::Error::from)
    });
    Ok(token)
}
