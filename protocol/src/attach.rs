//! How the recorder starts an agent that it has loaded into a running process.

/// The agent's function. It takes a session as a C string, and returns an [`Attached`].
pub const ATTACH_FUNCTION: &str = "trace_agent_start";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Attached {
    /// The agent could not reach the recorder.
    Unreachable,
    Recording,
    /// Another recorder is attached.
    Busy,
    /// A recorder launched the process, which keeps that session for life.
    WasLaunched,
}

impl Attached {
    pub fn from_code(code: u8) -> Self {
        let others = [Self::Recording, Self::Busy, Self::WasLaunched];
        others.into_iter().find(|&result| result as u8 == code).unwrap_or(Self::Unreachable)
    }
}
