//! What the host waits for, and how its wait ends.

/// The condition that a wait is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// A 32-bit counter in L1 [has reached](has_reached) a value.
    Word {
        /// The core whose L1 holds it.
        core: u32,
        /// A multiple of 4.
        address: u32,
        /// The value.
        reaches: u32,
    },
    /// Every kernel of the launch has returned.
    Returned,
}

/// Whether a counter that wraps around is at or past a value.
pub fn has_reached(counter: u32, value: u32) -> bool {
    counter.wrapping_sub(value).cast_signed() >= 0
}

/// How a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waited {
    /// The condition holds.
    Done,
    /// The timeout passed, or kernels have printed lines that the caller should take first.
    TimedOut,
    /// No kernel can continue until the host posts something. Only the emulator can detect this.
    Stalled,
}
