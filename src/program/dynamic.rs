//! Dynamic handlers, whose cores route messages to each other, and the memory that they need.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    Error, Format, Handler, Kernel, Layout, Result, Tensor,
    base::{abi, text::count},
    chip::{Chip, Claim},
};

const MESSAGE_BYTES: [usize; 4] = [64, 128, 192, 256];
const MAX_COUNTERS: usize = 4;
const MAX_LIVE: usize = 1 << 30;

/// A handler whose compute kernel sends and receives messages through `km::Messages`.
///
/// Its program has only a compute kernel; the reader and the writer are the runtime's. A command
/// for it has its cores to itself, and ends when no message is left.
///
/// ```
/// use komorebi::{Dynamic, Program, include_kernels};
///
/// let program = Program::builder("routed_message")
///     .kernels(include_kernels!("examples/routed_message/kernels"))
///     .dynamic(Dynamic::new("route").message_bytes(128).max_live(4096))
///     .build()?;
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Dynamic {
    handler: Handler,
    message_bytes: usize,
    max_live: usize,
    counters: usize,
}

impl Dynamic {
    /// A dynamic handler with the defaults: at most 65,536 messages of 64 bytes, and 2 counter cores.
    pub fn new(handler: impl Into<Handler>) -> Self {
        Self { handler: handler.into(), message_bytes: 64, max_live: 65_536, counters: 2 }
    }

    /// The size of a message: 64, 128, 192 or 256. The runtime uses its first 4 bytes.
    pub fn message_bytes(self, bytes: usize) -> Self {
        Self { message_bytes: bytes, ..self }
    }

    /// How many messages may exist at once. Each core starts a command with a quota of messages to
    /// send: this number, divided by the number of the program's cores that are not counters. Each
    /// core also gets a queue in DRAM that can hold all the messages.
    pub fn max_live(self, messages: usize) -> Self {
        Self { max_live: messages, ..self }
    }

    /// How many of a command's last cores only count messages and handle none, from 1 to 4. The
    /// first of them detects that no message is left.
    pub fn counters(self, cores: usize) -> Self {
        Self { counters: cores, ..self }
    }

    /// The error says what is wrong.
    pub(super) fn check(&self, handlers: &BTreeMap<String, u32>) -> Result<Routing, String> {
        let Self { ref handler, message_bytes, max_live, counters } = *self;
        let number = match handler {
            Handler::Name(name) => handlers.get(name).copied(),
            &Handler::Number(number) => (number <= abi::HANDLER_USER_MAX).then_some(number),
        };
        let Some(handler) = number else {
            return Err(format!(
                "it has no handler `{handler}` to make dynamic; name it in handlers.h, or give a \
                 number up to {}",
                abi::HANDLER_USER_MAX
            ));
        };
        if !MESSAGE_BYTES.contains(&message_bytes) {
            return Err(format!(
                "its messages have {message_bytes} bytes; use one of {MESSAGE_BYTES:?}"
            ));
        }
        if !(1..=MAX_COUNTERS).contains(&counters) {
            return Err(format!("it has {counters} counter cores; give 1 to {MAX_COUNTERS}"));
        }
        if !(1..=MAX_LIVE).contains(&max_live) {
            return Err(format!("its `max_live` is {max_live}; give 1 to {MAX_LIVE}"));
        }
        let [bytes, max_live, counters] = [message_bytes, max_live, counters].map(|n| n as u32);
        Ok(Routing { handler, bytes, max_live, counters })
    }
}

/// A [`Dynamic`] that has been checked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Routing {
    pub handler: u32,
    pub counters: u32,
    bytes: u32,
    max_live: u32,
}

/// The memory of a loaded dynamic program.
#[derive(Debug)]
pub(crate) struct Mail {
    /// As `km_mail.hpp` numbers them.
    args: [u32; 6],
    pub queues: Tensor,
}

impl Routing {
    /// Allocates L1 and DRAM for the messages of the program with this name, on so many cores.
    pub fn allocate(
        self,
        name: &str,
        cores: u32,
        chip: &Arc<Chip>,
        claim: &mut Claim,
    ) -> Result<Mail> {
        let Self { handler, counters, bytes, max_live } = self;
        let refuse = |problem: String| Error::program(name, problem);
        let Some(ranks @ 1..) = cores.checked_sub(counters) else {
            let (cores, counters) = (count(cores, "core"), count(counters, "counter"));
            return Err(refuse(format!(
                "it has {cores} and {counters}; give it more cores than counters"
            )));
        };
        if max_live < ranks {
            return Err(refuse(format!(
                "its `max_live` of {max_live} leaves its {ranks} ranks no quota; give at least {ranks}"
            )));
        }
        // Messages that one core can have on their way to another.
        let slots = if bytes <= 128 { 4 } else { 2 };
        let messages = 2 * abi::MAIL_RING + abi::MAIL_PAGE + cores * slots;
        let what = format!("the routing of messages in `{name}`");
        let address =
            claim.allocate_l1((abi::MAIL_COUNTER_BYTES + messages * bytes).into(), &what)?;

        let pages = max_live.div_ceil(abi::MAIL_PAGE);
        let shape = [cores as usize * pages as usize, (abi::MAIL_PAGE * bytes / 4) as usize];
        let queues = match Tensor::allocate(chip, &shape, Format::U32, Layout::Row) {
            Err(Error::OutOfDram { needed, largest }) => Err(refuse(format!(
                "its queues of messages need {needed} bytes of DRAM, and {largest} are free; lower \
                 its `max_live`, or give it fewer cores"
            ))),
            other => other,
        }?;
        let shape = handler | counters << 8 | bytes << 16;
        let args = [address, shape, max_live / ranks, slots, queues.address(), pages];
        Ok(Mail { args, queues })
    }
}

impl Mail {
    /// The arguments that come before a kernel's own.
    pub fn args(&self, kernel: Kernel) -> &[u32] {
        if kernel == Kernel::Compute { &self.args[..3] } else { &self.args }
    }
}
