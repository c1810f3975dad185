//! Reads a frame's function, file and line from its code object.

use super::frames::Frame;
use super::generated::Field;
use super::layout::Layout;
use super::memory::Memory;

/// The most bytes that are kept of a function's name, or of its file's.
pub const MAX_TEXT: usize = 1024;
/// No real table of lines is longer.
const MAX_TABLE_BYTES: u64 = 16 << 20;

/// Stands for one instruction of one code object. An address would not do, since a freed one is used again.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct CodeIdentity {
    /// It is never 0.
    pub digest: u64,
    /// It may be a module's code, which is freed as soon as it has run.
    pub(super) may_be_replaced: bool,
}

#[inline(always)]
fn mix(digest: u64, word: u64) -> u64 {
    let product = u128::from(digest ^ word) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

impl CodeIdentity {
    #[inline]
    pub fn of(frame: &Frame, layout: &Layout, memory: &mut impl Memory) -> Option<Self> {
        let field = |field| layout.at(frame.code, field);
        let (file, first_line) =
            (memory.pointer(field(Field::CodeFile))?, memory.int(field(Field::CodeFirstLine))?);
        let (name, lines) = (memory.word(field(Field::CodeName))?, memory.word(field(Field::CodeLines))?);
        let mut digest =
            [frame.code, frame.position, file, name, lines, first_line as u64].into_iter().fold(1, mix);
        let may_be_replaced = first_line <= 1;
        if may_be_replaced {
            // All modules' code has one name and first line, and a file's name may be freed and replaced as well.
            let text = Text::at(file, layout, memory)?;
            let end = text.data + text.length * text.width;
            // The object's header comes before its text, so a last word of a short text can be read too.
            for address in (text.data..end).step_by(8).take(MAX_TEXT / 8) {
                digest = mix(digest, memory.word(address.min(end - 8))?);
            }
        }
        Some(Self { digest: digest.max(1), may_be_replaced })
    }
}

/// Where a string's characters are.
struct Text {
    data: u64,
    length: u64,
    /// The bytes for each.
    width: u64,
}

impl Text {
    /// A subclass of `str` keeps its characters elsewhere, and is taken as empty.
    #[inline]
    fn at(object: u64, layout: &Layout, memory: &mut impl Memory) -> Option<Self> {
        let bit = layout.at(0, Field::StringKindBit);
        let state = memory.byte(object + bit / 8)? >> (bit % 8);
        let (width, is_compact, is_ascii) = (u64::from(state & 7), state & 8 != 0, state & 16 != 0);
        let length = if is_compact { memory.word(layout.at(object, Field::StringLength))? } else { 0 };
        let data = layout.at(object, if is_ascii { Field::AsciiData } else { Field::CompactData });
        (matches!(width, 1 | 2 | 4) && length < 1 << 32).then_some(Self { data, length, width })
    }

    /// As UTF-8, cut short if it does not fit.
    fn read<'b>(&self, out: &'b mut [u8], memory: &mut impl Memory) -> Option<&'b [u8]> {
        let mut used = 0;
        for index in 0..self.length {
            let mut unit = [0; 4];
            memory.read(self.data + index * self.width, &mut unit[..self.width as usize])?;
            let letter = char::from_u32(u32::from_le_bytes(unit)).unwrap_or(char::REPLACEMENT_CHARACTER);
            let Some(room) = out.get_mut(used..used + letter.len_utf8()) else { break };
            used += letter.encode_utf8(room).len();
        }
        Some(&out[..used])
    }
}

impl Layout {
    /// The value of a frame's argument. One that a closure uses is in a cell, which before 3.11 comes after the locals.
    #[inline]
    pub fn argument(&self, frame: &Frame, index: u64, memory: &mut impl Memory) -> Option<u64> {
        let locals = self.at(frame.address, Field::FrameLocals);
        let cell = match self.reference(locals + 8 * index, memory) {
            Some(object) if !self.is_a(object, b"cell\0", memory) => return Some(object),
            Some(cell) => cell,
            None if self.has(Field::CodeCellArguments) => {
                let arguments = memory.pointer(self.at(frame.code, Field::CodeCellArguments))?;
                let names = memory.pointer(self.at(frame.code, Field::CodeCellNames))?;
                let mut cells = 0..memory.word(self.at(names, Field::Length))?;
                let cell = cells.find(|cell| memory.word(arguments + 8 * cell) == Some(index))?;
                let first_cell = memory.int(self.at(frame.code, Field::CodeLocalCount))? as u64;
                memory.pointer(locals + 8 * (first_cell + cell))?
            }
            None => return None,
        };
        memory.pointer(self.at(cell, Field::CellValue))
    }

    /// Whether one of a code object's strings, such as its name, ends with the ASCII text `wanted`.
    pub fn ends_with(&self, code: u64, field: Field, wanted: &[u8], memory: &mut impl Memory) -> bool {
        let text = memory.pointer(self.at(code, field)).and_then(|name| Text::at(name, self, memory));
        text.is_some_and(|text| {
            // A folder's name may need wider characters, which are little-endian.
            let mut from_end = (0..text.length).rev().map(|index| text.data + index * text.width);
            wanted.iter().rev().all(|&byte| from_end.next().and_then(|at| memory.byte(at)) == Some(byte))
        })
    }
}

/// Where in the source a frame is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place<'a> {
    /// From 3.11 it has its class's name too.
    pub function: &'a [u8],
    pub file: &'a [u8],
    pub line: u32,
    /// The line on which the function begins.
    pub first_line: u32,
}

impl<'a> Place<'a> {
    /// These two stand in a stack for a garbage collection, and for the callers of a stack that is too deep.
    pub const COLLECTION: Self = Self::without_source(trace_vocabulary::GARBAGE_COLLECTION);
    pub const TRUNCATED: Self = Self::without_source("[truncated]");

    const fn without_source(function: &'a str) -> Self {
        Self { function: function.as_bytes(), file: b"", line: 0, first_line: 0 }
    }

    /// `None` when the frame's code is not a code object after all.
    pub fn of(
        frame: &Frame,
        layout: &Layout,
        memory: &mut impl Memory,
        [function, file]: &'a mut [[u8; MAX_TEXT]; 2],
    ) -> Option<Self> {
        if !layout.is_a(frame.code, b"code\0", memory) {
            return None;
        }
        let mut text = |field, out| {
            let object = memory.pointer(layout.at(frame.code, field))?;
            Text::at(object, layout, memory)?.read(out, memory)
        };
        let name =
            if layout.has(Field::CodeQualifiedName) { Field::CodeQualifiedName } else { Field::CodeName };
        let (function, file) = (text(name, function)?, text(Field::CodeFile, file)?);
        let first_line = memory.int(layout.at(frame.code, Field::CodeFirstLine))?.max(1);
        let line = line_of(frame, first_line, layout, memory)?.max(first_line);
        Some(Self { function, file, line: line as u32, first_line: first_line as u32 })
    }

    /// From 3.13 the interpreter calls `__init__` through a frame of its own, which tracebacks leave out.
    pub fn is_hidden(&self) -> bool {
        self.file == b"__init__"
    }
}

/// How many bytes into its code a frame's instruction is. It is negative before the first.
fn instruction_offset(frame: &Frame, layout: &Layout, memory: &mut impl Memory) -> Option<i64> {
    let start = match layout.minor {
        9 => return Some(frame.position as i64),
        10 => return Some(2 * frame.position as i64),
        _ if layout.has(Field::CodeCopies) => {
            // The array of copies has its size in its first word.
            let copies = memory.pointer(layout.at(frame.code, Field::CodeCopies))?;
            let index = u64::try_from(memory.int(layout.at(frame.address, Field::FrameCopy))?).ok()?;
            let is_listed = index < memory.word(copies)?;
            memory.word(copies + 8 + 8 * if is_listed { index } else { 0 })?
        }
        _ => layout.at(frame.code, Field::CodeInstructions),
    };
    Some(frame.position.wrapping_sub(start) as i64)
}

fn line_of(frame: &Frame, first_line: i32, layout: &Layout, memory: &mut impl Memory) -> Option<i32> {
    let offset = instruction_offset(frame, layout, memory)?;
    let table = memory.pointer(layout.at(frame.code, Field::CodeLines))?;
    let length = memory.word(layout.at(table, Field::Length))?.min(MAX_TABLE_BYTES);
    let start = layout.at(table, Field::BytesData);
    let bytes = (start..start + length).map_while(|address| memory.byte(address));
    Some(first_line.wrapping_add(match layout.minor {
        9 | 10 => lines_by_pairs(bytes, offset, layout.minor),
        _ => lines_by_entries(bytes, offset),
    }))
}

/// How many lines after the first an instruction is, from a table of pairs: a count of bytes, and a change of line.
/// In 3.9 the change comes after those bytes, and in 3.10 before them.
fn lines_by_pairs(mut table: impl Iterator<Item = u8>, offset: i64, minor: u8) -> i32 {
    const NO_LINE_IN_3_10: i8 = -128;
    let (mut end, mut lines) = (0, 0_i32);
    while let (Some(bytes), Some(change)) = (table.next(), table.next().map(|byte| byte as i8)) {
        end += i64::from(bytes);
        let has_passed = end > offset;
        if (minor == 9 && !has_passed) || (minor == 10 && change != NO_LINE_IN_3_10) {
            lines = lines.wrapping_add(change.into());
        }
        if has_passed {
            break;
        }
    }
    lines
}

/// The same from the table of 3.11 and later. Each entry's first byte has its top bit set, then four bits for its form,
/// and three for how many instructions it covers. An instruction with no line of its own takes the one before.
fn lines_by_entries(mut table: impl Iterator<Item = u8>, offset: i64) -> i32 {
    let (mut end, mut lines) = (0, 0_i32);
    while let Some(first) = table.find(|byte| byte & 0x80 != 0) {
        lines = lines.wrapping_add(match first >> 3 & 15 {
            form @ 10..=12 => i32::from(form) - 10,
            13 | 14 => signed_number(&mut table),
            _ => 0,
        });
        end += 2 * i64::from((first & 7) + 1);
        if end > offset {
            break;
        }
    }
    lines
}

/// It has six bits in each byte, lowest first, and a seventh that says more follow. The lowest bit is the sign.
fn signed_number(table: &mut impl Iterator<Item = u8>) -> i32 {
    let mut number = 0_u32;
    for (shift, byte) in (0..32).step_by(6).zip(table) {
        number |= u32::from(byte & 63) << shift;
        if byte & 64 == 0 {
            break;
        }
    }
    if number & 1 == 0 { (number >> 1) as i32 } else { -((number >> 1) as i32) }
}
