//! A CUPTI library's functions.

use super::generated::*;
use crate::sys::c;
use crate::{hook, sys};
use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub type Callback = unsafe extern "C" fn(user: usize, domain: u32, id: u32, data: *const CUpti_CallbackData);
pub type BufferRequested =
    unsafe extern "C" fn(buffer: *mut *mut u8, size: *mut usize, max_records: *mut usize);
pub type BufferCompleted =
    unsafe extern "C" fn(context: usize, stream: u32, buffer: *mut u8, size: usize, valid: usize);

macro_rules! functions {
    ($($field:ident = $name:literal ($($parameter:ty),*);)*) => {
        /// Each returns a `CUptiResult`.
        pub struct Cupti {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> u32,)*
            // Older releases lack these.
            pub enable_runtime_call: Option<unsafe extern "C" fn(u32, u8) -> u32>,
            pub enable_driver_call: Option<unsafe extern "C" fn(u32, u8) -> u32>,
            pub enable_polling_records: Option<unsafe extern "C" fn(u8) -> u32>,
        }

        impl Cupti {
            /// # Safety
            /// `library` must be a handle from `dlopen`.
            unsafe fn resolve(library: *mut c_void) -> Result<Self, String> {
                // SAFETY: the signatures are those of CUPTI's headers, and a null pointer is `None`.
                #[allow(clippy::missing_transmute_annotations)]
                unsafe {
                    // Our own calls must not look like the program's.
                    let find = |name: &CStr| hook::real_behind(sys::dlsym(library as i64, name.as_ptr()));
                    Ok(Self {
                        $($field: std::mem::transmute::<_, Option<_>>(find($name)).ok_or(format!("it lacks {:?}", $name))?,)*
                        enable_runtime_call: std::mem::transmute(find(c"cuptiActivityEnableRuntimeApi")),
                        enable_driver_call: std::mem::transmute(find(c"cuptiActivityEnableDriverApi")),
                        enable_polling_records: std::mem::transmute(find(c"cuptiActivityEnableAllSyncRecords")),
                    })
                }
            }
        }
    };
}

functions! {
    subscribe = c"cuptiSubscribe"(*mut usize, Callback, usize);
    unsubscribe = c"cuptiUnsubscribe"(usize);
    enable_callback = c"cuptiEnableCallback"(u32, usize, u32, u32);
    register_buffers = c"cuptiActivityRegisterCallbacks"(BufferRequested, BufferCompleted);
    enable = c"cuptiActivityEnable"(u32);
    disable = c"cuptiActivityDisable"(u32);
    flush = c"cuptiActivityFlushAll"(u32);
    next_record = c"cuptiActivityGetNextRecord"(*mut u8, usize, *mut *const CUpti_Activity);
    dropped = c"cuptiActivityGetNumDroppedRecords"(usize, u32, *mut usize);
    set_thread_ids = c"cuptiSetThreadIdType"(u32);
    timestamp = c"cuptiGetTimestamp"(*mut u64);
    callback_name = c"cuptiGetCallbackName"(u32, u32, *mut *const c_char);
    result_string = c"cuptiGetResultString"(u32, *mut *const c_char);
}

impl Cupti {
    /// The library is never closed, since it may have started threads.
    pub fn open(path: &Path) -> Result<Self, String> {
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the path is a C string, the handle is checked, and `dlerror` gives null or a C string.
        unsafe {
            let library = sys::dlopen(path.as_ptr(), c::RTLD_LAZY);
            let opened = (!library.is_null()).then(|| Self::resolve(library));
            // Taken in any case, so that the program does not find our failure there.
            let error = sys::bytes_of(sys::dlerror());
            opened.unwrap_or_else(|| Err(String::from_utf8_lossy(error).into()))
        }
    }

    /// Switches the records that say nothing and would outnumber all others: four getters that frameworks
    /// call several times for each operation, and polls that find work unfinished.
    pub fn record_noisy_calls(&self, enable: bool) {
        // SAFETY: these take plain numbers.
        unsafe {
            if let Some(switch) = self.enable_runtime_call {
                switch(CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020, enable.into());
            }
            if let Some(switch) = self.enable_driver_call {
                for call in [
                    CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent,
                    CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxGetState,
                    CUPTI_DRIVER_TRACE_CBID_cuKernelGetAttribute,
                ] {
                    switch(call, enable.into());
                }
            }
            if let Some(switch) = self.enable_polling_records {
                switch(enable.into());
            }
        }
    }

    /// A result in words. CUPTI may have none for it.
    pub fn describe(&self, result: u32) -> String {
        let mut text = std::ptr::null();
        // SAFETY: it leaves the pointer null, or points it to a C string.
        let text = unsafe {
            (self.result_string)(result, &mut text);
            sys::bytes_of(text)
        };
        format!("error {result} {}", String::from_utf8_lossy(text)).trim_end().into()
    }
}
