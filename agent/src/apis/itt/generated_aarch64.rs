//! Written by `tools/generate_bindings.py` from `bindings.h`. Do not edit it.

#![allow(dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::all)]
#![allow(clippy::undocumented_unsafe_blocks)]

pub const ITT_MAJOR: u32 = 3;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct __pthread_internal_list {
    pub __prev: *mut __pthread_internal_list,
    pub __next: *mut __pthread_internal_list,
}
impl Default for __pthread_internal_list {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type __pthread_list_t = __pthread_internal_list;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct __pthread_mutex_s {
    pub __lock: core::ffi::c_int,
    pub __count: core::ffi::c_uint,
    pub __owner: core::ffi::c_int,
    pub __nusers: core::ffi::c_uint,
    pub __kind: core::ffi::c_int,
    pub __spins: core::ffi::c_int,
    pub __list: __pthread_list_t,
}
impl Default for __pthread_mutex_s {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type pthread_t = core::ffi::c_ulong;
#[repr(C)]
#[derive(Copy, Clone)]
pub union pthread_mutex_t {
    pub __data: __pthread_mutex_s,
    pub __size: [core::ffi::c_char; 48usize],
    pub __align: core::ffi::c_long,
}
impl Default for pthread_mutex_t {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type lib_t = *mut core::ffi::c_void;
pub type TIDT = pthread_t;
pub type mutex_t = pthread_mutex_t;
pub type __itt_thread_state = core::ffi::c_uint;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct ___itt_thread_info {
    pub nameA: *const core::ffi::c_char,
    pub nameW: *mut core::ffi::c_void,
    pub tid: TIDT,
    pub state: __itt_thread_state,
    pub extra1: core::ffi::c_int,
    pub extra2: *mut core::ffi::c_void,
    pub next: *mut ___itt_thread_info,
}
impl Default for ___itt_thread_info {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type __itt_thread_info = ___itt_thread_info;
pub type ___itt_group_id = core::ffi::c_int;
pub type __itt_group_id = ___itt_group_id;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct ___itt_api_info {
    pub name: *const core::ffi::c_char,
    pub func_ptr: *mut *mut core::ffi::c_void,
    pub init_func: *mut core::ffi::c_void,
    pub null_func: *mut core::ffi::c_void,
    pub group: __itt_group_id,
}
impl Default for ___itt_api_info {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type __itt_api_info = ___itt_api_info;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct __itt_counter_info {
    pub nameA: *const core::ffi::c_char,
    pub nameW: *mut core::ffi::c_void,
    pub domainA: *const core::ffi::c_char,
    pub domainW: *mut core::ffi::c_void,
    pub type_: core::ffi::c_int,
    pub index: core::ffi::c_long,
    pub extra1: core::ffi::c_int,
    pub extra2: *mut core::ffi::c_void,
    pub next: *mut __itt_counter_info,
}
impl Default for __itt_counter_info {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type __itt_counter_info_t = __itt_counter_info;
pub type __itt_collection_state = core::ffi::c_uint;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct ___itt_domain {
    pub flags: core::ffi::c_int,
    pub nameA: *const core::ffi::c_char,
    pub nameW: *mut core::ffi::c_void,
    pub extra1: core::ffi::c_int,
    pub extra2: *mut core::ffi::c_void,
    pub next: *mut ___itt_domain,
}
impl Default for ___itt_domain {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type __itt_domain = ___itt_domain;
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct ___itt_id {
    pub d1: core::ffi::c_ulonglong,
    pub d2: core::ffi::c_ulonglong,
    pub d3: core::ffi::c_ulonglong,
}
pub type __itt_id = ___itt_id;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct ___itt_string_handle {
    pub strA: *const core::ffi::c_char,
    pub strW: *mut core::ffi::c_void,
    pub extra1: core::ffi::c_int,
    pub extra2: *mut core::ffi::c_void,
    pub next: *mut ___itt_string_handle,
}
impl Default for ___itt_string_handle {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type __itt_string_handle = ___itt_string_handle;
pub type __itt_metadata_type = core::ffi::c_uint;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct ___itt_counter {
    _unused: [u8; 0],
}
pub type __itt_counter = *mut ___itt_counter;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct ___itt_histogram {
    pub domain: *const __itt_domain,
    pub nameA: *const core::ffi::c_char,
    pub nameW: *mut core::ffi::c_void,
    pub x_type: __itt_metadata_type,
    pub y_type: __itt_metadata_type,
    pub extra1: core::ffi::c_int,
    pub extra2: *mut core::ffi::c_void,
    pub next: *mut ___itt_histogram,
}
impl Default for ___itt_histogram {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type __itt_context_type = core::ffi::c_uint;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct ___itt_counter_metadata {
    pub counter: __itt_counter,
    pub type_: __itt_context_type,
    pub str_valueA: *const core::ffi::c_char,
    pub str_valueW: *mut core::ffi::c_void,
    pub value: core::ffi::c_ulonglong,
    pub extra1: core::ffi::c_int,
    pub extra2: *mut core::ffi::c_void,
    pub next: *mut ___itt_counter_metadata,
}
impl Default for ___itt_counter_metadata {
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
pub struct ___itt_global {
    pub magic: [core::ffi::c_uchar; 8usize],
    pub version_major: core::ffi::c_ulong,
    pub version_minor: core::ffi::c_ulong,
    pub version_build: core::ffi::c_ulong,
    pub api_initialized: core::ffi::c_long,
    pub mutex_initialized: core::ffi::c_long,
    pub atomic_counter: core::ffi::c_long,
    pub mutex: mutex_t,
    pub lib: lib_t,
    pub error_handler: *mut core::ffi::c_void,
    pub dll_path_ptr: *mut *const core::ffi::c_char,
    pub api_list_ptr: *mut __itt_api_info,
    pub next: *mut ___itt_global,
    pub thread_list: *mut __itt_thread_info,
    pub domain_list: *mut ___itt_domain,
    pub string_list: *mut ___itt_string_handle,
    pub state: __itt_collection_state,
    pub counter_list: *mut __itt_counter_info_t,
    pub ipt_collect_events: core::ffi::c_uint,
    pub histogram_list: *mut ___itt_histogram,
    pub counter_metadata_list: *mut ___itt_counter_metadata,
}
impl Default for ___itt_global {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type __itt_global = ___itt_global;
