//! Turns C++ and Rust symbols back into the names that their authors wrote.

use super::plt;
use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use std::fmt::{self, Write};
use trace_ringbuf::MAX_NAME;

/// How deeply the demangler may recurse on the caller's stack. It takes about six levels for each nested template.
const SHALLOW: u32 = 128;
/// A name that needs more gets a thread with a stack of its own. c++filt gives up sooner.
const DEEP: u32 = 8192;
const DEEP_STACK_BYTES: usize = 64 << 20;
const CUT_SHORT: &str = "...";

/// Text that stops its writer when it is full. A short symbol can stand for a name of many gigabytes.
#[derive(Default)]
struct Bounded {
    text: String,
    is_full: bool,
}

impl Write for Bounded {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let room = MAX_NAME - CUT_SHORT.len() - self.text.len();
        self.text.push_str(&piece[..piece.floor_char_boundary(room)]);
        self.is_full |= piece.len() > room;
        if self.is_full { Err(fmt::Error) } else { Ok(()) }
    }
}

fn bounded(write: impl FnOnce(&mut Bounded) -> fmt::Result) -> Option<String> {
    let mut out = Bounded::default();
    let result = write(&mut out);
    if out.is_full { Some(out.text + CUT_SHORT) } else { result.ok().map(|()| out.text) }
}

fn rust(name: &str) -> Option<String> {
    // Rust's older scheme is also valid C++, and is known by the hash at its end.
    let is_hash = |text: &str| {
        text.len() > 16
            && text.bytes().take(16).all(|digit| digit.is_ascii_hexdigit())
            && text.as_bytes()[16] == b'E'
    };
    let is_rust = name.starts_with("_R") || name.rsplit_once("17h").is_some_and(|(_, rest)| is_hash(rest));
    let name = rustc_demangle::try_demangle(name).ok().filter(|_| is_rust)?;
    bounded(|out| write!(out, "{name:#}"))
}

fn cpp_within(name: &str, depth: u32) -> Option<String> {
    let symbol = Symbol::new_with_options(name, &ParseOptions::default().recursion_limit(depth)).ok()?;
    bounded(|out| symbol.structured_demangle(out, &DemangleOptions::new().recursion_limit(depth)))
}

fn cpp(name: &str) -> Option<String> {
    if !name.starts_with("_Z") {
        return None;
    }
    cpp_within(name, SHALLOW).or_else(|| {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(DEEP_STACK_BYTES);
            thread.spawn_scoped(scope, || cpp_within(name, DEEP)).ok()?.join().ok()?
        })
    })
}

/// A name in any other language comes back as it is.
pub fn demangle(name: &str) -> String {
    let (symbol, suffix) = name.strip_suffix(plt::SUFFIX).map_or((name, ""), |symbol| (symbol, plt::SUFFIX));
    rust(symbol).or_else(|| cpp(symbol)).map_or_else(|| name.into(), |written| written + suffix)
}

#[cfg(test)]
mod tests {
    use super::{MAX_NAME, demangle};

    #[test]
    fn names_read_as_they_were_written() {
        assert_eq!(demangle("_ZN4mesh6refineEPKfi"), "mesh::refine(float const*, int)");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(
            demangle("_ZN4core3ptr42drop_in_place$LT$alloc..string..String$GT$17h0123456789abcdefE.llvm.12"),
            "core::ptr::drop_in_place<alloc::string::String>"
        );
        assert_eq!(demangle("_ZdlPv@plt"), "operator delete(void*)@plt");
        assert_eq!(demangle("f"), "f");
    }

    /// `void f<A<A<...<int>...> > >()`
    fn nested(depth: usize) -> String {
        format!("_Z1fI1AI{}i{}Evv", "S0_I".repeat(depth - 1), "E".repeat(depth))
    }

    #[test]
    fn deeply_nested_templates_are_read_and_endless_ones_are_left_alone() {
        for depth in [2, 17, 300] {
            let expected = format!("void f<{}int>{}()", "A<".repeat(depth), " >".repeat(depth));
            assert_eq!(demangle(&nested(depth)), expected);
        }
        assert_eq!(demangle(&nested(100_000)), nested(100_000));
    }

    #[test]
    fn a_name_that_triples_at_each_level_is_cut_short() {
        let levels = "123456789ABCDEFGHIJKLMNOPQRSTU".chars();
        let closings: String = levels.clone().map(|inner| format!("S{inner}_S{inner}_E")).collect();
        let name = demangle(&format!("_Z1fI1AI{}iiiE{closings}Evv", "S0_I".repeat(levels.count())));
        assert!(
            name.starts_with("void f<A<A<A<") && name.ends_with("...") && name.len() == MAX_NAME,
            "{name}"
        );
    }
}
