//! The functions that kernels call. Each hands its arguments to a method of [`Call`], and switches
//! away for as long as that asks for a pause.
//!
//! The list at the end is the one definition of this interface: [`services_header`] declares it to
//! C++ from there.

use std::{
    arch::{asm, naked_asm},
    fmt::Write,
    slice,
};

use super::{
    Caller, Cause, Crash,
    fiber::{self, Context},
};
use crate::machine::{Call, Service, Step};

/// Runs `step` for the kernel that owns `context`, again after each pause, until it has an answer.
/// The service and its first argument are for a recorder.
///
/// # Safety
/// Must be called on that kernel's fiber.
#[inline(always)]
pub(super) unsafe fn call<T>(
    context: *mut Context,
    (service, argument): (Service, u32),
    mut step: impl FnMut(&mut Call<'_, '_>) -> Step<T>,
) -> T {
    let frame: usize;
    // SAFETY: the context leads to the fiber's link, and that to the turn that it was lent. The turn
    // is borrowed anew after each switch, since the scheduler uses it in between.
    unsafe {
        asm!("mov {}, rbp", out(reg) frame, options(nomem, nostack, preserves_flags));
        let link = (*context).link;
        if frame < (*link).floor() {
            overflow(link, frame);
        }
        let spent = ((*link).fuel - (*context).fuel) as u64;
        (*(*link).turn).record(service, argument, Caller { link, frame }, spent);
        let mut spent = Some(spent);
        loop {
            let mut call = Call::new(&mut *(*link).turn, Caller { link, frame }, spent.take());
            if let Ok(answer) = step(&mut call) {
                (*link).fuel = call.fuel();
                (*context).fuel = (*link).fuel;
                return answer;
            }
            fiber::switch(&raw mut (*link).fiber_stack, (*link).scheduler_stack);
        }
    }
}

#[cold]
unsafe fn overflow(link: *mut fiber::Link, frame: usize) {
    // SAFETY: as in `call`. A crashed fiber is never resumed.
    unsafe {
        let mut frames = [0; 16];
        frames.iter_mut().zip((*link).calls(frame)).for_each(|(to, from)| *to = from);
        (*link).crash = Some(Crash { cause: Cause::StackOverflow, frames });
        fiber::switch(&raw mut (*link).fiber_stack, (*link).scheduler_stack);
    }
}

/// A test that may be the turn of a spin. The registers that survive a call are pushed, so that the
/// stack from there up is all of the kernel's own state.
#[unsafe(naked)]
unsafe extern "C" fn poll(context: *mut Context, pointer: u64, bytes: u32) {
    naked_asm!(
        "push rbp", "mov rbp, rsp",
        "push rbx", "push r12", "push r13", "push r14", "push r15", "push 0",
        "mov rcx, rsp",
        "call {inner}",
        "leave", "ret",
        inner = sym poll_with_state,
    )
}

unsafe extern "C" fn poll_with_state(context: *mut Context, pointer: u64, bytes: u32, low: usize) {
    // SAFETY: `poll` is called by the kernel that owns the context, so `low` is on its stack.
    unsafe {
        let link = (*context).link;
        let wrote = std::mem::take(&mut (*context).wrote) != 0;
        let state = || {
            let words = (low..(*link).stack.end).step_by(8).filter_map(|at| (*link).stack_word(at));
            words.fold(0_u64, |hash, word| {
                (hash.rotate_left(23) ^ word as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)
            })
        };
        call(context, (Service::Poll, 0), |call| call.poll(pointer, bytes, wrote, state));
    }
}

unsafe extern "C" fn print(context: *mut Context, text: *const u8, bytes: u32) {
    // SAFETY: the print header passes its own buffer, from the kernel that owns the context.
    unsafe {
        call(context, (Service::Other, 0), |call| {
            call.print(slice::from_raw_parts(text, bytes as usize))
        })
    }
}

/// A type that crosses to C++, by its name there.
trait Plain {
    const NAME: &str;
}

macro_rules! plain {
    ($($type:ty = $name:literal),*) => { $(impl Plain for $type { const NAME: &str = $name; })* };
}
plain!(() = "void", bool = "bool", u32 = "uint32_t", u64 = "uint64_t", f32 = "float");

macro_rules! services {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $answer:ty)?;)*) => {
        /// The address of the service that kernels know as `name`.
        pub(super) fn service(name: &[u8]) -> Option<usize> {
            let name = name.strip_prefix(b"kmw_")?;
            $(if name == stringify!($name).as_bytes() {
                unsafe extern "C" fn entry(context: *mut Context, $($argument: $type),*) $(-> $answer)? {
                    let service = const { Service::named(stringify!($name)) };
                    let about = (service, [$($argument as u32,)* 0][0]);
                    // SAFETY: only the kernel that owns the context has its address.
                    unsafe { call(context, about, |call| call.$name($($argument),*)) }
                }
                return Some((entry as *const ()).addr());
            })*
            match name {
                b"poll" => Some((poll as *const ()).addr()),
                b"print" => Some((print as *const ()).addr()),
                _ => None,
            }
        }

        /// The text of `komorebi/emulator/services.h`. The declarations are weak, so that the link
        /// can refuse every other missing name.
        pub fn services_header() -> String {
            let mut text = String::from("// Generated: the worker's services.\n#pragma once\n");
            let mut declare = |answer: &str, name: &str, arguments: &[&str]| {
                let arguments = [&["km_context_t*"], arguments].concat().join(", ");
                let start = "extern \"C\" __attribute__((weak))";
                let _ = writeln!(text, "{start} {answer} kmw_{name}({arguments});");
            };
            $(declare([$(<$answer>::NAME,)? <()>::NAME][0], stringify!($name), &[$(<$type>::NAME),*]);)*
            declare("void", "poll", &["uint64_t", "uint32_t"]);
            declare("void", "print", &["const char*", "uint32_t"]);
            text
        }
    };
}

services! {
    // The processor itself.
    fn refuel();
    fn now() -> u64;
    fn park(until: u64);
    fn sleep(until: u64);
    fn giving_up();
    fn argument(index: u32) -> u32;
    fn argument_address(index: u32) -> u32;
    fn check_argument(index: u32, given: u32, common: bool);
    fn coordinate(axis: u32) -> u32;
    fn assertion_failed();
    fn command_issued(sequence: u32);
    fn command_ended(sequence: u32);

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

    // Vectors.
    fn vector_page(cb: u32, page: u32, back: bool) -> u64;
    fn vector_bind(cb: u32, tensor: u32, page_bytes: u32, page: u32, offset: u32);
    fn vector_range(cb: u32, first: u32, wanted: u32, size: u32);

    // The NoC.
    fn noc_read(from: u64, to: u32, bytes: u32, noc: u32);
    fn noc_write(from: u32, to: u64, bytes: u32, noc: u32);
    fn noc_write_word(to: u64, value: u32, noc: u32);
    fn noc_multicast(from: u32, to: u64, bytes: u32, receivers: u32, how: u32);
    fn noc_increment(to: u64, amount: u32, noc: u32);
    fn noc_barrier(kind: u32, noc: u32);

    // An X280 core.
    fn x280_catch_up();
    fn x280_limit(cycle: u64);
    fn x280_memory(address: u32) -> u64;
    fn x280_cache(bytes: u64) -> u64;
    fn x280_misdeed(kind: u32, id: u32);

    // Compute.
    fn meet();
    fn buffer_shape(cb: u32) -> u32;
    fn configure(operation: u32, option: u32);
    fn configure_packer(setting: u32, value: u32);
    fn reformat(place: u32, old: u32, new: u32);
    fn startup(source_a: u32, source_b: u32, output: u32);
    fn registers_acquire();
    fn registers_commit();
    fn registers_wait();
    fn registers_release();
    fn copy_tile(operation: u32, tile: u64, register: u32);
    fn tilize_tile(cb: u32, tile: u32);
    fn binary_tiles(operation: u32, a: u64, b: u64, register: u32, row: u32);
    fn reuse_tile(operation: u32, tile: u64, register: u32);
    fn reduce_tile(operation: u32, tile: u64, scaler: u64, register: u32);
    fn matmul_block(left: u64, right: u64, register: u32, block: u64);
    fn vector_binary(operation: u32, a: u32, b: u32, out: u32);
    fn fill_tile(register: u32, value: f32);
    fn vector_init(constants: u32);
    fn vector(how: u32, out: u32, a: u64, b: u64, c: u64, d: u64);
    fn vector_reduce(pool: u32, dim: u32, integers: bool, first: u32, tiles: u32);
    fn running_sums(register: u32, restart: bool);
    fn register_address(register: u32, store: bool) -> u64;
    fn register_element(register: u32, element: u32) -> u32;
    fn tile_element(tile: u64, at_front: bool, element: u32) -> u32;
    fn pack_tile(register: u32, cb: u32, tile: u32, how: u32);
    fn pack_rows(register: u32, cb: u32, tile: u32, width: u32);
}
