//! What the importers have in common.

pub mod json;
pub mod warnings;
pub mod work_names;
