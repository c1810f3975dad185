//! One thread of another process, stopped with ptrace. It goes on as it would have when this is dropped.

#![allow(unsafe_code)]

use crate::registers::Registers;
use libc::{c_uint, user_regs_struct};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

/// A stopped system call returns this if the kernel is to run it again, unless a signal's handler runs first. It is from the
/// kernel's `include/linux/errno.h`, and never reaches a program.
const ERESTARTNOHAND: i64 = 514;
const NT_X86_XSTATE: usize = 0x202;
/// The System V ABI lets a function use this much below its stack pointer.
const RED_ZONE: u64 = 128;
const DIRECTION_FLAG: u64 = 1 << 10;
const STOP_LIMIT: Duration = Duration::from_secs(2);
const CALL_LIMIT: Duration = Duration::from_secs(10);

/// What calling a function disturbs, besides the general registers.
struct Saved {
    vectors: Vec<u8>,
    signal_mask: u64,
}

pub struct Tracee {
    tid: i32,
    pub registers: user_regs_struct,
    saved: Option<Saved>,
    /// A signal that it stopped for, and must still get.
    pending_signal: i32,
    /// Whether it was stopped by us alone, and not by a signal.
    pub is_ours: bool,
}

/// # Safety
/// `data` must be what the request expects, with room for what it writes.
unsafe fn ptrace(request: c_uint, tid: i32, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: the caller vouches for the data.
    if unsafe { libc::ptrace(request, tid, address, data) } < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

/// For the requests that take only a number.
fn request(request: c_uint, tid: i32, number: i32) -> io::Result<()> {
    // SAFETY: none of those touches our memory.
    unsafe { ptrace(request, tid, 0, number as usize) }
}

/// The signal that it stopped with, and whether that is a stop of ptrace's own.
fn wait_for_stop(tid: i32, limit: Duration) -> io::Result<(i32, bool)> {
    let (start, mut status) = (Instant::now(), 0);
    loop {
        // SAFETY: it writes one integer.
        match unsafe { libc::waitpid(tid, &mut status, libc::__WALL | libc::WNOHANG) } {
            ..0 => return Err(io::Error::last_os_error()),
            0 if start.elapsed() > limit => return Err(ErrorKind::TimedOut.into()),
            0 => std::thread::sleep(Duration::from_micros(20)),
            _ if libc::WIFSTOPPED(status) => {
                return Ok((libc::WSTOPSIG(status), status >> 16 == libc::PTRACE_EVENT_STOP));
            }
            _ => return Err(io::Error::from_raw_os_error(libc::ESRCH)),
        }
    }
}

impl Tracee {
    pub fn stop(tid: u32) -> io::Result<Self> {
        let tid = tid as i32;
        request(libc::PTRACE_SEIZE, tid, 0)?;
        request(libc::PTRACE_INTERRUPT, tid, 0)?;
        let (signal, is_event) = wait_for_stop(tid, STOP_LIMIT)?;
        // SAFETY: the struct is all integers.
        let registers = unsafe { std::mem::zeroed() };
        let pending_signal = if is_event { 0 } else { signal };
        let mut tracee = Self {
            tid,
            registers,
            saved: None,
            pending_signal,
            is_ours: is_event && signal == libc::SIGTRAP,
        };
        tracee.registers = tracee.read_registers()?;
        // Some calls, such as `epoll_wait`, fail at any stop. Have them begin again, as the others do by themselves.
        if tracee.is_ours
            && tracee.system_call().is_some()
            && tracee.registers.rax as i64 == -i64::from(libc::EINTR)
        {
            tracee.registers.rax = -ERESTARTNOHAND as u64;
            tracee.write_registers(&tracee.registers)?;
        }
        Ok(tracee)
    }

    /// The number and the arguments of the one that it is in, or has just made.
    pub fn system_call(&self) -> Option<(i64, [u64; 6])> {
        let user_regs_struct { orig_rax, rdi, rsi, rdx, r10, r8, r9, .. } = self.registers;
        (orig_rax as i64 >= 0).then_some((orig_rax as i64, [rdi, rsi, rdx, r10, r8, r9]))
    }

    pub fn registers_for_unwinding(&self) -> Registers {
        let user_regs_struct {
            rax,
            rbx,
            rcx,
            rdx,
            rsi,
            rdi,
            rbp,
            rsp,
            rip,
            r8,
            r9,
            r10,
            r11,
            r12,
            r13,
            r14,
            r15,
            ..
        } = self.registers;
        Registers::of_perf(
            [rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, rip, r8, r9, r10, r11, r12, r13, r14, r15].into_iter(),
        )
    }

    fn read_registers(&self) -> io::Result<user_regs_struct> {
        let mut registers = self.registers;
        // SAFETY: the request fills that struct.
        unsafe { ptrace(libc::PTRACE_GETREGS, self.tid, 0, &raw mut registers as usize) }.map(|()| registers)
    }

    fn write_registers(&self, registers: &user_regs_struct) -> io::Result<()> {
        // SAFETY: the request reads that struct.
        unsafe { ptrace(libc::PTRACE_SETREGS, self.tid, 0, std::ptr::from_ref(registers) as usize) }
    }

    /// Reads or writes its vector registers. Gives how many bytes they take.
    fn transfer_vectors(&self, request: c_uint, bytes: &mut [u8]) -> io::Result<usize> {
        let mut buffer = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        // SAFETY: the kernel keeps within the buffer, and sets its length.
        unsafe { ptrace(request, self.tid, NT_X86_XSTATE, &raw mut buffer as usize) }.map(|()| buffer.iov_len)
    }

    fn transfer_signal_mask(&self, request: c_uint, mut mask: u64) -> io::Result<u64> {
        // SAFETY: the kernel's signal set is one word.
        unsafe { ptrace(request, self.tid, size_of::<u64>(), &raw mut mask as usize) }.map(|()| mask)
    }

    /// Saves the rest of its state, and blocks signals, which wait until it is let go.
    fn prepare_for_calls(&mut self) -> io::Result<()> {
        let mut vectors = vec![0; 1 << 16];
        let length = self.transfer_vectors(libc::PTRACE_GETREGSET, &mut vectors)?;
        vectors.truncate(length);
        self.saved =
            Some(Saved { vectors, signal_mask: self.transfer_signal_mask(libc::PTRACE_GETSIGMASK, 0)? });
        // A call ends with a fault. If that signal were blocked, the kernel would remove the program's handler for it.
        self.transfer_signal_mask(libc::PTRACE_SETSIGMASK, !(1 << (libc::SIGSEGV - 1))).map(drop)
    }

    pub fn memory(&self) -> io::Result<File> {
        File::options().read(true).write(true).open(format!("/proc/{}/mem", self.tid))
    }

    /// Has it call a function, on the stack that ends at `top` or else on its own.
    pub fn call(&mut self, function: u64, args: &[u64], top: Option<u64>) -> io::Result<u64> {
        if self.saved.is_none() {
            self.prepare_for_calls()?;
        }
        let [rdi, rsi, rdx, rcx, r8, r9] = std::array::from_fn(|place| args.get(place).copied().unwrap_or(0));
        let rsp = (top.unwrap_or(self.registers.rsp - RED_ZONE) & !15) - 8;
        // It returns to address 0, and so stops.
        self.memory()?.write_all_at(&[0; 8], rsp)?;
        let (eflags, orig_rax) = (self.registers.eflags & !DIRECTION_FLAG, u64::MAX);
        self.write_registers(&user_regs_struct {
            rip: function,
            rsp,
            rdi,
            rsi,
            rdx,
            rcx,
            r8,
            r9,
            rax: 0,
            orig_rax,
            eflags,
            ..self.registers
        })?;
        loop {
            request(libc::PTRACE_CONT, self.tid, 0)?;
            let (signal, is_event) = wait_for_stop(self.tid, CALL_LIMIT).inspect_err(|_| {
                let _ = request(libc::PTRACE_INTERRUPT, self.tid, 0)
                    .and_then(|()| wait_for_stop(self.tid, STOP_LIMIT));
            })?;
            match (signal, self.read_registers()?) {
                _ if is_event => {}
                (libc::SIGSEGV, user_regs_struct { rip: 0, rax, .. }) => return Ok(rax),
                (libc::SIGSTOP, _) => self.pending_signal = signal,
                _ => {
                    return Err(io::Error::other(format!(
                        "a function that it was made to call got signal {signal}"
                    )));
                }
            }
        }
    }
}

impl Drop for Tracee {
    /// These fail only if the thread has been killed.
    fn drop(&mut self) {
        if let Some(Saved { mut vectors, signal_mask }) = self.saved.take() {
            let _ = self.write_registers(&self.registers);
            let _ = self.transfer_vectors(libc::PTRACE_SETREGSET, &mut vectors);
            let _ = self.transfer_signal_mask(libc::PTRACE_SETSIGMASK, signal_mask);
        }
        let _ = request(libc::PTRACE_DETACH, self.tid, self.pending_signal);
    }
}
