//! What must be known of CPython's own file to place its frames in a stack.

use crate::symbols::ElfFile;
use object::{Object, ObjectSymbol};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Whether a file is worth opening to look for an interpreter.
pub fn is_interpreter_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    name.starts_with(b"python") || name.starts_with(b"libpython")
}

/// The addresses of the interpreter's loop. Python 3.9 runs it once for each frame.
pub fn interpreter_loop(file: File, path: &Path) -> Option<Range<u64>> {
    ElfFile::read(file, path)?.parse(|elf| {
        let symbol = elf.dynamic_symbols().find(|symbol| symbol.name() == Ok("_PyEval_EvalFrameDefault"))?;
        Some(symbol.address()..symbol.address().saturating_add(symbol.size()))
    })
}
