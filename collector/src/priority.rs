//! The priority of the threads that must keep up with the program.

/// Raises the priority of the calling thread and of the threads that it starts later, so that a program with many
/// threads cannot starve them. It does nothing without privileges. Launch the program first, or it inherits the
/// priority too.
pub fn raise() {
    let _ = rustix::process::nice(-10);
}
