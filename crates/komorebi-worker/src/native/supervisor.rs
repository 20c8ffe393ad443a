//! The executable's second job: running a compiler on the host's behalf.
//!
//! A library cannot change how its process treats `SIGCHLD`, and can do nothing once that process
//! has been killed. So the host starts this in a new process group, with a socket as standard input.
//! It runs the compiler, reports how that ended, and kills the whole group if the socket closes.

use std::{
    ffi::OsStr,
    io::{self, Write},
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    process::{Command, Stdio},
};

use super::{process::when_host_ends, signals, sys};

/// Runs a command, and sends the host one `i32`: its wait status, or else the negated `errno` of why
/// it could not be started.
pub fn supervise(
    program: &OsStr,
    arguments: impl Iterator<Item = impl AsRef<OsStr>>,
) -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // While the signal is ignored, which a child inherits, Linux discards exit statuses.
    signals::handle(sys::SIGCHLD, 0);
    let kill_group = || {
        sys::kill(0, sys::SIGKILL);
    };
    let run = || Command::new(program).args(arguments).stdin(Stdio::null()).status();
    let ending = match when_host_ends(kill_group).and_then(|()| run()) {
        Ok(status) => status.into_raw(),
        Err(error) => -error.raw_os_error().unwrap_or(sys::EINVAL),
    };
    socket.write_all(&ending.to_le_bytes())
}
