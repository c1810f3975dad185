//! Lends the agent the program's own unwinder, so that the agent need not load one.
//!
//! When an exception or a cancellation passes through a wrapper, Rust's clean-up code calls `_Unwind_*` functions. Linking
//! to libgcc_s for those would load the system's copy first, and a plug-in that ships a newer one could then not load.
//! So they are defined here, hidden from the program, and each calls the copy that the process has at that moment.
//!
//! There may be no copy, if the program's is linked statically. Or there may be several, and calling the one that is not
//! running would crash. In both cases every answer is 0, which means "nothing to clean up", and the exception passes over
//! the wrapper as a `longjmp` does.

use crate::hook::each_object;
use std::ops::ControlFlow;

type Function = unsafe extern "C-unwind" fn(usize, usize, usize) -> usize;

/// The result is not kept, since the library may be unloaded along with a plug-in.
fn find(name: &str) -> Option<Function> {
    let (mut first, mut copies) = (0, 0);
    each_object(|object| {
        let mut address = 0;
        if let Some(find) = object.finder() {
            find(name, &mut |symbol| address = object.address_of(symbol));
        }
        first = if copies == 0 { address } else { first };
        copies += usize::from(address != 0);
        ControlFlow::Continue(())
    });
    // A clean-up that has begun must be resumed, even if a second copy has been loaded since.
    let address = if copies == 1 || name == "_Unwind_Resume" { first } else { 0 };
    // SAFETY: it is 0, or one of the functions below, none of which takes more than three words.
    unsafe { std::mem::transmute::<usize, Option<Function>>(address) }
}

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp {}"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "b {}"
    };
}

macro_rules! forward {
    ($($name:ident)*) => {$(
        #[allow(non_snake_case, reason = "it is named after the function")]
        mod $name {
            unsafe extern "C-unwind" fn forward(a0: usize, a1: usize, a2: usize) -> usize {
                match super::find(stringify!($name)) {
                    // SAFETY: the function gets what its caller gave.
                    Some(real) => unsafe { real(a0, a1, a2) },
                    None => 0,
                }
            }

            // Rust has no attribute for a symbol that is named exactly but not exported.
            std::arch::global_asm!(
                ".text",
                ".balign 4",
                concat!(".globl ", stringify!($name)),
                concat!(".hidden ", stringify!($name)),
                concat!(stringify!($name), ":"),
                jump!(),
                sym forward,
            );
        }
    )*};
}

forward! {
    _Unwind_Backtrace _Unwind_DeleteException _Unwind_FindEnclosingFunction _Unwind_GetCFA _Unwind_GetDataRelBase
    _Unwind_GetIP _Unwind_GetIPInfo _Unwind_GetLanguageSpecificData _Unwind_GetRegionStart _Unwind_GetTextRelBase
    _Unwind_RaiseException _Unwind_Resume _Unwind_SetGR _Unwind_SetIP
}
