//! Whether there is a CUPTI that the agent could use.

use super::check::{Check, Health};
use super::files::{files_in, library, listed_in};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use trace_vocabulary::{ProfilingLibrary, library_stem};

/// The check called `name`, for a machine that has a GPU and this `driver`.
pub fn check(name: &'static str, driver: &Path, advice: &ProfilingLibrary) -> Check {
    if trace_protocol::is_jetson() && !rustix::process::geteuid().is_root() {
        return Check::new(
            name,
            Health::Limited,
            "on a Jetson board, CUPTI works only for root",
            advice.denied.1,
        );
    }
    let toolkits = [listed_in("CUDA_HOME"), listed_in("CUDA_PATH"), vec!["/usr/local/cuda".into()]].concat();
    let mut files = toolkits
        .iter()
        .flat_map(|toolkit| ["extras/CUPTI/lib64", "lib64", "lib"].map(|folder| toolkit.join(folder)))
        .flat_map(|folder| files_in(&folder));
    let in_toolkit = files.find(|path| library_stem(path.as_os_str().as_bytes()) == b"libcupti");
    match in_toolkit.or_else(|| library("libcupti.so")) {
        Some(cupti) => Check::good(name, format!("{}; {}", driver.display(), cupti.display())),
        None => {
            let finding =
                format!("{}; no CUPTI, unless the program brings one, as PyTorch does", driver.display());
            Check::new(name, Health::Limited, finding, advice.missing.1)
        }
    }
}
