//! Explains what is missing from a recording, from the evidence that each process left.

pub mod advice;
mod conclusion;
mod hooks;
mod losses;
mod process;
mod python;
mod reach;
mod sampling;
mod state;
mod warnings;

pub use losses::loss;
pub use state::Diagnosis;
pub use warnings::Warnings;
