//! The worker's ties to its host.

use std::{
    fs::File,
    io,
    os::{fd::AsFd, unix::net::UnixStream},
    thread,
};

use super::sys;

/// The socket and the shared file, which arrive as standard input and output. A kernel's `printf`
/// goes to standard error from here on, unbuffered, since this process never ends in order.
pub fn inherited() -> io::Result<(UnixStream, File)> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let file = io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: both descriptors stay open, and nothing owns either.
    unsafe { sys::dup2(2, 1) };
    // SAFETY: nothing has used C's `stdout` yet, and the name is short and ends in a zero byte.
    unsafe {
        sys::setbuf(sys::stdout, std::ptr::null_mut());
        sys::prctl(sys::PR_SET_NAME, c"komorebi-worker".as_ptr());
    }
    Ok((socket.into(), file.into()))
}

/// Lets the user's gdb attach on a system where only a parent could. Others refuse the call, and
/// need none.
pub fn allow_debugger() {
    // SAFETY: this option takes one number.
    unsafe { sys::prctl(sys::PR_SET_PTRACER, sys::PR_SET_PTRACER_ANY, 0_u64, 0_u64, 0_u64) };
}

/// Ends this process as soon as the host's end of the socket closes, whatever kernels are doing.
pub fn exit_with_host() -> io::Result<()> {
    when_host_ends(|| sys::_exit(0))
}

/// Calls `then` on a thread of its own, once the socket on standard input has closed.
pub(super) fn when_host_ends(then: fn()) -> io::Result<()> {
    let watch = move || {
        let mut socket = sys::PollFd { fd: 0, events: sys::POLLRDHUP, returned: 0 };
        // SAFETY: the pointer is to one live record.
        while unsafe { sys::poll(&mut socket, 1, -1) } <= 0 {}
        then();
    };
    thread::Builder::new().name("host watch".into()).spawn(watch).map(drop)
}
