//! Finds the function, file and line of an address, without taking a CPU from the program, and caches them between runs.
//!
//! Each module uses only those that are listed after it:
//!
//! * `symbolizer` is what the recorder calls, and `offline` is `trace symbolize`. `coverage` warns of missing names.
//! * `dispatch` is the thread that decides where a lookup runs. `helper` is the idle-priority process that usually
//!   does it, and `protocol` is the messages between the two.
//! * `reader` looks addresses up in a module's `code`, using `file` for ELF files, `kernel` or `jit`.
//! * `search` finds debug files. `symtab` and `convert` turn symbols and `dwarf` into a `table`, and `cache` keeps it.
//! * `elf` reads a file's headers, and `frame` is the result of a lookup.
//!
//! The `object`, `gimli` and `addr2line` crates do the parsing. blazesym 0.2.7 and wholesym 0.8.1 would do the whole job
//! and name as many addresses, but they keep nothing between runs. Naming 2,000 addresses in libc takes either of them
//! 77 ms of CPU time in every recording, with 34 MB and 49 MB of memory. Here it takes 214 ms once, and then 4 ms and
//! 6 MB. On that machine, all of `trace record true` takes 12 ms. wholesym also brings 165 crates, which take
//! nearly four minutes of CPU time to build. Neither names the functions of a stripped Go program.

mod cache;
mod code;
mod convert;
mod coverage;
mod debuginfod;
mod demangle;
mod dispatch;
mod dwarf;
mod elf;
mod file;
mod frame;
mod go;
mod helper;
mod jit;
mod jit_files;
mod kernel;
mod offline;
mod plt;
mod problem;
mod protocol;
mod reader;
mod search;
mod symbolizer;
mod symtab;
mod table;

pub use code::{Code, CodeSource, JIT_PATH, JitMap, KERNEL_PATH, VDSO_PATH};
pub use coverage::{Coverage, Leaf, measure_coverage, missing_symbol_warnings};
pub use demangle::demangle;
pub use dispatch::Answer;
pub use elf::{ElfFile, FileVersion, ParsedElf};
pub use file::{SymbolDetail, debug_file_of, symbol_detail_of};
pub use jit_files::is_jitdump;
pub use offline::{Symbolized, symbolize};
pub use problem::SearchProblem;
pub use symbolizer::Symbolizer;
