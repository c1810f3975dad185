//! The functions of `libtorch_cpu` that the agent calls, as `ATen/record_function.h` declares them.

use crate::hook::Object;
use crate::intern::Interned;
use crate::ranges::Domain;
use std::ffi::c_char;
use std::sync::OnceLock;
use trace_vocabulary::Api;

/// An `at::RecordFunction`, which stands for one run of an operator or a range.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Record(pub usize);

/// `at::RecordFunctionCallback`.
#[repr(C)]
pub struct Callback {
    start: usize,
    end: extern "C" fn(Record, usize),
    sampling_probability: f64,
    scopes: [bool; 10],
    needs_inputs: bool,
    needs_outputs: bool,
    needs_ids: bool,
}

impl Callback {
    /// `start` is from [`start_callback`]. `end` is given the context that that returned.
    pub fn new(
        start: usize,
        end: extern "C" fn(Record, usize),
        scopes: [bool; 10],
        needs_inputs: bool,
    ) -> Self {
        Self {
            start,
            end,
            sampling_probability: 1.0,
            scopes,
            needs_inputs,
            needs_outputs: false,
            needs_ids: false,
        }
    }
}

/// The address of a start callback that calls `$start`, which takes a [`Record`] and returns the address of a context or
/// 0. C++ returns that in a `unique_ptr`, through a hidden pointer.
macro_rules! start_callback {
    ($start:path) => {{
        extern "C" fn start(result: &mut usize, record: $crate::apis::pytorch::library::Record) -> &mut usize {
            *result = $start(record);
            result
        }
        // On Arm the hidden pointer has a register of its own.
        #[cfg(target_arch = "aarch64")]
        #[unsafe(naked)]
        extern "C" fn entry() {
            std::arch::naked_asm!("mov x1, x0", "mov x0, x8", "b {}", sym start)
        }
        #[cfg(target_arch = "x86_64")]
        let entry = start;
        entry as *const () as usize
    }};
}
pub(super) use start_callback;

pub struct Library {
    add_global_callback: extern "C" fn(Callback) -> u64,
    pub disable_callback: extern "C" fn(u64),
    pub reenable_callback: extern "C" fn(u64),
    /// PyTorch's own number for the calling thread.
    pub current_thread_id: extern "C" fn() -> u64,
    pub name: unsafe extern "C" fn(Record) -> *const c_char,
    pub is_async: unsafe extern "C" fn(Record) -> bool,
    pub construct: unsafe extern "C" fn(Record, scope: u8),
    pub destroy: unsafe extern "C" fn(Record),
    /// Where operators nest.
    pub domain: Domain,
}

static LIBRARY: OnceLock<Library> = OnceLock::new();

#[inline(always)]
pub fn get() -> Option<&'static Library> {
    LIBRARY.get()
}

impl Library {
    /// `None` when it lacks any of the functions.
    pub fn adopt(object: &Object) -> Option<&'static Self> {
        let find = |name| Some(object.symbol(name)?.start);
        // SAFETY: each mangled name states its function's parameters, and the results are the header's.
        #[allow(clippy::missing_transmute_annotations)]
        let library = unsafe {
            use std::mem::transmute;
            Self {
                add_global_callback: transmute(find(
                    "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE",
                )?),
                disable_callback: transmute(find("_ZN2at15disableCallbackEm")?),
                reenable_callback: transmute(find("_ZN2at16reenableCallbackEm")?),
                current_thread_id: transmute(find("_ZN2at14RecordFunction15currentThreadIdEv")?),
                name: transmute(find("_ZNK2at14RecordFunction4nameEv")?),
                is_async: transmute(find("_ZNK2at14RecordFunction7isAsyncEv")?),
                construct: transmute(find("_ZN2at14RecordFunctionC1ENS_11RecordScopeE")?),
                destroy: transmute(find("_ZN2at14RecordFunctionD1Ev")?),
                domain: Domain::named(Api::Pytorch, Interned(0)),
            }
        };
        Some(LIBRARY.get_or_init(|| library))
    }

    /// Returns its handle.
    pub fn add_callback(&self, callback: Callback) -> u64 {
        (self.add_global_callback)(callback)
    }
}
