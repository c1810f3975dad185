//! Points a library's functions, and the slots of those who call them, at thunks.

use super::invocation::{Handler, Hook, Invocation, Library};
use super::object::{Object, Symbol, Unlocked, each_object};
use super::{thunk, wrapper};
use crate::{python, session, sys, thread};
use std::ffi::c_char;
use std::ops::ControlFlow::Continue;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use trace_ringbuf::{Message, Status};
use trace_vocabulary::{Api, CallId, Role};

const OUT_OF_THUNKS: &str = "the process has loaded more functions than the agent has entry points";

/// How to wrap the functions that the table lists for an API.
pub struct Wrapping {
    pub api: Api,
    /// Gives the handler for a function that needs more than being timed.
    pub handler: fn(name: &str) -> Option<Handler>,
}

impl Wrapping {
    /// Hooks all of a library's functions, and tells the recorder how that went.
    pub fn follow(&self, library: &Object) {
        match self.hook(library, |_| true) {
            // A recorder that has just attached does not know what an earlier one hooked.
            Ok(is_new) if is_new || session::late().is_some() => report_hooked(library, self.api),
            Ok(_) => {}
            Err(reason) => report_failure(library, self.api, reason),
        }
    }

    /// Hooks those of a library's functions that are `wanted`. `Ok(false)` when it was hooked already.
    pub fn hook(&self, library: &Object, wanted: impl Fn(&[u8]) -> bool) -> Result<bool, &'static str> {
        let mut table = None;
        for (symbol, name) in library.functions().ok_or("it has no dynamic symbol table")? {
            let Some(call) = wanted(name).then(|| CallId::find(self.api, name)).flatten() else { continue };
            let real = library.address_of(symbol);
            if thunk::is_thunk(real) {
                return Ok(false);
            }
            let table = match &mut table {
                Some(table) => table,
                None => table.insert(unlock_symbols(library)?),
            };
            table.point(symbol, self.thunk_for(call, real, Library(library.base())).ok_or(OUT_OF_THUNKS)?);
        }
        table.ok_or("it defines none of the API's functions")?;
        rebind_callers(library, self.api).map(|()| true)
    }

    /// What to give a program that asked `library` for the function `name`, and would have got `real`. A null result
    /// and an unknown name pass through.
    ///
    /// # Safety
    /// `name` must be null or a C string.
    pub unsafe fn wrap_lookup(&self, library: Library, name: *const c_char, real: usize) -> usize {
        static RAN_OUT: AtomicBool = AtomicBool::new(false);
        // SAFETY: the caller vouches for the string.
        let call = (real != 0).then(|| CallId::find(self.api, unsafe { sys::bytes_of(name) })).flatten();
        let Some(call) = call else { return real };
        self.thunk_for(call, real, library).unwrap_or_else(|| {
            if !RAN_OUT.swap(true, Relaxed) {
                thread::report_status(self.api, Status::NotHooked, format_args!("{OUT_OF_THUNKS}"));
            }
            real
        })
    }

    /// The thunk for `real`, which is the same however the program came by it. `None` when thunks have run out.
    ///
    /// A function for which there is no wrapper is reported and left as it is. That costs the others nothing.
    fn thunk_for(&self, call: CallId, real: usize, library: Library) -> Option<usize> {
        if thunk::is_thunk(real) {
            return Some(real);
        }
        if let Some(thunk) = thunk::existing(call, real) {
            return Some(thunk);
        }
        let signature = call.signature()?;
        let has_python_stack = python::has_frames()
            && self.api.description().role_of(signature.name).is_some_and(Role::has_python_stack);
        let handler = (self.handler)(signature.name).or(has_python_stack.then_some(Invocation::recorded));
        let Some(wrapper) = wrapper::choose(signature.shape, handler.is_some()) else {
            let detail =
                format_args!("trace cannot pass on the arguments or the result of {}", signature.name);
            thread::report_status(self.api, Status::NotHooked, detail);
            return Some(real);
        };
        let mut hook = Hook::new(wrapper, real, call, library);
        (hook.handler, hook.shape, hook.has_python_stack) = (handler, signature.shape, has_python_stack);
        thunk::find_or_add_thunk(hook)
    }
}

pub fn report_hooked(library: &Object, api: Api) {
    thread::report(Message::Hooked { api, address: library.code().start as u64, path: library.path() });
}

/// Says nothing if the last failure was of the same library.
pub fn report_failure(library: &Object, api: Api, reason: &str) {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    if LAST.swap(library.base(), Relaxed) != library.base() {
        let path = str::from_utf8(library.path()).unwrap_or("a library");
        thread::report_status(api, Status::NotHooked, format_args!("{path} could not be hooked: {reason}"));
    }
}

/// A library's symbol table, which is writable while this exists.
pub struct WritableSymbols {
    base: usize,
    _unlocked: Unlocked,
}

pub fn unlock_symbols(library: &Object) -> Result<WritableSymbols, &'static str> {
    let table = library.symbol_table().ok_or("it has no dynamic symbol table")?;
    let unlocked = library.unlock(table).map_err(|_| "the system forbids writing to its symbol table")?;
    Ok(WritableSymbols { base: library.base(), _unlocked: unlocked })
}

impl WritableSymbols {
    /// Makes one of this library's symbols lead to `address`. A concurrent lookup finds the old address or the new.
    pub fn point(&self, symbol: Symbol, address: usize) {
        symbol.value().store(address.wrapping_sub(self.base) as u64, Release);
    }
}

/// Points every slot that the loader has already bound to one of the library's hooked functions at its thunk.
pub fn rebind_callers(library: &Object, api: Api) -> Result<(), &'static str> {
    let (code, mut all_rebound) = (library.code(), true);
    each_object(|caller| {
        // Neither the library's calls to itself nor the agent's are the program's.
        if caller.base() != library.base() && !caller.code().contains(&(rebind as *const () as usize)) {
            all_rebound &= rebind(caller, api, &code);
        }
        Continue(())
    });
    all_rebound.then_some(()).ok_or("the system forbids writing to the tables of its callers")
}

/// False when one of the caller's slots that lead into `code` could not be written.
fn rebind(caller: &Object, api: Api, code: &Range<usize>) -> bool {
    let (mut unlocked, mut all_rebound) = (None::<Unlocked>, true);
    caller.each_bound_slot(code, |slot, name| {
        // SAFETY: the slot is an aligned, mapped word.
        let bound = unsafe { slot.read() };
        let Some(thunk) = CallId::find(api, name).and_then(|call| thunk::existing(call, bound)) else {
            return;
        };
        if unlocked.as_ref().is_none_or(|open| !open.pages.contains(&slot.addr())) {
            drop(unlocked.take());
            unlocked = caller.unlock(slot.addr()..slot.addr() + size_of::<usize>()).ok();
        }
        match unlocked {
            // SAFETY: the slot is writable, and a concurrent call through it works with either address.
            Some(_) => unsafe { AtomicUsize::from_ptr(slot) }.store(thunk, Release),
            None => all_rebound = false,
        }
    });
    all_rebound
}
