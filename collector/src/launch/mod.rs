//! Starts the program, and looks after it and its descendants as a parent.

mod ending;
mod environment;
mod family;
mod folder;
mod inherited;
pub mod program;
mod signals;
mod witness;

pub use ending::end_program;
pub use environment::{environment, with_session};
pub use family::{Family, Member};
pub use folder::Folder;
pub use signals::{Signals, die_of_interrupt};
