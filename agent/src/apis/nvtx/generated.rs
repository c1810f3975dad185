//! Written by `tools/generate_bindings.py` from `bindings.h`. Do not edit it.

#![allow(dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::all)]
#![allow(clippy::undocumented_unsafe_blocks)]

pub const NVTX_EXT_PAYLOAD_COMPATID: u32 = 260;
pub const NVTX_EXT_PAYLOAD_MODULEID: u32 = 2;
pub const NVTX_PAYLOAD_ENTRY_FLAG_POINTER: u32 = 2;
pub const NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE: u32 = 4;
pub const NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE: u32 = 8;
pub const NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE: u32 = 16;
pub const NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED: u32 = 32;
pub const NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX: u32 = 48;
pub const NVTX_PAYLOAD_ENTRY_FLAG_HIDE: u32 = 512;
pub const NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE: u32 = 1024;
pub const NVTX_PAYLOAD_ENTRY_FLAG_TIMESTAMP: u32 = 2048;
pub const NVTX_PAYLOAD_ENTRY_FLAG_IS_ARRAY: u32 = 112;
pub const NVTX_PAYLOAD_ENTRY_TYPE_CHAR: u32 = 1;
pub const NVTX_PAYLOAD_ENTRY_TYPE_UCHAR: u32 = 2;
pub const NVTX_PAYLOAD_ENTRY_TYPE_SHORT: u32 = 3;
pub const NVTX_PAYLOAD_ENTRY_TYPE_USHORT: u32 = 4;
pub const NVTX_PAYLOAD_ENTRY_TYPE_INT: u32 = 5;
pub const NVTX_PAYLOAD_ENTRY_TYPE_UINT: u32 = 6;
pub const NVTX_PAYLOAD_ENTRY_TYPE_LONG: u32 = 7;
pub const NVTX_PAYLOAD_ENTRY_TYPE_ULONG: u32 = 8;
pub const NVTX_PAYLOAD_ENTRY_TYPE_LONGLONG: u32 = 9;
pub const NVTX_PAYLOAD_ENTRY_TYPE_ULONGLONG: u32 = 10;
pub const NVTX_PAYLOAD_ENTRY_TYPE_INT8: u32 = 11;
pub const NVTX_PAYLOAD_ENTRY_TYPE_UINT8: u32 = 12;
pub const NVTX_PAYLOAD_ENTRY_TYPE_INT16: u32 = 13;
pub const NVTX_PAYLOAD_ENTRY_TYPE_UINT16: u32 = 14;
pub const NVTX_PAYLOAD_ENTRY_TYPE_INT32: u32 = 15;
pub const NVTX_PAYLOAD_ENTRY_TYPE_UINT32: u32 = 16;
pub const NVTX_PAYLOAD_ENTRY_TYPE_INT64: u32 = 17;
pub const NVTX_PAYLOAD_ENTRY_TYPE_UINT64: u32 = 18;
pub const NVTX_PAYLOAD_ENTRY_TYPE_FLOAT: u32 = 19;
pub const NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE: u32 = 20;
pub const NVTX_PAYLOAD_ENTRY_TYPE_SIZE: u32 = 22;
pub const NVTX_PAYLOAD_ENTRY_TYPE_ADDRESS: u32 = 23;
pub const NVTX_PAYLOAD_ENTRY_TYPE_WCHAR: u32 = 24;
pub const NVTX_PAYLOAD_ENTRY_TYPE_CHAR8: u32 = 25;
pub const NVTX_PAYLOAD_ENTRY_TYPE_CHAR16: u32 = 26;
pub const NVTX_PAYLOAD_ENTRY_TYPE_CHAR32: u32 = 27;
pub const NVTX_PAYLOAD_ENTRY_TYPE_BYTE: u32 = 32;
pub const NVTX_PAYLOAD_ENTRY_TYPE_FLOAT32: u32 = 43;
pub const NVTX_PAYLOAD_ENTRY_TYPE_FLOAT64: u32 = 44;
pub const NVTX_PAYLOAD_ENTRY_TYPE_RANGE_ID: u32 = 67;
pub const NVTX_PAYLOAD_ENTRY_TYPE_CATEGORY: u32 = 68;
pub const NVTX_PAYLOAD_ENTRY_TYPE_COLOR_ARGB: u32 = 69;
pub const NVTX_PAYLOAD_ENTRY_TYPE_SCOPE_ID: u32 = 70;
pub const NVTX_PAYLOAD_ENTRY_TYPE_PID_UINT32: u32 = 71;
pub const NVTX_PAYLOAD_ENTRY_TYPE_PID_UINT64: u32 = 72;
pub const NVTX_PAYLOAD_ENTRY_TYPE_TID_UINT32: u32 = 73;
pub const NVTX_PAYLOAD_ENTRY_TYPE_TID_UINT64: u32 = 74;
pub const NVTX_PAYLOAD_ENTRY_TYPE_CSTRING: u32 = 75;
pub const NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8: u32 = 76;
pub const NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF32: u32 = 78;
pub const NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE: u32 = 80;
pub const NVTX_PAYLOAD_SCHEMA_ID_STATIC_START: u32 = 16777216;
pub const NVTX_PAYLOAD_SCHEMA_TYPE_STATIC: u32 = 1;
pub const NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC: u32 = 2;
pub const NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE: u32 = 4;
pub const NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES: u32 = 16;
pub const NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES: u32 = 32;
pub const NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE: u32 = 64;
pub const NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT: u32 = 128;
pub const NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID: u32 = 256;
pub const NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE: u32 = 16;
pub const NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID: u32 = 32;
pub const NVTX3EXT_CBID_nvtxPayloadSchemaRegister: u32 = 0;
pub const NVTX3EXT_CBID_nvtxPayloadEnumRegister: u32 = 1;
pub const NVTX3EXT_CBID_nvtxMarkPayload: u32 = 2;
pub const NVTX3EXT_CBID_nvtxRangePushPayload: u32 = 3;
pub const NVTX3EXT_CBID_nvtxRangePopPayload: u32 = 4;
pub const NVTX3EXT_CBID_nvtxRangeStartPayload: u32 = 5;
pub const NVTX3EXT_CBID_nvtxRangeEndPayload: u32 = 6;
pub const NVTX3EXT_CBID_nvtxDomainIsEnabled: u32 = 7;
pub const NVTX3EXT_CBID_nvtxEventSubmit: u32 = 16;
pub const NVTX3EXT_CBID_nvtxEventBatchSubmit: u32 = 17;
pub const NVTX_EXT_COUNTERS_MODULEID: u32 = 4;
pub const NVTX_COUNTER_SAMPLE_ZERO: u32 = 0;
pub const NVTX3EXT_CBID_nvtxCounterRegister: u32 = 0;
pub const NVTX3EXT_CBID_nvtxCounterSampleInt64: u32 = 1;
pub const NVTX3EXT_CBID_nvtxCounterSampleFloat64: u32 = 2;
pub const NVTX3EXT_CBID_nvtxCounterSample: u32 = 3;
pub const NVTX3EXT_CBID_nvtxCounterSampleNoValue: u32 = 4;
pub const NVTX3EXT_CBID_nvtxCounterBatchSubmit: u32 = 5;
pub const NVTX_SEMANTIC_ID_COUNTERS_V1: u32 = 5;
pub type wchar_t = u32;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct nvtxStringRegistration_st {
    _unused: [u8; 0],
}
pub type nvtxStringRegistration = nvtxStringRegistration_st;
pub type nvtxStringHandle_t = *mut nvtxStringRegistration;
pub const NVTX_COLOR_ARGB: nvtxColorType_t = 1;
pub type nvtxColorType_t = core::ffi::c_uint;
pub const NVTX_MESSAGE_TYPE_ASCII: nvtxMessageType_t = 1;
pub const NVTX_MESSAGE_TYPE_UNICODE: nvtxMessageType_t = 2;
pub const NVTX_MESSAGE_TYPE_REGISTERED: nvtxMessageType_t = 3;
pub type nvtxMessageType_t = core::ffi::c_uint;
#[repr(C)]
#[derive(Copy, Clone)]
pub union nvtxMessageValue_t {
    pub ascii: *const core::ffi::c_char,
    pub unicode: *const wchar_t,
    pub registered: nvtxStringHandle_t,
}
impl Default for nvtxMessageValue_t {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const NVTX_PAYLOAD_TYPE_UNSIGNED_INT64: nvtxPayloadType_t = 1;
pub const NVTX_PAYLOAD_TYPE_INT64: nvtxPayloadType_t = 2;
pub const NVTX_PAYLOAD_TYPE_DOUBLE: nvtxPayloadType_t = 3;
pub const NVTX_PAYLOAD_TYPE_UNSIGNED_INT32: nvtxPayloadType_t = 4;
pub const NVTX_PAYLOAD_TYPE_INT32: nvtxPayloadType_t = 5;
pub const NVTX_PAYLOAD_TYPE_FLOAT: nvtxPayloadType_t = 6;
pub type nvtxPayloadType_t = core::ffi::c_uint;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct nvtxEventAttributes_v2 {
    pub version: u16,
    pub size: u16,
    pub category: u32,
    pub colorType: i32,
    pub color: u32,
    pub payloadType: i32,
    pub reserved0: i32,
    pub payload: nvtxEventAttributes_v2_payload_t,
    pub messageType: i32,
    pub message: nvtxMessageValue_t,
}
#[repr(C)]
#[derive(Copy, Clone)]
pub union nvtxEventAttributes_v2_payload_t {
    pub ullValue: u64,
    pub llValue: i64,
    pub dValue: f64,
    pub uiValue: u32,
    pub iValue: i32,
    pub fValue: f32,
}
impl Default for nvtxEventAttributes_v2_payload_t {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
impl Default for nvtxEventAttributes_v2 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type nvtxEventAttributes_t = nvtxEventAttributes_v2;
pub const NVTX_RESOURCE_TYPE_GENERIC_THREAD_NATIVE: nvtxResourceGenericType_t = 65539;
pub const NVTX_RESOURCE_TYPE_GENERIC_THREAD_POSIX: nvtxResourceGenericType_t = 65540;
pub type nvtxResourceGenericType_t = core::ffi::c_uint;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct nvtxResourceAttributes_v0 {
    pub version: u16,
    pub size: u16,
    pub identifierType: i32,
    pub identifier: nvtxResourceAttributes_v0_identifier_t,
    pub messageType: i32,
    pub message: nvtxMessageValue_t,
}
#[repr(C)]
#[derive(Copy, Clone)]
pub union nvtxResourceAttributes_v0_identifier_t {
    pub pValue: *const core::ffi::c_void,
    pub ullValue: u64,
}
impl Default for nvtxResourceAttributes_v0_identifier_t {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
impl Default for nvtxResourceAttributes_v0 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type nvtxResourceAttributes_t = nvtxResourceAttributes_v0;
pub const NVTX_CB_MODULE_CORE: NvtxCallbackModule = 1;
pub const NVTX_CB_MODULE_CORE2: NvtxCallbackModule = 5;
pub type NvtxCallbackModule = core::ffi::c_uint;
pub const NVTX_CBID_CORE_MarkEx: NvtxCallbackIdCore = 1;
pub const NVTX_CBID_CORE_MarkA: NvtxCallbackIdCore = 2;
pub const NVTX_CBID_CORE_MarkW: NvtxCallbackIdCore = 3;
pub const NVTX_CBID_CORE_RangeStartEx: NvtxCallbackIdCore = 4;
pub const NVTX_CBID_CORE_RangeStartA: NvtxCallbackIdCore = 5;
pub const NVTX_CBID_CORE_RangeStartW: NvtxCallbackIdCore = 6;
pub const NVTX_CBID_CORE_RangeEnd: NvtxCallbackIdCore = 7;
pub const NVTX_CBID_CORE_RangePushEx: NvtxCallbackIdCore = 8;
pub const NVTX_CBID_CORE_RangePushA: NvtxCallbackIdCore = 9;
pub const NVTX_CBID_CORE_RangePushW: NvtxCallbackIdCore = 10;
pub const NVTX_CBID_CORE_RangePop: NvtxCallbackIdCore = 11;
pub const NVTX_CBID_CORE_NameCategoryA: NvtxCallbackIdCore = 12;
pub const NVTX_CBID_CORE_NameCategoryW: NvtxCallbackIdCore = 13;
pub const NVTX_CBID_CORE_NameOsThreadA: NvtxCallbackIdCore = 14;
pub const NVTX_CBID_CORE_NameOsThreadW: NvtxCallbackIdCore = 15;
pub type NvtxCallbackIdCore = core::ffi::c_uint;
pub const NVTX_CBID_CORE2_DomainMarkEx: NvtxCallbackIdCore2 = 1;
pub const NVTX_CBID_CORE2_DomainRangeStartEx: NvtxCallbackIdCore2 = 2;
pub const NVTX_CBID_CORE2_DomainRangeEnd: NvtxCallbackIdCore2 = 3;
pub const NVTX_CBID_CORE2_DomainRangePushEx: NvtxCallbackIdCore2 = 4;
pub const NVTX_CBID_CORE2_DomainRangePop: NvtxCallbackIdCore2 = 5;
pub const NVTX_CBID_CORE2_DomainResourceCreate: NvtxCallbackIdCore2 = 6;
pub const NVTX_CBID_CORE2_DomainNameCategoryA: NvtxCallbackIdCore2 = 8;
pub const NVTX_CBID_CORE2_DomainNameCategoryW: NvtxCallbackIdCore2 = 9;
pub const NVTX_CBID_CORE2_DomainRegisterStringA: NvtxCallbackIdCore2 = 10;
pub const NVTX_CBID_CORE2_DomainRegisterStringW: NvtxCallbackIdCore2 = 11;
pub const NVTX_CBID_CORE2_DomainCreateA: NvtxCallbackIdCore2 = 12;
pub const NVTX_CBID_CORE2_DomainCreateW: NvtxCallbackIdCore2 = 13;
pub type NvtxCallbackIdCore2 = core::ffi::c_uint;
pub const NVTX_ETID_CALLBACKS: NvtxExportTableID = 1;
pub type NvtxExportTableID = core::ffi::c_uint;
pub type NvtxFunctionPointer = ::core::option::Option<unsafe extern "C" fn()>;
pub type NvtxFunctionTable = *mut *mut NvtxFunctionPointer;
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct NvtxExportTableCallbacks {
    pub struct_size: usize,
    pub GetModuleFunctionTable: ::core::option::Option<
        unsafe extern "C" fn(
            callback_module: NvtxCallbackModule,
            out_table: *mut NvtxFunctionTable,
            out_size: *mut core::ffi::c_uint,
        ) -> core::ffi::c_int,
    >,
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct nvtxPayloadData_v1 {
    pub schemaId: u64,
    pub size: usize,
    pub payload: *const core::ffi::c_void,
}
impl Default for nvtxPayloadData_v1 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type nvtxPayloadData_t = nvtxPayloadData_v1;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct nvtxSemanticsHeader_v1 {
    pub structSize: u32,
    pub semanticId: u16,
    pub version: u16,
    pub next: *const nvtxSemanticsHeader_v1,
}
impl Default for nvtxSemanticsHeader_v1 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type nvtxSemanticsHeader_t = nvtxSemanticsHeader_v1;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct nvtxPayloadSchemaEntry_v1 {
    pub flags: u64,
    pub type_: u64,
    pub name: *const core::ffi::c_char,
    pub description: *const core::ffi::c_char,
    pub arrayOrUnionDetail: u64,
    pub offset: u64,
    pub semantics: *const nvtxSemanticsHeader_t,
    pub reserved: *const core::ffi::c_void,
}
impl Default for nvtxPayloadSchemaEntry_v1 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type nvtxPayloadSchemaEntry_t = nvtxPayloadSchemaEntry_v1;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct nvtxPayloadSchemaAttr_v1 {
    pub fieldMask: u64,
    pub name: *const core::ffi::c_char,
    pub type_: u64,
    pub flags: u64,
    pub entries: *const nvtxPayloadSchemaEntry_t,
    pub numEntries: usize,
    pub payloadStaticSize: usize,
    pub packAlign: usize,
    pub schemaId: u64,
    pub extension: *mut core::ffi::c_void,
}
impl Default for nvtxPayloadSchemaAttr_v1 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type nvtxPayloadSchemaAttr_t = nvtxPayloadSchemaAttr_v1;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct nvtxPayloadEnum_v1 {
    pub name: *const core::ffi::c_char,
    pub value: u64,
    pub isFlag: i8,
}
impl Default for nvtxPayloadEnum_v1 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type nvtxPayloadEnum_t = nvtxPayloadEnum_v1;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct nvtxPayloadEnumAttr_v1 {
    pub fieldMask: u64,
    pub name: *const core::ffi::c_char,
    pub entries: *const nvtxPayloadEnum_t,
    pub numEntries: usize,
    pub sizeOfEnum: usize,
    pub schemaId: u64,
    pub extension: *mut core::ffi::c_void,
}
impl Default for nvtxPayloadEnumAttr_v1 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type nvtxPayloadEnumAttr_t = nvtxPayloadEnumAttr_v1;
pub type NvtxExtGetExportFunction_t =
    ::core::option::Option<unsafe extern "C" fn(exportFunctionId: u32) -> isize>;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct nvtxExtModuleSegment_t {
    pub segmentId: usize,
    pub slotCount: usize,
    pub functionSlots: *mut isize,
}
impl Default for nvtxExtModuleSegment_t {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct nvtxExtModuleInfo_t {
    pub nvtxVer: u16,
    pub structSize: u16,
    pub moduleId: u16,
    pub compatId: u16,
    pub segmentsCount: usize,
    pub segments: *mut nvtxExtModuleSegment_t,
    pub getExportFunction: NvtxExtGetExportFunction_t,
    pub extInfo: *const core::ffi::c_void,
}
impl Default for nvtxExtModuleInfo_t {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct nvtxCounterAttr_v1 {
    pub structSize: usize,
    pub schemaId: u64,
    pub name: *const core::ffi::c_char,
    pub description: *const core::ffi::c_char,
    pub scopeId: u64,
    pub semantics: *const nvtxSemanticsHeader_t,
    pub counterId: u64,
}
impl Default for nvtxCounterAttr_v1 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type nvtxCounterAttr_t = nvtxCounterAttr_v1;
#[repr(C)]
#[derive(Copy, Clone)]
pub union nvtxCounterLimit_t {
    pub i64_: i64,
    pub u64_: u64,
    pub f64_: f64,
}
impl Default for nvtxCounterLimit_t {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct nvtxSemanticsCounter_v1 {
    pub header: nvtxSemanticsHeader_v1,
    pub flags: u64,
    pub unit: *const core::ffi::c_char,
    pub unitScaleNumerator: u64,
    pub unitScaleDenominator: u64,
    pub limitType: i64,
    pub min: nvtxCounterLimit_t,
    pub max: nvtxCounterLimit_t,
}
impl Default for nvtxSemanticsCounter_v1 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type nvtxSemanticsCounter_t = nvtxSemanticsCounter_v1;
pub const NVTX_NO_PUSH_POP_TRACKING: core::ffi::c_int = -2;
pub const NVTX_PAYLOAD_TYPE_EXT: core::ffi::c_int = -541261815;
pub const NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START: u64 = 4294967296;
