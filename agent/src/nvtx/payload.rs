//! Extended payloads: bytes laid out by a schema that the program registered.
//!
//! Numbers, strings, arrays and nested schemas become arguments. At an entry of any other type, or outside
//! the payload's bytes, reading stops and the event keeps what it has.

use super::event::{Domain, utf8};
use crate::intern::{Interned, Registry};
use crate::sys;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use trace_ringbuf::{Arg, ArgName, ArgWriter, MAX_ARGS, MAX_NAME, Value};
use trace_vocabulary::ArgKey;

const POINTER: u64 = 1 << 1;
const OFFSET: u64 = 3 << 2;
const ARRAY: u64 = 7 << 4;
const FIXED_SIZE: u64 = 1 << 4;
const ZERO_TERMINATED: u64 = 2 << 4;
const LENGTH_INDEX: u64 = 3 << 4;
const HIDE: u64 = 1 << 9;
const ROLE: u64 = 3 << 10;
const MESSAGE: u64 = 1 << 10;
const CATEGORY: u64 = 68;
const COLOR: u64 = 69;
const FIRST_SCHEMA: u64 = 1 << 24;
const FIRST_OWN_ID: u64 = 1 << 32;
const MAX_NESTING: usize = 4;
/// How many of a schema's first entries can give an array its length.
const LENGTHS: usize = 32;

/// `nvtxPayloadData_v1`.
#[repr(C)]
pub struct Payload {
    schema: u64,
    size: usize,
    bytes: *const u8,
}

/// `nvtxPayloadSchemaEntry_v1`.
#[repr(C)]
struct EntryAttributes {
    flags: u64,
    kind: u64,
    name: *const c_char,
    description: *const c_char,
    detail: u64,
    offset: u64,
    semantics: usize,
    reserved: usize,
}

/// `nvtxPayloadSchemaAttr_v1`. A field is initialised only if its bit is in the mask.
#[repr(C)]
pub struct SchemaAttributes {
    mask: u64,
    name: *const c_char,
    kind: u64,
    flags: u64,
    entries: *const EntryAttributes,
    entry_count: usize,
    static_size: usize,
    pack: usize,
    id: u64,
}

struct Entry {
    flags: u64,
    kind: u64,
    /// `None` for a type that we do not know.
    layout: Option<Type>,
    name: &'static [u8],
    detail: usize,
    offset: usize,
}

struct Schema {
    entries: Vec<Entry>,
    /// 0 when it was not given.
    size: usize,
    align: usize,
}

static SCHEMAS: Registry<Schema> = Registry::new();

/// An id that the program chose is unique only within its domain.
fn schema_key(domain: Domain, id: u64) -> u128 {
    (if id < FIRST_OWN_ID { domain.lane() as u128 } else { 0 }) << 64 | u128::from(id)
}

/// Stores a schema under the id that the program chose, or else a new one.
fn store(domain: Domain, chosen: u64, schema: Schema) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(FIRST_OWN_ID);
    let id = if chosen != 0 { chosen } else { NEXT_ID.fetch_add(1, Relaxed) };
    SCHEMAS.insert(schema_key(domain, id), schema);
    id
}

#[derive(Clone, Copy)]
enum Type {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    /// With the size of a code unit.
    Text(usize),
    Registered,
    Nested(&'static Schema),
}

impl Type {
    fn of(domain: Domain, kind: u64) -> Option<Self> {
        Some(match kind {
            1 | 11 => Self::Signed(1),
            3 | 13 => Self::Signed(2),
            5 | 15 => Self::Signed(4),
            7 | 9 | 17 => Self::Signed(8),
            2 | 12 | 25 | 32 => Self::Unsigned(1),
            4 | 14 | 26 => Self::Unsigned(2),
            6 | 16 | 24 | 27 | CATEGORY | COLOR | 71 | 73 => Self::Unsigned(4),
            8 | 10 | 18 | 22 | 23 | 67 | 70 | 72 | 74 => Self::Unsigned(8),
            19 | 43 => Self::Float(4),
            20 | 44 => Self::Float(8),
            75 | 76 => Self::Text(1),
            78 => Self::Text(4),
            80 => Self::Registered,
            FIRST_SCHEMA.. => Self::Nested(SCHEMAS.get(schema_key(domain, kind))?),
            _ => return None,
        })
    }

    fn align(self) -> usize {
        match self {
            Self::Signed(size) | Self::Unsigned(size) | Self::Float(size) | Self::Text(size) => size,
            Self::Registered => 8,
            Self::Nested(schema) => schema.align,
        }
    }
}

impl Entry {
    fn is_pointer(&self) -> bool {
        let bare_text =
            matches!(self.layout, Some(Type::Text(_))) && self.flags & ARRAY == 0 && self.detail == 0;
        bare_text || self.flags & (POINTER | OFFSET) != 0
    }

    fn align(&self) -> usize {
        if self.is_pointer() { 8 } else { self.layout.map_or(1, Type::align) }
    }
}

/// Returns the schema's id.
///
/// # Safety
/// `attributes` must be null or valid, with its entries and their names.
pub unsafe fn register(domain: Domain, attributes: *const SchemaAttributes) -> u64 {
    if attributes.is_null() {
        return 0;
    }
    let _errno = sys::SavedErrno::new();
    // SAFETY: the caller vouches for the fields in the mask. With no count, an entry of type 0 ends the list.
    unsafe {
        let has = |bit: u32| (*attributes).mask & 1 << bit != 0;
        let is_struct = !has(2) || matches!((*attributes).kind, 1 | 2);
        let count = if has(5) { (*attributes).entry_count } else { usize::MAX };
        let count = if is_struct && has(4) && !(*attributes).entries.is_null() { count } else { 0 };
        let given = (0..count)
            .map(|place| &*(*attributes).entries.add(place))
            .take_while(|entry| has(5) || entry.kind != 0);
        let entries = given.map(|entry| {
            let name = if entry.name.is_null() {
                &[]
            } else {
                Interned::new(CStr::from_ptr(entry.name).to_bytes()).text()
            };
            Entry {
                flags: entry.flags,
                kind: entry.kind,
                layout: Type::of(domain, entry.kind),
                name,
                detail: entry.detail as usize,
                offset: entry.offset as usize,
            }
        });
        let entries: Vec<_> = entries.collect();
        let pack = if has(7) && (*attributes).pack != 0 { (*attributes).pack } else { 8 };
        let align = entries.iter().map(Entry::align).max().unwrap_or(1).min(pack);
        let size = if has(6) { (*attributes).static_size } else { 0 };
        store(domain, if has(8) { (*attributes).id } else { 0 }, Schema { entries, size, align })
    }
}

/// `nvtxPayloadEnumAttr_v1`, likewise masked.
#[repr(C)]
pub struct EnumAttributes {
    mask: u64,
    name: usize,
    entries: usize,
    entry_count: usize,
    size: usize,
    id: u64,
}

/// An enumeration is recorded as its number.
///
/// # Safety
/// `attributes` must be null or valid.
pub unsafe fn register_enum(domain: Domain, attributes: *const EnumAttributes) -> u64 {
    let _errno = sys::SavedErrno::new();
    // SAFETY: the caller vouches for the fields in the mask.
    unsafe {
        let has = |bit: u32| !attributes.is_null() && (*attributes).mask & 1 << bit != 0;
        let size = if has(4) { (*attributes).size.clamp(1, 8) } else { 4 };
        let entry =
            Entry { flags: 0, kind: 0, layout: Some(Type::Unsigned(size)), name: &[], detail: 0, offset: 0 };
        store(
            domain,
            if has(5) { (*attributes).id } else { 0 },
            Schema { entries: vec![entry], size, align: size },
        )
    }
}

/// What payloads say of the event itself.
#[derive(Default)]
pub struct Found<'a> {
    pub message: Option<&'a [u8]>,
    pub category: Option<u32>,
    pub color: Option<u32>,
    /// Part of a payload could not be read.
    pub shortened: bool,
}

/// # Safety
/// Each payload must be valid, as must the strings that it points to.
pub unsafe fn read<'a>(domain: Domain, payloads: &'a [Payload], writer: &mut ArgWriter) -> Found<'a> {
    let mut reader = Reader { writer, found: Found::default() };
    for payload in payloads.iter().filter(|payload| !payload.bytes.is_null()) {
        let kind = Type::of(domain, payload.schema);
        let size = match (payload.size, kind) {
            // SAFETY: this size says that the payload is a terminated string.
            (usize::MAX, Some(Type::Text(1))) => unsafe { sys::strnlen(payload.bytes.cast(), MAX_NAME) },
            (0 | usize::MAX, Some(Type::Nested(schema))) => schema.size,
            (usize::MAX, _) => 0,
            (size, _) => size,
        };
        // SAFETY: the caller vouches for that many bytes.
        let bytes = unsafe { std::slice::from_raw_parts(payload.bytes, size) };
        let count = if let Some(Type::Text(unit)) = kind { size / unit } else { 0 };
        let whole =
            Entry { flags: 0, kind: payload.schema, layout: kind, name: &[], detail: count, offset: 0 };
        // SAFETY: the caller vouches for the strings.
        let read =
            kind.and_then(|kind| unsafe { reader.value(&whole, kind, bytes, Some(count), (&[], 0), 0) });
        reader.found.shortened |= read.is_none();
    }
    reader.found
}

struct Reader<'a, 'w, 'b> {
    writer: &'w mut ArgWriter<'b>,
    found: Found<'a>,
}

/// An argument's name and its place in a list.
type Place = (&'static [u8], u8);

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
        outer: Place,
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
            let count = match entry.flags & ARRAY {
                0 => Some(entry.detail).filter(|&units| units > 0 && matches!(kind, Type::Text(_))),
                FIXED_SIZE => Some(entry.detail),
                LENGTH_INDEX => Some(*lengths.get(entry.detail)?),
                ZERO_TERMINATED if matches!(kind, Type::Text(1)) => None,
                _ => return None,
            };
            // SAFETY: the caller vouches for the strings, and a counted one is read no further than its count.
            at += unsafe {
                match (kind, count) {
                    (Type::Text(1), _) if entry.is_pointer() && entry.flags & OFFSET == 0 => {
                        let text = unsigned(rest, 8)? as *const c_char;
                        if !text.is_null() {
                            let length = sys::strnlen(text, count.unwrap_or(MAX_NAME));
                            self.text(entry, std::slice::from_raw_parts(text.cast(), length), place);
                        }
                        8
                    }
                    _ if entry.is_pointer() => 8,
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
        place: Place,
        nesting: usize,
    ) -> Option<usize> {
        let (value, size) = match kind {
            Type::Nested(_) if nesting == MAX_NESTING => return None,
            // SAFETY: the caller vouches for the strings.
            Type::Nested(schema) => return unsafe { self.schema(schema, bytes, place, nesting + 1) },
            Type::Registered => {
                self.text(entry, Interned(unsigned(bytes, 8)? as u32).text(), place);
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
        match (entry.kind, value) {
            (CATEGORY, Value::Unsigned(category)) => self.found.category = Some(category as u32),
            (COLOR, Value::Unsigned(color)) => self.found.color = Some(color as u32),
            _ => self.argument(entry, value, place),
        }
        Some(size)
    }

    fn text(&mut self, entry: &Entry, text: &'a [u8], place: Place) {
        if entry.flags & ROLE == MESSAGE {
            self.found.message = Some(text);
        } else {
            self.argument(entry, Value::Text(text), place);
        }
    }

    fn argument(&mut self, entry: &Entry, value: Value, (name, item): Place) {
        if entry.flags & HIDE == 0 {
            let name = if name.is_empty() { ArgName::Known(ArgKey::Payload) } else { ArgName::Given(name) };
            self.writer.push(Arg { name, item, value });
        }
    }
}
