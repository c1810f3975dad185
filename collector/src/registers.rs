//! A thread's registers, by their DWARF numbers. All that unwinding knows of an architecture is here.

use trace_ringbuf::{Site, StackWord};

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
    // The program's name is at the top of the main stack, so its address shows how many address bits are in use.
    let top = || rustix::param::linux_execfn().as_ptr() as u64;
    if IS_ARM { address & (top().next_power_of_two() - 1) } else { address }
}

/// A copy of the top of a stack, which notes every word and register that unwinding has depended on.
///
/// Unwinding is repeatable: another copy that agrees in just those gives the same frames.
pub struct StackReader<'a> {
    /// The address of the first word.
    bottom: u64,
    words: &'a [u64],
    /// In the order in which they were read.
    pub words_used: &'a mut Vec<StackWord>,
    /// A bit for each register whose value as captured has been used.
    pub registers_used: u64,
    /// Unwinding tried to read past the end of the copy.
    pub has_run_out: bool,
}

impl<'a> StackReader<'a> {
    pub fn new(bottom: u64, words: &'a [u64], words_used: &'a mut Vec<StackWord>) -> Self {
        words_used.clear();
        Self { bottom, words, words_used, registers_used: 0, has_run_out: false }
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    #[inline]
    pub fn read(&mut self, address: u64) -> Option<u64> {
        let place = address.checked_sub(self.bottom).filter(|offset| offset % 8 == 0)? as usize / 8;
        let Some(&value) = self.words.get(place) else {
            self.has_run_out = true;
            return None;
        };
        self.words_used.push(StackWord { place, value });
        Some(value)
    }
}

/// The registers of one frame. A register that was saved on the stack is read only when it is needed, which is rare.
#[derive(Clone, Copy)]
pub struct Registers {
    values: [u64; PC + 1],
    /// A bit for each register that is known.
    known: u64,
    /// A bit for each register whose entry in `values` is the address where it was saved, not its value.
    saved: u64,
    /// A bit for each register that still has the value that it was captured with.
    captured: u64,
}

impl Registers {
    pub const UNKNOWN: Self = Self { values: [0; PC + 1], known: 0, saved: 0, captured: 0 };

    fn captured(values: impl Iterator<Item = (usize, u64)>) -> Self {
        let mut all = Self::UNKNOWN;
        for (number, value) in values {
            all.set(number, Some(value));
        }
        Self { captured: all.known, ..all }
    }

    pub fn of_perf(values: impl Iterator<Item = u64>) -> Self {
        Self::captured(PERF_ORDER.into_iter().zip(values))
    }

    /// The caller's, for code with no unwind tables. Generated code and Go have none, but do keep frame pointers.
    pub fn above_frame(frame: u64, stack: &mut StackReader) -> Self {
        let (fp, pc) = (stack.read(frame), stack.read(frame.wrapping_add(8)));
        Self::UNKNOWN.with(FP, fp).with(PC, pc).with(SP, frame.checked_add(16))
    }

    pub fn of_site(Site { pc, sp, fp }: Site) -> Self {
        Self::captured([(PC, pc), (SP, sp), (FP, fp)].into_iter())
    }

    /// Those that an Arm kernel saved in the `rt_sigframe` at `sp`. They are in perf's order.
    pub fn of_arm_signal(sp: u64, stack: &mut StackReader) -> Self {
        /// Past a `siginfo`, the head of a `ucontext`, and the fault address of its `sigcontext`.
        const OFFSET: u64 = 128 + 176 + 8;
        let saved = Self::of_perf((0..).map_while(|place| stack.read(sp.wrapping_add(OFFSET + 8 * place))));
        Self { captured: 0, ..saved }
    }

    /// A register's value, or `None` if it is unknown or has yet to be read from the stack. Captured registers, the
    /// stack pointer and the program counter never need that read.
    #[inline]
    pub fn value(&self, number: usize) -> Option<u64> {
        self.values.get(number).copied().filter(|_| (self.known & !self.saved) >> number & 1 != 0)
    }

    /// A register's value, read from the stack if need be. `stack` notes that the result depends on it.
    #[inline]
    pub fn get(&mut self, number: usize, stack: &mut StackReader) -> Option<u64> {
        let entry = *self.values.get(number)?;
        stack.registers_used |= self.captured & 1 << number;
        if self.saved >> number & 1 != 0 {
            self.set(number, stack.read(entry));
        }
        self.value(number)
    }

    #[inline]
    pub fn set(&mut self, number: usize, value: Option<u64>) {
        if let Some(place) = self.values.get_mut(number) {
            let others = !(1 << number);
            *place = value.unwrap_or(0);
            self.known = self.known & others | u64::from(value.is_some()) << number;
            (self.saved, self.captured) = (self.saved & others, self.captured & others);
        }
    }

    #[inline]
    pub fn set_saved_at(&mut self, number: usize, address: u64) {
        if number <= PC {
            self.set(number, Some(address));
            self.saved |= 1 << number;
        }
    }

    pub fn with(mut self, number: usize, value: Option<u64>) -> Self {
        self.set(number, value);
        self
    }
}
