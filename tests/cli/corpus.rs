//! Replays the fuzzer's corpus for the file reader. The collector's unit tests replay the one for rings.

#[path = "../corpus/read_file.rs"]
mod read_file;

use crate::support::*;

#[test]
fn no_file_in_the_corpus_stops_any_reader() {
    let scratch = Scratch::new();
    let mut opened = 0;
    for entry in std::fs::read_dir(repository("tests/corpus/file")).unwrap() {
        let path = entry.unwrap().path();
        println!("{}", path.display());
        let bytes = std::fs::read(path).unwrap();
        opened += usize::from(read_file::read_file(&bytes, scratch.path("input").to_str().unwrap()));
    }
    assert!(opened >= 20, "only {opened} got past the header");
}
