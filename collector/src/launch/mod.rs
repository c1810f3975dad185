//! Starts the program, and looks after it and its descendants as a parent.

mod environment;
mod family;
mod folder;
pub mod program;
mod signals;

pub use environment::environment;
pub use family::Family;
pub use folder::Folder;
pub use signals::Signals;
