//! ITT's domains and string handles.
//!
//! They are structs that the program reads too. ITT's linked part makes those that come before its first event, and we
//! make the rest. Each has a field that is reserved for the tool, in which we keep our own number for it.

use super::generated::{__itt_domain, __itt_global, __itt_string_handle};
use crate::intern::{Interned, Registry};
use crate::ranges::Domain;
use crate::{link, sys};
use std::ffi::{CString, c_char};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use trace_ringbuf::MAX_NAME;
use trace_vocabulary::{Api, LossCause};

/// By the number of a name: the address of the struct that we made for it. PyTorch asks for a handle for every range.
static DOMAINS: Registry<usize> = Registry::new();
static STRINGS: Registry<usize, { 1 << 14 }> = Registry::new();

/// # Safety
/// `text` must be null or a C string.
#[cold]
unsafe fn intern(text: *const c_char) -> Interned {
    let _errno = sys::SavedErrno::new();
    // SAFETY: the caller vouches for the string.
    let text = unsafe { sys::bytes_of(text) };
    let string = Interned::new(&text[..text.len().min(MAX_NAME)]);
    if string == Interned::OVERFLOW || text.len() > MAX_NAME {
        link::count_lost(LossCause::Shortened, Api::Itt, 1);
    }
    string
}

/// The struct for a name, which `make` makes from a lasting copy of the name if there is none yet. Null for null.
///
/// # Safety
/// `name` must be null or a C string.
unsafe fn find_or_make<T, const BUCKETS: usize>(
    made: &Registry<usize, BUCKETS>,
    name: *const c_char,
    make: impl FnOnce(*const c_char, Interned) -> T,
) -> *mut T {
    if name.is_null() {
        return std::ptr::null_mut();
    }
    // SAFETY: the caller vouches for the name.
    let (_errno, name) = (sys::SavedErrno::new(), unsafe { intern(name) });
    if let Some(&address) = made.get(name.0.into()) {
        return address as *mut T;
    }
    let copy = CString::new(name.text()).unwrap_or_default().into_raw();
    let fresh = Box::into_raw(Box::new(make(copy, name)));
    made.insert(name.0.into(), fresh as usize);
    fresh
}

/// # Safety
/// `name` must be null or a C string.
pub unsafe extern "C" fn create_domain(name: *const c_char) -> *mut __itt_domain {
    // SAFETY: the caller vouches for the name. A program skips the events of a domain whose flags are 0.
    unsafe {
        find_or_make(&DOMAINS, name, |copy, name| {
            let lane = Domain::named(Api::Itt, name).lane() as i32;
            __itt_domain { flags: 1, nameA: copy, extra1: lane, ..Default::default() }
        })
    }
}

/// # Safety
/// `name` must be null or a C string.
pub unsafe extern "C" fn create_string(name: *const c_char) -> *mut __itt_string_handle {
    let make = |copy, name: Interned| __itt_string_handle {
        strA: copy,
        extra1: name.0 as i32,
        ..Default::default()
    };
    // SAFETY: the caller vouches for the name.
    unsafe { find_or_make(&STRINGS, name, make) }
}

/// Numbers those that ITT's linked part has made, so that their first use in a task allocates nothing.
///
/// # Safety
/// `global` must be valid, and its lock held.
pub unsafe fn adopt_existing(global: *const __itt_global) {
    // SAFETY: the caller vouches for the lists.
    unsafe {
        let (mut domain, mut string) = ((*global).domain_list, (*global).string_list);
        while !domain.is_null() {
            domain_of(domain);
            domain = (*domain).next;
        }
        while !string.is_null() {
            name_of(string);
            string = (*string).next;
        }
    }
}

/// The number in a reserved field. If that is still 0, `look_up` gives it.
///
/// # Safety
/// The field must be valid, and no one else's to use.
#[inline(always)]
unsafe fn number_in(field: *mut i32, look_up: impl FnOnce() -> u32) -> u32 {
    // SAFETY: the caller vouches for the field. Threads that race store the same number.
    let field = unsafe { AtomicI32::from_ptr(field) };
    if field.load(Relaxed) == 0 {
        field.store(look_up() as i32, Relaxed);
    }
    field.load(Relaxed) as u32
}

/// # Safety
/// `domain` must be one of ITT's.
#[inline(always)]
pub unsafe fn domain_of(domain: *mut __itt_domain) -> Domain {
    // SAFETY: the caller vouches for the domain, whose name is a C string.
    let lane = unsafe {
        number_in(&raw mut (*domain).extra1, || {
            Domain::named(Api::Itt, intern((*domain).nameA)).lane() as u32
        })
    };
    Domain(lane as usize)
}

/// # Safety
/// `string` must be null or one of ITT's string handles.
#[inline(always)]
pub unsafe fn name_of(string: *mut __itt_string_handle) -> Interned {
    if string.is_null() {
        return Interned(0);
    }
    // SAFETY: the caller vouches for the handle, whose text is a C string.
    Interned(unsafe { number_in(&raw mut (*string).extra1, || intern((*string).strA).0) })
}
