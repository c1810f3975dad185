//! How large things may be. The writer stays within these, and the reader refuses what does not.

/// Bytes in a frame's payload, before or after compression.
pub const PAYLOAD_BYTES: usize = 64 << 20;
/// Begins, ends and instants in one segment.
pub const SEGMENT_STEPS: usize = 1 << 16;
/// Steps, carried ranges and arguments in one frame, added up.
pub const FRAME_ITEMS: usize = 1 << 20;
/// Ranges open at once on one track.
pub const DEPTH: usize = 1 << 14;
/// Arguments on one event or label.
pub const ARGS: usize = 1 << 10;
/// Bytes in one string.
pub const TEXT_LENGTH: usize = 64 << 10;
/// Bytes in all the strings of a file.
pub const TEXT_BYTES: usize = 256 << 20;
pub const TEXTS: usize = 1 << 22;
pub const LABELS: usize = 1 << 20;
pub const LOCATIONS: usize = 1 << 21;
pub const STACKS: usize = 1 << 23;
/// Frames in one stack.
pub const STACK_DEPTH: usize = 1 << 10;
/// Each of processes, threads and tracks.
pub const TRACKS: usize = 1 << 22;
/// Each of devices, modules, warnings and facts.
pub const SMALL_TABLE: usize = 1 << 18;
/// Label arguments and symbols in a file, added up.
pub const NESTED_ITEMS: usize = 1 << 24;
/// Attributes in a file, added up. One track, device, process, location or source has at most [`ARGS`].
pub const ATTRIBUTES: usize = 1 << 22;
/// Sources that have attributes.
pub const SOURCES: usize = 1 << 10;
