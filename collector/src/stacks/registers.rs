//! A thread's registers, by their DWARF numbers. All that unwinding knows of an architecture is here.

use trace_ringbuf::Site;

#[cfg(target_arch = "x86_64")]
mod numbers {
    pub const FP: usize = 6;
    pub const SP: usize = 7;
    pub const PC: usize = 16;
    /// Where tables put a return address.
    pub const LINK: usize = 16;
    /// Which of perf's registers to ask for, and the DWARF number of each in the order that they come.
    pub const PERF_MASK: u64 = 0xff_01ff;
    pub const PERF_ORDER: [usize; PC + 1] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15];
}

#[cfg(target_arch = "aarch64")]
mod numbers {
    pub const FP: usize = 29;
    pub const LINK: usize = 30;
    pub const SP: usize = 31;
    pub const PC: usize = 32;
    pub const PERF_MASK: u64 = (1 << 33) - 1;
    pub const PERF_ORDER: [usize; PC + 1] = [
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27,
        28, 29, 30, 31, 32,
    ];
}

pub use numbers::*;

pub const IS_ARM: bool = cfg!(target_arch = "aarch64");

/// On Arm a return address may carry a signature, in the bits above those of the kernel's address space.
pub fn without_signature(address: u64) -> u64 {
    // The kernel puts a program's name at the top of its first stack, and so of that space.
    let top = || rustix::param::linux_execfn().as_ptr() as u64;
    if IS_ARM { address & (top().next_power_of_two() - 1) } else { address }
}

#[derive(Clone, Copy)]
pub struct Registers {
    values: [u64; PC + 1],
    /// A bit for each.
    known: u64,
}

impl Registers {
    pub const UNKNOWN: Self = Self { values: [0; PC + 1], known: 0 };

    pub fn of_perf(values: impl Iterator<Item = u64>) -> Self {
        PERF_ORDER
            .into_iter()
            .zip(values)
            .fold(Self::UNKNOWN, |all, (number, value)| all.with(number, Some(value)))
    }

    /// Those that an Arm kernel saved in the `rt_sigframe` at `sp`. They are in perf's order.
    pub fn of_arm_signal(sp: u64, read: &impl Fn(u64) -> Option<u64>) -> Self {
        /// Past a `siginfo`, the head of a `ucontext`, and the fault address of its `sigcontext`.
        const OFFSET: u64 = 128 + 176 + 8;
        Self::of_perf((0..).map_while(|place| read(sp.wrapping_add(OFFSET + 8 * place))))
    }

    pub fn of_site(Site { pc, sp, fp }: Site) -> Self {
        Self::UNKNOWN.with(PC, Some(pc)).with(SP, Some(sp)).with(FP, Some(fp))
    }

    pub fn get(&self, number: usize) -> Option<u64> {
        self.values.get(number).copied().filter(|_| self.known >> number & 1 != 0)
    }

    #[inline]
    pub fn set(&mut self, number: usize, value: Option<u64>) {
        if let Some(place) = self.values.get_mut(number) {
            *place = value.unwrap_or(0);
            self.known = self.known & !(1 << number) | u64::from(value.is_some()) << number;
        }
    }

    pub fn with(mut self, number: usize, value: Option<u64>) -> Self {
        self.set(number, value);
        self
    }
}
