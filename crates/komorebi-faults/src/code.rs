//! The table of codes. Each has an entry in `crates/kmr/explain`, from which come `kmr explain`
//! and the list in `docs/diagnostics.md`.

/// What follows a report, and whether a session can switch it off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The launch ends, unless the session allows the code.
    Check,
    /// The launch goes on. A session that allows the code gets no report.
    Warning,
    /// The launch ends, because the kernel has no way to go on.
    Fatal,
    /// Kernels did not finish.
    Hang,
    /// A warning from the C++ compiler, which only its own flags switch off.
    Compiler,
}

macro_rules! codes {
    ($($variant:ident = $name:literal, $kind:ident;)*) => {
        /// The stable name of a kind of report, which is shown in its brackets.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $(#[doc = $name] $variant,)* }

        impl Code {
            /// Every code, by subject.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that users see, such as `buffer-wrap`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// What follows a report with this code.
            pub const fn kind(self) -> Kind {
                match self { $(Self::$variant => Kind::$kind,)* }
            }
        }
    };
}

codes! {
    BufferWrap = "buffer-wrap", Fatal;
    BufferOverflow = "buffer-overflow", Check;
    BufferUnderflow = "buffer-underflow", Check;
    BufferWindow = "buffer-window", Check;
    BufferRoles = "buffer-roles", Check;
    BufferFormat = "buffer-format", Check;
    TileHeight = "tile-height", Warning;
    NoBuffer = "no-buffer", Fatal;

    NocReadBarrier = "noc-read-barrier", Check;
    NocWriteFlush = "noc-write-flush", Check;
    NocUnfinished = "noc-unfinished", Check;
    NocAlignment = "noc-alignment", Check;
    NocLength = "noc-length", Check;
    NocMulticast = "noc-multicast", Check;
    NocState = "noc-state", Check;
    NocBystanders = "noc-bystanders", Warning;
    NocRange = "noc-range", Check;
    NocAddress = "noc-address", Fatal;
    NocPrivate = "noc-private", Fatal;
    AccessorPageSize = "accessor-page-size", Check;
    ReadOnly = "read-only", Check;

    DramRace = "dram-race", Check;
    L1Race = "l1-race", Check;
    SemaphoreRace = "semaphore-race", Check;

    RegisterIndex = "register-index", Fatal;
    RegisterOrder = "register-order", Check;
    RegisterUnwritten = "register-unwritten", Check;
    RegisterType = "register-type", Check;
    ComputeStartup = "compute-startup", Check;
    ComputeInit = "compute-init", Check;
    ComputeFormat = "compute-format", Check;
    TileFormat = "tile-format", Fatal;
    TileShape = "tile-shape", Check;
    RowWidth = "row-width", Check;
    IgnoredArgument = "ignored-argument", Warning;
    ReduceScaler = "reduce-scaler", Warning;
    UnwrittenData = "unwritten-data", Check;
    WrongProcessor = "wrong-processor", Check;
    NarrowedInput = "narrowed-input", Warning;
    OneProcessor = "one-processor", Fatal;

    ArgumentIndex = "argument-index", Check;
    Assertion = "assertion", Check;
    NoSemaphore = "no-semaphore", Fatal;
    StackOverflow = "stack-overflow", Check;
    LargeGlobals = "large-globals", Check;
    VectorPage = "vector-page", Fatal;
    VectorRange = "vector-range", Fatal;
    Crash = "crash", Fatal;
    CompilerWarning = "compiler-warning", Compiler;

    ThreadRegion = "thread-region", Fatal;
    ThreadAlignment = "thread-alignment", Fatal;
    ThreadDeadline = "thread-deadline", Hang;

    Deadlock = "deadlock", Hang;
    Deadline = "deadline", Hang;
    GaveUp = "gave-up", Hang;
    Timeout = "timeout", Hang;
}

const _: () = assert!(Code::ALL.len() <= u128::BITS as usize);

impl Code {
    /// The code with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|code| code.name() == name)
    }

    /// The codes that a session can switch off.
    pub fn checks() -> impl Iterator<Item = Self> + Clone {
        Self::ALL.iter().copied().filter(|code| matches!(code.kind(), Kind::Check | Kind::Warning))
    }

    /// Its bit in a set of codes.
    pub const fn bit(self) -> u128 {
        1 << self as u32
    }
}
