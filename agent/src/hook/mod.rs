//! Hooks a library, however it was loaded, by pointing its in-memory symbol table at our thunks.
//!
//! After that, lazy binding, later libraries and `dlsym` all find the thunks by themselves, so `dlopen` and
//! `dlsym` need no wrapping and we export none of the library's names. Slots that were bound before are
//! put right one by one.

mod object;
mod thunk;
mod wrapper;

pub use thunk::{Hook, Library, real_behind};
pub use wrapper::{Handler, Invocation, Returned};

use crate::text::Text;
use crate::{cuda, libc, link, opencl, opengl, settings, thread, vulkan};
use object::{Object, Symbol, each_object};
use std::ffi::{CStr, c_char};
use std::fmt;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use trace_ringbuf::{Message, Status};
use trace_vocabulary::{Api, CallId, Signature, library_stem};

/// The API for whose sake the library at `path` is hooked.
fn interest_in(path: &[u8]) -> Option<Api> {
    match library_stem(path) {
        b"libcupti" => Some(Api::Cuda),
        _ => Api::of_library(path).filter(|&api| api != Api::Cuda),
    }
}

/// The path of each loaded object.
pub fn loaded_libraries() -> Vec<Vec<u8>> {
    let mut paths = Vec::new();
    each_object(|object| {
        paths.push(object.path().to_vec());
        Continue(())
    });
    paths
}

fn handler(signature: Signature) -> Option<Handler> {
    match signature.api {
        Api::OpenCl => opencl::handler(signature.name),
        Api::OpenGl => opengl::handler(signature.name),
        Api::Vulkan => vulkan::handler(signature.name),
        Api::Cuda => Some(cuda::yield_to_program),
        _ => None,
    }
}

/// Hooks every library of interest that has been loaded since the last scan.
pub fn scan() {
    static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
    static LIBC_SEEN: [AtomicUsize; libc::SONAMES.len()] = [const { AtomicUsize::new(0) }; _];
    let mut first = true;
    each_object(|object| {
        if std::mem::take(&mut first) && LOADS_SEEN.swap(object.loads, Relaxed) == object.loads {
            return Break(());
        }
        if let Some(place) = libc::SONAMES.iter().position(|&name| object.soname() == Some(name))
            && LIBC_SEEN[place].swap(object.base, Relaxed) != object.base
            && link::arena().is_some()
            && let Err(reason) = hook_libc(object)
            && settings::traces(Api::Osrt)
        {
            refuse(object, Api::Osrt, reason);
        }
        let api = interest_in(object.path()).or_else(|| interest_in(object.soname()?));
        if let Some(api) = api.filter(|&api| settings::traces(api)) {
            // Vulkan's loader comes to us, so there is only the question of whether it will.
            match if api == Api::Vulkan { meet_vulkan(object) } else { hook(object, api) } {
                // CUDA's events do not come through hooks.
                _ if api == Api::Cuda => {}
                Ok(false) => {}
                Ok(true) => thread::report(Message::Hooked {
                    api,
                    address: object.code().start as u64,
                    path: object.path(),
                }),
                Err(reason) => refuse(object, api, reason),
            }
        }
        Continue(())
    });
}

fn meet_vulkan(loader: &Object) -> Result<bool, &'static str> {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    let is_new = LAST.swap(loader.base, Relaxed) != loader.base;
    // This only shows a failed search for a driver, and the layer works without it.
    let _ = hook(loader, Api::Vulkan);
    is_new.then(vulkan::obstacle).flatten().map_or(Ok(is_new), Err)
}

fn refuse(object: &Object, api: Api, reason: &str) {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    if LAST.swap(object.base, Relaxed) != object.base {
        let path = str::from_utf8(object.path()).unwrap_or("a library");
        report(api, Status::NotHooked, format_args!("{path} could not be hooked: {reason}"));
    }
}

pub fn report(api: Api, status: Status, detail: fmt::Arguments) {
    thread::report(Message::Status { api, status, detail: Text::<512>::format(detail).bytes() });
}

const READ_ONLY: &str = "the system forbids writing to its symbol table";
const OUT_OF_THUNKS: &str = "the process has loaded more functions than the agent has entry points";

/// False when the library was hooked already.
fn hook(library: &Object, api: Api) -> Result<bool, &'static str> {
    let (table, symbols) = library.symbols().ok_or("it has no dynamic symbol table")?;
    let mut unlocked = None;
    for (symbol, name) in symbols.filter(|(_, name)| api != Api::Vulkan || vulkan::is_hooked_in_loader(name))
    {
        // SAFETY: the pointer is into the symbol table, which only this scan changes.
        let value = unsafe { (*symbol).is_defined_function().then_some((*symbol).value) };
        let Some((value, call)) = value.and_then(|value| Some((value, CallId::find(api, name)?))) else {
            continue;
        };
        let real = library.base.wrapping_add(value);
        if thunk::is_thunk(real) {
            return Ok(false);
        }
        if unlocked.is_none() {
            unlocked = Some(library.unlock(table.clone()).map_err(|_| READ_ONLY)?);
        }
        let thunk = thunk::stand_in(call, real, Library(library.base)).ok_or(OUT_OF_THUNKS)?;
        // SAFETY: the table is unlocked.
        unsafe { repoint(library, symbol, thunk) };
    }
    unlocked.ok_or("it defines none of the API's functions")?;
    rebind_users(library, api).map(|()| true)
}

/// Every process pays for this, so it looks up the few names that it wants.
fn hook_libc(library: &Object) -> Result<(), &'static str> {
    thread::exit_key();
    let ((table, _), find) = library.symbols().zip(library.finder()).ok_or("it has no GNU hash table")?;
    let unlocked = library.unlock(table).map_err(|_| READ_ONLY)?;
    // SAFETY: the pointer is into the symbol table, which only this scan changes.
    let address = |symbol: *mut Symbol| library.base.wrapping_add(unsafe { (*symbol).value });
    for (call, name) in CallId::all(Api::Osrt) {
        let Some(plan) = libc::plan(name, call) else { continue };
        let mut attempt = 0;
        plan.attempt.inspect(|name| find(name, &mut |symbol| attempt = address(symbol)));
        // An old libc has stubs of the lock functions, which lead to libpthread's.
        if plan.attempt.is_some() && attempt == 0 {
            continue;
        }
        find(name, &mut |symbol| {
            let mut hook = Hook::new(plan.wrapper, address(symbol), call, Library(library.base));
            hook.attempt = attempt;
            if let Some(thunk) = thunk::existing(call, hook.real).or_else(|| thunk::add(hook)) {
                // SAFETY: the table is unlocked.
                unsafe { repoint(library, symbol, thunk) };
            }
        });
    }
    drop(unlocked);
    rebind_users(library, Api::Osrt)?;
    // It has taken libc's addresses for itself before any library's first instruction.
    let mut is_sanitized = false;
    each_object(|object| {
        for name in ["__asan_init", "__tsan_init", "__msan_init"] {
            object.finder().inspect(|find| find(name, &mut |_| is_sanitized = true));
        }
        Continue(())
    });
    if is_sanitized { Err("a sanitizer calls most of its blocking functions directly") } else { Ok(()) }
}

/// # Safety
/// `symbol` must be one of the library's, and writable.
unsafe fn repoint(library: &Object, symbol: *mut Symbol, thunk: usize) {
    // SAFETY: a concurrent lookup sees the old address or the new, and both work.
    unsafe { AtomicUsize::from_ptr(&raw mut (*symbol).value) }
        .store(thunk.wrapping_sub(library.base), Release);
}

fn rebind_users(library: &Object, api: Api) -> Result<(), &'static str> {
    let (code, mut all_rebound) = (library.code(), true);
    each_object(|user| {
        // The library's references to itself are its own business, as ours are, and not the program's calls.
        if user.base != library.base && !user.code().contains(&(scan as *const () as usize)) {
            all_rebound &= rebind(user, api, &code);
        }
        Continue(())
    });
    all_rebound.then_some(()).ok_or("the system forbids writing to the tables of its callers")
}

/// Points the slots of `user` that are already bound into `code` at the thunks.
fn rebind(user: &Object, api: Api, code: &std::ops::Range<usize>) -> bool {
    let (mut unlocked, mut all_rebound) = (None::<object::Unlocked>, true);
    user.each_bound_slot(code, |slot, name| {
        // SAFETY: the slot is an aligned, mapped word.
        let bound = unsafe { slot.read() };
        let Some(thunk) = CallId::find(api, name).and_then(|call| thunk::existing(call, bound)) else {
            return;
        };
        if unlocked.as_ref().is_none_or(|open| !open.pages.contains(&slot.addr())) {
            drop(unlocked.take());
            unlocked = user.unlock(slot.addr()..slot.addr() + size_of::<usize>()).ok();
        }
        match unlocked {
            // SAFETY: the slot is writable, and a concurrent call through it works with either address.
            Some(_) => unsafe { AtomicUsize::from_ptr(slot) }.store(thunk, Release),
            None => all_rebound = false,
        }
    });
    all_rebound
}

/// What to give a program that asked `library` for the function `name`, and would have got `real`.
/// A null result and an unknown name pass through.
///
/// # Safety
/// `name` must be null or a C string.
pub unsafe fn stand_in_for(api: Api, library: Library, name: *const c_char, real: usize) -> usize {
    static RAN_OUT: AtomicBool = AtomicBool::new(false);
    if real == 0 || name.is_null() {
        return real;
    }
    // SAFETY: the caller vouches for the string.
    let Some(call) = CallId::find(api, unsafe { CStr::from_ptr(name) }.to_bytes()) else { return real };
    thunk::stand_in(call, real, library).unwrap_or_else(|| {
        if !RAN_OUT.swap(true, Relaxed) {
            report(api, Status::NotHooked, format_args!("{OUT_OF_THUNKS}"));
        }
        real
    })
}
