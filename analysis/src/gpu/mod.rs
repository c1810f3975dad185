//! Sums over GPU work that reports, findings and the viewer share.

pub mod busy;
pub mod launch_stacks;
pub mod occupancy;
pub mod projection;
pub mod work;
