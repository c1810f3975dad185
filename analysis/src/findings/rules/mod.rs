//! A module for each rule.

mod compile;
pub mod copies;
mod crowding;
pub mod hitches;
pub mod idle;
pub mod kernel;
pub mod launches;
mod locks;
pub mod startup;
pub mod straggler;
mod stuck;
pub mod sync;

use super::Finding;
use super::survey::Survey;

pub const OVER_SEGMENTS: [fn(&Survey) -> Vec<Finding>; 4] = [
    |survey| survey.apply::<compile::Compilations>(),
    |survey| survey.apply::<locks::Locks>(),
    |survey| survey.apply::<stuck::Stuck>(),
    |survey| survey.apply::<crowding::Crowding>(),
];
