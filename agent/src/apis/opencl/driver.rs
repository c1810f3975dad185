//! The agent's own calls into an OpenCL library. They go to the real functions, so none is recorded.

use crate::hook::Library;
use crate::intern::Registry;
use crate::sys;
use crate::sys::c;
use trace_vocabulary::Api;

/// The shape of every `clGet*Info`.
#[derive(Clone, Copy)]
pub struct Query(
    unsafe extern "C" fn(object: usize, what: u32, size: usize, out: *mut u8, needed: *mut usize) -> i32,
);

impl Query {
    /// A value of at most 8 bytes.
    ///
    /// # Safety
    /// `object` must be a live object of the query's type.
    pub unsafe fn number<T: Default + Copy>(self, object: usize, what: u32) -> Option<T> {
        let mut value = T::default();
        // SAFETY: the driver writes at most the size given.
        (unsafe { self.0(object, what, size_of::<T>(), (&raw mut value).cast(), std::ptr::null_mut()) } == 0)
            .then_some(value)
    }

    /// A value of any length, or nothing.
    ///
    /// # Safety
    /// As for [`number`](Self::number).
    pub unsafe fn bytes(self, object: usize, what: u32) -> Vec<u8> {
        let (mut bytes, mut needed) = (vec![0; 128], 0);
        // SAFETY: the driver writes at most the size given.
        unsafe {
            if self.0(object, what, bytes.len(), bytes.as_mut_ptr(), &mut needed) != 0 {
                needed = 0;
                self.0(object, what, 0, std::ptr::null_mut(), &mut needed);
                bytes.resize(needed, 0);
                self.0(object, what, needed, bytes.as_mut_ptr(), std::ptr::null_mut());
            }
        }
        bytes.truncate(needed);
        bytes
    }

    /// # Safety
    /// As for [`number`](Self::number).
    pub unsafe fn text(self, object: usize, what: u32) -> Vec<u8> {
        // SAFETY: the caller vouches for the object.
        let mut text = unsafe { self.bytes(object, what) };
        text.truncate(
            text.iter().position(|&byte| byte == 0).unwrap_or(text.len()).min(trace_ringbuf::MAX_NAME),
        );
        text
    }
}

pub struct Driver {
    pub device: Query,
    pub queue: Query,
    pub kernel: Query,
    pub image: Query,
    pub event: Query,
    pub profiling: Query,
    pub retain_event: unsafe extern "C" fn(usize) -> i32,
    pub release_event: unsafe extern "C-unwind" fn(usize) -> i32,
}

impl Driver {
    /// `None` when the library lacks a function of OpenCL 1.0 that timing needs.
    pub fn of(library: Library) -> Option<&'static Self> {
        static DRIVERS: Registry<Driver> = Registry::new();
        DRIVERS.get(library.0 as u128).or_else(|| {
            let real = |name| library.real(Api::OpenCl, name);
            // SAFETY: each address is that of the function named, whose signature the specification fixes.
            #[allow(clippy::missing_transmute_annotations)]
            unsafe {
                let query = |name| real(name).map(|address| Query(std::mem::transmute(address)));
                let driver = Self {
                    device: query("clGetDeviceInfo")?,
                    queue: query("clGetCommandQueueInfo")?,
                    kernel: query("clGetKernelInfo")?,
                    image: query("clGetImageInfo")?,
                    event: query("clGetEventInfo")?,
                    profiling: query("clGetEventProfilingInfo")?,
                    retain_event: std::mem::transmute(real("clRetainEvent")?),
                    release_event: std::mem::transmute(real("clReleaseEvent")?),
                };
                // These pointers are used until exit, so the library must outlive the program's `dlclose`.
                sys::dlopen(
                    sys::file_holding(real("clRetainEvent")?)?.as_ptr(),
                    c::RTLD_LAZY | c::RTLD_NOLOAD,
                );
                DRIVERS.insert(library.0 as u128, driver);
            }
            DRIVERS.get(library.0 as u128)
        })
    }
}
