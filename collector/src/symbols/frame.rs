//! The result of looking an address up.

use super::demangle::demangle;
use rkyv::{Archive, Deserialize, Serialize};
use trace_format::{Symbol, TextId};

/// A function, and where in its source an instruction is. The file is empty and the line 0 when not known.
#[derive(Archive, Serialize, Deserialize, Debug, Default, PartialEq)]
pub struct SourceFrame {
    pub(super) name: String,
    pub(super) file: String,
    pub(super) line: u32,
}

impl SourceFrame {
    pub(super) fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// From the bytes of a file, where the name may be mangled.
    pub(super) fn from_raw(name: &[u8], file: &[u8], line: u32) -> Self {
        Self {
            name: demangle(&String::from_utf8_lossy(name)),
            file: String::from_utf8_lossy(file).into(),
            line,
        }
    }

    pub fn symbol(&self, mut text: impl FnMut(&str) -> TextId) -> Symbol {
        Symbol { function: text(&self.name), file: text(&self.file), line: self.line }
    }
}
