//! Names instructions, without taking a CPU from the program, and remembers the names between runs.
//!
//! Each module uses only those that are listed after it:
//!
//! * `symbolizer` is what the recorder calls, and `offline` is `trace symbolize`.
//! * `dispatch` is the thread that decides who answers. `helper` is the idle-priority process, and `protocol`
//!   their conversation.
//! * `namer` answers, for the `code` of a module, from `names` (ELF files), `kernel` or `jit`.
//! * `search` finds debug files. `symtab` and `convert` turn symbols and `dwarf` into a `table`, and `cache` keeps it.
//! * `elf` reads a file's headers, and `function` is the result.

mod cache;
mod code;
mod convert;
mod dispatch;
mod dwarf;
mod elf;
mod file;
mod frame;
mod helper;
mod jit;
mod kernel;
mod offline;
mod protocol;
mod reader;
mod search;
mod symbolizer;
mod symtab;
mod table;

pub use code::{Code, CodeSource, JitMap};
pub use dispatch::Answer;
pub use elf::FileVersion;
pub use file::{SymbolDetail, symbol_detail_of};
pub use frame::demangle;
pub use offline::{Symbolized, symbolize};
pub use search::BuildIdMismatch;
pub use symbolizer::Symbolizer;
