//! Gives CUDA's launches and waits their Python stacks.
//!
//! CUPTI reports calls later, from another thread. So in a Python program, it is also asked to call us during these.

use super::cupti::Cupti;
use super::generated::{CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API};
use crate::{python, sys};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use trace_vocabulary::{Api, Role};

/// Well above the highest id of a function in either domain. The ids are found by name, since releases add more.
const MAX_FUNCTION_ID: u32 = 2048;

pub fn enable_callbacks(cupti: &Cupti, subscriber: usize) {
    for domain in [CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API] {
        for id in 1..MAX_FUNCTION_ID {
            let mut name = std::ptr::null();
            // SAFETY: it leaves the pointer null, or points it to a constant C string. The subscriber is ours.
            unsafe {
                (cupti.callback_name)(domain, id, &mut name);
                let role =
                    Api::Cuda.description().role_of(str::from_utf8(sys::bytes_of(name)).unwrap_or_default());
                if role.is_some_and(Role::has_python_stack) {
                    (cupti.enable_callback)(1, subscriber, domain, id);
                }
            }
        }
    }
}

/// Call it on entry to one of those functions.
pub fn on_entry(correlation: u32) {
    /// A call of the runtime makes one of the driver, with the same id.
    static LAST: AtomicU32 = AtomicU32::new(0);
    if LAST.swap(correlation, Relaxed) != correlation {
        python::add_to_reported_call(Api::Cuda.correlation(correlation.into()));
    }
}
