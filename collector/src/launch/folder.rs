//! The user's private folder, which holds the unpacked agent and a subfolder for each running recording.
//!
//! The agent stays there afterwards, because a child that outlives the recording still preloads it.

#![allow(unsafe_code)]

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

pub const AGENT_PREFIX: &str = "libtrace-agent-";
const SOCKET: &str = "socket";
/// A socket's path ends at 108 bytes, and this leaves room for our own names.
const LONGEST_FOLDER: usize = 76;

/// One recording's folder, which goes when this is dropped.
pub struct Folder {
    path: PathBuf,
    pub agent: PathBuf,
    /// Locked for as long as the recorder lives.
    _lock: File,
}

impl Folder {
    /// Takes the first place that will do. The error says what was wrong with each.
    pub fn create(agent: &[u8]) -> Result<Self, String> {
        let variable = |name| std::env::var_os(name).map(PathBuf::from);
        let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        let places = [variable("XDG_RUNTIME_DIR"), cache, variable("TMPDIR")].into_iter().flatten();
        let mut failures = Vec::new();
        for place in places.chain(["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from)) {
            match Self::create_in(&place, agent) {
                Ok(folder) => return Ok(folder),
                Err(error) => failures.push(format!("\n  {}: {error}", place.display())),
            }
        }
        Err(format!(
            "there is nowhere to unpack the agent{}\n  set TMPDIR to a writable folder that is not mounted noexec",
            failures.concat()
        ))
    }

    fn create_in(place: &Path, agent: &[u8]) -> io::Result<Self> {
        let user = rustix::process::geteuid().as_raw();
        // Named for the host too, since a home folder may be shared with machines whose locks we cannot see.
        let home = place
            .join(format!("trace-{user}-{:04x}", crc32fast::hash(crate::facts::host().as_bytes()) as u16));
        let text = home.to_str().filter(|text| text.starts_with('/') && !text.contains([' ', ':', '$']));
        if text.is_none_or(|text| text.len() > LONGEST_FOLDER) {
            return Err(io::Error::other(
                "its path is relative or too long, or has a space, a colon or a dollar sign",
            ));
        }
        if ![0, user].contains(&fs::metadata(place)?.uid()) {
            return Err(io::Error::other("it belongs to another user"));
        }
        DirBuilder::new().mode(0o700).recursive(true).create(&home)?;
        let found = fs::symlink_metadata(&home)?;
        if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!(
                "{} is not a folder that is private to you",
                home.display()
            )));
        }

        let unique = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().subsec_nanos();
        let path = home.join(format!("run-{}-{unique:x}", std::process::id()));
        // Held so that no other recorder takes our folder for a leftover before it is locked.
        let turn = File::open(&home)?;
        turn.lock()?;
        remove_leftovers(&home);
        let agent = unpack(&home, agent)?;
        DirBuilder::new().mode(0o700).create(&path)?;
        let lock = File::open(&path)?;
        lock.lock()?;
        let folder = Self { path, agent, _lock: lock };
        folder.describe_layer().map(|()| folder)
    }

    /// Writes the manifest by which the Vulkan loader finds the agent.
    fn describe_layer(&self) -> io::Result<()> {
        let (folder, switch) = (self.path.join("vulkan/implicit_layer.d"), trace_ringbuf::Variable::VULKAN);
        // Relative to the manifest, so that no character of the user's paths needs escaping.
        let agent = self.agent.file_name().unwrap_or_default().display();
        let manifest = format!(
            r#"{{"file_format_version": "1.1.2", "layer": {{
  "name": "VK_LAYER_trace", "type": "GLOBAL", "library_path": "../../../{agent}", "api_version": "1.4.0",
  "implementation_version": "1", "description": "Records Vulkan for trace",
  "functions": {{"vkNegotiateLoaderLayerInterfaceVersion": "trace_negotiate_layer"}},
  "enable_environment": {{"{switch}": "1"}}, "disable_environment": {{"TRACE_NO_VULKAN": "1"}}}}}}"#
        );
        fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join("trace.json"), manifest))
    }

    /// Tells the agents which CUPTI to use.
    pub fn choose_cupti(&self, path: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(path, self.path.join(trace_ringbuf::Session::CUPTI_LINK))
    }

    pub fn socket(&self) -> PathBuf {
        self.path.join(SOCKET)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// Removes the folders of recorders that were killed.
fn remove_leftovers(home: &Path) {
    for entry in fs::read_dir(home).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(b"run-")
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn unpack(home: &Path, agent: &[u8]) -> io::Result<PathBuf> {
    let path = home.join(format!("{AGENT_PREFIX}{:08x}.so", crc32fast::hash(agent)));
    if fs::read(&path).ok().is_none_or(|found| found != agent) {
        let partial = home.join("partial");
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&partial);
        let written =
            file.and_then(|mut file| file.write_all(agent)).and_then(|()| fs::rename(&partial, &path));
        written.inspect_err(|_| drop(fs::remove_file(&partial)))?;
    }
    // On a noexec mount the loader would complain, and run the program untraced.
    // SAFETY: the mapping is dropped unread.
    unsafe { memmap2::MmapOptions::new().map_exec(&File::open(&path)?) }
        .map_err(|error| io::Error::other(format!("code cannot be run from it ({error})")))?;
    Ok(path)
}
