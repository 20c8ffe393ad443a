//! Words for what a kernel is doing, or how it crashed.

use std::{cell::Cell, mem::discriminant};

use komorebi_faults::Code;

use super::{
    COMPUTE, Core, NAMES, count,
    processor::{Need, Processor, Status},
};
use crate::{
    native::{self, Crash, CrashCause},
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

    /// Where each kernel's image lies in this process.
    pub fn addresses(&self) -> Vec<Option<u64>> {
        self.fibers.iter().map(|fiber| Some(fiber.as_ref()?.address() as u64)).collect()
    }

    pub(super) fn describe(&self, kernel: usize, status: Status, mut frames: Vec<u32>) -> State {
        let waiting = |text| (Doing::Waiting, text);
        let (need, mut help) = (Cell::new(None), None);
        let word = |wanted| {
            need.set(Some(wanted));
            self.need(wanted)
        };
        // Pages that compute has pushed itself are late only because its packer is held up.
        let status = match (status, self.processors[kernel].tested) {
            (Status::Buffer(Need::Pages { cb, .. }), _)
            | (
                Status::Parked { .. } | Status::Spinning { address: None },
                Some(Need::Pages { cb, .. }),
            ) if kernel == COMPUTE && self.packer.will_push(cb) => Status::Packer,
            _ => status,
        };
        let (doing, text) = match (status, self.processors[kernel].tested) {
            (Status::Ready { .. } | Status::Barrier { .. }, _) => (Doing::Running, String::new()),
            (Status::Returned, _) => (Doing::Returned, String::new()),
            (Status::Buffer(need), _)
            | (Status::Parked { .. } | Status::Spinning { address: None }, Some(need)) => {
                waiting(word(need))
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
                help = (found > value).then(|| {
                    "noc_semaphore_wait() waits for equality, and the word has passed the value; \
                     use noc_semaphore_wait_min(), or reset the word after each use"
                        .into()
                });
                let verb = if at_least { "reach" } else { "equal" };
                waiting(format!("{name} to {verb} {value}; it is {found}"))
            }
            (Status::Packer, _) => {
                let (text, asked) = self.packer.obstacle(word);
                frames = asked.map_or(frames, |asked| asked.to_vec());
                help = Some("the order is acquire, compute, commit, wait, pack, release".into());
                waiting(text)
            }
        };
        let mark = Mark { core: self.index, kernel: kernel as u8, frames, text };
        let (note, help) = match need.get().map(|need| self.other_end(kernel, need)) {
            Some((note, help)) => (Some(note), help),
            None => (None, help),
        };
        State { doing, mark, note, help }
    }

    /// Who could meet a need and what they have done, and a way out if they never will.
    fn other_end(&self, kernel: usize, need: Need) -> (String, Option<String>) {
        let (Need::Pages { cb, pages } | Need::Room { cb, pages }) = need;
        let buffer = &self.buffers[usize::from(self.buffer_places[cb as usize])];
        let (popped, capacity) = (buffer.usage.consumer.total, buffer.spec.pages);
        let pushed = popped + u64::from(buffer.filled);
        let (other, role, verb) = match need {
            Need::Pages { .. } => (buffer.usage.filler(), "producer", "push"),
            Need::Room { .. } => (buffer.usage.drainer(), "consumer", "pop"),
        };
        let held_up = |processor: &Processor| match (processor.status, processor.tested) {
            (Status::Buffer(other), _) | (_, Some(other)) => {
                let (Need::Pages { cb: its, .. } | Need::Room { cb: its, .. }) = other;
                its == cb && discriminant(&other) != discriminant(&need)
            }
            _ => false,
        };
        let other = other.or_else(|| self.processors.iter().position(held_up));
        let (fate, done) = other.map_or(("", false), |other| {
            let between = |fiber: &native::Fiber| {
                fiber.command_state() == native::CommandState::BetweenCommands
            };
            match self.processors[other].status {
                Status::Returned => ("has returned", true),
                Status::Packer => ("is waiting too", false),
                _ if self.fibers[other].as_deref().is_some_and(between) => {
                    ("has finished its command", true)
                }
                Status::Ready { .. } | Status::Barrier { .. } => ("is still running", false),
                _ => ("is waiting too", false),
            }
        });
        let who = match other {
            Some(other) => format!("its {role}, the {}, {fate}", NAMES[other]),
            None => format!("no kernel has acted as its {role}"),
        };
        let (core, pushed) = (self.index, count(pushed, "page"));
        let note = format!(
            "buffer {cb} on core {core} has had {pushed} pushed and {popped} popped; {who}"
        );
        let help = match pages > capacity {
            true => Some(format!(
                "buffer {cb} holds {}; give it at least {pages}, or ask for {capacity} at a time",
                count(capacity, "page")
            )),
            false if other == Some(kernel) => Some(format!(
                "the {} is at both ends of buffer {cb}, so it waits for itself; look for a {verb} \
                 that is missing, or that comes after this wait",
                NAMES[kernel]
            )),
            false => done.then(|| {
                format!(
                    "the {role} of buffer {cb} will {verb} no more; make both kernels count the \
                     same number of pages"
                )
            }),
        };
        (note, help)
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
            CrashCause::StackOverflow => (
                Code::StackOverflow,
                "overflowed its stack",
                "the stack ran out here".to_owned(),
                "look for a recursion without end, or a large local array; a card has only a few \
                 KiB of stack, so keep data in a buffer",
            ),
            CrashCause::BadAddress(address) => (
                Code::Crash,
                "used a bad pointer",
                match address {
                    0 => "this uses an address that is null or not valid".to_owned(),
                    _ => {
                        "this uses an address that is neither in L1 nor the kernel's own".to_owned()
                    }
                },
                "take L1 addresses from get_read_ptr() or get_write_ptr(), and check each index",
            ),
            CrashCause::Division => (
                Code::Crash,
                "divided by zero",
                "this division has no answer".to_owned(),
                "test the divisor first; an argument that a command does not give is 0",
            ),
            CrashCause::EndlessLoop => (
                Code::Crash,
                "loops for ever",
                "nothing can end this loop".to_owned(),
                "give the loop a way out; to wait for a word that others change, make it volatile",
            ),
            CrashCause::Abort => (
                Code::Crash,
                "aborted",
                "it stopped here".to_owned(),
                "look for an assert, an abort, a null pointer, or a function that ends without \
                 returning its value",
            ),
        };
        let mark =
            Mark { core: self.index, kernel: kernel as u8, frames: crash.frames.to_vec(), text };
        Finding {
            code,
            title: format!("the {} on core {} {deed}", NAMES[kernel], self.index),
            marks: vec![mark],
            help: help.into(),
        }
    }
}
