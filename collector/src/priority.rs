//! The priority of the threads that must keep up with the program.

/// Where it is allowed, keeps a crowd of the program's threads from starving the calling thread, and those that it
/// goes on to start. A program that this thread launched afterwards would inherit the change.
pub fn raise() {
    let _ = rustix::process::nice(-10);
}
