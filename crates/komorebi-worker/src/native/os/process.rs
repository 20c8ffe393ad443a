//! The process: its ties to the host, the C library, and its second job of running a compiler.

use std::{
    ffi::{CString, OsStr},
    fs::File,
    io::{self, Write},
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    process::{Command, Stdio},
    sync::OnceLock,
    thread,
};

use super::{signals, sys};

/// The connection by which one process wakes the other, and sees it end.
pub type Socket = UnixStream;

/// The socket and the shared file, which arrive as standard input and output. From here on a
/// kernel's `printf` goes to standard error, unbuffered, since this process is ended by a kill.
pub fn inherited() -> io::Result<(Socket, File)> {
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

/// The address of a function or variable of libm or libc, or 0 if there is none.
pub fn library_symbol(name: &str) -> usize {
    static LIBM: OnceLock<usize> = OnceLock::new();
    let name = CString::new(name).unwrap_or_default();
    // SAFETY: both names end in a zero byte, and libm's start-up code is harmless.
    unsafe {
        let open = || sys::dlopen(c"libm.so.6".as_ptr(), sys::RTLD_NOW) as usize;
        sys::dlsym(*LIBM.get_or_init(open) as *mut _, name.as_ptr()).addr()
    }
}

/// Lets the user's gdb attach on a system where only a parent could. Other systems refuse the call,
/// and do not need it.
pub fn allow_debugger() {
    // SAFETY: this option takes one number.
    unsafe { sys::prctl(sys::PR_SET_PTRACER, sys::PR_SET_PTRACER_ANY, 0_u64, 0_u64, 0_u64) };
}

/// Ends this process as soon as the host's end of the socket closes, whatever kernels are doing.
pub fn exit_with_host() -> io::Result<()> {
    when_host_ends(|| sys::_exit(0))
}

/// Calls `then` on a thread of its own, once the socket on standard input has closed.
fn when_host_ends(then: fn()) -> io::Result<()> {
    let watch = move || {
        let mut socket = sys::PollFd { fd: 0, events: sys::POLLRDHUP, returned: 0 };
        // SAFETY: the pointer is to one live `PollFd`.
        while unsafe { sys::poll(&mut socket, 1, -1) } <= 0 {}
        then();
    };
    thread::Builder::new().name("host watch".into()).spawn(watch).map(drop)
}

/// Runs a compiler for the host, and sends it one `i32`: the wait status, or else the negated
/// `errno` of why the compiler could not be started.
///
/// The host is a library, so it cannot change how its process treats `SIGCHLD`, and can do nothing
/// once that process has been killed. So it starts this in a new process group, with a socket as
/// standard input. If the socket closes, the whole group is killed.
pub fn supervise(program: &OsStr, arguments: impl Iterator<Item: AsRef<OsStr>>) -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // A child inherits an ignored SIGCHLD, and Linux would then discard the exit status.
    signals::set_handler(sys::SIGCHLD, sys::SIG_DFL);
    let run = || Command::new(program).args(arguments).stdin(Stdio::null()).status();
    let ending = match when_host_ends(|| _ = sys::kill(0, sys::SIGKILL)).and_then(|()| run()) {
        Ok(status) => status.into_raw(),
        Err(error) => -error.raw_os_error().unwrap_or(sys::EINVAL),
    };
    socket.write_all(&ending.to_le_bytes())
}
