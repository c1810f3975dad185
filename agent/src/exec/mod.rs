//! Carries the agent into the programs that this one runs, and keeps it out of those that it would break.
//!
//! libc's own functions call each other directly, so every member of the family needs a wrapper. They can
//! run in a `vfork` child, so they use nothing but the stack.

mod environment;
mod next;
mod target;

pub use next::prepare;

use crate::sys::c::AT_FDCWD;
use crate::text::Text;
use crate::{link, seccomp, sys};
use environment::{List, with_environment};
use next::{EXECV, EXECVE, EXECVEAT, EXECVP, EXECVPE, FEXECVE, Next, POPEN, SPAWN, SPAWNP, SYSTEM};
use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_int, c_void};
use target::Target;
use trace_protocol::{Child, Hello};

type Path = *const c_char;

fn environ() -> List {
    // SAFETY: it is read as libc's own exec functions read it.
    unsafe { sys::environ }
}

/// Calls `run` with the environment that `target` should get, having warned the recorder if it is untraceable.
///
/// # Safety
/// `given` must be null or a valid environment.
unsafe fn replace_image(target: Target, given: List, run: impl FnOnce(List) -> usize) -> c_int {
    if let Some(obstacle) = target.obstacle {
        link::tell(Hello::Untraced { child: None, obstacle, path: target.path.bytes() });
    }
    // SAFETY: the caller vouches for the environment.
    unsafe { with_environment(given, target.obstacle, run) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execve(path: Path, args: List, given: List) -> c_int {
    // SAFETY: the program vouches for its arguments, and only the environment changes.
    unsafe {
        replace_image(Target::at(AT_FDCWD, path), given, |env| EXECVE.call([path as _, args as _, env as _]))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execv(path: Path, args: List) -> c_int {
    // SAFETY: as in `execve`.
    unsafe {
        let run =
            |env| if env == environ() { &EXECV } else { &EXECVE }.call([path as _, args as _, env as _]);
        replace_image(Target::at(AT_FDCWD, path), environ(), run)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvpe(file: Path, args: List, given: List) -> c_int {
    // SAFETY: as in `execve`.
    unsafe {
        replace_image(Target::on_path(file), given, |env| EXECVPE.call([file as _, args as _, env as _]))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvp(file: Path, args: List) -> c_int {
    // SAFETY: as in `execve`.
    unsafe {
        let run =
            |env| if env == environ() { &EXECVP } else { &EXECVPE }.call([file as _, args as _, env as _]);
        replace_image(Target::on_path(file), environ(), run)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fexecve(file: c_int, args: List, given: List) -> c_int {
    // SAFETY: as in `execve`.
    unsafe {
        replace_image(Target::at(file, c"".as_ptr()), given, |env| {
            FEXECVE.call([file as _, args as _, env as _])
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execveat(folder: c_int, path: Path, args: List, given: List, flags: c_int) -> c_int {
    // SAFETY: as in `execve`.
    unsafe {
        let run = |env| EXECVEAT.call([folder as _, path as _, args as _, env as _, flags as _]);
        replace_image(Target::at(folder, path), given, run)
    }
}

unsafe extern "C" fn execl_list(path: Path, args: List) -> c_int {
    // SAFETY: as in `execve`. This is the body of `execv`, which another library may have wrapped too.
    unsafe {
        replace_image(Target::at(AT_FDCWD, path), environ(), |env| {
            EXECVE.call([path as _, args as _, env as _])
        })
    }
}

unsafe extern "C" fn execlp_list(file: Path, args: List) -> c_int {
    // SAFETY: as in `execl_list`.
    unsafe {
        replace_image(Target::on_path(file), environ(), |env| EXECVPE.call([file as _, args as _, env as _]))
    }
}

unsafe extern "C" fn execle_list(path: Path, args: List) -> c_int {
    // SAFETY: as in `execl_list`. The environment follows the null that ends the arguments.
    unsafe {
        let given = *args.add(sys::strings(args).count() + 1).cast();
        replace_image(Target::at(AT_FDCWD, path), given, |env| EXECVE.call([path as _, args as _, env as _]))
    }
}

/// Defines a variadic function, which stable Rust cannot. It lays the arguments in registers just below
/// those on the stack, which makes them one array, and passes that to `$body`.
macro_rules! variadic {
    ($($name:ident => $body:ident),*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            naked_asm!(
                "pop r11", "push r9", "push r8", "push rcx", "push rdx", "push rsi", "mov rsi, rsp", "push r11",
                "call {}", "pop r11", "add rsp, 40", "push r11", "ret", sym $body,
            );
            #[cfg(target_arch = "aarch64")]
            naked_asm!(
                "stp x29, x30, [sp, #-80]!", "str x1, [sp, #24]", "stp x2, x3, [sp, #32]", "stp x4, x5, [sp, #48]",
                "stp x6, x7, [sp, #64]", "add x1, sp, #24", "bl {}", "ldp x29, x30, [sp], #80", "ret", sym $body,
            );
        }
    )*};
}

variadic!(execl => execl_list, execlp => execlp_list, execle => execle_list);

/// # Safety
/// The arguments must be valid for `posix_spawn`.
unsafe fn spawn(next: &Next, target: Target, pid: *mut u32, rest: [usize; 4], given: List) -> c_int {
    let mut own_pid = 0;
    let pid = if pid.is_null() { &raw mut own_pid } else { pid };
    let [path, actions, attributes, args] = rest;
    // SAFETY: only the environment changes, and after success `pid` holds the child's.
    unsafe {
        let run = |env| next.call([pid as _, path, actions, attributes, args, env as _]);
        let result = with_environment(given, target.obstacle, run) as c_int;
        if let Some(obstacle) = target.obstacle.filter(|_| result == 0) {
            let child = (!seccomp::is_confined()).then(|| Child { pid: *pid, parent: sys::pid() });
            link::tell(Hello::Untraced { child, obstacle, path: target.path.bytes() });
        }
        result
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_spawn(
    pid: *mut u32,
    path: Path,
    actions: usize,
    attributes: usize,
    args: List,
    given: List,
) -> c_int {
    // SAFETY: the program vouches for its arguments.
    unsafe {
        spawn(&SPAWN, Target::at(AT_FDCWD, path), pid, [path as _, actions, attributes, args as _], given)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_spawnp(
    pid: *mut u32,
    file: Path,
    actions: usize,
    attributes: usize,
    args: List,
    given: List,
) -> c_int {
    // SAFETY: the program vouches for its arguments.
    unsafe { spawn(&SPAWNP, Target::on_path(file), pid, [file as _, actions, attributes, args as _], given) }
}

/// `system` and `popen` pass on the process's own environment, which is not ours to change. So whatever
/// that has lost is exported by the shell instead, ahead of the command.
///
/// # Safety
/// `command` must be null or a C string, and `mode` valid for `next`.
unsafe fn through_shell(next: &Next, command: Path, mode: usize) -> usize {
    let mut exports = Text::<2048>::new();
    // SAFETY: libc keeps `environ` valid, and the program vouches for the rest.
    unsafe {
        environment::shell_exports(environ(), &mut exports);
        if command.is_null() || exports.bytes().is_empty() || exports.overflowed {
            return next.call([command as _, mode]);
        }
        let longer = [exports.bytes(), CStr::from_ptr(command).to_bytes_with_nul()].concat();
        let result = next.call([longer.as_ptr() as _, mode]);
        let _errno = sys::SavedErrno::new();
        drop(longer);
        result
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn system(command: Path) -> c_int {
    // SAFETY: the program vouches for its argument.
    unsafe { through_shell(&SYSTEM, command, 0) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn popen(command: Path, mode: Path) -> *mut c_void {
    // SAFETY: the program vouches for its arguments.
    unsafe { through_shell(&POPEN, command, mode as _) as _ }
}
