//! The choice of instruction set, made once and carried as a value.
#![allow(unsafe_code)]

use super::lanes::OnLanes;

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

    /// Runs `work` on the widest lanes of this instruction set.
    pub fn on_lanes(self, work: impl OnLanes) {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = self.avx2 {
            return avx2.on_lanes(work);
        }
        work.run(0);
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

/// Put in a loop over rows, keeps the compiler vectorising along each row instead of across them.
#[inline(always)]
pub fn row_by_row() {
    std::hint::black_box(());
}
