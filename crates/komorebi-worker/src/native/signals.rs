//! Turns a kernel's crash into a return from [`Fiber::resume`](super::Fiber::resume).
//!
//! The compiler puts no hook in an empty loop, nor in the runtime's code. A timer that counts only
//! CPU time finds a kernel that is stuck in either.

use std::{cell::Cell, ffi::c_int, io, mem, ptr};

use super::{
    Cause, Crash,
    fiber::{self, Link},
    mapping::Region,
    sys,
};

const TICK_MICROSECONDS: i64 = 10_000;
/// No slice is anywhere near this long.
const MOST_TICKS: u32 = 1000;
/// An instruction that jumps to itself.
const EMPTY_LOOP: [u8; 2] = [0xEB, 0xFE];

thread_local! {
    /// Ticks since this thread last switched.
    static TICKS: Cell<u32> = const { Cell::new(0) };
    static RUNNING: Cell<*mut Link> = const { Cell::new(ptr::null_mut()) };
}

/// Says which fiber this thread runs, if any.
pub(super) fn watch(link: *mut Link) {
    RUNNING.set(link);
    TICKS.set(0);
}

/// Prepares this thread to run kernels, for the rest of its life.
pub(super) fn catch_crashes() -> io::Result<()> {
    const BYTES: usize = 128 << 10;
    let region = Region::private(BYTES)?;
    let stack = sys::SignalStack { base: region.start().cast(), flags: 0, bytes: BYTES };
    mem::forget(region);
    // SAFETY: the stack is never freed.
    unsafe { sys::sigaltstack(&stack, ptr::null_mut()) };
    for signal in [sys::SIGSEGV, sys::SIGBUS, sys::SIGFPE, sys::SIGILL, sys::SIGTRAP, sys::SIGABRT]
    {
        handle(signal, (on_signal as *const ()).addr());
    }
    handle(sys::SIGVTALRM, (on_tick as *const ()).addr());
    let timer = [0, TICK_MICROSECONDS, 0, TICK_MICROSECONDS];
    // SAFETY: the pointer is to a live timer, whose signal now has a handler.
    unsafe { sys::setitimer(sys::ITIMER_VIRTUAL, &timer, ptr::null_mut()) };
    Ok(())
}

/// Stands in for `abort` and its kin, whose own frames would hide the kernel's.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn trap() {
    std::arch::naked_asm!("ud2")
}

unsafe extern "C" fn on_tick(_: c_int, _: *const sys::SignalInfo, context: *mut sys::UserContext) {
    let link = RUNNING.get();
    // SAFETY: Linux passes a live record. The link is borrowed only if the kernel's own code was
    // interrupted, and so none of the worker's that has it too.
    let (link, registers) = unsafe {
        let registers = &mut (*context).registers;
        let in_kernel = !link.is_null() && (*link).code.contains(&registers[sys::RIP]);
        (in_kernel.then(|| &mut *link), registers)
    };
    let ticks = TICKS.replace(TICKS.get() + 1);
    if let Some(link) = link {
        // SAFETY: this is the kernel's code, which its data follows.
        let next = unsafe { ptr::with_exposed_provenance::<[u8; 2]>(registers[sys::RIP]).read() };
        if next == EMPTY_LOOP || ticks > MOST_TICKS {
            abandon(link, Cause::Stuck, registers);
        }
    }
}

/// A handler of 0 is the default.
pub(super) fn handle(signal: c_int, handler: usize) {
    let flags = sys::SA_SIGINFO | sys::SA_ONSTACK | sys::SA_RESTART;
    let action = sys::SignalAction { handler, mask: [0; 16], flags, restorer: 0 };
    // SAFETY: the handler is the default or one of ours, which allocate nothing and take no lock.
    unsafe { sys::sigaction(signal, &action, ptr::null_mut()) };
}

unsafe extern "C" fn on_signal(
    signal: c_int,
    info: *const sys::SignalInfo,
    context: *mut sys::UserContext,
) {
    // SAFETY: Linux passes live records, and the link of a running fiber is live too.
    let (link, info, registers) =
        unsafe { (RUNNING.get().as_mut(), &*info, &mut (*context).registers) };
    // Only a panic, or a fault outside a fiber, is the worker's own. Any other is blamed on the
    // kernel: the frames that it interrupts never resume, and the host ends this process.
    let Some(link) = link.filter(|_| !std::thread::panicking()) else {
        if info.code <= 0 {
            sys::_exit(128 + signal);
        }
        return handle(signal, 0);
    };
    let cause = match signal {
        sys::SIGSEGV if link.guard().contains(&info.address) => Cause::StackOverflow,
        sys::SIGSEGV | sys::SIGBUS => Cause::Address(info.address),
        sys::SIGFPE => Cause::Division,
        _ => Cause::Abort,
    };
    abandon(link, cause, registers);
}

/// Records where a kernel was, and makes the handler return to the scheduler.
fn abandon(link: &mut Link, cause: Cause, registers: &mut [usize; 23]) {
    // A library's leaf function has no frame, but its caller is on top of the stack.
    let caller = || link.offset(link.stack_word(registers[sys::RSP])?.wrapping_sub(1));
    let innermost = link.offset(registers[sys::RIP]).or_else(caller);
    let mut frames = [0; 16];
    let calls = innermost.into_iter().chain(link.calls(registers[sys::RBP]));
    frames.iter_mut().zip(calls).for_each(|(to, from)| *to = from);
    link.crash = Some(Crash { cause, frames });
    registers[sys::RSP] = link.scheduler_stack;
    registers[sys::RIP] = (fiber::restore as *const ()).addr();
}
