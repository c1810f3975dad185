//! The program's side of NVTX: it loads the tool that `NVTX_INJECTION64_PATH` names, and has that fill its tables.
//!
//! The structs and the numbers are those of NVIDIA's NVTX 3 headers.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{from_ref, null};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{OnceLock, PoisonError, RwLock};

const NVTX_VERSION: u16 = 3;
/// The slots of the core module, and the types of a payload's entries.
const MARK_EX: usize = 1;
const RANGE_PUSH_A: usize = 9;
const CORE_SLOTS: usize = 16;
const INT64: u64 = 17;
const UINT64: u64 = 18;
const DOUBLE: u64 = 20;
const CSTRING: u64 = 75;
/// The slots of the payload extension, and of the counter extension.
const SCHEMA_REGISTER: usize = 0;
const RANGE_POP_PAYLOAD: usize = 4;
const COUNTER_REGISTER: usize = 0;
const SAMPLE_INT64: usize = 1;
const SAMPLE_FLOAT64: usize = 2;
const EXTENSION_SLOTS: usize = 63;

pub enum Value {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Text(CString),
}

#[repr(C)]
struct EventAttributes {
    version: u16,
    size: u16,
    category_and_color: [u32; 3],
    payload_type: u32,
    payload_count: i32,
    payloads: *const Payload,
    message_type: i32,
    message: *const c_char,
}

#[repr(C)]
struct Payload {
    schema: u64,
    size: usize,
    bytes: *const c_void,
}

#[repr(C)]
struct SchemaEntry {
    flags: u64,
    kind: u64,
    name: *const c_char,
    unused: [u64; 5],
}

#[repr(C)]
struct Schema {
    field_mask: u64,
    name: *const c_char,
    kind: u64,
    flags: u64,
    entries: *const SchemaEntry,
    entry_count: usize,
    size: usize,
    unused: [u64; 3],
}

#[repr(C)]
struct CounterAttributes {
    size: usize,
    schema: u64,
    name: *const c_char,
    unused: [u64; 4],
}

#[repr(C)]
struct Segment(usize, usize, *mut usize);

#[repr(C)]
struct Extension {
    versions: [u16; 4],
    segment_count: usize,
    segments: *mut Segment,
    unused: [usize; 2],
}

#[repr(C)]
struct Callbacks(usize, unsafe extern "C" fn(c_int, *mut *const *const AtomicUsize, *mut c_uint) -> c_int);

static CORE: [AtomicUsize; CORE_SLOTS] = [const { AtomicUsize::new(0) }; CORE_SLOTS];

/// Gives the tool the address of each of the core module's slots.
unsafe extern "C" fn module_table(
    module: c_int,
    table: *mut *const *const AtomicUsize,
    count: *mut c_uint,
) -> c_int {
    if module == 1 {
        // SAFETY: the tool gives places for both.
        unsafe {
            (*table, *count) = (Vec::leak(CORE.iter().map(from_ref).collect()).as_ptr(), CORE_SLOTS as c_uint)
        };
    }
    (module == 1).into()
}

extern "C" fn export_table(id: u32) -> *const Callbacks {
    static CALLBACKS: Callbacks = Callbacks(size_of::<Callbacks>(), module_table);
    if id == 1 { &CALLBACKS } else { null() }
}

/// Calls the function in a slot, unless the tool left that empty.
macro_rules! call {
    ($slot:expr, fn($($type:ty: $value:expr),*) $(-> $result:ty)?) => {
        // SAFETY: this is the slot's signature, and each pointer is valid for the call.
        unsafe { std::mem::transmute::<usize, Option<unsafe extern "C" fn($($type),*) $(-> $result)?>>($slot).map(|function| function($($value),*)) }
    };
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

pub struct Nvtx {
    payloads: [usize; EXTENSION_SLOTS],
    counters: [usize; EXTENSION_SLOTS],
    /// By name and type: the id of a field's schema or, with a type of 0, of a counter.
    ids: RwLock<HashMap<(&'static str, u64), u64>>,
}

impl Nvtx {
    /// `None` when there is no tool.
    pub fn get() -> Option<&'static Self> {
        static NVTX: OnceLock<Option<Nvtx>> = OnceLock::new();
        NVTX.get_or_init(Self::load).as_ref()
    }

    fn load() -> Option<Self> {
        // SAFETY: the variable names a tool, whose entry points have these signatures. It is never unloaded.
        unsafe {
            let tool = Box::leak(Box::new(
                libloading::Library::new(std::env::var_os("NVTX_INJECTION64_PATH")?).ok()?,
            ));
            let start = tool
                .get::<unsafe extern "C" fn(extern "C" fn(u32) -> *const Callbacks) -> c_int>(
                    b"InitializeInjectionNvtx2",
                )
                .ok()?;
            let extend = tool
                .get::<unsafe extern "C" fn(*mut Extension) -> c_int>(b"InitializeInjectionNvtxExtension")
                .ok()?;
            let slots_of = |module: u16, compatibility: u16| {
                let mut slots = [0; EXTENSION_SLOTS];
                let versions = [NVTX_VERSION, size_of::<Extension>() as u16, module, compatibility];
                extend(&mut Extension {
                    versions,
                    segment_count: 1,
                    segments: &mut Segment(0, slots.len(), slots.as_mut_ptr()),
                    unused: [0; 2],
                });
                slots
            };
            (start(export_table) != 0).then(|| Self {
                payloads: slots_of(2, 0x0104),
                counters: slots_of(4, 0x0102),
                ids: RwLock::default(),
            })
        }
    }

    fn id(&self, key: (&'static str, u64), register: impl FnOnce(&CStr) -> Option<u64>) -> u64 {
        let known = self.ids.read().unwrap_or_else(PoisonError::into_inner).get(&key).copied();
        known.unwrap_or_else(|| {
            let mut ids = self.ids.write().unwrap_or_else(PoisonError::into_inner);
            *ids.entry(key).or_insert_with(|| register(&c_string(key.0)).unwrap_or(0))
        })
    }

    /// Each field is a payload of its own, whose schema has one entry with the field's name.
    fn payload(&self, (name, value): &(&'static str, Value)) -> Payload {
        const ZERO_TERMINATED: u64 = 2 << 4;
        const TYPE_ENTRIES_AND_COUNT: u64 = 1 << 2 | 1 << 4 | 1 << 5;
        const DYNAMIC: u64 = 2;
        let (kind, flags, size, bytes) = match value {
            Value::Signed(number) => (INT64, 0, 8, from_ref(number).cast()),
            Value::Unsigned(number) => (UINT64, 0, 8, from_ref(number).cast()),
            Value::Float(number) => (DOUBLE, 0, 8, from_ref(number).cast()),
            Value::Text(text) => (CSTRING, ZERO_TERMINATED, text.count_bytes() + 1, text.as_ptr().cast()),
        };
        let schema = self.id((name, kind), |name| {
            let entries = &SchemaEntry { flags, kind, name: name.as_ptr(), unused: [0; 5] };
            let schema = Schema {
                field_mask: TYPE_ENTRIES_AND_COUNT,
                name: null(),
                kind: DYNAMIC,
                flags: 0,
                entries,
                entry_count: 1,
                size: 0,
                unused: [0; 3],
            };
            call!(self.payloads[SCHEMA_REGISTER], fn(usize: 0, *const Schema: &schema) -> u64)
        });
        Payload { schema, size, bytes }
    }

    pub fn push(&self, name: &CStr) {
        call!(CORE[RANGE_PUSH_A].load(Relaxed), fn(*const c_char: name.as_ptr()) -> c_int);
    }

    pub fn pop(&self, fields: &[(&'static str, Value)]) {
        let payloads: Vec<_> = fields.iter().map(|field| self.payload(field)).collect();
        call!(self.payloads[RANGE_POP_PAYLOAD], fn(usize: 0, *const Payload: payloads.as_ptr(), usize: payloads.len()) -> c_int);
    }

    pub fn mark(&self, name: &CStr, fields: &[(&'static str, Value)]) {
        const LIST_OF_PAYLOADS: u32 = 0xDFBD_0009;
        const ASCII: i32 = 1;
        let payloads: Vec<_> = fields.iter().map(|field| self.payload(field)).collect();
        let attributes = EventAttributes {
            version: NVTX_VERSION,
            size: size_of::<EventAttributes>() as u16,
            category_and_color: [0; 3],
            payload_type: LIST_OF_PAYLOADS,
            payload_count: payloads.len() as i32,
            payloads: payloads.as_ptr(),
            message_type: ASCII,
            message: name.as_ptr(),
        };
        call!(CORE[MARK_EX].load(Relaxed), fn(*const EventAttributes: &attributes));
    }

    /// False if the value is no number.
    pub fn sample(&self, name: &'static str, value: &Value) -> bool {
        let id = || {
            self.id((name, 0), |name| {
                let attributes = CounterAttributes { size: size_of::<CounterAttributes>(), schema: 0, name: name.as_ptr(), unused: [0; 4] };
                call!(self.counters[COUNTER_REGISTER], fn(usize: 0, *const CounterAttributes: &attributes) -> u64)
            })
        };
        match *value {
            Value::Signed(number) => call!(self.counters[SAMPLE_INT64], fn(usize: 0, u64: id(), i64: number)),
            Value::Unsigned(number) => {
                call!(self.counters[SAMPLE_INT64], fn(usize: 0, u64: id(), i64: number.min(i64::MAX as u64) as i64))
            }
            Value::Float(number) => {
                call!(self.counters[SAMPLE_FLOAT64], fn(usize: 0, u64: id(), f64: number))
            }
            Value::Text(_) => return false,
        };
        true
    }
}
