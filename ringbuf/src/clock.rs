//! The agent's time stamps.

/// A reading of the agent's clock: the CPU's counter, or nanoseconds of CLOCK_MONOTONIC where the kernel
/// does not trust that counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticks(pub u64);

impl Ticks {
    /// Reads the CPU's counter, without ordering it against nearby instructions.
    #[inline(always)]
    pub fn counter() -> Self {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the instruction touches no memory.
        let ticks = unsafe { std::arch::x86_64::_rdtsc() };
        #[cfg(target_arch = "aarch64")]
        // SAFETY: Linux lets user space read this register, and the instruction touches no memory.
        let ticks = unsafe {
            let ticks: u64;
            std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags));
            ticks
        };
        Self(ticks)
    }
}

pub(crate) const STAMP_BITS: u32 = 51;

/// The low 51 bits of a [`Ticks`], which leaves room in the word for what happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(u64);

impl Stamp {
    #[inline(always)]
    pub(crate) fn from_word(word: u64) -> Self {
        Self(word & !0 << (64 - STAMP_BITS))
    }

    #[inline(always)]
    pub(crate) fn word(self) -> u64 {
        self.0
    }

    /// How many ticks it is from here to `later`.
    #[inline(always)]
    pub fn until(self, later: Ticks) -> u64 {
        (Self::from(later).0.wrapping_sub(self.0) as i64 >> (64 - STAMP_BITS)).max(0) as u64
    }

    /// How many ticks it is from `earlier`. If that is in fact later, the answer is huge.
    #[inline(always)]
    pub fn since(self, earlier: Self) -> u64 {
        self.0.wrapping_sub(earlier.0) >> (64 - STAMP_BITS)
    }

    /// The whole reading, given one that is within four days of it at 3 GHz.
    #[inline(always)]
    pub fn near(self, known: Ticks) -> Ticks {
        let ahead = self.0.wrapping_sub(Self::from(known).0) as i64 >> (64 - STAMP_BITS);
        Ticks(known.0.wrapping_add_signed(ahead))
    }
}

impl From<Ticks> for Stamp {
    #[inline(always)]
    fn from(ticks: Ticks) -> Self {
        Self(ticks.0 << (64 - STAMP_BITS))
    }
}
