//! The agent's settings, which the recorder gives it as text in an environment variable.

use crate::LibcNeed;
use std::fmt;
use trace_vocabulary::Apis;

/// How finely graphics work is timed on the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuDetail {
    Frames,
    /// Debug groups too.
    Passes,
    /// Each draw and dispatch too.
    Commands,
}

/// Which NVTX domains are recorded: `+` for only those that follow or `-` for all others, then digests between dots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Domains<'a>(pub &'a str);

impl Domains<'_> {
    pub const MAX: usize = 64;

    pub fn describe(only: bool, names: &[String]) -> String {
        let digests: Vec<_> = names.iter().map(|name| format!("{:x}", digest(name.as_bytes()))).collect();
        format!("{}{}", if only { '+' } else { '-' }, digests.join("."))
    }

    pub fn admits(self, name: &[u8]) -> bool {
        let mut digests = self.0.get(1..).unwrap_or_default().split('.');
        digests.any(|text| u64::from_str_radix(text, 16) == Ok(digest(name))) == self.0.starts_with('+')
    }
}

/// The agent's settings, and where to find the recorder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Session<'a> {
    pub apis: Apis,
    /// The most that one ring may hold.
    pub ring_bytes: usize,
    pub wait_when_full: bool,
    /// Whether to stamp with the CPU's counter rather than CLOCK_MONOTONIC.
    pub use_counter: bool,
    /// Whether to time each node of a CUDA graph rather than the whole.
    pub graph_nodes: bool,
    pub gpu_detail: GpuDetail,
    /// Whether calls and operators have Python stacks.
    pub python_frames: bool,
    /// Whether operators have the shapes of their inputs.
    pub operator_shapes: bool,
    /// In ticks: the shortest blocking call that is kept, and the shortest that is kept with its stack.
    pub shortest_call: u64,
    pub shortest_with_stack: u64,
    /// How many seccomp filters the recorder is under.
    pub filters: u32,
    pub libc: LibcNeed,
    /// The [`trigger_digest`] of the range that opens a capture window, or 0.
    pub trigger: u64,
    pub domains: Domains<'a>,
    pub socket: &'a str,
}

impl<'a> Session<'a> {
    pub const VARIABLE: &'static str = "TRACE_SESSION";
    /// A symbolic link of this name beside the socket leads to the CUPTI that the user chose.
    pub const CUPTI_LINK: &'static str = "cupti";

    /// The recording's own folder.
    pub fn folder(&self) -> &'a str {
        self.socket.rsplit_once('/').unwrap_or_default().0
    }

    /// Reads what `Display` wrote, without allocating.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut fields = text.splitn(16, ',');
        Some(Self {
            apis: Apis(fields.next()?.parse().ok()?),
            ring_bytes: fields.next()?.parse().ok()?,
            wait_when_full: fields.next()? == "wait",
            use_counter: fields.next()? == "counter",
            graph_nodes: fields.next()? == "node",
            gpu_detail: *[GpuDetail::Frames, GpuDetail::Passes, GpuDetail::Commands]
                .get(fields.next()?.parse::<usize>().ok()?)?,
            python_frames: fields.next()?.parse().ok()?,
            operator_shapes: fields.next()?.parse().ok()?,
            shortest_call: fields.next()?.parse().ok()?,
            shortest_with_stack: fields.next()?.parse().ok()?,
            filters: fields.next()?.parse().ok()?,
            libc: LibcNeed { minor: fields.next()?.parse().ok()?, good_inode: fields.next()?.parse().ok()? },
            trigger: fields.next()?.parse().ok()?,
            domains: Domains(fields.next()?),
            socket: fields.next()?,
        })
    }
}

impl fmt::Display for Session<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let when_full = if self.wait_when_full { "wait" } else { "drop" };
        let clock = if self.use_counter { "counter" } else { "monotonic" };
        let graphs = if self.graph_nodes { "node" } else { "graph" };
        let Self { ring_bytes, shortest_call, shortest_with_stack, filters, libc, socket, .. } = self;
        write!(f, "{},{ring_bytes},{when_full},{clock},{graphs},{},", self.apis.0, self.gpu_detail as u8)?;
        write!(f, "{},{},", self.python_frames, self.operator_shapes)?;
        write!(
            f,
            "{shortest_call},{shortest_with_stack},{filters},{},{},{},{},{socket}",
            libc.minor, libc.good_inode, self.trigger, self.domains.0
        )
    }
}

/// Stands for the range that opens a capture window. It leaves out all up to the last colon, since the user may have
/// written `domain:name`. The recorder checks the whole name.
pub fn trigger_digest(name: &[u8]) -> u64 {
    digest(name.rsplit(|&byte| byte == b':').next().unwrap_or(name))
}

/// Stands for a name in a [`Session`]. It is FNV-1a, and never 0.
fn digest(name: &[u8]) -> u64 {
    let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    name.iter().fold(0xcbf2_9ce4_8422_2325, mix).max(1)
}
