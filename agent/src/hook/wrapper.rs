//! The wrappers that thunks call.
//!
//! To the calling convention, two functions differ only in how many words they take from the stack, and in which
//! registers hold their result. So one wrapper for each such pair serves every function. It passes on all the argument
//! registers and exactly the function's own stack words, and so never reads past the top of a small stack.

use super::invocation::{Hook, Invocation};
use super::shape::{Abi, Layout, ResultIn};
use crate::call::Call;

// Each of these is returned in the registers that one kind of `ResultIn` names. A `float` travels as the low half of
// a `double`, whose bits are only moved.
#[repr(C)]
struct TwoIntegers(usize, usize);
#[repr(C)]
struct Floats([f64; if cfg!(target_arch = "x86_64") { 2 } else { 4 }]);
#[repr(C)]
struct IntegerAndFloat(usize, f64);

/// The address of a wrapper for one number of stack words.
type Chooser = fn(ResultIn, has_handler: bool) -> Option<*const ()>;

macro_rules! word {
    ($name:ident) => {
        usize
    };
}

/// Adds to `$table` the [`Chooser`] for the stack words so far, then one for each further word.
macro_rules! wrappers {
    ([$($register:ident)*] [$($stack:ident)*] [$($more:ident)*] [$($table:expr),*]) => {
        wrappers!(@next [$($register)*] [$($stack)*] [$($more)*] [$($table,)* {
            type Real<R> = unsafe extern "C-unwind" fn(
                $(word!($register),)* f64, f64, f64, f64, f64, f64, f64, f64, $(word!($stack),)*
            ) -> R;

            unsafe extern "C-unwind" fn timed<R>(
                $($register: usize,)* f0: f64, f1: f64, f2: f64, f3: f64, f4: f64, f5: f64, f6: f64, f7: f64,
                hook: &'static Hook, _caller: usize, $($stack: usize,)*
            ) -> R {
                let _call = Call::enter(hook.call, stack_pointer(), true);
                // SAFETY: the function gets the registers and stack words that its caller gave.
                unsafe {
                    let real = std::mem::transmute::<usize, Real<R>>(hook.real);
                    real($($register,)* f0, f1, f2, f3, f4, f5, f6, f7, $($stack,)*)
                }
            }

            unsafe fn call_real(invocation: &Invocation) -> usize {
                let [$($register,)* $($stack,)* ..] = invocation.args;
                let [f0, f1, f2, f3, f4, f5, f6, f7] = invocation.floats;
                // SAFETY: as in `timed`, with changes that the handler vouches for.
                unsafe {
                    let real = std::mem::transmute::<usize, Real<usize>>(invocation.hook.real);
                    real($($register,)* f0, f1, f2, f3, f4, f5, f6, f7, $($stack,)*)
                }
            }

            unsafe extern "C-unwind" fn handled(
                $($register: usize,)* f0: f64, f1: f64, f2: f64, f3: f64, f4: f64, f5: f64, f6: f64, f7: f64,
                hook: &'static Hook, caller: usize, $($stack: usize,)*
            ) -> usize {
                let floats = [f0, f1, f2, f3, f4, f5, f6, f7];
                // SAFETY: the arguments are those of a call to the hook's function.
                unsafe { Invocation::handle(hook, caller, &[$($register,)* $($stack,)*], floats, call_real) }
            }

            (|result, has_handler| Some(match (result, has_handler) {
                (ResultIn::Integer, true) => handled as *const (),
                (_, true) => return None,
                (ResultIn::Integer, _) => timed::<usize> as *const (),
                (ResultIn::TwoIntegers, _) => timed::<TwoIntegers> as *const (),
                (ResultIn::Floats, _) => timed::<Floats> as *const (),
                (ResultIn::IntegerAndFloat, _) => timed::<IntegerAndFloat> as *const (),
            })) as Chooser
        }])
    };
    (@next $registers:tt $stack:tt [] [$($table:expr),*]) => {
        [$($table),*]
    };
    (@next $registers:tt [$($stack:ident)*] [$next:ident $($more:ident)*] $table:tt) => {
        wrappers!($registers [$($stack)* $next] [$($more)*] $table)
    };
}

#[inline(always)]
fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags));
    }
    pointer
}

/// The address of the wrapper for a function of this shape. There is none for a function that takes over 18 words from
/// the stack, or that has a handler and returns anything but an integer or a pointer.
pub fn choose(shape: &str, has_handler: bool) -> Option<usize> {
    macro_rules! table {
        ($($register:ident)*) => {
            wrappers!([$($register)*] [] [s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 s12 s13 s14 s15 s16 s17] [])
        };
    }
    #[cfg(target_arch = "x86_64")]
    let table = table!(a0 a1 a2 a3 a4 a5);
    #[cfg(target_arch = "aarch64")]
    let table = table!(a0 a1 a2 a3 a4 a5 a6 a7);
    let Layout { stack_words, result } = Layout::of(shape, Abi::OURS)?;
    table.get(stack_words)?(result, has_handler).map(|wrapper| wrapper as usize)
}

#[cfg(test)]
mod tests {
    use super::super::invocation::{Handler, Library};
    use super::super::thunk::find_or_add_thunk;
    use super::*;
    use trace_vocabulary::{Api, CallId};

    /// Calls a C function of the given shape through a real thunk, and compares the result with that of a direct call.
    macro_rules! assert_passes {
        ($shape:literal, $handler:expr, fn($($name:ident: $type:ty = $value:expr),*) -> $result:ty $body:block) => {{
            #[allow(clippy::too_many_arguments)]
            extern "C" fn real($($name: $type),*) -> $result $body
            let handler: Option<Handler> = $handler;
            let wrapper = choose($shape, handler.is_some()).unwrap();
            let mut hook = Hook::new(wrapper, real as *const () as usize, CallId(1), Library(0));
            hook.handler = handler;
            // SAFETY: a thunk has the signature of its function.
            let thunk: extern "C" fn($($type),*) -> $result = unsafe { std::mem::transmute(find_or_add_thunk(hook).unwrap()) };
            assert_eq!(thunk($($value),*), real($($value),*), "{}", $shape);
        }};
    }

    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    struct Pair<A, B>(A, B);

    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    struct Array<T, const N: usize>([T; N]);

    #[test]
    fn floats_and_structs_come_back_unchanged() {
        assert_passes!("i>f", None, fn(a: i64 = 3) -> f64 { a as f64 + 0.25 });
        assert_passes!("gg>g", None, fn(a: f32 = 1.5, b: f32 = -4.0) -> f32 { a * b });
        assert_passes!("i>{www}", None, fn(a: u32 = 7) -> Array<u32, 3> { Array([a, a + 1, a + 2]) });
        assert_passes!("f>{ff}", None, fn(a: f64 = 0.5) -> Pair<f64, f64> { Pair(a, -a) });
        assert_passes!("g>{gggg}", None, fn(a: f32 = 0.5) -> Array<f32, 4> { Array([a, 2.0, 3.0, -a]) });
        assert_passes!("if>{fi}", None, fn(a: i64 = 9, b: f64 = 2.5) -> Pair<f64, i64> { Pair(b, a) });
        assert_passes!(
            "iiiiii>{fff}",
            None,
            fn(a: i64 = 1, b: i64 = 2, c: i64 = 3, d: i64 = 4, e: i64 = 5, f: i64 = 6) -> Array<f64, 3> {
                Array([(a + 10 * b) as f64, (c + 10 * d) as f64, (e + 10 * f) as f64])
            }
        );
    }

    #[test]
    fn structs_arrive_whole_with_or_without_a_handler() {
        for handler in [None, Some(Invocation::recorded as Handler)] {
            assert_passes!(
                "i{iii}{www}{ff}iii{ii}w",
                handler,
                fn(a: u64 = 1,
                 id: Array<u64, 3> = Array([2, 3, 4]),
                 grid: Array<u32, 3> = Array([5, 6, 7]),
                 point: Pair<f64, f64> = Pair(8.0, 9.0),
                 b: u64 = 10,
                 c: u64 = 11,
                 d: u64 = 12,
                 pair: Pair<u64, u64> = Pair(13, 14),
                 e: u32 = 15)
                 -> u64 {
                    let text = format!("{a} {id:?} {grid:?} {point:?} {b} {c} {d} {pair:?} {e}");
                    crate::hash::hash(text.as_bytes(), [0; 2])
                }
            );
        }
    }

    #[test]
    fn every_function_in_the_table_has_a_wrapper() {
        for (call, name) in Api::ALL.into_iter().flat_map(CallId::all) {
            assert!(choose(call.signature().unwrap().shape, false).is_some(), "{name}");
        }
        assert_eq!((choose(&"i".repeat(40), false), choose(">f", true)), (None, None));
    }
}
