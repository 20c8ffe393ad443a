//! The functions that kernels call. Each hands its arguments to the method of [`Call`] with its
//! name, and pauses the kernel's fiber for as long as that returns `Pause`.
//!
//! The list at the end is the one definition of this interface: [`services_header`] declares it to
//! C++ from there.

#![allow(unsafe_code)]

use std::{fmt::Write, slice};

use crate::{
    machine::{Call, CallKind, Execution, Step},
    native::{self, Services, arch},
};

pub const SERVICES: Services = Services { address, finish };

/// Tries `step` until it has an answer. The call's kind and first two arguments are for a recorder.
///
/// # Safety
/// It must be called on a kernel's fiber.
#[inline(always)]
unsafe fn call<T>(
    (kind, arguments): (CallKind, [u32; 2]),
    mut step: impl FnMut(&mut Call<'_, '_>) -> Step<T>,
) -> T {
    // SAFETY: `Core::resume` is the only caller of `Fiber::resume`, and gives it an `Execution`.
    unsafe {
        native::serve(
            #[inline(always)]
            |execution: &mut Execution<'_>, caller, spent| {
                execution.begin_call(kind, arguments, caller, spent);
            },
            #[inline(always)]
            move |execution, caller| {
                let mut call = Call::new(execution, caller);
                step(&mut call).ok().map(|answer| (answer, call.fuel()))
            },
        )
    }
}

/// A volatile load or a buffer test, which may be part of a polling loop. The callee-saved
/// registers are pushed first, so that the stack holds all of the kernel's state.
#[unsafe(naked)]
unsafe extern "C" fn poll(pointer: u64, bytes: u32) {
    arch::call_with_saved_registers!(poll_with_stack)
}

unsafe extern "C" fn poll_with_stack(pointer: u64, bytes: u32, low: usize) {
    let mut wrote = false;
    // SAFETY: only a kernel calls `poll`.
    unsafe {
        call((CallKind::Poll, [pointer as u32, bytes]), |call| {
            call.poll(pointer, bytes, &mut wrote, low)
        })
    }
}

/// The same for a kernel whose fuel has run out, which may be in a loop with no poll.
#[unsafe(naked)]
unsafe extern "C" fn refuel() {
    arch::call_with_saved_registers!(refuel_with_stack)
}

unsafe extern "C" fn refuel_with_stack(_: u64, _: u32, low: usize) {
    // SAFETY: only a kernel calls `refuel`.
    unsafe { call((CallKind::Refuel, [0; 2]), |call| call.refuel(low)) }
}

unsafe extern "C" fn print(text: *const u8, bytes: u32) {
    // SAFETY: the print header passes its own buffer, from a kernel.
    unsafe {
        let text = slice::from_raw_parts(text, bytes as usize);
        call((CallKind::Other, [0; 2]), |call| call.print(text));
    }
}

/// Enters a zone or, with no name, leaves the innermost.
unsafe extern "C" fn zone(name: *const u8, bytes: u32) {
    // SAFETY: `km::emulator::Zone` passes a string with its length, or null, from a kernel.
    unsafe {
        let name = (!name.is_null()).then(|| slice::from_raw_parts(name, bytes as usize));
        call((CallKind::Other, [0; 2]), |call| call.zone(name));
    }
}

unsafe extern "C" fn finish() {
    // SAFETY: only a fiber calls this.
    unsafe { call((CallKind::Other, [0; 2]), |call| call.finish()) }
}

/// A type that services take or return, with its name in C++.
trait CppType {
    const NAME: &str;
}

macro_rules! cpp_types {
    ($($type:ty = $name:literal),*) => { $(impl CppType for $type { const NAME: &str = $name; })* };
}
cpp_types!(() = "void", bool = "bool", u32 = "uint32_t", u64 = "uint64_t", f32 = "float");

macro_rules! services {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $answer:ty)?;)*) => {
        $(unsafe extern "C" fn $name($($argument: $type),*) $(-> $answer)? {
            let kind = const { CallKind::of_service(stringify!($name)) };
            let words = [$($argument as u32,)* 0, 0];
            let about = (kind, [words[0], words[1]]);
            // SAFETY: only kernels have its address.
            unsafe { call(about, #[inline(always)] move |call| call.$name($($argument),*)) }
        })*

        /// The address of the service that kernels know as `name`.
        fn address(name: &str) -> Option<usize> {
            let name = name.strip_prefix("kmw_")?;
            match name {
                $(stringify!($name) => Some(($name as *const ()).addr()),)*
                "poll" => Some((poll as *const ()).addr()),
                "refuel" => Some((refuel as *const ()).addr()),
                "print" => Some((print as *const ()).addr()),
                "zone" => Some((zone as *const ()).addr()),
                _ => None,
            }
        }

        /// The text of `komorebi/emulator/services.h`. The declarations are weak, so that the link
        /// can refuse every other missing name.
        pub fn services_header() -> String {
            let mut text = String::from("// Generated: the worker's services.\n#pragma once\n");
            let mut declare = |answer: &str, name: &str, arguments: &[&str]| {
                let arguments = arguments.join(", ");
                let start = "extern \"C\" __attribute__((weak))";
                let _ = writeln!(text, "{start} {answer} kmw_{name}({arguments});");
            };
            $(declare([$(<$answer>::NAME,)? <()>::NAME][0], stringify!($name), &[$(<$type>::NAME),*]);)*
            declare("void", "poll", &["uint64_t", "uint32_t"]);
            declare("void", "refuel", &[]);
            declare("void", "print", &["const char*", "uint32_t"]);
            declare("void", "zone", &["const char*", "uint32_t"]);
            text
        }
    };
}

services! {
    // The processor itself.
    fn now() -> u64;
    fn park(until: u64, first: u32, bytes: u32, flag: u32);
    fn sleep(until: u64);
    fn idle(cycles: u32);
    fn giving_up();
    fn argument(index: u32) -> u32;
    fn argument_address(index: u32) -> u32;
    fn check_argument(index: u32, given: u32, common: bool);
    fn coordinate(axis: u32) -> u32;
    fn assertion_failed();
    fn command_issued(sequence: u32);
    fn command_ended(sequence: u32);
    fn switch_to(program: u32);

    // Its L1.
    fn access(pointer: u64, bytes: u64, kind: u32);
    fn publish(pointer: u64, value: u32);
    fn semaphore_address(id: u32) -> u32;
    fn semaphore_wait(pointer: u64, value: u32, at_least: bool);

    // Circular buffers.
    fn buffer_fact(cb: u32, fact: u32) -> u32;
    fn pages_filled(cb: u32, pages: u32) -> bool;
    fn pages_free(cb: u32, pages: u32) -> bool;
    fn wait_front(cb: u32, pages: u32);
    fn pop_front(cb: u32, pages: u32);
    fn reserve_back(cb: u32, pages: u32);
    fn push_back(cb: u32, pages: u32);
    fn move_pointer(cb: u32, back: bool, address: u32) -> bool;

    // Vectors.
    fn vector_page(cb: u32, page: u32, back: bool) -> u64;
    fn vector_pages(cb: u32, count: u32, back: bool) -> u64;
    fn vector_bind(cb: u32, place: u32, tensor: u32, page_bytes: u32, page: u32, offset: u32);
    fn vector_pages_range(cb: u32, page: u32, count: u32);
    fn vector_range(cb: u32, first: u32, wanted: u32, size: u32);

    // The NoC.
    fn noc_read(from: u64, to: u32, bytes: u32, noc: u32);
    fn noc_write(from: u32, to: u64, bytes: u32, noc: u32);
    fn noc_write_word(to: u64, value: u32, noc: u32);
    fn noc_multicast(from: u32, to: u64, bytes: u32, receivers: u32, how: u32);
    fn noc_increment(to: u64, amount: u32, how: u32);
    fn charge_bank(bank: u32, cycles: u32, noc: u32);
    fn noc_barrier(kind: u32, noc: u32);
    fn noc_keep(how: u32, address: u64, bytes: u32);
    fn noc_kept(how: u32, needs_length: bool) -> u64;
    fn packet_too_long(bytes: u32);

    // An X280 core.
    fn x280_catch_up();
    fn x280_limit(cycle: u64);
    fn x280_memory(address: u32) -> u64;
    fn x280_cache(bytes: u64) -> u64;
    fn x280_fault(kind: u32, id: u32);

    // Compute.
    fn meet();
    fn buffer_shape(cb: u32) -> u32;
    fn configure(operation: u32, details: u32);
    fn configure_packer(setting: u32, value: u32);
    fn reformat(unit: u32, old: u32, new: u32);
    fn startup(source_a: u32, source_b: u32, output: u32);
    fn start_again(source_a: u32, source_b: u32, output: u32);
    fn run_alone(processor: u32) -> u32;
    fn matmul_stride(tiles: u32);
    fn swap_fidelity(phases: u32) -> u32;
    fn thread_semaphore(action: u32, index: u32, value: u32) -> u32;
    fn registers_acquire();
    fn registers_commit();
    fn registers_wait();
    fn registers_release();
    fn copy_tile(operation: u32, tile: u64, register: u32);
    fn transpose_register(register: u32, whole: bool);
    fn tilize_tile(cb: u32, tile: u32);
    fn binary_tiles(operation: u32, a: u64, b: u64, register: u32, row: u32);
    fn reuse_tile(operation: u32, tile: u64, register: u32);
    fn reduce_tile(operation: u32, tile: u64, scaler: u64, register: u32);
    fn matmul_block(left: u64, right: u64, register: u32, block: u64);
    fn vector_binary(operation: u32, a: u32, b: u32, out: u32);
    fn fill_tile(register: u32, value: f32);
    fn vector_init(init: u32);
    fn vector(how: u32, out: u32, a: u64, b: u64, c: u64, d: u64);
    fn vector_reduce(pool: u32, dim: u32, integers: bool, first: u32, tiles: u32);
    fn vector_keep(place: u32, bits: u32);
    fn check_exp_scale(own: u32, kept: u32);
    fn vector_kept(place: u32) -> u32;
    fn vector_seed(seed: u32);
    fn vector_random(drops: bool, register: u32, first: u32, scale: u32);
    fn vector_fold(register: u32, down: bool);
    fn vector_broadcast(operation: u32, register: u32, other: u32);
    fn vector_add_row(register: u32, row: u32, to: u32);
    fn clear_averages();
    fn moving_averages(register: u32, old_weight: u32, new_weight: u32);
    fn vector_to_packer(surely: bool);
    fn vector_to_math();
    fn running_sums(register: u32, restart: bool);
    fn register_address(register: u32, store: bool) -> u64;
    fn register_element(register: u32, element: u32) -> u32;
    fn tile_element(tile: u64, at_front: bool, element: u32) -> u32;
    fn pack_tile(register: u32, cb: u32, tile: u32, how: u32);
    fn pack_rows(register: u32, cb: u32, tile: u32, width: u32);
}
