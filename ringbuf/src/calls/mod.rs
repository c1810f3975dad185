//! The functions that the agent wraps, numbered alike on both sides of a ring.
//!
//! `tools/generate_calls.py` writes the tables, but for libc's and for the few functions with which a
//! client takes CUPTI. They are text, indexed at compile time, because a table of
//! pointers would cost every traced `exec` thousands of relocations.

use crate::Api;

/// One API's sorted lines of `NAME SHAPE`, where a shape has a letter for each argument: `i` for an
/// integer or pointer, `f` for floating point, and `e` for the place where OpenCL returns an event.
/// A final `F` marks a floating-point result.
struct Table {
    api: Api,
    text: &'static str,
    /// Where each line starts, and where the last one ends.
    lines: &'static [u32],
}

const fn count_lines(text: &[u8]) -> usize {
    let (mut at, mut count) = (0, 0);
    while at < text.len() {
        count += (text[at] == b'\n') as usize;
        at += 1;
    }
    count
}

const fn index_lines<const N: usize>(text: &[u8]) -> [u32; N] {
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

macro_rules! table {
    ($api:expr, $file:literal) => {{
        const TEXT: &str = include_str!($file);
        Table {
            api: $api,
            text: TEXT,
            lines: &index_lines::<{ count_lines(TEXT.as_bytes()) + 1 }>(TEXT.as_bytes()),
        }
    }};
}

static TABLES: [Table; 5] = [
    table!(Api::OpenCl, "opencl.txt"),
    table!(Api::Cuda, "cupti.txt"),
    table!(Api::OpenGl, "opengl.txt"),
    table!(Api::Vulkan, "vulkan.txt"),
    table!(Api::Osrt, "osrt.txt"),
];

impl Table {
    fn len(&self) -> usize {
        self.lines.len() - 1
    }

    /// Reads no further than a comparison does, since every exec makes thousands.
    fn name_at(&self, start: u32) -> impl Iterator<Item = &u8> {
        self.text.as_bytes()[start as usize..].iter().take_while(|&&byte| byte > b' ')
    }

    fn line_at(&self, start: u32) -> (&'static str, &'static str) {
        let line = self.text[start as usize..].lines().next().unwrap_or_default();
        line.split_once(' ').unwrap_or((line, ""))
    }
}

/// A wrapped function. The number is never 0, and is below [`CallId::LIMIT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct CallId(pub u16);

/// What the tables say of a function.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub api: Api,
    pub name: &'static str,
    pub shape: &'static str,
}

impl CallId {
    pub const LIMIT: usize = 1 << 13;

    pub fn find(api: Api, name: &[u8]) -> Option<Self> {
        let place = TABLES.iter().position(|table| table.api == api)?;
        let table = &TABLES[place];
        let starts = &table.lines[..table.len()];
        let line = starts.binary_search_by(|&start| table.name_at(start).cmp(name.iter())).ok()?;
        Some(Self((1 + TABLES[..place].iter().map(Table::len).sum::<usize>() + line) as u16))
    }

    /// Every function of an API, with its name.
    pub fn all(api: Api) -> impl Iterator<Item = (Self, &'static str)> {
        let before = TABLES.iter().take_while(|table| table.api != api).map(Table::len).sum::<usize>();
        let lines = TABLES
            .iter()
            .filter(move |table| table.api == api)
            .flat_map(|table| table.lines[..table.len()].iter().map(|&start| table.line_at(start).0));
        (1 + before as u16..).map(Self).zip(lines)
    }

    pub fn signature(self) -> Option<Signature> {
        let mut line = usize::from(self.0).checked_sub(1)?;
        for table in &TABLES {
            if line < table.len() {
                let (name, shape) = table.line_at(table.lines[line]);
                return Some(Signature { api: table.api, name, shape });
            }
            line -= table.len();
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_is_found_by_its_name() {
        let count: usize = TABLES.iter().map(Table::len).sum();
        assert!(count < CallId::LIMIT);
        for id in (1..=count as u16).map(CallId) {
            let signature = id.signature().unwrap();
            assert_eq!(CallId::find(signature.api, signature.name.as_bytes()), Some(id));
        }
        assert!(CallId(count as u16 + 1).signature().is_none());
        assert_eq!(CallId::find(Api::OpenCl, b"clFinis"), None);
    }
}
