//! The codes of the emulator's reports. `docs/diagnostics.md` has an entry for each.

macro_rules! checks {
    ($($name:ident = $code:literal,)*) => {
        /// A rule that the machine can go on without, and so one that a session may switch off.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Check { $($name,)* }

        impl Check {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub const fn code(self) -> &'static str {
                match self { $(Self::$name => $code,)* }
            }
        }
    };
}

checks! {
    // The processor itself.
    ArgumentIndex = "argument-index",
    Assertion = "assertion",
    LargeGlobals = "large-globals",
    StackOverflow = "stack-overflow",

    // Circular buffers.
    BufferOverflow = "buffer-overflow",
    BufferRoles = "buffer-roles",
    BufferUnderflow = "buffer-underflow",
    BufferWindow = "buffer-window",
    NarrowedInput = "narrowed-input",

    // The NoC.
    AccessorPageSize = "accessor-page-size",
    DramRace = "dram-race",
    NocAlignment = "noc-alignment",
    NocBystanders = "noc-bystanders",
    NocLength = "noc-length",
    NocMulticast = "noc-multicast",
    NocRange = "noc-range",
    NocReadBarrier = "noc-read-barrier",
    NocUnfinished = "noc-unfinished",
    NocWriteFlush = "noc-write-flush",

    // Compute.
    ComputeFormat = "compute-format",
    ComputeInit = "compute-init",
    ComputeStartup = "compute-startup",
    RegisterOrder = "register-order",
    RegisterUnwritten = "register-unwritten",
}

/// Faults after which there is nothing sensible to do, so that they cannot be switched off.
pub const FATAL: &[&str] = &[
    "buffer-wrap",
    "crash",
    "no-buffer",
    "no-semaphore",
    "noc-address",
    "noc-private",
    "register-index",
    "tile-format",
];

impl Check {
    /// Its bit in [`Settings::allowed`](super::Settings::allowed).
    pub const fn bit(self) -> u64 {
        1 << self as u32
    }

    pub fn from_code(code: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|check| check.code() == code)
    }
}

const _: () = assert!(Check::ALL.len() <= u64::BITS as usize);
