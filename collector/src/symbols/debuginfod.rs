//! Finds a debug file by its build id: in the cache that debuginfod's clients share, or else on the servers that
//! `DEBUGINFOD_URLS` names. With that variable unset, nothing uses the network.

use super::cache::is_not_another_users;
use super::elf::ElfFile;
use super::problem::SearchProblem;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};
use ureq::Agent;

/// How long a server has to accept the connection, and then to begin its answer.
const ANSWER_TIME: Duration = Duration::from_secs(5);
/// The defaults for `DEBUGINFOD_MAXTIME` and `DEBUGINFOD_MAXSIZE`. A recording cannot end while a download goes on.
const MAX_SECONDS: u64 = 60;
const MAX_BYTES: u64 = 1 << 30;
/// A file of this name, beside where the debug file would be, lists servers that lacked it.
const MISS_FILE: &str = "trace-miss";
/// The same servers are asked again after this long.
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

    /// Downloads it into the cache. A server that fails is added to `problems`.
    pub fn fetch(&mut self, build_id: &str, problems: &mut Vec<SearchProblem>) -> Option<ElfFile> {
        let path = self.cached_path(build_id).filter(|path| is_not_another_users(path))?;
        let miss = path.with_file_name(MISS_FILE);
        let is_recent = || Some(miss.metadata().ok()?.modified().ok()?.elapsed().ok()? < MISS_LIFETIME);
        let were_asked = || fs::read(&miss).is_ok_and(|servers| servers == self.servers.join(" ").as_bytes());
        if self.servers.is_empty() || (is_recent() == Some(true) && were_asked()) {
            return None;
        }
        fs::create_dir_all(path.parent()?).ok()?;
        for url in self.servers.clone() {
            match download(&url, build_id, &path) {
                Ok(()) => return ElfFile::open(&path),
                Err(ureq::Error::StatusCode(404) | ureq::Error::BodyExceedsLimit(_)) => {}
                Err(error) => {
                    self.servers.retain(|other| *other != url);
                    problems.push(SearchProblem::Server { url, why: error.to_string() });
                }
            }
        }
        let _ = fs::write(miss, self.servers.join(" "));
        None
    }
}

/// Other tools trust what is in the cache, so the file gets its name only once it is known to be the right one.
fn download(server: &str, build_id: &str, path: &Path) -> Result<(), ureq::Error> {
    // This fails only if it has been done already.
    #[allow(deprecated, reason = "it lacks only post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let config = Agent::config_builder()
        .timeout_connect(Some(ANSWER_TIME))
        .timeout_recv_response(Some(ANSWER_TIME))
        .timeout_global(Some(Duration::from_secs(limit("DEBUGINFOD_MAXTIME", MAX_SECONDS))));
    let url = format!("{server}/buildid/{build_id}/debuginfo");
    let mut response = Agent::from(config.build()).get(url).call()?;
    let mut body = response.body_mut().with_config().limit(limit("DEBUGINFOD_MAXSIZE", MAX_BYTES)).reader();
    let mut partial = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    io::copy(&mut body, &mut partial)?;
    if ElfFile::open(partial.path()).is_none_or(|file| file.build_id != build_id) {
        return Err(io::Error::other(format!(
            "what it sent is not a whole debug file of the build {build_id}"
        ))
        .into());
    }
    partial.persist(path).map_err(io::Error::from)?;
    Ok(())
}
