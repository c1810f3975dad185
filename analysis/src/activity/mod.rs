//! What a thread was doing at each moment and, when it was waiting, what it was waiting for.
//!
//! A blocked span names the thread that woke it. So at any moment a blocked thread leads to another, and that one perhaps to
//! a third, until one is running, or waits for a GPU or for something outside the trace. [`ActivitySweep`] follows that
//! chain as it goes through the events in order.

mod index;
mod rank_waits;
mod slice;
mod states;
mod stretches;
mod sweep;
mod wakers;

pub use index::ThreadIndex;
pub use rank_waits::{call_among_ranks, call_of_wait};
pub use slice::{Activity, ActivitySlice, ApiLabel, Sample, Whose};
pub use states::Reach;
pub use stretches::each_stretch;
pub use sweep::ActivitySweep;
pub use wakers::GuessedWakers;
