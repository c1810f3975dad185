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
mod function;
mod helper;
mod jit;
mod kernel;
mod namer;
mod names;
mod offline;
mod protocol;
mod search;
mod symbolizer;
mod symtab;
mod table;

pub use code::{Code, JitMap, Source};
pub use dispatch::Answer;
pub use elf::Stamp;
pub use function::demangle;
pub use names::{Naming, naming_of};
pub use offline::{Symbolized, symbolize};
pub use search::Refusal;
pub use symbolizer::Symbolizer;
