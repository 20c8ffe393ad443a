//! Turns the messages of tt-metal and its compiler into errors for users.

use komorebi_device::{Cache, DeviceError, KernelSpec, shown};

/// An exception's message without its place in tt-metal's source.
fn gist(message: &str) -> &str {
    message.split_once("\ninfo:\n").map_or(message, |(_, info)| info).trim()
}

fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

/// Whether tt-metal's failure is about the room that all of a core's kernels share.
pub(crate) fn is_too_large(message: &str) -> bool {
    message.contains("too large for kernel config buffer")
}

/// tt-metal's failure to take the programs that `names` lists.
pub(crate) fn refusal(names: &str, message: &str) -> DeviceError {
    let needed = between(message, "Program size (", ")");
    let what = match needed.zip(between(message, "config buffer (", ")")) {
        Some((needed, room)) => format!(
            "{names}: the code and arguments of a core's kernels take {needed} bytes, and a core \
             has {room} for them; split the handlers over several programs, inline less, or choose \
             `Optimization::Os` for the reader and the writer"
        ),
        None => format!("{names}, which tt-metal refuses: {}", gist(message)),
    };
    DeviceError::Unsupported { what }
}

/// tt-metal's failure to build one kernel.
pub(crate) fn compile_error(cache: &Cache, spec: &KernelSpec, message: &str) -> DeviceError {
    let log = gist(message);
    let log = log.split_once("Log: ").or(log.split_once(".elf: ")).map_or(log, |(_, log)| log);
    spec.compile_error(cache, overflow(log).unwrap_or_else(|| readable(cache, log)))
}

/// Explains the message "segment[1] [0xffb00c70,+0x2ee0) overflows region:1 limit of 0x1290 bytes,
/// ...".
fn overflow(log: &str) -> Option<String> {
    let number = |before, after| u32::from_str_radix(between(log, before, after)?, 16).ok();
    let (needed, room) = (number(",+0x", ") overflows")?, number("limit of 0x", " bytes")?);
    Some(match log.starts_with("segment[0]") {
        true => format!("its code takes {needed} bytes, and a core has {room}; inline less"),
        false => format!(
            "its globals and constants take {needed} bytes, and its processor has {room} for them; \
             keep large tables in a buffer or a tensor"
        ),
    })
}

/// Drops the chain of includes that leads to the author's file, which is tt-metal's and the snapshot's.
fn readable(cache: &Cache, log: &str) -> String {
    let is_chain = |line: &&str| {
        line.trim_start().starts_with("from ") || line.starts_with("In file included from ")
    };
    shown(cache, &log.lines().filter(|line| !is_chain(line)).collect::<Vec<_>>().join("\n"))
}
