//! A folder for each row of the table of APIs, in `vocabulary/src/apis/table.rs`.
//!
//! Each folder defines `HOOKS`, which says what to do when one of its libraries is loaded. An API that loads a tool
//! by itself, as NVTX does, also exports the function that it will look for. No folder uses another.

use crate::scan::Hooks;
use trace_vocabulary::Api;

macro_rules! declare {
    ($($folder:ident)*) => {
        $(mod $folder;)*

        /// By API.
        pub static ALL: [Hooks; Api::COUNT] = [$($folder::HOOKS),*];
    };
}

trace_vocabulary::with_api_folders!(declare);
