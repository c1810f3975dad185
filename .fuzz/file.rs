//! The file reader, and all that reads through it.

#![no_main]

mod memory;
#[path = "../tests/corpus/read_file.rs"]
mod read_file;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (_file, path) = memory::file();
    read_file::read_file(bytes, &path);
});
