//! Works out which CPython a process runs, and so where its structs keep what we read.

use super::generated::{FIELD_COUNT, Field, KNOWN_VERSIONS};
use super::memory::Memory;
use std::fmt;

/// The interpreter's global state. Every build exports it, even one that is stripped or statically linked.
pub const RUNTIME_SYMBOL: &str = "_PyRuntime";
/// From 3.13, that begins with these bytes, and then lists the offsets that a debugger needs.
const COOKIE: [u8; 8] = *b"xdebugpy";
/// No struct that we read is this large.
const MAX_OFFSET: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Layout {
    pub minor: u8,
    pub is_free_threaded: bool,
    /// The address of `_PyRuntime`.
    pub runtime: u64,
    offsets: [u32; FIELD_COUNT],
}

/// A Python whose frames cannot be read. It has its major and minor numbers, if it states them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UnknownVersion(pub Option<[u8; 2]>);

impl fmt::Display for UnknownVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Some([major, minor]) => write!(f, "a build of Python {major}.{minor} that trace does not know"),
            None => f.write_str("a Python older than 3.9"),
        }
    }
}

impl Layout {
    /// `symbol` gives the address of a symbol that the interpreter exports.
    pub fn of(
        symbol: impl Fn(&str) -> Option<u64>,
        memory: &mut impl Memory,
    ) -> Result<Self, UnknownVersion> {
        // Before 3.11 there is no number to read, so the version is told by a function that came with it.
        let [major, minor] = match symbol("Py_Version").and_then(|address| memory.word(address)) {
            Some(version) => [(version >> 24) as u8, (version >> 16) as u8],
            None if symbol("Py_NewRef").is_some() => [3, 10],
            None if symbol("PyCMethod_New").is_some() => [3, 9],
            None => return Err(UnknownVersion(None)),
        };
        let is_free_threaded = symbol("_Py_MergeZeroLocalRefcount").is_some();
        // A build that lists all its objects has two more words at the start of each.
        let has_wider_objects = minor < 13 && symbol("_Py_ForgetReference").is_some();
        let mut read = || {
            let mut known = KNOWN_VERSIONS.iter().filter(|_| major == 3 && !has_wider_objects);
            let known =
                known.find(|known| (known.minor, known.is_free_threaded) == (minor, is_free_threaded))?;
            let (runtime, mut offsets) = (symbol(RUNTIME_SYMBOL)?, known.offsets);
            if minor >= 13 && memory.array(runtime)? != COOKIE {
                return None;
            }
            for (offset, &place) in
                offsets.iter_mut().zip(&known.published_at).filter(|(_, place)| **place > 0)
            {
                *offset =
                    memory.word(runtime + u64::from(place)).filter(|&stated| stated < MAX_OFFSET)? as u32;
            }
            Some(Self { minor, is_free_threaded, runtime, offsets })
        };
        read().ok_or(UnknownVersion(Some([major, minor])))
    }

    /// The address of a field of the struct at `base`.
    #[inline(always)]
    pub fn at(&self, base: u64, field: Field) -> u64 {
        base.wrapping_add(self.offsets[field as usize].into())
    }

    /// Whether this version has a field. It is not for the few that come first in their structs.
    #[inline(always)]
    pub fn has(&self, field: Field) -> bool {
        self.offsets[field as usize] != 0
    }

    /// Reads an object's address from a frame, where 3.14 keeps flags in its low bits.
    #[inline(always)]
    pub fn reference(&self, address: u64, memory: &mut impl Memory) -> Option<u64> {
        Some(memory.word(address)? & !3).filter(|&object| object != 0)
    }

    /// The address of the name of an object's type, which is a C string.
    #[inline(always)]
    pub fn type_name(&self, object: u64, memory: &mut impl Memory) -> Option<u64> {
        let kind = memory.pointer(self.at(object, Field::ObjectType))?;
        memory.pointer(self.at(kind, Field::TypeName))
    }

    /// Whether an object's type has this name, which ends in a zero byte.
    pub fn is_a(&self, object: u64, name: &[u8], memory: &mut impl Memory) -> bool {
        self.type_name(object, memory).is_some_and(|found| {
            (found..).zip(name).all(|(address, &byte)| memory.byte(address) == Some(byte))
        })
    }
}
