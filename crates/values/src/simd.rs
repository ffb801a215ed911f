//! Runs a loop with the widest vector instructions that the processor has.

/// `work` and all that it inlines are compiled once for each width, so mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;

        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2,popcnt")]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }

        #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }

        if !(has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("popcnt")) {
            return work();
        }
        if has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") {
            // SAFETY: the processor has these features.
            return unsafe { with_avx512(work) };
        }
        // SAFETY: as above.
        unsafe { with_avx2(work) }
    }
    #[cfg(not(target_arch = "x86_64"))]
    work()
}
