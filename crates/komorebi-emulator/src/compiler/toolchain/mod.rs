//! What compiling a kernel depends on in the host's processor and operating system.
//!
//! A port to another host supplies another [`HostToolchain`].

mod x86_assembly;

use komorebi_tile::Isa;
use object::{Architecture, RelocationFlags, elf};

/// The flags, assembly language and object format of one kind of host.
pub struct HostToolchain {
    /// The processor, as errors name it.
    pub name: &'static str,
    /// A compiler that makes code for this processor defines this macro.
    pub predefined_macro: &'static str,
    /// Compiler flags for every kernel and thread, besides the portable ones.
    pub flags: &'static str,
    /// Compiler flags that let `km::Vector` use an instruction set.
    pub vector_flags: fn(Isa) -> &'static str,
    /// They make a shared object whose entry point is the address of `km_entry`.
    pub link_flags: &'static str,
    /// The most bytes of `-D` flags that go on a command line.
    pub max_define_bytes: usize,
    /// Adds each basic block's modelled time to a kernel's assembly. Lines are free if the path of
    /// their file contains one of the given strings.
    pub charge: fn(&str, &[&str]) -> String,
    /// All that decides what `charge` adds, for the cache's key.
    pub charge_identity: fn() -> String,
    /// The machine in an ELF file's header.
    pub architecture: Architecture,
    pub relocation: fn(RelocationFlags) -> Relocation,
    /// The start of the file name of the C library's maths functions.
    pub maths_library: &'static str,
}

/// What a dynamic relocation stores in a 64-bit word of an image.
pub enum Relocation {
    Ignored,
    /// The image's own address, plus the addend.
    Relative,
    /// A symbol's address, plus the addend.
    Symbol,
    Unsupported,
}

/// x86-64 Linux with GCC and glibc.
pub const HOST: HostToolchain = HostToolchain {
    name: "x86-64",
    predefined_macro: "__x86_64__",
    flags: "-fcf-protection=none",
    vector_flags: |isa| match isa {
        Isa::Avx512 { .. } => "-mavx512vl -mavx512dq -mfma",
        Isa::Avx2 { .. } => {
            "-mavx2 -mfma -mno-avx256-split-unaligned-load -mno-avx256-split-unaligned-store"
        }
        _ => "",
    },
    link_flags: "-shared -nostdlib -Wl,-e,km_entry,-z,defs,-Bsymbolic,--build-id=none \
        -Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset,--wrap=memcmp -lm -lc -lgcc",
    // g++ passes its whole command line on in one variable, which Linux limits to 128 KiB.
    max_define_bytes: 32 << 10,
    charge: x86_assembly::charge,
    charge_identity: x86_assembly::identity,
    architecture: Architecture::X86_64,
    relocation: |flags| match flags {
        RelocationFlags::Elf { r_type: elf::R_X86_64_NONE } => Relocation::Ignored,
        RelocationFlags::Elf { r_type: elf::R_X86_64_RELATIVE } => Relocation::Relative,
        RelocationFlags::Elf {
            r_type: elf::R_X86_64_64 | elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT,
        } => Relocation::Symbol,
        _ => Relocation::Unsupported,
    },
    maths_library: "libm.so",
};
