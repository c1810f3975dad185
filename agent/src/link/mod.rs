//! This process's link to the recorder: an arena of shared memory, handed over once through a Unix socket.

mod arena;
mod late;
mod process;
mod socket;

pub use arena::{
    SHARE_OF_LIMIT, arena, count_lost, is_paused, is_recording, note_library_load, ring_doorbell, shrink,
};
pub use late::{begin_late_session, check_late_session, end_late_session, release_late_session};
pub use process::{PerProcess, generation, is_vfork_child};
pub use socket::{recorder_is_alive, tell};
