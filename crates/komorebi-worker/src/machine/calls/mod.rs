//! What each of a kernel's calls does: a method of `Call` for each name in `services.rs`.
//!
//! One that cannot finish yet records why and returns `Pause`. It is called again when the kernel
//! is woken, so it must test first and act last.

mod across;
mod buffer;
mod compute;
mod noc;
mod operands;
mod packer;
mod pointers;
mod processor;
mod setup;
mod sfpu;
mod spins;
mod threads;
mod vector;
mod x280;
