//! Points libc's symbols at their wrappers.

use super::guards::guard_for;
use super::wrapper::Plan;
use crate::hook::{self, Hook, Library, Object, each_object};
use crate::thread;
use std::ops::ControlFlow::Continue;
use trace_vocabulary::{Api, CallId};

/// The libraries that make up libc. Before glibc 2.34 its functions were spread over all three.
pub const SONAMES: [&[u8]; 3] = [b"libc.so.6", b"libpthread.so.0", b"librt.so.1"];

/// Says how an API wraps one of libc's functions. With `None`, the function gets the core's guard, if it has one.
pub type LibcWrappers = fn(name: &str, call: CallId) -> Option<Plan>;

/// Every process pays for this, so it looks up the few names that it wants and does not go through all the symbols.
pub fn hook(library: &Object, wrappers: Option<LibcWrappers>) -> Result<(), &'static str> {
    thread::exit_key();
    let find = library.finder().ok_or("it has no GNU hash table")?;
    let table = hook::unlock_symbols(library)?;
    // This API's list has the guarded functions too.
    for (call, name) in CallId::all(Api::Osrt) {
        let Some(plan) = wrappers.and_then(|plan| plan(name, call)).or_else(|| guard_for(name)) else {
            continue;
        };
        let mut try_lock = 0;
        if let Some(name) = plan.try_lock {
            find(name, &mut |symbol| try_lock = library.address_of(symbol));
            // An old libc has only stubs of the lock functions, which lead to libpthread's.
            if try_lock == 0 {
                continue;
            }
        }
        find(name, &mut |symbol| {
            let mut hook = Hook::new(plan.wrapper, library.address_of(symbol), call, Library(library.base()));
            hook.try_lock = try_lock;
            if let Some(thunk) = hook::find_or_add_thunk(hook) {
                table.point(symbol, thunk);
            }
        });
    }
    drop(table);
    hook::rebind_callers(library, Api::Osrt)?;
    if has_sanitizer() { Err("a sanitizer calls most of its blocking functions directly") } else { Ok(()) }
}

/// A sanitizer looks up libc's functions before any library's first instruction, and so before we can hook them.
fn has_sanitizer() -> bool {
    let mut is_found = false;
    each_object(|object| {
        if let Some(find) = object.finder() {
            for name in ["__asan_init", "__tsan_init", "__msan_init"] {
                find(name, &mut |_| is_found = true);
            }
        }
        Continue(())
    });
    is_found
}
