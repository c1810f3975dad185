//! The result of looking an address up, and the demangling of names.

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

/// A C++ or Rust name as its author wrote it. Any other comes back as it is.
pub fn demangle(name: &str) -> String {
    // Rust's older scheme is also valid C++, and is known by the hash at its end.
    let is_hash = |text: &str| {
        text.len() > 16
            && text.bytes().take(16).all(|digit| digit.is_ascii_hexdigit())
            && text.as_bytes()[16] == b'E'
    };
    let is_rust = name.starts_with("_R") || name.rsplit_once("17h").is_some_and(|(_, rest)| is_hash(rest));
    let rust = rustc_demangle::try_demangle(name).ok().filter(|_| is_rust).map(|name| format!("{name:#}"));
    let cpp = || cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?.demangle().ok();
    rust.or_else(cpp).unwrap_or_else(|| name.into())
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_read_as_they_were_written() {
        assert_eq!(demangle("_ZN4mesh6refineEPKfi"), "mesh::refine(float const*, int)");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(
            demangle("_ZN4core3ptr42drop_in_place$LT$alloc..string..String$GT$17h0123456789abcdefE.llvm.12"),
            "core::ptr::drop_in_place<alloc::string::String>"
        );
        assert_eq!(demangle("f"), "f");
    }
}
