//! Turns a kernel's crash into a return from [`Fiber::resume`](super::Fiber::resume).

use std::{cell::Cell, ffi::c_int, io, mem, ptr};

use super::{
    Cause, Crash,
    fiber::{self, Link},
    mapping::Region,
    sys,
};

thread_local! {
    static RUNNING: Cell<*mut Link> = const { Cell::new(ptr::null_mut()) };
}

/// Says which fiber this thread runs, if any.
pub(super) fn watch(link: *mut Link) {
    RUNNING.set(link);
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
    Ok(())
}

/// A handler of 0 is the default, which ends the process.
fn handle(signal: c_int, handler: usize) {
    let flags = sys::SA_SIGINFO | sys::SA_ONSTACK;
    let action = sys::SignalAction { handler, mask: [0; 16], flags, restorer: 0 };
    // SAFETY: the handler is the default or `on_signal`, which allocates nothing and takes no lock.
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
    // Neither a fault of the worker's own code nor its panic is the kernel's crash.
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
