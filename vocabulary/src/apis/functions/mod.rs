//! The functions that the agent wraps, with numbers that are the same on both sides of a ring.
//!
//! Each API's list is a text file in this folder. `tools/generate_calls.py` writes those for the Khronos APIs.
//! They are text, indexed at compile time, because a table of pointers would cost every traced `exec` thousands of
//! relocations.

use super::Api;

/// One API's sorted lines of `NAME SHAPE`. [`Signature::shape`] explains a shape.
pub struct Functions {
    pub text: &'static str,
    /// Where each line starts, and where the last one ends.
    pub lines: &'static [u32],
}

pub const fn count_lines(text: &[u8]) -> usize {
    let (mut at, mut count) = (0, 0);
    while at < text.len() {
        count += (text[at] == b'\n') as usize;
        at += 1;
    }
    count
}

pub const fn index_lines<const N: usize>(text: &[u8]) -> [u32; N] {
    let (mut lines, mut at, mut count) = ([0; N], 0, 0);
    while at < text.len() {
        at += 1;
        if text[at - 1] == b'\n' {
            count += 1;
            lines[count] = at as u32;
        }
    }
    lines
}

/// The [`Functions`] in a file of this folder.
macro_rules! functions {
    ($file:literal) => {{
        use crate::apis::functions::{Functions, count_lines, index_lines};
        const TEXT: &str = include_str!(concat!("functions/", $file));
        Functions { text: TEXT, lines: &index_lines::<{ count_lines(TEXT.as_bytes()) + 1 }>(TEXT.as_bytes()) }
    }};
}
pub(super) use functions;

impl Functions {
    pub const NONE: Self = Self { text: "", lines: &[0] };

    const fn len(&self) -> usize {
        self.lines.len() - 1
    }

    /// Where each line starts.
    fn starts(&self) -> &[u32] {
        &self.lines[..self.len()]
    }

    /// The bytes of a name. It is lazy so that a comparison stops at the first difference: every exec makes thousands.
    fn name_at(&self, start: u32) -> impl Iterator<Item = &u8> {
        self.text.as_bytes()[start as usize..].iter().take_while(|&&byte| byte > b' ')
    }

    /// A line's name and shape.
    fn line_at(&self, start: u32) -> (&'static str, &'static str) {
        let line = self.text[start as usize..].lines().next().unwrap_or_default();
        line.split_once(' ').unwrap_or((line, ""))
    }
}

/// By API, the number of its first function. The last entry is one past the number of the last function.
const FIRST_IDS: [usize; Api::COUNT + 1] = {
    let (mut ids, mut place) = ([1; Api::COUNT + 1], 0);
    while place < Api::COUNT {
        ids[place + 1] = ids[place] + Api::ALL[place].row().functions.len();
        place += 1;
    }
    ids
};

const _: () = assert!(FIRST_IDS[Api::COUNT] <= CallId::LIMIT);

/// A wrapped function. The number is never 0, and is below [`CallId::LIMIT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct CallId(pub u16);

/// What the lists say of a function.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub api: Api,
    pub name: &'static str,
    /// The types of its arguments. After a `>` comes that of its result, unless that is an integer, a pointer or nothing.
    ///
    /// `i` is an integer or a pointer, and `f` is a floating-point number. `e` is the pointer through which OpenCL
    /// returns an event. A struct that is passed by value is its members between braces. There, sizes matter: `c`, `s`,
    /// `w` and `i` are integers of 1, 2, 4 and 8 bytes, `g` is a `float` and `f` a `double`.
    ///
    /// So `double scale(void *, dim3)` is `i{www}>f`.
    pub shape: &'static str,
}

impl CallId {
    pub const LIMIT: usize = 1 << 13;

    pub fn find(api: Api, name: &[u8]) -> Option<Self> {
        let functions = &api.row().functions;
        let name = name.strip_prefix(api.row().alias_prefix.as_bytes()).unwrap_or(name);
        let line =
            functions.starts().binary_search_by(|&start| functions.name_at(start).cmp(name.iter())).ok()?;
        Some(Self((FIRST_IDS[api as usize] + line) as u16))
    }

    /// Its place in its API's list.
    #[inline(always)]
    pub fn place_in(self, api: Api) -> usize {
        usize::from(self.0).wrapping_sub(FIRST_IDS[api as usize])
    }

    /// Every function of an API, with its name.
    pub fn all(api: Api) -> impl Iterator<Item = (Self, &'static str)> {
        let functions = &api.row().functions;
        let names = functions.starts().iter().map(|&start| functions.line_at(start).0);
        (FIRST_IDS[api as usize] as u16..).map(Self).zip(names)
    }

    /// `None` for a number that no function has.
    pub fn api(self) -> Option<Api> {
        let place = FIRST_IDS.partition_point(|&first| first <= usize::from(self.0));
        Api::ALL.get(place.checked_sub(1)?).copied()
    }

    /// `None` for a number that no function has.
    pub fn signature(self) -> Option<Signature> {
        let api = self.api()?;
        let functions = &api.row().functions;
        let (name, shape) = functions.line_at(functions.lines[usize::from(self.0) - FIRST_IDS[api as usize]]);
        Some(Signature { api, name, shape })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_is_found_by_its_name() {
        let end = FIRST_IDS[Api::COUNT] as u16;
        for id in (1..end).map(CallId) {
            let signature = id.signature().unwrap();
            assert_eq!(CallId::find(signature.api, signature.name.as_bytes()), Some(id));
        }
        assert!(CallId(0).signature().is_none() && CallId(end).signature().is_none());
        assert_eq!(CallId::find(Api::OpenCl, b"clFinis"), None);
    }
}
