//! The schemas that a program registers to describe its payloads.

use super::generated::*;
use crate::intern::{Interned, Registry};
use crate::ranges::Domain;
use crate::sys;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// One member of a struct.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub flags: u32,
    /// One of the `NVTX_PAYLOAD_ENTRY_TYPE_` constants, or the id of a schema.
    pub type_id: u64,
    /// `None` for a type that we do not know.
    pub layout: Option<Type>,
    pub name: &'static [u8],
    /// The length of an array or a string, or the number of the entry that holds that length.
    pub detail: usize,
    /// 0 when it follows the entry before.
    pub offset: usize,
}

pub struct Schema {
    pub entries: Vec<Entry>,
    /// 0 when it was not given.
    pub size: usize,
    pub align: usize,
}

/// How to read a value. Each number is a size in bytes.
#[derive(Clone, Copy)]
pub enum Type {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    /// With the size of a code unit.
    Text(usize),
    Registered,
    Nested(&'static Schema),
}

static SCHEMAS: Registry<Schema> = Registry::new();

/// An id that the program chose is unique only within its domain.
fn schema_key(domain: Domain, id: u64) -> u128 {
    (if id < NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START { domain.lane() as u128 } else { 0 }) << 64 | u128::from(id)
}

/// Stores a schema under the id that the program chose or, if that is 0, under a new one.
fn store(domain: Domain, chosen: u64, schema: Schema) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START);
    let id = if chosen != 0 { chosen } else { NEXT_ID.fetch_add(1, Relaxed) };
    SCHEMAS.insert(schema_key(domain, id), schema);
    id
}

impl Type {
    pub fn of(domain: Domain, type_id: u64) -> Option<Self> {
        if type_id >= NVTX_PAYLOAD_SCHEMA_ID_STATIC_START.into() {
            return SCHEMAS.get(schema_key(domain, type_id)).map(Self::Nested);
        }
        Some(match type_id as u32 {
            NVTX_PAYLOAD_ENTRY_TYPE_CHAR | NVTX_PAYLOAD_ENTRY_TYPE_INT8 => Self::Signed(1),
            NVTX_PAYLOAD_ENTRY_TYPE_SHORT | NVTX_PAYLOAD_ENTRY_TYPE_INT16 => Self::Signed(2),
            NVTX_PAYLOAD_ENTRY_TYPE_INT | NVTX_PAYLOAD_ENTRY_TYPE_INT32 => Self::Signed(4),
            NVTX_PAYLOAD_ENTRY_TYPE_LONG
            | NVTX_PAYLOAD_ENTRY_TYPE_LONGLONG
            | NVTX_PAYLOAD_ENTRY_TYPE_INT64 => Self::Signed(8),
            NVTX_PAYLOAD_ENTRY_TYPE_UCHAR
            | NVTX_PAYLOAD_ENTRY_TYPE_UINT8
            | NVTX_PAYLOAD_ENTRY_TYPE_CHAR8
            | NVTX_PAYLOAD_ENTRY_TYPE_BYTE => Self::Unsigned(1),
            NVTX_PAYLOAD_ENTRY_TYPE_USHORT
            | NVTX_PAYLOAD_ENTRY_TYPE_UINT16
            | NVTX_PAYLOAD_ENTRY_TYPE_CHAR16 => Self::Unsigned(2),
            NVTX_PAYLOAD_ENTRY_TYPE_UINT
            | NVTX_PAYLOAD_ENTRY_TYPE_UINT32
            | NVTX_PAYLOAD_ENTRY_TYPE_WCHAR
            | NVTX_PAYLOAD_ENTRY_TYPE_CHAR32
            | NVTX_PAYLOAD_ENTRY_TYPE_CATEGORY
            | NVTX_PAYLOAD_ENTRY_TYPE_COLOR_ARGB
            | NVTX_PAYLOAD_ENTRY_TYPE_PID_UINT32
            | NVTX_PAYLOAD_ENTRY_TYPE_TID_UINT32 => Self::Unsigned(4),
            NVTX_PAYLOAD_ENTRY_TYPE_ULONG
            | NVTX_PAYLOAD_ENTRY_TYPE_ULONGLONG
            | NVTX_PAYLOAD_ENTRY_TYPE_UINT64
            | NVTX_PAYLOAD_ENTRY_TYPE_SIZE
            | NVTX_PAYLOAD_ENTRY_TYPE_ADDRESS
            | NVTX_PAYLOAD_ENTRY_TYPE_RANGE_ID
            | NVTX_PAYLOAD_ENTRY_TYPE_SCOPE_ID
            | NVTX_PAYLOAD_ENTRY_TYPE_PID_UINT64
            | NVTX_PAYLOAD_ENTRY_TYPE_TID_UINT64 => Self::Unsigned(8),
            NVTX_PAYLOAD_ENTRY_TYPE_FLOAT | NVTX_PAYLOAD_ENTRY_TYPE_FLOAT32 => Self::Float(4),
            NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE | NVTX_PAYLOAD_ENTRY_TYPE_FLOAT64 => Self::Float(8),
            NVTX_PAYLOAD_ENTRY_TYPE_CSTRING | NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8 => Self::Text(1),
            NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF32 => Self::Text(4),
            NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE => Self::Registered,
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
    /// Which sort of array it is, or 0.
    pub fn array_type(&self) -> u32 {
        self.flags & NVTX_PAYLOAD_ENTRY_FLAG_IS_ARRAY
    }

    /// Whether it says where its value is by an offset.
    pub fn is_offset(&self) -> bool {
        self.flags & (NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE | NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE)
            != 0
    }

    /// Whether its value is somewhere else. A string with no length is a pointer, even without the flag.
    pub fn is_indirect(&self) -> bool {
        let is_bare_text =
            matches!(self.layout, Some(Type::Text(_))) && self.array_type() == 0 && self.detail == 0;
        is_bare_text || self.is_offset() || self.flags & NVTX_PAYLOAD_ENTRY_FLAG_POINTER != 0
    }

    pub fn align(&self) -> usize {
        if self.is_indirect() { 8 } else { self.layout.map_or(1, Type::align) }
    }
}

/// Reads a field of a schema's or an enumeration's attributes. It is initialised only if its bit is in their mask.
macro_rules! masked {
    ($attributes:ident.$field:ident if $bit:ident) => {
        (!$attributes.is_null() && (*$attributes).fieldMask & u64::from($bit) != 0)
            .then(|| (*$attributes).$field)
    };
}

/// Returns the schema's id.
///
/// # Safety
/// `given` must be null or valid, with its entries and their names.
pub unsafe fn register(domain: Domain, given: *const nvtxPayloadSchemaAttr_t) -> u64 {
    if given.is_null() {
        return 0;
    }
    let _errno = sys::SavedErrno::new();
    // SAFETY: the caller vouches for the fields in the mask. With no count, an entry of type 0 ends the list.
    unsafe {
        let is_struct = masked!(given.type_ if NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE).is_none_or(|kind| {
            kind == NVTX_PAYLOAD_SCHEMA_TYPE_STATIC.into() || kind == NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC.into()
        });
        let list = masked!(given.entries if NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES);
        let count = masked!(given.numEntries if NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES);
        let mut entries = Vec::new();
        if let Some(list) = list.filter(|list| is_struct && !list.is_null()) {
            let all = (0..count.unwrap_or(usize::MAX)).map(|place| &*list.add(place));
            entries.extend(all.take_while(|entry| count.is_some() || entry.type_ != 0).map(|entry| Entry {
                flags: entry.flags as u32,
                type_id: entry.type_,
                layout: Type::of(domain, entry.type_),
                name: Interned::new(sys::bytes_of(entry.name)).text(),
                detail: entry.arrayOrUnionDetail as usize,
                offset: entry.offset as usize,
            }));
        }
        let pack =
            masked!(given.packAlign if NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT).filter(|&pack| pack != 0);
        let align = entries.iter().map(Entry::align).max().unwrap_or(1).min(pack.unwrap_or(8));
        let size =
            masked!(given.payloadStaticSize if NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE).unwrap_or(0);
        let id = masked!(given.schemaId if NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID).unwrap_or(0);
        store(domain, id, Schema { entries, size, align })
    }
}

/// An enumeration is recorded as its number.
///
/// # Safety
/// `given` must be null or valid.
pub unsafe fn register_enum(domain: Domain, given: *const nvtxPayloadEnumAttr_t) -> u64 {
    let _errno = sys::SavedErrno::new();
    // SAFETY: the caller vouches for the fields in the mask.
    unsafe {
        let size =
            masked!(given.sizeOfEnum if NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE).map_or(4, |size| size.clamp(1, 8));
        let id = masked!(given.schemaId if NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID).unwrap_or(0);
        let entry = Entry { layout: Some(Type::Unsigned(size)), ..Entry::default() };
        store(domain, id, Schema { entries: vec![entry], size, align: size })
    }
}
