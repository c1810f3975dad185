//! Entry points that stand in for a library's functions, one for each real function.
//!
//! Thunk `n` finds `HOOKS[n]`, pushes its address and calls its wrapper. So the wrapper gets the caller's
//! registers untouched, and on the stack the hook, the caller's return address and the caller's own stack
//! arguments. The thunks are ordinary code in this file: nothing is ever made executable at run time.

use super::invocation::{Hook, Library};
use std::arch::global_asm;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use trace_vocabulary::{Api, CallId};

const THUNKS: usize = 1 << 14;
const THUNK_BYTES: usize = 16;

struct Hooks([UnsafeCell<MaybeUninit<Hook>>; THUNKS]);

// SAFETY: a hook is written once, by the thread that took its number, before anyone else can learn of it.
unsafe impl Sync for Hooks {}

static HOOKS: Hooks = Hooks([const { UnsafeCell::new(MaybeUninit::uninit()) }; THUNKS]);
static USED: AtomicUsize = AtomicUsize::new(0);
/// By call: the number, plus 1, of its newest hook.
static NEWEST: [AtomicU32; CallId::LIMIT] = [const { AtomicU32::new(0) }; CallId::LIMIT];

const _: () = assert!(size_of::<Hook>() == 64);

// Each thunk is 16 bytes, and finds its number from its own address. Nothing in the repeated part may
// depend on a counter or need aligning, since the assembler takes quadratic time and memory over that.
macro_rules! thunks {
    (each: [$($each:literal),*], common: [$($common:literal),*]) => {
        global_asm!(
            ".pushsection .text.trace_thunks,\"ax\",%progbits",
            ".balign 16",
            ".globl trace_thunks",
            ".hidden trace_thunks",
            ".type trace_thunks, %function",
            "trace_thunks:",
            ".cfi_startproc",
            ".rept {count}",
            $($each,)*
            ".endr",
            ".Ltrace_common:",
            $($common,)*
            ".cfi_endproc",
            ".size trace_thunks, . - trace_thunks",
            ".popsection",
            count = const THUNKS,
            hooks = sym HOOKS,
            is_idle = const std::mem::offset_of!(Hook, is_idle),
            real = const std::mem::offset_of!(Hook, real),
        );
    };
}

#[cfg(target_arch = "x86_64")]
thunks! {
    // The jump is spelt out so that it is always five bytes.
    each: ["endbr64", "lea r11, [rip - 11]", ".byte 0xe9", ".long .Ltrace_common - . - 4"],
    common: [
        "lea r10, [rip + trace_thunks]", "sub r11, r10", "lea r10, [rip + {hooks}]", "lea r11, [r10 + 4 * r11]",
        "cmp byte ptr [r11 + {is_idle}], 0", "jne .Ltrace_idle",
        "push r11", ".cfi_adjust_cfa_offset 8", "call [r11]", "pop r11", ".cfi_adjust_cfa_offset -8", "ret",
        ".Ltrace_idle:", "jmp [r11 + {real}]"
    ]
}

#[cfg(target_arch = "aarch64")]
thunks! {
    each: ["hint #34", "adr x17, #-4", "b .Ltrace_common", "nop"],
    common: [
        "adr x16, trace_thunks", "sub x17, x17, x16", "adrp x16, {hooks}", "add x16, x16, :lo12:{hooks}",
        "add x16, x16, x17, lsl #2", "ldrb w17, [x16, #{is_idle}]", "cbnz w17, .Ltrace_idle",
        "stp x16, x30, [sp, #-16]!", ".cfi_def_cfa_offset 16", ".cfi_offset x30, -8",
        "ldr x17, [x16]", "blr x17", "ldp x16, x30, [sp], #16", ".cfi_def_cfa_offset 0", ".cfi_restore x30", "ret",
        ".Ltrace_idle:", "ldr x17, [x16, #{real}]", "br x17"
    ]
}

unsafe extern "C" {
    static trace_thunks: [u8; THUNKS * THUNK_BYTES];
}

fn first_thunk() -> usize {
    &raw const trace_thunks as usize
}

pub fn is_thunk(address: usize) -> bool {
    address.wrapping_sub(first_thunk()) < THUNKS * THUNK_BYTES
}

/// The function that `address` stands in for, or else `address` itself.
pub fn real_behind(address: usize) -> usize {
    if !is_thunk(address) {
        return address;
    }
    // SAFETY: a thunk's address is given out only after its hook is written.
    unsafe { (*HOOKS.0[(address - first_thunk()) / THUNK_BYTES].get()).assume_init_ref() }.real
}

/// The hooks of a call, newest first, each with its thunk.
fn hooks_of(call: CallId) -> impl Iterator<Item = (&'static Hook, usize)> {
    let hook = |link: u32| {
        let number = (link as usize).checked_sub(1)?;
        // SAFETY: a number gets into a chain only after its hook is written, and then only its flag changes.
        Some((unsafe { (*HOOKS.0[number].get()).assume_init_ref() }, first_thunk() + number * THUNK_BYTES))
    };
    std::iter::successors(hook(NEWEST[usize::from(call.0)].load(Acquire)), move |(newer, _)| {
        hook(newer.previous)
    })
}

/// The thunk that already stands in for `real`.
pub fn existing(call: CallId, real: usize) -> Option<usize> {
    hooks_of(call).find(|(hook, _)| hook.real == real).map(|(_, thunk)| thunk)
}

/// The thunk for a hook's function, which is made unless it has one already. `None` when they have run out.
pub fn find_or_add_thunk(hook: Hook) -> Option<usize> {
    if let Some(thunk) = existing(hook.call, hook.real) {
        return Some(thunk);
    }
    let number = USED.fetch_add(1, Relaxed);
    let place = HOOKS.0.get(number)?;
    // SAFETY: the number is ours alone, and unpublished until the update below succeeds.
    let hook = unsafe { (*place.get()).write(hook) };
    let _ = NEWEST[usize::from(hook.call.0)].fetch_update(AcqRel, Acquire, |previous| {
        hook.previous = previous;
        Some(number as u32 + 1)
    });
    Some(first_thunk() + number * THUNK_BYTES)
}

/// Has the thunks of the calls that are not `wanted` jump straight to their functions.
pub fn use_only(wanted: impl Fn(Api, &str) -> bool) {
    for api in Api::ALL {
        for (call, name) in CallId::all(api) {
            hooks_of(call).for_each(|(hook, _)| hook.is_idle.store(!wanted(api, name), Relaxed));
        }
    }
}

impl Library {
    /// The address of one of this library's own functions, if it has been hooked.
    pub fn real(self, api: Api, name: &str) -> Option<usize> {
        let mut hooks = hooks_of(CallId::find(api, name.as_bytes())?);
        hooks.find(|(hook, _)| hook.provider == self).map(|(hook, _)| hook.real)
    }
}
