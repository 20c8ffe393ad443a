//! The choice of instruction set, made once and carried as a value.
#![allow(unsafe_code)]

/// The instructions that the host has.
#[derive(Clone, Copy)]
pub(super) struct Isa {
    #[cfg(target_arch = "x86_64")]
    pub avx2: Option<super::avx2::Avx2>,
}

impl Isa {
    pub const PLAIN: Self = Self {
        #[cfg(target_arch = "x86_64")]
        avx2: None,
    };

    pub fn detect() -> Self {
        Self {
            #[cfg(target_arch = "x86_64")]
            avx2: super::avx2::Avx2::detect(),
        }
    }

    /// Runs `work`, which must be `#[inline(always)]`, compiled for this instruction set.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.avx2.is_some() {
            #[target_feature(enable = "avx2,fma")]
            fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
            // SAFETY: an `Avx2` exists only where both features were detected.
            return unsafe { with_avx2(work) };
        }
        #[inline(never)]
        fn plainly<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        plainly(work)
    }
}
