//! What the ranks of a job did together: their collectives and messages, matched across traces, and the clocks that follow.

mod alignment;
mod clock_fit;
mod exchanges;
mod frameworks;
mod matches;
mod overlap;
mod part;
mod runs;
mod totals;
mod waits;

pub use alignment::Alignment;
pub use exchanges::{Exchange, read_exchanges};
pub use part::{Communicator, rank_of};
pub use totals::{Hang, Lateness};
pub use waits::Waits;
