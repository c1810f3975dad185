//! Chooses vector instructions at run time.

/// Runs `work` as compiled for AVX2, where the CPU has that. Only what is inlined into it benefits, so mark it
/// `#[inline(always)]`. Every aarch64 CPU has the vectors that we build for.
#[doc(hidden)]
#[inline(always)]
#[allow(unsafe_code)]
pub fn with_wide_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;

        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
        fn widely<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") {
            // SAFETY: the CPU has those four features.
            return unsafe { widely(work) };
        }
    }
    work()
}
