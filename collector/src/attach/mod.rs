//! Loads the agent into a process that is already running, as a debugger would.
//!
//! One thread is stopped at a safe point, made to call `dlopen` and then the agent, and put back as it was. The others run on.

#[cfg(target_arch = "x86_64")]
mod libraries;
#[cfg(target_arch = "x86_64")]
mod load;
mod obstacles;
#[cfg(target_arch = "x86_64")]
mod safe_point;
#[cfg(target_arch = "x86_64")]
mod tracee;

#[cfg(target_arch = "x86_64")]
pub use load::load_agent;
pub use obstacles::{can_see, user_of};

#[cfg(not(target_arch = "x86_64"))]
pub fn load_agent(
    _pid: u32,
    _path: &std::path::Path,
    _agent: &[u8],
    _session: &str,
) -> Result<(), obstacles::Refusal> {
    Err(["the agent can be loaded into a running process only on x86-64".into(), obstacles::LAUNCH_IT.into()])
}
