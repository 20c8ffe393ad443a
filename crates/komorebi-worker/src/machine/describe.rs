//! Words for what a kernel is doing, or how it crashed.

use super::{
    Core, NAMES, count,
    processor::{Need, Status},
};
use crate::{
    native::{Cause, Crash},
    protocol::{Doing, Finding, Mark, State},
};

impl Core {
    /// Each of its kernels, as it is now or was when it gave up.
    pub fn states(&self) -> impl Iterator<Item = State> {
        (0..3).filter_map(|kernel| {
            let (fiber, processor) = (self.fibers[kernel].as_ref()?, &self.processors[kernel]);
            let now = || self.describe(kernel, processor.status, fiber.backtrace());
            Some(processor.gave_up.clone().unwrap_or_else(now))
        })
    }

    pub(super) fn describe(&self, kernel: usize, status: Status, mut frames: Vec<u32>) -> State {
        let waiting = |text| (Doing::Waiting, text);
        let (doing, text) = match (status, self.processors[kernel].tested) {
            (Status::Ready { .. } | Status::Barrier { .. }, _) => (Doing::Running, String::new()),
            (Status::Returned, _) => (Doing::Returned, String::new()),
            (Status::Buffer(need), _)
            | (Status::Parked { .. } | Status::Spinning { address: None }, Some(need)) => {
                waiting(self.need(need))
            }
            (Status::Parked { .. } | Status::Spinning { address: None }, None) => {
                (Doing::Parked, String::new())
            }
            (Status::Spinning { address: Some(address) }, _) => {
                waiting(format!("a change to the word at {address:#x}, which it polls"))
            }
            (Status::Semaphore { address, value, at_least }, _) => {
                let found = &self.l1.own_bytes()[address as usize..];
                let found = found.first_chunk().copied().map_or(0, u32::from_le_bytes);
                let name = match (0..self.semaphores).find(|&id| Self::semaphore(id) == address) {
                    Some(id) => format!("semaphore {id}"),
                    None => format!("the semaphore at {address:#x}"),
                };
                let verb = if at_least { "reach" } else { "equal" };
                waiting(format!("{name} to {verb} {value}; it is {found}"))
            }
            (Status::Packer, _) => {
                let (text, asked) = self.packer.obstacle(|need| self.need(need));
                frames = asked.map_or(frames, |asked| asked.to_vec());
                waiting(text)
            }
        };
        State { doing, mark: Mark { core: self.index, kernel: kernel as u8, frames, text } }
    }

    fn need(&self, need: Need) -> String {
        let (Need::Pages { cb, pages } | Need::Room { cb, pages }) = need;
        let buffer = &self.buffers[usize::from(self.buffer_places[cb as usize])];
        let (wanted, there, state) = match need {
            Need::Pages { .. } => (count(pages, "page"), buffer.filled, "ready"),
            Need::Room { .. } => (count(pages, "free page"), buffer.free(), "free"),
        };
        match (there, buffer.spec.pages) {
            (_, capacity) if pages > capacity => {
                format!("{wanted} of buffer {cb}, which holds only {capacity}")
            }
            (0, _) => format!("{wanted} of buffer {cb}; none is {state}"),
            (1, _) => format!("{wanted} of buffer {cb}; 1 is {state}"),
            _ => format!("{wanted} of buffer {cb}; {there} are {state}"),
        }
    }

    pub(super) fn crashed(&self, kernel: usize, crash: &Crash) -> Finding {
        let (code, deed, text, help) = match crash.cause {
            Cause::StackOverflow => (
                "stack-overflow",
                "overflowed its stack",
                "the stack ran out here".to_owned(),
                "look for a recursion without end, or a large local array; a card has only a few \
                 KiB of stack, so keep data in a buffer",
            ),
            Cause::Address(address) => (
                "crash",
                "used a bad pointer",
                match address {
                    0 => "this uses an address that is null or not valid".to_owned(),
                    _ => {
                        "this uses an address that is neither in L1 nor the kernel's own".to_owned()
                    }
                },
                "take L1 addresses from get_read_ptr() or get_write_ptr(), and check each index",
            ),
            Cause::Division => (
                "crash",
                "divided by zero",
                "this division has no answer".to_owned(),
                "test the divisor first; an argument that a command does not give is 0",
            ),
            Cause::Stuck => (
                "crash",
                "loops for ever",
                "nothing can end this loop".to_owned(),
                "give the loop a way out; to wait for a word that others change, make it volatile",
            ),
            Cause::Abort => (
                "crash",
                "aborted",
                "it stopped here".to_owned(),
                "look for an assert, an abort, a null pointer, or a function that ends without \
                 returning its value",
            ),
        };
        let mark =
            Mark { core: self.index, kernel: kernel as u8, frames: crash.frames.to_vec(), text };
        Finding {
            code: code.into(),
            title: format!("the {} on core {} {deed}", NAMES[kernel], self.index),
            marks: vec![mark],
            help: help.into(),
        }
    }
}
