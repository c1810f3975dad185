//! Extended payloads: bytes laid out by a schema that the program registered.
//!
//! Numbers, strings, arrays and nested schemas become arguments. At an entry of any other type, or outside
//! the payload's bytes, reading stops and the event keeps what it has.

use super::generated::*;
use super::message::utf8;
use super::schema::{Entry, Schema, Type};
use crate::intern::Interned;
use crate::ranges::Domain;
use crate::sys;
use std::ffi::c_char;
use trace_ringbuf::{Arg, ArgName, ArgWriter, MAX_ARGS, MAX_NAME, Value};
use trace_vocabulary::ArgKey;

const MAX_NESTING: usize = 4;
/// A registered string of up to this many bytes is copied, as is the one that stands for those past the limit.
const SHORT_TEXT: usize = 32;
/// How many of a schema's first entries can give an array its length.
const LENGTHS: usize = 32;
/// These two flags are values of one field.
const ROLE_BITS: u32 = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_TIMESTAMP;

/// What payloads say of the event itself.
#[derive(Default)]
pub struct Found<'a> {
    pub message: Option<&'a [u8]>,
    pub category: Option<u32>,
    pub color: Option<u32>,
    /// Part of a payload could not be read.
    pub shortened: bool,
}

/// `introduce` makes sure that the collector has a registered string, and says whether it could.
///
/// # Safety
/// Each payload must be valid, as must the strings that it points to.
pub unsafe fn read<'a>(
    domain: Domain,
    payloads: &'a [nvtxPayloadData_t],
    writer: &mut ArgWriter,
    introduce: &mut dyn FnMut(Interned) -> bool,
) -> Found<'a> {
    let mut reader = Reader { writer, introduce, found: Found::default() };
    for payload in payloads.iter().filter(|payload| !payload.payload.is_null()) {
        let kind = Type::of(domain, payload.schemaId);
        let size = match (payload.size, kind) {
            // SAFETY: this size says that the payload is a terminated string.
            (usize::MAX, Some(Type::Text(1))) => unsafe { sys::strnlen(payload.payload.cast(), MAX_NAME) },
            (0 | usize::MAX, Some(Type::Nested(schema))) => schema.size,
            (usize::MAX, _) => 0,
            (size, _) => size,
        };
        // SAFETY: the caller vouches for that many bytes.
        let bytes = unsafe { std::slice::from_raw_parts(payload.payload.cast(), size) };
        let count = if let Some(Type::Text(unit)) = kind { size / unit } else { 0 };
        let whole = Entry { type_id: payload.schemaId, layout: kind, detail: count, ..Entry::default() };
        // SAFETY: the caller vouches for the strings.
        let read =
            kind.and_then(|kind| unsafe { reader.value(&whole, kind, bytes, Some(count), (&[], 0), 0) });
        reader.found.shortened |= read.is_none();
    }
    reader.found
}

struct Reader<'a, 'w, 'b> {
    writer: &'w mut ArgWriter<'b>,
    introduce: &'w mut dyn FnMut(Interned) -> bool,
    found: Found<'a>,
}

/// An argument's name and its place in a list.
type ArgSlot = (&'static [u8], u8);

fn unsigned(bytes: &[u8], size: usize) -> Option<u64> {
    Some(bytes.get(..size)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}

impl<'a> Reader<'a, '_, '_> {
    /// Reads a struct from the front of `bytes`, and gives its size.
    ///
    /// # Safety
    /// Any string that the bytes point to must be valid.
    unsafe fn schema(
        &mut self,
        schema: &Schema,
        bytes: &'a [u8],
        outer: ArgSlot,
        nesting: usize,
    ) -> Option<usize> {
        let (mut at, mut lengths) = (0_usize, [0; LENGTHS]);
        for (number, entry) in schema.entries.iter().enumerate() {
            at = if entry.offset != 0 {
                entry.offset
            } else {
                at.next_multiple_of(entry.align().min(schema.align))
            };
            let (rest, kind) = (bytes.get(at..)?, entry.layout?);
            let place = (if entry.name.is_empty() { outer.0 } else { entry.name }, outer.1);
            if let (Type::Signed(size) | Type::Unsigned(size), Some(length)) = (kind, lengths.get_mut(number))
            {
                *length = unsigned(rest, size).unwrap_or(0) as usize;
            }
            let count = match entry.array_type() {
                0 => Some(entry.detail).filter(|&units| units > 0 && matches!(kind, Type::Text(_))),
                NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE => Some(entry.detail),
                NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX => Some(*lengths.get(entry.detail)?),
                NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED if matches!(kind, Type::Text(1)) => None,
                _ => return None,
            };
            // SAFETY: the caller vouches for the strings, and a counted one is read no further than its count.
            at += unsafe {
                match (kind, count) {
                    (Type::Text(1), _) if entry.is_indirect() && !entry.is_offset() => {
                        let text = unsigned(rest, 8)? as *const c_char;
                        if !text.is_null() {
                            let length = sys::strnlen(text, count.unwrap_or(MAX_NAME));
                            self.text(entry, std::slice::from_raw_parts(text.cast(), length), place);
                        }
                        8
                    }
                    _ if entry.is_indirect() => 8,
                    (Type::Text(_), _) | (_, None) => self.value(entry, kind, rest, count, place, nesting)?,
                    (_, Some(count)) if count > MAX_ARGS => {
                        self.array(entry, kind, rest, MAX_ARGS, place.0, nesting);
                        return None;
                    }
                    (_, Some(count)) => self.array(entry, kind, rest, count, place.0, nesting)?,
                }
            };
        }
        Some(if schema.size != 0 { schema.size } else { at.next_multiple_of(schema.align) })
    }

    /// # Safety
    /// As for [`schema`](Self::schema).
    unsafe fn array(
        &mut self,
        entry: &Entry,
        kind: Type,
        bytes: &'a [u8],
        count: usize,
        name: &'static [u8],
        nesting: usize,
    ) -> Option<usize> {
        (1..=count).try_fold(0, |at, item| {
            // SAFETY: the caller vouches for the strings.
            let size =
                unsafe { self.value(entry, kind, bytes.get(at..)?, None, (name, item as u8), nesting) };
            Some(at + size?)
        })
    }

    /// Reads one value from the front of `bytes`, and gives its size. `units` is an embedded string's length.
    ///
    /// # Safety
    /// As for [`schema`](Self::schema).
    unsafe fn value(
        &mut self,
        entry: &Entry,
        kind: Type,
        bytes: &'a [u8],
        units: Option<usize>,
        place: ArgSlot,
        nesting: usize,
    ) -> Option<usize> {
        let (value, size) = match kind {
            Type::Nested(_) if nesting == MAX_NESTING => return None,
            // SAFETY: the caller vouches for the strings.
            Type::Nested(schema) => return unsafe { self.schema(schema, bytes, place, nesting + 1) },
            Type::Registered => {
                self.registered(entry, Interned(unsigned(bytes, 8)? as u32), place);
                return Some(8);
            }
            Type::Text(1) => {
                let size = units.or_else(|| Some(bytes.iter().position(|&byte| byte == 0)? + 1))?;
                self.text(entry, bytes.get(..size)?.split(|&byte| byte == 0).next()?, place);
                return Some(size);
            }
            Type::Text(unit) => {
                let (size, mut buffer) = (units?.checked_mul(unit)?, [0; 256]);
                let points = bytes.get(..size)?.as_chunks().0.iter().map(|&point| u32::from_ne_bytes(point));
                self.argument(entry, Value::Text(utf8(points, &mut buffer)), place);
                return Some(size);
            }
            Type::Unsigned(size) => (Value::Unsigned(unsigned(bytes, size)?), size),
            Type::Signed(size) => {
                (Value::Signed((unsigned(bytes, size)? << (64 - 8 * size)) as i64 >> (64 - 8 * size)), size)
            }
            Type::Float(4) => (Value::Float(f32::from_bits(unsigned(bytes, 4)? as u32).into()), 4),
            Type::Float(size) => (Value::Float(f64::from_bits(unsigned(bytes, size)?)), size),
        };
        match (u32::try_from(entry.type_id), value) {
            (Ok(NVTX_PAYLOAD_ENTRY_TYPE_CATEGORY), Value::Unsigned(category)) => {
                self.found.category = Some(category as u32)
            }
            (Ok(NVTX_PAYLOAD_ENTRY_TYPE_COLOR_ARGB), Value::Unsigned(color)) => {
                self.found.color = Some(color as u32)
            }
            _ => self.argument(entry, value, place),
        }
        Some(size)
    }

    /// A long string is sent once, and from then on by its id. XLA attaches tens of kilobytes to each range in this way.
    fn registered(&mut self, entry: &Entry, string: Interned, place: ArgSlot) {
        let is_argument = entry.flags & ROLE_BITS != NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE
            && entry.flags & NVTX_PAYLOAD_ENTRY_FLAG_HIDE == 0;
        if !is_argument || string.text().len() <= SHORT_TEXT {
            self.text(entry, string.text(), place);
        } else if (self.introduce)(string) {
            self.argument(entry, Value::KnownText(string.0), place);
        } else {
            self.found.shortened = true;
        }
    }

    fn text(&mut self, entry: &Entry, text: &'a [u8], place: ArgSlot) {
        if entry.flags & ROLE_BITS == NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE {
            self.found.message = Some(text);
        } else {
            self.argument(entry, Value::Text(text), place);
        }
    }

    fn argument(&mut self, entry: &Entry, value: Value, (name, item): ArgSlot) {
        if entry.flags & NVTX_PAYLOAD_ENTRY_FLAG_HIDE == 0 {
            let name = if name.is_empty() { ArgName::Known(ArgKey::Payload) } else { ArgName::Given(name) };
            self.writer.push(Arg { name, item, value });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::schema;
    use super::*;
    use std::ffi::CStr;

    #[repr(C)]
    struct Sample {
        count: u8,
        weight: f64,
        values: [i16; 2],
        message: *const c_char,
    }

    /// Registers the schema of a [`Sample`], and reads the first `size` bytes of one.
    fn read_sample(size: usize) -> (Vec<String>, Option<Vec<u8>>, bool) {
        let entry = |name: &CStr, kind: u32, flags: u32| nvtxPayloadSchemaEntry_t {
            name: name.as_ptr(),
            type_: kind.into(),
            flags: flags.into(),
            ..Default::default()
        };
        let entries = [
            entry(c"count", NVTX_PAYLOAD_ENTRY_TYPE_UINT8, 0),
            entry(c"weight", NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE, 0),
            entry(c"values", NVTX_PAYLOAD_ENTRY_TYPE_INT16, NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX),
            entry(c"", NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE),
            entry(c"", 0, 0),
        ];
        let mask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES.into();
        let attributes =
            nvtxPayloadSchemaAttr_t { fieldMask: mask, entries: entries.as_ptr(), ..Default::default() };
        let sample = Sample { count: 2, weight: 0.5, values: [-3, 4], message: c"step".as_ptr() };
        let mut buffer = [0; 64];
        let mut writer = ArgWriter::new(&mut buffer);
        // SAFETY: the schema describes the sample, and both outlive these calls.
        let (message, shortened) = unsafe {
            let id = schema::register(Domain::DEFAULT, &attributes);
            let payloads = [nvtxPayloadData_t { schemaId: id, size, payload: (&raw const sample).cast() }];
            let found = read(Domain::DEFAULT, &payloads, &mut writer, &mut |_| true);
            (found.message.map(<[u8]>::to_vec), found.shortened)
        };
        let describe = |arg: Result<Arg, _>| match arg.unwrap() {
            Arg { name: ArgName::Given(name), item, value } => {
                format!("{} {item} {value:?}", name.escape_ascii())
            }
            other => panic!("{other:?} has lost its name"),
        };
        (writer.finish().iter().map(describe).collect(), message, shortened)
    }

    #[test]
    fn a_struct_is_read_with_its_padding_and_no_further_than_its_size() {
        let all = ["count 0 Unsigned(2)", "weight 0 Float(0.5)", "values 1 Signed(-3)", "values 2 Signed(4)"]
            .map(String::from);
        assert_eq!(read_sample(size_of::<Sample>()), (all.to_vec(), Some(b"step".to_vec()), false));
        assert_eq!(read_sample(18), (all[..3].to_vec(), None, true));
    }
}
