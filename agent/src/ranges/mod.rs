//! Records the ranges and marks with which a program labels its own work, for any API that has them.
//!
//! An API's folder turns what the program gave into an [`Annotation`]. This module decides whether that is wanted,
//! writes it to the thread's ring, and counts it if it is lost.

mod annotation;
mod domains;
mod nested;
mod start_end;

pub use annotation::{Annotation, Prepared, announce, is_trigger, is_wanted, mark};
pub use domains::Domain;
pub use nested::{pop, pop_with, push, skip, try_pop, try_push, try_skip};
pub use start_end::{start, stop};
