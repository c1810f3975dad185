//! The user's private folder, which holds the unpacked agent and a subfolder for each running recording.
//!
//! The agent stays there afterwards, because a child that outlives the recording still preloads it. For a program
//! that runs as another user the folders can be passed through but not listed, and only root can change them.

#![allow(unsafe_code)]

use crate::modules::AGENT_PREFIX;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

const SOCKET: &str = "socket";
/// A socket's path ends at 108 bytes, and this leaves room for our own names.
const LONGEST_FOLDER: usize = 76;

/// One recording's folder, which goes when this is dropped.
pub struct Folder {
    path: PathBuf,
    pub agent: PathBuf,
    /// Holds the agent when no folder can run code. It then lasts only as long as the recorder.
    memory: Option<File>,
    /// Locked for as long as the recorder lives.
    _lock: File,
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Nobody else may be able to rename a folder on the way to ours, and put their own agent in its place.
fn check_trusted(place: &Path, user: u32) -> io::Result<()> {
    // In a user namespace, root's files show as someone else's.
    let trusted = [0, user, fs::metadata("/")?.uid()];
    for folder in place.ancestors() {
        let found = fs::metadata(folder)?;
        if !trusted.contains(&found.uid()) || (found.mode() & 0o022 != 0 && found.mode() & 0o1000 == 0) {
            return Err(io::Error::other(format!("another user can change {}", folder.display())));
        }
    }
    Ok(())
}

impl Folder {
    /// Takes the first place that will do. The error says what was wrong with each.
    pub fn create(agent: &[u8], for_another_user: bool) -> Result<Self, String> {
        Self::create_where(agent, for_another_user, |_| true)
    }

    /// The same, but it tries the places that are `preferred` first.
    pub fn create_where(
        agent: &[u8],
        for_another_user: bool,
        preferred: impl Fn(&Path) -> bool,
    ) -> Result<Self, String> {
        let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|_| !for_another_user);
        let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        let own = [variable("XDG_RUNTIME_DIR"), cache, variable("TMPDIR")].into_iter().flatten();
        let mut places: Vec<_> = own.chain(["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from)).collect();
        places.sort_by_key(|place| !preferred(place));
        let mut failures = Vec::new();
        for place in &places {
            match Self::create_in(place, agent, for_another_user, false) {
                Ok(folder) => return Ok(folder),
                Err(error) => failures.push(format!("{}: {error}", place.display())),
            }
        }
        // A root daemon left behind would preload whatever file the next process of our pid had open.
        let in_memory = places
            .iter()
            .filter(|_| !rustix::process::geteuid().is_root())
            .find_map(|place| Self::create_in(place, agent, false, true).ok());
        in_memory.ok_or(failures.join("; "))
    }

    fn create_in(place: &Path, agent: &[u8], is_shared: bool, in_memory: bool) -> io::Result<Self> {
        let (user, place) = (rustix::process::geteuid().as_raw(), place.canonicalize()?);
        // Named for the host too, since a home folder may be shared with machines whose locks we cannot see.
        let (host, suffix) =
            (crc32fast::hash(crate::facts::host().as_bytes()) as u16, if is_shared { "-shared" } else { "" });
        let (home, mode) =
            (place.join(format!("trace-{user}-{host:04x}{suffix}")), if is_shared { 0o711 } else { 0o700 });
        if home.to_str().is_none_or(|text| text.len() > LONGEST_FOLDER || text.contains([' ', ':', '$'])) {
            return Err(io::Error::other("its path is too long, or has a space, a colon or a dollar sign"));
        }
        check_trusted(&place, user)?;
        DirBuilder::new().mode(0o700).recursive(true).create(&home)?;
        let found = fs::symlink_metadata(&home)?;
        if !found.is_dir() || found.uid() != user || found.mode() & 0o777 & !mode != 0 {
            return Err(io::Error::other(format!(
                "{} is not a folder that is private to you",
                home.display()
            )));
        }
        set_mode(&home, mode)?;
        let unique = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().subsec_nanos();
        let path = home.join(format!("run-{}-{unique:x}", std::process::id()));

        // Held so that no other recorder takes our folder for a leftover before it is locked.
        let turn = File::open(&home)?;
        turn.lock()?;
        remove_leftovers(&home);
        let name = format!("{AGENT_PREFIX}{:08x}.so", crc32fast::hash(agent));
        let memory = in_memory.then(|| hold_in_memory(&name, agent)).transpose()?;
        let agent = match &memory {
            Some(file) => format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into(),
            None => unpack(&home, &name, agent)?,
        };
        // On a noexec mount the loader would complain, and run the program untraced.
        // SAFETY: the mapping is dropped unread.
        unsafe { memmap2::MmapOptions::new().map_exec(&File::open(&agent)?) }
            .map_err(|error| io::Error::other(format!("code cannot be run from it ({error})")))?;
        DirBuilder::new().mode(0o700).create(&path)?;
        let lock = File::open(&path)?;
        lock.lock()?;
        let folder = Self { path, agent, memory, _lock: lock };
        folder.describe_layer()?;
        set_mode(&folder.path, mode).map(|()| folder)
    }

    pub fn is_in_memory(&self) -> bool {
        self.memory.is_some()
    }

    /// Writes the manifest by which the Vulkan loader finds the agent.
    fn describe_layer(&self) -> io::Result<()> {
        let manifest = serde_json::json!({
            "file_format_version": "1.1.2",
            "layer": {
                "name": "VK_LAYER_trace",
                "type": "GLOBAL",
                "library_path": self.agent,
                "api_version": "1.4.0",
                "implementation_version": "1",
                "description": "Records Vulkan for trace",
                "functions": {"vkNegotiateLoaderLayerInterfaceVersion": "trace_negotiate_layer"},
                "enable_environment": {trace_vocabulary::VULKAN_LAYER_SWITCH: "1"},
                "disable_environment": {"TRACE_NO_VULKAN": "1"},
            },
        });
        // The loader looks for the first under XDG_DATA_DIRS, and for the second in VK_IMPLICIT_LAYER_PATH.
        let [outer, inner, first, second] =
            ["vulkan", "vulkan/implicit_layer.d", "vulkan/implicit_layer.d/trace.json", "layer.json"]
                .map(|name| self.path.join(name));
        fs::create_dir_all(&inner)?;
        [&first, &second].into_iter().try_for_each(|file| fs::write(file, manifest.to_string()))?;
        [(outer, 0o755), (inner, 0o755), (first, 0o644), (second, 0o644)]
            .into_iter()
            .try_for_each(|(path, mode)| set_mode(&path, mode))
    }

    /// Tells the agents which CUPTI to use.
    pub fn choose_cupti(&self, path: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(path, self.path.join(trace_protocol::Session::CUPTI_LINK))
    }

    /// The folder that all this user's recordings share. It holds the agent, and this one's own folder.
    pub fn shared_path(&self) -> PathBuf {
        self.path.parent().unwrap_or(&self.path).into()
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

fn hold_in_memory(name: &str, agent: &[u8]) -> io::Result<File> {
    let mut file = File::from(rustix::fs::memfd_create(name, rustix::fs::MemfdFlags::CLOEXEC)?);
    file.write_all(agent).map(|()| file)
}

/// It reads a piece at a time, since a megabyte of fresh memory would cost more than the comparison.
fn holds(mut file: File, bytes: &[u8]) -> bool {
    let mut piece = [0; 1 << 16];
    file.metadata().is_ok_and(|found| found.len() == bytes.len() as u64)
        && bytes.chunks(piece.len()).all(|expected| {
            let found = &mut piece[..expected.len()];
            file.read_exact(found).is_ok() && found == expected
        })
}

fn unpack(home: &Path, name: &str, agent: &[u8]) -> io::Result<PathBuf> {
    let path = home.join(name);
    if !File::open(&path).is_ok_and(|file| holds(file, agent)) {
        let partial = home.join("partial");
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&partial);
        let written =
            file.and_then(|mut file| file.write_all(agent)).and_then(|()| set_mode(&partial, 0o644));
        written
            .and_then(|()| fs::rename(&partial, &path))
            .inspect_err(|_| drop(fs::remove_file(&partial)))?;
    }
    Ok(path)
}
