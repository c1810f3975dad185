//! Finds a debug file by its build id: in the cache that debuginfod's clients share, or else on the servers that
//! `DEBUGINFOD_URLS` names. With that variable unset, nothing uses the network.

use super::cache::is_not_another_users;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;
use ureq::Agent;

/// How long a server has to accept the connection, and then to begin its answer.
const ANSWER_TIME: Duration = Duration::from_secs(5);
/// The defaults for `DEBUGINFOD_MAXTIME` and `DEBUGINFOD_MAXSIZE`. A recording cannot end while a download goes on.
const MAX_SECONDS: u64 = 60;
const MAX_BYTES: u64 = 1 << 30;
/// An empty file in the cache means that no server had it. They are asked again after this long.
const MISS_LIFETIME: Duration = Duration::from_secs(600);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn limit(name: &str, default: u64) -> u64 {
    variable(name).and_then(|value| value.trim().parse().ok()).filter(|&value| value > 0).unwrap_or(default)
}

pub fn has_servers() -> bool {
    variable("DEBUGINFOD_URLS").is_some()
}

pub struct Debuginfod {
    cache: Option<PathBuf>,
    /// A server that fails to answer is taken off this list.
    servers: Vec<String>,
}

impl Debuginfod {
    pub fn new() -> Self {
        let folder = |name| variable(name).map(PathBuf::from);
        let user_cache = || folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
        let urls = variable("DEBUGINFOD_URLS").unwrap_or_default();
        Self {
            cache: folder("DEBUGINFOD_CACHE_PATH").or_else(|| Some(user_cache()?.join("debuginfod_client"))),
            servers: urls.split_whitespace().map(|url| url.trim_end_matches('/').into()).collect(),
        }
    }

    /// Where the cache would have it.
    pub fn cached_path(&self, build_id: &str) -> Option<PathBuf> {
        // A build id may come from a trace, which is not trusted.
        let is_id = !build_id.is_empty() && build_id.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(self.cache.as_ref().filter(|_| is_id)?.join(build_id).join("debuginfo"))
    }

    /// Downloads it into the cache, and returns its path there.
    pub fn fetch(&mut self, build_id: &str) -> Option<PathBuf> {
        let path = self.cached_path(build_id).filter(|path| is_not_another_users(path))?;
        let is_recent_miss = path.metadata().is_ok_and(|found| {
            found.len() == 0
                && found.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age < MISS_LIFETIME))
        });
        if self.servers.is_empty() || is_recent_miss {
            return None;
        }
        std::fs::create_dir_all(path.parent()?).ok()?;
        for server in self.servers.clone() {
            match download(&format!("{server}/buildid/{build_id}/debuginfo"), &path) {
                Ok(()) => return Some(path),
                Err(ureq::Error::StatusCode(_) | ureq::Error::BodyExceedsLimit(_)) => {}
                Err(_) => self.servers.retain(|other| *other != server),
            }
        }
        if !self.servers.is_empty() {
            let _ = std::fs::write(&path, []);
        }
        None
    }
}

fn download(url: &str, path: &Path) -> Result<(), ureq::Error> {
    // This fails only if it has been done already.
    #[allow(deprecated, reason = "it lacks only post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let config = Agent::config_builder()
        .timeout_connect(Some(ANSWER_TIME))
        .timeout_recv_response(Some(ANSWER_TIME))
        .timeout_global(Some(Duration::from_secs(limit("DEBUGINFOD_MAXTIME", MAX_SECONDS))));
    let mut response = Agent::from(config.build()).get(url).call()?;
    let mut body = response.body_mut().with_config().limit(limit("DEBUGINFOD_MAXSIZE", MAX_BYTES)).reader();
    let mut partial = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    io::copy(&mut body, &mut partial)?;
    partial.persist(path).map_err(io::Error::from)?;
    Ok(())
}
