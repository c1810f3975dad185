//! The agent's own GL calls. Each is made only where the context's version or extensions allow it, so
//! none sets an error, and they go to the real functions, so none is recorded.

use super::generated::*;
use crate::hook::{self, Library};
use crate::sys;
use std::ffi::{CString, c_char};
use trace_vocabulary::Api;

/// The timer functions of one context. They may be used only while it is current on this thread.
pub struct Functions {
    pub renderer: Vec<u8>,
    /// That of its first GPU, or all zeros if it does not say.
    pub uuid: [u8; GL_UUID_SIZE_EXT as usize],
    /// The bits that its clock has before it wraps.
    pub mask: u64,
    generate: unsafe extern "C" fn(i32, *mut u32),
    delete: unsafe extern "C" fn(i32, *const u32),
    counter: unsafe extern "C" fn(u32, u32),
    result: unsafe extern "C" fn(u32, u32, *mut u64),
    integer: unsafe extern "C" fn(u32, *mut i32),
    /// If its clock can be read. GLES 2 may refuse, with an error that the program would see.
    wide_integer: Option<unsafe extern "C" fn(u32, *mut u64)>,
    /// If it has query buffers.
    bind_buffer: Option<unsafe extern "C" fn(u32, u32)>,
}

impl Functions {
    /// `None` when the context has no timestamps.
    ///
    /// # Safety
    /// `library` must have just made a context current on this thread, through EGL or else GLX.
    #[allow(clippy::missing_transmute_annotations)]
    pub unsafe fn load(library: Library, is_egl: bool) -> Option<Self> {
        use std::mem::transmute;
        let getter =
            library.real(Api::OpenGl, if is_egl { "eglGetProcAddress" } else { "glXGetProcAddressARB" })?;
        // SAFETY: each function gets the signature that the registry gives it, and is used only where it exists.
        unsafe {
            let getter: unsafe extern "C" fn(*const c_char) -> usize = transmute(getter);
            let find = |name: &str| {
                Some(hook::real_behind(getter(CString::new(name).ok()?.as_ptr()))).filter(|&found| found != 0)
            };
            let string: unsafe extern "C" fn(u32) -> *const c_char = transmute(find("glGetString")?);
            let integer: unsafe extern "C" fn(u32, *mut i32) = transmute(find("glGetIntegerv")?);
            let version = str::from_utf8(sys::bytes_of(string(GL_VERSION))).ok()?;
            let is_es = version.starts_with("OpenGL ES");
            let mut numbers = version
                .split(|letter: char| !letter.is_ascii_digit())
                .filter_map(|number| number.parse::<u32>().ok());
            let version = (numbers.next()?, numbers.next()?);
            let extensions: Vec<&[u8]> = if is_es || version < (3, 0) {
                sys::bytes_of(string(GL_EXTENSIONS)).split(|&byte| byte == b' ').collect()
            } else {
                let (indexed, mut count): (unsafe extern "C" fn(u32, i32) -> *const c_char, _) =
                    (transmute(find("glGetStringi")?), 0);
                integer(GL_NUM_EXTENSIONS, &mut count);
                (0..count).map(|index| sys::bytes_of(indexed(GL_EXTENSIONS, index))).collect()
            };
            let has = |name: &str| extensions.contains(&name.as_bytes());
            let (has_timer, suffix) = if is_es {
                (has("GL_EXT_disjoint_timer_query"), "EXT")
            } else {
                (version >= (3, 3) || (has("GL_ARB_timer_query") && has("GL_ARB_sync")), "")
            };
            if !has_timer {
                return None;
            }
            let timer = |name: &str| find(&format!("{name}{suffix}"));
            let (describe, mut bits): (unsafe extern "C" fn(u32, u32, *mut i32), _) =
                (transmute(timer("glGetQueryiv")?), 0);
            describe(GL_TIMESTAMP, GL_QUERY_COUNTER_BITS, &mut bits);
            let has_buffers = !is_es
                && (version >= (4, 4)
                    || has("GL_ARB_query_buffer_object")
                    || has("GL_AMD_query_buffer_object"));
            let mut uuid = [0; GL_UUID_SIZE_EXT as usize];
            // Before ES 3.2 Mesa lists the extension, but a call of its function is an error.
            let has_uuid = has("GL_EXT_memory_object") && (!is_es || version >= (3, 2));
            if let Some(bytes) = find("glGetUnsignedBytei_vEXT").filter(|_| has_uuid) {
                let bytes: unsafe extern "C" fn(u32, u32, *mut u8) = transmute(bytes);
                bytes(GL_DEVICE_UUID_EXT, 0, uuid.as_mut_ptr());
            }
            Some(Self {
                uuid,
                renderer: sys::bytes_of(string(GL_RENDERER)).to_vec(),
                mask: u64::MAX.checked_shr(64 - bits.clamp(0, 64) as u32)?,
                generate: transmute(timer("glGenQueries")?),
                delete: transmute(timer("glDeleteQueries")?),
                counter: transmute(timer("glQueryCounter")?),
                result: transmute(timer("glGetQueryObjectui64v")?),
                integer,
                wide_integer: transmute(
                    find("glGetInteger64v").filter(|_| !is_es || version >= (3, 0)).unwrap_or(0),
                ),
                bind_buffer: transmute(find("glBindBuffer").filter(|_| has_buffers).unwrap_or(0)),
            })
        }
    }

    pub fn generate(&self) -> u32 {
        let mut query = 0;
        // SAFETY: the context is current, and this writes one name.
        unsafe { (self.generate)(1, &mut query) };
        query
    }

    pub fn delete(&self, query: u32) {
        // SAFETY: the context is current, and this reads one name.
        unsafe { (self.delete)(1, &query) }
    }

    pub fn stamp(&self, query: u32) {
        // SAFETY: the context is current.
        unsafe { (self.counter)(query, GL_TIMESTAMP) }
    }

    pub fn has_clock(&self) -> bool {
        self.wide_integer.is_some()
    }

    /// The GPU's clock now.
    pub fn now(&self) -> Option<u64> {
        let mut time = 0;
        // SAFETY: the context is current, and this writes one number.
        unsafe { self.wide_integer?(GL_TIMESTAMP, &mut time) };
        Some(time)
    }

    /// The times of two stamps, of which the second came later. `None` when it is not ready and we may not `wait`.
    pub fn read(&self, queries: [u32; 2], wait: bool) -> Option<[u64; 2]> {
        // SAFETY: the context is current, and each call writes one number. With a query buffer bound, our
        // pointers would be taken for offsets into it, so it is unbound meanwhile.
        unsafe {
            let mut buffer = 0;
            if self.bind_buffer.is_some() {
                (self.integer)(GL_QUERY_BUFFER_BINDING, &mut buffer);
            }
            let rebind = self.bind_buffer.filter(|_| buffer != 0);
            if let Some(bind) = rebind {
                bind(GL_QUERY_BUFFER, 0);
            }
            let get = |query, what| {
                let mut value = 0;
                (self.result)(query, what, &mut value);
                value
            };
            let times = (wait || get(queries[1], GL_QUERY_RESULT_AVAILABLE) != 0)
                .then(|| queries.map(|query| get(query, GL_QUERY_RESULT)));
            if let Some(bind) = rebind {
                bind(GL_QUERY_BUFFER, buffer as u32);
            }
            times
        }
    }
}
